"""Lets a signal, or the asyncio form from another thread, interrupt a blocking call."""

import contextlib
import contextvars
import math
import threading
import time
from collections.abc import Callable

SIGNAL_CHECK_SECONDS = 0.1
LONGEST_STEP_SECONDS = 3600.0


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


def step(seconds: float) -> float:
    """How much of a wait this thread may spend in one blocking call.

    Python runs signal handlers in the main thread, between such calls. A signal does not end one
    if it came just before, or went to another thread.
    """
    is_main = threading.get_ident() == threading.main_thread().ident
    return min(seconds, SIGNAL_CHECK_SECONDS if is_main else LONGEST_STEP_SECONDS)


def deadline_after(seconds: float | None) -> float:
    return math.inf if seconds is None else time.monotonic() + seconds


def wait_for(condition: threading.Condition, holds: Callable[[], bool], deadline: float) -> bool:
    """Returns False at `deadline`. The caller holds the condition's lock."""
    check()
    while not holds():
        if not (left := deadline - time.monotonic()) > 0:  # This also ends a wait of NaN.
            return False
        condition.wait(step(left))
        check()
    return True
