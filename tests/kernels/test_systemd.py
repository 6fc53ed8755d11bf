"""Limits on a systemd host with pure cgroup v2. This changes the machine: it is for guests only."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import cgroups
from harness.machine import staged_programs

pytestmark = pytest.mark.skipif(not Path("/etc/systemd/system/guest.service").exists(),
                                reason="runs only in a guest of tests/kernels/boot")

USER = "guest-user"
POLICY = "ambit 1\nuse std/base\nrun dd\nlimit memory 64MiB\nlimit processes 20\nlimit cpu 1\n"
AS_USER = ["runuser", "--login", USER, "--command"]
SERVICE = ["systemd-run", "--quiet", "--wait", "--pipe", "--collect"]


@pytest.fixture(scope="module")
def programs():
    subprocess.run(["useradd", "--create-home", USER], check=True)
    with staged_programs() as directory:
        yield directory


@pytest.fixture(scope="module")
def launch(programs):
    """Gives the words that fill so many mebibytes under the limit."""
    (programs / "p.ambit").write_text(POLICY)
    subprocess.run([programs / "ambit", "compile", "p.ambit", "-o", "p.ambc"], cwd=programs,
                   check=True)
    return lambda size: (f"{programs}/ambit-run {programs}/p.ambc -- "
                         f"dd if=/dev/zero of=/dev/null count=1 bs={size}M")


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    print(result.stderr)
    return result


@pytest.mark.parametrize("way", [
    ["sh", "-c"],
    AS_USER,
    [*SERVICE, "--property=Delegate=yes", "sh", "-c"],
    [*SERVICE, "--property=Delegate=yes", f"--uid={USER}", "sh", "-c"],
], ids=["root-beside-others", "login-shell", "delegated-service", "delegated-user-service"])
def test_the_limit_holds_and_nothing_is_left(launch, way):
    start = "exec " if way[0] == "systemd-run" else "true; "
    assert run(*way, start + launch(8)).returncode == 0
    result = run(*way, start + launch(200))
    assert result.returncode == 137 and "limit memory" in result.stderr
    found = cgroups.tree("/sys/fs/cgroup")
    assert found and not [path for path in found if path.match("ambit-*") and not path.suffix]


def test_a_user_scope_needs_no_help(launch):
    scope = "systemd-run --quiet --user --scope --property=Delegate=yes "
    assert run(*AS_USER, scope + launch(8)).returncode == 0
    assert run(*AS_USER, scope + launch(200)).returncode == 137


def test_learn_and_doctor_find_the_cgroup_that_a_login_shell_can_get(programs):
    script = f"""set -e; mkdir job; cd job; PATH={programs}:$PATH
    ambit learn -o ../learned.ambit -- cat /dev/null
    ambit doctor ../learned.ambit; ambit run ../learned.ambit -- cat /dev/null"""
    result = run(*AS_USER, script)
    assert result.returncode == 0
    assert re.search(r"cgroup: memory +yes", result.stdout)
    learned = Path(f"/home/{USER}/learned.ambit").read_text()
    assert "limit memory 512MiB" in learned and "best-effort" not in learned


def test_a_run_never_leaves_a_limited_service(launch):
    result = run(*SERVICE, "--property=MemoryMax=500M", "sh", "-c", launch(8) + "; exit $?")
    assert result.returncode == 125 and "memory.max" in result.stderr
