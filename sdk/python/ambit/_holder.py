"""Owns one sandbox of libambit, from its launch to its end."""

import ctypes
import errno
import json
import os
import time
import warnings
from collections.abc import Mapping
from typing import Any

from . import _cancel, _library
from ._library import SandboxHandle
from .errors import AmbitError, LaunchError, SandboxEnded

MESSAGES_SIZE = 1 << 14
LAUNCH_CHECK_MS = 50
EXIT_WAIT_MS = 2000


class Holder:
    """Needs no lock: the C object is freed when the last thread that uses it has returned.

    So handle() is passed straight to a function. A variable would keep the object for as long as a
    traceback keeps its frame.
    """

    _handle: SandboxHandle | None = None
    _is_ready = False

    def __init__(self, launch: _library.Launch, timeout: float | None) -> None:
        self._c = _library.load()
        self._owner = os.getpid()
        self._is_stopped = False
        self._last_messages = ""
        try:
            self._handle = self._c.ambit_hold(launch, 0)
            if not self._handle:
                raise LaunchError(_library.last_error())
            self._await_launch(timeout)
        except BaseException:
            self._handle = None
            raise
        self.pid: int = self._c.ambit_holder(self._handle)
        self._is_ready = True

    def _await_launch(self, timeout: float | None) -> None:
        """Waits in short steps, since Python handles no signal while the library waits."""
        began = time.monotonic()
        while self._c.ambit_ready(self._handle, LAUNCH_CHECK_MS) < 0:
            if ctypes.get_errno() != errno.EAGAIN:
                raise LaunchError(_library.last_error())
            _cancel.check()
            if timeout is not None and time.monotonic() - began >= timeout:
                raise LaunchError(f"the sandbox was not ready after launch_timeout={timeout} "
                                  "seconds")

    def __del__(self) -> None:
        if self._is_ready and not self._is_stopped and not self.is_inherited():
            warnings.warn("a sandbox was never closed", ResourceWarning, source=self)

    def is_inherited(self) -> bool:
        return os.getpid() != self._owner

    def check_owner(self) -> None:
        if self.is_inherited():
            raise SandboxEnded("the sandbox belongs to the process that made it, before a fork")

    def handle(self) -> SandboxHandle:
        self.check_owner()
        if not self._is_stopped and (handle := self._handle) is not None:
            return handle
        raise SandboxEnded("the sandbox is closed")

    def is_alive(self) -> bool:
        return (not self._is_stopped and self._c.ambit_wait(self._handle, 0) < 0
                and ctypes.get_errno() == errno.EAGAIN)

    def messages(self) -> str:
        text = ctypes.create_string_buffer(MESSAGES_SIZE)
        self._c.ambit_messages(self._handle, text, len(text))
        return _library.text(text.value).strip() or self._last_messages

    def ended(self) -> SandboxEnded:
        """The holder says why it ended once it has cleaned up, which is worth a short wait."""
        self._c.ambit_wait(self.handle(), EXIT_WAIT_MS)
        why = self.messages()
        return SandboxEnded(f"the sandbox has ended: {why}" if why else "the sandbox has ended")

    def hand_out(self, labels: Mapping[str, str]) -> bool:
        """Returns False if this one has ended or is out of date. After ValueError it stays warm."""
        pairs = [_library.pair(*label) for label in labels.items()]
        if self._c.ambit_hand_out(self.handle(), _library.words(pairs) if pairs else None) == 0:
            return True
        if ctypes.get_errno() == errno.EINVAL:
            raise ValueError(_library.last_error())
        return False

    def next_question(self) -> tuple[int, dict[str, Any]]:
        """Raises AmbitError for one that has come but cannot be read, once it has said no to it."""
        number = ctypes.c_uint64()
        text = self._c.ambit_question(self.handle(), number, _library.FOREVER)
        if not text and ctypes.get_errno() == errno.ESRCH:
            raise SandboxEnded(_library.last_error())
        if not text:
            error = AmbitError(_library.last_error())
            self.answer(number.value, _library.NO)
            raise error
        try:
            return number.value, json.loads(ctypes.string_at(text))
        finally:
            self._c.ambit_free(text)

    def answer(self, number: int, answer: int) -> None:
        self._c.ambit_answer(self.handle(), number, answer)

    def stop(self) -> None:
        """Does not wait, so that many sandboxes can end side by side. In a fork it does nothing."""
        self._is_stopped = True
        self._c.ambit_stop(self._handle)

    def close(self) -> None:
        """Stopping wakes every thread that is in the library."""
        self.stop()
        self._c.ambit_wait(self._handle, _library.FOREVER)
        self._last_messages = self.messages()
        self._handle = None
