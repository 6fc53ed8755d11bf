"""What the workload sent before it exited arrives, or its loss is reported."""

import json
import signal
import threading
import time

import pytest

from harness import PATIENCE
from harness.waiting import wait_until

from .support.inspected import start_tls
from .support.network import OTHER, PUBLIC
from .support.sandbox import BASE

pytestmark = pytest.mark.modes("root", "rootless")

LOST = "Data that the command had sent was lost"

# Sends until nothing more fits on the way, so that the gate is left holding some of it.
FILL = """
import contextlib, os, socket, ssl, sys
handle, sent = socket.create_connection(("good.test", 443)), 0
if "SSL_CERT_FILE" in os.environ:
    handle = ssl.create_default_context().wrap_socket(handle, server_hostname="good.test")
    handle.sendall(b"PUT / HTTP/1.1\\r\\nHost: good.test\\r\\nContent-Length: 99999999\\r\\n\\r\\n")
handle.settimeout(0.3)
with contextlib.suppress(TimeoutError):
    while True:
        sent += handle.send(b"#" * 4096)
print(sent, flush=True)
"""
RULES = {"tcp": "connect good.test tcp", "inspected": "request PUT https://good.test/"}


def serve(network, kind, attend):
    return start_tls(network, attend) if kind == "inspected" else network.serve(PUBLIC, 443, attend)


def fill(ambit, rules, **keywords):
    """Returns the run and how much it sent, once the command has exited."""
    process = ambit.start(BASE + rules, "python3", "-c", FILL, **keywords)
    sent = int(process.read_line())
    wait_until(lambda: not any(map(is_workload, ambit.cgroup.processes())), "the command exits")
    return process, sent


def is_workload(pid):
    try:
        with open(f"/proc/{pid}/comm") as name:
            return name.read().startswith("python")
    except OSError:
        return False


@pytest.fixture
def released():
    event = threading.Event()
    yield event
    event.set()


def test_a_slow_server_gets_everything(ambit, network, released):
    """The two kinds share one wait, which is longer than an idle connection is kept."""
    def attend(peer):
        released.wait(PATIENCE)
        peer.read_to_end()

    servers = [network.serve(PUBLIC, 443, attend), start_tls(network, attend, OTHER)]
    runs = [fill(ambit, RULES["tcp"])]
    with open("/etc/hosts", "w") as hosts:
        hosts.write(f"{OTHER} good.test\n")
    runs.append(fill(ambit, RULES["inspected"]))
    time.sleep(5.5)
    released.set()
    for (process, sent), server in zip(runs, servers):
        result = process.finish()
        assert (result.returncode, result.stderr) == (0, "")
        assert server.received()[0].count(b"#") >= sent > 0


@pytest.mark.parametrize("kind, end", [("tcp", "limit"), ("inspected", "signal")])
def test_the_time_limit_or_a_signal_ends_the_wait(ambit, network, released, kind, end):
    serve(network, kind, lambda peer: released.wait(PATIENCE))
    log = ambit.outside / "audit.jsonl"
    limit = "\nlimit time 3s" if end == "limit" else ""
    process, _ = fill(ambit, RULES[kind] + limit, options=["--audit", log])

    def has_ended():
        if end == "signal":
            process.send_signal(signal.SIGTERM)
        return process.poll() is not None or any("unsent" in line for line in log.open())

    wait_until(has_ended, "the gate gives up")
    said = process.finish().stderr
    assert "a limit or a signal ended the run" in said and LOST in said
    (record,) = [each for each in map(json.loads, log.open()) if "unsent" in each]
    assert (record["name"], record["cause"]) == ("good.test", "timeout") and record["unsent"] > 0
    shown = ambit.spawn(ambit.programs / "ambit", "log", log).finish().stdout
    assert LOST.lower() in shown


@pytest.mark.parametrize("kind", RULES)
def test_a_server_that_hangs_up_meanwhile_is_reported(ambit, network, released, kind):
    serve(network, kind, lambda peer: released.wait(PATIENCE))
    process, _ = fill(ambit, RULES[kind])
    time.sleep(0.3)  # Nothing shows from outside that the gate has heard of the exit.
    released.set()
    result = process.finish()
    assert result.returncode == 0 and "hung up" in result.stderr and LOST in result.stderr


def test_sending_to_nobody_is_reported(ambit, network):
    """Outside, `connect` would have failed. The lookup is held up until the bytes are sent."""
    with open("/etc/resolv.conf", "w") as settings:
        settings.write("nameserver 127.0.0.1\noptions timeout:1 attempts:1\n")
    network.datagram_socket("127.0.0.1", 53)
    code = 'import socket; socket.create_connection(("far.test", 7)).sendall(b"x")'
    result = ambit.python(BASE + "connect far.test:7", code)
    assert result.returncode == 0 and "resolver gave no answer" in result.stderr
    assert LOST in result.stderr
