"""Revoked and expired bundles: at a launch, in a held sandbox, and as the machine demands."""

import contextlib
import errno
import hashlib
import os
import signal
import time
from pathlib import Path

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends, assert_prints, assert_refuses_to_start
from harness.machine import USER_ID
from harness.waiting import wait_until

from ..hold.support import IN_PLACE, Held
from .test_signing import ECHO, assert_starts

MACHINE_LIST = Path("/etc/ambit/revoked")
OTHER = "0" * 64 + "\n"


def line_for(bundle):
    return bundle.read_bytes()[8:40].hex() + "\n"


def expiring(ambit, rules, second):
    """Gives the bundle of these rules a date, for every later use of them in the test."""
    bundle = ambit.compile(rules)
    date = time.strftime("%FT%TZ", time.gmtime(second))
    command = [ambit.programs / "ambit", "compile", ambit.policy(rules), "-o", bundle]
    assert ambit.spawn(*command, "--expires", date).finish().returncode == 0
    return bundle


def replace(path, text):
    """As a configuration manager does, so that the name leads to another file."""
    fresh = path.with_name("fresh")
    fresh.write_text(text)
    fresh.rename(path)


def assert_takes_no_command(held, *words):
    result = held.run("echo", "ran")
    assert result.stdout == ""
    assert_ends(result, 125, "takes no new command", *words)


@pytest.fixture
def machine_list():
    MACHINE_LIST.parent.mkdir(exist_ok=True)
    MACHINE_LIST.write_text(OTHER)
    return MACHINE_LIST


def test_what_sha256sum_prints_revokes_a_bundle_too(ambit):
    bundle, neighbour = ambit.compile(ECHO), ambit.compile(ECHO + "\nread /etc")
    listed = ambit.file(ambit.outside / "list", hashlib.sha256(bundle.read_bytes()).hexdigest())
    options = ["--revoked", listed]
    assert_refuses_to_start(ambit, bundle, f"revoked by {listed}:1", options=options)
    assert_starts(ambit, neighbour, options=options)


def test_a_listed_bundle_does_not_start(ambit):
    bundle, neighbour = ambit.compile(ECHO), ambit.compile(ECHO + "\nread /etc")
    listed = ambit.file(ambit.outside / "list", OTHER + line_for(bundle).strip() + " # it leaks")
    options = ["--revoked", listed]
    assert_refuses_to_start(ambit, bundle, f"revoked by {listed}:2: it leaks", options=options)
    assert_starts(ambit, neighbour, options=options)
    listed.write_text(OTHER + "oops\n")
    assert_refuses_to_start(ambit, neighbour, f"{listed}:2: expected", options=options)
    listed.unlink()
    assert_refuses_to_start(ambit, neighbour, listed, "no such file", options=options)
    os.mkfifo(listed)
    assert_refuses_to_start(ambit, neighbour, "not a regular file", options=options)


def test_a_bundle_does_not_start_after_its_date(ambit):
    zone = {"TZ": "WEST+23"}
    assert_starts(ambit, expiring(ambit, ECHO, time.time() + 3600), env=zone)
    assert_refuses_to_start(ambit, expiring(ambit, ECHO, time.time()), "expired at", env=zone)


@pytest.mark.modes("sudo")
def test_the_list_given_is_read_with_the_callers_rights(ambit):
    listed = ambit.file(ambit.outside / "list", OTHER, 0o600)
    assert_starts(ambit, ambit.compile(ECHO), options=["--revoked", listed])
    os.chown(listed, 0, 0)
    assert_refuses_to_start(ambit, "", "permission denied", options=["--revoked", listed])


@pytest.mark.parametrize("rules", [SHELL, IN_PLACE], ids=["contained", "in-place"])
def test_a_held_sandbox_takes_no_command_while_it_is_revoked(ambit, rules):
    listed = ambit.file(ambit.workspace / "list", OTHER)
    held = Held(ambit, rules, options=["--revoked", "list"]).ready()
    running = held.running("echo up; read line; echo $line")
    replace(listed, line_for(ambit.compile(rules)))
    assert_takes_no_command(held, "revoked by", "list:1")
    assert_prints(running.finish("still here\n"), "still here\n")
    listed.unlink()
    assert_takes_no_command(held, "no such file")
    listed.symlink_to(ambit.file(ambit.home / "elsewhere", OTHER))
    assert_prints(held.run("echo", "ran"), "ran\n")
    assert held.end().returncode == 0 and not held.socket.exists()


@pytest.mark.modes("rootless")
def test_each_of_many_joiners_gets_its_own_answer(ambit):
    listed = ambit.file(ambit.outside / "list", OTHER)
    held = Held(ambit, SHELL, options=["--revoked", listed]).ready()
    for text, status in ((OTHER, 0), (line_for(ambit.compile(SHELL)), 125)):
        replace(listed, text)
        joiners = [held.start("true") for _ in range(12)]
        assert {joiner.finish().returncode for joiner in joiners} == {status}


