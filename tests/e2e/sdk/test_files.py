"""Files and folders in both directions, archives that a hostile sandbox could send, and drafts."""

import io
import os
import random
import signal
import tarfile

import pytest

from ambit import ChangesRefused, TransferError
from ambit._archive import unpack
from harness import images
from harness.sdk import SHELL_AND_PYTHON

pytestmark = pytest.mark.modes("rootless")
EITHER_TOOLS = pytest.mark.parametrize("tools", ["std/shell", "std/python"])
ODD = "-a b\n$c\\n'é*\udcff"


@EITHER_TOOLS
def test_single_files(job, tools):
    secret = job.ambit.file(job.ambit.outside / "secret", "hidden")
    with job.sandbox(f"use std/base, {tools}") as box:
        data = os.urandom(200_000)
        box.files.write(f"/tmp/new/{ODD}", data)
        box.files.write("-", "")
        assert (box.files.read(f"/tmp/new/{ODD}"), box.files.read("-")) == (data, b"")
        box.files.write("/tmp/new/.dot", "é")
        assert box.files.list("/tmp/new") == [ODD, ".dot"]
        for error, attempt in (
                (FileNotFoundError, lambda: box.files.read(secret)),
                (FileNotFoundError, lambda: box.files.list("/nowhere")),
                (IsADirectoryError, lambda: box.files.read("/tmp")),
                (TransferError, lambda: box.files.read("/dev/zero", max_bytes=1000))):
            with pytest.raises(error):
                attempt()
        with pytest.raises(OSError, match="Read-only"):
            box.files.write("/usr/x", "x")
        box.files.remove("/tmp/new")
        assert box.files.list("/tmp") == []


@EITHER_TOOLS
def test_folders(job, tools):
    source, target = job.ambit.workspace / "source", job.ambit.workspace / "target"
    long = "deep/" + "n" * 150
    for name in (ODD, long):
        job.ambit.file(source / name, ascii(name))
    job.ambit.file(source / "tool", "#!/bin/sh", mode=0o4755)
    os.link(source / "tool", source / "twin")
    (source / "link").symlink_to("/etc/passwd")
    (source / "empty").mkdir()
    with job.sandbox(f"use std/base, {tools}") as box:
        box.files.upload(source, "/tmp/in/tree")
        got = box.files.download("/tmp/in/tree/", target)
        box.files.upload(source / ODD, "/tmp/renamed")
        box.files.download("/tmp/renamed", "single")
        box.files.upload(source / ODD, "/tmp/in/.")
        box.files.download(f"/tmp/in/{ODD}", "single")
        with pytest.raises(IsADirectoryError):
            box.files.upload(source / "tool", "/tmp/in/tree/empty")
        with pytest.raises(TransferError, match="link"):
            box.files.download("/tmp/in/tree/link", "followed")
        with pytest.raises(FileNotFoundError):
            box.files.download("/tmp/missing", "missing")
    assert (sorted(got.files), got.skipped) == (sorted([ODD, long, "tool", "twin"]), ("link",))
    assert sorted(os.listdir(target)) == sorted([ODD, "deep", "empty", "tool", "twin"])
    assert (target / long).read_text() == ascii(long)
    assert (target / "twin").read_text() == "#!/bin/sh"
    assert (target / "tool").stat().st_mode & 0o7777 == 0o755
    assert sorted(os.listdir()) == ["single", "source", "target"]
    assert (job.ambit.workspace / "single").read_text() == ascii(ODD)


def test_a_transfer_that_cannot_work_says_why(job):
    with job.sandbox() as box:
        box.run(["mkfifo", "/tmp/pipe"])
        with pytest.raises(TimeoutError):
            box.files.read("/tmp/pipe", timeout=0.1)
    with job.sandbox("use std/base\nrun true") as box:
        with pytest.raises(TransferError, match="std/shell"):
            box.files.read("/etc/passwd")


def archive(*entries):
    return images.layer(images.directory("top"), *entries, format=tarfile.GNU_FORMAT)


