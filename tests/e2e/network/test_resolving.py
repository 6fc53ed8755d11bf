"""How the gate finds the real server: when it resolves, and which addresses it accepts."""

import signal
import socket
from pathlib import Path

import pytest

from harness import PATIENCE
from harness.waiting import wait_until

from .support import servers
from .support.messages import request
from .support.network import OTHER, PRIVATE6, PUBLIC, PUBLIC6, ROTATING

pytestmark = pytest.mark.modes("root", "rootless")


def tell_address(peer):
    peer.socket.sendall(peer.socket.getsockname()[0].encode())
    servers.echo(peer)


def test_a_name_that_moves_is_followed_and_open_connections_stay(sandbox, network):
    network.add_addresses(*ROTATING)
    hosts = network.directory / "rotating"
    hosts.write_text(f"{PUBLIC} moving.test\n")
    dnsmasq = network.dns(f"--addn-hosts={hosts}", "--local-ttl=1")
    network.serve("0.0.0.0", 7, tell_address)
    box = sandbox("connect moving.test:7")
    box.connect("download", "moving.test", 7)
    assert box.receive("download", len(PUBLIC)) == PUBLIC.encode()
    for address in ROTATING:
        hosts.with_suffix(".new").write_text(f"{address} moving.test\n")
        hosts.with_suffix(".new").replace(hosts)
        dnsmasq.send_signal(signal.SIGHUP)
        wait_until(lambda: socket.gethostbyname("moving.test") == address, "the name moves")
        assert box.talk("moving.test", 7) == address.encode()
    box.send("download", b"still open")
    assert box.finish("download") == b"still open"


def test_a_name_behind_two_aliases(sandbox, network):
    aliases = ["--cname=first.test,second.test", "--cname=second.test,real.test"]
    network.dns(f"--host-record=real.test,{PUBLIC}", *aliases)
    network.serve(PUBLIC, 7)
    box = sandbox("connect first.test:7")
    assert box.talk("first.test", 7, b"x") == b"x"
    assert box.lookup("real.test") == "EAI_NONAME"


def test_a_name_that_fails_leaves_the_others_working(sandbox, network):
    network.dns()
    network.name("down.test", OTHER)
    network.serve(PUBLIC, 7)
    box = sandbox("connect missing.test:7, down.test:7, good.test:7")
    assert box.talk("missing.test", 7) == box.talk("down.test", 7) == "ECONNRESET"
    assert box.talk("good.test", 7, b"x") == b"x"


@pytest.mark.parametrize("fault", ["refuses", "is silent"])
def test_the_next_address_is_tried(sandbox, network, fault):
    network.name("twice.test", PUBLIC, OTHER)
    found = socket.getaddrinfo("twice.test", 7, type=socket.SOCK_STREAM)
    first, second = (each[4][0] for each in found)
    if fault == "is silent":
        network.silence(first, 7)
    network.serve(second, 7, tell_address)
    assert sandbox("connect twice.test:7").talk("twice.test", 7) == second.encode()


@pytest.mark.needs("ipv6")
def test_a_name_with_only_an_ipv6_address(sandbox, network):
    network.name("six.test", PUBLIC6)
    network.serve(PUBLIC6, 7)
    assert sandbox("connect six.test:7").talk("six.test", 7, b"x") == b"x"


def test_a_stuck_lookup_holds_up_no_other_connection(sandbox, network):
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    deaf = network.datagram_socket("127.0.0.1", 53)
    deaf.settimeout(PATIENCE)
    network.serve(PUBLIC, 7)
    box = sandbox("connect *.stuck.test:7, good.test:7")
    for number in range(40):
        box.connect(number, f"n{number}.stuck.test", 7)
    asked = set()
    while len(asked) < 40:
        asked.add(deaf.recv(512)[12:-4])
    assert box.talk("good.test", 7, b"x") == b"x"
    assert box.send(0, b"this one is still waiting") is None


@pytest.mark.parametrize("target", ["/run/systemd/resolve/stub-resolv.conf", "/run/other/dns"])
def test_the_hosts_resolv_conf_may_be_a_link_into_run(sandbox, network, target):
    network.dns(f"--host-record=far.test,{PUBLIC}", "--listen-address=127.0.0.53")
    network.serve(PUBLIC, 7)
    target, link = Path(target), Path("/etc/resolv.conf")
    target.parent.mkdir(parents=True)
    target.write_text("nameserver 127.0.0.54\n")
    link.unlink()
    link.symlink_to(target)
    box = sandbox("connect far.test:7")
    assert box.talk("far.test", 7) == "ECONNRESET"
    target.with_name("new").write_text("nameserver 127.0.0.53\n")
    target.with_name("new").replace(target)
    assert box.talk("far.test", 7, b"x") == b"x"


@pytest.mark.needs("ipv6")
@pytest.mark.parametrize(
    "answer, server",
    [("127.0.0.1",) * 2, ("::1",) * 2, (PRIVATE6,) * 2, ("::ffff:127.0.0.1", "127.0.0.1")],
)
def test_a_private_address_needs_the_word_private(sandbox, network, answer, server):
    network.name("plain.test marked.test", answer)
    inner = network.serve(server, 7)
    box = sandbox("connect plain.test:7", "connect marked.test:7 private")
    assert box.talk("plain.test", 7) == "ECONNRESET"
    assert box.talk("marked.test", 7, b"x") == b"x"
    assert inner.received() == [b"x"]


def test_refused_addresses_of_a_name_are_passed_over(sandbox, network):
    network.name("mixed.test", "127.0.0.1", PUBLIC, OTHER)
    network.serve("0.0.0.0", 7, tell_address)
    box = sandbox("connect mixed.test:7, good.test:7", "deny connect 192.0.2.0/24")
    assert box.talk("mixed.test", 7) == OTHER.encode()
    assert box.talk("good.test", 7) == "ECONNRESET"


def test_private_on_one_rule_does_not_widen_another(sandbox, network):
    network.name("in.good.test", "127.0.0.1")
    inner = network.serve("127.0.0.1", 80)
    box = sandbox("connect *.good.test:80 tcp", "connect in.good.test:80 http private")
    assert box.talk("in.good.test", 80, b"\0not http") == "ECONNRESET"
    message = request(host="in.good.test")
    assert box.talk("in.good.test", 80, message) == message
    assert inner.received() == [message]
