"""The socket: who can reach it, and how it comes and goes."""

import os
import signal
import socket

import pytest

from harness.checks import WORKSPACE, assert_ends, assert_prints
from harness.waiting import wait_until

from .support import IN_PLACE, TOOLS, Held, names


@pytest.mark.parametrize("rules", [TOOLS, IN_PLACE], ids=["namespaces", "in-place"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])
def test_ending_the_holder_ends_everything(ambit, hold, rules, number):
    held = hold(rules + "run setsid")
    joiner = held.running("setsid sleep 300 & echo up; sleep 300")
    assert (held.end(number).returncode == 0) == (number == signal.SIGTERM)
    assert_ends(joiner.finish(), 125, "held sandbox was ended")
    wait_until(lambda: not ambit.cgroup.processes(), "no process is left")
    assert os.listdir(ambit.outside) == []


@pytest.mark.modes("rootless")
def test_a_holder_under_nohup_outlives_a_hang_up(hold):
    held = hold(TOOLS, wrapper=["env", "--ignore-signal=HUP"])
    assert_prints(held.run("true"), "")
    for number in (signal.SIGHUP, signal.SIGUSR1):
        held.process.send_signal(number)
    assert_prints(held.run("echo", "alive"), "alive\n")
    assert held.end(signal.SIGINT).returncode == 0


def test_a_failed_launch_leaves_no_socket(ambit):
    held = Held(ambit, TOOLS + "read /no/such/path")
    assert_ends(held.process.finish(), 125, "/no/such/path")
    assert os.listdir(ambit.outside) == []


def test_a_stale_socket_is_replaced_and_nothing_else_is(ambit, hold):
    path = ambit.outside / "held.sock"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    os.chown(path, ambit.machine.other_user.id, -1)
    assert_ends(Held(ambit, TOOLS).process.finish(), 125, "another user's")
    os.chown(path, ambit.account.id, -1)
    path.chmod(0o700)
    held = Held(ambit, TOOLS)
    wait_until(lambda: path.is_socket() and path.stat().st_mode & 0o777 == 0o600, "it is new")
    assert_ends(Held(ambit, TOOLS).process.finish(), 125, "in use")
    assert_prints(held.run("echo", "first"), "first\n")

    note = ambit.file(ambit.outside / "note", "kept")
    assert_ends(Held(ambit, TOOLS, socket=note).process.finish(), 125, "not a socket")
    assert note.read_text() == "kept"


@pytest.mark.modes("rootless")
def test_a_holder_removes_only_its_own_socket(hold):
    first = hold(TOOLS)
    assert_prints(first.run("true"), "")
    first.socket.unlink()
    second = hold(TOOLS)
    first.end()
    assert_prints(second.run("echo", "second"), "second\n")


@pytest.mark.modes("rootless")
def test_a_joiner_waits_for_a_holder_that_is_starting_but_not_for_ever(ambit):
    bundle, enforcer = ambit.compile(TOOLS), ambit.programs / "ambit-run"
    script = '"$1" --hold s "$2" & "$1" --join s -- echo joined; kill $!; wait $!'
    assert_prints(ambit.spawn("sh", "-c", script, "sh", enforcer, bundle).finish(), "joined\n")
    assert_ends(ambit.spawn(enforcer, "--join", "s", "--", "true").finish(), 125, "no sandbox")


@pytest.mark.modes("rootless")
def test_a_sandbox_can_be_held_inside_another_straight_from_a_policy(ambit):
    outer = TOOLS + f"use std/nested\npath {ambit.programs}\n" + WORKSPACE
    ambit.file(ambit.workspace / "inner.ambit", "ambit 1\n" + IN_PLACE)
    script = """
        "$1/ambit" run inner.ambit --hold /tmp/s & until [ -S /tmp/s ]; do sleep 0.01; done
        "$1/ambit-run" --join /tmp/s -- sh -c 'echo inner; echo > made || echo refused'
        kill $!; wait $! && [ ! -e /tmp/s ]
    """
    assert_prints(ambit.sh(outer, script, ambit.programs), "inner\nrefused\n")


@pytest.mark.modes("rootless")
def test_a_path_may_be_longer_than_an_address(ambit, hold):
    directory = ambit.directory(ambit.outside / ("long" * 50))
    assert_prints(hold(TOOLS, socket=directory / "held.sock").run("echo", "far"), "far\n")
    assert_ends(Held(ambit, TOOLS, socket=directory / ("n" * 108)).process.finish(), 125, "107")


def as_user(account):
    return ["setpriv", f"--reuid={account.id}", f"--regid={account.id}", "--clear-groups"]


