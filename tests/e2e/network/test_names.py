"""The sandbox's resolver: which names exist, and that no other leaves."""

import ipaddress
import struct

import pytest

from .support.messages import query, summary, vector
from .support.network import PUBLIC

pytestmark = pytest.mark.modes("root", "rootless")

STAND_INS = ipaddress.ip_network("198.18.0.0/15")
RESOLVER = ("127.0.0.1", 53)


@pytest.mark.parametrize("rules", ["", "# connect good.test:7"])
def test_nothing_leaves_without_a_connect_rule(sandbox, network, rules):
    network.dns()
    server = network.serve(PUBLIC, 7)
    box = sandbox(rules)
    assert box.lookup("good.test") in ("EAI_NONAME", "EAI_AGAIN")
    assert box.talk(PUBLIC, 7, b"x") in ("EPERM", "ENETUNREACH")
    box.end()
    assert (server.peers, network.names_asked()) == ([], set())


def test_only_a_connection_makes_a_name_leave(sandbox, network):
    network.dns(f"--address=/test/{PUBLIC}")
    network.serve(PUBLIC, 7)
    box = sandbox("connect listed.test:7, *.wild.test:7")
    assert box.lookup("secret.unlisted.test") == "EAI_NONAME"
    for name in ("listed.test", "only-looked-up.wild.test"):
        (address,) = box.lookup(name)
        assert ipaddress.ip_address(address) in STAND_INS
    assert network.names_asked() == set()
    assert box.talk("listed.test", 7, b"x") == b"x"
    assert network.names_asked() == {"listed.test"}


def test_search_domains_apply_only_to_names_that_the_policy_spells(sandbox, network):
    network.dns(f"--address=/corp.test/{PUBLIC}")
    with open("/etc/resolv.conf", "a") as configuration:
        configuration.write("search corp.test\n")
    network.serve(PUBLIC, 7)
    box = sandbox("connect wiki.test:7, *.wild.test:7")
    assert box.talk("secret.wild.test", 7, b"x") == "ECONNRESET"
    assert box.talk("wiki.test", 7, b"x") == b"x"
    assert network.names_asked() == {"secret.wild.test", "wiki.test", "wiki.test.corp.test"}


def test_a_high_ndots_completes_no_name_that_a_wildcard_matched(sandbox, network):
    network.dns(*(f"--host-record={name}.test.corp.test,{PUBLIC}" for name in ("wiki", "a.wild")))
    with open("/etc/resolv.conf", "a") as configuration:
        configuration.write("search corp.test\noptions ndots:5\n")
    network.name("listed.wild.test", PUBLIC)
    network.serve(PUBLIC, 7)
    box = sandbox("connect wiki.test:7, *.wild.test:7")
    assert box.talk("a.wild.test", 7, b"x") == "ECONNRESET"
    assert box.talk("wiki.test", 7, b"x") == box.talk("listed.wild.test", 7, b"x") == b"x"
    assert network.names_asked() == {"a.wild.test", "wiki.test.corp.test"}


def test_spellings_of_a_name_get_one_verdict(sandbox, network):
    network.name("xn--bcher-kva.test", PUBLIC)
    network.serve(PUBLIC, 7)
    box = sandbox("connect Good.Test.:7, bücher.test:7")
    for name in ("good.test", "GOOD.test", "good.test.", "bücher.test", "XN--BCHER-KVA.test."):
        assert box.talk(name, 7, b"x") == b"x", name
    assert box.lookup("GOOD.TEST.") == box.lookup("good.test")
    assert box.lookup("bucher.test") == "EAI_NONAME"


def test_a_wildcard_covers_whole_labels_beneath_it(sandbox, network):
    for name in ("a.good.test", "a.b.c.good.test"):
        network.name(name, PUBLIC)
    network.serve(PUBLIC, 7)
    box = sandbox("connect *.good.test:7")
    assert box.talk("a.good.test", 7, b"x") == box.talk("a.b.c.good.test", 7, b"x") == b"x"
    assert box.lookup("a.good.test") == box.lookup("A.good.test") != box.lookup("b.good.test")
    for name in ("good.test", "notgood.test", "a.good.test.evil.test"):
        assert box.lookup(name) == "EAI_NONAME"
    for labels in ([b"evil", b"a.good", b"test"], [b"evil.test\0", b"good", b"test"]):
        assert summary(box.datagrams(*RESOLVER, query(*labels), answered=True)) == (3, 0)


def test_denials_carve_names_and_ports_out_of_a_wildcard(sandbox, network):
    network.name("a.good.test half.good.test", PUBLIC)
    network.serve(PUBLIC, 7)
    network.serve(PUBLIC, 8)
    denials = "deny connect bad.good.test, *.inner.good.test, half.good.test:7"
    box = sandbox("connect *.good.test:7-8", denials)
    assert box.talk("a.good.test", 7, b"x") == box.talk("half.good.test", 8, b"x") == b"x"
    assert box.lookup("bad.good.test") == box.lookup("x.inner.good.test") == "EAI_NONAME"
    assert box.talk("half.good.test", 7, b"x") == "EPERM"


def test_other_record_types_are_empty(sandbox):
    box = sandbox("connect good.test")
    for kind in (28, 16, 15, 65, 255):
        allowed, refused = query(b"good", b"test", kind=kind), query(b"evil", b"test", kind=kind)
        assert summary(box.datagrams(*RESOLVER, allowed, answered=True)) == (0, 0)
        assert summary(box.datagrams(*RESOLVER, refused, answered=True)) == (3, 0)


def test_queries_over_tcp(sandbox):
    box = sandbox("connect good.test")
    questions = [query(b"good", b"test"), query(b"evil", b"test")]
    stream = b"".join(vector(2, each) for each in questions)
    replies = [box.datagrams(*RESOLVER, each, answered=True) for each in questions]
    assert [summary(each) for each in replies] == [(0, 1), (3, 0)]
    pieces = [bytes([byte]) for byte in stream]
    assert box.talk(*RESOLVER, *pieces) == b"".join(vector(2, each) for each in replies)


def test_a_malformed_query_ends_only_that_exchange(sandbox):
    box = sandbox("connect good.test")
    good = query(b"good", b"test")
    header = good[:12]
    two_questions = struct.pack(">6H", 7, 0, 2, 0, 0, 0) + good[12:] * 2
    too_long = query(*[b"a" * 63] * 4)
    for bad in (header, good[:-1], header + b"\xc0\x0c\0\1\0\1", two_questions, too_long):
        assert summary(box.datagrams(*RESOLVER, bad, answered=True)) == (1, 0)
    ignored = [b"", b"\0" * 11, b"\0\7\x80" + good[3:]]
    assert summary(box.datagrams(*RESOLVER, *ignored, good, answered=True)) == (0, 1)
    assert box.talk(*RESOLVER, b"\0\3bad") == b""
    assert summary(box.talk(*RESOLVER, vector(2, good))[2:]) == (0, 1)
    box.end()
