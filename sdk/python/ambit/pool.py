"""Keeps sandboxes launched and waiting, and hands each one out once."""

import collections
import contextlib
import ctypes
import os
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from . import _cancel, _launch, _library
from ._launch import Launched, StrPath
from ._library import Word
from .asking import AskCallback
from .errors import LaunchError, PoolBusy, PoolClosed
from .sandbox import DEFAULT_LAUNCH_TIMEOUT, Sandbox

CLONE_FS = 0x200
SWEEP_SECONDS = 1.0
# A launch would compete with the new user's first command, and a pool that was full is in no hurry.
REFILL_DELAY_SECONDS = 0.005
FIRST_RETRY_SECONDS = 0.05
LAST_RETRY_SECONDS = 5.0
# A workspace whose wildcard matches never hold still would otherwise keep a caller for ever.
MOST_STALE_LAUNCHES = 8


@dataclass(frozen=True)
class PoolStats:
    warm: int
    waiting: int
    handed_out: int
    dropped: int
    """Warm sandboxes that had ended, or whose wildcard matches were out of date."""


class Waiter:
    """A caller's place in the queue. The pool's lock guards it."""

    def __init__(self, lock: threading.Lock) -> None:
        self.served = threading.Condition(lock)
        self.result: Launched | Exception | None = None


