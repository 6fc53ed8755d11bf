"""What a test may need from the machine: `@pytest.mark.needs("ipv6", "curl")`.

A name is a feature below, `landlock-N` for that Landlock ABI, or else a program. An unmet need
skips the test. With AMBIT_TEST_STRICT=1, the default when CI=true, it fails the test instead,
unless AMBIT_TEST_MAY_LACK lists it (with commas), as a run on an older kernel does.
"""

import ctypes
import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SYSTEM_PATH, cgroups
from harness.namespaces import libc

STRICT = os.environ.get("AMBIT_TEST_STRICT", "1" if os.environ.get("CI") == "true" else "0") == "1"
MAY_LACK = os.environ.get("AMBIT_TEST_MAY_LACK", "").split(",")
SYS_LANDLOCK_CREATE_RULESET = 444
LANDLOCK_CREATE_RULESET_VERSION = 1


def landlock_abi():
    return libc.syscall(SYS_LANDLOCK_CREATE_RULESET, None, 0, LANDLOCK_CREATE_RULESET_VERSION)


def has_user_namespaces():
    command = ["unshare", "--map-root-user", "--mount", "true"]
    return subprocess.run(command, user=65534, cwd="/", capture_output=True).returncode == 0


def can_mark_usr():
    """Whether fanotify gives the ids of opened libraries, which it cannot on some overlays."""
    report_file_ids, mark_mount, on_open = 0x200, 0x11, ctypes.c_uint64(0x20)
    group = libc.fanotify_init(report_file_ids, 0)
    if group < 0:
        return False
    with open(group):
        return libc.fanotify_mark(group, mark_mount, on_open, -1, b"/usr") == 0


FEATURES = {
    "root": lambda: os.geteuid() == 0,
    "user-namespaces": has_user_namespaces,
    "cgroup-controllers": cgroups.has_controllers,
    "cgroup-v2": lambda: "unified" in cgroups.current_directories(),
    "fuse": lambda: Path("/dev/fuse").exists(),
    "fanotify-on-usr": can_mark_usr,
    "x86_64": lambda: os.uname().machine == "x86_64",
    "apparmor-userns": Path("/sys/kernel/security/apparmor/features/namespaces/mask").exists,
    "ipv6": lambda: Path("/proc/net/if_inet6").exists(),
}


@functools.cache
def has(name):
    if name in FEATURES:
        return FEATURES[name]()
    if name.startswith("landlock-"):
        return landlock_abi() >= int(name.removeprefix("landlock-"))
    return shutil.which(name, path=SYSTEM_PATH) is not None


def need(*names):
    for name in names:
        if not has(name):
            give_up = pytest.fail if STRICT and name not in MAY_LACK else pytest.skip
            give_up(f"this machine lacks {name}")
