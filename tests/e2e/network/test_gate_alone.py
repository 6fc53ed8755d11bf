"""The gate with no filter in front of it, which would mask its faults, and its reports."""

import contextlib
import socket
from pathlib import Path

import pytest

from harness.waiting import wait_until

from .support import servers
from .support.lone_gate import LoneGate
from .support.messages import hello, summary
from .support.network import PUBLIC

pytestmark = pytest.mark.modes("rootless")


@pytest.fixture
def gate(ambit, network):
    def start(rules, port=7, **keywords):
        started = LoneGate(ambit, rules, port, **keywords)
        network.resources.callback(started.close)
        return started

    return start


def talk(gate, address, message=b""):
    try:
        with gate.connect(address) as handle:
            handle.sendall(message)
            with contextlib.suppress(OSError):
                handle.shutdown(socket.SHUT_WR)
            return handle.makefile("rb").read()
    except ConnectionResetError:
        return "reset"


def causes(events, kind):
    return [event.cause for event in events if event.kind == kind]


def test_it_checks_the_tables_again(gate, network):
    server = network.serve("0.0.0.0", 7)
    lone = gate("connect good.test:7, evil.test:8, *.wild.test:7")
    given = lone.stand_in("a.wild.test")
    never_given = socket.inet_ntoa((int.from_bytes(socket.inet_aton(given)) + 1).to_bytes(4))
    for address in (lone.stand_in("evil.test"), never_given, PUBLIC, "127.0.0.1"):
        assert talk(lone, address) == "reset"
    assert talk(lone, lone.stand_in("good.test"), b"x") == b"x"
    assert causes(lone.end(), "connect") == ["no-rule"] * 4 + ["none"]
    assert server.received() == [b"x"]


def test_each_decision_is_reported(gate, network):
    network.name("inner.test", "127.0.0.1")
    network.serve(PUBLIC, 443, servers.says(b"reply"))
    lone = gate("connect good.test total 1\nconnect inner.test, missing.test", 443)
    lone.ask("evil.test")
    good = lone.stand_in("good.test")
    for message in (hello(b"evil.test"), b"junk", *[hello(b"good.test")] * 3):
        talk(lone, good, message)
    for name in ("inner.test", "missing.test"):
        talk(lone, lone.stand_in(name), hello(name.encode()))
    events = lone.end()
    assert [(e.kind, e.cause, *e.strings[:2]) for e in events if e.kind != "close"] == [
        ("lookup", "no-rule", "evil.test"),
        ("lookup", "none", "good.test"),
        ("connect", "wrong-name", "good.test", "evil.test"),
        ("connect", "malformed", "good.test"),
        ("connect", "none", "good.test"),
        ("limit", "budget"),
        *[("connect", "budget", "good.test")] * 2,
        ("lookup", "none", "inner.test"),
        ("connect", "private", "inner.test"),
        ("lookup", "none", "missing.test"),
        ("connect", "unresolved", "missing.test", ""),
    ]
    closes = [(e.port, e.sent, e.received) for e in events if e.kind == "close"]
    assert (closes, lone.result.stderr) == ([(443, len(hello(b"good.test")), 5)], "")


def test_a_stalled_monitor_stalls_nothing_and_losses_are_counted(gate):
    lone = gate("connect good.test:7")
    name = ".".join(["a" * 60] * 4)
    for _ in range(9000):
        assert summary(lone.ask(name)) == (3, 0)
    events = lone.end()
    lost = sum(event.count for event in events if event.kind == "lost")
    assert lost > 0 and lost + len(causes(events, "lookup")) == 9000


def test_a_wildcard_that_runs_out_says_so_once(gate, network):
    network.name("n0.w0.test", PUBLIC)
    network.serve(PUBLIC, 7)
    lone = gate("".join(f"connect *.w{number}.test:7\n" for number in range(300))
                + "connect own.w0.test:7")
    replies = []
    while not replies or summary(replies[-1]) == (0, 1):
        replies.append(lone.ask(f"n{len(replies)}.w0.test"))
    assert summary(replies.pop()) == summary(lone.ask("another.w0.test")) == (2, 0)
    assert len({reply[-4:] for reply in replies}) == len(replies) > 1
    assert talk(lone, lone.stand_in("n0.w0.test"), b"x") == b"x"
    assert summary(lone.ask("n0.w1.test")) == summary(lone.ask("own.w0.test")) == (0, 1)
    assert causes(lone.end(), "lookup").count("exhausted") == 2
    assert lone.result.stderr.count("\n") == 1 and "*.w0.test" in lone.result.stderr


