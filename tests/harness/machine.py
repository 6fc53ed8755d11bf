"""A throwaway view of the machine, with an unprivileged user who exists nowhere else."""

import contextlib
import os
import shutil
import socket
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD
from harness.namespaces import mount, private_namespaces

PROGRAMS = ("ambit", "ambit-run", "ambit-services", "ambit-gate")
USER = "ambit-tester"
USER_ID = 61234
OTHER_USER = "ambit-other"
OTHER_USER_ID = 61235
NOBODY_ID = 65534

SUDOERS = f"""\
Defaults env_reset, !syslog, !fqdn, closefrom_override
{USER} ALL=(root) NOPASSWD:SETENV: ALL
"""


@dataclass(frozen=True)
class Account:
    name: str
    id: int
    home: Path


@dataclass(frozen=True)
class Machine:
    """`directory` is removed afterwards. Changes to /etc and /run stay in the namespace."""

    directory: Path
    root: Account
    user: Account
    other_user: Account


@contextlib.contextmanager
def public_directory():
    """A directory that every user can reach. Linux 6.1 cannot ID-map a tmpfs, so it is on disk."""
    parent = os.environ.get("AMBIT_TEST_DIR", "/var/tmp")
    with tempfile.TemporaryDirectory(prefix="ambit-test-", dir=parent) as name:
        os.chmod(name, 0o755)
        yield Path(name).resolve()


@contextlib.contextmanager
def staged_programs():
    """Copies the built programs to where any user can run them, even from a private checkout."""
    with public_directory() as directory:
        for name in (*PROGRAMS, "libambit.so.0"):
            if (BUILD / name).exists():
                shutil.copyfile(BUILD / name, directory / name)
                (directory / name).chmod(0o755)
        yield directory


def etc_files(accounts):
    """Maps each name under /etc to its mode and text."""
    passwd = "".join(f"{a.name}:x:{a.id}:{a.id}::{a.home}:/bin/sh\n" for a in accounts)
    return {
        "passwd": (0o644, passwd),
        "group": (0o644, "".join(f"{a.name}:x:{a.id}:\n" for a in accounts)),
        "shadow": (0o600, "".join(f"{a.name}:*:::::::\n" for a in accounts)),
        "sudoers": (0o440, SUDOERS),
        "hosts": (0o644, f"127.0.0.1 localhost {socket.gethostname()}\n::1 localhost\n"),
        "resolv.conf": (0o644, "nameserver 127.0.0.1\n"),
        "nsswitch.conf": (0o644, "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n"),
    }


def cover_etc(layers, accounts):
    """Lays an overlay on /etc. Its files are written first, so the real ones are never opened."""
    layers.mkdir()
    mount("tmpfs", layers, "tmpfs", options="mode=700")
    upper, work = layers / "upper", layers / "work"
    upper.mkdir()
    work.mkdir()
    for name, (mode, text) in etc_files(accounts).items():
        (upper / name).write_text(text)
        (upper / name).chmod(mode)
    mount("overlay", "/etc", "overlay", options=f"lowerdir=/etc,upperdir={upper},workdir={work}")


def make_account(directory, name, number):
    home = directory / "home" / name
    home.mkdir(parents=True)
    os.chown(home, number, number)
    return Account(name, number, home)


@contextlib.contextmanager
def private_machine():
    os.umask(0o022)
    with public_directory() as directory, private_namespaces():
        names = {"root": 0, USER: USER_ID, OTHER_USER: OTHER_USER_ID}
        accounts = [make_account(directory, name, number) for name, number in names.items()]
        nobody = Account("nobody", NOBODY_ID, Path("/nonexistent"))
        cover_etc(directory / "etc-layers", [*accounts, nobody])
        mount("tmpfs", "/run", "tmpfs", options="mode=755")
        yield Machine(directory, *accounts)
