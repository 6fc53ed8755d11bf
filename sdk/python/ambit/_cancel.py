"""Lets the asyncio form interrupt a blocking call that runs in another thread."""

import contextlib
import contextvars
import threading
from collections.abc import Callable


class Cancelled(BaseException):
    """Unwinds the blocking call, as KeyboardInterrupt would."""


class Cancellation:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wake: Callable[[], None] | None = None
        self.requested = False

    def request(self) -> None:
        with self._lock:
            self.requested = True
            if self._wake is not None:
                self._wake()

    def waking(self, wake: Callable[[], None]) -> contextlib.ExitStack:
        """Within this context a request calls `wake`. The waiter must then call check()."""
        stack = contextlib.ExitStack()
        stack.callback(self._set_wake, None)
        self._set_wake(wake)
        return stack

    def _set_wake(self, wake: Callable[[], None] | None) -> None:
        with self._lock:
            self._wake = wake


current: contextvars.ContextVar[Cancellation | None] = contextvars.ContextVar(
    "ambit_cancellation", default=None)


def waking(wake: Callable[[], None]) -> contextlib.AbstractContextManager[object]:
    cancellation = current.get()
    if cancellation is None:
        return contextlib.nullcontext()
    return cancellation.waking(wake)


def check() -> None:
    cancellation = current.get()
    if cancellation is not None and cancellation.requested:
        raise Cancelled
