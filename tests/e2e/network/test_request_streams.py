"""Through an inspected connection, bytes arrive as they are sent, and so does each kind of end."""

import contextlib
import queue
import socket
import struct
import threading

import pytest

from harness import PATIENCE
from harness.waiting import wait_until

from .support import servers
from .support.inspected import OK, answers, ask, request, start_tls, statuses
from .support.network import PUBLIC

pytestmark = pytest.mark.modes("rootless")

ANYTHING = "request * https://good.test/*"
EVENTS = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@pytest.fixture
def with_key(ambit, sandbox):
    key = ambit.file(ambit.outside / "key", "the-real-key")
    return lambda *rules: sandbox(
        "secret KEY for good.test", *rules, options=["--secret", f"KEY={key}"]
    )


def test_each_event_arrives_before_the_next_is_sent(with_key, network):
    pieces = queue.Queue()

    def serve(peer):
        peer.read_until(b"\r\n\r\n")
        while piece := pieces.get(timeout=PATIENCE):
            peer.socket.sendall(piece)
        peer.read_to_end()

    server = start_tls(network, serve)
    box = with_key(ANYTHING)
    box.connect_inspected("events", "good.test")
    box.send("events", request("GET /", f"X-Key: {box.variable('KEY')}"))
    for piece in (EVENTS, chunk(b"data: one\n\n"), chunk(b"data: two\n\n")):
        pieces.put(piece)
        assert box.receive_until("events", piece) == piece
    pieces.put(None)
    box.close("events")
    assert len(server.received()) == 1, "the server hears that nobody is listening"


def test_a_body_is_sent_on_as_it_comes_after_a_100(sandbox, network):
    def serve(peer):
        peer.read_until(b"\r\n\r\n")
        peer.socket.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        peer.read_until(b"last")
        peer.socket.sendall(OK)

    server = start_tls(network, serve)
    box = sandbox(ANYTHING)
    box.connect_inspected("upload", "good.test")
    box.send("upload", request("PUT /", "Expect: 100-continue", "Content-Length: 9"))
    assert b" 100 " in box.receive_until("upload", b"\r\n\r\n")
    box.send("upload", b"first")
    wait_until(lambda: server.peers[0].data.endswith(b"first"), "the first part arrives")
    box.send("upload", b"last")
    assert box.receive_until("upload", b"ok") == OK


def test_responses_without_a_body_keep_the_connection_in_step(sandbox, network):
    replies = {
        b"/head": b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n",
        b"/none": b"HTTP/1.1 204 No Content\r\n\r\n",
        b"/same": b"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n",
        b"/parts": EVENTS + b"1;x=y\r\na\r\n1\r\nb\r\n0\r\nTrailer: t\r\n\r\n",
        b"/": OK,
    }
    start_tls(network, answers(lambda head: replies[head.split()[1]]))
    starts = ["HEAD /head", "GET /none", "GET /same", "GET /parts", "GET /"]
    got = sandbox(ANYTHING).requests("good.test", 443, *map(request, starts))
    assert [each[0] for each in got] == [200, 204, 304, 200, 200]
    assert [each[2] for each in got] == ["", "", "", "ab", "ok"]


CHUNKS = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
UNTIDY = [
    CHUNKS + b"\r\n5 ; a=b\r\nhello\r\n0 \r\n\r\n",
    CHUNKS + b'\r\n02\t;a="b; c"\r\nhe\r\n3\nllo\n0\nA: b\n\n',
    CHUNKS + b"Content-Length: 2\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
    CHUNKS.replace(b"chunked", b"Chunked\t") + b"\r\n5\r\nhello\r\n0\r\n\r\n",
    b"HTTP/1.1 200 OK\r\nContent-Length: 5\t\r\n\r\nhello",
    b"HTTP/1.1 200\r\nContent-Length:\t5\r\nContent-Length: 5\r\n\r\nhello",
    b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello",
    b"HTTP/1.1 200 OK\r\nA: b\r\n c\r\nOdd Name : \x01\r\nContent-Length: 5\r\n\r\nhello",
]


