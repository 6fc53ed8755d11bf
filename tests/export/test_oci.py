"""Bundles, really run: under runc as root and rootless, and under runsc."""

import errno
import json
import os
import socket
import textwrap
from pathlib import Path

import pytest

from harness.namespaces import mount

from .support import AWKWARD, BASE

RUNC, ROOTLESS_RUNC, RUNSC = ("root", "runc"), ("rootless", "runc"), ("root", "runsc")


def under(*ways):
    return pytest.mark.parametrize("mode, runtime", ways)


on_runc = under(RUNC, ROOTLESS_RUNC)
everywhere = under(RUNC, ROOTLESS_RUNC, RUNSC)

TRUE = Path("/usr/bin/true").read_bytes()
LOADER = {"x86_64": "/lib64/ld-linux-x86-64.so.2",
          "aarch64": "/lib/ld-linux-aarch64.so.1"}[os.uname().machine]
PYTHON = BASE + "use std/python\n"
ATTEMPT = """
import ctypes, json, os, socket, subprocess, sys, threading
results = {}
def attempt(name, action):
    try:
        action()
        results[name] = 0
    except OSError as error:
        results[name] = error.errno
def write(path, size=1):
    with open(path, "wb") as file:
        file.write(b"x" * size)
def read(path):
    open(path).close()
def run(*command):
    subprocess.run(command, check=True)
"""


def attempts(**actions):
    """A command that prints the errno of each Python expression."""
    lines = [f"attempt({name!r}, lambda: {action})" for name, action in actions.items()]
    return "python3", "-S", "-c", ATTEMPT + "\n".join(lines) + "\nprint(json.dumps(results))"


@pytest.fixture
def make(export, runtime):
    def make_bundle(rules, *command, options=(), **keywords):
        return export("oci", rules, *command, options=["--runtime", runtime, *options], **keywords)
    return make_bundle


@everywhere
def test_files(ambit, export, make, runtimes):
    export.file(".git/config", "kept")
    export.file("src/.env", "secret")
    export.file("src/main.c")
    export.file("keys/id", "secret")
    shown = ambit.file(ambit.outside / "shown/note", mode=0o666)
    other = ambit.file(ambit.outside / "other")
    rules = PYTHON + textwrap.dedent(f"""
        protect $workspace/.git
        hide $workspace/**/.env, $workspace/keys
        read {shown.parent}
        scratch /tmp size 1MiB
    """)
    actions = {
        "write": ("write('made')", 0),
        "write_deeper": ("write('src/made')", 0),
        "read_protected": ("read('.git/config')", 0),
        "write_protected": ("write('.git/config')", errno.EROFS),
        "move_protected": ("os.rename('.git', 'away')", errno.EBUSY),
        "read_beside_hidden": ("read('src/main.c')", 0),
        "read_hidden": ("read('src/.env')", errno.EACCES),
        "unlock_hidden": ("os.chmod('src/.env', 0o644)", (errno.EROFS, errno.EPERM)),
        "list_hidden": ("os.listdir('keys')", errno.EACCES),
        "move_above_hidden": ("os.rename('src', 'away')", errno.EBUSY),
        "read_granted": (f"read('{shown}')", 0),
        "write_granted": (f"write('{shown}')", errno.EROFS),
        "read_other": (f"read('{other}')", errno.ENOENT),
        "read_shadow": ("read('/etc/shadow')", errno.ENOENT),
        "write_root": ("write('/made')", (errno.EROFS, errno.EACCES)),
        "write_dev": ("write('/dev/made')", (errno.EROFS, errno.EACCES)),
        "write_null": ("write('/dev/null')", 0),
        "write_home": ("write(os.path.expanduser('~/made'))", 0),
        "write_shm": ("write('/dev/shm/made')", 0),
        "write_scratch": ("write('/tmp/small', 1000)", 0),
        "fill_scratch": ("write('/tmp/large', 2 << 20)", errno.ENOSPC),
    }
    result = runtimes.run(make(rules, *attempts(**{k: v[0] for k, v in actions.items()})))
    results = json.loads(result.stdout)
    wrong = {name: results[name] for name, (_, wanted) in actions.items()
             if results[name] not in (wanted if isinstance(wanted, tuple) else [wanted])}
    assert not wrong
    assert (ambit.workspace / "made").stat().st_uid == export.workload
    assert (ambit.workspace / ".git/config").read_text() == "kept"
    assert not (ambit.home / "made").exists()