class Pool:
    """Keeps `size` warm sandboxes, and launches another in the background for each that it gives.

    It launches the first before it returns, so a bad policy raises LaunchError here. The other
    settings are those of Sandbox.
    """

    def __init__(self, policy: StrPath, *, size: int = 4, max_waiters: int = 64,
                 params: Mapping[str, StrPath] | None = None, env: Mapping[str, Word] | None = None,
                 audit: StrPath | None = None, changes: bool = False,
                 ask: AskCallback | None = None, own_user: bool = False,
                 options: Sequence[Word] = (),
                 launch_timeout: float | None = DEFAULT_LAUNCH_TIMEOUT) -> None:
        if not isinstance(size, int) or not isinstance(max_waiters, int):
            raise TypeError("size and max_waiters must be whole numbers")
        if size < 1 or max_waiters < 0:
            raise ValueError("size must be at least 1, and max_waiters at least 0")
        if not isinstance(changes, bool):
            raise TypeError("a pool's sandboxes cannot share a changes directory; pass True")
        self._settings = _launch.settings(policy, params, env, audit, changes, ask, own_user,
                                          options, launch_timeout)
        self._size, self._max_waiters = size, max_waiters
        self._owner = os.getpid()
        self._lock = threading.Lock()
        self._wanted = threading.Condition(self._lock)
        self._filled = threading.Condition(self._lock)
        self._waiters: collections.deque[Waiter] = collections.deque()
        self._launching = self._handed_out = self._dropped = 0
        self._failure: Exception | None = None
        self._retry_seconds = self._refill_at = self._sweep_at = 0.0
        self._closed = False
        self._closing = _cancel.Cancellation()  # ends the launches that are under way
        self._directory = os.stat(".")
        self._warm = collections.deque([self._launch()])
        # A launch waits for the kernel for part of its time, so more threads than cores help.
        count = min(size, 2 * len(os.sched_getaffinity(0)))
        self._threads: list[threading.Thread] = []
        try:
            for _ in range(count):
                self._start_thread()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def sandbox(self, *, labels: Mapping[str, str] | None = None,
                timeout: float | None = None) -> Sandbox:
        """A sandbox that nobody has used, for the caller to close. Its clocks start now.

        Callers are served in the order in which they came. PoolBusy means that `max_waiters`
        others were waiting, or that `timeout` seconds have passed.
        """
        deadline = _cancel.deadline_after(timeout)
        labels = labels or {}
        for attempt in range(self._size + MOST_STALE_LAUNCHES):
            launched = self._take(deadline, keeps_place=attempt > 0)
            try:
                is_fit = launched.holder.hand_out(self._settings.for_the_log(labels))
            except (TypeError, ValueError):
                self._offer(launched)
                raise
            except BaseException:
                launched.holder.close()
                raise
            with self._lock:
                self._handed_out += is_fit
                self._dropped += not is_fit
                self._wanted.notify()
            if is_fit:
                return Sandbox._of(self._settings, launched, labels)
            why = _library.last_error()
            launched.holder.close()
        raise LaunchError(f"no sandbox stayed fit to hand out: {why}")

    def wait_until_full(self, timeout: float | None = None) -> None:
        """Raises PoolBusy after `timeout` seconds, and LaunchError if a launch fails."""
        def is_full() -> bool:
            self._check_open()
            if self._failure is not None:
                raise LaunchError(str(self._failure))
            return len(self._warm) >= self._size

        self._check_open()
        with _cancel.waking(lambda: self._wake(self._filled)), self._lock:
            if not _cancel.wait_for(self._filled, is_full, _cancel.deadline_after(timeout)):
                raise PoolBusy(f"the pool is not full after {timeout} seconds")

    def stats(self) -> PoolStats:
        self._check_owner()
        with self._lock:
            return PoolStats(len(self._warm), len(self._waiters), self._handed_out, self._dropped)

    def close(self) -> None:
        """Ends the warm sandboxes and the launches. Those in use are their users' to close."""
        if os.getpid() != self._owner:
            return
        with self._lock:
            self._closed = True
            warm, self._warm = self._warm, collections.deque()
            while self._waiters:
                self._serve_first(PoolClosed("the pool is closed"))
            self._wanted.notify_all()
            self._filled.notify_all()
        self._closing.request()
        for launched in warm:
            launched.holder.stop()
        for launched in warm:
            launched.holder.close()
        for thread in self._threads:
            thread.join()

    def _check_owner(self) -> None:
        if os.getpid() != self._owner:
            raise PoolClosed("the pool belongs to the process that made it; make it after the fork")

    def _check_open(self) -> None:
        self._check_owner()
        if self._closed:
            raise PoolClosed("the pool is closed")

    def _wake(self, condition: threading.Condition) -> None:
        with self._lock:
            condition.notify_all()

    def _serve_first(self, result: Launched | Exception) -> None:
        waiter = self._waiters.popleft()
        waiter.result = result
        waiter.served.notify()

    def _take(self, deadline: float, keeps_place: bool) -> Launched:
        self._check_owner()  # After a fork, nobody would release the lock.
        with self._lock:
            self._check_open()
            if len(self._warm) >= self._size:
                self._refill_at = time.monotonic() + REFILL_DELAY_SECONDS
            if self._warm:
                return self._warm.popleft()
            if len(self._waiters) >= self._max_waiters and not keeps_place:
                raise PoolBusy(f"no sandbox is warm, and {len(self._waiters)} callers are waiting")
            waiter = Waiter(self._lock)
            (self._waiters.appendleft if keeps_place else self._waiters.append)(waiter)
            self._wanted.notify()
        try:
            return self._await_result(waiter, deadline)
        except BaseException:
            with self._lock, contextlib.suppress(ValueError):
                self._waiters.remove(waiter)
            if isinstance(waiter.result, Launched):
                self._offer(waiter.result)
            raise

    def _await_result(self, waiter: Waiter, deadline: float) -> Launched:
        with _cancel.waking(lambda: self._wake(waiter.served)), self._lock:
            _cancel.wait_for(waiter.served, lambda: waiter.result is not None, deadline)
            if isinstance(waiter.result, Launched):
                return waiter.result
            raise waiter.result or PoolBusy("no sandbox came in time")

    def _offer(self, launched: Launched, *, is_new: bool = False) -> None:
        with self._lock:
            if is_new:
                self._launching -= 1
                self._failure, self._retry_seconds, self._refill_at = None, 0, 0
                self._wanted.notify()
            if self._waiters:
                return self._serve_first(launched)
            if not self._closed:
                self._warm.append(launched)
                return self._filled.notify_all()
        launched.holder.close()

    def _note_failure(self, error: Exception) -> None:
        """Waiters hear why, since they could otherwise wait for ever. Launches go on, slowly."""
        with self._lock:
            self._launching -= 1
            self._failure = error
            self._retry_seconds = min(2 * self._retry_seconds or FIRST_RETRY_SECONDS,
                                      LAST_RETRY_SECONDS)
            self._refill_at = time.monotonic() + self._retry_seconds
            while len(self._waiters) > self._launching:
                self._serve_first(LaunchError(str(error)))
            self._filled.notify_all()

    def _start_thread(self) -> None:
        """Its working directory is its own, so that os.chdir() does not move `default cwd`."""
        def work() -> None:
            ctypes.CDLL(None).unshare(CLONE_FS)  # If this is refused, _launch() notices a move.
            ready.set()
            _cancel.current.set(self._closing)
            with contextlib.suppress(_cancel.Cancelled):
                self._refill()

        ready = threading.Event()
        thread = threading.Thread(target=work, name="ambit-pool", daemon=True)
        thread.start()
        self._threads.append(thread)
        ready.wait()

    def _launch(self) -> Launched:
        if not os.path.samestat(os.stat("."), self._directory):
            raise LaunchError("the working directory has changed since the pool was made")
        return self._settings.launch(_library.WARM)

    def _refill(self) -> None:
        while not self._closed:
            self._drop_ended()
            if self._claim_launch():
                try:
                    launched = self._launch()
                except Exception as error:
                    self._note_failure(error)
                else:
                    self._offer(launched, is_new=True)
                    del launched

    def _claim_launch(self) -> bool:
        """Returns False after a wait. A new waiter gets a try at once, even after failures."""
        with self._lock:
            if self._closed:
                return False
            pause = self._refill_at - time.monotonic()
            lacks = len(self._warm) + self._launching < self._size
            if len(self._waiters) > self._launching or (lacks and pause <= 0):
                self._launching += 1
                return True
            self._wanted.wait(min(pause, SWEEP_SECONDS) if lacks else SWEEP_SECONDS)
            return False

    def _drop_ended(self) -> None:
        with self._lock:
            if time.monotonic() < self._sweep_at:
                return
            self._sweep_at = time.monotonic() + SWEEP_SECONDS
            candidates = list(self._warm)
        for launched in candidates:
            if launched.holder.is_alive():
                continue
            with self._lock:
                if launched not in self._warm:
                    continue
                self._warm.remove(launched)
                self._dropped += 1
            launched.holder.close()
