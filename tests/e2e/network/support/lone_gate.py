"""Starts ambit-gate as enforcer/lib/formats/gate_start.h describes, with no filter before it."""

import collections
import concurrent.futures
import fcntl
import os
import socket
import struct
import subprocess

from harness import PATIENCE
from harness.namespaces import CLONE_NEWNET, check, libc, raise_loopback

from . import messages
from .network import tool

KINDS = "run lookup connect close inbound request limit lost".split()
CAUSES = """none no-rule denied guard unreadable interpreter wrong-name malformed private link-local
    budget exhausted unresolved unreachable timeout unseen arguments ambiguous untrusted
    unverified ech foreign-abi setid record-type""".split()
HEADER = struct.Struct("<IIIi16sIIQQQQQ")
Event = collections.namedtuple("Event", "kind cause strings port sent received count")


def parse_event(message):
    kind, cause, _, _, _, port, _, sent, received, count, _, _ = HEADER.unpack_from(message)
    strings = message[HEADER.size:].decode().split("\0")[:-1]
    return Event(KINDS[kind], CAUSES[cause], strings, port, sent, received, count)


def enter_new_network():
    check(libc.unshare(CLONE_NEWNET), "unshare")
    raise_loopback()
    for network in ("198.18.0.0/15", "192.0.2.0/24"):
        tool("ip", "address", "add", network, "dev", "lo")


class LoneGate:
    """Clients dial from a second namespace, in which every address on `port` leads to the gate."""

    def __init__(self, ambit, rules, port, settings=b"", wrapper=()):
        self.inside = concurrent.futures.ThreadPoolExecutor(1, initializer=enter_new_network)
        self.port = port
        self.dns = self.new_socket(socket.SOCK_DGRAM)
        self.dns.connect(("127.0.0.1", 53))
        resolver, listener = self.new_socket(socket.SOCK_DGRAM), self.new_socket()
        resolver.bind(("127.0.0.1", 53))
        listener.bind(("", port))
        listener.listen(4096)
        self.monitor, events = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.monitor.settimeout(PATIENCE)
        self.init, channel = socket.socketpair(type=socket.SOCK_SEQPACKET)
        bundle = open(ambit.compile(rules), "rb")
        options = open(ambit.file(ambit.outside / "settings", settings), "rb")
        given = [bundle, events, channel, options, resolver, listener]
        self.process = self.spawn(ambit, wrapper, given)

    @staticmethod
    def spawn(ambit, wrapper, given):
        high = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 100) for each in given]
        moves = " ".join(f"{target}<&{source}-" for target, source in enumerate(high, 3))
        command = [*wrapper, ambit.programs / "ambit-gate", "dns-udp", "steered"]
        shell = ["bash", "-c", f'exec "$@" {moves}', "bash"]
        process = ambit.spawn(*shell, *command, pass_fds=high, stdin=subprocess.DEVNULL)
        for each, copy in zip(given, high):
            each.close()
            os.close(copy)
        return process

    def new_socket(self, kind=socket.SOCK_STREAM):
        handle = self.inside.submit(socket.socket, socket.AF_INET, kind).result()
        handle.settimeout(PATIENCE)
        return handle

    def ask(self, name):
        self.dns.send(messages.query(*name.encode().split(b".")))
        return self.dns.recv(512)

    def stand_in(self, name):
        reply = self.ask(name)
        assert messages.summary(reply) == (0, 1)
        return socket.inet_ntoa(reply[-4:])

    def connect(self, address):
        handle = self.new_socket()
        handle.connect((address, self.port))
        return handle

    def end(self):
        """Tells the gate that the sandbox is gone, and returns all its events."""
        self.init.close()
        events = [parse_event(each) for each in iter(lambda: self.monitor.recv(1 << 15), b"")]
        self.result = self.process.finish()
        assert self.result.returncode == 0
        return events

    def close(self):
        self.inside.shutdown()
        for handle in (self.dns, self.monitor, self.init):
            handle.close()