ASK = """
import socket, sys
connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
connection.connect(sys.argv[1])
if sys.argv[2:]:
    connection.send(sys.argv[2].encode())
print(connection.recv(999).decode())
"""


@pytest.mark.modes("root")
def test_only_the_holders_user_can_join(ambit, hold):
    user, other = ambit.machine.user, ambit.machine.other_user
    os.chown(ambit.outside, user.id, user.id)
    held = hold(TOOLS, wrapper=as_user(user), env={"HOME": user.home})
    assert_ends(held.run("true", wrapper=as_user(other)), 125, "only the holder's user")
    assert_ends(held.run("true"), 125, "only the holder's user")
    held.socket.chmod(0o666)
    asked = ambit.spawn(*as_user(other), "python3", "-c", ASK, held.socket).finish()
    assert "only the holder's user" in asked.stdout
    assert_prints(held.run("echo", "own", wrapper=as_user(user)), "own\n")


@pytest.mark.modes("root")
def test_sudo_lends_no_right_to_roots_sandbox_or_directories(ambit, hold):
    held = hold(TOOLS)
    sudo = [*as_user(ambit.machine.user), "sudo", "--non-interactive"]
    assert_ends(held.run("true", wrapper=sudo), 125, "only the holder's user")
    refused = Held(ambit, TOOLS, socket=ambit.outside / "second.sock", wrapper=sudo)
    assert_ends(refused.process.finish(), 125, "permission denied")


@pytest.mark.modes("sudo")
def test_what_was_held_through_sudo_is_joined_without(ambit, hold):
    assert_prints(ambit.spawn(*hold(TOOLS).words("echo", "plain")).finish(), "plain\n")


@pytest.mark.modes("rootless")
def test_a_silent_or_confused_client_holds_nobody_up(ambit, hold):
    held = hold(TOOLS)
    ambit.spawn("python3", "-c", ASK, held.socket)
    confused = ambit.spawn("python3", "-c", ASK, held.socket, "GET / HTTP/1.1").finish()
    assert "join it with the same program" in confused.stdout
    assert_prints(held.run("echo", "served"), "served\n")


REACH = """
import os, socket, sys
path = sys.argv[1]
for attempt in (lambda: socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET).connect(path),
                lambda: os.unlink(path), lambda: os.link(path, path + "2"),
                lambda: os.rename(os.path.dirname(path), "moved"),
                lambda: open(path + ".neighbour", "w")):
    try:
        attempt()
        print("done")
    except OSError:
        print("refused")
"""


@pytest.mark.parametrize("grant, neighbour", [("write", "done"), ("read", "refused")])
def test_the_workload_cannot_reach_the_socket_in_a_granted_tree(ambit, hold, grant, neighbour):
    path = ambit.directory(ambit.workspace / "run") / "held.sock"
    held = hold(TOOLS + f"{grant} {ambit.workspace}", socket=path)
    assert_prints(held.python(REACH, path), "refused\n" * 4 + f"{neighbour}\n")
    inside = held.run("stat", "--format=%d:%i", path).stdout
    assert inside != f"{path.stat().st_dev}:{path.stat().st_ino}\n"


@pytest.mark.modes("rootless")
def test_a_name_that_no_mount_covers_is_refused_too(ambit, hold):
    """By Landlock from Linux 7.1, and before that by the holder."""
    held = hold(TOOLS + WORKSPACE)
    os.link(held.socket, ambit.workspace / "alias")
    result = held.python(ASK, "alias")
    assert "PermissionError" in result.stderr or "joined from inside" in result.stdout


@pytest.mark.modes("rootless")
def test_in_place_refuses_a_socket_that_it_cannot_protect(ambit):
    held = Held(ambit, IN_PLACE + WORKSPACE, socket=ambit.workspace / "held.sock")
    assert_ends(held.process.finish(), 125, "keep the socket elsewhere")
    assert not names(ambit) and not held.socket.exists()


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("words, complaint", [
    ("--hold s BUNDLE -- true", "takes no command"),
    ("--hold s", "usage"),
    ("--hold missing/s BUNDLE", "no such file"),
    ("--join s", "usage"),
    ("--join s BUNDLE -- true", "to the holder"),
    ("--audit log --join s -- true", "give --audit to the holder"),
    ("--join s --hold t", "give --hold to the holder"),
])
def test_bad_usage(ambit, words, complaint):
    words = [ambit.compile(TOOLS) if word == "BUNDLE" else word for word in words.split()]
    assert_ends(ambit.spawn(ambit.programs / "ambit-run", *words).finish(), 125, complaint)
    assert os.listdir(ambit.workspace) == []
