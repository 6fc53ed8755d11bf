"""`--name`, `ambit ps` and `ambit stop`, and who can reach a run through them."""

import contextlib
import os
import signal
import socket
import subprocess

import pytest

from harness import PATIENCE
from harness.checks import PYTHON, SHELL, assert_ends, assert_prints, assert_refuses_to_start
from harness.machine import OTHER_USER_ID
from harness.waiting import wait_until

from ..hold.support import Held, names
from .support import NAME, NAMED

rootless = pytest.mark.modes("rootless")
UP = "echo up; cat"


def running(ambit, rules=SHELL, script=UP, options=NAMED, **keywords):
    process = ambit.start(rules, "sh", "-c", script, options=options, **keywords)
    assert process.read_line() == "up"
    return process


def test_a_run_is_listed_while_it_lasts(ambit, person):
    env = {"XDG_RUNTIME_DIR": "/nowhere"}  # which the other tests and `ambit ps` lack
    assert person.runs() == [] and "No sandbox" in person.do("ps").stdout
    process = running(ambit, SHELL + "listen 8123\nlimit time 1h", env=env)
    run = person.status()
    assert (run["name"], run["pid"], run["uid"]) == (NAME, process.supervisor(), ambit.account.id)
    assert run["policy"].endswith(".ambit") and run["command"] == ["sh", "-c", UP]
    assert run["ports"] == [{"inside": 8123, "host": 8123}]
    assert 0 <= run["limits"]["time"]["used"] < run["limits"]["time"]["limit"] == 3600000
    text = person.do("ps").stdout
    assert all(part in text for part in (NAME, run["policy"], "8123", "of 1h"))
    assert_prints(process.finish(""), "")
    assert person.runs() == []


@pytest.mark.modes("root")
def test_an_unnamed_run_is_listed_and_starts_nothing_until_then(ambit, person):
    process = running(ambit, options=())
    assert "ambit-monitor" not in names(ambit)
    assert person.do("stop", person.status()["name"]).returncode == 0
    assert process.finish().returncode == 128 + signal.SIGTERM


@rootless
def test_ambit_run_passes_the_name_on(ambit, person):
    process = person.start("run", ambit.policy(SHELL), *NAMED, "--", "cat")
    assert person.status()["name"] == NAME
    assert_prints(process.finish("x"), "x")


HOLD_MEMORY = "import sys; held = b'x' * (64 << 20); print('up', flush=True); sys.stdin.read()"


def check_use(ambit, person, word):
    rules = PYTHON + "".join(f"limit {each} {word}\n" for each in ("memory 512MiB", "cpu-time 1h"))
    process = ambit.start(rules, "python3", "-c", HOLD_MEMORY)
    assert process.read_line() == "up"
    limits = person.status(lambda run: run["limits"]["memory"]["used"] >= 64 << 20)["limits"]
    assert limits["memory"]["used"] < 256 << 20 and limits["cpu-time"]["used"] > 0
    return limits["memory"]["approximated"]


def test_use_comes_from_the_cgroup(ambit, person, delegated):
    assert not check_use(ambit, person, "")


@rootless
def test_use_comes_from_init_without_one(ambit, person):
    assert check_use(ambit, person, "best-effort")


@rootless
@pytest.mark.parametrize("options, summed_up", [(NAMED, True), ([], False),
                                                ([*NAMED, "--quiet"], False)])
def test_a_refusal_shows_while_it_runs_and_after_a_success(ambit, person, options, summed_up):
    script = "for n in 1 2 3; do /usr/bin/perl -e 1; done 2>/dev/null; " + UP
    process = running(ambit, script=script, options=options)
    [refusal] = person.status(lambda run: run["refusal_count"] == 3)["refusals"]
    assert refusal["count"] == 3 and "`run perl`" in refusal["text"]
    assert "3 times" in person.do("ps").stdout
    result = process.finish("")
    assert result.returncode == 0 and ("`run perl`" in result.stderr) == summed_up


def test_stop_asks_first_and_then_kills(ambit, person):
    process = running(ambit, script="trap 'echo bye; exit 3' TERM; echo up; sleep 600 & wait")
    assert person.do("stop", NAME).returncode == 0
    result = process.finish()
    assert (result.returncode, result.stdout) == (3, "bye\n")
    process = running(ambit, script="trap '' TERM; " + UP)
    assert person.do("stop", NAME, "--grace", "1").returncode == 0
    assert process.wait(PATIENCE) == 128 + signal.SIGKILL
    assert_ends(person.do("stop", NAME), 2, "no run is called `job`")


@pytest.mark.parametrize("grace, status", [("10", 0), ("0", 137)])
def test_a_held_sandbox_is_listed_and_stopped(ambit, person, grace, status):
    held = Held(ambit, SHELL, options=NAMED).ready()
    assert person.status()["hold"] == str(held.socket)
    assert person.do("stop", NAME, "--grace", grace).returncode == 0
    assert held.process.finish().returncode == status and not held.socket.exists()


