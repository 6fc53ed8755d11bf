"""`ambit learn` finds the name behind each address, and lets no name say more than it is."""

import pytest

from harness.learning import Learned

from .support import servers
from .support.network import OTHER, PUBLIC

pytestmark = pytest.mark.modes("rootless")

PRELUDE = """
import socket, ssl
def send(host, port, data=b"hi"):
    with socket.create_connection((host, port), timeout=30) as handle:
        handle.sendall(data)
        handle.recv(1)
"""


def learn(ambit, code):
    return Learned(ambit, "python3", "-ISc", PRELUDE + code)


@pytest.mark.needs("openssl")
def test_the_server_name_chooses_among_names_of_one_address(ambit, network):
    network.https()
    learned = learn(ambit, """
plain = socket.create_connection(("evil.test", 443))
ssl._create_unverified_context().wrap_socket(plain, server_hostname="evil.test")
socket.create_connection(("evil.test", 443))
""")
    assert learned.starting("connect") == ["connect evil.test:443"]


@pytest.mark.parametrize("options", ["", "options use-vc\n"])
def test_an_alias_is_granted_under_the_name_that_was_asked_for(ambit, network, options):
    network.dns(f"--host-record=edge.test,{OTHER}", "--cname=api.test,edge.test")
    with open("/etc/resolv.conf", "a") as settings:
        settings.write(options)
    network.serve(OTHER, 443)
    learned = learn(ambit, "send('api.test', 443)")
    assert learned.starting("connect") == ["connect api.test:443 tcp"]
    learned.assert_reruns()


def test_addresses_private_names_and_the_hosts_loopback(ambit, network):
    network.add_addresses("10.9.0.1")
    network.name("db.test", "10.9.0.1")
    for address in (OTHER, "10.9.0.1", "127.0.0.1"):
        network.serve(address, 7000)
    learned = learn(ambit, f"for host in '{OTHER}', 'db.test', 'localhost': send(host, 7000)")
    rules = [f"connect {OTHER}:7000", "connect db.test:7000 private", "connect localhost:7000"]
    assert learned.starting("connect") == rules
    assert all("Sensitive" in learned.comment_on(rule) for rule in rules[1:])
    learned.assert_reruns()


def test_own_servers_failures_and_datagrams_get_no_rule(ambit, network):
    learned = learn(ambit, f"""
for port in 0, 7001:
    server = socket.create_server(("127.0.0.1", port))
    socket.create_connection(server.getsockname())
socket.socket(type=socket.SOCK_DGRAM).sendto(b"hi", ("{OTHER}", 123))
try:
    send("{OTHER}", 7002)
except ConnectionRefusedError:
    pass
""")
    assert learned.starting("connect", "listen") == []
    for note in ("`listen 7001`", ":123: UDP needs", ":7002: the attempt failed"):
        assert note in learned.text


def test_a_proxy_is_not_granted_in_place_of_the_host_behind_it(ambit, network):
    network.serve(OTHER, 3128)
    request = b"CONNECT good.test:443 HTTP/1.1\r\n\r\n"
    learned = learn(ambit, f"send('{OTHER}', 3128, {request})")
    assert learned.starting("connect") == ["connect good.test:443"]
    assert "--proxy" in learned.comment_on("connect good.test:443")


@pytest.mark.parametrize("name", ["*.good.test", "a.test,b.test", "a.test\nrun any", "a.test:22"])
def test_a_hostile_name_in_an_answer_or_a_header_is_no_rule(ambit, network, name):
    labels = b"".join(bytes([len(part)]) + part.encode() for part in name.split(".")) + b"\0"
    record = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" + bytes(map(int, OTHER.split(".")))
    reply = b"\0\1\x80\0\0\1\0\1\0\0\0\0" + labels + b"\0\1\0\1" + record
    network.serve(PUBLIC, 53, servers.says(reply))
    network.serve(OTHER, 80)
    request = f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n".encode()
    lookup = f"socket.create_connection(('{PUBLIC}', 53)).recv(512)"
    learned = learn(ambit, f"{lookup}; send('{OTHER}', 80, {request})")
    assert learned.starting("connect", "run") == [f"connect {OTHER}:80"]


@pytest.mark.needs("openssl")
def test_a_host_with_request_rules_never_gets_a_connect(ambit, network):
    network.https()
    rules = "use std/base\nrequest GET https://good.test/a\nsecret KEY for good.test"
    learned = Learned(ambit, "python3", "-ISc", PRELUDE + """
for name in "good.test", "evil.test":
    plain = socket.create_connection((name, 443))
    ssl._create_unverified_context().wrap_socket(plain, server_hostname=name)
""", options=["--from", ambit.policy(rules)])
    assert learned.starting("connect") == ["connect evil.test:443"]
    assert "Requests to good.test:443: they were not seen" in learned.text
