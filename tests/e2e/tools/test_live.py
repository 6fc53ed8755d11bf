"""`ambit test --live` asks the real kernel, and leaves no trace."""

import json
import os
import socket
import subprocess

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends


def live(ambit, rules, *options):
    command = [ambit.programs / "ambit", "test", "--live", *ambit.cgroup.run_options(), *options]
    return ambit.launch(*command, ambit.policy(rules)).finish()


def assert_confirmed(ambit, rules, allowed, denied):
    """The policy and the kernel both give each of these verdicts."""
    expected = [("allow", request) for request in allowed] + [("deny", r) for r in denied]
    lines = "".join(f"\nexpect {verdict} {request}" for verdict, request in expected)
    result = live(ambit, rules + lines, "--json")
    found = [(each["policy"]["verdict"], each["kernel"]["verdict"], each["policy"]["request"])
             for each in json.loads(result.stdout)["expectations"]]
    assert found == [(verdict, verdict, request) for verdict, request in expected]
    assert result.returncode == 0


def snapshot(directory):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_ctime_ns)
            for path in (directory, *directory.rglob("*"))}


def test_files_are_probed_and_stay_as_they_are(ambit):
    for name in ("notes", ".git/config", "deep/.env", "plugins/a.so", "copy/page"):
        ambit.file(ambit.workspace / name, "text")
    ambit.file(ambit.home / ".ssh/id_ed25519", "key")
    ambit.file(ambit.home / ".gitconfig")
    before = snapshot(ambit.home)
    rules = (SHELL + WORKSPACE + "protect $workspace/.git\nhide $workspace/**/.env\n"
             "load $workspace/plugins\ndraft $workspace/copy\nread ~/.gitconfig")
    assert_confirmed(
        ambit, rules,
        ["read notes", "write notes", "write new/file", "read .git/config", "load plugins/a.so",
         "scratch /tmp/x", "write /dev/null", "write copy/page", "read ~/.gitconfig"],
        ["read ~/.ssh/id_ed25519", "write ~/.bashrc", "write .git/config", "write .git/new",
         "read deep/.env", "load notes", "read /etc/passwd", "read /etc", "scratch notes"])
    assert snapshot(ambit.home) == before


@pytest.mark.modes("root", "rootless")
def test_commands_meet_the_kernel_and_the_guards_but_never_run(ambit):
    victim = ambit.file(ambit.workspace / "victim")
    ambit.file(ambit.workspace / "bin/good", "#!/bin/sh\nrm victim\n", 0o755)
    ambit.file(ambit.workspace / "bin/bad", "#!/usr/bin/python3\n", 0o755)
    ambit.file(ambit.workspace / "other", "#!/bin/sh\n", 0o755)
    rules = SHELL + WORKSPACE + "run $workspace/bin\nguard rm deny -rf\nguard rm total 1"
    assert_confirmed(ambit, rules, ["run rm victim", "run rm -f victim", "run bin/good"],
                     ["run rm -fr victim", "run bin/bad", "run ./other", "run python3"])
    assert sorted(os.listdir(victim.parent)) == ["bin", "other", "victim"]


def listener(address, port, kind=socket.SOCK_STREAM):
    server = socket.socket(type=kind | socket.SOCK_NONBLOCK)
    server.bind((address, port))
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server


def assert_untouched(*servers):
    for server in servers:
        with server, pytest.raises(BlockingIOError):
            server.accept() if server.type == socket.SOCK_STREAM else server.recv(1)


@pytest.mark.modes("root", "rootless")
def test_a_hosts_socket_sees_no_connection(ambit):
    servers = [socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
               for _ in range(2)]
    paths = [ambit.outside / "granted", ambit.outside / "other"]
    for server, path in zip(servers, paths):
        server.bind(str(path))
        server.listen()
        path.chmod(0o777)
    assert_confirmed(ambit, f"socket {paths[0]}", [f"socket {paths[0]}"], [f"socket {paths[1]}"])
    assert_untouched(*servers)


@pytest.fixture
def site(machine):
    subprocess.run(["ip", "address", "add", "192.0.2.1/32", "dev", "lo"], check=True)
    with open("/etc/resolv.conf", "w") as settings:
        settings.write("nameserver 192.0.2.1\n")
    return "192.0.2.1"


