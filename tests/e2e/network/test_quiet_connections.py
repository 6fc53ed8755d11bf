"""Rootless, the kernel's connection tracker must remember a connection for as long as it lives."""

from pathlib import Path

import pytest

from .support.network import PUBLIC

pytestmark = pytest.mark.modes("rootless")

SETTINGS = Path("/proc/sys/net/netfilter")
HALF_CLOSE = """
import socket
handle = socket.create_connection(("good.test", 7))
handle.sendall(b"question")
handle.shutdown(socket.SHUT_WR)
print(handle.recv(1).decode())
for state in "established fin_wait close_wait last_ack unacknowledged max_retrans".split():
    print(open(f"/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_{state}").read().strip())
"""


def test_no_state_of_a_live_connection_is_forgotten_within_weeks(ambit, network):
    def timeouts_outside():
        return {path: path.read_text() for path in SETTINGS.glob("nf_conntrack_tcp_timeout_*")}

    network.serve(PUBLIC, 7)
    before = timeouts_outside()
    result = ambit.python("use std/base, std/python\nconnect good.test:7", HALF_CLOSE)
    answer, *timeouts = result.stdout.split()
    assert (answer, len(timeouts), result.stderr) == ("q", 6, "")
    assert min(map(int, timeouts)) > 14 * 24 * 3600
    assert before.items() <= timeouts_outside().items()
