"""`upload` on a `request` rule bounds the bytes of the requests that the rule matches."""

import json

import pytest

from .support import servers
from .support.inspected import answers, ask, request, start_tls, statuses

pytestmark = pytest.mark.modes("rootless")

BUDGET = 4 << 10


def sized(start, size):
    return request(start, "X: " + "x" * (size - len(request(start, "X: "))))


def test_the_budget_is_exact_and_shared_between_connections(ambit, sandbox, network):
    server = start_tls(network, answers())
    log = ambit.outside / "audit.jsonl"
    box = sandbox("request GET https://good.test/a upload 4KiB", "request GET https://good.test/b",
                  options=["--audit", log])
    half, free = sized("GET /a", BUDGET // 2), sized("GET /b", 2 * BUDGET)
    assert statuses(box, half, free) == [200, 200]
    assert statuses(box, free, half, request("GET /a")) == [200, 200, 429]
    refusal = ask(box, "GET /a")
    assert refusal.status == 429 and "upload 4KiB" in refusal.body
    assert ask(box, "GET /b").status == 200
    assert "upload 4KiB" in box.end()
    assert server.received(3) == [half + free, free + half, request("GET /b")]
    assert sum(json.loads(line)["event"] == "limit" for line in log.open()) == 1


def test_a_request_is_charged_to_every_rule_that_matches(sandbox, network):
    start_tls(network, answers())
    box = sandbox("request * https://good.test/* upload 4KiB",
                  "request GET https://good.test/a upload 1KiB", "request GET https://good.test/b")
    assert statuses(box, sized("GET /a", 1025)) == [429]
    assert statuses(box, sized("GET /b", BUDGET), request("GET /c")) == [200, 429]


@pytest.mark.parametrize("header, body", [
    ("Content-Length: 200000", "x" * 200000),
    ("Transfer-Encoding: chunked", ("3e8\r\n" + "x" * 1000 + "\r\n") * 200 + "0\r\n\r\n"),
], ids=["sized", "chunked"])
def test_a_body_stops_at_the_budget(sandbox, network, header, body):
    server = start_tls(network, servers.Peer.read_to_end)
    box = sandbox("request POST https://good.test/ upload 100KiB")
    assert ask(box, "POST /", header, body=body).status == 429
    assert ask(box, "POST /").status == 429
    box.end()
    assert 0 < len(server.received()[0]) <= 100 << 10


def test_a_websocket_is_charged_for_as_long_as_it_is_open(sandbox, network):
    upgrade = ("Connection: Upgrade", "Upgrade: websocket")
    granted = ("HTTP/1.1 101 Switching Protocols\r\n" + "\r\n".join(upgrade) + "\r\n\r\n").encode()
    opening = request("GET /", *upgrade)
    server = start_tls(network, answers(lambda head: granted if head == opening else b"seen"))
    box = sandbox("request WEBSOCKET https://good.test/ upload 4KiB")
    box.connect_inspected("socket", "good.test")
    box.send("socket", opening)
    assert box.receive_until("socket", b"\r\n\r\n") == granted
    box.send("socket", b"small\r\n\r\n")
    assert box.receive_until("socket", b"seen") == b"seen"
    box.send("socket", b"x" * BUDGET)
    assert box.receive_until("socket", None) == (b"", "cut")
    box.end()
    assert server.received() == [opening + b"small\r\n\r\n"]
