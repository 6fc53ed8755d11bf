"""Each way in which the gate refuses or fails names its true cause, and its remedy works."""

import base64
import ipaddress
import json
import os
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import pytest

from harness import PATIENCE
from harness.waiting import wait_until

from .support import messages, servers
from .support.inspected import OK, answers, ask, request, start_tls
from .support.network import OTHER, PUBLIC
from .support.sandbox import Sandbox
from .test_delivery import LOST, fill

pytestmark = pytest.mark.modes("root", "rootless")

ANYTHING = "request * https://good.test/*"
SRV, AAAA, HTTPS = 33, 28, 65


def embeddings(text):
    """The IPv6 addresses that lead to an IPv4 address."""
    four = ipaddress.IPv4Address(text).packed
    local, teredo = bytes.fromhex("0064ff9b0001"), bytes.fromhex("20010000")
    other = ipaddress.IPv4Address(OTHER).packed
    forms = [local + four[:2] + b"\0" + four[2:] + bytes(5),
             local + b"\0" + four[:1] + b"\0" + four[1:] + bytes(4),
             local + bytes(3) + four + bytes(3),
             b"\x20\x02" + four + bytes(9) + b"\1",
             teredo + four + bytes(4) + bytes(~byte & 255 for byte in other),
             teredo + other + bytes(4) + bytes(~byte & 255 for byte in four)]
    prefixes = ["64:ff9b::", "64:ff9b:1::", "::", "::ffff:0:", "2001:db8::5efe:"]
    return [str(ipaddress.IPv6Address(each)) for each in forms + [p + text for p in prefixes]]


@pytest.mark.needs("ipv6")
def test_an_address_is_refused_in_every_form_that_embeds_it(ambit, sandbox, network):
    groups = {"denied": "203.0.113.10", "inner": "10.1.2.3", "open": "192.0.2.77"}
    forms = {group: embeddings(address) for group, address in groups.items()}
    for group, addresses in forms.items():
        network.add_addresses(*addresses)
        for number, address in enumerate(addresses):
            network.name(f"n{number}.{group}.test", address)
    network.serve("::", 7)
    rules = ("connect *.denied.test:7, *.inner.test:7, *.open.test:7, [64:ff9b::]/96:7\n"
             "deny connect 203.0.113.0/24")
    box = sandbox(rules)
    for group, outcome in (("denied", "ECONNRESET"), ("inner", "ECONNRESET"), ("open", b"")):
        got = [box.talk(f"n{number}.{group}.test", 7) for number in range(len(forms[group]))]
        assert got == [outcome] * len(got), group
    for address, outcome, status in (("203.0.113.10", "ECONNRESET", 1), ("192.0.2.77", b"", 0)):
        assert box.talk(f"64:ff9b::{address}", 7) == outcome
        words = ["explain", ambit.policy(rules), "connect", f"[64:ff9b::{address}]:7"]
        assert subprocess.run([ambit.programs / "ambit", *words]).returncode == status
    assert "was refused by `deny connect 203.0.113.0/24" in box.fail()


def test_a_query_for_another_kind_of_record_is_explained(ambit, sandbox, network):
    network.name("one.db.test", PUBLIC)
    network.serve(PUBLIC, 7)
    log = ambit.outside / "audit.jsonl"
    box = sandbox("connect *.db.test:7", options=["--audit", log])

    def query(name, kind):
        message = messages.query(*name.split(b"."), kind=kind)
        return messages.summary(box.datagrams("127.0.0.1", 53, message, answered=True))

    assert query(b"one.db.test", AAAA) == query(b"one.db.test", HTTPS) == (0, 0)
    assert query(b"_db._tcp.db.test", SRV) == (0, 0)
    assert query(b"_db._tcp.other.test", SRV) == (3, 0)
    assert box.datagrams("127.0.0.1", 53, bytes(12), answered=True)[3] & 15 == 1
    assert box.talk("one.db.test", 7, b"x") == b"x"
    first, second, third = box.fail().splitlines()
    assert "looking up _db._tcp.db.test failed" in first and "no SRV records" in first
    assert "no SRV records" in second and "only standard DNS queries" in third
    causes = [each["cause"] for each in map(json.loads, log.open())
              if each["event"] == "lookup" and "cause" in each]
    assert causes == ["record-type", "record-type", "malformed"]


