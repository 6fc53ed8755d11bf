"""Other loaders take the files of `ambit compile --emit`, and then refuse what the policy does."""

import json
import shutil
import socket
import subprocess

import pytest

from harness import PATIENCE, SYSTEM_PATH
from harness.checks import SHELL

pytestmark = pytest.mark.modes("root")

FIRST, SECOND = "192.0.2.1", "192.0.2.2"
DIAL = """
import errno, socket, sys
for target in sys.argv[1:]:
    host, port = target.rsplit(":", 1)
    try:
        socket.create_connection((host, port), 5).close()
        print("open")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


def run(*words, **options):
    return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE,
                          env={"PATH": SYSTEM_PATH}, **options)


def must(*words, **options):
    result = run(*words, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def emit(ambit, programs):
    def emit(rules):
        policy = ambit.file(ambit.outside / "emit.ambit", f"ambit 1\n{rules}\n")
        must(programs / "ambit", "compile", policy, "--emit", ambit.outside / "out")
        return ambit.outside / "out"
    return emit


@pytest.fixture
def dial(ambit, emit):
    """Loads the filter as the manual says, into the test's cgroup, and dials from there."""
    pins = ambit.outside / "pins"
    pins.mkdir()
    must("mount", "-t", "bpf", "bpf", pins)
    for address in (FIRST, SECOND):
        must("ip", "address", "add", address, "dev", "lo")
    cgroup = ambit.cgroup.by_controller["unified"] / "emitted"
    cgroup.mkdir()

    def dial(rules, *targets):
        out = emit(rules)
        must("bpftool", "--nomount", "prog", "loadall", out / "egress.o", pins / "programs",
             "pinmaps", pins / "maps")
        must("bpftool", "--nomount", "batch", "file", out / "egress.table", cwd=pins / "maps")
        for program in json.loads((out / "egress.json").read_text())["programs"]:
            if program["attach"].startswith("cgroup_"):
                must("bpftool", "cgroup", "attach", cgroup, program["attach"], "pinned",
                     pins / "programs" / program["name"], "multi")
        return must("sh", "-c", 'echo $$ > "$0" && exec "$@"', cgroup / "cgroup.procs",
                    "python3", "-c", DIAL, *targets).split()

    with socket.create_server(("", 7)), socket.create_server(("", 8)):
        yield dial
    must("umount", pins)
    cgroup.rmdir()


@pytest.mark.needs("bpftool", "cgroup-v2")
@pytest.mark.parametrize("rules, expected", [
    (f"network direct\nconnect 192.0.2.0/24:7\ndeny connect {SECOND}", "open EPERM EPERM EPERM"),
    (f"connect {FIRST}:8, {SECOND}:1-7\nconnect a.test", "EPERM open open open"),
    ("", "EPERM EPERM EPERM open"),
], ids=["direct", "gated", "no-network"])
def test_bpftool_loads_the_egress_filter(dial, rules, expected):
    assert dial(rules, f"{FIRST}:7", f"{FIRST}:8", f"{SECOND}:7", "127.0.0.1:7") == expected.split()


@pytest.mark.needs("bwrap")
@pytest.mark.parametrize("rules, expected", [
    ("", "made\n"),
    ("deny syscall mkdir, mkdirat", ""),
    ("syscall unshare", "made\nunshared\n"),
])
def test_bwrap_loads_the_seccomp_program(ambit, emit, rules, expected):
    script = "mkdir /tmp/d && echo made; unshare --user true && echo unshared; true"
    with open(emit(SHELL + rules) / "seccomp.bpf") as program:
        result = run("bwrap", "--unshare-net", "--dev-bind", "/", "/", "--tmpfs", "/tmp",
                     "--seccomp", str(program.fileno()), "sh", "-c", script,
                     pass_fds=[program.fileno()])
    assert (result.returncode, result.stdout) == (0, expected), result.stderr
    assert ambit.sh(f"{SHELL}run unshare\n{rules}", script).stdout == expected


@pytest.mark.needs("bwrap")
def test_another_loader_can_follow_the_mount_plan(ambit, emit):
    for name in ("data/note", "work/old", "work/keys/id", "other/note"):
        (ambit.outside / name).parent.mkdir(exist_ok=True)
        ambit.file(ambit.outside / name, name + "\n")
    top = ambit.outside
    rules = f"{SHELL}read {top}/data\nwrite {top}/work\nhide {top}/work/keys"
    options = []
    for entry in json.loads((emit(rules) / "mounts.json").read_text())["mounts"]:
        path, ending = entry["path"], "-try" if entry["optional"] else ""
        options += {"bind ro": ["--ro-bind" + ending, path, path], "mask, pin": ["--tmpfs", path],
                    "bind rw": ["--bind" + ending, path, path]}.get(entry["mount"], [])
    script = (f"cd {top}; cat data/note other/note work/keys/id work/old; "
              "touch data/new || touch work/new && echo touched")
    theirs = run("bwrap", "--unshare-net", *options, shutil.which("sh"), "-c", script)
    assert theirs.stdout == ambit.sh(rules, script).stdout == "data/note\nwork/old\ntouched\n"
