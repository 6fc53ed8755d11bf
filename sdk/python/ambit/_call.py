"""Owns one command of libambit: feeds its input, reads its output, and words its outcome."""

import ctypes
import dataclasses
import errno
import functools
import os
import select
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

from . import _cancel, _library
from ._holder import Holder
from ._library import Word
from ._output import Output
from .errors import AmbitError, LaunchError
from .results import Refusal, Result

CHUNK = 1 << 16
Buffer = ctypes.c_char * CHUNK

Command = str | Sequence[Word]
Input = bytes | str | IO[bytes]
Sink = Callable[[bytes], object]


def chunks_of(source: Input) -> Iterator[bytes]:
    data = source.encode() if isinstance(source, str) else source
    if isinstance(data, (bytes, bytearray, memoryview)):
        return (bytes(data[start:start + CHUNK]) for start in range(0, len(data), CHUNK))
    if not isinstance(data.read(0), bytes):
        raise TypeError("a file for standard input must be open in binary mode")
    return iter(functools.partial(data.read, CHUNK), b"")


def describe(command: Command, env: Mapping[str, Word] | None, cwd: Word | None,
             has_input: bool, timeout: float | None) -> _library.Command:
    arguments = ["sh", "-c", command] if isinstance(command, str) else command
    if not arguments or isinstance(arguments, bytes):
        raise ValueError("a command is a line for the shell, or a list of at least one word")
    check_timeout(timeout)
    return _library.Command(
        _library.words(arguments),
        _library.words(_library.pair(*variable) for variable in env.items()) if env else None,
        None if cwd is None else _library.encode(cwd),
        _library.INPUT if has_input else 0, _library.milliseconds(timeout))


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not timeout > 0:
        raise ValueError("timeout must be more than 0 seconds, or None for no limit")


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
    """One thread pumps and releases. Any thread may signal, kill, or write."""

    _handle: int | None = None

    def __init__(self, holder: Holder, command: _library.Command) -> None:
        self._c = _library.load()
        self._holder = holder  # The sandbox is not collected while it has a command.
        self._lock = threading.Lock()
        self._input: Iterator[bytes] | None = None
        self._unsent = b""
        self._ends_input = True
        self.ended = False
        with holder as sandbox:
            self._handle = self._c.ambit_start(sandbox, command)
            number = ctypes.get_errno()
        if self._handle is None and number == errno.ESRCH:
            raise holder.ended()
        if self._handle is None:
            raise (LateStart if number == errno.ETIMEDOUT else LaunchError)(_library.last_error())

    def release(self) -> None:
        """Kills the command if it still runs."""
        with self._lock:
            handle, self._handle = self._handle, None
            if handle is not None:
                self._c.ambit_release(handle)

    def __del__(self) -> None:
        if self._handle is not None:
            self._c.ambit_release(self._handle)

    def signal(self, number: int) -> None:
        with self._lock:
            if self._handle is not None and self._c.ambit_signal(self._handle, number) < 0:
                if ctypes.get_errno() == errno.EINVAL:
                    raise ValueError(_library.last_error())

    def kill(self) -> None:
        with self._lock:
            if self._handle is not None:
                self._c.ambit_kill(self._handle)

    def end_input(self) -> None:
        with self._lock:
            if self._handle is not None:
                self._c.ambit_end_input(self._handle)

    def write(self, data: bytes) -> int:
        """Returns how much fitted."""
        with self._lock:
            if self._handle is not None:
                written: int = self._c.ambit_write(self._handle, data, len(data))
                if written >= 0 or ctypes.get_errno() == errno.EAGAIN:
                    return max(written, 0)
        raise BrokenPipeError(errno.EPIPE, "the command takes no more input")

    def await_room(self, seconds: float) -> None:
        """Waits on a copy of the descriptor, since another thread may release the call."""
        with self._lock:
            descriptor = self._c.ambit_write_descriptor(self._handle) if self._handle else -1
            if descriptor < 0:
                return
            copy = os.dup(descriptor)
        try:
            poll = select.poll()
            poll.register(copy, select.POLLOUT)
            poll.poll(_library.milliseconds(seconds))
        finally:
            os.close(copy)

    def feed(self, chunks: Iterator[bytes], *, then_end: bool = True) -> None:
        """Has pump() send these as the command takes them."""
        self._input, self._ends_input = chunks, then_end

    def _send_some(self, chunks: Iterator[bytes]) -> None:
        self._unsent = self._unsent or next(chunks, b"")
        try:
            if self._unsent:
                self._unsent = self._unsent[self.write(self._unsent):]
                return
        except BrokenPipeError:
            self._unsent = b""
        self._input = None
        if self._ends_input:
            self.end_input()

    def _exchange_input(self, chunks: Iterator[bytes], wait_ms: int) -> None:
        poll = select.poll()
        poll.register(self._c.ambit_read_descriptor(self._handle), select.POLLIN)
        descriptor = self._c.ambit_write_descriptor(self._handle)
        if descriptor >= 0:
            poll.register(descriptor, select.POLLOUT)
        if descriptor < 0 or descriptor in dict(poll.poll(wait_ms)):
            self._send_some(chunks)

    def pump(self, stdout: Sink, stderr: Sink, timeout: float | None = None,
             until: Callable[[], bool] = lambda: False) -> bool:
        """Runs until the command has ended or `until` holds. Returns False after `timeout`."""
        deadline = None if timeout is None else time.monotonic() + timeout
        buffer, stream = Buffer(), ctypes.c_int()
        with _cancel.waking(self.kill):
            _cancel.check()
            while not self.ended and not until():
                left = None if deadline is None else deadline - time.monotonic()
                wait_ms = _library.milliseconds(left)
                if wait_ms == 0:
                    return False
                if self._input is not None:
                    self._exchange_input(self._input, wait_ms)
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


def run(holder: Holder, command: _library.Command, stdin: Input | None, stdout: Output,
        stderr: Output, sink: Sink | None = None) -> Result:
    """Standard output goes to `sink` if there is one. Any exception kills the command."""
    chunks = None if stdin is None else chunks_of(stdin)
    try:
        call = Call(holder, command)
    except LateStart as error:
        return Result(status=None, timed_out=True, stdout_bytes=b"", stderr_bytes=b"",
                      messages=(str(error),))
    try:
        if chunks is not None:
            call.feed(chunks)
        call.pump(sink or stdout.write, stderr.write)
        return call.result(stdout, stderr)
    finally:
        call.release()