def test_a_server_that_cannot_be_reached(sandbox, network):
    network.dns()
    network.name("astray.test", "203.0.113.9")
    box = sandbox("connect good.test:7, missing.test:7, astray.test:7, localhost:8", "listen 9000")
    targets = [("good.test", 7), ("missing.test", 7), ("astray.test", 7), ("localhost", 8)]
    assert [box.talk(*target) for target in targets] == ["ECONNRESET"] * 4
    with pytest.raises(ConnectionResetError):
        with socket.create_connection(("127.0.0.1", 9000)) as inbound:
            inbound.recv(1)

    network.name("missing.test", PUBLIC)
    network.add_addresses("203.0.113.9")
    network.serve("0.0.0.0", 7)
    network.serve("127.0.0.1", 8)
    box.listen("server", "127.0.0.1", 9000)
    assert [box.talk(*target, b"x") for target in targets] == [b"x"] * 4
    with socket.create_connection(("127.0.0.1", 9000)):
        assert box.accept("client", "server") is None
    causes = ["nothing there accepts", "no such name is known", "Network is unreachable",
              "on the host's loopback", "nothing in the sandbox accepts"]
    lines = box.fail().splitlines()
    assert len(lines) == len(causes) and all(map(str.__contains__, lines, causes))


def test_a_name_that_resolves_to_a_refused_address(sandbox, network):
    network.add_addresses("10.1.2.3", "169.254.7.7")
    network.name("inner.test", "10.1.2.3")
    network.name("near.test", "169.254.7.7")
    network.serve("0.0.0.0", 7)
    box = sandbox("connect inner.test:7, near.test:7")
    assert box.talk("inner.test", 7) == box.talk("near.test", 7) == "ECONNRESET"
    private, link_local = box.fail().splitlines()
    assert "add `private` to the rule" in private and "correct the name's address" in link_local
    Path("/etc/hosts").write_text(f"10.1.2.3 inner.test\n{PUBLIC} near.test\n")
    mended = sandbox("connect inner.test:7 private", "connect near.test:7")
    assert mended.talk("inner.test", 7, b"x") == mended.talk("near.test", 7, b"x") == b"x"


def test_a_client_that_breaks_the_rules_protocol(sandbox, network):
    network.serve(PUBLIC, 80)
    network.serve(PUBLIC, 443)
    cases = {
        "another name, evil.test": (443, messages.hello(b"evil.test")),
        "named no server": (443, messages.records(messages.client_hello())),
        "did not speak the rule's protocol": (443, b"SSH-2.0\r\n"),
        "left in the middle": (80, b"GET / HT"),
        "a GET or HEAD request has a body": (80, messages.request("Content-Length: 1", body="x")),
        "bare CR or LF": (80, b"GET / HTTP/1.1\n\n"),
        "CONNECT would open a tunnel": (80, messages.request(line="CONNECT good.test:80 HTTP/1.1")),
    }
    strict = sandbox("connect good.test:80, good.test:443")
    mended = sandbox("connect good.test:80, good.test:443 tcp")
    for port, message in cases.values():
        assert strict.talk("good.test", port, message) == "ECONNRESET"
        assert mended.talk("good.test", port, message) == message
    for line, cause in zip(strict.fail().splitlines(), cases, strict=True):
        assert cause in line and "tcp`" in line


