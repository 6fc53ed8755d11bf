"""Under runc, the seccomp profile answers each call as Ambit's own filter does."""

import errno
import json

import pytest

from .support import BASE

# Prints the errno of each call. The descriptors and flags are such that none has any effect.
PROBE = """
import ctypes, itertools, json, os
libc = ctypes.CDLL(None, use_errno=True)
numbers = {"x86_64": (41, 53, 16, 56, 54, 302, 257, 272, 435, 425, 101),
           "aarch64": (198, 199, 29, 220, 208, 261, 56, 97, 435, 425, 117)}[os.uname().machine]
socket, pair, ioctl, clone, setsockopt, prlimit, openat, *plain = numbers
HIGH = 1 << 32
cases = [(socket, *case) for case in itertools.product(
    [*range(19), 40, 44, 2 + HIGH, 1 << 63], [0, 1, 2, 3, 5, 10, 1 | 0o2000000, 2 + HIGH],
    [0, 1, 6, 9, 17, 132, 262, 6 + HIGH])]
cases += [(pair, family, kind, 0, 0) for family in (0, 1, 2, 30, 1 + HIGH) for kind in range(6)]
cases += [(ioctl, -1, request + high) for high in (0, HIGH, 1 << 31)
          for request in (*range(0x5400, 0x5430), 0x4aff, 0x4b00, 0x4bff, 0x4c00, 0x5600, 0x5700)]
cases += [(clone, 0x10000 | 1 << bit) for bit in range(64) if bit not in (8, 11)]
cases += [(setsockopt, -1, level, name) for level in (0, 1, 6, 41, 1 + HIGH) for name in range(80)]
cases += [(prlimit, pid, 99, new, 0) for pid in (0, 1 << 30, HIGH) for new in (0, 8, HIGH)]
cases += [(openat, -1, 0, mode | flag) for mode in range(4) for flag in (0, 0o1000)]
cases += [(number, -1) for number in plain] + [(1000,)]
results = {}
for case in cases:
    arguments = map(ctypes.c_long, (*case, 0, 0, 0, 0, 0, 0)[:7])
    result = libc.syscall(*arguments)
    results[str(case)] = ctypes.get_errno() if result < 0 else 0
    if result >= 0 and case[0] == socket:
        os.close(result)
print(json.dumps(results))
"""

IN_PLACE = "use std/in-place, std/python\nisolation in-place"
POLICIES = {
    "default": BASE + "use std/python",
    "namespaces": BASE + "use std/python\nsyscall @namespaces, @debug\ndeny syscall socketpair",
    "direct": BASE + "use std/python\nnetwork direct",
    "in-place": IN_PLACE,
    "shared-network": IN_PLACE + " shared-network",
}
REFUSALS = {errno.EPERM, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT}


@pytest.mark.parametrize("name", POLICIES)
def test_the_profile_agrees_with_a_launch(ambit, export, runtimes, name):
    command = "python3", "-S", "-c", PROBE
    wanted = json.loads(ambit.run(POLICIES[name], *command).stdout)
    got = json.loads(runtimes.run(export("oci", POLICIES[name], *command)).stdout)
    assert {errno.EPERM, errno.ENOSYS, errno.EBADF} <= set(wanted.values())
    # Where two checks refuse one call, a profile cannot say whose error comes first.
    assert {case: (wanted[case], got[case]) for case in wanted
            if wanted[case] != got[case] and not {wanted[case], got[case]} <= REFUSALS} == {}
    if name == "default":
        assert sum(wanted[case] != got[case] for case in wanted) < len(wanted) / 20


def test_docker_gets_the_same_profile(export):
    rules = POLICIES["namespaces"]
    profile = export("docker", rules).json("seccomp.json")
    assert profile == export("oci", rules).json("config.json")["linux"]["seccomp"]
