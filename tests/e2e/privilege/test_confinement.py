"""What each service is, and what it can still do once it has confined itself.

altered_services.c makes the same attempts in every service, under that service's real rules."""

import collections
import contextlib
import errno
import fcntl
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends, assert_prints
from harness.machine import NOBODY_ID
from harness.namespaces import bind
from harness.needs import has
from harness.waiting import wait_until

from ..drafts.support import has_rootless_drafts
from ..hold.support import IN_PLACE, Held
from .test_signing import Key, trusting

PLACE = Path("/run/attempts")
DAC_OVERRIDE, DAC_READ_SEARCH, FOWNER, FSETID, KILL = (1 << number for number in range(1, 6))
CHOWN, SET_IDS, NET_BIND = 1 << 0, 3 << 6, 1 << 10
READS = {"read", "read-tree"}
# Before its exec the gate has only Landlock, which governs none of these.
GATE_STARTER = READS | {"chmod", "chown", "connect-unix", "connect-inet", "fork", "exec"}

# Its user and its capabilities if root launches, and the attempts that succeed.
SERVICES = {
    "audit": (0, DAC_OVERRIDE, set()),
    "verify": (NOBODY_ID, 0, {"fork"}),
    "prepare": (0, DAC_OVERRIDE | NET_BIND, READS),
    "certify": (NOBODY_ID, 0, GATE_STARTER),
    "hold": (0, DAC_OVERRIDE, set()),
    "plan": (0, DAC_READ_SEARCH, READS),
    "init": (NOBODY_ID, 0, {"read-tree"}),
    "cleanup": (0, DAC_OVERRIDE | FOWNER | FSETID, READS | {"rename-tree", "create-changes"}),
    "git": (0, 0, set()),
    "keep": (0, DAC_OVERRIDE | FOWNER | CHOWN, set()),
    "monitor": (NOBODY_ID, 0, set()),
    "gate": (NOBODY_ID, 0, GATE_STARTER),
    "report": (NOBODY_ID, 0, set()),
    "connect": (0, DAC_OVERRIDE | FOWNER | KILL | SET_IDS, {"connect-unix"}),  # root's joiner
    "join": (NOBODY_ID, KILL, set()),
    "explain": (NOBODY_ID, 0, READS | {"fork"}),
    "help": (0, 0, set()),
}
REFUSALS = {-signal.SIGSYS, errno.EACCES, errno.EPERM}


@pytest.fixture
def place(ambit, altered):
    """Files that any user may change, so that only a service's confinement refuses an attempt."""
    for name in ("outside/file", "outside/long", "outside/spare", "tree/file", "tree/movable"):
        ambit.file(PLACE / name, "kept", 0o666)
    for directory in (PLACE / "outside", PLACE / "tree", ambit.directory(PLACE / "kept")):
        directory.chmod(0o777)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(PLACE / "outside/socket"))
        (PLACE / "outside/socket").chmod(0o777)
        yield PLACE


def parse(text):
    attempts, status = collections.defaultdict(dict), collections.defaultdict(dict)
    for kind, service, name, value, *_ in (line.split() for line in text.splitlines()
                                           if line.startswith(("attempt ", "status "))):
        if kind == "attempt":
            attempts[service][name] = int(value)
        else:
            status[service][name.rstrip(":")] = value
    return attempts, status


def assert_identity(ambit, service, status, filtered=True):
    user, capabilities, _ = SERVICES[service]
    if ambit.mode != "root":
        # Until its own exec, the gate keeps what shuts the invoking user's debugger out.
        capabilities = KILL if (service, ambit.mode, filtered) == ("gate", "sudo", False) else 0
        user = NOBODY_ID if (service, ambit.mode) == ("verify", "sudo") else ambit.account.id
    found = (int(status["Uid"]), int(status["CapPrm"], 16), int(status["CapEff"], 16))
    assert found == (user, capabilities, capabilities), service
    assert status["NoNewPrivs"] == "1", service
    assert status["Seccomp"] == "2" or not filtered, service


