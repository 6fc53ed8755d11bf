"""`isolation vm`. An emulated boot is slow, so each test makes many checks in one guest.

tests/vm has the longer ones, and `make test-vm` also runs the other folders' tests in guests.
"""

import json
import os
import signal
import socket
import stat
import struct
import subprocess

import pytest

from harness import PATIENCE, guests
from harness.checks import (ATTEMPTS, BASE, PYTHON, SHELL, WORKSPACE, assert_ends, assert_prints,
                            assert_refuses_to_start)
from harness.namespaces import bind
from harness.terminal import Terminal
from harness.waiting import wait_until

from ..audit.conftest import log  # noqa: F401
from ..hold.support import Held
from ..network.conftest import network  # noqa: F401
from ..network.support import servers
from ..network.support.inspected import answers, start_tls
from ..network.support.network import OTHER, PUBLIC

pytestmark = [pytest.mark.isolation("vm"), pytest.mark.needs("x86_64", "qemu-system-x86_64")]

FRAME_EVENT = 16
EVENT_CONNECT, EVENT_REQUEST = 2, 5
CAUSE_NO_RULE = 1

TALK = """
import socket
def talk(host, port):
    with socket.create_connection((host, port)) as peer:
        peer.sendall(b"ping")
        peer.shutdown(socket.SHUT_WR)
        if peer.recv(10) != b"ping":
            raise ConnectionResetError(errno.ECONNRESET, "no echo")
"""


def attempt(ambit, rules, expected, **keywords):
    """Like assert_outcomes, but returns the result, whatever its status."""
    result = ambit.run(PYTHON + rules, "python3", "-S", "-c", TALK + ATTEMPTS, *expected,
                       **keywords)
    assert json.loads(result.stdout or "null") == expected, result.stderr
    return result


@pytest.mark.modes("root")
def test_both_sandboxes_keep_their_rules(ambit, network, log):  # noqa: F811
    ambit.file(ambit.workspace / ".env", "secret")
    ambit.file(ambit.workspace / "locked/note", "kept")
    ambit.file(ambit.workspace / "script", "#!/usr/bin/python3\n", 0o755)
    drafted = ambit.file(ambit.outside / "drafted/note", "old")
    network.serve(PUBLIC, 7000)
    network.serve("127.0.0.1", 7001)
    network.serve(OTHER, 7000)
    sink = network.serve(PUBLIC, 7002, servers.count)
    rules = f"""{WORKSPACE}
        hide $workspace/.env
        protect $workspace/locked
        draft {drafted.parent}
        run echo
        guard echo deny no
        deny syscall getcpu, uname
        connect good.test:7000, good.test:7002, localhost:7001
        limit open-files 100"""
    result = attempt(ambit, rules, {
        f"assert {os.uname().release.encode()} not in read('/proc/version')": "ok",
        "assert os.getuid() == 65534 and not os.path.exists('/dev/kernel')": "ok",
        "assert sys.stdin.read() == 'input'": "ok",
        "write('made')": "ok",
        "write('/tmp/scratch')": "ok",
        "read('.env')": "EACCES",
        "read('locked/note')": "ok",
        "write('locked/note')": "EROFS",
        f"write('{drafted}')": "ok",
        "read('/etc/shadow')": "ENOENT",
        "start('echo', 'yes')": "ok",
        "start('echo', 'no')": "EPERM",
        "start('./script')": "EACCES",
        "os.getppid()": "ok",
        "os.uname()": "EPERM",
        "os.dup2(0, 99)": "ok",
        "os.dup2(0, 100)": "EBADF",
        "talk('good.test', 7000)": "ok",
        "talk('localhost', 7001)": "ok",
        f"talk('{OTHER}', 7000)": "EPERM",
        "socket.create_connection(('good.test', 7002)).sendall(bytes(1 << 20))": "ok",
        "import atexit; atexit.register(lambda: (sys.stdout.flush(), os._exit(7)))": "ok",
    }, input="input", options=log.options)
    assert_ends(result, 7, "no security boundary", "guard echo deny no", f"connect {OTHER}:7000")
    assert (ambit.workspace / "made").stat().st_uid == 0
    assert drafted.read_text() == "old"
    assert len(sink.received()[0]) == 1 << 20

    assert log.only("start")["layers"]["vm"] == "emulated"
    assert {record["source"] for record in log.records("run", cause="guard")} == {"guest"}
    assert log.only("connect", verdict="deny")["source"] == "guest"
    assert "source" not in log.only("connect", verdict="allow", port=7001)
    assert (log.only("exit")["status"], log.only("exit")["source"]) == (7, "guest")
    assert log.is_intact()


