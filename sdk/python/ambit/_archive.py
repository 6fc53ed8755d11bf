"""Unpacks a tar archive that a sandbox wrote, and so may be anything.

The whole archive is checked before the first write. Only plain files and directories are made,
each through its parent's descriptor, so no link is followed even if the workload can write to the
target meanwhile. `tarfile` reads single headers only: its extended headers and sparse files take
time and memory that the archive chooses.
"""

import contextlib
import os
import secrets
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from . import _cancel
from .errors import TransferError

BLOCK = tarfile.BLOCKSIZE
LONGEST_PATH = 4096
LONGEST_NAME = 255
DEEPEST = 200
AVERAGE_PATH = 256  # with max_files, this bounds the memory and the time that names can take
CHUNK = 1 << 20
OPEN_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Download:
    """Paths are relative to what was asked for. `skipped` has the links and special files."""

    files: tuple[str, ...]
    skipped: tuple[str, ...]


@dataclass(frozen=True)
class Content:
    offset: int
    size: int
    executable: bool


def read_headers(archive: IO[bytes]) -> Iterator[tarfile.TarInfo]:
    """Reads GNU tar's format, in which a long name is a member of its own before the real one."""
    length = archive.seek(0, os.SEEK_END)
    position = 0
    long_names: dict[bytes, str] = {}
    while True:
        archive.seek(position)
        block = archive.read(BLOCK)
        if block == bytes(BLOCK):
            return
        try:
            header = tarfile.TarInfo.frombuf(block, sys.getfilesystemencoding(), "surrogateescape")
        except tarfile.HeaderError as error:
            raise TransferError(f"the sandbox sent a damaged archive: {error}") from None
        header.offset_data = position + BLOCK
        if not 0 <= header.size <= length - header.offset_data:
            raise TransferError("the sandbox sent an archive that ends within a file")
        position = header.offset_data + header.size + -header.size % BLOCK
        if header.type not in (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK):
            header.name = long_names.pop(tarfile.GNUTYPE_LONGNAME, header.name)
            header.linkname = long_names.pop(tarfile.GNUTYPE_LONGLINK, header.linkname)
            yield header
        elif header.size > LONGEST_PATH or header.type in long_names:
            raise TransferError(f"the sandbox sent a name of over {LONGEST_PATH} bytes")
        else:
            name = archive.read(header.size).partition(b"\0")[0]
            long_names[header.type] = os.fsdecode(name)


def split(name: str) -> Parts:
    parts = tuple(sys.intern(part) for part in name.split("/") if part not in ("", "."))
    if name.startswith("/") or ".." in parts:
        raise TransferError(f"the sandbox sent a path that leaves the download: {name!r}")
    if len(parts) > DEEPEST:
        raise TransferError(f"the sandbox sent a path that is over {DEEPEST} directories deep")
    if any(len(os.fsencode(part)) > LONGEST_NAME for part in parts):
        raise TransferError(f"the sandbox sent a file name of over {LONGEST_NAME} bytes")
    return parts


class Listing:
    """What an archive holds, by path beneath its first member. A directory's content is None."""

    def __init__(self, archive: IO[bytes], max_bytes: int, max_files: int) -> None:
        self.entries: dict[Parts, Content | None] = {}
        self.skipped: list[Parts] = []
        self._top: Parts | None = None
        room_for_names = max_files * AVERAGE_PATH + LONGEST_PATH
        for count, header in enumerate(read_headers(archive), 1):
            room_for_names -= len(header.name)
            if room_for_names < 0:
                raise TransferError(f"the download's paths are longer in all than max_files="
                                    f"{max_files} allows, which is {AVERAGE_PATH} bytes for each")
            if count > max_files:
                raise TransferError(f"the download has more than max_files={max_files} entries")
            self._add(header)
        if () not in self.entries:
            raise TransferError("the path is a link or a special file, which no download follows")
        if sum(content.size for content in self.entries.values() if content) > max_bytes:
            raise TransferError(f"the download is larger than max_bytes={max_bytes}")

    def _beneath_top(self, name: str) -> Parts:
        parts = split(name)
        self._top = parts if self._top is None else self._top
        if parts[:len(self._top)] != self._top:
            raise TransferError(f"the sandbox sent a path that leaves the download: {name!r}")
        return parts[len(self._top):]

    def _add(self, header: tarfile.TarInfo) -> None:
        path = self._beneath_top(header.name)
        has_parent = path[:-1] in self.entries and self.entries[path[:-1]] is None
        if path in self.entries or (path and not has_parent):
            raise TransferError(f"the sandbox sent {header.name!r} twice, or in no directory")
        if header.isdir():
            self.entries[path] = None
        elif header.type in (tarfile.REGTYPE, tarfile.AREGTYPE):
            self.entries[path] = Content(header.offset_data, header.size, bool(header.mode & 0o100))
        elif header.islnk() and (first := self.entries.get(self._beneath_top(header.linkname))):
            self.entries[path] = first
        elif header.islnk() or header.issym() or header.isdev():
            self.skipped.append(path)
        else:
            raise TransferError(f"the sandbox sent an entry of unknown type: {header.name!r}")


@contextlib.contextmanager
def opened_beneath(top: int, path: Parts) -> Iterator[int]:
    directory = os.dup(top)
    try:
        for name in path:
            parent, directory = directory, os.open(name, OPEN_DIRECTORY, dir_fd=directory)
            os.close(parent)
        yield directory
    finally:
        os.close(directory)


def make_directory(parent: int, name: str) -> None:
    with contextlib.suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
    os.close(os.open(name, OPEN_DIRECTORY, dir_fd=parent))


def make_file(parent: int, name: str, archive: IO[bytes], content: Content) -> None:
    """The rename replaces a link of either kind, where a write would go through it."""
    temporary = f".ambit-{secrets.token_hex(8)}"
    mode = 0o777 if content.executable else 0o666
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
    try:
        with open(descriptor, "wb") as file:
            archive.seek(content.offset)
            for done in range(0, content.size, CHUNK):
                file.write(archive.read(min(CHUNK, content.size - done)))
        os.rename(temporary, name, src_dir_fd=parent, dst_dir_fd=parent)
    except BaseException:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary, dir_fd=parent)
        raise


def unpack(archive: IO[bytes], target: Path, max_bytes: int, max_files: int) -> Download:
    """The archive's first member, a file or a directory, becomes `target`."""
    listing = Listing(archive, max_bytes, max_files)
    top = os.open(target.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        for path, content in listing.entries.items():
            _cancel.check()
            *directories, name = target.name or ".", *path
            try:
                with opened_beneath(top, tuple(directories)) as parent:
                    if content is None:
                        make_directory(parent, name)
                    else:
                        make_file(parent, name, archive, content)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(target.joinpath(*path))) from None
    finally:
        os.close(top)
    files = (path for path, content in listing.entries.items() if content)
    return Download(tuple("/".join(path) or "." for path in files),
                    tuple("/".join(path) for path in listing.skipped))