def test_a_full_gate_refuses_and_recovers(gate, network):
    network.serve(PUBLIC, 7)
    lone = gate(f"connect {PUBLIC}:7", wrapper=["prlimit", "--nofile=20:203"])
    handles = [lone.connect(PUBLIC) for _ in range(50)]
    assert talk(lone, PUBLIC) == "reset"
    for handle in handles:
        handle.sendall(b"x")
        assert handle.recv(1) == b"x"
        handle.close()
    wait_until(lambda: talk(lone, PUBLIC, b"x") == b"x", "there is room again")
    assert "exhausted" in causes(lone.end(), "connect")


def test_a_gate_that_may_start_no_thread_says_so(gate, network):
    network.serve(PUBLIC, 7)
    lone = gate("connect good.test:7", wrapper=["prlimit", "--nproc=1"])
    assert talk(lone, lone.stand_in("good.test")) == "reset"
    (event,) = [each for each in lone.end() if each.kind == "connect"]
    assert event.cause == "exhausted" and "`ulimit -u`" in event.strings[2]
    raised = gate("connect good.test:7", wrapper=["prlimit", "--nproc=1000"])
    assert talk(raised, raised.stand_in("good.test"), b"x") == b"x"


def test_a_silent_client_is_dropped_and_an_idle_connection_is_not(gate, network):
    network.serve(PUBLIC, 443)
    lone = gate("connect good.test", 443)
    with lone.connect(lone.stand_in("good.test")) as idle:
        idle.sendall(hello(b"good.test"))
        assert idle.makefile("rb").read(len(hello(b"good.test")))
        with lone.connect(lone.stand_in("good.test")) as silent:
            silent.sendall(hello(b"good.test")[:20])
            with pytest.raises(ConnectionResetError):
                silent.recv(1)
        idle.sendall(b"x")
        assert idle.recv(1) == b"x"
    assert causes(lone.end(), "connect") == ["none", "timeout"]


def test_it_is_confined(gate, network):
    network.serve(PUBLIC, 7)
    lone = gate("connect good.test:7")
    assert talk(lone, lone.stand_in("good.test"), b"x") == b"x"
    threads = list(Path(f"/proc/{lone.process.pid}/task").iterdir())
    assert len(threads) == 2
    for thread in threads:
        status = (thread / "status").read_text()
        assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
        assert (thread / "environ").stat().st_uid == 0, "it is dumpable"


def test_it_reads_no_file_outside_the_resolvers_places(ambit, gate, network):
    network.serve(PUBLIC, 7)
    lone = gate("connect good.test:7")
    stand_in = lone.stand_in("good.test")
    hosts = Path("/etc/hosts")
    text = hosts.read_text()
    for directory, outcome in ((ambit.outside, "reset"), (Path("/etc"), b"x")):
        hosts.unlink()
        hosts.symlink_to(ambit.file(directory / "moved-hosts", text))
        assert talk(lone, stand_in, b"x") == outcome


@pytest.mark.parametrize("directory", ["/run/systemd/resolve", "/run/other"])
def test_it_follows_a_linked_resolv_conf_that_is_replaced(ambit, gate, network, directory):
    network.dns(f"--address=/far.test/{PUBLIC}")
    network.serve(PUBLIC, 7)
    target = Path(directory, "resolv.conf")
    Path("/etc/resolv.conf").unlink()
    Path("/etc/resolv.conf").symlink_to(ambit.file(target, "nameserver 127.0.0.54\n"))
    lone = gate("connect far.test:7")
    assert talk(lone, lone.stand_in("far.test"), b"x") == "reset"
    ambit.file(target.with_name("new"), "nameserver 127.0.0.1\n").replace(target)
    assert talk(lone, lone.stand_in("far.test"), b"x") == b"x"
