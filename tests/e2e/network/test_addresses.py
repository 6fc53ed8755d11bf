"""Ports, address rules, and the ways of sending that no rule allows."""

import select
import socket

import pytest

from .support.network import OTHER, PRIVATE6, PUBLIC, PUBLIC6

pytestmark = pytest.mark.modes("root", "rootless")

NO_WAY_OUT = ("EPERM", "ENETUNREACH")


@pytest.mark.modes("root", "rootless", "sudo")
def test_a_name_is_open_on_its_port_alone(sandbox, network):
    allowed, other = network.serve(PUBLIC, 7), network.serve(PUBLIC, 9)
    box = sandbox("connect good.test:7")
    assert box.talk("good.test", 7, b"x") == b"x"
    assert box.talk("good.test", 9) == box.talk(PUBLIC, 7) == "EPERM"
    assert (allowed.received(), other.peers) == ([b"x"], [])


def test_ranges_of_addresses_and_ports(sandbox, network):
    network.add_addresses("192.0.2.11")
    for port in (7, 8, 9):
        network.serve("0.0.0.0", port)
    box = sandbox("connect 192.0.2.0/24:7-8", "deny connect 192.0.2.11")
    assert box.talk(PUBLIC, 7, b"x") == box.talk(PUBLIC, 8, b"x") == b"x"
    assert box.talk(PUBLIC, 9) == box.talk(OTHER, 7) == box.talk("192.0.2.11", 7) == "EPERM"


@pytest.mark.needs("ipv6")
def test_ipv6_addresses(sandbox, network):
    network.serve("::", 7)
    box = sandbox(f"connect [{PUBLIC6}]:7")
    assert box.talk(PUBLIC6, 7, b"x") == b"x"
    assert box.talk(PRIVATE6, 7) == box.talk(PUBLIC6, 8) == "EPERM"


@pytest.mark.needs("ipv6")
def test_a_mapped_address_gets_the_verdict_of_ipv4(sandbox, network):
    network.serve("0.0.0.0", 7)
    box = sandbox(f"connect {PUBLIC}:7, good.test:7")
    (stand_in,) = box.lookup("good.test")
    for address in (PUBLIC, stand_in):
        assert box.talk(f"::ffff:{address}", 7, b"x") == b"x"
        assert box.talk(f"::ffff:{address}", 8) == "EPERM"
    assert box.talk(f"::ffff:{OTHER}", 7) == "EPERM"


@pytest.mark.needs("ipv6")
@pytest.mark.parametrize("direct", [False, True], ids=["gate", "direct"])
def test_no_other_way_of_sending_reaches_an_unlisted_host(ambit, sandbox, network, direct):
    if direct and ambit.mode == "rootless":
        assert ambit.run("network direct", "true").returncode == 125
        return
    network.serve(PUBLIC, 7)
    streams = [network.serve(address, 7) for address in (OTHER, PUBLIC6)]
    mocks = [network.datagram_socket(address, 7) for address in (PUBLIC, OTHER, PUBLIC6)]
    icmp = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
    mocks.append(network.resources.enter_context(icmp))

    box = sandbox(f"connect {PUBLIC}:7", "network direct" if direct else "")
    assert box.talk(PUBLIC6, 7) == "EPERM"
    for address in (PUBLIC, OTHER, PUBLIC6, f"::ffff:{OTHER}"):
        box.datagrams(address, 7, b"x")
        assert box.datagrams(address, 7, b"x", connected=True) == "EPERM"
    assert box.ping(OTHER, "SOCK_DGRAM") == "EPROTONOSUPPORT"
    assert box.ping(OTHER, "SOCK_RAW") == "EPERM"
    assert box.multipath(OTHER, 7) in ("EPERM", "EPROTONOSUPPORT")
    assert box.fast_open(OTHER, 7, b"x") in (*NO_WAY_OUT, "ECONNREFUSED", "ECONNRESET")
    assert box.talk(PUBLIC, 7, b"x") == b"x"
    box.end()
    assert [server.peers for server in streams] == [[], []]
    assert select.select(mocks, [], [], 0)[0] == []


def test_the_hosts_abstract_sockets_are_out_of_reach(sandbox):
    with socket.create_server("\0of-the-host", family=socket.AF_UNIX) as mock:
        box = sandbox("connect good.test")
        assert box.unix_connect("\0of-the-host") == "ECONNREFUSED"
        box.unix_listen("own", "\0of-the-sandbox")
        assert box.unix_connect("\0of-the-sandbox") is None
        assert select.select([mock], [], [], 0)[0] == []


@pytest.mark.modes("root", "rootless", "sudo")
def test_require_ebpf(ambit):
    result = ambit.run("use std/base\nrun echo\nrequire ebpf\nconnect good.test", "echo", "ran")
    if ambit.mode == "rootless":
        assert (result.returncode, result.stdout) == (125, "")
        assert "require ebpf" in result.stderr
    else:
        assert (result.returncode, result.stdout) == (0, "ran\n")
