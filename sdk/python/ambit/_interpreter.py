"""Talks to the interpreter behind `run_code`; _inside/kernel.py has the other side and the format.

The code shares that process, so it can forge or break a reply. That changes only its own result.
"""

import base64
import dataclasses
import json
import secrets
import signal
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from . import _call, _cancel, _inside, _library
from ._call import Call, Sink
from ._holder import Holder
from ._input import Feed
from ._output import Output
from .errors import AmbitError
from .results import CodeError, CodeResult, Result

INTERRUPT_GRACE_SECONDS = 1.0
TURN_CHECK_SECONDS = 0.05
LARGEST_REPLY = 32 << 20
LARGEST_PENDING = 1 << 17
LENGTH_SIZE = 2
NEVER_RAN = "the interpreter had ended before it got this code, so the code did not run"

T = TypeVar("T")


class Splitter:
    """Takes the frames out of one stream, and passes the rest on."""

    def __init__(self, marker: bytes, sink: Sink, pending: bytes) -> None:
        self._marker = marker
        self._sink = sink
        self.pending = b""
        self.reply = bytearray()
        self.done = False
        self.write(pending)

    def write(self, data: bytes) -> None:
        self.pending += data
        while not self.done and self._take_frame():
            pass
        if self.done and len(self.pending) > LARGEST_PENDING:  # The other stream may never end.
            self.flush()

    def flush(self) -> None:
        self._pass_on(len(self.pending))

    def _pass_on(self, size: int) -> None:
        text, self.pending = self.pending[:size], self.pending[size:]
        if text:
            self._sink(text)

    def _take_frame(self) -> bool:
        start = self.pending.find(self._marker)
        if start < 0:
            # The marker's first byte occurs nowhere else in it.
            last = self.pending.rfind(self._marker[:1], -len(self._marker))
            may_begin = last >= 0 and self._marker.startswith(self.pending[last:])
            self._pass_on(last if may_begin else len(self.pending))
            return False
        self._pass_on(start)
        body = len(self._marker) + LENGTH_SIZE
        end = body + int.from_bytes(self.pending[len(self._marker):body], "big")
        if len(self.pending) < end:
            return False
        if len(self.reply) <= LARGEST_REPLY:
            self.reply += self.pending[body:end]
        self.pending = self.pending[end:]
        self.done = end == body
        return True


def parse_reply(reply: bytes) -> dict[str, Any]:
    """Returns fields of a CodeResult, each of the type that it promises."""
    if len(reply) > LARGEST_REPLY:
        return unusable(f"the figures take more than {LARGEST_REPLY >> 20} MiB")
    try:
        fields = json.loads(reply)
        value, error = fields.get("value"), fields.get("error")
        if not all(isinstance(text, str) for text in (*(error or ()), value or "")):
            raise TypeError
        return {
            "value": None if value is None else valid_text(value),
            "error": None if error is None else CodeError(*map(valid_text, error)),
            "images": tuple(base64.b64decode(image) for image in fields.get("images", ())),
        }
    except (AttributeError, RecursionError, TypeError, ValueError):
        return unusable("the interpreter's reply is damaged")


def valid_text(text: str) -> str:
    """A lone surrogate would raise an exception wherever the caller encodes it."""
    return text.encode(errors="backslashreplace").decode()


def unusable(why: str) -> dict[str, Any]:
    return {"error": CodeError("ReplyError", why, f"ReplyError: {why}\n")}


def code_result(result: Result, **changes: Any) -> CodeResult:
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return CodeResult(**(fields | changes))


class Interpreter:
    """Starts with its first call, and again after it has ended. Calls take turns."""

    def __init__(self, holder: Holder) -> None:
        self._holder = holder
        self._turn = threading.RLock()
        self._user: int | None = None  # the thread whose turn it is
        self._call: Call | None = None
        self._interrupts = 0
        self._early = (b"", b"")  # what background threads printed after the last call

    def run(self, code: str, timeout: float | None, stdout: Output, stderr: Output) -> CodeResult:
        if not isinstance(code, str):
            raise TypeError("code must be text")
        _library.check_timeout(timeout)

        def converse() -> CodeResult:
            try:
                return self._converse(code, timeout, stdout, stderr)
            except BaseException:
                self._end()
                raise

        return self._in_turn(converse)

    def reset(self) -> None:
        self._in_turn(self._end)

    def release(self) -> None:
        """For a sandbox that has ended. A call that is under way will find that out by itself."""
        self._call = None

    def _in_turn(self, action: Callable[[], T]) -> T:
        """A KeyboardInterrupt can hide whether the lock was taken. An RLock knows its owner."""
        self._holder.handle()  # After a fork, nobody would give the turn up.
        thread = threading.get_ident()
        if self._user == thread:
            raise AmbitError("a callback of run_code cannot use the interpreter that it waits for")
        try:
            while not self._turn.acquire(timeout=TURN_CHECK_SECONDS):
                _cancel.check()
            self._user = thread
            return action()
        finally:
            if self._user == thread:
                self._user = None
            try:
                self._turn.release()
            except RuntimeError:
                pass

    def _end(self) -> None:
        call, self._call = self._call, None
        if call is not None:
            call.release()

    def _running(self) -> Call:
        if (call := self._call) is not None:
            call.result(Output(0), Output(0))  # Drops what other commands were refused.
            return call
        words = ["python3", "-u", "-c", _inside.source("kernel")]
        self._interrupts, self._early = 0, (b"", b"")
        call = self._call = Call(self._holder, _call.describe(words, None, None, True, None))
        return call

    def _converse(self, code: str, timeout: float | None, stdout: Output,
                  stderr: Output) -> CodeResult:
        call = self._running()
        marker = f"\0{secrets.token_hex(12)}"
        request = {"code": code.removeprefix("\ufeff"), "marker": marker,
                   "interrupts": self._interrupts}
        call.feed(Feed(json.dumps(request) + "\n"), then_end=False)
        out = Splitter(marker.encode(), stdout.write, self._early[0])
        err = Splitter(marker.encode(), stderr.write, self._early[1])

        def pump(seconds: float | None) -> bool:
            return call.pump(out.write, err.write, seconds, lambda: out.done and err.done)

        timed_out = not pump(timeout)
        if timed_out:
            self._interrupts += 1
            call.signal(signal.SIGINT)
            if not pump(INTERRUPT_GRACE_SECONDS):
                call.kill()
                call.pump(out.write, err.write)
        if call.ended:
            out.flush()
            err.flush()
            fields: dict[str, Any] = {"state_lost": True}
        else:
            self._early = (out.pending, err.pending)
            fields = parse_reply(bytes(out.reply))
            fields["status"] = 0 if fields["error"] is None else 1
        if timed_out:
            fields |= {"timed_out": True, "status": None}
        result = code_result(call.result(stdout, stderr), **fields)
        if call.ended:
            self._end()
        if call.ended and not out.reply and not timed_out:
            return dataclasses.replace(result, status=result.status or 1,
                                       messages=(*result.messages, NEVER_RAN))
        return result
