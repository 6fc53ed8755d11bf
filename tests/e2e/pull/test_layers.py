"""What layers unpack to, honest ones and hostile ones."""

import io
import os
import random
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness.images import (MTIME, directory, entry, file, hard_link, layer, symlink, write_layout)
from harness.pulling import contents

# Root is where an escape would do most harm. Tests of owners and modes also run rootless.
pytestmark = pytest.mark.modes("root")


def image_of(puller, *layers, **options):
    archives = [each if isinstance(each, bytes) else layer(*each) for each in layers]
    return write_layout(puller.new_layout(), archives, **options)


def unpacked(puller, *layers, **options):
    return contents(puller.pull(image_of(puller, *layers, **options)))


@pytest.fixture
def outside(ambit):
    """A directory that anyone could change, and that no test may."""
    ambit.outside.chmod(0o777)
    ambit.file(ambit.outside / "precious", "kept", 0o666)
    yield ambit.outside
    assert contents(ambit.outside) == {"precious": b"kept"}
    assert (ambit.outside / "precious").stat().st_nlink == 1


def test_a_whiteout_removes_only_what_lies_below(puller):
    lower = [file("a"), file("b"), file("d/deep/x"), symlink("link", "b"), file("again", "old")]
    upper = [file(".wh.a"), file(".wh.d"), file(".wh.link"), file(".wh.never-there"),
             file("missing/.wh.x"), file("again", "new"), file(".wh.again"),
             file(".wh..wh.plnk/1.2")]
    assert unpacked(puller, lower, upper) == {"b": b"", "again": b"new"}


@pytest.mark.parametrize("place", range(4))
def test_an_opaque_directory_keeps_its_own_layer_wherever_the_marker_stands(puller, place):
    lower = [file("d/old"), file("d/sub/old"), file("d/gone/old"), file("d/named/old"), file("e/x")]
    upper = [file("d/new", "1"), file("d/sub/new", "2"), directory("d/named")]
    upper.insert(place, file("d/.wh..wh..opq"))
    assert unpacked(puller, lower, upper) == {
        "d": None, "d/new": b"1", "d/sub": None, "d/sub/new": b"2", "d/named": None,
        "e": None, "e/x": b""}


def test_each_kind_replaces_each_other_and_a_hard_link_keeps_the_old_file(puller):
    lower = [file("a/x"), file("b"), file("real/x"), symlink("c", "real"), file("one", "old"),
             hard_link("two", "one")]
    upper = [file("a", "file"), symlink("b", "a"), directory("c"), file("one", "new"),
             hard_link("three", "two"), hard_link("three", "three")]
    assert unpacked(puller, lower, upper) == {
        "a": b"file", "b": "-> a", "c": None, "real": None, "real/x": b"", "one": b"new",
        "two": b"old", "three": b"old"}


def test_a_file_is_written_through_a_link_within_the_image(puller):
    lower = [directory("usr/bin"), symlink("bin", "usr/bin"), symlink("var/run", "../run/")]
    found = unpacked(puller, lower, [file("bin/x", "1"), file("var/run/lock/y", "2")])
    assert (found["bin"], found["usr/bin/x"], found["run/lock/y"]) == ("-> usr/bin", b"1", b"2")


@pytest.mark.parametrize("climb", ["", "../" * 30])
def test_a_link_that_leads_out_ends_at_the_images_root(puller, outside, climb):
    lower = [symlink("out", f"{climb}{outside}"), symlink("last", f"{climb}{outside}/precious")]
    upper = [file("out/.wh.precious"), file("out/.wh..wh..opq"), file("out/precious", "changed"),
             file(f"{outside}/absolute"), file("last", "replaced")]
    found = unpacked(puller, lower, upper)
    inside = str(outside)[1:]
    assert (found[f"{inside}/precious"], found[f"{inside}/absolute"]) == (b"changed", b"")
    assert found["last"] == b"replaced"


def test_a_hard_link_to_a_symlink_does_not_follow_it(puller, outside):
    entries = [symlink("soft", f"{outside}/precious"), hard_link("hard", "soft")]
    assert unpacked(puller, entries)["hard"] == f"-> {outside}/precious"


