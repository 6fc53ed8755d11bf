"""Many launches with limits and egress, in a row and at once, leave nothing behind."""

import ctypes
import os
import socket
import threading
from pathlib import Path

import pytest

from harness.waiting import wait_until

CALL = "read -r answer < /dev/tcp/127.0.0.1/$1 && echo $answer"


def ebpf_objects():
    """The ids of all eBPF programs and maps."""
    libbpf = ctypes.CDLL("libbpf.so.1")
    found = set()
    for kind in ("prog", "map"):
        last = ctypes.c_uint32(0)
        while getattr(libbpf, f"bpf_{kind}_get_next_id")(last.value, ctypes.byref(last)) == 0:
            found.add((kind, last.value))
    return found


@pytest.fixture
def job(ambit, delegated):
    """Gives a function that starts one run, which asks a server of the test's for a line."""
    objects, mounts = ebpf_objects(), Path("/proc/thread-self/mountinfo").read_text()
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as server:
        def serve():
            try:
                while True:
                    with server.accept()[0] as peer:
                        peer.sendall(b"served\n")
            except OSError:
                return

        threading.Thread(target=serve, daemon=True).start()
        port = server.getsockname()[1]
        bundle = ambit.compile(f"use std/base\nrun bash\nconnect localhost:{port}\n"
                               "limit memory 64MiB\nlimit processes 10")
        yield lambda before="": ambit.start(bundle, "bash", "-c", before + CALL, "bash", port)
        server.shutdown(socket.SHUT_RDWR)
    assert (ambit.cgroup.processes(), ambit.cgroup.children()) == (set(), [])
    assert Path("/proc/thread-self/mountinfo").read_text() == mounts
    left = ebpf_objects() - objects
    wait_until(lambda: not left & ebpf_objects(), "the kernel has freed the eBPF objects")


def test_a_thousand_in_a_row(job):
    for _ in range(1000):
        result = job().finish("")
        assert (result.returncode, result.stdout, result.stderr) == (0, "served\n", "")


def test_two_hundred_at_once(job):
    runs = [job("echo up; read -r go; ") for _ in range(200)]
    assert [run.read_line() for run in runs] == ["up"] * 200
    for run in runs:
        run.stdin.write("\n")
        run.stdin.flush()
    assert {(result.returncode, result.stdout) for result in (run.finish() for run in runs)} == {
        (0, "served\n")}


def test_a_long_run_gathers_no_descriptors(ambit, job):
    def descriptors():
        return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in ambit.cgroup.processes())

    calls = f"for ((i = 0; i < count; i++)); do {CALL}; /usr/bin/id; done &> /dev/null"
    run = job(f"while read -r count; do {calls}; echo done; done; ")

    def call(count):
        print(count, file=run.stdin, flush=True)
        assert run.read_line() == "done"

    call(20)
    early = descriptors()
    call(1000)
    wait_until(lambda: descriptors() <= early, "the descriptors are closed")
    assert run.finish("").stdout == "served\n"
