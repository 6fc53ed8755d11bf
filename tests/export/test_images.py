"""The Docker line and the Job. runc stands in for the engine and the kubelet of peers/."""

import json

import pytest

from .runtimes import docker_options, expand
from .support import AWKWARD, BASE, CLAIM

WRAPPED = ["--ambit-run", "/opt/bin/ambit-run"]
RULES = BASE + """
protect $workspace/deep/.git
read $workspace/docs
deny syscall mkdir, mkdirat
setenv PLACE "$workspace/$$(x)"
"""
SCRIPT = """
try() { name=$1; shift; "$@" > /dev/null && echo "$name"; }
try write touch made deep/made
try scratch touch /tmp/made ~/made
try read cat docs/note deep/.git/config
try protected touch deep/.git/config
try read-only touch docs/note
try renamed mv deep away
try image cat /etc/image-note
try command perl -v
try syscall mkdir directory
echo "$PLACE"
"""


@pytest.fixture(autouse=True)
def workspace(export):
    export.file("deep/.git/config")
    export.file("docs/note")


@pytest.mark.parametrize("options, lost", [([], ["image", "command"]), (WRAPPED, [])])
def test_the_docker_line(ambit, export, runtimes, options, lost):
    export.file(".env", "secret")
    made = export("docker", RULES + "hide $workspace/.env", "sh", "-c",
                  "cat .env\n" + SCRIPT, options=options)
    assert runtimes.run_docker_line(made).stdout.split() == [
        "write", "scratch", "read", *lost, f"{ambit.workspace}/$(x)"]


@pytest.mark.parametrize("options, lost", [([], ["image", "command", "syscall"]), (WRAPPED, [])])
def test_the_job(ambit, export, runtimes, options, lost):
    made = export("kubernetes", RULES, "sh", "-c", SCRIPT,
                  options=[*CLAIM, "--set", "workspace=/srv/job", *options])
    assert runtimes.run_job(made, {"work": ambit.workspace}).stdout.split() == [
        "write", "scratch", "read", *lost, "/srv/job/$(x)"]


def test_a_job_with_a_search_path_and_a_user_who_has_no_name(ambit, export, runtimes):
    export.file("bin/tool", '#!/bin/sh\nid -u; echo "$HOME"; seq 10000\n', 0o755)
    rules = BASE + 'path $workspace/bin, /opt/bin\nrun tool because "test"\nsetenv HOME "/tmp"\n' \
        "limit output 20B\nlimit cpu-time 1min best-effort\nlimit time 1h"
    made = export("kubernetes", rules, "tool", options=[*CLAIM, *WRAPPED, "--user", "4321"])
    result = runtimes.run_job(made, {"work": ambit.workspace})
    assert (result.stdout, result.returncode) == ("4321\n/tmp\n1\n2\n3\n4\n5\n", 137)


def test_docker_limits_and_isolation(ambit, export):
    rules = BASE + "limit memory 1GiB\nlimit cpu 0.05\nlimit processes 9\nlimit open-files 64\n" \
        "env TOKEN\nlisten 8000"
    made = export("docker", rules, env={"TOKEN": "hunter2"})
    options, _ = docker_options(ambit, made)
    wanted = {"--memory": ["1073741824"], "--memory-swap": ["1073741824"], "--cpus": ["0.050"],
              "--pids-limit": ["9"], "--ulimit": ["core=0", "nofile=64"], "--network": ["none"],
              "--cap-drop": ["ALL"], "--read-only": [None], "--publish": None}
    assert {name: options.get(name) for name in wanted} == wanted
    assert "TOKEN" in options["--env"] and "hunter2" not in made.text
    joined, _ = docker_options(ambit, export("docker", rules, options=["--network", "agents"]))
    assert (joined["--network"], joined["--publish"]) == (["agents"], ["127.0.0.1:8000:8000"])


@pytest.mark.parametrize("cores, expected", [
    ("1", {"--cpus": ["1.000"]}),
    ("512", {"--cpu-period": ["100000"], "--cpu-quota": ["51200000"]})])
def test_a_limit_that_cpus_does_not_take_becomes_a_quota(ambit, export, cores, expected):
    options, _ = docker_options(ambit, export("docker", f"limit cpu {cores}"))
    assert {name: value for name, value in options.items() if name.startswith("--cpu")} == expected


def test_text_stays_text_on_the_docker_line(ambit, export, runtimes):
    place = export.give(ambit.directory(ambit.outside / "a,readonly,\"c\" 'd' $(e):\x1b"))
    made = export("docker", BASE, "sh", "-c", 'printf "%s\\0" "$@" > words', "sh", *AWKWARD,
                  cwd=place)
    assert not set("\x1b\r\x7f\u0085\u202e") & set(made.text)
    assert runtimes.run_docker_line(made).returncode == 0
    assert (place / "words").read_bytes().decode().split("\0")[:-1] == AWKWARD
    assert not (ambit.workspace / "made").exists()


def test_text_stays_text_in_the_manifests(export):
    place = "/a: b #c 'd' é😀"
    made = export("kubernetes", BASE, "echo", *AWKWARD,
                  options=["--set", f"workspace={place}", *CLAIM])
    (container,) = made.pod["containers"]
    assert list(made.objects) == ["NetworkPolicy", "Job"] and made.text.isascii()
    assert [expand(word) for word in container["command"]] == ["echo", *AWKWARD]
    assert container["workingDir"] == place


def test_job_limits_and_variables(export):
    rules = BASE + "limit memory 1GiB\nlimit cpu 1.5\nlimit time 90500ms\nenv TOKEN"
    made = export("kubernetes", rules, options=CLAIM, env={"TOKEN": "hunter2"})
    (container,) = made.pod["containers"]
    assert container["resources"] == {"limits": {"memory": "1073741824", "cpu": "1500m"}}
    assert made.pod["activeDeadlineSeconds"] == 90
    reference = {"name": f"{made.name}-env", "key": "TOKEN", "optional": True}
    assert {"name": "TOKEN", "valueFrom": {"secretKeyRef": reference}} in container["env"]
    assert "hunter2" not in made.text


def test_job_volumes(export):
    rules = "read /data, /usr\nwrite /data/out\nread ~/.gitconfig, /extra optional\nscratch ~"
    made = export("kubernetes", rules, options=["--claim", "/data=in", "--claim", "/extra=more"])
    sources = {volume.pop("name"): json.dumps(volume) for volume in made.pod["volumes"]}
    mounts = [(mount["mountPath"], mount.get("subPath"), mount["readOnly"], sources[mount["name"]])
              for mount in made.pod["containers"][0]["volumeMounts"]]
    claim = '{"persistentVolumeClaim": {"claimName": "%s"}}'
    assert mounts == [
        ("/data", None, True, claim % "in"), ("/data/out", "out", False, claim % "in"),
        ("/extra", None, True, claim % "more"),
        ("/home/ambit", None, False,
         '{"emptyDir": {"medium": "Memory", "sizeLimit": "268435456"}}')]


def test_a_job_for_another_architecture(export):
    made = [export("kubernetes", BASE, options=[*CLAIM, *WRAPPED, "--arch", arch])
            for arch in ("x86_64", "aarch64")]
    assert [one.pod["nodeSelector"]["kubernetes.io/arch"] for one in made] == ["amd64", "arm64"]
    assert made[0].objects["ConfigMap"]["binaryData"] != made[1].objects["ConfigMap"]["binaryData"]