def assert_confined(ambit, text, services, also=()):
    """`also` has further pairs of a service and an attempt that succeeds in this run."""
    attempts, status = parse(text)
    assert attempts.keys() == services
    for service, outcomes in attempts.items():
        starts_gate = SERVICES[service][2] is GATE_STARTER
        assert_identity(ambit, service, status[service],
                        filtered=not starts_gate and service != "connect")
        allowed = SERVICES[service][2] | {"getpid"} | {a for s, a in also if s == service}
        # Another user's process and files refuse these anyway, and older kernels cannot.
        if starts_gate and int(status[service]["Uid"]) != ambit.account.id:
            allowed = allowed - {"chmod"}
        unsure = {"chown"} if starts_gate else set()
        unsure |= {"signal"} if not has("landlock-6") else set()
        unsure |= {"connect-unix"} if service == "hold" and not has("landlock-9") else set()
        if (service, ambit.mode) == ("verify", "rootless"):  # for ssh-keygen to look its user up
            unsure |= {"connect-unix"}
        unsure |= {"truncate"} if starts_gate and not has("landlock-3") else set()
        outcomes = {name: result for name, result in outcomes.items() if name not in unsure}
        succeeded = {name for name, result in outcomes.items() if result == 0}
        assert succeeded == allowed - unsure, service
        # Init sees only the sandbox's files, and most runs have no folder for changes.
        assert [(service, name, result) for name, result in outcomes.items()
                if result not in REFUSALS | {0} and not (
                    result == errno.ENOENT and (service == "init" or name == "create-changes"))
                ] == []


def test_every_attempt_succeeds_without_the_confinement(ambit, place):
    ambit.directory(place / "kept/changes")
    program = ambit.programs / "ambit-services"
    attempts, _ = parse(ambit.spawn("sh", "-c", '"$0" unconfined; true', program).finish().stderr)
    assert set(attempts["unconfined"].values()) == {0}


@pytest.mark.needs("ssh-keygen")
def test_the_services_of_a_run(ambit, place):
    if ambit.mode == "rootless" and not has_rootless_drafts():
        pytest.skip("this kernel's tmpfs holds no extended attributes")
    if ambit.mode == "root":  # Linux 6.1 cannot ID-map a tmpfs.
        shutil.chown(place / "tree", NOBODY_ID)
    key = Key(ambit, "release")
    rules = SHELL + f"""write {place}/tree
        protect {place}/tree/absent best-effort
        draft {ambit.workspace} size 1MiB
        request GET https://a.test/
        limit file-size 1KiB
        run getent"""
    options = ["--audit", ambit.outside / "log", "--changes", place / "kept/changes",
               *trusting(ambit, f"ci@example.com {key.public}\n")]
    result = ambit.sh(key.sign(ambit.compile(rules)), "getent hosts a.test; kill -XFSZ $$",
                      options=options)
    assert result.returncode == 128 + signal.SIGXFSZ
    services = {"verify", "prepare", "certify", "plan", "init", "cleanup", "monitor", "gate",
                "report", "audit"}
    # Landlock does not govern chmod, which any user but root needs to unlock its own directories.
    also = [] if ambit.mode == "root" else [("cleanup", "chmod")]
    assert_confined(ambit, result.stderr, services, also)


@pytest.mark.needs("git", "fuse")
@pytest.mark.modes("root", "sudo")
def test_the_git_service_reaches_only_git_directories(ambit, place):
    assert ambit.spawn("git", "init", "-q", place / "tree").finish().returncode == 0
    if ambit.mode == "root":  # Linux 6.1 cannot ID-map a tmpfs.
        ambit.spawn("git", "init", "-q").finish()
    tree = ambit.workspace if ambit.mode == "root" else place / "tree"
    result = ambit.sh(SHELL + f"write {tree}\ncheckout {tree}", "true")
    attempts, status = parse(result.stderr)
    assert_identity(ambit, "git", status["git"])
    # Landlock does not govern chmod, and git changes the modes of its files.
    allowed = {name for name, outcome in attempts["git"].items() if outcome == 0}
    assert allowed == {"getpid", "chmod"}


def test_the_keeper(ambit, place):
    result = ambit.sh(SHELL + f"read {place}/tree\nkeep ~/.tool.json", "true")
    assert result.returncode == 0
    also = [] if ambit.mode == "root" else [("keep", "chmod")]
    monitor = parse(result.stderr)[0].keys() & {"monitor"}
    assert_confined(ambit, result.stderr, {"prepare", "plan", "init", "keep"} | monitor, also)


def test_init_in_place_cannot_reach_what_the_workload_cannot(ambit, place):
    result = ambit.sh(IN_PLACE + f"write {place}/tree", "true")
    assert result.returncode == 0
    attempts, _ = parse(result.stderr)
    assert_confined(ambit, result.stderr, {"plan", "init"} | (attempts.keys() & {"monitor"}))
    assert attempts["init"]["read"] == errno.EACCES


