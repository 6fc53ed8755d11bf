"""`--proxy`: connections leave through tinyproxy, while the policy still names the real hosts."""

import json
import re
from pathlib import Path

import pytest

from .support import messages, servers
from .support.network import OTHER, PUBLIC

pytestmark = [pytest.mark.modes("root", "rootless"), pytest.mark.needs("tinyproxy")]

URL = f"http://{OTHER}:3128"


@pytest.fixture
def proxy(network):
    """Starts tinyproxy, which alone can resolve far.test. Returns a reader of its log."""

    def start(*settings):
        log, hosts = network.directory / "proxy.log", network.directory / "proxy.hosts"
        hosts.write_text(Path("/etc/hosts").read_text() + f"{PUBLIC} far.test\n")
        configuration = network.directory / "proxy.conf"
        lines = ["Port 3128", f"Listen {OTHER}", f'LogFile "{log}"', "LogLevel Connect", *settings]
        configuration.write_text("\n".join(lines) + "\n")
        script = 'mount --bind "$1" /etc/hosts && exec tinyproxy -d -c "$2"'
        network.daemon(3128, "unshare", "--mount", "sh", "-c", script, "sh", hosts, configuration)
        return lambda: re.findall(r"CONNECT (\S+) HTTP", log.read_text())

    return start


@pytest.mark.modes("root", "rootless", "sudo")
def test_the_proxy_is_asked_for_the_real_name(sandbox, network, proxy):
    asked = proxy()
    network.https()
    network.serve(PUBLIC, 25, servers.says(b"220 ready"))
    authority = str(network.certificate)
    rules = f"connect good.test, far.test:25, {PUBLIC}:25"
    box = sandbox(rules, f"read {authority}", options=["--proxy", URL])
    assert box.https("good.test", "good.test", authority) == b"hello"
    assert box.https("good.test", "evil.test", authority) == "ECONNRESET"
    for host in ("far.test", PUBLIC):
        box.connect(host, host, 25)
        assert box.receive(host, 9) == b"220 ready"
    assert box.talk(OTHER, 3128) == "EPERM"
    assert asked() == ["good.test:443", "far.test:25", f"{PUBLIC}:25"]


def greeting(box, host, port=25):
    return box.connect(host, host, port) or box.receive(host, 2)


def test_credentials(sandbox, network, proxy):
    proxy("BasicAuth builder open-sesame")
    network.name("proxy.test", OTHER)
    network.serve(PUBLIC, 25, servers.says(b"hi"))
    for password, outcome in (("open%2Dsesame", b"hi"), ("wrong-sesame", "ECONNRESET")):
        url = f"http://builder:{password}@proxy.test:3128/"
        box = sandbox("connect far.test:25", options=["--proxy", url])
        assert greeting(box, "far.test") == outcome
        assert "sesame" not in box.end()


def test_loopback_is_never_proxied_and_private_names_stay_refused(sandbox, network, proxy):
    asked = proxy()
    network.name("plain.test marked.test", "127.0.0.1")
    network.name("mixed.test", PUBLIC, "127.0.0.1")
    network.serve("0.0.0.0", 2525, servers.says(b"hi"))
    rules = "connect localhost:2525, plain.test:2525, mixed.test:2525"
    box = sandbox(rules, "connect marked.test:2525 private", options=["--proxy", URL])
    assert greeting(box, "localhost", 2525) == greeting(box, "marked.test", 2525) == b"hi"
    assert greeting(box, "plain.test", 2525) == greeting(box, "mixed.test", 2525) == "ECONNRESET"
    assert asked() == []


def test_the_hosts_resolver_may_be_dead(sandbox, network, proxy):
    proxy()
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    network.datagram_socket("127.0.0.1", 53)
    network.serve(PUBLIC, 25, servers.says(b"hi"))
    assert greeting(sandbox("connect far.test:25", options=["--proxy", URL]), "far.test") == b"hi"


def test_a_proxy_that_is_down_is_not_bypassed(sandbox, network):
    server = network.serve(PUBLIC, 25)
    box = sandbox("connect good.test:25", options=["--proxy", URL])
    assert (greeting(box, "good.test"), server.peers) == ("ECONNRESET", [])


def hello(peer):
    peer.read_until(b"\r\n\r\n")
    peer.socket.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello")


@pytest.mark.needs("curl")
def test_plain_http_passes_a_proxy_that_tunnels_only_to_443(sandbox, network, proxy):
    proxy("ConnectPort 443", "BasicAuth builder open-sesame")
    server = network.serve(PUBLIC, 80, hello)
    url = f"http://builder:open-sesame@{OTHER}:3128"
    box = sandbox("run curl", "connect far.test:80, far.test:25", options=["--proxy", url])
    assert box.run("curl", "-sS", "http://far.test/page?q") == (0, "hello", "")
    (received,) = server.received()
    assert received.startswith(b"GET /page?q HTTP/1.") and b"Authorization" not in received
    assert greeting(box, "far.test") == "ECONNRESET"
    assert f"the proxy {OTHER}:3128 answered 403: it gives no tunnel" in box.fail()


