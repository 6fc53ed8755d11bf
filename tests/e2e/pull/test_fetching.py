"""Pulls through skopeo, and pulls that are watched, interrupted or run twice at once."""

import base64
import json
import os
import signal
from pathlib import Path

import pytest

from e2e.pull.registry import HOST, serving
from harness import PATIENCE
from harness.images import ARCHITECTURE, DOCKER, OCI, file, layer
from harness.machine import NOBODY_ID
from harness.pulling import contents
from harness.waiting import wait_until

pytestmark = [pytest.mark.needs("skopeo"), pytest.mark.modes("root", "rootless")]
NAME = f"{HOST}/tests/image"


@pytest.fixture
def registry(puller):
    with serving(puller.new_layout()) as served:
        yield served


@pytest.fixture
def image(registry):
    return registry.layout.finish(registry.layout.add_manifest([layer(file("a", "text"))]), NAME)


def stalled_pull(puller, registry, image, **keywords):
    registry.open.clear()
    process = puller.start(image, from_layout=False, **keywords)
    assert registry.stalled.wait(PATIENCE)
    return process


def children_of(process):
    """Maps the name of each child to its directory in /proc."""
    pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return {Path(f"/proc/{pid}/comm").read_text().strip(): Path("/proc", pid) for pid in pids}


def status_of(child):
    lines = (child / "status").read_text().splitlines()
    return {line.split(":")[0]: line.split()[1:] for line in lines}


def has_ended(child):
    try:
        return status_of(child)["State"][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("types", [OCI, DOCKER], ids=["oci", "docker"])
def test_only_this_machines_entry_is_fetched(puller, registry, types):
    layout = registry.layout
    layout.types = types
    entries = [layout.add_manifest([layer(file("a", name))], architecture=name)
               | {"platform": {"os": "linux", "architecture": name}}
               for name in ("s390x", ARCHITECTURE)]
    root = puller.pull(layout.finish(layout.add_index(entries), NAME), from_layout=False)
    assert contents(root) == {"a": ARCHITECTURE.encode()}
    assert entries[0]["digest"] not in registry.asked


@pytest.mark.modes("root")
def test_a_registry_that_lies_or_lacks_the_image(puller, registry, image):
    manifest = registry.layout.blob(image.digest)
    honest = manifest.read_bytes()
    other = registry.layout.add_manifest([layer(file("a", "evil"))])
    manifest.write_bytes(registry.layout.blob(other["digest"]).read_bytes())
    assert "digest" in puller.refusal(image, from_layout=False)

    manifest.write_bytes(honest)
    registry.layout.blob(json.loads(honest)["layers"][0]["digest"]).write_bytes(bytes(9 << 20))
    assert f"cannot fetch {NAME}: " in puller.refusal(image, from_layout=False)
    manifest.unlink()
    message = puller.refusal(image, from_layout=False)
    assert "not here" in message and "\x1b" not in message and "level=" not in message


def test_the_callers_login_is_used(ambit, puller, registry, image):
    token = base64.b64encode(b"name:made-up").decode()
    registry.login = f"Basic {token}"
    runtime = {"XDG_RUNTIME_DIR": ambit.directory(ambit.home / "run")}
    assert "cannot fetch" in puller.refusal(image, from_layout=False, env=runtime)
    logins = json.dumps({"auths": {HOST: {"auth": token}}})
    ambit.file(ambit.home / "run/containers/auth.json", logins, 0o600)
    puller.pull(image, from_layout=False, env=runtime)


def test_a_missing_skopeo_is_named(ambit, puller, image):
    policy = ambit.policy(f"image {image.reference}")
    result = ambit.spawn("env", "PATH=/nonexistent", ambit.programs / "ambit", "pull", policy,
                         "--store", puller.store).finish()
    assert result.returncode == 2 and "cannot start skopeo" in result.stderr


@pytest.mark.modes("root")
def test_a_store_that_nobody_cannot_reach_takes_only_a_layout(ambit, puller, image):
    ambit.home.chmod(0o700)
    puller.store = ambit.home / "images"
    assert "cannot reach the store" in puller.refusal(image, from_layout=False)
    puller.pull(image)


def test_no_process_that_reads_an_image_has_privilege(ambit, puller, registry, image):
    process = stalled_pull(puller, registry, image, env={"TOKEN": "made-up"})
    children = children_of(process)
    assert children.keys() == {"ambit", "skopeo"}
    user = NOBODY_ID if ambit.mode == "root" else ambit.account.id
    for status in map(status_of, children.values()):
        assert status["Uid"] == status["Gid"] == [str(user)] * 4
        assert (int(status["CapPrm"][0], 16), status["NoNewPrivs"]) == (0, ["1"])
    assert status_of(children["ambit"])["Seccomp"] == ["2"]
    assert len(os.listdir(children["ambit"] / "fd")) == 5
    assert (b"TOKEN" in (children["skopeo"] / "environ").read_bytes()) == (ambit.mode != "root")
    registry.open.set()
    assert process.finish().returncode == 0


@pytest.mark.modes("root")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_pull_leaves_no_image_and_no_process(puller, registry, image, number):
    process = stalled_pull(puller, registry, image)
    children = children_of(process).values()
    process.send_signal(number)
    assert process.finish().returncode == -number
    wait_until(lambda: all(map(has_ended, children)), "the children end")
    assert puller.listed() == []
    assert len(puller.unfinished()) == (number == signal.SIGKILL)
    puller.pull(registry.layout.finish(registry.layout.add_manifest([layer(file("other"))])))


@pytest.mark.modes("root")
def test_an_unpacker_that_dies_leaves_nothing(puller, registry, image):
    process = stalled_pull(puller, registry, image)
    os.kill(int(children_of(process)["ambit"].name), signal.SIGKILL)
    registry.open.set()
    result = process.finish()
    assert result.returncode == 2 and "Killed" in result.stderr
    assert puller.listed() == puller.unfinished() == []


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("first_ends", ["whole", "killed"])
def test_a_second_pull_waits_for_the_first(puller, registry, image, first_ends):
    first = stalled_pull(puller, registry, image)
    second = puller.start(image)
    assert "waiting for another process" in second.stderr.readline()
    other = registry.layout.finish(registry.layout.add_manifest([layer(file("other"))]))
    assert puller.start(other).finish().returncode == 0
    if first_ends == "killed":
        first.kill()
    registry.open.set()
    assert first.finish().returncode == (0 if first_ends == "whole" else -signal.SIGKILL)
    assert ("is already in" if first_ends == "whole" else "Pulled") in second.finish().stdout
    assert contents(puller.root(image)) == {"a": b"text"} and puller.unfinished() == []


@pytest.mark.modes("rootless")
def test_many_pulls_make_one_store_and_one_image(puller, image):
    results = [process.finish() for process in [puller.start(image) for _ in range(8)]]
    assert [result.returncode for result in results] == [0] * 8
    assert sum("Pulled" in result.stdout for result in results) == 1


@pytest.mark.modes("rootless")
def test_a_terminal_shows_progress_and_keeps_none_of_it(puller, image):
    master, slave = os.openpty()
    assert puller.start(image, from_layout=False, stderr=slave).finish().returncode == 0
    shown = os.read(master, 65536).decode()
    os.close(master)
    os.close(slave)
    assert "\rDownloading: 0%" in shown and "\rUnpacking: " in shown and "\n" not in shown
    assert shown.endswith(" \r")