def test_hostile_entries_are_refused_by_name(puller, outside):
    for entries, complaint in [
        ([file(f"{'../' * 30}{outside}/precious")], "`..` could lead out"),
        ([hard_link("h", f"{'../' * 30}{outside}/precious")], "`h`: a name with `..`"),
        ([hard_link("h", f"{outside}/precious")], "no file of the image"),
        ([symlink("out", str(outside)), hard_link("h", "out/precious")], "no file of the image"),
        ([directory("d"), hard_link("h", "d")], "no file of the image"),
        ([file("d/.wh...")], "the whiteout names no file"),
        ([file(".wh.")], "the whiteout names no file"),
        ([symlink(".", str(outside))], "root must be a directory"),
        ([symlink("loop", "loop"), file("loop/x")], "`loop/x`: "),
        ([file("f"), file("f/x")], "`f/x`: Not a directory"),
        ([file("d/" * 300 + "x")], "more than 200 deep"),
        ([directory("d/" * depth) for depth in range(1, 300)], "more than 200 deep"),
        ([file("x" * 5000)], "too long"),
        ([hard_link("\x1b[2J\n", "none")], r"`\x1b[2J\x0a`"),
    ]:
        assert complaint in puller.refusal(image_of(puller, entries))


@pytest.mark.modes("root", "rootless", "sudo")
def test_every_file_is_readable_and_none_is_special_or_setuid(ambit, puller):
    entries = [
        directory(".", 0), directory("shut", 0), file("shut/secret", "s", 0, uid=7),
        directory("tmp", 0o1777), file("su", "x", 0o6755), file("open", "", 0o666),
        file("owners", "", 0o700),
        file("ping", "", 0o755, pax_headers={"SCHILY.xattr.user.mark": "1"}), file("disk"),
        entry("disk", tarfile.BLKTYPE, 0o666, devmajor=8), entry("pipe", tarfile.FIFOTYPE, 0o666),
        entry("null", tarfile.CHRTYPE, 0o666, devmajor=1, devminor=3), hard_link("zero", "null"),
    ]
    image = image_of(puller, entries)
    result = puller.start(image, umask=0o077).finish()
    assert "Devices and FIFOs are left out, and this image has 4" in result.stdout
    root = puller.root(image)
    found = {name: (root / name).lstat() for name in [".", "..", *contents(root)]}
    assert {name: stat.S_IMODE(status.st_mode) for name, status in found.items()} == {
        ".": 0o755, "..": 0o755, "shut": 0o755, "shut/secret": 0o644, "tmp": 0o755, "su": 0o755,
        "open": 0o644, "owners": 0o755, "ping": 0o755}
    owner = ambit.account.id if ambit.mode == "rootless" else 0
    assert {(status.st_uid, status.st_gid) for status in found.values()} == {(owner, owner)}
    assert os.listxattr(root / "ping") == []
    assert puller.images("--delete", image.hex).returncode == 0 and not root.parent.exists()


@pytest.mark.needs("gcc")
@pytest.mark.modes("root", "rootless")
def test_an_unpacker_that_is_taken_over_stays_in_the_image(puller, outside, machine):
    library = machine.directory / "taken-over.so"
    source = Path(__file__).with_name("taken_over.c")
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    image = image_of(puller, [symlink("report", f"{outside}/precious")])
    root = puller.pull(image, env={"LD_PRELOAD": library})
    results = dict(line.split() for line in (root / "report").read_text().splitlines())
    assert results == {
        "inside": "done", "read": "EACCES", "write": "EACCES", "unlink": "EACCES", "link": "EXDEV",
        "chmod": "EPERM", "above": "EACCES", "fifo": "EPERM", "socket": "EPERM", "exec": "EPERM",
        "signal": "EPERM"}
    assert {stat.S_IMODE((root / name).stat().st_mode) for name in ("report", "shut")} == {0o755}


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_names_keep_their_bytes(puller, format):
    names = ["caf\u00e9", "cafe\u0301", os.fsdecode(b"\xff\xfe"), "long" * 60, "._mac", "a b\n"]
    links = [symlink(f"link{i}", name) for i, name in enumerate(names)]
    links += [hard_link(f"hard{i}", name) for i, name in enumerate(names)]
    found = unpacked(puller, layer(*map(file, names), *links, format=format))
    assert [found[name] for name in names] == [b""] * len(names)
    assert [found[f"link{i}"] for i in range(len(names))] == [f"-> {name}" for name in names]


