"""A joined command behaves as the command of a plain run does, and leaves its state behind."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness.checks import WORKSPACE, assert_ends, assert_prints
from harness.waiting import wait_until

from .support import IN_PLACE, TOOLS, names

both_isolations = pytest.mark.parametrize("rules", [TOOLS, IN_PLACE],
                                          ids=["namespaces", "in-place"])


@both_isolations
def test_streams_and_statuses(hold, rules):
    held = hold(rules)
    result = held.sh("cat > /dev/stdout; echo err > /dev/stderr; exit 7", input="in\n")
    assert (result.returncode, result.stdout, result.stderr) == (7, "in\n", "err\n")
    assert held.sh("kill -KILL $$").returncode == 137
    assert_ends(held.run("no-such-command"), 127, "not found")
    assert_ends(held.run("/usr/bin/setpriv"), 126, "does not allow", "`run setpriv` would allow")
    assert "would allow" not in held.run("/usr/bin/setpriv", options=["--quiet"]).stderr
    assert held.run("false").stderr == ""
    assert held.end().returncode == 0


def test_arguments_arrive_whole(hold):
    held = hold(TOOLS)
    words = ["", "two words", "--join", "\n\x1b", *(f"{number}" * 100_000 for number in range(3))]
    assert_prints(held.run("printf", "%s|", *words), "".join(f"{word}|" for word in words))


def test_files_as_streams_are_relayed(ambit, hold):
    held = hold(TOOLS)
    source = ambit.file(ambit.outside / "source", "x" * 100_000)
    target = ambit.file(ambit.outside / "target")
    script = "wc -c; echo two >&2; echo three > /dev/stdout; chmod 600 /dev/stdin /dev/stdout 2>&-"
    with source.open() as stdin, target.open("w") as stdout:
        held.sh(script, stdin=stdin, stdout=stdout, stderr=subprocess.STDOUT)
    assert target.read_text() == "100000\ntwo\nthree\n"
    assert source.stat().st_mode & 0o777 == target.stat().st_mode & 0o777 == 0o644
    directory = os.open(ambit.outside, os.O_RDONLY)
    assert_ends(held.run("true", stdin=directory), 125, "is a directory")
    os.close(directory)


@pytest.mark.modes("root", "rootless")
def test_what_a_command_inherits_and_from_whom(ambit, hold):
    held = hold(TOOLS + WORKSPACE + "env WHOSE", env={"WHOSE": "the holder's"})
    inner = ambit.directory(ambit.workspace / "inner")
    wrapper = ["sh", "-c", 'umask 027; exec "$@"', "sh",
               "env", "--ignore-signal=HUP,RTMIN+2", "--block-signal=USR2"]
    result = held.sh("pwd; umask; echo $WHOSE $EXTRA", cwd=inner, wrapper=wrapper,
                     env={"WHOSE": "the joiner's", "EXTRA": "more"})
    assert_prints(result, f"{inner}\n0027\nthe holder's\n")
    assert_prints(held.run("pwd", cwd=ambit.outside), f"{ambit.home}\n")

    status = ["grep", "-E", "^(Sig[BI]|Cap|NoNew|Seccomp|Uid|Gid|Groups)", "/proc/self/status"]
    for command in (status, ["ls", "/proc/self/fd"], ["cat", "/proc/self/limits"]):
        plain = ambit.run(TOOLS + WORKSPACE, *command, wrapper=wrapper)
        assert_prints(held.run(*command, wrapper=wrapper), plain.stdout)


def test_signals_reach_only_the_joiners_own_command(hold):
    held = hold(TOOLS)
    script = "trap 'echo usr1' USR1; echo up; while :; do sleep 0.05; done"
    first, second = held.running(script), held.running(script)
    os.kill(first.supervisor(), signal.SIGUSR1)
    assert first.read_line() == "usr1"
    os.kill(first.supervisor(), signal.SIGTERM)
    assert first.finish().returncode == 143
    os.kill(second.supervisor(), signal.SIGINT)
    result = second.finish()
    assert (result.returncode, result.stdout) == (130, "")


@both_isolations
def test_a_joiner_that_dies_ends_its_command_and_no_other(ambit, hold, rules):
    held = hold(rules + "run setsid")
    other = held.running("echo up; exec cat")
    doomed = held.running("trap '' TERM HUP; (sleep 300 &); setsid sleep 300 & echo up; sleep 300")
    wait_until(lambda: names(ambit).count("sleep") == 3, "all have started")
    os.kill(doomed.supervisor(), signal.SIGKILL)
    wait_until(lambda: "sleep" not in names(ambit), "its processes are gone")
    assert_prints(other.finish("alive"), "alive")


SERVER = """
import os, socket
listeners = [socket.create_server(("127.0.0.1", 8000)), socket.create_server("/tmp/s", family=1)]
if pid := os.fork():
    open("/tmp/pid", "w").write(str(pid))
    os._exit(0)
