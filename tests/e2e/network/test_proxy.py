"""`--proxy`: connections leave through tinyproxy, while the policy still names the real hosts."""

import re
from pathlib import Path

import pytest

from .support import servers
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


def test_a_bad_url_stops_the_start_without_being_shown(ambit):
    options = ["--proxy", "socks5://me:sesame@proxy.test"]
    result = ambit.run("use std/base\nrun echo\nconnect good.test", "echo", "ran", options=options)
    assert (result.returncode, result.stdout) == (125, "")
    assert "--proxy" in result.stderr and "sesame" not in result.stderr
