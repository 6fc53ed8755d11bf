"""Ranges of `listen` ports, and `--port`, which moves them on the host."""

import json
import socket

import pytest

from harness import PATIENCE
from harness.checks import PYTHON, assert_refuses_to_start

# Answers each connection with argv[1] and the port that it came to.
SERVER = """
import select, socket, sys
servers = [socket.create_server(("127.0.0.1", int(port))) for port in sys.argv[2:]]
print("ready", flush=True)
while sys.stdin not in (ready := select.select([sys.stdin, *servers], [], [])[0]):
    with ready[0].accept()[0] as client:
        client.sendall(f"{sys.argv[1]} {client.getsockname()[1]}".encode())
"""


def serve(ambit, rule, name, ports, *options, **keywords):
    process = ambit.start(PYTHON + rule, "python3", "-c", SERVER, name, *ports, options=options,
                          **keywords)
    assert process.read_line() == "ready"
    return process


def fetch(port, address="127.0.0.1"):
    try:
        with socket.create_connection((address, port), PATIENCE) as client:
            return client.recv(100).decode()
    except ConnectionRefusedError:
        return None


def test_two_runs_each_serve_the_same_ports_inside(ambit):
    rule = "listen 3000-3002"
    serve(ambit, rule, "a", [3000, 3002, 3003])
    assert_refuses_to_start(ambit, rule, "port 3000", "--port 3000=PORT")
    serve(ambit, rule, "b", [3000, 3002], "--port", "3000-3002=4000-4002")
    third = serve(ambit, rule, "c", [3000, 3002], "--port", "3002=5000")
    assert [fetch(port) for port in (3000, 3002, 3003, 4000, 4002, 5000)] == [
        "a 3000", "a 3002", None, "b 3000", "b 3002", "c 3002"]
    assert fetch(5000, "::1") == "c 3002"
    assert "the host is using 2 of these ports, from 3000 on" in third.finish("").stderr


def test_ports_can_change_places_and_a_moved_one_is_free(ambit):
    serve(ambit, "listen 3000, 3001, 3002", "a", [3000, 3001, 3002],
          "--port=3000=3001", "--port=3001=3000", "--port=3002=4000")
    assert [fetch(port) for port in (3000, 3001, 3002, 4000)] == [
        "a 3001", "a 3000", None, "a 3002"]


@pytest.mark.modes("rootless")
def test_ps_shows_where_each_port_is(ambit):
    serve(ambit, "listen 3000-3002, 8000", "a", [3000], "--port=3001=4000", "--name=moved")
    listed = json.loads(ambit.spawn(ambit.programs / "ambit", "ps", "--json").finish().stdout)
    (run,) = listed["runs"]
    assert run["ports"] == [{"inside": 3001, "host": 4000}, {"inside": 8000, "host": 8000}]


def test_a_wide_range_needs_no_higher_limit_and_leaves_the_workloads_alone(ambit):
    wrapper = ["prlimit", "--nofile=1024:8192"]
    serve(ambit, "listen 3000-3999", "a", [3999], wrapper=wrapper)
    assert fetch(3999) == "a 3999"
    result = ambit.sh(PYTHON + "run sh\nlisten 5000", "ulimit -n", wrapper=wrapper)
    assert result.stdout == "1024\n"


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("rule, options, words", [
    ("", ["3000=4000"], "no `listen` rule"),
    ("listen 3000", ["3001=4000"], "no `listen` rule"),
    ("listen 3000", ["3000=4000", "3000=4001"], "twice"),
    ("listen 3000, 3001", ["3000=4000", "3001=4000"], "twice"),
    ("listen 3000, 3001", ["3000=3001"], "in use"),
    ("listen 3000-3001", ["3000-3001=4000"], "as many"),
    *(("listen 3000", [text], "INSIDE=HOST")
      for text in ("3000", "3000=", "3000=0", "3000=65536", "3000=+1", "3000=4000x", "3000-=1")),
])
def test_a_mapping_that_cannot_hold_stops_the_start(ambit, rule, options, words):
    assert_refuses_to_start(ambit, rule, words, options=[f"--port={each}" for each in options])
