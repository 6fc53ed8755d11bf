"""examples/rollout takes one change from review to revocation, with a real rsyslog."""

import re
import shutil

import pytest

from harness import REPOSITORY, SYSTEM_PATH


@pytest.mark.needs("ssh-keygen", "rsyslogd", "jq")
@pytest.mark.modes("rootless")
def test_the_life_of_a_change(ambit):
    example = shutil.copytree(REPOSITORY / "examples/rollout", ambit.outside / "rollout")
    variables = {"PATH": f"{ambit.programs}:{SYSTEM_PATH}", "TMPDIR": ambit.workspace}
    result = ambit.spawn(example / "run.sh", env=variables).finish()
    assert result.returncode == 0
    _, _, work, stopped, passed, signed, answer, revoked, logged = re.split(
        r"^== .*\n", result.stdout, flags=re.MULTILINE)
    assert "3 numbers" in work
    assert "deny run sort" in stopped and "deny run sort" not in passed
    assert "Signer    ci@example.com" in signed and "guard rm deny -rf" in signed
    assert all(text in answer for text in ("ci@example.com", "/usr/bin/sort", "guard rm deny -rf"))
    assert "/usr/bin/wc" not in answer
    assert revoked.count("is revoked by") == 3 and "takes no new command" in revoked
    assert "The held sandbox takes a command" in revoked and "The new bundle still runs" in revoked
    assert "it allows rm -rf" in logged
    assert list(ambit.workspace.iterdir()) == [] and not ambit.cgroup.processes()
