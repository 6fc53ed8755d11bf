"""Runs inside the sandbox. Each line of input is a call, and each line of output its result.

A call that fails gives the name of its error, such as "EPERM", "ECONNRESET" or "EAI_NONAME".
"""

import ast
import contextlib
import errno
import http.client
import os
import socket
import ssl
import subprocess
import sys

LOOKUP_ERRORS = {getattr(socket, name): name for name in dir(socket) if name.startswith("EAI_")}
IPPROTO_MPTCP = 262
sockets = {}


def family_of(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def lookup(name):
    """Bytes keep Python's own IDNA codec out of the way."""
    return sorted({found[4][0] for found in socket.getaddrinfo(name.encode(), None)})


def read_to_end(handle):
    return b"".join(iter(lambda: handle.recv(1 << 16), b""))


def dial(host, port):
    """The gate may reset a connection before connect() returns; callers see the same error."""
    handle = socket.create_connection((host, port))
    handle.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return handle


def talk(host, port, *pieces):
    """Sends the pieces, half-closes, and returns all that comes back."""
    with dial(host, port) as handle:
        for piece in pieces:
            handle.sendall(piece)
        try:
            handle.shutdown(socket.SHUT_WR)
        except OSError:
            pass  # It has been reset, which the read will say.
        return read_to_end(handle)


def upload(host, port, size):
    return talk(host, port, bytes(size))


def download(host, port):
    return len(talk(host, port))


def connect(key, host, port):
    sockets[key] = dial(host, port)


def unconnected(key):
    sockets[key] = socket.socket()
    return sockets[key].fileno()


def send(key, data, flags=0):
    sockets[key].sendall(data, flags)


def receive(key, size):
    try:
        return sockets[key].recv(size, socket.MSG_WAITALL)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    data = b""  # gVisor refuses that flag.
    while len(data) < size and (more := sockets[key].recv(size - len(data))):
        data += more
    return data


def finish(key):
    sockets[key].shutdown(socket.SHUT_WR)
    return read_to_end(sockets[key])


def listen(key, host, port):
    sockets[key] = socket.create_server((host, port), family=family_of(host))


def accept(key, listener):
    sockets[key] = sockets[listener].accept()[0]


def https(host, claimed, authority, newest="TLSv1_3"):
    context = ssl.create_default_context(cafile=authority)
    context.check_hostname = False
    context.maximum_version = ssl.TLSVersion[newest]
    with context.wrap_socket(dial(host, 443), server_hostname=claimed) as handle:
        handle.sendall(f"GET /page HTTP/1.0\r\nHost: {host}\r\n\r\n".encode())
        return read_to_end(handle).partition(b"\r\n\r\n")[2]


def exchange(host, authority, message, size):
    """One message in TLS with the server itself, and the start of its answer."""
    context = ssl.create_default_context(cafile=authority)
    with context.wrap_socket(dial(host, 443), server_hostname=host) as handle:
        handle.sendall(message)
        return handle.makefile("rb").read(size)


def variable(name):
    return os.environ.get(name)


def dial_inspected(host, port, claimed=None):
    context = ssl.create_default_context(cafile=os.environ["NODE_EXTRA_CA_CERTS"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    handle = dial(host, port)
    return context.wrap_socket(handle, server_hostname=claimed or host, suppress_ragged_eofs=False)


def connect_inspected(key, host, port=443, claimed=None):
    sockets[key] = dial_inspected(host, port, claimed)


def receive_until(key, marker):
    """Without a marker, until the end, which is then named too."""
    data = b""
    try:
        while (marker is None or not data.endswith(marker)) and (byte := sockets[key].recv(1)):
            data += byte
    except OSError:
        return data, "cut"
    return (data, "closed") if marker is None else data


def close(key):
    sockets.pop(key).close()


def requests(host, port, *messages):
    """Sends each on one connection, and gives each response's status, headers and body."""
    replies = []
    with dial_inspected(host, port) as handle:
        for message in messages:
            handle.sendall(message)
            response = http.client.HTTPResponse(handle, method=message.split()[0].decode())
            response.begin()
            replies.append((response.status, dict(response.headers), response.read().decode()))
    return replies


def datagrams(host, port, *messages, answered=False, connected=False):
    with socket.socket(family_of(host), socket.SOCK_DGRAM) as handle:
        if connected:
            handle.connect((host, port))
        for message in messages:
            handle.send(message) if connected else handle.sendto(message, (host, port))
        return handle.recv(4096) if answered else None


def ping(host, kind):
    with socket.socket(socket.AF_INET, socket.SocketKind[kind], socket.IPPROTO_ICMP) as handle:
        handle.sendto(b"\x08\x00\xf7\xff\x00\x00\x00\x00", (host, 0))


def multipath(host, port):
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, IPPROTO_MPTCP) as handle:
        handle.connect((host, port))


def fast_open(host, port, data):
    with socket.socket() as handle:
        handle.sendto(data, socket.MSG_FASTOPEN, (host, port))
        return handle.recv(len(data), socket.MSG_WAITALL)


def unix_connect(path):
    with socket.socket(socket.AF_UNIX) as handle:
        handle.connect(path)


def unix_listen(key, path):
    sockets[key] = socket.create_server(path, family=socket.AF_UNIX)


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return result.returncode, result.stdout, result.stderr


def leave(status):
    sys.exit(status)


def forget(key):
    """Closes it, and has the kernel drop its remains after a second, not a minute."""
    sockets[key].setsockopt(socket.IPPROTO_TCP, socket.TCP_LINGER2, 1)
    close(key)


def half_close(key):
    sockets[key].shutdown(socket.SHUT_WR)


def flood(host, port, start, size, count):
    """Leaves connections in the middle of a message."""
    for _ in range(count):
        handle = sockets[object()] = dial(host, port)
        with contextlib.suppress(OSError):
            handle.sendall(start.ljust(size, b"x"))


def close_all():
    for key in list(sockets):
        close(key)


def handshake(host, protocols, authority=None):
    context = ssl.create_default_context(cafile=authority or os.environ["NODE_EXTRA_CA_CERTS"])
    context.set_alpn_protocols(protocols)
    with context.wrap_socket(dial(host, 443), server_hostname=host) as handle:
        return handle.selected_alpn_protocol()


def outcome(name, arguments, keywords):
    try:
        return globals()[name](*arguments, **keywords)
    except socket.gaierror as error:
        return LOOKUP_ERRORS[error.errno]
    except ssl.SSLError:
        return "TLS failure"
    except OSError as error:
        return errno.errorcode[error.errno]


if __name__ == "__main__":
    for line in sys.stdin:
        print(repr(outcome(*ast.literal_eval(line))), flush=True)
