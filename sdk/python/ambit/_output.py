"""Collects one output stream of a command, in bounded memory."""

import codecs
from collections.abc import Callable
from inspect import iscoroutinefunction

TextCallback = Callable[[str], object]
DEFAULT_MAX_OUTPUT = 1 << 20


class Output:
    """Keeps the start and the end, since an error is at one or the other. `callback` gets all."""

    def __init__(self, most: int, callback: TextCallback | None = None) -> None:
        if not isinstance(most, int):
            raise TypeError("max_output must be a whole number of bytes")
        if most < 0:
            raise ValueError("max_output must not be negative")
        if callback is not None and (not callable(callback) or iscoroutinefunction(callback)):
            raise TypeError("a callback must be a plain function, except in ambit.aio")
        self._most = most
        self._start, self._end = bytearray(), bytearray()
        self._callback = callback
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace") if callback else None
        self.omitted = 0

    def write(self, data: bytes) -> None:
        """A bytearray drops its first bytes without moving the rest, so a flood stays cheap."""
        room = self._most // 2 - len(self._start)
        self._start += data[:room]
        self._end += data[room:]
        excess = len(self._end) - (self._most - self._most // 2)
        if excess > 0:
            del self._end[:excess]
            self.omitted += excess
        self._pass_on(data, final=False)

    def kept(self) -> bytes:
        gap = b"\n[%d bytes omitted]\n" % self.omitted if self.omitted else b""
        return bytes(self._start) + gap + bytes(self._end)

    def finish(self) -> bytes:
        self._pass_on(b"", final=True)
        return self.kept()

    def _pass_on(self, data: bytes, final: bool) -> None:
        if self._decoder and self._callback and (text := self._decoder.decode(data, final)):
            self._callback(text)
