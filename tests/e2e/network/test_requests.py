"""`request` rules decide every request to an inspected host, and nothing else reaches it."""

import json

import pytest

from .support import servers
from .support.inspected import OK, answers, ask, request, start_tls, statuses
from .support.network import PUBLIC

pytestmark = pytest.mark.modes("rootless")

CHUNKED = "Transfer-Encoding: chunked"
WEBSOCKET = ("Connection: Upgrade", "Upgrade: websocket")


def records(path, event):
    return [each for each in map(json.loads, path.open()) if each["event"] == event]


@pytest.mark.modes("root", "rootless", "sudo")
def test_method_and_path_decide(ambit, sandbox, network):
    server = start_tls(network, answers())
    log = ambit.outside / "audit.jsonl"
    box = sandbox(
        'request GET https://good.test/docs/* because "the manual is public"',
        "request POST https://good.test/v1/messages",
        options=["--audit", log],
    )
    allowed = ["GET /docs/", "GET /%64ocs/a/b?q=/../hush", "POST /v1/messages?beta=1"]
    refused = ["GET /docs", "GET /Docs/a", "PUT /docs/a", "POST /v1/messages/1", "GET /?/docs/"]
    assert [ask(box, start).status for start in allowed + refused] == [200] * 3 + [403] * 5
    refusal = ask(box, "DELETE /docs/a")
    assert "`request GET https://good.test/docs/*`" in refusal.body
    assert "because the manual is public" in refusal.body
    assert ask(box, "HEAD /docs/a")[::2] == (403, "")
    box.end()
    assert server.received(3) == [request(start) for start in allowed]

    logged = records(log, "request")
    assert [each["verdict"] for each in logged] == ["allow"] * 3 + ["deny"] * 7
    assert (logged[1]["path"], logged[1]["rule"]["line"]) == ("/%64ocs/a/b", 3)
    shown = [logged[5][key] for key in ("name", "port", "method", "path", "cause", "rule")]
    assert shown == ["good.test", 443, "PUT", "/docs/a", "no-rule", None]
    assert [each["address"] for each in records(log, "connect")] == [PUBLIC] * 3
    assert sum(each["received"] for each in records(log, "close")) == 3 * len(OK)
    assert "hush" not in log.read_text()


def test_every_request_of_a_connection_is_decided(sandbox, network):
    server = start_tls(network, answers())
    box = sandbox("request GET https://good.test/a")
    good, bad = request("GET /a"), request("GET /b")
    assert statuses(box, good, good, bad) == [200, 200, 403]
    box.connect_inspected("pipelined", "good.test")
    box.send("pipelined", good + b"\r\n" + good + bad + good)
    replies, ending = box.receive_until("pipelined", None)
    assert replies.startswith(OK + OK + b"HTTP/1.1 403") and replies.count(b"HTTP/1.1") == 3
    assert ending == "closed"
    assert server.received(2) == [good * 2] * 2


AMBIGUOUS_PATHS = """/a/../b /a/./b /a/.. /a/%2e%2E/b /a/.%2e/b /a/..%2fb /a%2Fy /a%5cy /a\\y
    /a/x%2f..%2fb /a/x%5c.. /a/x%252f%25252e%252e /a/%25c0%25ae /a;x/b //a/b
    /a/..;/b /a/%252e%252e/b /a/%c0%ae%c0%ae/b /a/%e0%80%ae /a/%00 /a/%0d%0a /a/% /a/%u002e
    /a/x#y /a/\xe9 /a/..%20/b https://good.test/a/ https://evil.test/a/ *""".split()

SMUGGLED = [
    request("POST /a/", "Content-Length: 1", "Content-Length: 2", body="xx"),
    request("POST /a/", "Content-Length: 5", CHUNKED, body="0\r\n\r\n"),
    request("POST /a/", CHUNKED, "Content-Length: 5", body="0\r\n\r\n"),
    request("POST /a/", "Content-Length: +1", body="x"),
    request("POST /a/", "Content-Length: 1, 1", body="x"),
    request("POST /a/", "Content-Length : 1", body="x"),
    request("POST /a/", "Content_Length: 1"),
    request("POST /a/", "Content-Length: 1", "Connection: close, Content-Length", body="x"),
    request("POST /a/", CHUNKED, CHUNKED, body="0\r\n\r\n"),
    request("POST /a/", "Transfer-Encoding: gzip, chunked", body="0\r\n\r\n"),
    request("POST /a/", "Transfer-Encoding:", " chunked", body="0\r\n\r\n"),
    request("POST /a/", "Transfer_Encoding: chunked"),
    request("POST /a/", CHUNKED, body="1\nx\r\n0\r\n\r\n"),
    request("POST /a/", CHUNKED, body="1;\nx\r\nx\r\n0\r\n\r\n"),
    request("POST /a/", CHUNKED, body="1\r\nxx\r\n0\r\n\r\n"),
    request("POST /a/", CHUNKED, body="0\r\nHost: evil.test\r\n\r\n"),
    request("POST /a/", CHUNKED, body="0\r\n\r\n").replace(b"HTTP/1.1", b"HTTP/1.0"),
    request("POST /a/", "X-HTTP-Method-Override: DELETE"),
    request("GET /a/", "X_Original_URL: /b"),
    request("GET /a/", "X-Forwarded-Host: evil.test"),
    request("GET /a/", "Content-Length: 1", body="x"),
    request("GET /a/", "X: y\nHost: evil.test"),
    request("GET /a/", "X: y\rz"),
    request("GET /a/", "Host: evil.test"),
    request("GET /a/", host="evil.test"),
    request("GET /a/", host="good.test:444"),
    request("GET /a/", host="good.test@evil.test"),
    request("GET /a/", host=None),
    request("GET /a/", "X: " + "y" * (128 << 10)),
    request("GET /a/", *WEBSOCKET),
    request("GET /a/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c"),
    request("POST /a/", *WEBSOCKET),
    request("CONNECT good.test:443"),
    b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    b"GET /a/\r\n\r\n",
    request("get /a/"),
    request("WEBSOCKET /a/"),
]