def test_what_cannot_pass_inspection(sandbox, network):
    replies = {b"/junk": b"SSH-2.0\r\n", b"/": OK,
               b"/lengths": b"HTTP/1.1 200 OK\r\nContent-Length: 1, 2\r\n\r\n",
               b"/long": b"HTTP/1.1 200 OK\r\nA: " + b"a" * 140_000 + b"\r\n\r\n",
               b"/switch": b"HTTP/1.1 101 Go\r\nUpgrade: h2c\r\n\r\n",
               b"/chunks": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"}
    start_tls(network, answers(lambda head: replies[head.split()[1]]))
    network.serve(PUBLIC, 444, servers.says(b"220 not TLS\r\n"))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=network.certificate)
    context.load_cert_chain(network.certificate, network.directory / "key.pem")
    context.verify_mode = ssl.CERT_REQUIRED

    def demand_certificate(peer):
        with context.wrap_socket(peer.socket.dup(), True, False) as handle:
            with pytest.raises(ssl.SSLError):
                handle.do_handshake()
        peer.read_to_end()

    def break_record(peer):
        peer.read_until(b"\r\n\r\n")
        os.write(peer.socket.fileno(), b"no TLS record")
        peer.read_to_end()

    network.serve(PUBLIC, 445, demand_certificate)
    start_tls(network, break_record, port=446)
    box = sandbox(ANYTHING, *(f"request GET https://good.test:{port}/" for port in (444, 445, 446)))
    assert box.handshake("good.test", ["h2"]) in ("TLS failure", "ECONNRESET")
    assert box.handshake("good.test", ["h2", "http/1.1"]) == "http/1.1"
    assert box.talk("good.test", 443, request()) == "ECONNRESET"
    failed = [ask(box, port=port) for port in (444, 445, 446)]
    causes = ["insists on a protocol such as HTTP/2", "use an https:// URL",
              "check that the port speaks TLS", "wants a client certificate",
              "TLS with the server failed"]
    for reply, cause in zip(failed, causes[2:], strict=True):
        assert reply.status == 502 and cause in reply.body
    for line, cause in zip(box.fail().splitlines(), causes, strict=True):
        assert cause in line

    box = sandbox(ANYTHING)
    failed = [ask(box, f"GET /{path}") for path in ("junk", "lengths", "long", "switch")]
    box.connect_inspected("cut", "good.test")
    box.send("cut", request("GET /chunks"))
    assert box.receive_until("cut", None)[1] == "cut"
    causes = ["is not HTTP/1", "is not one number", "over 128 KiB", "switched protocols",
              "not well framed"]
    for reply, cause in zip(failed, causes):
        assert reply.status == 502 and cause in reply.body
    for line, cause in zip(box.fail().splitlines(), causes, strict=True):
        assert cause in line and "`connect` alone" in line

    uninspected = sandbox("connect good.test", f"read {network.certificate}")
    assert uninspected.handshake("good.test", ["h2"], str(network.certificate)) is None
    for path, reply in replies.items():
        message = request(f"GET {path.decode()}")
        assert uninspected.exchange("good.test", str(network.certificate), message,
                                    len(reply)) == reply


@pytest.mark.needs("curl")
def test_a_client_certificate_passes_under_connect_alone(ambit, network):
    key, certificate = network.make_certificate(), network.certificate
    key.chmod(0o644)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED
    network.serve(PUBLIC, 443, servers.website(network.site, context))
    rules = f"use std/base\nrun curl\nread {key}, {certificate}\nconnect good.test"
    command = ["curl", "-sS", "--cacert", certificate, "--cert", certificate, "--key", key]
    assert ambit.run(rules, *command, "https://good.test/page").stdout == "hello"


def test_a_private_authority_is_named_in_the_launchers_variable(ambit, network):
    start_tls(network, answers(), trusted=False)
    refusal = ask(Sandbox(ambit, ANYTHING))
    assert refusal.status == 502 and "SSL_CERT_FILE" in refusal.body
    assert ask(Sandbox(ambit, ANYTHING, env={"SSL_CERT_FILE": network.certificate})).status == 200


