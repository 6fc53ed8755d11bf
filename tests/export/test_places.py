"""`image`, `at` and `workdir` in each export."""

import pytest

from harness import images
from harness.pulling import Puller

from .runtimes import docker_options
from .support import IMAGE, words_of
from .test_images import WRAPPED

PLACED = """
use std/base, std/shell
param workspace default cwd
param fixtures
write $workspace at /work
read $fixtures/cases at /cases
hide $workspace/.env
protect $workspace/deep/.git
setenv PLACE "$workspace"
workdir /work/deep
"""
SCRIPT = """
try() { name=$1; shift; "$@" > /dev/null && echo "$name"; }
pwd; echo "$PLACE"
try write touch made
try read cat /cases/one .git/config
try read-only touch /cases/one
try protected touch .git/config
try renamed mv /work/deep /work/away
try old-name test -e "$0"
"""
SEEN = ["/work/deep", "/work", "write", "read"]
PIN = "@sha256:" + "0123456789abcdef" * 4


@pytest.fixture
def fixtures(ambit, export):
    export.file("deep/.git/config")
    export.file(".env", "secret")
    ambit.file(ambit.outside / "fixtures/cases/one", mode=0o666)
    return ["--set", f"fixtures={ambit.outside}/fixtures"]


@pytest.mark.parametrize("mode, runtime, wrapped", [
    ("root", "runc", False), ("root", "runc", True), ("rootless", "runc", False),
    ("root", "runsc", False)])
def test_a_bundle_on_an_image(ambit, export, runtimes, fixtures, runtime, wrapped):
    puller = Puller(ambit)
    notes = images.layer(images.file("opt/app/note", "pinned\n"), images.file("opt/app/key", "key"),
                         images.file("opt/other"))
    image = images.write_layout(puller.new_layout(), [images.busybox(), notes])
    rules = PLACED + f"image {image.reference}\nread /opt/app\nhide /opt/app/key"
    options = [*fixtures, "--store", puller.store, "--runtime", runtime]
    options += ["--ambit-run", ambit.programs / "ambit-run"] * wrapped
    missing = export.attempt("oci", rules, options=options)
    assert missing.status == 2 and "`ambit pull`" in missing.report

    puller.pull(image)
    script = SCRIPT + """cat /opt/app/note /opt/app/key /work/.env /work/box/config.json
        try other test -e /opt/other; try host test -e /usr/include; try image touch /opt/app/x"""
    made = export("oci", rules, "sh", "-c", script, ambit.workspace / "deep", options=options,
                  directory=ambit.workspace / "box")
    assert runtimes.run(made).stdout.split() == [*SEEN, "pinned"]
    assert (ambit.workspace / "deep/made").exists()
    assert not {kind for _, kind, _ in made.losses} & {"image", "workdir", "write", "read"}


def test_a_draft_at_a_place(ambit, export, runtimes):
    export.file("sub/note", "before\n")
    rules = "use std/base, std/shell\nparam workspace default cwd\ndraft $workspace at /work\n" \
        "protect $workspace/sub"
    made = export("oci", rules, "sh", "-c", "pwd; cat sub/note; touch sub/no; touch new; ls . sub")
    assert runtimes.run(made).stdout.split() == [
        "/work", "before", ".:", "new", "sub", "sub:", "note"]
    assert not (ambit.workspace / "new").exists()


@pytest.mark.parametrize("options", [[], WRAPPED])
def test_places_on_the_docker_line(ambit, export, runtimes, fixtures, options):
    made = export("docker", PLACED, "sh", "-c", SCRIPT + "cat /work/.env", ambit.workspace / "deep",
                  options=[*fixtures, *options])
    assert runtimes.run_docker_line(made).stdout.split() == SEEN


@pytest.mark.parametrize("options", [[], WRAPPED])
def test_places_in_the_job(ambit, export, runtimes, fixtures, options):
    claims = ["--set", "fixtures=/srv", "--claim", "$workspace=work", "--claim", "/cases=cases"]
    made = export("kubernetes", PLACED, "sh", "-c", SCRIPT, "/workspace", options=claims + options)
    volumes = {"work": ambit.workspace, "cases": ambit.outside / "fixtures/cases"}
    assert runtimes.run_job(made, volumes).stdout.split() == SEEN


def test_a_rule_above_a_path_follows_it_into_the_pod(export):
    rules = "param data\nwrite $data at /data\nprotect /srv"
    for source, is_read_only in (("/srv/a", True), ("/other/a", False)):
        made = export("kubernetes", rules, options=[f"--set=data={source}", "--claim=/data=a"])
        (mount,) = made.pod["containers"][0]["volumeMounts"]
        assert (mount["mountPath"], mount["readOnly"]) == ("/data", is_read_only)


@pytest.mark.parametrize("target", ["docker", "kubernetes"])
def test_an_engine_gets_the_pinned_image_and_no_other(ambit, export, target):
    policy = ambit.policy(f"use std/base\nimage registry.test/a:1{PIN}\nread /srv/in-the-image")

    def attempt(name, *options):
        return export.raw(policy, "--to", target, "-o", ambit.outside / name, "--accept-loss=all",
                          *options, "--", "true")

    for name, *options in (["registry.test/a"], ["mirror.test/b", f"--image=mirror.test/b{PIN}"]):
        result = attempt(name[-1], *options)
        assert result.returncode == 0 and "in-the-image" not in result.stdout
        if target == "docker":
            assert words_of(ambit, result.stdout)[-1] == name + PIN
        else:
            assert f'image: "{name}{PIN}"' in (ambit.outside / name[-1]).read_text()
    other = attempt("c", "--image", IMAGE)
    assert other.returncode == 2 and f"ends in `{PIN}`" in other.stderr


def test_a_system_path_with_a_place_is_the_hosts(ambit, export):
    made = export("docker", "read /etc/passwd at /host/users\nread /etc/group")
    (mount,) = docker_options(ambit, made)[0]["--mount"]
    assert mount.startswith("type=bind,source=/etc/passwd,target=/host/users,readonly")
