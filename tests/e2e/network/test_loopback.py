"""`connect localhost:PORT` and `listen PORT`: single ports between the two loopbacks."""

import socket

import pytest

from harness import PATIENCE

from .support import servers
from .support.network import PUBLIC

pytestmark = pytest.mark.modes("root", "rootless")

LOOPBACKS = ["127.0.0.1", pytest.param("::1", marks=pytest.mark.needs("ipv6"))]


@pytest.mark.parametrize("address", LOOPBACKS)
def test_only_the_named_port_of_the_host_answers(sandbox, network, address):
    network.serve(address, 5432)
    other = network.serve(address, 6379)
    box = sandbox("connect localhost:5432")
    for host in ("localhost", "127.0.0.1", address):
        assert box.talk(host, 5432, b"x") == b"x"
        assert box.talk(host, 6379) in ("ECONNREFUSED", "EADDRNOTAVAIL")
    assert other.peers == []


def test_other_loopback_ports_stay_inside(sandbox, network):
    network.serve("127.0.0.1", 5432, servers.says(b"IPv4"))
    outer = network.serve("127.0.0.1", 8000)
    box = sandbox("connect localhost:5432")
    box.listen("server", "127.0.0.1", 8000)
    box.connect("client", "localhost", 8000)
    assert box.accept("peer", "server") is None
    assert (box.talk("localhost", 5432), outer.peers) == (b"IPv4", [])


@pytest.mark.modes("root", "rootless", "sudo")
@pytest.mark.parametrize("address", ["0.0.0.0", *LOOPBACKS])
def test_a_listen_port_is_reachable_from_the_hosts_loopback_alone(sandbox, address):
    box = sandbox("listen 8000")
    box.listen("server", address, 8000)
    box.listen("unlisted", address, 8001)
    with socket.create_connection(("127.0.0.1", 8000), PATIENCE) as client:
        client.sendall(b"question")
        client.shutdown(socket.SHUT_WR)
        box.accept("peer", "server")
        assert box.receive("peer", 100) == b"question"
        box.send("peer", b"answer")
        box.end()
        assert client.makefile("rb").read() == b"answer"


def test_nothing_else_gets_in(sandbox):
    box = sandbox("listen 8000")
    box.listen("unlisted", "0.0.0.0", 8001)
    for target in ((PUBLIC, 8000), ("127.0.0.1", 8001)):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(target)
    with pytest.raises(ConnectionResetError):
        with socket.create_connection(("127.0.0.1", 8000), PATIENCE) as client:
            client.recv(1)


def test_a_listen_port_that_is_taken_stops_the_start(ambit, network):
    network.serve("127.0.0.1", 8000)
    result = ambit.run("use std/base\nrun echo\nlisten 8000", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert "listen 8000" in result.stderr


def test_the_gates_own_port_does_not_lead_to_the_hosts(ambit):
    script = """
    while read -r _ local _ state _; do
        [[ $state = 0A && $local != *:0035 ]] && port=$((16#${local#*:}))
    done < /proc/net/tcp
    echo $port; read -r go
    exec 3<> /dev/tcp/127.0.0.1/$port && echo accepted; read -r answer <&3 || echo closed
    """
    process = ambit.start("use std/base\nrun bash\nconnect localhost:7", "bash", "-c", script)
    with socket.create_server(("127.0.0.1", int(process.read_line()))) as server:
        assert process.finish("\n").stdout.endswith("closed\n")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
