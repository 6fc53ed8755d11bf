"""Owns one command of libambit: feeds its input, reads its output, and words its outcome."""

import ctypes
import dataclasses
import errno
import os
import select
import signal
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _cancel, _library
from ._holder import Holder
from ._input import CHUNK, Feed, Input
from ._library import CallHandle, Word
from ._output import Output
from .errors import AmbitError, LaunchError
from .results import Refusal, Result

Buffer = ctypes.c_char * CHUNK

Command = str | Sequence[Word]
Sink = Callable[[bytes], object]


def describe(command: Command, env: Mapping[str, Word] | None, cwd: Word | None,
             has_input: bool, timeout: float | None) -> _library.Command:
    arguments = ["sh", "-c", command] if isinstance(command, str) else command
    if not arguments or isinstance(arguments, (bytes, os.PathLike)):
        raise ValueError("a command is a line for the shell, or a list of at least one word")
    _library.check_timeout(timeout)
    return _library.Command(
        _library.words(arguments),
        _library.words(_library.pair(*variable) for variable in env.items()) if env else None,
        None if cwd is None else _library.encode(cwd),
        _library.INPUT if has_input else 0, _library.milliseconds(timeout))


def result_of(outcome: Any, stdout: Output, stderr: Output) -> Result:
    refusals = tuple(
        Refusal(_library.text(refusal.text), refusal.rule and _library.text(refusal.rule))
        for refusal in outcome.refusals[:outcome.refusal_count])
    timed_out = outcome.end == _library.TIMED_OUT
    return Result(
        status=None if timed_out else outcome.status, timed_out=timed_out,
        stdout_bytes=stdout.finish(), stderr_bytes=stderr.finish(),
        truncated=bool(stdout.omitted or stderr.omitted),
        limit=outcome.limit and _library.text(outcome.limit),
        sandbox_ended=bool(outcome.sandbox_ended), refusals=refusals,
        messages=(*(refusal.text for refusal in refusals),
                  *_library.text(outcome.message).splitlines()))


class LateStart(LaunchError):
    """The command's time ran out before the sandbox had started it."""


