"""The store: where it is, who may own it, and listing and deleting."""

import fcntl
import os
import shutil
import stat

import pytest

from harness.images import busybox, file, layer, write_layout
from harness.namespaces import mount
from harness.pulling import contents


@pytest.fixture
def image(puller):
    return write_layout(puller.new_layout(), [layer(file("d/a", "text"))])


def test_a_launch_finds_a_pull_in_the_usual_store_and_holds_it(ambit, puller):
    mount("tmpfs", "/var/lib", "tmpfs", options="mode=755")
    image = write_layout(ambit.home / "layout", [busybox()])
    bundle = ambit.compile(f"image {image.reference}\nuse std/base\nrun sh")
    program = ambit.programs / "ambit"
    assert ambit.launch(program, "pull", bundle, "--from=oci:~/layout").finish().returncode == 0
    listed = ambit.launch(program, "images").finish().stdout
    assert listed.startswith(image.reference) and "in use" not in listed
    if ambit.mode == "rootless":
        assert stat.S_IMODE((ambit.home / ".local/share/ambit/images").stat().st_mode) == 0o700
    else:
        assert os.listdir("/var/lib/ambit/images/sha256") == [image.hex]

    run = ambit.start(bundle, "sh", "-c", "echo up; read -r line")
    assert run.read_line() == "up"
    assert "in use" in ambit.launch(program, "images").finish().stdout
    refused = ambit.launch(program, "images", "--delete", image.reference).finish()
    assert refused.returncode == 2 and "is using" in refused.stderr
    assert run.finish("\n").returncode == 0
    assert ambit.launch(program, "images", "--delete", image.reference).finish().returncode == 0
    assert ambit.run(bundle, "sh", "-c", ":").returncode == 125


@pytest.mark.modes("rootless")
def test_a_second_pull_needs_no_source(puller, image):
    root = puller.pull(image)
    shutil.rmtree(image.layout)
    result = puller.start(image).finish()
    assert result.returncode == 0 and "is already in" in result.stdout
    assert contents(root) == {"d": None, "d/a": b"text"}


@pytest.mark.modes("rootless")
def test_a_pull_with_its_standard_streams_closed(ambit, puller, image):
    pull = [ambit.programs / "ambit", "pull", puller.policy(f"image {image.reference}")]
    ambit.spawn("sh", "-c", '"$@" <&- >&- 2>&-', "sh", *pull, "--from", image.source,
                "--store", puller.store).finish()
    assert contents(puller.root(image)) == {"d": None, "d/a": b"text"}


@pytest.mark.modes("rootless")
def test_listing_and_deleting(puller, image):
    assert "There is no image" in puller.images().stdout and not puller.store.exists()
    other = write_layout(puller.new_layout(), [layer(file("b"))])
    puller.pull(image)
    (puller.pull(other).parent / "about.json").write_text("{")
    listed = {item["digest"]: item for item in puller.listed()}
    assert listed.keys() == {image.digest, other.digest}
    assert listed[image.digest].items() >= {
        "name": image.name, "bytes": 4, "files": 2, "in_use": False,
        "directory": str(puller.root(image))}.items()

    for word in ("../..", image.hex[:7], "0" * 64, image.name):
        assert puller.images("--delete", word).returncode == 2
    holder = os.open(puller.root(image).parent, os.O_RDONLY)
    fcntl.flock(holder, fcntl.LOCK_SH)
    assert puller.images("--delete", image.digest, other.hex[:8]).returncode == 2
    assert [(item["digest"], item["in_use"]) for item in puller.listed()] == [(image.digest, True)]
    os.close(holder)
    assert puller.images("--delete", image.digest).returncode == 0
    assert puller.listed() == [] and puller.unfinished() == []


@pytest.mark.modes("root", "sudo")
def test_root_uses_only_a_store_that_root_owns(ambit, puller, image, machine):
    theirs = machine.user.home
    shared = machine.directory / "shared"
    shared.mkdir()
    shared.chmod(0o777)
    (machine.directory / "link").symlink_to(theirs)
    before = sorted(theirs.iterdir())
    for parent in (theirs / "new", machine.directory / "link", shared):
        puller.store = parent / "images"
        assert "only an image store that root owns" in puller.refusal(image)
    assert sorted(theirs.iterdir()) == before
    shared.chmod(0o1777)
    puller.pull(image)
    os.chown(puller.store, machine.user.id, -1)
    assert "that root owns" in puller.start(image).finish().stderr
    os.chown(puller.store, 0, -1)
    puller.store.chmod(0o775)
    assert "other users can write" in puller.images().stderr


@pytest.mark.modes("rootless")
def test_a_directory_that_is_no_store_of_this_version_is_left_alone(ambit, puller, image):
    notes = ambit.file(puller.store / "notes", "mine")
    assert "holds other files" in puller.refusal(image)
    assert os.listdir(puller.store) == ["notes"]
    notes.unlink()
    ambit.file(puller.store / "version", "ambit-images 2\n")
    assert "unknown to this release" in puller.refusal(image)


@pytest.mark.modes("root")
def test_a_full_disk_leaves_nothing(puller):
    puller.store.mkdir()
    mount("tmpfs", puller.store, "tmpfs", options="mode=755,size=1m")
    large = write_layout(puller.new_layout(), [layer(file("large", bytes(2 << 20)))])
    assert "`large`: No space left on device" in puller.refusal(large)
    puller.pull(write_layout(puller.new_layout(), [layer(file("small", bytes(900 << 10)))]))
