"""`isolation in-place`: on its own, where namespaces are unavailable, and inside another run."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness.checks import ATTEMPTS, PYTHON, SHELL, WORKSPACE, assert_ends, assert_prints
from harness.waiting import wait_until

IN_PLACE = "isolation in-place\nuse std/in-place, std/shell, std/python\n"
ESCAPER = "setsid sh -c 'sleep 300 & sleep 300' > /dev/null 2>&1 & echo started; read -r go"


@pytest.fixture
def shared(ambit):
    """A workspace that the workload can write to without an ID-mapped mount."""
    ambit.workspace.chmod(0o777)
    return ambit.workspace


def outcomes(result):
    assert result.returncode == 0, result.stderr
    return list(json.loads(result.stdout).values())


def test_files_and_commands_are_bounded(ambit, shared):
    secret = ambit.file(ambit.outside / "secret", "s", 0o666)
    note = ambit.file(ambit.home / "notes/note", "n", 0o666)
    attempts = {
        "write('made')": "ok",
        f"read('{note}')": "ok",
        f"write('{note}')": "EACCES",
        f"os.open('{note}', os.O_RDONLY | os.O_TRUNC)": "EPERM",
        f"read('{secret}')": "EACCES",
        f"os.listdir('{ambit.outside}')": "EACCES",
        "start('ls')": "ok",
        "start('/usr/bin/perl', '-e1')": "EACCES",
        "write('/dev/null')": "ok",
    }
    result = ambit.python(IN_PLACE + WORKSPACE + f"read {note.parent}", ATTEMPTS, *attempts)
    assert outcomes(result) == list(attempts.values())
    assert (note.read_text(), (shared / "made").read_text()) == ("n", "written")
    assert (shared / "made").stat().st_uid != 0


def test_the_loader_starts_only_allowed_programs(ambit):
    loader = next(path for path in Path("/usr/lib").glob("*/ld-linux*.so.?") if "64" in str(path))
    assert_prints(ambit.sh(IN_PLACE, '"$1" /usr/bin/echo yes', loader), "yes\n")
    assert_ends(ambit.sh(IN_PLACE, '"$1" /usr/bin/perl -e1', loader), 126, "`run perl`")


def test_sockets_need_a_shared_network_and_never_reach_the_hosts_unix_ones(ambit):
    path = ambit.outside / "service"
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(path))
        unix.listen()
        path.chmod(0o777)
        attempts = (
            f"import socket; socket.create_connection({server.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect('{path}')",
            "socket.socketpair()",
        )
        closed = outcomes(ambit.python(IN_PLACE, ATTEMPTS, *attempts))
        rules = IN_PLACE.replace("in-place\n", "in-place shared-network\n", 1)
        opened = outcomes(ambit.python(rules, ATTEMPTS, *attempts))
    assert [outcome == "ok" for outcome in closed] == [False, False, True]
    assert [outcome == "ok" for outcome in opened] == [True, False, True]


@pytest.mark.needs("landlock-6")
def test_signals_stay_inside(ambit):
    attempts = ("os.kill(os.getpid(), 0)", "os.kill(os.getppid(), 0)")
    assert outcomes(ambit.python(IN_PLACE, ATTEMPTS, *attempts)) == ["ok", "EPERM"]


@pytest.mark.parametrize("ending", ["exit", "time", "supervisor", "init"])
def test_no_process_survives(ambit, ending):
    rules = IN_PLACE + "run setsid\n" + ("limit time 2s" if ending == "time" else "")
    process = ambit.start(rules, "sh", "-c", ESCAPER)
    assert process.read_line() == "started"
    if ending in ("supervisor", "init"):
        victim = process.supervisor()
        if ending == "init":
            victim = int(Path(f"/proc/{victim}/task/{victim}/children").read_text().split()[0])
        os.kill(victim, signal.SIGKILL)
    if ending != "exit":
        process.wait()
    status = process.finish("\n").returncode
    assert status in {"exit": [0], "time": [124], "supervisor": [-9, 137], "init": [125]}[ending]
    wait_until(lambda: not ambit.cgroup.processes(), "every process is gone")


def test_a_right_cannot_be_taken_away_beneath_a_grant(ambit, shared):
    rules = IN_PLACE + WORKSPACE + "param data\nread $data"
    inside = ambit.directory(shared / "data")
    assert_prints(ambit.run(rules, "echo", "ran", options=[f"--set=data={ambit.outside}"]), "ran\n")
    assert_ends(ambit.run(rules, "echo", options=[f"--set=data={inside}"]), 125, "in-place", inside)


def test_best_effort_limits_are_sampled(ambit):
    rules = IN_PLACE + "limit memory 64MiB best-effort"
    code = "import sys, time; data = b'x' * (int(sys.argv[1]) << 20); time.sleep(int(sys.argv[2]))"
    assert_ends(ambit.python(rules, code, 8, 0), 0, "no cgroup")
    assert_ends(ambit.python(rules, code, 128, 50), 137, "ended by `limit memory")


@pytest.mark.modes("rootless")
def test_it_works_where_user_namespaces_are_off(ambit):
    off = 'echo 1 > /proc/sys/user/max_user_namespaces; exec unshare --map-user=1000 "$@"'
    wrapper = ["unshare", "--map-root-user", "sh", "-c", off, "sh"]
    assert_ends(ambit.run(SHELL, "echo", "ran", wrapper=wrapper), 125, "max_user_namespaces")
    assert_prints(ambit.run(IN_PLACE, "echo", "ran", wrapper=wrapper), "ran\n")


def nested(ambit, inner, *command, outer="", **keywords):
    """The workload of an ordinary run compiles `inner` and runs the command under it."""
    ambit.file(ambit.workspace / "inner.ambit", "ambit 1\n" + inner)
    rules = f"{PYTHON}use std/shell, std/nested\npath {ambit.programs}\n{WORKSPACE}{outer}"
    return ambit.run(rules, "ambit", "run", "inner.ambit", "--", *command, **keywords)


def test_an_inner_sandbox_narrows_the_outer_one(ambit):
    ambit.file(ambit.workspace / "agent/notes", "private")
    job = ambit.directory(ambit.workspace / "job")
    attempts = ("write('job/result')", "read('agent/notes')", "write('/tmp/x')",
                "start('ls', '/usr')")
    inner = f"isolation in-place\nuse std/in-place, std/python\nwrite {job}"
    result = nested(ambit, inner, "python3", "-c", ATTEMPTS, *attempts)
    assert outcomes(result) == ["ok", "EACCES", "EACCES", "EACCES"]
    assert (job / "result").read_text() == "written"


def test_an_inner_sandbox_cannot_widen_the_outer_one(ambit):
    note = ambit.file(ambit.outside / "note", "kept")
    attempts = (f"read('{note}')", f"write('{note}')", "start('/usr/bin/perl', '-e1')",
                "call('syscall', 101, 0, 0, 0, 0)" if os.uname().machine == "x86_64" else
                "call('syscall', 117, 0, 0, 0, 0)")
    inner = f"{IN_PLACE}write {ambit.outside}\nrun perl\nsyscall ptrace"
    result = nested(ambit, inner, "python3", "-c", ATTEMPTS, *attempts, outer=f"read {note.parent}")
    assert outcomes(result) == ["ok", "EROFS", "EACCES", "EPERM"]


def test_the_inner_status_and_time_limit_reach_the_agent(ambit):
    assert nested(ambit, IN_PLACE, "sh", "-c", "exit 7").returncode == 7
    assert_ends(nested(ambit, IN_PLACE + "limit time 200ms", "sleep", "50"), 124, "limit time")


def test_the_outer_guards_hold_in_the_inner_sandbox(ambit):
    guard = "guard echo deny forbidden"
    assert_prints(nested(ambit, IN_PLACE, "echo", "fine", outer=guard), "fine\n")
    assert_ends(nested(ambit, IN_PLACE, "echo", "forbidden", outer=guard), 126, guard)


def test_an_inner_policy_that_needs_namespaces_is_refused(ambit):
    result = nested(ambit, SHELL, "echo", "ran", stdin=subprocess.DEVNULL)
    assert result.stdout == ""
    assert_ends(result, 125, "isolation in-place")


@pytest.mark.parametrize("option", ["--protect", "--approver"])
def test_a_file_that_an_option_relies_on_must_be_out_of_reach(ambit, shared, option):
    exposed = ambit.file(shared / "file", "#!/bin/sh\n", 0o777)
    safe = ambit.file(ambit.outside / "file", "#!/bin/sh\n", 0o777)
    (shared / "link").symlink_to(safe)
    rules = IN_PLACE + WORKSPACE + f"read {safe}"
    for path in (exposed, shared / "link"):
        result = ambit.sh(rules, "echo started", options=[option, path])
        assert_ends(result, 125, option, "outside every writable tree")
        assert result.stdout == ""
    result = ambit.sh(rules, f"echo x > {safe} || echo kept", options=[option, safe])
    assert_prints(result, "kept\n")


def test_a_policy_in_the_workspace_still_runs_from_source(ambit, shared):
    policy = ambit.file(shared / "job.ambit", "ambit 1\n" + IN_PLACE + WORKSPACE)
    command = [ambit.programs / "ambit", "run", policy]
    assert_prints(ambit.launch(*command, "--", "echo", "ran").finish(), "ran\n")
    assert_ends(ambit.launch(*command, "--protect", policy, "--", "echo").finish(), 125)
