"""What a command or a piece of code gives back. All text in it is the workload's to choose."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["ok", "failed", "timeout", "limit", "refused"]


@dataclass(frozen=True)
class Refusal:
    """Something that the policy did not allow, and the rule that would, if there is one."""

    text: str
    rule: str | None
    """A command in a directory that the policy does not search needs two, on a line each."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """How a command ended. Only `status` and the streams are the command's own word."""

    status: int | None
    """As a shell gives it, so 128 + N after signal N. None after a timeout."""
    stdout_bytes: bytes
    stderr_bytes: bytes
    truncated: bool = False
    """A stream was longer than `max_output`. A line in its middle says how much is left out."""
    timed_out: bool = False
    limit: str | None = None
    """The kind of the policy's limit that was reached, such as `memory`."""
    sandbox_ended: bool = False
    refusals: tuple[Refusal, ...] = ()
    messages: tuple[str, ...] = ()
    """Every line that Ambit had to say about the call, the refusals included."""

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def outcome(self) -> Outcome:
        """A command that works around a refusal, and exits with 0, is `ok`."""
        if self.timed_out:
            return "timeout"
        if self.ok:
            return "ok"
        if self.limit is not None:
            return "limit"
        return "refused" if self.refusals else "failed"


@dataclass(frozen=True)
class CodeError:
    """An exception that the code did not catch."""

    name: str
    message: str
    traceback: str


@dataclass(frozen=True, kw_only=True)
class CodeResult(Result):
    """Its `status` is 1 after an exception, or the interpreter's own if that has ended."""

    value: str | None = None
    """The `repr` of the last statement, if that is an expression and is not None."""
    error: CodeError | None = None
    images: tuple[bytes, ...] = ()
    """Each matplotlib figure that was open at the end, as a PNG."""
    state_lost: bool = False
    """The interpreter has ended. The next call starts a new one, with no variables."""
