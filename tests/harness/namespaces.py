"""Moves the calling thread, and all that it then starts, into namespaces of its own."""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct

CLONE_FS = 0x200
CLONE_NEWNS = 0x20000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
MS_SHARED = 0x100000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1

libc = ctypes.CDLL(None, use_errno=True)


def check(result, what):
    if result != 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def mount(source, target, kind="", flags=0, options=""):
    """Only for use inside private_namespaces()."""
    texts = (os.fsencode(text) for text in (source, target, kind))
    check(libc.mount(*texts, ctypes.c_ulong(flags), options.encode()), f"mount on {target}")


def bind(source, target):
    mount(source, target, flags=MS_BIND)


def raise_loopback():
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@contextlib.contextmanager
def private_namespaces():
    """A private mount namespace, and a network namespace that has only a loopback."""
    directory = os.getcwd()
    originals = [os.open(f"/proc/thread-self/ns/{name}", os.O_RDONLY) for name in ("mnt", "net")]
    try:
        check(libc.unshare(CLONE_NEWNS | CLONE_NEWNET), "unshare")
        mount("none", "/", flags=MS_REC | MS_PRIVATE)
        raise_loopback()
        yield
    finally:
        # A thread that shares its root directory with another cannot change mount namespace.
        check(libc.unshare(CLONE_FS), "unshare")
        for original in originals:
            check(libc.setns(original, 0), "setns")
            os.close(original)
        os.chdir(directory)
