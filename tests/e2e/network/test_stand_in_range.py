"""`network stand-ins` moves the addresses that names resolve to, and nothing else."""

import ipaddress

import pytest

from .support.network import PUBLIC
from .support.servers import website

pytestmark = pytest.mark.modes("root", "rootless")

WARY_FETCH = """
import ipaddress, socket, sys, urllib.request
address = ipaddress.ip_address(socket.gethostbyname("good.test"))
if address.is_private if sys.argv[1] == "private" else not address.is_global:
    sys.exit("refused")
print(urllib.request.urlopen("http://good.test/page").read().decode())
"""


@pytest.mark.parametrize("check, chosen", [("private", "100.64.0.0/15"), ("global", "11.0.0.0/15")])
def test_a_tool_that_refuses_private_addresses(ambit, network, check, chosen):
    network.serve(PUBLIC, 80, website(network.site))
    rules = "use std/base, std/python\nconnect good.test:80\n"
    assert ambit.python(rules, WARY_FETCH, check).stderr == "refused\n"
    moved = ambit.python(rules + f"network stand-ins {chosen}", WARY_FETCH, check)
    assert (moved.stdout, moved.stderr) == ("hello\n", "")


def test_rules_hold_in_a_range_that_has_the_real_address(sandbox, network):
    network.name("a.wild.test", PUBLIC)
    network.serve(PUBLIC, 7)
    rules = ["network stand-ins 192.0.2.0/24", "connect good.test:7, *.wild.test:7"]
    box = sandbox(*rules)
    for name in ("good.test", "a.wild.test"):
        (address,) = box.lookup(name)
        assert ipaddress.ip_address(address) in ipaddress.ip_network("192.0.2.0/24")
        assert box.talk(name, 7, b"x") == b"x"
        assert box.talk(name, 8, b"x") == "EPERM"
    assert box.talk(PUBLIC, 7, b"x") == "EPERM"
    assert "stands in for no name" in box.explanations()


def test_the_default_range_and_the_rest_of_a_wider_grant_become_real(sandbox, network):
    real = ["198.19.0.9", "100.66.0.9", "100.64.0.9"]
    network.add_addresses(*real)
    for address in real:
        network.serve(address, 7)
    box = sandbox("network stand-ins 100.64.0.0/15", "connect 198.19.0.9:7, 100.64.0.0/10:7")
    assert [box.talk(address, 7, b"x") for address in real] == [b"x", b"x", "EPERM"]
