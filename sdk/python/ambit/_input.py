"""Gives a command's standard input piece by piece, from bytes, text or a file."""

import io
import socket
from typing import IO

CHUNK = 1 << 16

Input = bytes | str | IO[bytes]


class Feed:
    """Where a read could block, as from a pipe, wait until `descriptor` is readable."""

    def __init__(self, source: Input) -> None:
        data = source.encode() if isinstance(source, str) else source
        file = io.BytesIO(data) if isinstance(data, (bytes, bytearray, memoryview)) else data
        if not hasattr(file, "read") or isinstance(file.read(0), str):
            raise TypeError("standard input takes bytes, text, or a file in binary mode")
        is_plain = isinstance(getattr(file, "raw", file), (io.FileIO, socket.SocketIO))
        self.descriptor = file.fileno() if is_plain else None
        self._read = getattr(file, "read1", file.read) if is_plain else file.read

    def take(self) -> bytes | None:
        """Returns nothing at the end, and None if nothing has come yet."""
        piece: bytes | None = self._read(CHUNK)
        return piece
