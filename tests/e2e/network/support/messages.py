"""DNS, TLS and HTTP messages, including those that no real client would send."""

import struct

RETRY_RANDOM = bytes.fromhex("cf21ad74e59a6111be1d8c021e65b891c2a211167abb8c5e079e09e2c8a8339c")
CHANGE_CIPHER = b"\x14\x03\x03\x00\x01\x01"


def vector(width, data):
    return len(data).to_bytes(width, "big") + data


def query(*labels, kind=1, number=7):
    name = b"".join(vector(1, label) for label in labels) + b"\0"
    return struct.pack(">6H", number, 0x100, 1, 0, 0, 0) + name + struct.pack(">2H", kind, 1)


def summary(reply):
    """A DNS reply's code, and its number of answers."""
    return reply[3] & 15, reply[7]


def extension(kind, data):
    return struct.pack(">H", kind) + vector(2, data)


def server_name(*names):
    return extension(0, vector(2, b"".join(b"\0" + vector(2, name) for name in names)))


def client_hello(*extensions, suites=1):
    start = b"\x03\x03" + bytes(32) + b"\0" + vector(2, b"\x13\x01" * suites) + b"\x01\x00"
    return b"\x01" + vector(3, start + vector(2, b"".join(extensions)))


def server_hello(random):
    return b"\x02" + vector(3, b"\x03\x03" + random + b"\0\x13\x01\0\0\0")


def split(data, size):
    return [data[start:][:size] for start in range(0, len(data), size)]


def records(message, size=1 << 14, kind=22):
    return b"".join(bytes([kind, 3, 3]) + vector(2, piece) for piece in split(message, size))


def hello(name):
    return records(client_hello(server_name(name)))


def request(*headers, line="GET / HTTP/1.1", host="good.test", body=""):
    return "\r\n".join([line, *([f"Host: {host}"] if host else []), *headers, "", body]).encode()
