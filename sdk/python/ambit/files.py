"""Moves files in and out of a sandbox.

Each operation is a command inside, so it meets the policy as the workload does, under any
isolation, and a link leads nowhere that the workload could not go. It uses the tools of std/shell,
or Python where the policy does not allow those.
"""

import errno
import io
import os
import posixpath
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from . import _archive, _call, _inside
from ._archive import Download
from ._holder import Holder
from ._input import Input
from ._launch import StrPath, absolute
from ._output import Output
from .errors import SandboxEnded, TransferError
from .results import Result

DEFAULT_MAX_BYTES = 256 << 20
DEFAULT_MAX_FILES = 100_000
DEFAULT_TIMEOUT = 120.0
CANNOT_START = (126, 127)
LONGEST_COMPLAINT = 4096
# A header, its padding, and a long name and link with theirs.
ARCHIVE_OVERHEAD = 4 * _archive.BLOCK + 2 * _archive.LONGEST_PATH

IN_DIRECTORY = 'test -d "$1" || mkdir -p -- "$1" || exit; '
TOOLS = {
    "read": ["cat", "--"],
    "write": ["sh", "-c", IN_DIRECTORY + 'exec tee -- "$2" > /dev/null', "sh"],
    "names": ["sh", "-c", 'ls -- "$1/." > /dev/null && cd -P -- "$1" || exit; '
              'for name in * .[!.]* ..?*; do if test -e "$name" || test -h "$name"; '
              'then printf "%s\\000" "$name"; fi; done', "sh"],
    "remove": ["rm", "-r", "--"],
    "pack": ["sh", "-c", 'ls -d -- "$1/$2" > /dev/null && cd -P -- "$1" && exec tar -cf - "$2"',
             "sh"],
    # tar would put the single file "$2" in the place of an empty directory.
    "unpack": ["sh", "-c", IN_DIRECTORY + 'cd -P -- "$1" || exit; if test -d "$2"; then '
               'echo "tar: Is a directory" >&2; exit 1; fi; exec tar -xf -', "sh"],
}
# The policy may pass on variables that would change the tools' words or their output. GNU tar would
# read a backslash in a name as an escape, and some systems give it another default format.
PLAIN = {"LC_ALL": "C", "TAR_OPTIONS": "--no-unquote --format=gnu", "CDPATH": ""}


def inside(path: StrPath) -> str:
    """No tool takes the result for an option, or for `-`."""
    text = os.fspath(path)
    if not text:
        raise ValueError("a path must not be empty")
    return text if text.startswith("/") else f"./{text}"


def parent_and_name(path: str) -> tuple[str, str]:
    parent, name = posixpath.split(path.rstrip("/"))
    return (path, ".") if name in ("", "..") else (parent, f"./{name}")


def failure(result: Result, path: str) -> Exception:
    """The tools name an error as strerror does, which gives the caller its usual exception."""
    said = "; ".join((*result.stderr.splitlines(), *result.messages))
    if result.sandbox_ended:
        return SandboxEnded(f"the sandbox has ended: {said}")
    if result.timed_out:
        return TimeoutError(errno.ETIMEDOUT, "the transfer took too long", path)
    for line in result.stderr.splitlines():
        for number in errno.errorcode:
            if line.endswith(f": {os.strerror(number)}"):
                return OSError(number, os.strerror(number), path)
    return TransferError(f"cannot transfer {path!r}, status {result.status}: {said!r}")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    if member.isdev():
        raise TransferError(f"cannot upload the special file {member.name!r}")
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode &= 0o777
    return member