@pytest.mark.modes("root", "rootless")
@pytest.mark.needs("curl")
def test_responses_that_curl_accepts_outside_pass(ambit, network):
    start_tls(network, answers(lambda head: UNTIDY[int(head.split()[1][1:])]))
    command = ["curl", "-sS", *(f"https://good.test/{number}" for number in range(len(UNTIDY)))]
    outside = ambit.spawn(*command, "--cacert", network.certificate).finish()
    inside = ambit.run(f"use std/base\nrun curl\n{ANYTHING}", *command)
    assert (inside.stdout, inside.stderr) == (outside.stdout, "") == ("hello" * len(UNTIDY), "")


def test_a_cut_response_never_looks_whole(sandbox, network):
    unsized = b"HTTP/1.1 200 OK\r\n\r\nbody"

    def serve(peer):
        peer.read_until(b"\r\n\r\n")
        way = peer.data.split()[1]
        replies = {b"/garbled": EVENTS + b"zz\r\n", b"/junk": b"SSH-2.0\r\n", b"/extra": OK + OK}
        peer.socket.sendall(replies.get(way, unsized))
        if way == b"/reset":
            peer.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        elif way == b"/whole":
            peer.socket.unwrap()
        elif way != b"/dropped":
            peer.read_to_end()

    def fetch(path):
        box.connect_inspected(path, "good.test")
        box.send(path, request(f"GET {path}"))
        return box.receive_until(path, None)

    start_tls(network, serve)
    box = sandbox(ANYTHING)
    assert fetch("/whole") == (unsized, "closed")
    assert fetch("/dropped") == (unsized, "cut")
    assert fetch("/reset")[1] == fetch("/garbled")[1] == "cut"
    assert fetch("/extra") == (OK, "closed")
    assert ask(box, "GET /junk").status == 502


def test_a_refusal_reaches_a_client_that_is_still_sending(sandbox, network):
    box = sandbox("request GET https://good.test/")
    size = 2 << 20
    assert ask(box, "POST /", f"Content-Length: {size}", body="x" * size).status == 403


def test_what_was_sent_just_before_the_end_arrives(sandbox, network):
    server = start_tls(network, servers.Peer.read_to_end)
    box = sandbox(ANYTHING)
    message = request("POST /", "Content-Length: 100000", body="x" * 100000)
    box.connect_inspected("last", "good.test")
    box.send("last", message)
    box.end()
    assert server.received() == [message]


def test_upload_and_bandwidth_hold_for_an_inspected_host(with_key, network):
    server = start_tls(network, answers())
    box = with_key("connect good.test upload 3KiB", "limit bandwidth 5KiB/s")
    message = request("GET /", "X: " + "x" * 2000)
    assert statuses(box, message, message) == [200, 429]
    assert "`limit bandwidth" in box.end()
    assert len(server.received()[0]) == 3 << 10


def test_through_a_proxy(sandbox, network):
    def tunnel(peer):
        peer.read_until(b"\r\n\r\n")
        peer.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        site.serve(peer)

    site = start_tls(network, lambda peer: (peer.read(), peer.socket.sendall(OK)), port=444)
    proxy = network.serve(PUBLIC, 3128, tunnel)
    box = sandbox(ANYTHING, options=["--proxy", f"http://{PUBLIC}:3128"])
    assert ask(box).body == "ok"
    assert proxy.received()[0].startswith(b"CONNECT good.test:443 ")


def test_a_client_that_stops_reading_holds_only_its_own_server_back(sandbox, network):
    stalled = threading.Event()

    def serve(peer):
        peer.read_until(b"\r\n\r\n")
        if b"/endless" not in peer.data:
            return peer.socket.sendall(OK)
        peer.socket.settimeout(0.3)
        with contextlib.suppress(TimeoutError):
            peer.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            for _ in range(100):
                peer.socket.sendall(bytes(1 << 20))
            return
        stalled.set()

    start_tls(network, serve)
    box = sandbox(ANYTHING)
    box.connect_inspected("slow", "good.test")
    box.send("slow", request("GET /endless"))
    assert stalled.wait(PATIENCE)
    assert ask(box).body == "ok"
    assert box.receive_until("slow", b"\r\n\r\n\0") == b"HTTP/1.1 200 OK\r\n\r\n\0"
    box.end()