def test_what_could_be_read_in_two_ways_is_refused(sandbox, network):
    server = start_tls(network, answers())
    box = sandbox("request * https://good.test/a/*")
    for message in [request(f"GET {path}") for path in AMBIGUOUS_PATHS] + SMUGGLED:
        assert statuses(box, message) == [403], message[:200]
    assert "dot segment" in ask(box, "GET /a/../b").body
    assert server.peers == []

    plain = [request(f"GET {path}") for path in ("/a/.b", "/a/b..c", "/a/%C3%A9%20", "/a/?;%2f")]
    plain += [request("GET /a/", host="GOOD.test.:443")]
    plain += [request("POST /a/", CHUNKED, body="1\r\nx\r\n0\r\n\r\n")]
    assert statuses(box, *plain) == [200] * len(plain)
    box.end()
    assert server.received() == [b"".join(plain)]


@pytest.mark.modes("root", "rootless")
def test_a_path_passes_where_every_reading_of_it_is_allowed(sandbox, network):
    server = start_tls(network, answers())
    box = sandbox("request GET https://good.test/a/*, https://good.test/b/c",
                  "request GET https://good.test/d/e*",
                  "request GET https://good.test/a/x/costly total 1")
    passing = ["/a/@team%2flib", "/a/y%5Cz", "/a/y;v=1", "/a/y//z", "/a/y%252Fz", "/d/e%2Ff"]
    assert [ask(box, f"GET {path}").status for path in passing] == [200] * len(passing)
    for path in ("/b%2Fc", "/b/c;v=1", "/b//c", "/d%2Fe", "/a%252Fy"):
        refusal = ask(box, f"GET {path}")
        assert refusal.status == 403 and "a rule that ends in `*` before" in refusal.body
    costly = ["/a/x%2Fcostly", "/a/x/costly", "/a/x//costly", "/a/x/costly;v", "/a/x/cheap"]
    assert [ask(box, f"GET {path}").status for path in costly] == [200, 429, 429, 429, 200]
    box.end()
    assert server.received(8)[:6] == [request(f"GET {path}") for path in passing]
    assert ask(sandbox("request GET https://good.test/b*"), "GET /b%2Fc").status == 200


@pytest.mark.modes("root", "rootless")
@pytest.mark.needs("npm")
def test_npm_sees_a_scoped_package(ambit, network):
    versions = {"1.2.3": {"name": "@team/lib", "version": "1.2.3"}}
    body = json.dumps({"name": "@team/lib", "dist-tags": {"latest": "1.2.3"}, "versions": versions})
    reply = f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    server = start_tls(network, answers(lambda head: reply))
    rules = "use std/base, std/shell, std/node\nrequest GET https://good.test/*"
    options = ["--registry=https://good.test", "--no-update-notifier"]
    assert ambit.run(rules, "npm", "view", *options, "@team/lib", "version").stdout == "1.2.3\n"
    assert server.received()[0].startswith(b"GET /@team%2flib ")


def test_a_body_that_the_server_left_unread_is_not_sent_as_a_request(sandbox, network):
    server = start_tls(network, answers())
    box = sandbox("request POST https://good.test/a")
    hidden = request("DELETE /b")
    head = request("POST /a", f"Content-Length: {len(hidden)}")
    box.connect_inspected("early", "good.test")
    box.send("early", head)
    assert b"Connection: close" in box.receive_until("early", b"ok")
    box.send("early", hidden)
    assert server.received() == [head]