def test_a_gate_out_of_room_answers_503_and_recovers(ambit, sandbox, network):
    start_tls(network, answers())
    key = ambit.file(ambit.outside / "key", "the-real-key")
    box = sandbox(ANYTHING, "secret KEY for good.test", "connect evil.test:80",
                  options=["--secret", f"KEY={key}"])
    login = base64.b64encode(f"me:{box.variable('KEY')}".encode()).decode()
    refusal = ask(box, "GET /", *[f"Authorization: Basic {login}"] * 5)
    assert refusal.status == 503 and "send the secret once" in refusal.body
    assert ask(box, "GET /", f"Authorization: Basic {login}").status == 200

    large = request("GET /", "X: " + "x" * 120_000)

    def refusal_among_unfinished_heads():
        box.flood("evil.test", 80, b"GET / HTTP/1.1\r\nX: ", 120_000, count=64)
        status, _, body = box.requests("good.test", 443, large)[0]
        return status == 503 and body

    assert "buffers are full" in wait_until(refusal_among_unfinished_heads, "the buffers fill")
    box.close_all()
    wait_until(lambda: box.requests("good.test", 443, large)[0][0] == 200, "there is room again")
    assert "buffers are full" in box.fail()


def test_too_many_lookups_at_once_give_503(sandbox, network):
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 no-aaaa\n")
    resolver = network.datagram_socket("127.0.0.1", 53)
    resolver.settimeout(PATIENCE)
    start_tls(network, answers())
    box = sandbox(ANYTHING, "connect *.slow.test:7")
    queries = []
    for number in range(256):
        box.connect(number, f"n{number}.slow.test", 7)
        while not queries or b"n%d\4slow" % number not in queries[-1][0]:
            queries.append(resolver.recvfrom(512))
    refusal = ask(box)
    assert refusal.status == 503 and "connect to fewer new names at once" in refusal.body
    for query, sender in queries[:2]:
        resolver.sendto(query[:2] + b"\x81\x83" + query[4:], sender)  # There is no such name.
    assert box.receive(0, 1) == "ECONNRESET"
    assert ask(box).status == 200
    assert "the run ended before the host's resolver had answered" in box.fail()


def test_a_command_that_gives_up_first_is_told_who_was_silent(sandbox, network):
    network.silence(PUBLIC, 7)
    network.serve(PUBLIC, 8, servers.Peer.read_to_end)
    for options, cause in (([], "the server had accepted"),
                           (["--proxy", f"{PUBLIC}:8"], "the proxy had answered")):
        box = sandbox(f"connect {PUBLIC}:7", options=options)
        box.connect("waiting", PUBLIC, 7)
        assert f"the run ended before {cause}" in box.fail()


def test_too_many_connections_need_more_descriptors(ambit, network):
    network.serve(PUBLIC, 7)

    def echoes(descriptors):
        box = Sandbox(ambit, "connect good.test:7", wrapper=["prlimit", f"--nofile={descriptors}"])
        got = [box.connect(key, "good.test", 7) or box.send(key, b"x") or box.receive(key, 1)
               for key in range(80)]
        return set(got), box.fail()

    got, said = echoes(256)
    assert got == {b"x", "ECONNRESET"} and "raise the launcher's `ulimit -Hn`" in said
    assert echoes(1024) == ({b"x"}, "")


def test_the_resolvers_bounds_on_streams(sandbox):
    box = sandbox("connect good.test:7")
    query = messages.query(b"good", b"test")
    framed = messages.vector(2, query)
    assert box.talk("127.0.0.1", 53, messages.vector(2, query + bytes(5000))) in (b"", "ECONNRESET")
    assert messages.summary(box.talk("127.0.0.1", 53, framed)[2:]) == (0, 1)
    for key in range(128):
        box.connect(key, "127.0.0.1", 53)
    assert box.talk("127.0.0.1", 53) == "ECONNRESET"
    assert messages.summary(box.datagrams("127.0.0.1", 53, query, answered=True)) == (0, 1)
    box.finish(0)
    assert messages.summary(box.talk("127.0.0.1", 53, framed)[2:]) == (0, 1)
    large, many = box.fail().splitlines()
    assert "less padding" in large and "close some, or ask over UDP" in many