class Call:
    """One thread pumps and releases. Any thread may signal, kill, or write.

    The library refuses a handle that is None, so those three do nothing after the release.
    """

    def __init__(self, holder: Holder, command: _library.Command) -> None:
        self._c = _library.load()
        self.holder = holder  # The sandbox is not collected while it has a command.
        self._writing = threading.Lock()
        self._feed: Feed | None = None
        self._unsent = b""
        self._ends_input = True
        self.ended = False
        _cancel.check()
        self._handle: CallHandle | None = self._c.ambit_start(holder.handle(), command)
        if not self._handle and ctypes.get_errno() == errno.ESRCH:
            raise holder.ended()
        if not self._handle:
            is_late = ctypes.get_errno() == errno.ETIMEDOUT
            raise (LateStart if is_late else LaunchError)(_library.last_error())
        if command.flags & _library.INPUT:
            calls_with_input.add(self)

    def release(self) -> None:
        """Kills the command if it still runs."""
        self._handle = None
        calls_with_input.discard(self)  # The set's own finalizer would drop an interrupt.

    def signal(self, number: int) -> None:
        if not 0 < number < signal.NSIG:
            raise ValueError(f"{number} is not a signal")
        self._c.ambit_signal(self._handle, number)

    def kill(self) -> None:
        self._c.ambit_kill(self._handle)

    def end_input(self) -> None:
        with self._writing:
            self._c.ambit_end_input(self._handle)

    def leave_input_to_parent(self) -> None:
        """After a fork. A thread that held the lock may have left the descriptors half closed."""
        if not self._writing.locked():
            self.end_input()

    def write(self, data: bytes) -> int:
        """Returns how much fitted."""
        with self._writing:
            written: int = self._c.ambit_write(self._handle, data, len(data))
        if written < 0 and ctypes.get_errno() != errno.EAGAIN:
            raise BrokenPipeError(errno.EPIPE, "the command takes no more input")
        return max(written, 0)

    def await_room(self, seconds: float) -> None:
        """Waits on a copy of the descriptor, since another thread may end the input."""
        with self._writing:
            handle = self._handle
            descriptor = self._c.ambit_write_descriptor(handle)
            copy = os.dup(descriptor) if descriptor >= 0 else None
            del handle
        if copy is None:
            return
        try:
            poll = select.poll()
            poll.register(copy, select.POLLOUT)
            poll.poll(_library.milliseconds(seconds))
        finally:
            os.close(copy)

    def feed(self, feed: Feed, *, then_end: bool = True) -> None:
        """Has pump() send this as the command takes it."""
        self._feed, self._unsent, self._ends_input = feed, b"", then_end

    def _send_some(self, feed: Feed) -> None:
        piece = self._unsent or feed.take()
        if piece:
            self._unsent = piece[self.write(piece):]
        elif piece is not None:
            self._feed = None
            if self._ends_input:
                self.end_input()

    def _exchange_input(self, feed: Feed, wait_ms: int) -> None:
        """Waits until there is output to read, or some input has been sent."""
        output = self._c.ambit_read_descriptor(self._handle)
        if output < 0:
            raise AmbitError(_library.last_error())
        if self._unsent or feed.descriptor is None:
            descriptor, event = self._c.ambit_write_descriptor(self._handle), select.POLLOUT
        else:
            descriptor, event = feed.descriptor, select.POLLIN
        poll = select.poll()
        poll.register(output, select.POLLIN)
        poll.register(descriptor, event)
        if descriptor in dict(poll.poll(wait_ms)):
            self._send_some(feed)

    def pump(self, stdout: Sink, stderr: Sink, timeout: float | None = None,
             until: Callable[[], bool] = lambda: False) -> bool:
        """Runs until the command has ended or `until` holds. Returns False after `timeout`."""
        deadline = _cancel.deadline_after(timeout)
        buffer, stream = Buffer(), ctypes.c_int()
        with _cancel.waking(self.kill):
            _cancel.check()
            while not self.ended and not until():
                wait_ms = _library.milliseconds(_cancel.step(deadline - time.monotonic()))
                if wait_ms == 0:
                    return False
                if self._feed is not None:
                    self._exchange_input(self._feed, wait_ms)
                    wait_ms = 0
                size = self._c.ambit_read(self._handle, stream, buffer, CHUNK, wait_ms)
                if size > 0:
                    (stdout if stream.value == 1 else stderr)(ctypes.string_at(buffer, size))
                elif size == 0:
                    self.ended = True
                elif ctypes.get_errno() not in (errno.EAGAIN, errno.EINTR):
                    raise AmbitError(_library.last_error())
            _cancel.check()
        return True

    def result(self, stdout: Output, stderr: Output) -> Result:
        """While the command runs, it has status 0 and what was refused since the last time."""
        if self.ended:
            return result_of(self._c.ambit_outcome(self._handle).contents, stdout, stderr)
        outcome = self._c.ambit_explain(self._handle)
        if not outcome:
            raise AmbitError(_library.last_error())
        return dataclasses.replace(result_of(outcome.contents, stdout, stderr), status=0)


calls_with_input: "weakref.WeakSet[Call]" = weakref.WeakSet()


def leave_inputs_to_parent() -> None:
    """A child that kept a copy, as one of `multiprocessing` would, keeps the input from ending."""
    for call in calls_with_input:
        call.leave_input_to_parent()


os.register_at_fork(after_in_child=leave_inputs_to_parent)


def run(holder: Holder, command: _library.Command, stdin: Input | None, stdout: Output,
        stderr: Output, sink: Sink | None = None) -> Result:
    """Standard output goes to `sink` if there is one. Any exception kills the command."""
    feed = None if stdin is None else Feed(stdin)
    try:
        call = Call(holder, command)
    except LateStart as error:
        return Result(status=None, timed_out=True, stdout_bytes=b"", stderr_bytes=b"",
                      messages=(str(error),))
    try:
        if feed is not None:
            call.feed(feed)
        call.pump(sink or stdout.write, stderr.write)
        return call.result(stdout, stderr)
    finally:
        call.release()