@pytest.mark.modes("root")
def test_a_suspended_run_is_listed_and_stopped(ambit, person):
    process = running(ambit)
    os.kill(process.supervisor(), signal.SIGSTOP)
    assert [(run["name"], run["responding"]) for run in person.runs()] == [(NAME, False)]
    assert person.do("stop", NAME).returncode == 0


@rootless
def test_a_stalled_set_up_is_stopped(ambit, person):
    pipe = ambit.outside / "secret"
    os.mkfifo(pipe, 0o644)
    process = ambit.start(SHELL + "connect a.test\nsecret KEY for a.test", "true",
                          options=[*NAMED, "--secret", f"KEY={pipe}"])
    wait_until(lambda: "ambit-prepare" in names(ambit), "the set-up waits for the pipe")
    assert person.do("stop", NAME).returncode == 0
    assert_ends(process.finish(), 128 + signal.SIGTERM, "never ran")


@pytest.mark.parametrize("looked_at", [False, True])
def test_a_name_is_taken_until_its_run_is_killed(ambit, person, looked_at):
    process = running(ambit)
    assert_refuses_to_start(ambit, "", "--name job", "in use", options=NAMED)
    if looked_at:
        person.status()
    os.kill(process.supervisor(), signal.SIGKILL)
    process.finish()
    assert person.runs() == []
    running(ambit)
    assert person.status()["name"] == NAME


@rootless
@pytest.mark.parametrize("name", ["a/b", "a b", "-a", "a\nb", "é", "a" * 65])
def test_a_bad_name_is_refused(ambit, person, name):
    assert_refuses_to_start(ambit, "", "--name", "64 letters", options=[f"--name={name}"])
    assert person.do("stop", "--", name).returncode == 2


ANSWER_YES = """
import socket, struct, sys
try:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as handle:
        handle.connect("\\0" + sys.argv[1])
        handle.send(struct.pack("QQ", 2, 1))
        print(handle.recv(1) == b"\\1")
except OSError:
    print(False)
"""


def test_only_its_user_and_root_reach_a_run(ambit, person):
    process = ambit.start("use std/base\nrun seq ask", "seq", "1", options=NAMED)
    person.questions()
    words = ["/usr/bin/python3", "-c", ANSWER_YES, f"ambit/{ambit.account.id}/{NAME}"]

    def as_user(user, *command):
        return subprocess.run(command, user=user, capture_output=True, text=True, cwd="/",
                              timeout=PATIENCE).stdout

    assert as_user(OTHER_USER_ID, *words) == "False\n"
    assert "No sandbox" in as_user(OTHER_USER_ID, ambit.programs / "ambit", "ps")
    assert NAME in as_user(0, ambit.programs / "ambit", "ps")
    sandboxes = [PYTHON + "read /run, /var/tmp",
                 "isolation in-place\nuse std/in-place, std/python",
                 "isolation in-place shared-network\nuse std/in-place, std/python"]
    for rules in sandboxes + [PYTHON + "network direct"] * (ambit.mode != "rootless"):
        assert_prints(ambit.run(rules, *words), "False\n")
    assert len(person.questions()) == 1
    assert as_user(ambit.account.id, *words) == "True\n"
    assert_prints(process.finish(), "1\n")


POSE_AS_A_RUN = """
import socket, sys
handle = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
handle.bind("\\0" + sys.argv[1])
handle.listen()
print("up", flush=True)
sys.stdin.read()
"""


@pytest.mark.modes("sudo")
@pytest.mark.needs("landlock-6")
def test_a_workload_or_another_user_cannot_pose_as_a_run(ambit, person):
    words = ["/usr/bin/python3", "-c", POSE_AS_A_RUN]
    inside = ambit.start(PYTHON + "network direct", *words, f"ambit/{ambit.account.id}/posed",
                         options=NAMED)
    assert inside.read_line() == "up"
    with subprocess.Popen([*words, f"ambit/{ambit.account.id}/other"], user=OTHER_USER_ID, cwd="/",
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline() == b"up\n"
        assert [run["name"] for run in person.runs()] == [NAME]
        for name in ("posed", "other"):
            assert_ends(person.do("approve", name), 2, "no run is called")


@rootless
def test_bad_clients_do_not_harm_a_run(ambit, person):
    process = running(ambit)
    clients = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(100)]
    for number, client in enumerate(clients):
        client.connect(f"\0ambit/{ambit.account.id}/{NAME}")
        with contextlib.suppress(OSError):
            for _ in range(20):
                client.send([b"x", bytes(16), b"\xff" * 16, bytes(999)][number % 4],
                            socket.MSG_DONTWAIT)
    for client in clients:
        client.close()
    person.status()
    assert_prints(process.finish("well"), "well")