@pytest.mark.needs("ip")
@pytest.mark.modes("root", "rootless")
def test_no_connection_or_lookup_leaves_the_sandbox(ambit, site):
    servers = listener(site, 22), listener("127.0.0.1", 5432), listener(site, 53, socket.SOCK_DGRAM)
    rules = f"connect {site}:22, localhost:5432, *.good.test:22\ndeny connect no.good.test"
    assert_confirmed(
        ambit, rules, [f"connect {site}:22", "connect localhost:5432", "connect a.good.test:22"],
        [f"connect {site}:23", "connect localhost:5433", "connect a.good.test:23",
         "connect no.good.test:22", f"connect {site}:22 udp"])
    assert_confirmed(ambit, "", [], [f"connect {site}:22", "connect a.good.test:22"])
    assert_untouched(*servers)


@pytest.mark.needs("ip")
@pytest.mark.modes("root", "rootless")
def test_requests_are_probed_as_far_as_the_connection_and_need_no_secret(ambit, site):
    servers = listener(site, 443), listener(site, 53, socket.SOCK_DGRAM)
    rules = "request GET https://good.test/a\nsecret KEY for good.test"
    assert_confirmed(ambit, rules, ["request GET https://good.test/a"],
                     ["request GET https://evil.test/a", "request GET https://good.test:1/a",
                      "env KEY"])
    result = live(ambit, rules + "\nexpect deny request GET https://good.test/b"
                  "\nexpect allow secret KEY for good.test")
    assert result.stdout.endswith("2 passed, 0 failed; the kernel confirmed 0\n")
    assert_untouched(*servers)


@pytest.mark.needs("ip", "ipv6")
@pytest.mark.modes("root", "rootless")
def test_ipv6(ambit):
    subprocess.run(["ip", "address", "add", "2001:db8::1/128", "dev", "lo", "nodad"], check=True)
    with socket.create_server(("2001:db8::1", 22), family=socket.AF_INET6) as server:
        server.setblocking(False)
        assert_confirmed(ambit, "connect [2001:db8::1]:22", ["connect [2001:db8::1]:22"],
                         ["connect [2001:db8::1]:23"])
        assert_untouched(server)


def segments_sent():
    with open("/proc/thread-self/net/snmp") as counters:
        names, values = (line.split() for line in counters if line.startswith("Tcp:"))
    return int(values[names.index("OutSegs")])


@pytest.mark.needs("ip", "cgroup-v2")
@pytest.mark.modes("root")
def test_not_a_packet_is_sent_on_the_callers_network(ambit, site):
    servers = listener(site, 22), listener(site, 53, socket.SOCK_DGRAM)
    assert_confirmed(ambit, f"network direct\nconnect {site}:22\nconnect {site}:53 udp",
                     [f"connect {site}:22", f"connect {site}:53 udp"],
                     [f"connect {site}:53", f"connect {site}:22 udp"])
    assert segments_sent() == 0
    assert_untouched(*servers)


def test_calls_meet_the_filter_but_are_never_made(ambit):
    assert_confirmed(ambit, "syscall ptrace\ndeny syscall mlock\nenv TOKEN",
                     ["syscall ptrace", "syscall exit_group", "syscall execve", "env TOKEN"],
                     ["syscall mlock", "syscall mount", "syscall io_uring_setup", "env OTHER"])


@pytest.mark.modes("rootless")
def test_in_place(ambit):
    ambit.file(ambit.outside / "secret")
    assert_confirmed(ambit, "isolation in-place\nuse std/in-place\nrun cat\n" + WORKSPACE,
                     ["run cat", "write new"],
                     ["run rm", f"read {ambit.outside}/secret", "connect localhost:1"])


@pytest.mark.modes("rootless")
def test_the_kernel_can_overrule_the_policy(ambit):
    ambit.file(ambit.workspace / "locked", mode=0o444)
    result = live(ambit, WORKSPACE + "expect allow write locked\nexpect deny listen 80")
    assert result.returncode == 1
    assert "  policy   allow\n" in result.stdout and "  kernel   deny (EACCES)\n" in result.stdout
    assert "  kernel   not asked: " in result.stdout
    assert result.stdout.endswith("1 passed, 1 failed; the kernel confirmed 0\n")


@pytest.mark.modes("rootless")
def test_a_sandbox_that_does_not_start_confirms_nothing(ambit):
    result = live(ambit, "run not-installed\nexpect deny syscall mount")
    assert_ends(result, 2, "not-installed is not found")
    assert result.stdout == ""


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("question", [["echo", "hi"], ["read", "/"], ["syscall", "-1"]])
def test_a_bad_question_runs_nothing(ambit, question):
    result = ambit.run(SHELL, *question, options=["--probe"])
    assert_ends(result, 125, "--probe")
    assert result.stdout == ""