def converse(terminal, held):
    """The size is shown after stty's end: bash ignores a Ctrl-C that a child seems to survive."""
    script = "trap 'echo $(stty size)' WINCH; stty size; read line; echo got $line"
    script += "; while :; do read -t 1; done"
    terminal.type(held.command_line("bash", "-c", script) + "\n")
    terminal.expect("24 80")
    terminal.type("wrong\x15right\n")
    assert terminal.expect("got right").count("right") == 2
    terminal.resize(30, 100)
    terminal.expect("30 100")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert terminal.status() == 128 + signal.SIGTSTP
    terminal.type("fg\n")
    terminal.expect("bash -c")
    wait_until(lambda: not terminal.settings()[3] & 2, "the terminal is raw again")
    terminal.type("\x03")
    assert terminal.status() == 128 + signal.SIGINT


@pytest.mark.modes("rootless")
def test_a_held_guest_serves_each_joiner_as_a_plain_sandbox_does(ambit, log):  # noqa: F811
    script = "#!/bin/sh\ntee asked | grep -q '\"yes\"'"
    approver = ambit.file(ambit.outside / "approver", script, 0o755)
    rules = SHELL + WORKSPACE + "run bash, stty, socat\nguard seq ask *\nlisten 7003"
    held = Held(ambit, rules, options=[*log.options, "--approver", approver]).ready()

    data = os.urandom(1 << 20)
    result = held.sh("cat; echo error >&2; exit 3", input=data, text=False)
    assert (result.returncode, result.stdout == data, result.stderr) == (3, True, b"error\n")
    assert_ends(held.run("no-such-command"), 127, "no-such-command")

    note = ambit.file(ambit.workspace / "note", "one")
    assert_prints(held.run("cat", "note"), "one")
    ambit.file(ambit.workspace / "next", "another").rename(note)
    assert_prints(held.run("cat", "note"), "another")

    joiner = held.running("trap 'echo bye; exit 5' TERM; echo up; while :; do sleep 1; done")
    os.kill(joiner.supervisor(), signal.SIGTERM)
    assert (joiner.finish().returncode, joiner.finish().stdout) == (5, "bye\n")

    assert_prints(held.run("seq", "-f", "%g", "-s", "yes", "2"), "1yes2\n")
    request = json.loads((ambit.workspace / "asked").read_text())
    assert (request["arguments"][0], request["source"]) == ("seq", "guest")
    assert_ends(held.run("seq", "2"), 126, "guard seq ask")

    server = held.start("socat", "-d", "-d", "tcp-listen:7003,bind=127.0.0.1", "pipe",
                        stderr=subprocess.STDOUT)
    assert "listening" in server.read_line()
    with socket.create_connection(("127.0.0.1", 7003), PATIENCE) as client:
        client.sendall(b"ping")
        assert client.recv(10) == b"ping"

    terminal = Terminal(ambit)
    converse(terminal, held)
    terminal.close()
    assert held.end().returncode == 0
    started = log.only("run", arguments=["seq", "-f", "%g", "-s", "yes", "2"], verdict="allow")
    assert log.only("joined", pid=started["pid"])["status"] == 0


def forge(kind, cause, text):
    event = struct.pack("4I", kind, cause, 0, 0).ljust(80, b"\0") + text
    return struct.pack("5I", FRAME_EVENT, 0, 0, 0, len(event)) + event