@pytest.mark.modes("rootless")
def test_a_held_sandbox_takes_no_command_after_its_date(ambit):
    """On a slow machine the date may come before the first command; it then gets a later one."""
    for seconds in (2, 8, 32):
        end = int(time.time()) + seconds
        expiring(ambit, SHELL, end)
        held = Held(ambit, SHELL, socket=ambit.outside / f"{seconds}.sock")
        if held.run("echo", "ran").stdout == "ran\n":
            break
        assert time.time() >= end
    wait_until(lambda: time.time() > end + 0.1, "the date has passed")
    assert_takes_no_command(held, "expired at")


@pytest.mark.modes("sudo")
def test_the_machines_list_binds_whatever_list_is_given(ambit, machine_list):
    bundle = ambit.compile(ECHO)
    own = ambit.file(ambit.outside / "list")
    assert_starts(ambit, bundle, options=["--revoked", own])
    own.write_text(line_for(bundle))
    assert_refuses_to_start(ambit, bundle, f"revoked by {own}", options=["--revoked", own])
    own.write_text("")
    machine_list.write_text(line_for(bundle))
    for options in ([], ["--revoked", own]):
        assert_refuses_to_start(ambit, bundle, f"revoked by {machine_list}:1", options=options)


@pytest.mark.modes("root", "rootless")
def test_the_machines_list_binds_only_sudo(ambit, machine_list):
    machine_list.write_text(line_for(ambit.compile(ECHO)))
    assert_starts(ambit, ambit.compile(ECHO))


@pytest.mark.modes("sudo")
def test_a_machine_list_that_is_in_doubt_stops_every_launch(ambit, machine_list):
    for path, mode, words in ((machine_list, 0o666, "only root can write"),
                              (machine_list, 0o600, "chmod a+rX"),
                              (machine_list.parent, 0o700, "chmod a+rX")):
        before = path.stat().st_mode
        path.chmod(mode)
        assert_refuses_to_start(ambit, "", words)
        path.chmod(before)
    os.chown(machine_list, USER_ID, 0)
    assert_refuses_to_start(ambit, "", "root owns")
    machine_list.unlink()
    machine_list.parent.chmod(0o700)
    assert_starts(ambit, ambit.compile(ECHO))


@pytest.mark.modes("sudo")
def test_a_list_that_root_makes_later_binds_a_held_sandbox(ambit):
    held = Held(ambit, SHELL).ready()
    assert_prints(held.run("echo", "ran"), "ran\n")
    MACHINE_LIST.parent.mkdir(exist_ok=True)
    replace(MACHINE_LIST, line_for(ambit.compile(SHELL)))
    assert_takes_no_command(held, f"revoked by {MACHINE_LIST}")
    replace(MACHINE_LIST, OTHER)
    assert_prints(held.run("echo", "ran"), "ran\n")
    os.chown(MACHINE_LIST, USER_ID, 0)
    assert_takes_no_command(held, "root owns")


def memory_of(pid):
    """The errno with which the test's user is refused it, or 0."""
    child = os.fork()
    if child == 0:
        try:
            os.setgroups([])
            os.setresgid(USER_ID, USER_ID, USER_ID)
            os.setresuid(USER_ID, USER_ID, USER_ID)
            os.open(f"/proc/{pid}/mem", os.O_RDWR)
        except OSError as error:
            os._exit(error.errno)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.mark.needs("strace")
@pytest.mark.modes("sudo", "rootless")
def test_through_sudo_no_service_is_ever_open_to_the_users_debugger(ambit):
    """strace stops each program just after its exec. Rootless, that is a moment when it is open."""
    rules = SHELL + WORKSPACE + "connect a.test\nrun getent"
    listed = ambit.file(ambit.outside / "list")
    go, trace = ambit.outside / "go", ambit.outside / "trace"
    os.mkfifo(go)
    held = Held(ambit, rules, options=["--revoked", listed],
                wrapper=["sh", "-c", f'echo $$; read line < {go}; exec "$@"', "sh"])
    tracer = os.posix_spawnp("strace", ["strace", "-qq", "-f", "-o", trace, "-e", "trace=execveat",
                                        "-e", "inject=execveat:signal=SIGSTOP", "-p",
                                        pid := held.process.read_line()], os.environ)
    wait_until(lambda: f"TracerPid:\t{tracer}" in Path(f"/proc/{pid}/status").read_text(),
               "strace has attached")
    go.write_text("\n")
    seen, joiner, resumed = {}, None, 0

    def has_seen_the_gate():
        nonlocal joiner, resumed
        stops = [line.split()[0] for line in trace.read_text().split("\n")[:-1]
                 if "stopped by SIGSTOP" in line]
        for stopped in stops[resumed:]:
            words = Path(f"/proc/{stopped}/cmdline").read_text().split("\0")
            seen[words[1] if words[0] == "ambit-services" else words[0]] = memory_of(stopped)
            os.kill(int(stopped), signal.SIGCONT)
        resumed = len(stops)
        if joiner is None and "init" in seen:
            joiner = held.start("getent", "hosts", "a.test")
        return "ambit-gate" in seen

    try:
        wait_until(has_seen_the_gate, "each service has started")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(tracer, signal.SIGKILL)
        os.waitpid(tracer, 0)
    assert seen.keys() >= {"prepare", "hold", "plan", "init", "gate", "ambit-gate"}
    if ambit.mode == "sudo":
        assert set(seen.values()) == {errno.EACCES}
    else:
        assert seen["prepare"] == seen["hold"] == 0
