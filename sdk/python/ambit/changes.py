"""Lists and applies what a sandbox changed in its drafts, through `ambit changes` and `apply`."""

import json
import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ._programs import program
from .errors import AmbitError, ChangesRefused

REFUSED = "1"
# Where a program ignores SIGCHLD or reaps every child, `subprocess` reports any status as 0. So a
# shell waits for the command, and adds its status to standard error as the last line.
REPORT_STATUS = ["/bin/sh", "-c", '"$@"; printf "\\n%s" $? >&2', "sh"]


@dataclass(frozen=True)
class Change:
    """`path` is relative to `draft`. `refusal` says why apply() would refuse the change."""

    draft: str
    path: str
    change: Literal["added", "modified", "deleted", "replaced"]
    flags: tuple[str, ...]
    refusal: str | None
    warning: str | None


def remove_temporary(directory: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(directory, ignore_errors=True)


class Changes:
    """A changes directory, as `ambit-run --changes` writes it."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory).absolute()

    @classmethod
    def _temporary(cls) -> "Changes":
        """Its directory lasts as long as the object does."""
        changes = cls(tempfile.mkdtemp(prefix="ambit-changes-"))
        weakref.finalize(changes, remove_temporary, changes.directory, os.getpid())
        return changes

    def report(self) -> Any:
        """All of `ambit changes --json`, which also has a repository's branches and commits."""
        return json.loads(self._call("changes", "--json"))

    def files(self) -> list[Change]:
        return [Change(draft["path"], entry["path"], entry["change"], tuple(entry["flags"]),
                       entry["refusal"], entry["warning"])
                for draft in self.report()["drafts"] for entry in draft["changes"]]

    def patch(self) -> str:
        """A patch in git's format that is safe to print."""
        return self._call("changes", "--patch")

    def apply(self, exclude: Iterable[str] = ()) -> None:
        """Brings the changes to the host, or else raises ChangesRefused and writes nothing."""
        if isinstance(exclude, str):
            raise TypeError("exclude takes a list of paths")
        self._call("apply", *(f"--exclude={path}" for path in exclude))

    def _call(self, command: str, *options: str) -> str:
        done = subprocess.run([*REPORT_STATUS, program("ambit"), command, *options, self.directory],
                              stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8",
                              errors="replace")
        errors, _, status = done.stderr.rpartition("\n")
        if status == REFUSED and command == "apply":
            raise ChangesRefused((done.stdout + errors).strip())
        if status != "0":
            raise AmbitError(errors.strip() or f"`ambit {command}` was killed")
        return done.stdout
