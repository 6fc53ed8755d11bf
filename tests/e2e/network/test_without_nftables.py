"""Rootless on a kernel without nftables, where the gate has a listener for each granted port."""

import pytest

from harness.checks import assert_ends

from .support.network import OTHER, PUBLIC
from .support.sandbox import BASE, Sandbox

pytestmark = pytest.mark.modes("rootless")

# Gives netfilter's netlink sockets (protocol 12) the error of a kernel that lacks them.
WITHOUT_NFTABLES = ["python3", "-c", """
import ctypes, errno, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
equal = (ctypes.c_uint32 * 6)(2, 4, 12, 0, 0, 0)
call = seccomp.seccomp_syscall_resolve_name(b"socket")
assert seccomp.seccomp_rule_add_array(rules, 0x50000 | errno.EPROTONOSUPPORT, call, 1, equal) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""]


def test_the_same_connections_pass_and_fail(ambit, network):
    network.serve("0.0.0.0", 7)
    box = Sandbox(ambit, f"connect good.test:7, {PUBLIC}:7", wrapper=WITHOUT_NFTABLES)
    assert box.talk("good.test", 7, b"x") == box.talk(PUBLIC, 7, b"x") == b"x"
    assert box.talk("good.test", 8) == box.talk(OTHER, 7) == "EPERM"
    assert box.listen("own", "0.0.0.0", 7) == "EADDRINUSE"


def test_a_wide_range_of_ports_is_refused_with_the_remedy(ambit):
    rules = BASE + "connect good.test:1000-2000"
    assert ambit.python(rules, "pass").returncode == 0
    assert_ends(ambit.python(rules, "pass", wrapper=WITHOUT_NFTABLES), 125, "nft_redir")
