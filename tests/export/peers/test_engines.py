"""The exported lines under real engines: podman as root and rootless, and Docker."""

import contextlib
import os
import re
import socket
import stat

import pytest

from e2e.network.support.network import PUBLIC
from harness import REPOSITORY
from harness.cgroups import PURE_V2
from harness.namespaces import mount
from harness.waiting import wait_until

from ..support import AWKWARD, BASE, IMAGE
from . import engines
from .conftest import FULL, IN_PLACE, TRY

AS_ROOT = [("podman", "root"), ("docker", "root")]
ROOTLESS = ("podman", "rootless")


def pytest_generate_tests(metafunc):
    """A test runs under all three, unless it names its own."""
    if not any("name" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")):
        metafunc.parametrize("name, mode", [*AS_ROOT, ROOTLESS])


@pytest.fixture
def engine(name, ambit, image, sites):
    with getattr(engines, name)(ambit, image) as started:
        yield started


def assert_outcomes(engine, export, rules, outcomes, options=(), **keywords):
    made = export(engine.name, rules, "sh", "-c", TRY, "sh", *outcomes, options=options)
    result = engine.run(made, **keywords)
    assert dict(zip(outcomes, result.stdout.split())) == outcomes, result.stderr
    return made, result


@pytest.mark.parametrize("options", [[], IN_PLACE, FULL], ids=["plain", "in-place", "full"])
def test_file_rules_hold(engine, export, options):
    export.file(".git/config", "old")
    export.file(".env", "secret")
    export.file("notes", "open")
    rules = BASE + "protect $workspace/.git\nhide $workspace/.env\nenv TOKEN\nrun curl\n"
    behind = "no" if options else "yes"
    assert_outcomes(engine, export, rules, {
        "touch made": "yes", "touch .git/made": "no", "cat .git/config": "yes",
        "cat notes": "yes", "cat .env": "no", "touch /tmp/a ~/a /dev/shm/a": "yes",
        "cat /tmp/left-in-image": "no", "touch /usr/a": "no", "touch /var/tmp/a": "no",
        "touch /run/a": "no", "cat /etc/image-note": behind, "git --version": behind,
        "curl --version": "yes", '[ "$TOKEN" = given ]': "yes", '[ "$https_proxy" ]': "no",
        '[ "$FROM_IMAGE" ]': behind, f"curl -m9 {PUBLIC}/page": "no",
    }, options, env={"TOKEN": "given", "https_proxy": "http://name:password@proxy.test"})
    assert (export.ambit.workspace / "made").stat().st_uid == export.workload


def test_text_and_status_pass_unchanged(engine, export, ambit):
    place = export.give(ambit.directory(ambit.outside / "a,source=/,\"c\" 'd' $(e):\x1b"))
    script = 'printf "%s\\0" "$PWD" "$(cat)" "$@" > said; exit 7'
    made = export(engine.name, BASE, "sh", "-c", script, "sh", *AWKWARD, cwd=place,
                  directory=ambit.outside / "o,u=t'")
    assert engine.run(made, input="typed").returncode == 7
    assert (place / "said").read_bytes().decode().split("\0")[:-1] == [
        str(place), "typed", *AWKWARD]
    assert "not found" in engine.run(export(engine.name, BASE, '["id"]')).stderr


@pytest.mark.parametrize("options", [[], FULL], ids=["plain", "full"])
def test_only_a_granted_device_opens(engine, export, ambit, options):
    for name in ("granted", "other"):
        os.mknod(ambit.outside / name, stat.S_IFCHR, os.makedev(1, 3))
        (ambit.outside / name).chmod(0o666)
    assert_outcomes(engine, export, BASE + f"device {ambit.outside}/granted", {
        f"cat {ambit.outside}/granted": "yes", f"cat {ambit.outside}/other": "no"}, options)


def test_a_server_inside_is_reached_on_the_hosts_loopback(engine, export):
    rules = BASE + "run socat\nlisten 8000"
    made = export(engine.name, rules, "sh", "-c", "echo served | socat -u - TCP-LISTEN:8000",
                  options=[*FULL, "--network", "host"])
    running = engine.start("sh", "-c", made.text)

    def is_served():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", 8000)) as client:
            return client.recv(99) == b"served\n"

    wait_until(is_served, "the server answers")
    assert running.finish().returncode == 0


@pytest.mark.parametrize("name, mode", AS_ROOT)
def test_the_engines_bridge_is_unfiltered_and_reported(engine, export):
    network = {"podman": "podman", "docker": "bridge"}[engine.name]
    made, _ = assert_outcomes(engine, export, BASE + "connect good.test:80", {
        "curl -fsSm20 evil.test/page": "yes"}, ["--network", network])
    assert made.effects("connect good.test:80") == {"wider"}


def test_a_mount_beneath_a_read_only_tree_is_sealed_or_reported(name, export, ambit, image):
    below = ambit.directory(ambit.outside / "data/below")
    mount("tmpfs", below, "tmpfs")
    rule = f"read {below.parent}"
    with getattr(engines, name)(ambit, image) as engine:
        made = export(engine.name, BASE + rule, "touch", below / "made")
        is_writable = engine.run(made).returncode == 0
    assert made.effects(rule) == ({"wider"} if is_writable else set())


@pytest.mark.parametrize("cores", [0.5, 512])
def test_limits_reach_the_cgroup_whatever_cores_the_host_has(engine, export, ambit, cores):
    rules = f"limit cpu {cores}\nlimit memory 64MiB\nlimit processes 30\nlimit open-files 99"
    files = (["cpu.max", "memory.max", "pids.max"] if PURE_V2 else
             ["cpu/cpu.cfs_quota_us", "memory/memory.limit_in_bytes", "pids/pids.max"])
    script = 'ulimit -n; cd /sys/fs/cgroup; for each; do read -r n _ < $each; echo $n; done'
    made = export(engine.name, BASE + rules, "sh", "-c", script, "sh", *files)
    result = engine.run(made)
    if ambit.mode == "rootless" and not PURE_V2:
        assert [made.effects(rule) for rule in rules.split("\n")] == [{"wider"}] * 3 + [set()]
        assert result.stdout.split()[0] == "99"
    else:
        assert result.stdout.split() == ["99", str(int(cores * 100_000)), str(64 << 20), "30"]


def test_the_gate_lets_only_allowed_hosts_through(engine, export, sites):
    export.file("site.pem", sites.certificate.read_text())
    rules = BASE + "run curl\nconnect good.test:443\nconnect good.test:80\nlimit time 1min\n"
    fetch = "curl -fsS -m20 --cacert site.pem"
    made, _ = assert_outcomes(engine, export, rules, {
        f"{fetch} https://good.test/page": "yes", f"{fetch} https://evil.test/page": "no",
        f"{fetch} http://good.test/page": "yes", f"{fetch} http://{PUBLIC}/page": "no",
        f"{fetch} --connect-to ::good.test: https://evil.test/page": "no",
        f"{fetch} -H Host:evil.test http://good.test/page": "no",
    }, [*FULL, *engine.network])
    assert made.losses == set()
    assert sites.secure.hellos == ["good.test"] and len(sites.plain.peers) == 1
    assert "evil.test" not in sites.names_asked()


def test_a_secret_stays_with_the_gate(engine, export, sites, ambit):
    trusted = ambit.file(ambit.outside / "roots.pem", sites.certificate.read_text())
    rules = BASE + "run curl\nrequest GET https://good.test/page\nsecret KEY for good.test\n"
    made = export(engine.name, rules, "sh", "-c", TRY, "sh", '[ "$KEY" ]',
                  '[ "$KEY" = hush-"hush" ]', 'curl -fsS -H "Key: $KEY" https://good.test/page',
                  "curl -fsS https://good.test/", options=[*FULL, *engine.network])
    # The image has no authorities of its own.
    roots = "/etc/ssl/certs/ca-certificates.crt"
    line = made.text.replace(" run ", f" run -v {trusted}:{roots}:ro ", 1)
    result = engine.start("sh", "-c", line, env={"KEY": "hush-hush"}).finish()
    assert result.stdout.split() == ["yes", "no", "yes", "no"], result.stderr


def test_a_full_sandbox_keeps_what_no_engine_can(engine, export, ambit):
    export.file("draft/old")
    data = ambit.file(ambit.outside / "data/rows", "1").parent
    rules = f"""
use std/base, std/shell
param workspace default cwd
write $workspace
draft $workspace/draft
read {data} at /data
keep ~/history
guard rm deny -r
workdir $workspace/draft
limit memory 256MiB best-effort
limit processes 64 best-effort
"""
    made, _ = assert_outcomes(engine, export, rules, {
        "rm old": "yes", "touch new": "yes", "rm -r new": "no", "cat /data/rows": "yes",
        f"cat {data}/rows": "no", "ls /.ambit": "no", "cat ~/history/line": "no",
        "touch ~/history/line": "yes", "cat /proc/self/status": "yes",
        "cat /sys/fs/cgroup/memory.max || cat /sys/fs/cgroup/memory/memory.limit_in_bytes": "yes",
    }, FULL)
    assert made.losses == set() and os.listdir(ambit.workspace / "draft") == ["old"]
    assert engine.run(made).stdout.split()[6] == "yes"


def test_a_full_sandbox_honours_a_denial_through_a_symlink_that_it_lacks(engine, export, ambit):
    export.file("keys/private", "secret")
    export.file("keys/public", "open")
    (ambit.home / ".keys").symlink_to(ambit.workspace / "keys")
    policy = export.file("agent.ambit", f"ambit 1\n{BASE}hide ~/.keys/private\n")
    assert_outcomes(engine, export, policy, {
        "cat keys/private": "no", "cat keys/public": "yes", "touch agent.ambit": "no",
        "touch other": "yes"}, FULL)


def test_git_commits_in_a_full_sandbox(engine, export, ambit):
    assert ambit.spawn("git", "init", "-q").finish().returncode == 0
    for path in ambit.workspace.rglob("*"):
        export.give(path)
    rules = BASE + "use std/git, std/checkout\n"
    commit = "git -c user.name=a -c user.email=a@example.com commit --allow-empty -m one"
    made, _ = assert_outcomes(engine, export, rules, {
        commit: "yes", "touch .git/hooks/pre-commit": "no"}, FULL)
    assert {kind for _, kind, _ in made.losses} == {"checkout"}


@pytest.mark.parametrize("name, mode", AS_ROOT)
def test_a_full_sandbox_keeps_time_with_a_home_that_the_image_closes(engine, export):
    made = export(engine.name, BASE + "limit time 5s", "sh", "-c", "touch ~/a && ls ~; sleep 50",
                  options=FULL, env={"HOME": "/root"})
    result = engine.run(made)
    assert (result.returncode, result.stdout) == (124, "a\n")


@pytest.mark.parametrize("name, mode", [ROOTLESS])
def test_a_full_sandbox_on_a_pinned_image(engine, export, ambit):
    digest = engine("image", "inspect", "--format", "{{.Digest}}", IMAGE).stdout.strip()
    rules = f"{BASE}image {IMAGE.split(':')[0]}@{digest}\nread /etc/image-note\nhide /usr/bin/git"
    result = export.raw(ambit.policy(rules), "--to", "podman", *FULL, "-o", ambit.outside / "box",
                        "--", "sh", "-c", TRY, "sh", "cat /etc/image-note", "cat /usr/bin/git")
    assert engine.start("sh", "-c", result.stdout).finish().stdout.split() == ["yes", "no"]


def test_a_question_is_answered_in_the_container(engine, export):
    made = export(engine.name, BASE + "run curl ask", "sh", "-c", "echo; curl --version",
                  options=FULL)
    running = engine.start("sh", "-c", made.text)
    running.read_line()
    approve = ["exec", made.name, "ambit", "approve", made.name, "--run", "--id", "1"]
    wait_until(lambda: engine(*approve).returncode == 0, "the question is answered")
    assert running.finish().stdout.startswith("curl ")


class Container:
    """An ordinary container of the engine's, as a CI job has, with a policy in /job."""

    def __init__(self, engine, ambit):
        self.engine = engine
        rules = "ambit 1\nuse std/base, std/shell\nrun curl, getent, hostname\nconnect good.test:80"
        self.job = ambit.file(ambit.outside / "job/job.ambit", rules).parent

    def ambit(self, flags, *arguments):
        return self.engine("run", "--rm", *self.engine.network, "-v", f"{self.job}:/job", *flags,
                           "--ulimit", "nofile=1024", "--ulimit", "nproc=1024",
                           "--entrypoint", "ambit", IMAGE, *arguments)

    def launch(self, flags, script):
        return self.ambit(flags, "run", "/job/job.ambit", "--", "sh", "-c", script)


def test_the_flags_that_doctor_names_are_enough_and_each_is_needed(engine, ambit):
    container, user = Container(engine, ambit), ["--user", "1000", "--env", "HOME=/home/job"]
    report = container.ambit(user, "doctor")
    assert report.returncode == 1 and "procMount: Unmasked" in report.stdout
    named = report.stdout.split("(this one)\n")[1].split("\n")[0].strip()
    flags = named.replace("'", "").split()

    assert container.ambit(user + flags, "doctor", "/job/job.ambit").returncode == 0
    script = 'curl -sm20 good.test/page; curl -sm20 evil.test/page; getent hosts "$(hostname)" >&2'
    result = container.launch(user + flags, script)
    assert (result.returncode, result.stdout) == (0, "hello")
    assert ("keeps the host name" in result.stderr) == (engine.name == "podman")
    named_so = container.launch(user + flags + ["--hostname", "ambit"], "hostname")
    assert (named_so.stdout, named_so.stderr) == ("ambit\n", "")

    for left_out in range(0, len(flags), 2):
        result = container.launch(user + flags[:left_out] + flags[left_out + 2:], "echo ran")
        assert (result.returncode, result.stdout) == (125, "") and named in result.stderr
    for as_root in (flags, ["--cap-drop", "ALL"]):
        result = container.launch(as_root, "echo ran")
        assert (result.returncode, result.stdout) == (125, "")
        assert "a user other than root" in result.stderr


@pytest.mark.parametrize("name, mode", [ROOTLESS])
def test_the_manuals_line(engine, export, ambit):
    line = re.search(r"```sh by=.*\n([^`]*)", (REPOSITORY / "docs/export.md").read_text())[1]
    export.file("agent.ambit", "ambit 1\n" + BASE)
    # The image has an entry point but no `make`, and the test's machine has no slirp.
    line = line.replace("podman run", "podman run --entrypoint= --network host")
    script = f"cd {ambit.workspace}; {line.replace('make test', 'touch made /usr/made')}"
    result = engine.start("sh", "-c", script).finish()
    assert (ambit.workspace / "made").exists() and "/usr/made" in result.stderr
