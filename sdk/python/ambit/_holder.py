"""Owns one sandbox of libambit, and keeps it from being released while a thread uses it."""

import ctypes
import errno
import json
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _library, _programs
from ._library import Word
from .errors import LaunchError, SandboxEnded

MESSAGES_SIZE = 1 << 14


class Holder:
    """`with holder as handle` lends the C object, or raises SandboxEnded."""

    _handle: int | None = None

    def __init__(self, file: Path, options: Sequence[Word], flags: int, timeout: float) -> None:
        self._c = _library.load()
        self._owner = os.getpid()
        self._lock = threading.Lock()
        self._idle = threading.Condition(self._lock)
        self._users = 0
        self._closing = False
        self._last_messages = ""
        self.status: int | None = None
        self._handle = self._c.ambit_hold(
            _library.encode(file), _library.words(options), bytes(_programs.directory()), flags,
            _library.milliseconds(timeout))
        if self._handle is None:
            raise LaunchError(_library.last_error())
        self.pid: int = self._c.ambit_holder(self._handle)

    def __enter__(self) -> int:
        if self.is_inherited():
            raise SandboxEnded("the sandbox belongs to the process that made it, before a fork")
        with self._lock:
            if self._closing or self._handle is None:
                raise SandboxEnded("the sandbox is closed")
            self._users += 1
            return self._handle

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._closing:
                self._idle.notify_all()

    def __del__(self) -> None:
        if self._handle is not None and not self.is_inherited():
            self.close()
            warnings.warn("a sandbox was never closed", ResourceWarning, source=self)

    def is_inherited(self) -> bool:
        return os.getpid() != self._owner

    def is_alive(self) -> bool:
        try:
            with self as handle:
                return bool(self._c.ambit_wait(handle, 0) < 0)
        except SandboxEnded:
            return False

    def messages(self) -> str:
        try:
            with self as handle:
                return self._read_messages(handle)
        except SandboxEnded:
            return self._last_messages

    def _read_messages(self, handle: int) -> str:
        text = ctypes.create_string_buffer(MESSAGES_SIZE)
        self._c.ambit_messages(handle, text, len(text))
        return _library.text(text.value).strip()

    def ended(self) -> SandboxEnded:
        """The holder says why it ended once it has cleaned up, which is worth a short wait."""
        with self as handle:
            self._c.ambit_wait(handle, 2000)
            why = self._read_messages(handle)
        return SandboxEnded(f"the sandbox has ended: {why}" if why else "the sandbox has ended")

    def hand_out(self, labels: Mapping[str, str]) -> bool:
        """Returns False if this one has ended or is out of date. After ValueError it stays warm."""
        pairs = _library.words(_library.pair(*label) for label in labels.items())
        with self as handle:
            if self._c.ambit_hand_out(handle, pairs) == 0:
                return True
            if ctypes.get_errno() == errno.EINVAL:
                raise ValueError(_library.last_error())
            return False

    def next_question(self) -> tuple[int, dict[str, Any]]:
        number = ctypes.c_uint64()
        with self as handle:
            while not (text := self._c.ambit_question(handle, number, _library.FOREVER)):
                if ctypes.get_errno() not in (errno.EINTR, errno.EAGAIN):
                    raise SandboxEnded(_library.last_error())
        try:
            return number.value, json.loads(ctypes.string_at(text))
        finally:
            self._c.ambit_free(text)

    def answer(self, number: int, answer: int) -> None:
        with self as handle:
            self._c.ambit_answer(handle, number, answer)

    def stop(self) -> None:
        """Does not wait, so that many sandboxes can end side by side."""
        if self.is_inherited():
            return
        with self._lock:
            if not self._closing:
                self._closing = True
                self._c.ambit_stop(self._handle)

    def close(self) -> None:
        """Stopping wakes every thread that is in the library, so the wait for them is short."""
        if self.is_inherited():
            return
        self.stop()
        with self._lock:
            self._idle.wait_for(lambda: self._users == 0)
            handle, self._handle = self._handle, None
            if handle is not None:
                try:
                    self._c.ambit_wait(handle, _library.FOREVER)
                    self._last_messages = self._read_messages(handle)
                finally:
                    self.status = self._c.ambit_close(handle)
