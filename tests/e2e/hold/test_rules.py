"""Every joined command is bound and audited, and all draw on the same budgets and limits."""

import json
import subprocess

import pytest

from harness.checks import ATTEMPTS, WORKSPACE, assert_ends, assert_prints

from ..network.support import servers
from ..network.support.network import PUBLIC
from .support import TOOLS, Held

PEEK = """
import os
for pid in filter(str.isdigit, os.listdir("/proc")):
    for task in os.listdir(f"/proc/{pid}/task"):
        try:
            open(f"/proc/{pid}/task/{task}/environ").close()
            print("open", open(f"/proc/{pid}/comm").read().strip())
        except PermissionError:
            print("shut", open(f"/proc/{pid}/comm").read().strip())
"""


def test_each_command_meets_every_layer(ambit, hold):
    secret = ambit.file(ambit.outside / "secret")
    held = hold(TOOLS + WORKSPACE + "limit open-files 40")
    expected = {
        "write('made')": "ok",
        f"read('{secret}')": "ENOENT",
        "write('/usr/made')": "EROFS",
        "start('true')": "ok",
        "start('/usr/bin/setpriv')": "EACCES",
        "call('unshare', 0x10000000)": "EPERM",
        "[os.dup(0) for _ in range(40)]": "EMFILE",
    }
    for _ in range(2):
        assert json.loads(held.python(ATTEMPTS, *expected).stdout) == expected


def test_the_copies_of_init_are_shut_to_the_workload(hold):
    held = hold(TOOLS)
    peeker = held.running(f"echo up; read -r go; exec python3 -c '{PEEK}'")
    assert_prints(held.run("true"), "")
    seen = peeker.finish("\n").stdout.splitlines()
    assert set(seen) == {"shut ambit-init", "open python3"}


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("denied", ["@fork", "@network", "@events", "@ipc", "umask", "sendmsg",
                                    "@scheduling", "@signals", "@sandbox", "chdir"])
def test_a_policy_may_deny_the_calls_that_joining_takes(ambit, hold, denied):
    rules = TOOLS + f"deny syscall {denied}"
    command = ["grep", "Seccomp", "/proc/self/status"]
    assert_prints(hold(rules).run(*command), ambit.run(rules, *command).stdout)


@pytest.mark.modes("rootless")
def test_trace_follows_any_denial_unless_it_must_do_without_ptrace(ambit, hold):
    rules = TOOLS + "deny syscall umask\n"
    traced = hold(rules, options=["--trace"])
    assert_prints(traced.run("echo", "joined"), "joined\n")
    traced.end()
    held = Held(ambit, rules + "syscall ptrace", options=["--trace"])
    assert_ends(held.process.finish(), 125, "--trace", "umask")


@pytest.mark.modes("root", "rootless")
def test_the_hold_goes_on_when_the_host_replaces_a_hidden_file(ambit, hold):
    secret = ambit.file(ambit.workspace / "secret")
    held = hold(TOOLS + WORKSPACE + "hide $workspace/secret")
    ambit.file(ambit.workspace / "new").rename(secret)
    assert_ends(held.sh("while test -r secret; do :; done; cat secret"), 1, "denied")


def test_guards_see_each_joined_command_and_budgets_carry_across(ambit, hold):
    held = hold(TOOLS + WORKSPACE + 'guard rm deny -rf because "too wide"\nguard seq total 2')
    (ambit.workspace / "remove").symlink_to("/usr/bin/rm")
    for command in ("rm", "./remove", "/proc/self/cwd/remove"):
        assert_ends(held.run(command, "-rf", "x"), 126, "too wide")
    assert_ends(held.sh("rm -rf x; true"), 0, "too wide")
    assert held.run("rm", "-f", "x").returncode == 0
    assert [held.run("seq", "1").returncode for _ in range(3)] == [0, 0, 126]


def test_the_holders_approver_is_asked(ambit, hold):
    asked = ambit.outside / "asked"
    approver = ambit.file(ambit.outside / "approver", f"#!/bin/sh\ntee {asked} | grep -q '\"8\"'",
                          0o755)
    held = hold(TOOLS + WORKSPACE + "guard seq ask 7", options=["--approver", approver])
    assert held.run("seq", "7").returncode == 126
    assert_prints(held.run("seq", "7", "8"), "7\n8\n")
    request = json.loads(asked.read_text())
    assert (request["arguments"], request["directory"]) == (["seq", "7", "8"], str(ambit.workspace))