@everywhere
def test_commands_and_environment(ambit, export, make, runtimes, runtime):
    export.file("tool", TRUE, 0o755)
    export.file("bin/tool", TRUE, 0o755)
    script = f"""
        ./bin/tool; echo granted $?
        ./tool; echo ungranted $?
        /usr/bin/perl -v; echo system $?
        /usr/bin/seq 1; echo denied $?
        {LOADER} ./tool; echo loader $?
        grep CapEff /proc/self/status; ulimit -n; ulimit -f; env | sort; exit 7
    """
    rules = BASE + textwrap.dedent(f"""
        run $workspace/bin, {LOADER}
        deny run seq
        env PASSED
        setenv PLACE "$workspace/x"
        limit open-files 60
        limit file-size 1MiB
    """)
    made = make(rules, "sh", "-c", script, env={"PASSED": "yes", "OTHER": "no"})
    result = runtimes.run(made)
    lines = result.stdout.splitlines()
    gvisor = runtime == "runsc"
    assert result.returncode == 7
    assert lines[:8] == ["granted 0", "ungranted 126", "system 126", "denied 126",
                         "loader 0" if gvisor else "loader 127", "CapEff:\t0000000000000000",
                         "60", "2048"]
    assert (("wider", "loader", None) in made.losses) == gvisor
    variables = dict(line.split("=", 1) for line in lines[8:])
    assert set(variables) == {"HOME", "PASSED", "PATH", "PLACE", "PWD", "TMPDIR", "USER"}
    assert (variables["PASSED"], variables["PLACE"]) == ("yes", f"{ambit.workspace}/x")
    assert made.directory.stat().st_mode & 0o077 == 0


@everywhere
def test_network_and_system_calls(make, runtimes):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        socket.create_connection(("127.0.0.1", port)).close()
        command = attempts(
            outside=f"socket.create_connection(('127.0.0.1', {port}))",
            inside="socket.create_connection((s := socket.create_server(('127.0.0.1', 0)))"
                   ".getsockname())",
            denied="os.symlink('a', '/tmp/link')", neighbour="os.mkdir('/tmp/directory')",
            probed="os.memfd_create('x')", thread="threading.Thread(target=int).start()",
            child="run('true')")
        rules = PYTHON + f"deny syscall symlink, symlinkat\nconnect localhost:{port}"
        made = make(rules, *command)
        assert json.loads(runtimes.run(made).stdout) == {
            "outside": errno.ECONNREFUSED, "inside": 0, "denied": errno.EPERM, "neighbour": 0,
            "probed": errno.ENOSYS, "thread": 0, "child": 0}
    assert made.effects(f"connect localhost:{port}") == {"narrower"}


@everywhere
def test_memory(delegated, make, runtimes):
    fill = "import sys; print(len(b'x' * (int(sys.argv[1]) << 20)) >> 20, flush=True)"
    script = 'python3 -S -c "$0" 8 && python3 -S -c "$0" 200'
    result = runtimes.run(make(PYTHON + "limit memory 128MiB", "sh", "-c", script, fill))
    assert result.stdout == "8\n" and result.returncode != 0
    assert delegated.children() == []


@under(RUNC)
def test_a_runtime_sees_the_memory_limit(delegated, make, runtimes):
    rules = BASE + "run node\nlimit memory 256MiB"
    result = runtimes.run(make(rules, "node", "-p", "process.constrainedMemory() / 2 ** 20"))
    assert result.stdout == "256\n"


@on_runc
def test_processes(delegated, make, runtimes):
    script = "for i in $(seq 40); do sleep 20 & echo $i; done"
    result = runtimes.run(make(BASE + "limit processes 20\nlimit cpu 1.5", "sh", "-c", script))
    assert result.stdout.split()[-1] == "19" and "fork" in result.stderr


