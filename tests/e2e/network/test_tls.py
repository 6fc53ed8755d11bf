"""Under `tls`, each ClientHello names the site that was looked up, or nothing goes out."""

import pytest

from .support import servers
from .support.messages import (
    CHANGE_CIPHER,
    RETRY_RANDOM,
    client_hello,
    extension,
    hello,
    records,
    request,
    server_hello,
    server_name,
    split,
)
from .support.network import PUBLIC

pytestmark = pytest.mark.modes("root", "rootless")

GOOD, EVIL = b"good.test", b"evil.test"


@pytest.mark.parametrize("newest", ["TLSv1_2", "TLSv1_3"])
def test_of_two_sites_on_one_address_only_the_allowed_one_answers(sandbox, network, newest):
    server = network.https()
    authority = str(network.certificate)
    box = sandbox("connect good.test", f"read {authority}")
    assert box.https("good.test", "evil.test", authority, newest) == "ECONNRESET"
    assert box.https("good.test", None, authority, newest) == "ECONNRESET"
    assert box.https("good.test", "good.test", authority, newest) == b"hello"
    assert (len(server.peers), server.hellos) == (1, ["good.test"])


def test_a_real_handshake_with_a_retry(sandbox, network):
    files = ["-key", network.make_certificate(), "-cert", network.certificate]
    network.daemon(443, "openssl", "s_server", "-www", "-accept", "443", "-groups", "P-384", *files)
    box = sandbox("connect good.test", "run openssl")
    client = ["openssl", "s_client", "-msg", "-groups", "X25519:P-384", "good.test:443"]
    status, output, _ = box.run(*client)
    assert (status, output.count("ClientHello"), output.count("Finished")) == (0, 2, 2)


def shapes(name):
    """Each is a list of writes."""
    small = client_hello(server_name(name))
    largest = client_hello(extension(21, bytes(65000)), server_name(name), suites=32767)
    whole = [records(small, 1), records(largest), records(largest, 7)]
    return [split(records(small), 1), *([each] for each in whole)]


def test_the_hello_may_be_split_anywhere_and_be_of_any_size(sandbox, network):
    server = network.serve(PUBLIC, 443, servers.count)
    box = sandbox("connect good.test")
    for allowed, refused in zip(shapes(GOOD), shapes(EVIL)):
        assert box.talk("good.test", 443, *refused) == "ECONNRESET"
        assert box.talk("good.test", 443, *allowed) == b"%d" % len(b"".join(allowed))
    assert server.received() == [b"".join(writes) for writes in shapes(GOOD)]


def test_what_is_not_one_clear_hello_never_goes_out(sandbox, network):
    server = network.serve(PUBLIC, 443, servers.count)
    box = sandbox("connect good.test")
    whole = client_hello(server_name(GOOD))
    for message in (
        request(),
        hello(GOOD)[:-1],
        hello(GOOD + b"\0.evil.test"),
        hello(GOOD + b":443"),
        records(client_hello(server_name(GOOD, EVIL))),
        records(client_hello(server_name(GOOD), server_name(EVIL))),
        records(client_hello(server_name(GOOD), extension(0xFE0D, bytes(200)))),
        records(whole + client_hello(server_name(EVIL))),
        records(whole[:9]) + CHANGE_CIPHER + records(whole[9:]),
        records(b"early", kind=23) + hello(GOOD),
        records(b"\x01\xff\xff\xff"),
    ):
        assert box.talk("good.test", 443, message) == "ECONNRESET", message
    assert box.talk("good.test", 443, hello(b"GOOD.test.")) != "ECONNRESET"
    assert server.received() == [hello(b"GOOD.test.")]


@pytest.mark.parametrize("eager", [False, True], ids=["after the retry", "before the retry"])
def test_a_second_hello_must_name_the_site_too(sandbox, network, eager):
    retry = records(server_hello(RETRY_RANDOM), 3)
    server = network.serve(PUBLIC, 443, servers.says(retry))
    box = sandbox("connect good.test")
    first = hello(GOOD) + CHANGE_CIPHER + records(b"early data", kind=23)
    box.connect("evil", "good.test", 443)
    box.send("evil", first + hello(EVIL) if eager else first)
    assert box.receive("evil", len(retry)) == retry
    if not eager:
        box.send("evil", hello(EVIL))
    assert box.receive("evil", 1) == "ECONNRESET"
    assert box.talk("good.test", 443, first + hello(GOOD)) == retry
    refused, allowed = server.received(2)
    assert first.startswith(refused) and allowed == first + hello(GOOD)


def test_one_port_may_carry_tls_and_http(sandbox, network):
    network.serve(PUBLIC, 8000)
    box = sandbox("connect good.test:8000 tls", "connect good.test:8000 http")
    for message in (hello(GOOD), request()):
        assert box.talk("good.test", 8000, message) == message
    for message in (hello(EVIL), request(host="evil.test")):
        assert box.talk("good.test", 8000, message) == "ECONNRESET"


def ech_hello(name):
    return records(client_hello(server_name(name), extension(0xFE0D, bytes(200))))


def test_the_remedy_for_encrypted_client_hello_works_and_keeps_the_name_check(sandbox, network):
    network.serve(PUBLIC, 443)
    strict = sandbox("connect good.test")
    assert strict.talk("good.test", 443, ech_hello(GOOD)) == "ECONNRESET"
    assert "add `ech` to the rule" in strict.explanations()

    for more in ("", "connect good.test:443 http"):
        box = sandbox("connect good.test ech", "connect evil.test", more)
        for message in (ech_hello(GOOD), hello(GOOD)):
            assert box.talk("good.test", 443, message) == message
        assert box.talk("good.test", 443, ech_hello(EVIL)) == "ECONNRESET"
        assert box.talk("evil.test", 443, ech_hello(EVIL)) == "ECONNRESET"


def test_ech_reaches_a_private_address_only_if_its_own_rule_says_so(sandbox, network):
    network.add_addresses("10.9.8.7")
    network.name("inner.test", "10.9.8.7")
    network.serve("10.9.8.7", 443)
    name = b"inner.test"
    apart = sandbox("connect inner.test ech", "connect inner.test private")
    assert apart.talk("inner.test", 443, hello(name)) == hello(name)
    assert apart.talk("inner.test", 443, ech_hello(name)) == "ECONNRESET"
    together = sandbox("connect inner.test ech private")
    assert together.talk("inner.test", 443, ech_hello(name)) == ech_hello(name)


def test_a_retry_may_repeat_ech_but_not_begin_it(sandbox, network):
    retry = records(server_hello(RETRY_RANDOM), 3)
    network.serve(PUBLIC, 443, servers.says(retry))
    box = sandbox("connect good.test ech")
    assert box.talk("good.test", 443, ech_hello(GOOD) + ech_hello(GOOD)) == retry
    box.connect("late", "good.test", 443)
    box.send("late", hello(GOOD))
    assert box.receive("late", len(retry)) == retry
    box.send("late", ech_hello(GOOD))
    assert box.receive("late", 1) == "ECONNRESET"
