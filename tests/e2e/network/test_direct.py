"""`network direct`: the caller's network, with eBPF as the only enforcer."""

import os
import select
import signal
import socket
from pathlib import Path

import pytest

from harness import PATIENCE
from harness.namespaces import libc
from harness.waiting import wait_until

from .support.network import OTHER, PUBLIC, PUBLIC6

pytestmark = pytest.mark.modes("root")

DIRECT = "network direct"
SYS_PIDFD_GETFD = 438


@pytest.mark.modes("root", "sudo")
def test_tcp_with_no_gate(ambit, sandbox, network):
    server = network.serve("0.0.0.0", 7)
    box = sandbox(DIRECT, f"connect {PUBLIC}:7")
    assert box.talk(PUBLIC, 7, b"x") == b"x"
    assert box.talk(OTHER, 7) == box.talk(PUBLIC, 8) == box.talk("127.0.0.1", 7) == "EPERM"
    assert server.received() == [b"x"]
    programs = {Path(f"/proc/{pid}/exe").resolve().name for pid in ambit.cgroup.processes()}
    assert "ambit-run" in programs and "ambit-gate" not in programs


@pytest.mark.needs("ipv6")
@pytest.mark.parametrize("address, rule", [(PUBLIC, PUBLIC), (PUBLIC6, f"[{PUBLIC6}]")])
@pytest.mark.parametrize("connected", [False, True])
def test_udp(sandbox, network, address, rule, connected):
    mock = network.datagram_socket(address, 7)
    mock.settimeout(PATIENCE)
    box = sandbox(DIRECT, f"connect {rule}:7 udp")
    box.begin("datagrams", address, 7, b"question", answered=True, connected=connected)
    message, sender = mock.recvfrom(100)
    mock.sendto(b"answer", sender)
    assert (message, box.result()) == (b"question", b"answer")
    assert box.datagrams(address, 8, b"x", connected=connected) == "EPERM"
    assert box.talk(address, 7) == "EPERM"


def test_only_listen_ports_take_connections_and_only_from_loopback(sandbox):
    box = sandbox(DIRECT, "listen 8000")
    assert box.listen("server", "0.0.0.0", 8000) is None
    box.listen("unlisted", "0.0.0.0", 8001)
    for target in (("127.0.0.1", 8001), (PUBLIC, 8000)):
        with pytest.raises((TimeoutError, ConnectionRefusedError)):
            socket.create_connection(target, 0.3)
    with socket.create_connection(("127.0.0.1", 8000), PATIENCE) as client:
        box.accept("peer", "server")
        box.send("peer", b"hi")
        assert client.recv(2) == b"hi"


def test_the_hosts_abstract_sockets_are_out_of_reach(sandbox):
    with socket.create_server("\0of-the-host", family=socket.AF_UNIX) as mock:
        assert sandbox(DIRECT).unix_connect("\0of-the-host") == "EPERM"
        assert select.select([mock], [], [], 0)[0] == []


@pytest.mark.modes("rootless")
def test_it_is_refused_without_root(ambit):
    result = ambit.run(f"use std/base\nrun echo\n{DIRECT}", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert DIRECT in result.stderr


def test_the_filter_outlives_a_killed_supervisor(ambit, sandbox, network):
    """A socket keeps the cgroup that made it, so one that the test holds shows the filter."""
    network.serve("0.0.0.0", 7)
    box = sandbox(DIRECT, f"connect {PUBLIC}:7")
    numbers = [box.unconnected(key) for key in ("allowed", "refused")]
    (workload,) = [pid for pid in ambit.cgroup.processes() if is_python(pid)]
    allowed, refused = [borrow_socket(workload, number) for number in numbers]
    os.kill(box.process.supervisor(), signal.SIGKILL)
    wait_until(lambda: not ambit.cgroup.processes(), "the run's processes are gone")
    with allowed, refused:
        allowed.connect((PUBLIC, 7))
        with pytest.raises(PermissionError):
            refused.connect((OTHER, 7))


def is_python(pid):
    return Path(f"/proc/{pid}/exe").resolve().name.startswith("python")


def borrow_socket(pid, number):
    process = os.pidfd_open(pid)
    descriptor = libc.syscall(SYS_PIDFD_GETFD, process, number, 0)
    os.close(process)
    return socket.socket(fileno=descriptor)