class Files:
    """`Sandbox.files`. A relative path inside starts where commands do."""

    def __init__(self, holder: Holder, missing_tools: set[str]) -> None:
        self._holder = holder
        self._missing_tools = missing_tools

    def read(self, path: StrPath, *, max_bytes: int = DEFAULT_MAX_BYTES,
             timeout: float | None = DEFAULT_TIMEOUT) -> bytes:
        content = io.BytesIO()
        self._perform("read", [inside(path)], path, timeout, into=content, most=max_bytes)
        return content.getvalue()

    def write(self, path: StrPath, data: bytes | str, *,
              timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Makes the parent directories too."""
        if not isinstance(data, (bytes, bytearray, memoryview, str)):
            raise TypeError("write() takes bytes or text; upload() copies a file")
        place = inside(path)
        self._perform("write", [posixpath.dirname(place), place], path, timeout, stdin=data)

    def list(self, path: StrPath = ".", *, timeout: float | None = DEFAULT_TIMEOUT) -> list[str]:
        """The names in a directory, sorted."""
        names = io.BytesIO()
        self._perform("names", [inside(path)], path, timeout, into=names, most=DEFAULT_MAX_BYTES)
        return sorted(os.fsdecode(name) for name in names.getvalue().split(b"\0") if name)

    def remove(self, path: StrPath, *, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Removes a file, or a directory with all that it holds."""
        self._perform("remove", [inside(path)], path, timeout)

    def upload(self, source: StrPath, path: StrPath, *,
               timeout: float | None = DEFAULT_TIMEOUT) -> None:
        """Copies the host's file or folder to `path`. A link in the folder arrives as a link.

        A file keeps its own name if `path` ends in a slash. Sockets are left out.
        """
        origin = absolute(source).resolve(strict=True)
        if origin.is_dir():
            directory, name = inside(path), ""
            members = {entry.name: entry for entry in origin.iterdir()}
        else:
            directory, name = posixpath.split(inside(path))
            if name in ("", ".", ".."):
                directory, name = inside(path), Path(source).name
            members = {name: origin}
        with tempfile.TemporaryFile() as spool:
            with tarfile.open(fileobj=spool, mode="w", format=tarfile.GNU_FORMAT) as archive:
                for member, file in members.items():
                    archive.add(file, member, filter=anonymous)
            self._perform("unpack", [directory, name], path, timeout, stdin=spool)

    def download(self, path: StrPath, target: StrPath, *, max_bytes: int = DEFAULT_MAX_BYTES,
                 max_files: int = DEFAULT_MAX_FILES,
                 timeout: float | None = DEFAULT_TIMEOUT) -> Download:
        """Copies a file or a folder to `target`, whose parent must exist.

        Symlinks are skipped, and hard links become copies. At the target, a link in a file's place
        is replaced, and one in a directory's place raises NotADirectoryError.
        """
        most = max_bytes + min(max_files * ARCHIVE_OVERHEAD, DEFAULT_MAX_BYTES) + tarfile.RECORDSIZE
        with tempfile.TemporaryFile() as spool:
            self._perform("pack", parent_and_name(inside(path)), path, timeout, into=spool,
                          most=most)
            return _archive.unpack(spool, absolute(target), max_bytes, max_files)

    def _perform(self, operation: str, arguments: Sequence[str], path: StrPath,
                 timeout: float | None, stdin: Input | None = None, into: IO[bytes] | None = None,
                 most: int = 0) -> None:
        def keep(data: bytes) -> None:
            if into is not None and into.tell() + len(data) > most:
                raise TransferError(f"{os.fspath(path)!r} is larger than max_bytes allows")
            if into is not None:
                into.write(data)

        def attempt(words: Sequence[str]) -> Result:
            if stdin is not None and not isinstance(stdin, (bytes, bytearray, memoryview, str)):
                stdin.seek(0)
            command = _call.describe([*words, *arguments], PLAIN, None, stdin is not None, timeout)
            return _call.run(self._holder, command, stdin, Output(0), Output(LONGEST_COMPLAINT),
                             keep)

        result = None if operation in self._missing_tools else attempt(TOOLS[operation])
        if result is None or result.status in CANNOT_START:
            result = attempt(["python3", "-ISc", _inside.source("transfer"), operation])
            if result.status in CANNOT_START:
                raise TransferError("moving files needs `use std/shell` or `use std/python` in "
                                    "the policy")
            self._missing_tools.add(operation)
        if not result.ok:
            raise failure(result, os.fspath(path))
