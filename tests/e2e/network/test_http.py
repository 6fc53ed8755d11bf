"""Under `http`, every request on a connection names the site that was looked up."""

import pytest

from .support import servers
from .support.messages import request, split
from .support.network import PUBLIC

pytestmark = pytest.mark.modes("root", "rootless")

POST = "POST / HTTP/1.1"
CHUNKED = "Transfer-Encoding: chunked"
EVIL = request(host="evil.test")
WEBSOCKET = request("Connection: Upgrade", "Upgrade: websocket")

ALLOWED = [
    request(),
    request(host="GOOD.test.:80"),
    request(line="GET http://good.test/a?b HTTP/1.1"),
    request(line="OPTIONS * HTTP/1.1"),
    request("Empty:", "Cookie: " + "c" * 40000),
    request(f"Content-Length: {len(EVIL)}", line=POST, body=EVIL.decode()) + b"\r\n",
    request(CHUNKED, line=POST, body=f"{len(EVIL):x};a=b\r\n{EVIL.decode()}\r\n0\r\n\r\n"),
    request("Connection: close", line="GET / HTTP/1.0"),
]

REFUSED = [
    EVIL,
    request(host=None),
    request(host="good.test:81"),
    request(host="good.test@evil.test"),
    request("Host: evil.test"),
    request("Host : evil.test"),
    request(" evil.test"),
    request("A: b\nHost: evil.test"),
    request("A: b\rHost: evil.test"),
    request(line="GET http://evil.test/ HTTP/1.1"),
    request(line="GET http://good.test@evil.test/ HTTP/1.1"),
    request(line="GET ftp://good.test/ HTTP/1.1"),
    request(line="CONNECT good.test:80 HTTP/1.1"),
    request(line="GET /"),
    request(f"Content-Length: {len(EVIL)}", body=EVIL.decode()),
    request("Content-Length: 1", "Content-Length: 2", line=POST, body="ab"),
    request("Content-Length: 5", CHUNKED, line=POST, body="0\r\n\r\n"),
    request("Transfer-Encoding: gzip, chunked", line=POST, body="0\r\n\r\n"),
    request(CHUNKED, line="POST / HTTP/1.0", body="0\r\n\r\n"),
    request(CHUNKED, line=POST, body="1;\nx\r\na\r\n0\r\n\r\n"),
    request(CHUNKED, line=POST, body="1\r\nabc0\r\n\r\n"),
    request(CHUNKED, line=POST, body="0\r\nHost: evil.test\r\n\r\n"),
    request("Cookie: " + "c" * 140000),
    b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    b"\x16\x03\x01\x00\x05hello",
]


def test_requests_for_the_site_pass_unchanged(sandbox, network):
    server = network.serve(PUBLIC, 80, servers.count)
    box = sandbox("connect good.test:80")
    stream = b"".join(ALLOWED)
    for writes in (ALLOWED, [stream], split(stream, 5)):
        assert box.talk("good.test", 80, *writes) == b"%d" % len(stream)
    assert server.received() == [stream] * 3


def test_a_refused_first_request_opens_no_connection(sandbox, network):
    server = network.serve(PUBLIC, 80)
    box = sandbox("connect good.test:80")
    for message in REFUSED:
        assert box.talk("good.test", 80, message) == "ECONNRESET", message[:200]
    assert box.talk("good.test", 80, request()) == request()
    assert server.received() == [request()]


@pytest.mark.parametrize("first", [request(), request("Connection: close")], ids=["kept", "closed"])
def test_later_requests_are_checked_too(sandbox, network, first):
    server = network.serve(PUBLIC, 80)
    box = sandbox("connect good.test:80")
    for message in REFUSED:
        box.connect("kept", "good.test", 80)
        box.send("kept", first)
        assert box.receive("kept", len(first)) == first
        assert (box.send("kept", message) or box.receive("kept", 1)) == "ECONNRESET", message[:200]
    assert server.received() == [first] * len(REFUSED)


def test_a_websocket_opens_only_if_the_server_agrees(sandbox, network):
    agreed, declined = b"HTTP/1.1 101 Switching\r\n\r\n", b"HTTP/1.1 400 No\r\n\r\n"
    willing = network.serve(PUBLIC, 80, servers.says(agreed))
    unwilling = network.serve(PUBLIC, 81, servers.says(declined))
    box = sandbox("connect good.test:80-81 http")
    assert box.talk("good.test", 80, WEBSOCKET + b"\x81\x02hi") == agreed
    assert willing.received() == [WEBSOCKET + b"\x81\x02hi"]
    assert box.talk("good.test", 81, WEBSOCKET + EVIL) == "ECONNRESET"
    assert box.talk("good.test", 81, WEBSOCKET + request()) == declined
    assert [b"evil" in data for data in unwilling.received(2)] == [False, False]


def test_other_upgrades_are_never_offered_to_the_server(sandbox, network):
    network.serve(PUBLIC, 80)
    box = sandbox("connect good.test:80")
    stream = request("Connection: Upgrade", "Upgrade: h2c") + WEBSOCKET
    assert box.talk("good.test", 80, stream) == stream.replace(b"Upgrade:", b"X-Ambit:")
