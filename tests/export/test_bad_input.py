"""Bad input gets status 2 and a message that names the cause, and nothing is written or lost."""

import os

import pytest

from harness.namespaces import mount

from .support import BASE, CLAIM, IMAGE

OCI = "--to oci -o box"
DOCKER = f"--to docker -o box --image {IMAGE}"
POD = f"--to kubernetes -o box --image {IMAGE}"


@pytest.mark.parametrize("rules, arguments, message", [
    ("", "-o box -- true", "name the target"),
    ("", "--to lxc -- true", "oci, docker, podman and kubernetes"),
    ("", "--to oci -- true", "needs `--output`"),
    ("", "--to docker -o box -- true", "needs `--image`"),
    ("", OCI, "command after `--`"),
    ("", f"{OCI} true", "unexpected `true`"),
    ("", f"{OCI} --to docker -- true", "given twice"),
    ("", f"{OCI} --cilium -- true", "takes no `--cilium`"),
    ("", f"{OCI} --accept-loss gaurd -- true", "did you mean `guard`"),
    ("", f"{OCI} --user 0 -- true", "above 0"),
    ("", f"{OCI} --user 4294967296 -- true", "above 0"),
    ("", f"{OCI} --user 5:x -- true", "UID:GID"),
    ("", f"{OCI} --name ../x -- true", "lower-case letters"),
    ("", f"{OCI} --runtime crun -- true", "runc or runsc"),
    ("", f"{OCI} --runtime runsc --ambit-run /bin/true -- true", "no Landlock"),
    ("", f"{OCI} --ambit-run /missing -- true", "not a file"),
    ("", f"{OCI} --set other=/x -- true", "no parameter called other"),
    ("", "--to oci -o missing/box -- true", "parent does not exist"),
    ("", "--to oci -o . -- true", "exists"),
    ("", "--to docker -o box --image=--privileged -- true", "not the name of an image"),
    ("", f"{DOCKER} --network host -- true", "namespace of its own"),
    ("", f"{DOCKER} --network container:x -- true", "namespace of its own"),
    ("", f"{OCI} --full-sandbox -- true", "takes no `--full-sandbox`"),
    ("", f"{POD} --full-sandbox --cilium -- true", "leave out `--cilium`"),
    ("network direct", f"{DOCKER} --full-sandbox -- true", "needs eBPF"),
    ("limit memroy 1GiB", f"{OCI} -- true", "unknown limit"),
    ("read /missing", f"{OCI} -- true", "does not exist"),
    ("read /", f"{OCI} -- true", "root of its own"),
    ("write /", f"{POD} --claim /=all -- true", "root of its own"),
    ("scratch /a:b", f"{DOCKER} -- true", "cannot be spelt"),
    ("param data\nread $data", f"{POD} -- true", "pass --set data=PATH"),
    ("param data\nread $data", f"{POD} --set data=here -- true", "no path inside the pod"),
    ("param data\nread $data", f"{POD} --set data=/a --set data=/b -- true", "two values"),
    ("param data under /srv\nread $data", f"{POD} --set data=/srv2 -- true", "not under"),
    ("param data under /srv\nread $data", f"{POD} --set data=/srv/../x -- true", ".."),
    ("param data under /srv\nread $data", f"{OCI} --set data=/usr -- true", "not under"),
    ("read /data", f"{POD} -- true", "--claim /data=CLAIM"),
    ("read /data", f"{POD} --claim /data=Big -- true", "PATH=CLAIM"),
    ("read /data, /more", f"{POD} --claim /data=a --claim /more=a -- true", "named once"),
    ("", f"{POD} --claim /data=a -- true", "rule grants /data"),
    ("", f"{POD} --claim $data=a -- true", "does not have"),
    ("", f"{POD} --arch sparc -- true", "x86_64 or aarch64"),
])
def test_bad_usage(ambit, export, rules, arguments, message):
    result = export.raw(ambit.policy(rules), "--accept-loss=all", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr
    assert os.listdir(ambit.workspace) == []


@pytest.mark.parametrize("mode", ["rootless"])
@pytest.mark.parametrize("options", ["--runtime runsc", "--user 5", "--ambit-run /bin/true"])
def test_what_only_root_can_export(export, options):
    made = export.attempt("oci", BASE, options=options.split())
    assert made.status == 2 and "root" in made.report


@pytest.mark.parametrize("target", ["oci", "docker", "kubernetes"])
def test_text_that_is_not_utf8(export, target):
    options = ["--accept-loss", "all", *(CLAIM if target == "kubernetes" else ())]
    for word in map(os.fsdecode, (b"\xff", b"\xed\xa0\x80")):
        made = export.attempt(target, BASE, "echo", word, options=options)
        assert made.status == 2 and "not UTF-8" in made.report and not made.directory.exists()


def test_the_policy_is_never_overwritten(ambit, export):
    policy = ambit.policy("")
    made = export.attempt("kubernetes", policy, options=["--accept-loss", "all", "-o", policy])
    assert made.status == 2 and policy.read_text().startswith("ambit 1")


def test_a_refused_export_leaves_the_old_manifests(ambit, export):
    old = ambit.file(ambit.outside / "job.yaml", "old")
    assert export.attempt("kubernetes", "", options=["-o", old]).status == 1
    assert old.read_text() == "old"
    assert export("kubernetes", "", options=["-o", old]).text == ""
    assert old.read_text().startswith("---\n")


def test_a_full_disk_leaves_no_half_of_a_bundle(ambit, export):
    small = ambit.directory(ambit.outside / "small")
    mount("tmpfs", small, "tmpfs", options="size=16k")
    made = export.attempt("oci", BASE, options=["--accept-loss", "all"], directory=small / "box")
    assert made.status == 2 and "No space" in made.report and os.listdir(small) == []
