"""Runs installed programs in roots that hold another C library and nothing else of this machine."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, PATIENCE
from harness.machine import NOBODY_ID, USER_ID
from harness.namespaces import MS_BIND, MS_REC, check, libc, mount, private_namespaces

from .support import tool

GLIBC = BUILD / "builds/glibc-2.34/conda/x86_64-conda-linux-gnu/sysroot"
MUSL = Path("/usr/lib/x86_64-linux-musl/libc.so")
MNT_DETACH = 2
READER = r"""
#include <stdio.h>
int main(int count, char **words)
{
    for (int i = 1; i < count; i++)
        printf("%s %s\n", words[i], fopen(words[i], "r") != NULL ? "open" : "shut");
    return 0;
}
"""
POLICY = "ambit 1\nuse std/base\nrun /usr/bin/reader\nread /srv/granted\nlimit time 1min\n"
READ_BOTH = ["--", "/usr/bin/reader", "/srv/granted", "/srv/secret"]


@functools.cache
def glibc_files():
    """A test calls this before it covers the checkout, in which they lie."""
    return {name: (GLIBC / "lib64" / name).read_bytes()
            for name in ("ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6")}


def add_glibc(root):
    (root / "lib64").mkdir()
    for name, content in glibc_files().items():
        (root / "lib64" / name).write_bytes(content)
        (root / "lib64" / name).chmod(0o755)
    assert b"release version 2.34" in (root / "lib64/libc.so.6").read_bytes()
    (root / "usr/lib64").symlink_to("../lib64")
    return "gcc"


def add_musl(root):
    (root / "lib").mkdir()
    shutil.copy(MUSL, root / "lib/ld-musl-x86_64.so.1")
    return "musl-gcc"


def make_root(root, add_library, prefix):
    """The programs of `prefix` lie in /usr there, beside a workload that uses that C library."""
    for name in ("dev", "etc", "mnt", "proc", "run", "srv", "sys", "tmp", "usr/bin"):
        (root / name).mkdir(parents=True)
    for name in ("ambit", "ambit-run"):
        shutil.copy(prefix / "bin" / name, root / "usr/bin")
    shutil.copytree(prefix / "libexec/ambit", root / "usr/libexec/ambit")
    compiler = add_library(root)
    assert tool(compiler, "-xc", "-", "-o", root / "usr/bin/reader", input=READER).returncode == 0
    (root / "etc/passwd").write_text("".join(
        f"{name}:x:{number}:{number}::/tmp:/bin/sh\n"
        for name, number in (("root", 0), ("user", USER_ID), ("nobody", NOBODY_ID))))
    for name in ("granted", "secret"):
        (root / "srv" / name).touch()
    (root / "srv/job.ambit").write_text(POLICY)
    return root


def run_in(root, user, *command):
    """A mere chroot would forbid user namespaces."""
    with private_namespaces():
        mount(root, root, flags=MS_BIND)
        for name in ("dev", "proc", "sys"):
            mount(f"/{name}", root / name, flags=MS_BIND | MS_REC)
        os.chdir(root)
        check(libc.pivot_root(b".", b"mnt"), "pivot_root")
        check(libc.umount2(b"/mnt", MNT_DETACH), "umount")
        result = subprocess.run(command, user=user, group=user, extra_groups=[], cwd="/srv", env={},
                                capture_output=True, timeout=PATIENCE)
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def assert_enforces(root, *launch):
    for user in (0, USER_ID):
        assert run_in(root, user, *launch, *READ_BOTH) == (
            0, "/srv/granted open\n/srv/secret shut\n", "")
        assert "shut" not in run_in(root, user, *READ_BOTH[1:])[1]


def assert_static_programs_run_anywhere(directory, prefix):
    for add_library in (add_glibc, add_musl):
        root = make_root(directory / add_library.__name__, add_library, prefix)
        assert tool(prefix / "bin/ambit", "compile", "job.ambit", "-o", "job.ambc",
                    cwd=root / "srv").returncode == 0
        assert_enforces(root, "/usr/bin/ambit-run", "job.ambc")
        shutil.rmtree(root)


def assert_all_programs_run_on_older_glibc(directory, prefix):
    root = make_root(directory / "glibc", add_glibc, prefix)
    # The rule makes the gate start.
    (root / "srv/job.ambit").write_text(POLICY + "connect example.com:443\n")
    assert_enforces(root, "/usr/bin/ambit", "run", "job.ambit")
