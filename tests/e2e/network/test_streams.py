"""`tcp` carries any byte stream faithfully, its ends and its resets included."""

import os
import random
import signal
import socket
import struct
from pathlib import Path

import pytest

from harness import PATIENCE
from harness.waiting import wait_until

from .support import servers
from .support.network import PUBLIC
from .support.sandbox import BASE

pytestmark = pytest.mark.modes("root", "rootless")


def test_the_server_may_speak_first(sandbox, network):
    network.serve(PUBLIC, 25, servers.says(b"220 ready\r\n"))
    box = sandbox("connect good.test:25")
    box.connect("mail", "good.test", 25)
    assert box.receive("mail", 11) == b"220 ready\r\n"


def test_either_side_may_half_close(sandbox, network):
    def stop_talking(peer):
        peer.socket.shutdown(socket.SHUT_WR)
        peer.read_to_end()

    network.serve(PUBLIC, 7, servers.count)
    quiet = network.serve(PUBLIC, 8, stop_talking)
    box = sandbox("connect good.test:7-8")
    assert box.upload("good.test", 7, 20_000_000) == b"20000000"
    box.connect("half", "good.test", 8)
    assert box.receive("half", 1) == b""
    box.send("half", b"after the server's end")
    box.finish("half")
    assert quiet.received() == [b"after the server's end"]


def test_a_servers_reset_arrives_after_its_last_words(sandbox, network):
    def reset(peer):
        peer.read()
        peer.socket.sendall(b"bye")
        peer.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    network.serve(PUBLIC, 7, reset)
    box = sandbox("connect good.test:7")
    box.connect("doomed", "good.test", 7)
    box.send("doomed", b"x")
    assert [box.receive("doomed", 3), box.receive("doomed", 1)] == [b"bye", "ECONNRESET"]


def test_an_urgent_byte_neither_stalls_nor_cuts_the_stream(sandbox, network):
    network.serve(PUBLIC, 7)
    box = sandbox("connect good.test:7")
    box.connect("urgent", "good.test", 7)
    box.send("urgent", b"before!", int(socket.MSG_OOB))
    box.send("urgent", b" after")
    assert box.finish("urgent") == b"before after"


def test_many_stalled_downloads_arrive_whole(ambit, network):
    content = random.Random(1).randbytes(6 << 20)
    server = network.serve(PUBLIC, 7, lambda peer: peer.socket.sendall(content))
    code = """
        import random, socket
        content = random.Random(1).randbytes(6 << 20)
        handles = [socket.create_connection(("good.test", 7)) for _ in range(24)]
        starts = [handle.recv(1) for handle in handles]
        print(sum(a + b.makefile("rb").read() == content for a, b in zip(starts, handles)))
    """
    assert ambit.python(BASE + "connect good.test:7", code).stdout == "24\n"
    assert len(server.peers) == 24


def test_what_the_workload_sent_before_its_exit_arrives(ambit, network):
    server = network.serve(PUBLIC, 7, servers.Peer.read_to_end)
    code = """
        import os, socket
        socket.create_connection(("192.0.2.10", 7)).sendall(bytes(50_000))
        os._exit(0)
    """
    assert ambit.python(BASE + f"connect {PUBLIC}:7", code).returncode == 0
    assert server.received() == [bytes(50_000)]


def test_an_open_connection_does_not_outlive_the_run(sandbox, network):
    server = network.serve(PUBLIC, 7)
    box = sandbox("connect good.test:7")
    box.connect("idle", "good.test", 7)
    wait_until(lambda: server.peers, "the server accepts")
    assert box.end() == ""
    assert server.received() == [b""]


def test_the_run_ends_if_the_gate_dies(ambit, sandbox, network):
    network.serve(PUBLIC, 7)
    box = sandbox("connect good.test:7")
    assert box.talk("good.test", 7, b"x") == b"x"
    (gate,) = [pid for pid in ambit.cgroup.processes() if program_of(pid) == "ambit-gate"]
    os.kill(gate, signal.SIGKILL)
    assert box.process.wait(PATIENCE) == 125
    assert "gate" in box.process.finish().stderr


def program_of(pid):
    return Path(f"/proc/{pid}/exe").resolve().name