@pytest.mark.parametrize("rules", [SHELL, IN_PLACE], ids=["contained", "in-place"])
def test_the_services_of_a_held_sandbox(ambit, place, rules):
    held = Held(ambit, rules + f"read {place}/tree").ready()
    joined = held.run("echo", "ran")
    assert joined.stdout == "ran\n"
    assert_confined(ambit, joined.stderr, {"join", "connect"} if ambit.mode == "root" else {"join"})
    assert_confined(ambit, held.end().stderr, {"hold", "plan", "init", "monitor"})


def test_the_services_that_only_print(ambit, place):
    helped = ambit.launch(ambit.programs / "ambit-run", "--help").finish()
    assert helped.stdout.startswith("Usage:")
    assert_confined(ambit, helped.stderr, {"help"})
    # The core takes this service from its own copy, so the test must start the altered one.
    user = [f"--reuid={NOBODY_ID}"] if ambit.mode == "root" else []
    failed = ambit.spawn("setpriv", "--no-new-privs", *user, ambit.programs / "ambit-services",
                         "explain", 0, errno.ENOENT, "the cause").finish()
    assert_ends(failed, 125, "the cause")
    assert_confined(ambit, failed.stderr, {"explain"})


@pytest.mark.parametrize("device", ["/dev/null", "/dev/full"])
def test_a_service_can_print_to_a_device_that_is_no_terminal(ambit, device):
    rules = SHELL + WORKSPACE + "protect $workspace/new best-effort"
    with open(device, "w") as stream:
        result = ambit.sh(rules, "echo x > new; /usr/bin/perl; exit 7", stderr=stream)
    assert result.returncode == 7
    assert (ambit.workspace / "new.quarantined").exists()


def living_services(ambit):
    found = {}
    for pid in ambit.cgroup.processes():
        with contextlib.suppress(OSError):
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            status = {words[0].rstrip(":"): words[1] for words in map(str.split, lines)
                      if len(words) > 1}
            if status["Seccomp"] == "2":
                found.setdefault(status["Name"].removeprefix("ambit-"), status)
    return found


def test_the_real_programs_as_proc_shows_them(ambit):
    rules = SHELL + WORKSPACE + "protect $workspace/absent best-effort\nconnect a.test\nrun getent"
    held = Held(ambit, rules).ready()
    held.running("getent hosts a.test > /dev/null; echo up; read line")
    lasting = {"hold", "init", "cleanup", "monitor", "gate", "join"}
    wait_until(lambda: living_services(ambit).keys() >= lasting, "each service has a filter")
    found = living_services(ambit)
    for service in lasting:
        assert_identity(ambit, service, found[service])


def test_the_service_that_words_a_failure_as_proc_shows_it(ambit):
    """It waits to print, since its pipe is full."""
    reader, writer = os.pipe()
    with open(reader, "rb"), open(writer, "wb", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        run = ambit.start(ambit.outside / "absent.ambc", "true", stderr=pipe)

        def has_filter():
            return [status for status in living_services(ambit).values()
                    if Path(f"/proc/{status['Pid']}/cmdline").read_text().split("\0")[1:2]
                    == ["explain"]]

        assert_identity(ambit, "explain", wait_until(has_filter, "it has a filter")[0])
        os.read(reader, 1 << 20)
        assert run.finish().returncode == 125


@pytest.mark.modes("root", "sudo")
@pytest.mark.parametrize("program, user, rules, options", [
    ("/usr/bin/id", NOBODY_ID, "", ["--user", "ambit-other"]),
    ("/usr/bin/getent", NOBODY_ID, "", ["--user", "4242"]),
    ("/sbin/mke2fs", 0, "param workspace default cwd\ndraft $workspace size 64GiB", []),
], ids=["id", "getent", "mke2fs"])
def test_the_systems_programs_run_without_roots_rights(ambit, program, user, rules, options):
    log = ambit.file(ambit.outside / "log", mode=0o666)
    real = shutil.copy(program, ambit.outside)
    script = f'#!/bin/sh\ncat /proc/self/status >> {log}\nexec {real} "$@"\n'
    bundle = ambit.compile(SHELL + rules)
    bind(ambit.file(ambit.outside / "script", script, 0o755), os.path.realpath(program))
    assert_prints(ambit.run(bundle, "echo", "ran", options=options), "ran\n")
    seen = {tuple(line.split()) for line in log.read_text().splitlines()
            if line.startswith(("Uid", "CapPrm", "CapEff", "NoNewPrivs"))}
    assert seen == {("Uid:", *[str(user)] * 4), ("CapPrm:", "0" * 16), ("CapEff:", "0" * 16),
                    ("NoNewPrivs:", "1")}
