"""Bounded floods are contained and named, while a neighbouring sandbox finishes its work."""

import socket

import pytest

from harness.checks import PYTHON, assert_ends, assert_prints

FORKS = """
import os, time
for _ in range(9):
    try:
        os.fork()
    except BlockingIOError:
        pass
time.sleep(1)
os._exit(len([name for name in os.listdir("/proc") if name.isdigit()]) > 21)
"""
CONNECTIONS = """
import socket, sys
for _ in range(2000):
    try:
        socket.create_connection(("127.0.0.1", int(sys.argv[1]))).close()
    except ConnectionError:
        pass
"""
FILLER = "for _ in range(1024): open('/tmp/filler', 'ab', 0).write(bytes(1 << 20))"

FLOODS = {
    "forks": ("limit processes 20", FORKS, 0, "limit processes 20"),
    "memory": ("limit memory 64MiB", "b'x' * (1 << 30)", 137, "limit memory 64MiB"),
    "disk": ("scratch /tmp size 8MiB", FILLER, 1, "No space left"),
    "output": ("limit output 64KiB", "for _ in range(10 ** 6): print(10 ** 99)", 137, "output"),
    "connections": ("connect localhost:{port} total 10", CONNECTIONS, 0, "total 10"),
}


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_is_contained(ambit, delegated, flood):
    rule, code, status, name = FLOODS[flood]
    work = "print('up', flush=True); input(); print(sum(range(10 ** 6)))"
    neighbour = ambit.start(PYTHON + "limit memory 64MiB", "python3", "-c", work)
    assert neighbour.read_line() == "up"
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as server:
        port = server.getsockname()[1]
        flooding = ambit.start(PYTHON + rule.format(port=port), "python3", "-c", code, port)
        assert_prints(neighbour.finish("\n"), "499999500000\n")
        assert_ends(flooding.finish(), status, name)
    assert (ambit.cgroup.processes(), ambit.cgroup.children()) == (set(), [])