for listener in listeners:
    client = listener.accept()[0]
    print("served", flush=True)
    client.sendall(b"hello ")
listener.accept()
"""
CLIENT = """
import os, socket
local = socket.socket(socket.AF_UNIX)
local.connect("/tmp/s")
print(socket.create_connection(("127.0.0.1", 8000)).recv(9) + local.recv(9))
pid = int(open("/tmp/pid").read())
print(os.readlink(f"/proc/{pid}/cwd") == os.getcwd())
os.kill(pid, 15)
"""


def test_a_server_outlives_its_joiner_and_shares_a_domain_with_the_next(ambit, hold):
    held = hold(TOOLS)
    output = ambit.file(ambit.outside / "server.log")
    with output.open("w") as stdout:
        assert held.python(SERVER, stdout=stdout, stderr=subprocess.STDOUT).returncode == 0
    assert_prints(held.python(CLIENT), "b'hello hello '\nTrue\n")
    wait_until(lambda: "python3" not in names(ambit), "the server has ended")
    wait_until(lambda: output.read_text() == "served\nserved\n", "its output is in the file")


def test_scratch_and_drafts_carry_across_and_changes_are_kept(ambit, hold):
    note = ambit.file(ambit.workspace / "note", "old\n")
    changes = ambit.outside / "changes"
    held = hold(TOOLS + f"draft {ambit.workspace}", options=["--changes", changes],
                socket=ambit.workspace / "held.sock")
    assert held.sh("echo new > note; echo kept > /tmp/scratch").returncode == 0
    assert_prints(held.run("cat", "note", "/tmp/scratch"), "new\nkept\n")
    assert held.end().returncode == 0
    assert note.read_text() == "old\n"
    assert ambit.spawn(ambit.programs / "ambit", "apply", changes).finish().returncode == 0
    assert (note.read_text(), os.listdir(ambit.workspace)) == ("new\n", ["note"])


@pytest.mark.modes("rootless")
def test_many_joiners_each_get_their_own_answer_and_leave_nothing(ambit, hold):
    held = hold(TOOLS)
    at_rest = ["ambit-hold", "ambit-init", "ambit-init", "ambit-monitor", "ambit-run"]

    def descriptors():
        return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in ambit.cgroup.processes())

    def settled():
        try:
            return sorted(names(ambit)) == at_rest and descriptors()
        except OSError:
            return False

    assert_prints(held.run("true"), "")
    before = wait_until(settled, "the sandbox is at rest")
    joiners = [held.start("sh", "-c", f"cat; exit {number}") for number in range(30)]
    for number, joiner in reversed(list(enumerate(joiners))):
        result = joiner.finish(f"{number}")
        assert (result.returncode, result.stdout) == (number, f"{number}")
    wait_until(lambda: 0 < settled() <= before, "nothing of the joiners is left")


@pytest.mark.modes("root", "rootless")
def test_killing_or_stopping_everything_inside_does_not_end_the_hold(hold):
    held = hold(TOOLS)
    for name in ("KILL", "STOP", "TERM", "USR1"):
        script = f"echo up; read -r go; kill -{name} -1; kill -{name} $(ls /proc/1/task); echo done"
        sender = held.running(script)
        assert_prints(held.run("echo", "spare"), "spare\n")
        assert sender.finish("\n").stdout == "done\n"
        assert_prints(held.run("echo", "next"), "next\n")


@pytest.mark.modes("root", "sudo")
def test_a_joiner_relays_without_privilege(ambit, hold):
    joiner = hold(TOOLS).running("echo up; cat")
    status = Path(f"/proc/{joiner.supervisor()}/status")
    user, capabilities = (65534, 1 << 5) if ambit.mode == "root" else (ambit.account.id, 0)
    wait_until(lambda: f"CapPrm:\t{capabilities:016x}\n" in status.read_text(), "it has dropped")
    assert f"Uid:\t{user}\t{user}\t{user}\t{user}\n" in status.read_text()