def test_a_websocket_needs_its_own_rule_and_the_servers_consent(sandbox, network):
    switch = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n"

    def serve(peer):
        peer.read_until(b"\r\n\r\n")
        replies = {b"/ws/yes": switch % b"websocket", b"/ws/no": OK, b"/ws/h2": switch % b"h2c"}
        peer.socket.sendall(replies.get(peer.data.split()[1], switch % b"websocket"))
        servers.echo(peer)

    server = start_tls(network, serve)
    box = sandbox("request WEBSOCKET https://good.test/ws/*", "request GET https://good.test/get")
    box.connect_inspected("ws", "good.test")
    box.send("ws", request("GET /ws/yes", *WEBSOCKET) + b"\x81frame!")
    assert box.receive_until("ws", b"!") == switch % b"websocket" + b"\x81frame!"
    assert statuses(box, request("GET /ws/no", *WEBSOCKET), request("GET /b")) == [200, 403]
    assert ask(box, "GET /ws/h2", *WEBSOCKET).status == 502
    assert ask(box, "GET /get").status == 502
    assert ask(box, "GET /ws/yes").status == 403
    box.end()
    assert b"GET /b" not in b"".join(server.received(4))


@pytest.mark.modes("root", "rootless")
def test_budgets_count_requests(sandbox, network):
    server = start_tls(network, answers())
    box = sandbox(
        'request GET https://good.test/* total 5 because "calls cost money"',
        "request GET https://good.test/slow rate 2/h",
    )
    assert statuses(box, *[request("GET /slow")] * 3) == [200, 200, 429]
    assert 3500 < int(ask(box, "GET /slow").headers["Retry-After"]) <= 3600
    assert ask(box, "POST /").status == 403
    assert [ask(box, "GET /other").status for _ in range(4)] == [200, 200, 200, 429]
    spent = ask(box, "GET /slow")
    assert (spent.status, spent.headers["Retry-After"]) == (429, "86400")
    assert "total 5" in spent.body and "calls cost money" in spent.body
    assert box.end().count("was reached") == 2
    assert b"".join(server.received(4)).count(b"GET") == 5


def test_a_wildcard_adds_its_budgets_and_no_other_way_in(sandbox, network):
    network.name("a.good.test", PUBLIC)
    server = start_tls(network, servers.Peer.read_to_end)
    box = sandbox("connect *.good.test:443 tcp total 1", "request GET https://a.good.test/a")
    assert box.talk("a.good.test", 443, request("GET /b", host="a.good.test")) == "ECONNRESET"
    assert ask(box, "GET /b", host="a.good.test").status == 403
    assert server.peers == []
    assert [ask(box, "GET /a", host="a.good.test").status for _ in range(2)] == [502, 429]


def test_the_server_must_prove_its_name(ambit, sandbox, network):
    network.name("other.test", PUBLIC)
    network.name("inner.test", "127.0.0.1")
    server = start_tls(network, answers(), trusted=False)
    urls = [f"https://{name}/" for name in ("good.test", "good.test:9", "other.test", "inner.test")]
    rules = "request GET " + ", ".join([*urls, "https://missing.test/"])
    log = ambit.outside / "audit.jsonl"
    box = sandbox(rules, options=["--audit", log])
    unverified = ask(box)
    assert unverified.status == 502 and "self-signed certificate" in unverified.body
    assert ask(box, port=9).status == ask(box, host="missing.test").status == 502
    assert ask(box, host="inner.test").status == 403
    box.end()
    causes = [each["cause"] for each in records(log, "connect")]
    assert causes == ["unverified", "unreachable", "unresolved", "private"]

    with open("/etc/ssl/certs/ca-certificates.crt", "a") as bundle:
        bundle.write(network.certificate.read_text())
    box = sandbox(rules)
    assert "hostname mismatch" in ask(box, host="other.test").body
    assert ask(box).status == 200
    assert b"".join(server.received(3)) == request()


def test_private_lets_a_request_reach_a_private_address(sandbox, network):
    network.add_addresses("10.1.2.3")
    with open("/etc/hosts", "w") as hosts:
        hosts.write("10.1.2.3 good.test\n")
    start_tls(network, answers(), "10.1.2.3", 8443)
    assert ask(sandbox("request GET https://good.test:8443/ private"), port=8443).status == 200


def test_the_hello_must_name_the_site(sandbox, network):
    server = start_tls(network, answers())
    box = sandbox("request GET https://good.test/, https://evil.test/")
    assert box.connect_inspected("x", "good.test", claimed="evil.test") == "TLS failure"
    assert box.https("good.test", None, "/dev/ambit/ca.pem") == "TLS failure"
    assert box.connect_inspected("x", "good.test") is None
    assert server.peers == []


@pytest.mark.needs("curl")
def test_refusals_are_explained(ambit, network):
    rules = "use std/base, std/shell\nrun curl\nrequest GET https://good.test/a"
    script = """
        curl -s -d x https://good.test/b?q
        curl -s --path-as-is https://good.test/a/..
        curl -s 'https://good.test/*'
        curl -s --cacert "$1" --capath /tmp https://good.test/a
    """
    network.make_certificate()
    result = ambit.sh(f"{rules}\nread {network.certificate}", script, network.certificate)
    assert result.returncode == 60
    assert "the rule `request POST https://good.test/b` would allow it" in result.stderr
    assert "GET https://good.test/a/.. was refused: the path has a dot segment" in result.stderr
    assert "https://good.test/*; no `request` rule matches it" in result.stderr
    assert "does not trust the run's authority" in result.stderr