def test_forwarded_requests_lead_only_to_the_site(sandbox, network):
    def serve(peer):
        peer.read_until(b"\r\n\r\n")
        if peer.data.startswith(b"CONNECT"):
            return peer.socket.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        peer.read_to_end()
        peer.socket.sendall(b"HTTP/1.1 407 Who are you\r\n\r\n")

    proxy = network.serve(OTHER, 3128, serve)
    box = sandbox("connect good.test:8080 http", options=["--proxy", f"http://a:b@{OTHER}:3128"])
    body = "GET / HTTP/1.1\r\n\r\n" * 5000
    sized = f"Content-Length: {len(body)}"
    sent = [messages.request(sized, line="POST /a HTTP/1.1", body=body),
            messages.request("Proxy-Authorization: mine", line="FROB http://good.test/b HTTP/1.1"),
            messages.request(line="OPTIONS * HTTP/1.1")]
    assert box.talk("good.test", 8080, b"".join(sent)).startswith(b"HTTP/1.1 407")
    rest = "HTTP/1.1\r\nProxy-Authorization: Basic YTpi\r\nHost: good.test\r\n"
    assert proxy.received(2)[1].decode() == (
        f"POST http://good.test:8080/a {rest}{sized}\r\n\r\n{body}"
        f"FROB http://good.test:8080/b {rest}\r\nOPTIONS http://good.test:8080 {rest}\r\n")
    for refused in (messages.request(host="evil.test"), messages.request(line="TRACE / HTTP/1.1")):
        assert box.talk("good.test", 8080, refused) == "ECONNRESET"
    said = box.fail()
    assert "answered 407: it did not accept the login" in said and "proxy's login back" in said
    assert not any(b"evil" in data or b"TRACE" in data for data in proxy.received())


def test_each_failure_names_the_proxy(sandbox, network, proxy):
    proxy("BasicAuth builder open-sesame")
    network.serve(PUBLIC, 25, servers.says(b"hi"))
    network.serve(OTHER, 1, servers.says(b"SSH-2.0-OpenSSH\r\n"))
    network.serve(OTHER, 2, servers.Peer.read)
    network.dns()
    good = f"builder:open-sesame@{OTHER}:3128"
    for url, port, words in [
        (f"{OTHER}:3128", 25, f"{OTHER}:3128 answered 407: it wants a login"),
        (f"builder:x@{OTHER}:3128", 25, "it did not accept the login"),
        (good, 26, "it failed, or could not reach the server"),
        (f"{OTHER}:1", 25, f"{OTHER}:1 did not answer in HTTP/1"),
        (f"{OTHER}:2", 25, f"{OTHER}:2 hung up without an answer"),
        (f"{OTHER}:3", 25, f"{OTHER}:3 cannot be reached: Connection refused"),
        ("missing.test:3128", 25, "cannot resolve the proxy missing.test:3128"),
    ]:
        box = sandbox("connect far.test:25-26", options=["--proxy", url])
        assert greeting(box, "far.test", port) == "ECONNRESET"
        assert words in box.fail()
    assert greeting(sandbox("connect far.test:25", options=["--proxy", good]), "far.test") == b"hi"


def test_a_tunnel_opens_whatever_its_reply_says_of_a_body(sandbox, network):
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n"
    network.serve(OTHER, 3128, servers.says(head, b"hi"))
    assert greeting(sandbox("connect good.test:25", options=["--proxy", URL]), "good.test") == b"hi"


@pytest.mark.parametrize("password", ["p", "password"])
def test_nothing_reveals_the_password(ambit, password):
    log = ambit.outside / "audit.jsonl"
    url = f"http://me:{password}@{OTHER}:3128"
    url_file = ambit.file(ambit.outside / "url", url)
    rules = f"use std/base, std/shell\nconnect good.test\nread {url_file}"
    script = 'cat /proc/*/cmdline /proc/*/environ; /usr/bin/true --"pass"word-stdin "$(cat "$1")"'
    result = ambit.sh(rules, script, url_file, options=["--proxy", url, "--audit", log])
    assert result.returncode == 0 and f":{password}@" not in result.stdout + log.read_text()
    records = [json.loads(line) for line in log.open()]
    (shown,) = [each["arguments"][1:] for each in records if each.get("file") == "/usr/bin/true"]
    assert shown == {"p": ["--password-stdin", f"http://me:[proxy password]@{OTHER}:3128"],
                     "password": ["[proxy password]"] * 2}[password]


def test_a_bad_url_stops_the_start_without_being_shown(ambit):
    options = ["--proxy", "socks5://me:sesame@proxy.test"]
    result = ambit.run("use std/base\nrun echo\nconnect good.test", "echo", "ran", options=options)
    assert (result.returncode, result.stdout) == (125, "")
    assert "--proxy" in result.stderr and "sesame" not in result.stderr