def start_proxy(network):
    """A proxy that reaches every server, since it plays the server itself."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(network.certificate, network.directory / "key.pem")

    def attend(peer):
        peer.read_until(b"\r\n\r\n")
        peer.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with context.wrap_socket(peer.socket, server_side=True) as handle:
            answers()(servers.Peer(handle))

    network.serve(OTHER, 3128, attend)
    return ["--proxy", f"{OTHER}:3128"]


def test_every_wait_ends_with_its_own_cause(ambit, sandbox, network):
    """The clocks are the real ones, so all the waits and their remedies run side by side."""
    Path("/etc/hosts").write_text(f"{PUBLIC} good.test\n")
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    network.datagram_socket("127.0.0.1", 53)
    released = threading.Event()
    network.resources.callback(released.set)

    def answer_late(peer):
        released.wait(PATIENCE)
        peer.socket.sendall(b"late")

    def talk_on(peer):
        peer.read_to_end()
        while not peer.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            assert not released.wait(0.1)

    def count_late(peer):
        released.wait(PATIENCE)
        servers.count(peer)

    network.serve(PUBLIC, 443, answer_late)
    network.serve(PUBLIC, 11, count_late)
    network.serve(PUBLIC, 12)
    start_tls(network, answers(), port=444)
    working_proxy = start_proxy(network)
    network.serve(PUBLIC, 8, servers.Peer.read_to_end)
    network.serve(PUBLIC, 9, servers.says(b"hi"))
    abandoned = network.serve(PUBLIC, 10, talk_on)
    network.silence(PUBLIC, 7)
    stalled, _ = fill(ambit, "connect good.test tcp")
    awaiting = sandbox("connect good.test:11")
    awaiting.begin("upload", "good.test", 11, 20_000_000)

    waits = []
    for name, port, options, cause in [
        ("good.test", 7, [], "cannot reach it: Connection timed out"),
        ("good.test", 8, [], "silent for 30 s in its TLS handshake"),
        ("good.test", 443, ["--proxy", f"{PUBLIC}:8"], f"proxy {PUBLIC}:8 gave no answer"),
        ("good.test", 443, ["--proxy", f"{PUBLIC}:7"], f"proxy {PUBLIC}:7 cannot be reached"),
        ("evil.test", 443, [], "resolver gave no answer"),
    ]:
        box = sandbox(f"request GET https://{name}:{port}/", options=options)
        box.begin("requests", name, port, request(host=name))
        waits.append((box, 502 if name == "evil.test" else 504, cause))

    box = sandbox("connect good.test:9 tls", "connect good.test:80, good.test:10",
                  "connect good.test:443 tcp", "request GET https://evil.test/")
    for key, port in (("mute", 9), ("partial", 80), ("patient", 443), ("gone", 10)):
        box.connect(key, "good.test", port)
    box.connect("inspected", "evil.test", 443)
    box.send("partial", b"GET / HT")
    box.half_close("patient")
    box.forget("gone")
    mended = sandbox("connect good.test:9 tcp", "connect good.test:12 tcp")
    mended.connect("mute", "good.test", 9)
    mended.connect("partial", "good.test", 12)
    mended.send("partial", b"GET / HT")
    proxied = sandbox("request GET https://good.test:7/, https://good.test/, https://evil.test/",
                      options=working_proxy)
    replies = [ask(proxied, port=7), ask(proxied), ask(proxied, host="evil.test"),
               ask(sandbox("request GET https://good.test:444/"), port=444)]
    assert [reply.status for reply in replies] == [200] * 4

    assert [box.receive(key, 1) for key in ("mute", "partial", "inspected")] == ["ECONNRESET"] * 3
    assert abandoned.received() == [b""], "a closed client is told from a half-closed one"

    for waiting, status, cause in waits:
        ((got, _, body),) = waiting.result()
        assert got == status and cause in body and cause in waiting.fail()
    result = stalled.finish()
    assert result.returncode == 0 and "stopped taking data" in result.stderr
    assert LOST in result.stderr
    released.set()
    assert box.receive("patient", 4) == b"late"
    assert awaiting.result() == b"20000000"
    mended.send("partial", b"TP")
    assert (mended.receive("mute", 2), mended.receive("partial", 10)) == (b"hi", b"GET / HTTP")
    said = box.fail()
    for cause in ("sent nothing for 10 s", "in the middle of a message", "in its TLS handshake"):
        assert cause in said
