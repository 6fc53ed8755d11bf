"""Collects one output stream of a command, in bounded memory."""

import codecs
from collections.abc import Callable

TextCallback = Callable[[str], object]
DEFAULT_MAX_OUTPUT = 1 << 20


class Output:
    """Keeps the start and the end, since an error is at one or the other. `callback` gets all."""

    def __init__(self, most: int, callback: TextCallback | None = None) -> None:
        if most < 0:
            raise ValueError("max_output must not be negative")
        self._most = most
        self._kept = bytearray()
        self._callback = callback
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace") if callback else None
        self.omitted = 0

    def write(self, data: bytes) -> None:
        self._kept += data
        excess = len(self._kept) - self._most
        if excess > 0:
            middle = self._most // 2
            del self._kept[middle:middle + excess]
            self.omitted += excess
        self._pass_on(data, final=False)

    def kept(self) -> bytes:
        kept, middle = bytes(self._kept), self._most // 2
        if not self.omitted:
            return kept
        return b"%s\n[%d bytes omitted]\n%s" % (kept[:middle], self.omitted, kept[middle:])

    def finish(self) -> bytes:
        self._pass_on(b"", final=True)
        return self.kept()

    def _pass_on(self, data: bytes, final: bool) -> None:
        if self._decoder and self._callback and (text := self._decoder.decode(data, final)):
            self._callback(text)