def test_times_are_the_layers(puller):
    """Python trusts its compiled files, and fontconfig its caches, by these times."""
    lower = [directory("d", mtime=5), file("d/x", mtime=6), file("d/gone"), symlink("d/s", "x")]
    root = puller.pull(image_of(puller, lower, [file("d/.wh.gone"), file("d/implied/y")]))
    times = {name: (root / name).lstat().st_mtime for name in (".", "d", "d/x", "d/s", "d/implied")}
    assert times == {".": 0, "d": 5, "d/x": 6, "d/s": MTIME, "d/implied": 0}


def sparse_layer(path, size):
    with path.open("wb") as holes:
        holes.seek(8192)
        holes.write(b"middle")
        holes.truncate(size)
    return subprocess.check_output(["tar", "--sparse", "-cC", path.parent, path.name])


def test_empty_sparse_and_unterminated_layers(puller, machine):
    sparse = sparse_layer(machine.directory / "sparse", 1 << 20)
    found = unpacked(puller, b"", bytes(1024), sparse, layer(file("a", "x"))[:513])
    assert found == {"sparse": (machine.directory / "sparse").read_bytes(), "a": b"x"}


def test_bombs_end_at_the_stated_limits(puller, machine):
    for bomb in [
        layer(file("zeros", bytes(2 << 20))),
        layer(file("a")) + bytes(2 << 20),
        layer(*(file("again", bytes(300 << 10)) for _ in range(4))),
        sparse_layer(machine.directory / "sparse", 2 << 20),
    ]:
        image = image_of(puller, bomb)
        assert "larger than 1MiB; --max-size" in puller.refusal(image, "--max-size", "1MiB")
        puller.pull(image, "--max-size", "3MiB")
    for many in [[file(f"{i}") for i in range(51)], [file("d/" * 50 + "x")]]:
        image = image_of(puller, many)
        assert "more than 50 files; --max-files" in puller.refusal(image, "--max-files", "50")
        puller.pull(image, "--max-files", "51")
    huge = image_of(puller, sparse_layer(machine.directory / "sparse", 1 << 40))
    assert "larger than 32GiB" in puller.refusal(huge)


def test_a_broken_archive_is_refused(puller):
    whole = layer(file("a", "x" * 2000), file("b"))
    zipped = io.BytesIO()
    with tarfile.open(fileobj=zipped, mode="w:xz") as archive:
        archive.addfile(tarfile.TarInfo("a"))
    for broken in [whole[:1500], whole[:2511], whole[:2560] + b"?" * 512, b"no archive",
                   zipped.getvalue()]:
        assert "cannot unpack layer 1: " in puller.refusal(image_of(puller, broken))


def random_layers(chance):
    """Layers as a builder makes them: each turns one random tree into the next."""
    tree, layers = {}, []
    for _ in range(4):
        entries = []

        def drop(path):
            for name in [name for name in tree if f"{name}/".startswith(f"{path}/")]:
                del tree[name]

        def change(parent, depth):
            if chance.random() < 0.2:
                entries.append(file(f"{parent}/.wh..wh..opq"))
                drop(parent)
                tree[parent] = "directory"
            for path in (f"{parent}/{name}" for name in chance.sample("abcd", 3)):
                kind = chance.choice(["whiteout", "file", "symlink", *["directory"] * depth])
                if (kind, tree.get(path)) != ("directory", "directory"):
                    drop(path)
                tree[path] = kind
                if kind == "whiteout":
                    entries.append(file(f"{parent}/.wh.{path[-1]}"))
                elif kind == "symlink":
                    entries.append(symlink(path, chance.choice(["a", "../b", "/c"])))
                elif kind == "directory":
                    entries.append(directory(path))
                    change(path, depth - 1)
                else:
                    entries.append(file(path, str(chance.random())))
                    if chance.random() < 0.3:
                        entries.append(hard_link(f"{path}-link", path))

        change(".", 3)
        layers.append(entries)
    return layers


@pytest.mark.needs("umoci")
def test_random_layers_unpack_as_umoci_unpacks_them(puller):
    for seed in range(int(os.environ.get("AMBIT_TEST_SEEDS", "8"))):
        image = image_of(puller, *random_layers(random.Random(seed)))
        theirs = image.layout / "unpacked"
        command = ["umoci", "raw", "unpack", "--image", f"{image.layout}:latest", theirs]
        subprocess.run(command, check=True)
        assert contents(puller.pull(image)) == contents(theirs), f"seed {seed}"