@pytest.mark.modes("sudo")
def test_the_host_keeps_its_rules_when_the_guest_keeps_none(ambit, network, log):  # noqa: F811
    guests.make_hostile(ambit)
    ambit.file(ambit.workspace / ".env", "secret")
    ambit.file(ambit.workspace / "locked/note", "kept")
    shown = ambit.file(ambit.outside / "shown", "shown")
    unseen = ambit.file(ambit.outside / "unseen")
    network.serve(PUBLIC, 7000)
    other = network.serve(OTHER, 7000)
    start_tls(network, answers())
    rules = f"""{WORKSPACE}
        hide $workspace/.env
        protect $workspace/locked
        read {shown}
        connect good.test:7000
        request GET https://good.test/*
        secret KEY for good.test
        limit file-size 1MiB"""
    forged = forge(EVENT_CONNECT, CAUSE_NO_RULE, b"made-up.test\0\0words of its own\0")
    forged += forge(EVENT_REQUEST, 0, b"good.test\0GET\0/\0")
    result = attempt(ambit, rules, {
        "assert os.getuid() == 0; call('sethostname', b'mine', 4)": "ok",
        "assert os.environ['KEY'].startswith('ambit-stand-in-')": "ok",
        "write('made'); os.chmod('made', 0o755)": "ok",
        "os.chmod('made', 0o4755)": "EPERM",
        "os.chmod('made', 0o2755)": "EPERM",
        "os.open('setuid', os.O_CREAT | os.O_WRONLY, 0o4755)": "EPERM",
        "os.chown('made', 0, 0)": "EPERM",
        "os.setxattr('made', 'security.capability', bytes([0, 0, 0, 2]) + bytes(16))": "ENOTSUP",
        "os.mknod('disk', 0o60666, os.makedev(8, 0))": "EACCES",
        "write('large', bytes(2 << 20))": "EFBIG",
        "read('.env')": "EACCES",
        "os.chmod('.env', 0o644)": "EROFS",
        "os.rename('.env', 'moved')": "EBUSY",
        "write('locked/note')": "EROFS",
        f"read('{shown}')": "ok",
        f"write('{shown}')": "EROFS",
        f"read('{unseen}')": "ENOENT",
        "read('/proc/self/mem')": "EACCES",
        "write('/proc/self/mem')": "EROFS",
        "read('/dev/kernel/vmlinuz')": "EACCES",
        "talk('good.test', 7000)": "ok",
        f"talk('{OTHER}', 7000)": "ECONNRESET",
        f"write('forged', {forged})": "ok",
    }, options=log.options, env={"KEY": "the real value"})
    assert_ends(result, 125, "not its to send", "taken over")
    assert not any(path.lstat().st_mode & (stat.S_ISUID | stat.S_ISGID)
                   for path in ambit.workspace.iterdir())
    assert (other.received(0), log.records("request")) == ([], [])
    assert not {"name", "detail"} & set(log.only("connect", source="guest"))


@pytest.mark.modes("rootless")
def test_a_launch_says_what_is_missing(ambit):
    kernel = ambit.isolation_options[-1]
    ambit.isolation_options = []
    if os.path.exists("/dev/kvm"):
        bind("/dev/null", "/dev/kvm")
    assert_refuses_to_start(ambit, "", "needs KVM", "--emulate", options=["--kernel", kernel])
    assert_refuses_to_start(ambit, "", "boot/vmlinuz-VERSION", "dpkg-deb -x",
                            options=["--emulate", "--kernel", ambit.outside])
    (image,) = kernel.glob("boot/vmlinuz-*")
    (modules,) = [*kernel.glob("lib/modules/*"), *kernel.glob("usr/lib/modules/*")]
    for rules in (f"write {kernel}/boot\nprotect {image}", f"write {modules}/kernel/net"):
        assert_refuses_to_start(ambit, rules, "could change", "`protect`",
                                options=["--emulate", "--kernel", kernel])

    broken = ambit.file(ambit.outside / "broken/boot/vmlinuz-6.12.0", "no kernel").parents[1]
    ambit.directory(broken / "lib/modules/6.12.0")
    assert_refuses_to_start(ambit, "", "did not boot", "it printed: qemu",
                            options=["--emulate", "--kernel", broken])

    doctor = ambit.spawn(ambit.programs / "ambit", "doctor", ambit.policy(BASE), "--kernel", kernel)
    result = doctor.finish()
    assert result.returncode == 1
    assert "`isolation vm`" in result.stdout and "needs KVM" in result.stdout
    assert "needs guest kernel" not in result.stdout

    ambit.isolation = None
    assert_refuses_to_start(ambit, "", "--emulate is for `isolation vm`", options=["--emulate"])


@pytest.mark.modes("root")
@pytest.mark.parametrize("rule", ["device /dev/fuse", "socket /run/service.sock", "network direct",
                                  "limit memory 255MiB"])
def test_a_rule_that_cannot_hold_does_not_compile(ambit, rule):
    result = ambit.spawn(ambit.programs / "ambit", "check", ambit.policy(rule)).finish()
    assert_ends(result, 2, rule, "isolation vm")
