"""A half-closed connection outlasts the minute after which a connection tracker would forget it."""

import time

from e2e.network.support.network import PUBLIC
from harness import PATIENCE
from harness.checks import PYTHON

QUIET_SECONDS = 65
ASK = f"""
import socket
handle = socket.create_connection(("good.test", 7), timeout={QUIET_SECONDS + PATIENCE})
handle.sendall(b"question")
handle.shutdown(socket.SHUT_WR)
print(handle.makefile().read())
"""


def answer_late(peer):
    peer.read_to_end()
    time.sleep(QUIET_SECONDS)
    peer.socket.sendall(b"answer to the " + peer.data)


def test_a_late_answer_arrives(ambit, network):
    network.serve(PUBLIC, 7, answer_late)
    process = ambit.start(PYTHON + "connect good.test:7", "python3", "-c", ASK)
    output, errors = process.communicate(timeout=QUIET_SECONDS + 2 * PATIENCE)
    assert (output, errors) == ("answer to the question\n", "")