@pytest.mark.parametrize("options", [[], ["--trace"]], ids=["audit", "trace"])
def test_one_log_has_every_command(hold, log, options):
    held = hold(TOOLS, options=[*log.options, *options])
    held.run("echo", "one")
    held.sh("cat /etc/shadow; /usr/bin/setpriv")
    held.run("/usr/bin/setpriv", "-d")
    assert held.end().returncode == 0
    assert [(run["arguments"][-1], run["verdict"]) for run in log.records("run")] == [
        ("one", "allow"), ("sh", "allow"), ("/etc/shadow", "allow"), ("/usr/bin/setpriv", "deny"),
        ("-d", "deny")]
    assert len({run["pid"] for run in log.records("run")} - {0, 1}) >= 4
    assert bool(log.records("read", path="/etc/shadow")) == bool(options)
    assert (log.only("start")["command"], log.only("exit")["status"]) == ([], 0)
    assert log.is_intact() and "a held sandbox" in log.read().stdout


def test_the_network_rules_and_their_budgets_hold(hold, network):
    network.serve(PUBLIC, 7, servers.says(b"hello"))
    held = hold(TOOLS + "connect good.test:7 total 2")
    code = "import socket, sys; print(socket.create_connection(('good.test', sys.argv[1])).recv(9))"
    assert_ends(held.python(code, 8), 1, "good.test:8")
    for _ in range(2):
        assert_prints(held.python(code, 7), "b'hello'\n")
    assert_ends(held.python(code, 7), 1, "ConnectionResetError")


@pytest.mark.modes("rootless")
def test_every_command_gets_the_same_stand_in_for_a_secret(hold):
    real = {"TOKEN": "the-real-value-of-the-token"}
    held = hold(TOOLS + "request GET https://good.test/*\nsecret TOKEN for good.test", env=real)
    first, second = (held.run("printenv", "TOKEN", env=real).stdout for _ in range(2))
    assert first == second and first.strip() and real["TOKEN"] not in first


@pytest.mark.modes("root", "rootless")
def test_the_time_limit_ends_the_hold_and_tells_each_joiner(hold):
    held = hold(TOOLS + "limit time 3s")
    joiners = [held.running("echo up; sleep 300") for _ in range(2)]
    for process in (*joiners, held.process):
        assert_ends(process.finish(), 124, "limit time 3s")
    assert not held.socket.exists()


def test_the_output_limit_counts_all_commands(hold):
    held = hold(TOOLS + "limit output 10KiB")
    assert_prints(held.sh("yes | head -c 6000"), "y\n" * 3000)
    result = held.sh("yes | head -c 5000")
    assert result.stdout == "y\n" * 2120
    assert_ends(result, 137, "limit output")
    assert_ends(held.process.finish(), 137, "limit output")


@pytest.mark.modes("rootless")
def test_a_background_writer_neither_dies_nor_keeps_its_joiner(hold):
    held = hold(TOOLS + "limit output 1GiB")
    assert held.sh("yes & echo $! > /tmp/pid", stdout=subprocess.DEVNULL).returncode == 0
    assert held.sh("sleep 0.1; kill $(cat /tmp/pid)").returncode == 0
    joiner = held.start("yes")
    joiner.stdout.close()
    assert joiner.wait(60) == 141


@pytest.mark.parametrize("manner", ["cgroup", "sampled"])
def test_the_memory_limit_counts_all_commands(ambit, request, hold, manner):
    if manner == "cgroup":
        request.getfixturevalue("delegated")
    held = hold(TOOLS + "limit memory 64MiB best-effort")
    grow = "import sys; kept = b'x' * (36 << 20); print('up', flush=True); sys.stdin.read()"
    first = held.start("python3", "-c", grow)
    assert first.read_line() == "up"
    second = held.start("python3", "-c", grow)
    assert_ends(held.process.finish(), 137, "limit memory")
    for joiner in (first, second):
        assert_ends(joiner.finish(), 137, "limit memory")


FILL = """
import os, sys, time
count = 1
try:
    while os.fork():
        count += 1
    time.sleep(300)
except BlockingIOError:
    print(count, flush=True)
    sys.stdin.read()
    os.killpg(0, 9)
"""


def test_the_process_limit_is_exact_and_a_full_sandbox_says_so(delegated, hold):
    held = hold(TOOLS + "limit processes 5")
    filler = held.start("python3", "-c", FILL)
    assert filler.read_line() == "5"
    assert_ends(held.run("true"), 125, "no room for another process")
    assert filler.finish().returncode == 137
    assert_prints(held.run("echo", "room"), "room\n")


@pytest.mark.modes("rootless")
def test_the_file_size_limit_ends_only_the_command(hold):
    held = hold(TOOLS + "limit file-size 1KiB")
    assert_ends(held.sh("exec yes > /tmp/big"), 153, "limit file-size")
    assert_prints(held.run("wc", "-c", "/tmp/big"), "1024 /tmp/big\n")
