"""Every kind of suggestion is pasted into the policy, and the job must then get further."""

import json
import os
import re
import shutil
import socket
import subprocess

import pytest

from harness import SYSTEM_PATH
from harness.checks import BASE, PYTHON, SHELL, WORKSPACE, assert_ends, assert_prints

from ..network.support.network import PUBLIC
from .test_explanations import dial, rules_in

pytestmark = pytest.mark.modes("root", "rootless")
TRACE = ["--trace"]
SCRIPT = "#!/bin/sh\necho ran\n"


def suggested(result):
    """All that Ambit offers, with no choosing."""
    offers = re.findall(r"^ambit-run: .*the rules? (`.*`) would", result.stderr, re.M)
    return list(dict.fromkeys(rule for each in offers for rule in re.findall("`(.*?)`", each)))


def mend(ambit, rules, *command, **keywords):
    """Pastes the suggestions until the job succeeds. Returns them, and the last result."""
    pasted = []
    for _ in range(5):
        result = ambit.run("\n".join([rules, *pasted]), *command, **keywords)
        if result.returncode == 0:
            return pasted, result
        new = [rule for rule in suggested(result) if rule not in pasted]
        assert new and result.returncode != 125, result.stderr
        pasted += new
    raise AssertionError(f"it still fails with {pasted}")


def test_after_a_failed_npm_ci(ambit):
    package = {"name": "dep", "version": "1.0.0", "bin": {"dep": "cli.js"},
               "scripts": {"postinstall": "./cli.js"}}
    source = ambit.outside / "package"
    ambit.file(source / "package.json", json.dumps(package))
    ambit.file(source / "cli.js", "#!/usr/bin/env node\n", 0o755)
    subprocess.run(["tar", "czf", ambit.workspace / "dep.tgz", "-C", ambit.outside, "package"],
                   check=True)
    project = {"name": "job", "dependencies": {"dep": "file:dep.tgz"}}
    installed = {"version": "1.0.0", "resolved": "file:dep.tgz", "hasInstallScript": True}
    lock = {"lockfileVersion": 3, "packages": {"": project, "node_modules/dep": installed}}
    ambit.file(ambit.workspace / "package.json", json.dumps(project))
    ambit.file(ambit.workspace / "package-lock.json", json.dumps(lock))
    rules = SHELL + WORKSPACE + "use std/node"
    pasted, _ = mend(ambit, rules, "npm", "ci", "--offline", "--no-audit", "--no-update-notifier")
    assert "run $workspace" in pasted
    assert (ambit.workspace / "node_modules/dep/cli.js").exists()


@pytest.mark.parametrize("tree", ["write", "draft"])
def test_a_program_that_the_job_replaces(ambit, tree):
    ambit.file(ambit.workspace / "tool", SCRIPT, 0o755)
    rules = SHELL + f"param workspace default cwd\n{tree} $workspace"
    script = "sleep 0.05; cp tool new && mv new tool && ./tool"
    assert mend(ambit, rules, "sh", "-c", script)[0] == ["run $workspace"]


def test_a_command_on_the_launchers_path_only(ambit):
    tool = ambit.file(ambit.home / "my bin/tool", SCRIPT, 0o755)
    env = {"PATH": f"{tool.parent}:{SYSTEM_PATH}"}
    pasted, result = mend(ambit, BASE, "tool", env=env)
    assert pasted == ['path "~/my bin"', "run tool", "run dash"] and result.stdout == "ran\n"
    assert_ends(ambit.run(BASE + "run tool", "tool", env=env), 125, tool.parent, "`path`")
    explain = [ambit.programs / "ambit", "explain", ambit.policy(BASE), "run", "tool"]
    assert '`path "~/my bin"`' in ambit.spawn(*explain, env=env).finish().stdout


def test_a_command_that_is_out_of_sight(ambit):
    tool = ambit.file(ambit.outside / "tool", SCRIPT, 0o755)
    assert mend(ambit, SHELL, tool)[0] == [f"run {tool}"]
    assert mend(ambit, SHELL + f"path {ambit.outside}", "tool")[0] == ["run tool"]
    pasted, _ = mend(ambit, SHELL, "./tool", cwd=ambit.outside)
    assert pasted == [f"read {ambit.outside}", f"run {tool}"]
    nowhere = ambit.run(SHELL, "tool")
    assert nowhere.returncode == 127 and not suggested(nowhere)