@everywhere
def test_a_draft_never_changes_the_host(ambit, export, make, runtimes, runtime):
    note = export.file("note", "old\n")
    export.file("keys/.env", "secret")
    export.file("bin/tool", "#!/bin/sh\necho ran\n", 0o755)
    rules = "use std/base, std/shell\nparam workspace default cwd\n" \
            "draft $workspace size 1MiB\nhide $workspace/keys/.env\nrun $workspace/bin"
    script = "echo new >> note; cat note keys/.env; bin/tool; head -c 2M /dev/zero > large"
    made = make(rules, "sh", "-c", script)
    gvisor = runtime == "runsc"
    for _ in range(1 if gvisor else 2):
        result = runtimes.run(made)
        assert result.stdout == ("old\nran\n" if gvisor else "old\nnew\nran\n")
        assert ("Read-only" if gvisor else "No space") in result.stderr
    assert note.read_text() == "old\n" and not (ambit.workspace / "large").exists()
    assert made.effects("draft $workspace size 1MiB") == ({"narrower"} if gvisor else set())


@everywhere
def test_restrictions_reach_what_is_mounted_beneath(ambit, make, runtimes):
    inner = ambit.directory(ambit.outside / "tree/inner")
    mount("tmpfs", inner, "tmpfs", options="mode=777")
    ambit.file(inner / "note", "seen\n")
    script = f"find {inner} -name note -exec cat {{}} +; touch {inner}/made"
    result = runtimes.run(make(BASE + f"read {inner.parent}", "sh", "-c", script))
    assert result.stdout == "seen\n" and "Read-only" in result.stderr


@everywhere
def test_a_run_cannot_change_the_next(ambit, export, make, runtimes):
    export.file("venv/bin/tool")
    policy = export.file("agent.ambit", "ambit 1\n" + BASE + "run $workspace/venv/bin\n")
    script = """
        mv venv away; echo moved $?
        cat box/config.json; echo read $?
        mv box away; echo replaced $?
        touch agent.ambit; echo edited $?
        touch venv/made; echo neighbour $?
    """
    result = runtimes.run(make(policy, "sh", "-c", script, directory=ambit.workspace / "box"))
    assert result.stdout == "moved 1\nread 1\nreplaced 1\nedited 1\nneighbour 0\n"


@on_runc
def test_a_pinned_directory_is_no_obstacle_to_renames(export, make, runtimes):
    export.file("src/.env")
    export.file("src/main.c")
    command = attempts(out="os.rename('src/main.c', 'main.c')")
    result = runtimes.run(make(PYTHON + "hide $workspace/src/.env", *command))
    assert json.loads(result.stdout) == {"out": 0}


@everywhere
def test_text_stays_text(ambit, export, make, runtimes):
    place = export.give(ambit.directory(ambit.outside / "a,b: \"c\" 'd' $(e)\n\x1b"))
    made = make(BASE, "sh", "-c", 'printf "%s\\0" "$@" > words', "sh", *AWKWARD, cwd=place,
                options=["--set", f"workspace={place}"], directory=ambit.outside / "it's\x1b $x")
    assert runtimes.run(made).returncode == 0
    assert (place / "words").read_bytes().decode().split("\0")[:-1] == AWKWARD
    assert "\x1b" not in made.text + made.report


@on_runc
def test_devices_and_sockets(ambit, make, runtimes):
    for name in ("granted", "other"):
        os.mknod(ambit.outside / name, 0o20666, os.makedev(1, 5))
        (ambit.outside / name).chmod(0o666)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path := ambit.directory(ambit.outside / "run") / "socket"))
        server.listen()
        path.chmod(0o777)
        rules = PYTHON + f"read {ambit.outside}\ndevice {ambit.outside}/granted\nsocket {path}"
        command = attempts(granted=f"read('{ambit.outside}/granted')",
                           other=f"read('{ambit.outside}/other')",
                           socket=f"socket.socket(socket.AF_UNIX).connect('{path}')")
        assert json.loads(runtimes.run(make(rules, *command)).stdout) == {
            "granted": 0, "other": errno.EACCES, "socket": 0}


