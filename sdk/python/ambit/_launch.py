"""Turns the settings of a Sandbox or a Pool into a launch."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import _library, _programs
from ._holder import Holder
from ._library import Word
from .asking import AskCallback
from .changes import Changes

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Launched:
    holder: Holder
    changes: Changes | None


@dataclass(frozen=True)
class Settings:
    """Paths are absolute, so that a pool's later launches do not follow a change of directory."""

    file: Path
    options: Sequence[Word]
    env: dict[bytes, bytes]
    flags: int
    changes: bool | Path
    ask: AskCallback | None
    launch_timeout: float | None
    missing_tools: set[str] = field(default_factory=set)
    """What `files` has found the policy not to allow. A pool's sandboxes share it."""

    def for_the_log(self, labels: Mapping[str, str]) -> Mapping[str, str]:
        """Without a log, `ask` may still want them. Labels that nothing would use are an error."""
        has_log = any(os.fsencode(word).partition(b"=")[0] == b"--audit" for word in self.options)
        return labels if has_log or self.ask is None else {}

    def launch(self, flags: int = 0, labels: Mapping[str, str] | None = None) -> Launched:
        options = [*self.options]
        for label in self.for_the_log(labels or {}).items():
            options += ["--label", _library.pair(*label)]
        changes = None
        if self.changes:
            changes = Changes._temporary() if self.changes is True else Changes(self.changes)
            options += ["--changes", changes.directory]
        variables = (b"%s=%s" % variable for variable in (own_variables() | self.env).items())
        launch = _library.Launch(_library.encode(self.file), _library.words(options),
                                 _library.words(variables), bytes(_programs.directory()),
                                 self.flags | flags)
        return Launched(Holder(launch, self.launch_timeout), changes)


def own_variables() -> dict[bytes, bytes]:
    """The library would read the C library's list, which another thread may be changing."""
    return {name: value for name in os.environb if (value := os.environb.get(name)) is not None}


def absolute(path: StrPath) -> Path:
    if not os.fspath(path):
        raise ValueError("a path must not be empty")
    return Path(path).absolute()


def settings(policy: StrPath, params: Mapping[str, StrPath] | None,
             env: Mapping[str, Word] | None, audit: StrPath | None, changes: bool | StrPath,
             ask: AskCallback | None, own_user: bool, options: Sequence[Word],
             launch_timeout: float | None) -> Settings:
    _library.check_timeout(launch_timeout, "launch_timeout")
    if ask is not None and not callable(ask):
        raise TypeError("ask takes a function, which is called with each question")
    if inspect.iscoroutinefunction(ask):
        raise TypeError("ask takes a plain function; only ambit.aio takes a coroutine function")
    if isinstance(options, (str, bytes)):
        raise TypeError("options takes a list of words")
    words: list[Word] = []
    for name, value in (params or {}).items():
        words += ["--set", _library.pair(name, absolute(value))]
    if audit is not None:
        is_file = not isinstance(audit, str) or audit.partition(":")[0] not in (
            "pipe", "unix", "syslog", "journal")
        words += ["--audit", absolute(audit) if is_file else audit]
    flags = (_library.ASK if ask else 0) | (_library.OWN_USER if own_user else 0)
    pairs = (_library.pair(*variable).partition(b"=") for variable in (env or {}).items())
    return Settings(absolute(policy), [*words, *options], {name: value for name, _, value in pairs},
                    flags, changes if isinstance(changes, bool) else absolute(changes), ask,
                    launch_timeout)
