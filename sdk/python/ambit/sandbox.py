"""A held sandbox as an object: commands, code and files, until it is closed."""

from collections.abc import Mapping, Sequence

from . import _call, _launch
from ._call import Command
from ._input import Input
from ._interpreter import Interpreter
from ._launch import Launched, Settings, StrPath
from ._library import Word
from ._output import DEFAULT_MAX_OUTPUT, Output, TextCallback
from .asking import AskCallback, start_answering
from .changes import Changes
from .errors import AmbitError
from .files import Files
from .process import Process
from .results import CodeResult, Result

DEFAULT_LAUNCH_TIMEOUT = 120.0


class Sandbox:
    """Launches at once, and raises LaunchError if it cannot. Any number of threads may use it.

    `policy` is a policy if its name ends in `.ambit`, and else a bundle. `changes` keeps the
    drafts' changes, in a temporary directory if it is True. `options` are those of `ambit-run`, and
    `env` adds to its environment, where the policy's `env` and `secret` rules look.
    """

    def __init__(self, policy: StrPath, *, params: Mapping[str, StrPath] | None = None,
                 env: Mapping[str, Word] | None = None, audit: StrPath | None = None,
                 labels: Mapping[str, str] | None = None, changes: bool | StrPath = False,
                 ask: AskCallback | None = None, own_user: bool = False,
                 options: Sequence[Word] = (),
                 launch_timeout: float | None = DEFAULT_LAUNCH_TIMEOUT) -> None:
        settings = _launch.settings(policy, params, env, audit, changes, ask, own_user, options,
                                    launch_timeout)
        self._adopt(settings, settings.launch(labels=labels), labels or {})

    @classmethod
    def _of(cls, settings: Settings, launched: Launched, labels: Mapping[str, str]) -> "Sandbox":
        sandbox = cls.__new__(cls)
        sandbox._adopt(settings, launched, labels)
        return sandbox

    def _adopt(self, settings: Settings, launched: Launched, labels: Mapping[str, str]) -> None:
        self._holder = launched.holder
        self._changes = launched.changes
        self._interpreter = Interpreter(self._holder)
        self.files = Files(self._holder, settings.missing_tools)
        if settings.ask is not None:
            start_answering(self._holder, settings.ask, dict(labels))

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def alive(self) -> bool:
        return self._holder.is_alive()

    @property
    def pid(self) -> int:
        """The holder's process, as `ambit ps` lists it."""
        return self._holder.pid

    @property
    def messages(self) -> str:
        """The end of what the holder has printed: warnings, and why it ended."""
        return self._holder.messages()

    def run(self, command: Command, *, stdin: Input | None = None, cwd: StrPath | None = None,
            env: Mapping[str, Word] | None = None, timeout: float | None = None,
            max_output: int = DEFAULT_MAX_OUTPUT, on_stdout: TextCallback | None = None,
            on_stderr: TextCallback | None = None) -> Result:
        """Runs a list of words, or a line for `sh`. A timeout kills this command and no other.

        `stdin` is bytes, text or a binary file, and is empty by default. `cwd` is a directory
        inside. `env` adds to the policy's variables, but the first word is always looked up on the
        policy's search path. The command's output waits for a slow callback.
        """
        stdout, stderr = Output(max_output, on_stdout), Output(max_output, on_stderr)
        described = _call.describe(command, env, cwd, stdin is not None, timeout)
        return _call.run(self._holder, described, stdin, stdout, stderr)

    def start(self, command: Command, *, cwd: StrPath | None = None,
              env: Mapping[str, Word] | None = None, timeout: float | None = None,
              max_output: int = DEFAULT_MAX_OUTPUT, on_stdout: TextCallback | None = None,
              on_stderr: TextCallback | None = None) -> Process:
        """Like run(), but returns at once. The callbacks are called in another thread."""
        stdout, stderr = Output(max_output, on_stdout), Output(max_output, on_stderr)
        call = _call.Call(self._holder, _call.describe(command, env, cwd, True, timeout))
        return Process(call, stdout, stderr)

    def run_code(self, code: str, *, timeout: float | None = None,
                 max_output: int = DEFAULT_MAX_OUTPUT, on_stdout: TextCallback | None = None,
                 on_stderr: TextCallback | None = None) -> CodeResult:
        """Runs Python in an interpreter that keeps its variables from one call to the next.

        A timeout raises KeyboardInterrupt in the code, and kills it if it goes on for a second.
        """
        return self._interpreter.run(code, timeout, Output(max_output, on_stdout),
                                     Output(max_output, on_stderr))

    def reset_code(self) -> None:
        """Ends the interpreter, so that the next run_code() has a new one. Files stay."""
        self._interpreter.reset()

    def changes(self) -> Changes:
        """Closes the sandbox, since a draft's changes are written once its workload has gone."""
        if self._changes is None:
            raise AmbitError("this sandbox keeps no changes; make it with changes=True")
        self.close()
        return self._changes

    def close(self) -> None:
        """Kills every process inside, and returns once nothing of the sandbox is left."""
        self._holder.close()
        self._interpreter.release()
