"""The examples of use from an agent run, and show what they say."""

import json
import os

import pytest

from harness import REPOSITORY, SYSTEM_PATH
from harness.checks import assert_ends, assert_prints

from ..library.support import copy_tree

pytestmark = [pytest.mark.modes("root", "rootless"), pytest.mark.usefixtures("delegated")]


def copy_example(ambit, name):
    copy_tree(ambit, REPOSITORY / "sdk/python", ambit.outside / "sdk/python")
    return copy_tree(ambit, REPOSITORY / "examples" / name, ambit.outside / "examples" / name)


def call(ambit, *command):
    return ambit.spawn(*command, env={"PATH": f"{ambit.programs}:{SYSTEM_PATH}"}).finish()


def test_the_launch_script(ambit):
    folder = copy_example(ambit, "launch-script")
    ambit.file(ambit.workspace / ".env", "TOKEN=1")
    compiled = call(ambit, "ambit", "compile", folder / "agent.ambit", "-o", folder / "agent.ambc")
    assert (compiled.returncode, compiled.stderr) == (0, "")
    launch = [folder / "launch.sh", *ambit.cgroup.run_options(), "--"]
    assert_prints(call(ambit, *launch, "sh", "-c", "echo made | tee file"), "made\n")
    assert_ends(call(ambit, *launch, "cat", ".env"), 1, "permission denied")
    assert_ends(call(ambit, *launch, "/usr/bin/setpriv"), 126, "does not allow")
    assert (ambit.workspace / "file").read_text() == "made\n"
    log = ambit.home / ".local/state/ambit/agent.jsonl"
    assert "setpriv" in call(ambit, "ambit", "log", log).stdout


def test_the_tool_loop(ambit):
    folder = copy_example(ambit, "tool-loop")
    result = call(ambit, "python3", folder / "tool_loop.py", *ambit.cgroup.run_options())
    assert result.returncode == 0, result.stderr
    replies = list(map(json.loads, result.stdout.splitlines()))
    assert [(reply["outcome"], reply["status"]) for reply in replies] == [
        ("ok", 0), ("failed", 1), ("timeout", None), ("failed", 124), ("ok", 0)]
    assert "FileNotFoundError" in replies[1]["stderr"] and replies[4]["stdout"] == "49\n"
    assert os.listdir(folder / "inputs") == ["sales.csv"]
    assert not ambit.cgroup.processes()


def test_the_tool_loop_notices_that_a_limit_has_ended_the_sandbox(ambit):
    folder = copy_example(ambit, "tool-loop")
    policy = folder / "tools.ambit"
    policy.write_text(policy.read_text().replace("16MiB", "16B"))
    result = call(ambit, "python3", folder / "tool_loop.py", *ambit.cgroup.run_options())
    assert_ends(result, 1, "the sandbox has ended", "limit output")
    assert len(result.stdout.splitlines()) == 1


def test_the_mcp_server(ambit):
    client = copy_example(ambit, "mcp-server") / "client.py"
    assert_prints(call(ambit, "python3", client, *ambit.cgroup.run_options()),
                  "bare, shopping.txt: Buy milk.\nbare, ../private.txt: Not a note.\n"
                  "wrapped, shopping.txt: Buy milk.\nwrapped, ../private.txt: (refused)\n")
