"""examples/model-api: the agent's calls work until its budget ends, and it never sees its key."""

import re

import pytest

from harness import REPOSITORY, SYSTEM_PATH

from ..library.support import copy_tree


@pytest.mark.modes("root", "rootless")
@pytest.mark.needs("ip", "openssl")
def test_the_agent_loop(ambit):
    folder = ambit.outside / "model-api"
    copy_tree(ambit, REPOSITORY / "examples/model-api", folder)
    path = {"PATH": f"{ambit.programs}:{SYSTEM_PATH}"}
    result = ambit.spawn("sh", folder / "run.sh", *ambit.cgroup.run_options(), env=path).finish()
    assert result.returncode == 0, result.stderr
    assert "sk-real" not in result.stdout + result.stderr

    tools = re.findall(r"^tool: +(.*)", result.stdout, re.MULTILINE)
    assert tools[0].startswith("ambit-stand-in-") and tools[1] == f"MODEL_API_KEY={tools[0]}"
    assert "no rule allows this request" in tools[2] and len(tools) == 5
    assert re.search(r"^agent: 429 .*because every call is billed$", result.stdout, re.MULTILINE)
    assert result.stdout.partition("served:")[2].split() == ["5", "POST", "/v1/messages", "200"]
