"""Small servers on threads of the test. Each keeps what it was sent."""

import contextlib
import http.server
import socket
import threading

from harness.waiting import wait_until


class Peer:
    """One accepted connection. `data` is all that has been read from it."""

    def __init__(self, handle):
        self.socket = handle
        self.data = b""
        self.ended = False

    def read(self):
        chunk = self.socket.recv(1 << 20)
        self.data += chunk
        return chunk

    def read_until(self, marker):
        while marker not in self.data and self.read():
            pass

    def read_to_end(self):
        while self.read():
            pass


class Server:
    def __init__(self, address, port, serve):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.listener = socket.create_server((address, port), family=family, backlog=1024)
        self.serve = serve
        self.peers = []
        threading.Thread(target=self.accept_all, daemon=True).start()

    def accept_all(self):
        with contextlib.suppress(OSError):
            while True:
                peer = Peer(self.listener.accept()[0])
                self.peers.append(peer)
                threading.Thread(target=self.attend, args=(peer,), daemon=True).start()

    def attend(self, peer):
        with contextlib.suppress(OSError), peer.socket:
            self.serve(peer)
        peer.ended = True

    def received(self, count=1):
        """What each connection sent, once at least `count` have come and all have ended."""
        wait_until(
            lambda: len(self.peers) >= count and all(peer.ended for peer in self.peers),
            "the server's connections end",
        )
        return [peer.data for peer in self.peers]

    def close(self):
        for handle in (self.listener, *(peer.socket for peer in self.peers)):
            with contextlib.suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def echo(peer):
    while chunk := peer.read():
        peer.socket.sendall(chunk)


def count(peer):
    """Answers only after the client's half-close, with the number of bytes."""
    peer.read_to_end()
    peer.socket.sendall(b"%d" % len(peer.data))


def says(*replies):
    """Speaks first, and then listens."""

    def serve(peer):
        peer.socket.sendall(b"".join(replies))
        peer.read_to_end()

    return serve


def website(directory, context=None):
    """Serves files over HTTP/1.1, and over TLS if there is a context."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def log_message(self, *arguments):
            pass

    def serve(peer):
        handle = context.wrap_socket(peer.socket, server_side=True) if context else peer.socket
        with handle:
            Handler(handle, ("", 0), None, directory=directory)

    return serve
