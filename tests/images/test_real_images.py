"""Debian with Python and a musl root: pulled from a registry, compared with umoci, and run."""

import hashlib
import os
import random
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, images
from harness.waiting import wait_until

HOST = "localhost:5000"
NAME = f"{HOST}/tests/image"
SETTINGS = """
version: 0.1
log: {{level: error, accesslog: {{disabled: true}}}}
storage: {{filesystem: {{rootdirectory: {0}/data}}}}
http: {{addr: "127.0.0.1:5000", tls: {{certificate: {0}/ca.crt, key: {0}/key}}}}
"""


def is_listening():
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", 5000)) == 0


@pytest.fixture
def push(machine):
    """Starts a registry with TLS, and copies an image to it."""
    place = machine.directory / "registry"
    trusted = Path("/etc/containers/certs.d", HOST)
    place.mkdir()
    trusted.mkdir(parents=True)
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=ca",
                    "-addext", "subjectAltName=DNS:localhost", "-keyout", place / "key",
                    "-out", place / "ca.crt"], check=True, capture_output=True)
    (trusted / "ca.crt").write_bytes((place / "ca.crt").read_bytes())
    (place / "settings.yml").write_text(SETTINGS.format(place))
    # As another user, skopeo keeps its cache of blobs in that user's home, and not the machine's.
    pusher = {"user": machine.other_user.id, "cwd": machine.other_user.home,
              "env": dict.fromkeys(("HOME", "XDG_RUNTIME_DIR"), str(machine.other_user.home))}

    def copy(image, *options):
        digest = machine.other_user.home / "digest"
        subprocess.check_call(["/usr/bin/skopeo", "copy", "--digestfile", digest, *options,
                               f"{image.source}:latest", f"docker://{NAME}:latest"], **pusher)
        return images.Image(image.layout, digest.read_text(), NAME)

    command = [BUILD / "images/docker-registry", "serve", place / "settings.yml"]
    with subprocess.Popen(command, env={}) as server:
        try:
            wait_until(is_listening, "the registry listens")
            yield copy
        finally:
            server.kill()


def facts(root):
    """All that an unpacked tree keeps of its layers: no owners, few modes, and no devices."""
    found, first_name = {}, {}
    for path in sorted(Path(top, name) for top, *kinds in os.walk(root) for name in sum(kinds, [])):
        status, name = path.lstat(), str(path.relative_to(root))
        if stat.S_ISLNK(status.st_mode):
            found[name] = (status.st_mtime, os.readlink(path))
        elif stat.S_ISDIR(status.st_mode):
            found[name] = (status.st_mtime,)
        elif stat.S_ISREG(status.st_mode):
            found[name] = (status.st_mtime, hashlib.sha256(path.read_bytes()).hexdigest(),
                           status.st_mode & 0o111 != 0, first_name.setdefault(status.st_ino, name))
    return found


@pytest.mark.modes("root")
@pytest.mark.parametrize("options", [(), ("--format=v2s2",), ("--dest-compress-format=zstd",)])
def test_debian_unpacks_as_umoci_unpacks_it(puller, push, options):
    image = images.built("debian", puller.new_layout())
    theirs = image.layout / "unpacked"
    subprocess.check_call(["umoci", "raw", "unpack", "--image", f"{image.layout}:latest", theirs])
    pushed = push(image, *options)
    assert (pushed.digest == image.digest) == (options == ())
    ours = facts(puller.pull(pushed, from_layout=False))
    assert len(ours) > 5000 and ours == facts(theirs)


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("form", ["oci", "v2s2"])
def test_a_layout_that_skopeo_makes_as_the_manual_says(ambit, puller, push, form):
    image = push(images.built("musl", puller.new_layout()), f"--format={form}")
    image.layout = ambit.home / "copy"
    copied = ambit.spawn("skopeo", "copy", "--all", "--preserve-digests",
                         f"docker://{image.reference}", image.source,
                         env={"XDG_RUNTIME_DIR": ambit.home}).finish()
    assert copied.returncode == 0
    assert (puller.pull(image) / "usr/bin/greet").exists()


def test_python_runs_on_debian_with_its_compiled_files(ambit, puller, push):
    image = push(images.built("debian", puller.new_layout()))
    puller.pull(image, from_layout=False)
    code = "import os, sqlite3, ssl; print(os.getuid() > 0, os.path.exists('/usr/include/bpf'))"
    result = ambit.run(f"image {image.reference}\nuse std/base, std/python",
                       "python3", "-v", "-c", code, options=["--store", puller.store])
    assert (result.returncode, result.stdout) == (0, "True False\n")
    assert "ssl.cpython-311.pyc matches" in result.stderr


def test_a_shell_and_a_dynamic_program_run_on_musl(ambit, puller, push):
    image = push(images.built("musl", puller.new_layout()))
    puller.pull(image, from_layout=False)
    result = ambit.sh(f"image {image.reference}\nuse std/base, std/shell\nrun greet",
                      "greet | tr a-z A-Z", options=["--store", puller.store])
    assert (result.returncode, result.stdout) == (0, "HELLO FROM MUSL\n")


@pytest.mark.modes("root", "rootless")
def test_pulls_and_deletions_that_are_killed_at_random(ambit, puller):
    image = images.built("debian", puller.new_layout())
    started = time.monotonic()
    whole = facts(puller.pull(image))
    duration = time.monotonic() - started
    chance = random.Random(1)
    delete = [ambit.programs / "ambit", "images", "--store", puller.store, "--delete", image.hex]
    for _ in range(12):
        is_there = puller.root(image).parent.exists()
        process = ambit.launch(*delete) if is_there else puller.start(image)
        time.sleep(chance.random() * duration / (8 if is_there else 1))
        process.kill()
        process.finish()
        assert not puller.root(image).parent.exists() or facts(puller.root(image)) == whole
    puller.images("--delete", image.hex)
    assert facts(puller.pull(image)) == whole