@under(RUNC)
def test_ambit_run_closes_the_losses(ambit, export, runtimes, runtime):
    export.file("lib/tool", TRUE, 0o755)
    rules = BASE + 'load $workspace/lib because "test"\nlimit time 1s\ndeny syscall @network'
    script = "lib/tool; echo $?"
    plain = export("oci", rules, "sh", "-c", script)
    assert runtimes.run(plain).stdout == "0\n"
    assert plain.effects("load $workspace/lib") == plain.effects("limit time 1s") == {"wider"}

    wrapped = export.attempt("oci", rules, "sh", "-c", script + "; sleep 50",
                             options=["--ambit-run", ambit.programs / "ambit-run"])
    assert (wrapped.status, wrapped.losses) == (0, set())
    result = runtimes.run(wrapped)
    assert (result.stdout, result.returncode) == ("126\n", 124)


@everywhere
def test_a_policy_in_place(ambit, make, runtimes):
    rules = "isolation in-place\nuse std/in-place, std/shell\nparam job default cwd\nwrite $job"
    made = make(rules, "sh", "-c", "touch made; echo $?; touch /tmp/made; echo $?")
    assert runtimes.run(made).stdout == "0\n1\n"


@under(RUNC)
def test_runsc_refuses_a_bundle_whose_losses_were_judged_for_runc(make, runtimes):
    made = make(BASE, "echo", "ran")
    result = runtimes.run_line(made.text.replace("runc", "runsc --network=none", 1), made.name)
    assert result.returncode != 0 and "ran" not in result.stdout
    assert runtimes.run(made).stdout == "ran\n"


@under(RUNC, RUNSC)
def test_the_export_says_that_runsc_takes_over_its_streams(ambit, make, runtimes, runtime):
    made = make(BASE, "cat")
    source, log = ambit.file(ambit.outside / "input", "text\n"), ambit.file(ambit.outside / "log")
    with source.open() as stdin, log.open("w") as stdout:
        assert runtimes.run(made, stdin=stdin, stdout=stdout).returncode == 0
    assert log.read_text() == "text\n"
    owners = {source.stat().st_uid, log.stat().st_uid}
    assert owners == ({65534} if runtime == "runsc" else {0})
    assert ("give it pipes" in made.report) == (runtime == "runsc")


@under(RUNSC)
def test_runsc_applies_the_profile_without_the_flag(make, runtimes):
    made = make(BASE + "deny syscall mkdir, mkdirat", "sh", "-c", "touch a && mkdir b")
    result = runtimes.run_line(made.text.replace("--oci-seccomp ", ""), made.name)
    assert "mkdir: cannot create directory 'b': Operation not permitted" in result.stderr


@everywhere
def test_the_way_to_a_grant_in_scratch_space(ambit, make, runtimes, runtime):
    real = ambit.file(ambit.outside / "real/note", "seen\n").parent
    (ambit.directory(ambit.home / ".cache") / "link").symlink_to(real)
    ambit.file(ambit.home / ".cache/private")
    made = make(BASE + "read ~/.cache/link", "sh", "-c",
                "cd ~/.cache && cat link/note && touch made && echo *")
    assert runtimes.run(made).stdout == ("seen\nlink made\n" if runtime == "runc" else "")
    assert made.effects("read ~/.cache/link") == (set() if runtime == "runc" else {"narrower"})


@on_runc
def test_scratch_space_in_a_host_tree_starts_empty(export, make, runtimes):
    export.file("build/old")
    export.file("build/kept/note")
    rules = BASE + "scratch $workspace/build\nread $workspace/build/kept"
    assert runtimes.run(make(rules, "sh", "-c", "echo build/*")).stdout == "build/kept\n"


@everywhere
def test_an_agent_tests_and_commits(ambit, export, make, runtimes):
    export.file("sum.py", "print(sum(range(5)))\n")
    assert ambit.spawn("git", "init", "-q").finish().returncode == 0
    for path in ambit.workspace.rglob("*"):
        export.give(path)
    script = """
        python3 sum.py && git add . && git -c user.name=a -c user.email=a@example.com commit -qm Sum
        git log --format=%s; git config core.pager x || echo refused
    """
    made = make(PYTHON + "use std/git-commit", "sh", "-c", script)
    assert runtimes.run(made).stdout == "10\nSum\nrefused\n"