def test_a_virtual_environment_that_leads_out_of_the_workspace(ambit):
    real = shutil.copy("/usr/bin/dash", ambit.directory(ambit.home / "shells") / "shell1.0")
    (ambit.home / "shells/shell").symlink_to(real)
    links = ambit.directory(ambit.workspace / "venv")
    (links / "shell").symlink_to(ambit.home / "shells/shell")
    script = ambit.file(links / "script", f"#!{links}/shell\necho ran\n", 0o755)
    rules = BASE + WORKSPACE + "path $workspace/venv\nrun script\n"
    for command in (["shell", "-c", ":"], ["venv/shell", "-c", ":"], [script]):
        assert mend(ambit, rules, *command)[0] == ["run ~/shells/shell"]
    assert_ends(ambit.run(rules + "run shell", "shell"), 125, "symlink", real)


def test_an_interpreter_that_the_host_lacks_gets_no_rule(ambit):
    script = ambit.file(ambit.outside / "script", "#!/opt/absent/perl\n", 0o755)
    result = ambit.run(SHELL + f"run {script}", script)
    assert_ends(result, 126, "/opt/absent/perl", "not on this host")
    assert not suggested(result)


def test_fontconfig_succeeds_without_its_files_and_trace_names_them(ambit):
    outside = ambit.spawn("fc-match").finish().stdout
    rules = BASE + "run fc-match\n"
    first = ambit.run(rules, "fc-match", options=TRACE)
    assert first.returncode == 0 and any("/etc/fonts" in rule for rule in suggested(first))
    for _ in range(3):
        rules += "".join(f"{rule}\n" for rule in suggested(first))
        first = ambit.run(rules, "fc-match", options=TRACE)
    assert_prints(first, outside)


@pytest.mark.parametrize("look", [
    "os.stat(path)", "os.lstat(path)", "assert os.access(path, os.R_OK)", "os.statvfs(path)",
    "assert os.access(path, os.F_OK, effective_ids=True)", "os.chdir(path)", "os.listxattr(path)",
    "os.open(path, os.O_PATH)", "os.listdir(path)",
    "assert libc.statx(-100, path, 0, 0, ctypes.create_string_buffer(256)) == 0",
    "assert libc.inotify_add_watch(libc.inotify_init(), path, 2) > 0",
    "libc.readlink(path, bytes(9), 9); assert ctypes.get_errno() == 22",
])
def test_however_a_program_looks_for_a_path(ambit, look):
    os.mkdir("/etc/wanted")
    code = f"import ctypes, os; libc = ctypes.CDLL(None, use_errno=True); {look}"
    code = "path = b'/etc/wanted'; " + code
    assert "read /etc/wanted" in mend(ambit, PYTHON, "python3", "-c", code, options=TRACE)[0]


def test_a_socket_is_suggested_as_one(ambit):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(ambit.outside / "socket"))
        pasted, _ = mend(ambit, SHELL, "test", "-S", ambit.outside / "socket", options=TRACE)
    assert f"socket {ambit.outside}/socket" in pasted


@pytest.mark.parametrize("script", [
    "echo > /opt/absent/file", "echo > /dev/absent", "echo >> /etc/hosts", "ls /dev /etc /proc /",
    "mkdir /dev/absent", "echo > /etc/new", "truncate -c -s0 /opt/absent", "ls /sys/kernel /run",
    "cat /etc/mtab /dev/shm/absent /dev/fd/9",
])
def test_no_suggestion_stops_the_next_launch(ambit, script):
    rules = SHELL + "run truncate\n"
    offered = suggested(ambit.sh(rules, script, options=TRACE))
    assert not [rule for rule in offered if "absent" in rule or rule == "write /etc/hosts"]
    assert_prints(ambit.run(rules + "\n".join(offered), "echo", "started"), "started\n")


def test_mounting_gets_its_reason_and_no_rule(ambit):
    code = """
        import ctypes, sys
        libc = ctypes.CDLL(None, use_errno=True)
        libc.unshare(0x10020000)
        print(libc.mount(b"none", b"/tmp", b"tmpfs", 0, None), ctypes.get_errno())
    """
    result = ambit.python(PYTHON, code, options=TRACE)
    assert "Landlock lets no workload" in result.stderr
    assert "syscall mount" not in suggested(result) and "syscall unshare" in suggested(result)
    rules = PYTHON + "syscall @namespaces, @mount"
    assert_prints(ambit.python(rules, code), "-1 1\n")
    explain = [ambit.programs / "ambit", "explain", ambit.policy(rules), "syscall", "mount"]
    answer = ambit.spawn(*explain).finish()
    assert answer.returncode == 1 and "Landlock" in answer.stdout


def test_a_private_or_an_ipv6_address(ambit, network):
    network.serve(PUBLIC, 443)
    for host in ("10.1.2.3", "2001:db8::5"):
        (rule,) = rules_in(dial(ambit, "connect good.test", host, 7))
        assert rules_in(dial(ambit, "connect good.test\n" + rule, host, 7)) == []