HOSTILE = {
    "parent": archive(images.file("top/../victim")),
    "absolute": archive(images.file("/top/victim")),
    "sibling": archive(images.file("victim")),
    "through a link": archive(images.symlink("top/a", ".."), images.file("top/a/victim")),
    "file as directory": archive(images.file("top/a"), images.file("top/a/b")),
    "hard link outwards": archive(images.hard_link("top/a", "../victim")),
    "twice": archive(images.file("top/a"), images.directory("top/a")),
    "too large": archive(images.file("top/a", bytes(1001))),
    "multiplied": archive(images.file("top/a", bytes(600)), images.hard_link("top/b", "top/a")),
    "too many": archive(*(images.file(f"top/{number}") for number in range(11))),
    "long path": archive(images.file("top/" + "a" * 5000)),
    "long name": archive(images.file("top/" + "a" * 256)),
    "long paths": archive(*(images.directory("top" + f"/{'a' * 255}" * depth)
                            for depth in range(1, 9))),
    "sparse": archive(images.entry("top/a", tarfile.GNUTYPE_SPARSE, 0o644)),
    "cut": archive(images.file("top/a", bytes(900)))[:1500],
    "empty": b"",
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_archive_writes_nothing(tmp_path, name):
    with pytest.raises(TransferError):
        unpack(io.BytesIO(HOSTILE[name]), tmp_path / "target", 1000, 10)
    assert os.listdir(tmp_path) == []


def test_links_that_are_in_the_target_already_are_not_followed(tmp_path):
    victim, target = tmp_path / "outside/victim", tmp_path / "target"
    victim.parent.mkdir()
    target.mkdir()
    victim.write_text("intact")
    (target / "soft").symlink_to(victim)
    os.link(victim, target / "hard")
    (target / "folder").symlink_to(victim.parent)
    unpack(io.BytesIO(archive(images.file("top/soft", "1"), images.file("top/hard", "2"))),
           target, 1000, 10)
    assert [(target / name).read_text() for name in ("soft", "hard")] == ["1", "2"]
    for place, data in ((target, archive(images.directory("top/folder"),
                                         images.file("top/folder/victim"))),
                        (target / "folder", archive(images.file("top/victim")))):
        with pytest.raises(NotADirectoryError):
            unpack(io.BytesIO(data), place, 1000, 10)
    assert victim.read_text() == "intact"


def test_random_archives_stay_in_the_target(tmp_path):
    generator, accepted = random.Random(1), 0

    def path():
        return "/".join(["top", *generator.choices(["a", "a", "b", "..", ".", ""],
                                                   k=generator.randint(1, 3))])

    kinds = [images.file, images.directory, lambda name: images.symlink(name, "../.."),
             lambda name: images.hard_link(name, path())]
    for number in range(400):
        data = bytearray(archive(*(generator.choice(kinds)(path())
                                   for _ in range(generator.randint(1, 3)))))
        if number % 4 == 0:  # Damage a header, and mend its checksum.
            data[512 + generator.randrange(345)] = generator.choice(b"\0\xff\x80-7/KLSx")
            data[660:668] = b"%06o\0 " % tarfile.calc_chksums(data[512:1024])[0]
        (tmp_path / str(number)).mkdir()
        try:
            unpack(io.BytesIO(data), tmp_path / str(number) / "target", 1000, 10)
            accepted += 1
        except TransferError:
            pass
        assert os.listdir(tmp_path / str(number)) in ([], ["target"])
    assert accepted > 10 and len(os.listdir(tmp_path)) == 400
    assert not any(entry.is_symlink() for entry in tmp_path.rglob("*"))


@pytest.mark.modes("root", "rootless")
@pytest.mark.parametrize("on_child", [signal.SIG_DFL, signal.SIG_IGN], ids=["waits", "ignores"])
def test_a_drafts_changes(job, on_child):
    readme = job.ambit.file(job.ambit.workspace / "README", "old\n")
    with job.sandbox(SHELL_AND_PYTHON + "param workspace\ndraft $workspace size 8MiB",
                     params={"workspace": "."}, changes=True) as box:
        box.files.write("README", "new\n")
        box.run(["ln", "-s", "/etc/passwd", "notes"])
    changes = box.changes()
    signal.signal(signal.SIGCHLD, on_child)
    assert [(change.path, change.change, bool(change.refusal)) for change in changes.files()] == [
        ("README", "modified", False), ("notes", "added", True)]
    assert "+new" in changes.patch()
    with pytest.raises(ChangesRefused, match="leaves the tree"):
        changes.apply()
    assert readme.read_text() == "old\n"
    changes.apply(exclude=["notes"])
    assert (readme.read_text(), os.listdir()) == ("new\n", ["README"])
    directory = changes.directory
    del box, changes
    assert not directory.exists()
