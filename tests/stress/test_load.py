"""Many launches with limits and egress, in a row and at once, leave nothing behind."""

import socket
import threading

import pytest

pytestmark = pytest.mark.modes("root", "rootless")

CALL = "read -r answer < /dev/tcp/127.0.0.1/$1 && echo $answer"


@pytest.fixture
def job(ambit, delegated):
    """Gives a function that starts one run, which asks a server of the test's for a line."""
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
