"""What is particular to `isolation gvisor`. `make test-gvisor` runs the other tests under it."""

import contextlib
import fcntl
import json
import os
import platform
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest

from harness import images
from harness.checks import PYTHON, SHELL, WORKSPACE
from harness.checks import assert_ends, assert_outcomes, assert_prints, assert_refuses_to_start
from harness.namespaces import bind
from harness.stores import StoredImage
from harness.terminal import PROMPT, Terminal

from ..hold.support import Held
from ..limits.test_limits import THREAD_HOG, reached
from ..tools.test_doctor import doctor
from ..workspace.test_host_changes import Run

pytestmark = [pytest.mark.isolation("gvisor"), pytest.mark.needs("runsc")]
once = pytest.mark.modes("rootless")
RUNSC = Path("/usr/bin/runsc")
LOADER = next(Path("/usr/lib").glob("*/ld-linux-*.so.?"))


def test_the_workload_has_its_user_and_files_but_another_kernel(ambit):
    script = "id -u; uname -r; cat > made; ls -l made | cut -c-10; echo said >&2; exit 7"
    result = ambit.sh(SHELL + WORKSPACE, script, input="given", umask=0o027)
    user, release, mode = result.stdout.split()
    assert (result.returncode, result.stderr, mode) == (7, "said\n", "-rw-r-----")
    assert int(user) == (65534 if ambit.mode == "root" else ambit.account.id)
    assert release != platform.release()
    made = ambit.workspace / "made"
    assert (made.read_text(), made.stat().st_uid) == ("given", ambit.account.id)


@once
def test_the_limit_on_processes_is_exact(ambit):
    assert reached(ambit.python(PYTHON + "limit processes 10 best-effort", THREAD_HOG)) == 9


@once
def test_nothing_that_runsc_adds_can_be_written_or_entered(ambit):
    rules = "read /usr, /etc/ld.so.cache\nload /usr/lib\nrun sh, ls\nread /lib, /lib64 optional"
    script = """ls / /dev; for place in /dev /tmp /dev/shm /dev/pts /dev/kernel /proc/1/root/dev; do
        (echo > $place/made) 2> /dev/null && echo wrote $place; done
        (echo > /proc/1/fd/2) 2> /dev/null && echo wrote the log; ls /dev/kernel"""
    result = ambit.sh(rules, script)
    assert {"usr", "null"} <= set(result.stdout.split())
    assert not {"sys", "fuse", "net", "shm", "wrote"} & set(result.stdout.split())
    assert_prints(ambit.run(rules, "ls", "-A", "/tmp"), "")  # runsc needs it as a mount point
    assert_ends(result, 2, "/dev/kernel", "Permission denied")


def one_page_program():
    """Exits with 42. The loader writes to its only page, which makes that page gVisor's own."""
    code = bytes.fromhex("bf2a000000b83c0000000f05")
    size = 64 + 56 + len(code)
    header = struct.pack("<4s5B7xHHIQQQI6H", b"\x7fELF", 2, 1, 1, 0, 0, 2, 62, 1,
                         0x400000 + 120, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    return header + struct.pack("<II6Q", 1, 7, 0, 0x400000, 0x400000, size, size + 8, 4096) + code


@once
@pytest.mark.needs("x86_64")
def test_only_what_a_rule_names_runs(ambit):
    for name in ("run", "load", "read"):
        ambit.file(ambit.outside / name / "program", one_page_program(), 0o755)
    rules = SHELL + "".join(f"{name} {ambit.outside}/{name}\n" for name in ("run", "load", "read"))
    script = f"""cp read/program /tmp; cp read/program /dev/shm
        for place in run load read /tmp /dev/shm; do $place/program; echo $?; done
        for place in read /dev/shm; do {LOADER} $place/program; echo $?; done"""
    result = ambit.sh(rules + f"read {ambit.outside}", script, cwd=ambit.outside)
    assert result.stdout.split() == ["42"] + ["126"] * 6


@once
def test_read_only_files_answer_as_in_a_plain_run(ambit):
    for name in ("free", "fixed"):
        ambit.file(ambit.workspace / name, "original", 0o755)
    changes = ["os.chmod('%s', 0o755)", "os.utime('%s')", "os.truncate('%s', 1)",
               "os.fchmod(os.open('%s', 0), 0o755)", "call('access', b'%s', os.W_OK)"]
    assert_outcomes(ambit, WORKSPACE + "protect $workspace/fixed", {
        **{change % "free": "ok" for change in changes},
        **{change % "fixed": "EROFS" for change in changes},
        "call('access', b'free', os.X_OK)": "EACCES",
        "import mmap; mmap.mmap(os.open('fixed', 0), 0, mmap.MAP_PRIVATE, 5)": "EPERM",
    })


@once
def test_shared_memory_has_its_size_and_holds_no_code(ambit):
    mapping = "import mmap; mmap.mmap(os.open('/dev/shm/a', 0), 0, mmap.MAP_PRIVATE, %d)"
    assert_outcomes(ambit, "scratch /dev/shm size 1MiB", {
        "write('/dev/shm/a')": "ok", mapping % 1: "ok", mapping % 5: "EPERM",
        "write('/dev/shm/b', bytes(2 << 20))": "ENOSPC",
    })


@once
def test_a_best_effort_limit_on_memory_holds_without_a_cgroup(ambit):
    code = """
        import time
        kept = b"x" * (16 << 20); time.sleep(0.2); print("fits", flush=True)
        more = b"x" * (128 << 20); time.sleep(60)"""
    result = ambit.python(PYTHON + "limit memory 128MiB best-effort", code)
    assert result.stdout == "fits\n"
    assert_ends(result, 137, "ended by `limit memory")


@pytest.mark.modes("root")
def test_roots_workload_leaves_no_setuid_file(ambit):
    assert_outcomes(ambit, WORKSPACE, {"write('made'); os.chmod('made', 0o755)": "ok",
                                       "os.chmod('made', 0o4755)": "EPERM"})
    assert (ambit.workspace / "made").stat().st_mode & 0o7777 == 0o755


@pytest.mark.modes("root", "rootless")
def test_a_cover_that_is_laid_during_the_run_reaches_gvisor(ambit):
    for name in (".env", "kept", "open"):
        ambit.file(ambit.workspace / name, "old")
    # With a limit on memory runsc has a mount namespace of its own, which the cover must pass too.
    limit = "limit memory 1GiB best-effort\n" * (ambit.mode == "rootless")
    run = Run(ambit, WORKSPACE + limit + "hide $workspace/.env\nprotect $workspace/kept")
    assert not limit or run.can("grep 'MemTotal: *1048576 kB' /proc/meminfo")
    assert run.can("cat open kept") and not run.can("cat .env")
    for name in (".env", "kept", "open"):
        ambit.file(ambit.workspace / "new", "new").rename(ambit.workspace / name)
    for name in (".env", "kept"):
        run.await_cover(ambit.workspace / name)
    assert run.can("grep new open && grep new kept && echo > open")
    assert not run.can("cat .env") and not run.can("echo > kept")


@once
def test_a_write_to_a_file_that_the_host_has_replaced_is_not_lost_in_silence(ambit):
    note = ambit.file(ambit.workspace / "note", "old")
    run = Run(ambit, f"write {note}")
    ambit.file(ambit.workspace / "new", "new").rename(note)
    assert run.can(f"grep old {note}")
    assert_ends(run.process.finish(f"sleep 0.1; echo >> {note}\n"), 125, "wrote is lost")
    assert note.read_text() == "new"


@pytest.mark.modes("root")
@pytest.mark.needs("git", "fuse")
def test_git_commits_and_a_refused_setting_leaves_the_settings_whole(ambit):
    prepare = "git init -q; git config user.name A; git config user.email a@a.test"
    assert_prints(ambit.spawn("sh", "-c", prepare).finish(), "")
    before = (ambit.workspace / ".git/config").read_text()
    script = "echo a > a && git add a && git commit -qm made && ! git config core.fsmonitor evil"
    assert_prints(ambit.sh(SHELL + WORKSPACE + "use std/checkout", script), "")
    assert (ambit.workspace / ".git/config").read_text() == before
    assert_prints(ambit.spawn("sh", "-c", "git status -s; git log --format=%s").finish(), "made\n")


@once
def test_the_launchers_streams_stay_as_they_were(ambit):
    reader, writer = os.pipe()
    os.fchown(reader, ambit.account.id, -1)
    os.write(writer, b"one\ntwo\n")
    log = ambit.file(ambit.outside / "log", "before\n")
    with open(log, "a") as output:
        script = "read -r line; echo $line; echo error >&2; echo last"
        ambit.sh(SHELL, script, stdin=reader, stdout=output, stderr=output)
        assert not fcntl.fcntl(output, fcntl.F_GETFL) & os.O_NONBLOCK
    assert log.read_text() == "before\none\nerror\nlast\n"
    os.close(writer)
    assert os.get_blocking(reader) and os.read(reader, 9) == b"two\n"
    os.close(reader)
    near, far = socket.socketpair()
    with near, far:
        near.sendall(b"over a socket")
        near.shutdown(socket.SHUT_WR)
        assert_prints(ambit.run(SHELL, "cat", stdin=far), "over a socket")
        assert os.get_blocking(far.fileno())


@once
def test_a_signal_reaches_the_command_and_not_its_group(ambit):
    script = "trap 'kill -0 $! && echo spared; kill -9 $$' USR1; sleep 60 & echo up; wait"
    process = ambit.start(SHELL, "sh", "-c", script)
    assert process.read_line() == "up"
    process.send_signal(signal.SIGUSR1)
    result = process.finish()
    assert (result.returncode, result.stdout) == (137, "spared\n")


@once
def test_a_terminal_edits_lines_and_controls_jobs(ambit):
    with contextlib.closing(Terminal(ambit)) as terminal:
        script = "stty size > /dev/tty; read -r line; echo got-$line; read -r line; echo got-$line"
        terminal.type(terminal.command_line(SHELL + "run stty", "sh", "-c", script) + "\n")
        terminal.expect("24 80")
        terminal.type("ax\x7fb\n")
        terminal.expect("got-ab")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.expect(PROMPT)
        terminal.type("fg\n")
        terminal.expect("got-")
        terminal.type("\x03")
        assert terminal.status() == 130


@once
def test_a_joiner_that_dies_takes_only_its_own_processes_along(ambit):
    held = Held(ambit, SHELL + "run setsid").ready()
    staying = held.running("echo $$ > /tmp/stays; echo up; sleep 60")
    dying = held.running("setsid sleep 60 & echo $! > /tmp/goes; echo up; wait")
    dying.kill()
    wait = "while kill -0 $(cat /tmp/goes) 2> /dev/null; do sleep 0.05; done"
    assert_prints(held.sh(wait + "; kill $(cat /tmp/stays)"), "")
    assert staying.finish().returncode == 143


@once
@pytest.mark.needs("busybox")
def test_it_works_on_an_image_with_places(ambit):
    stored = StoredImage(ambit, images.busybox())
    rules = "param here default cwd\nwrite $here at /workspace\nworkdir /workspace\n"
    log = ambit.outside / "audit"
    result = ambit.sh(SHELL + rules + stored.rule, "pwd; cat /etc/os-release > made",
                      options=[*stored.options, "--audit", log])
    assert_prints(result, "/workspace\n")
    assert (ambit.workspace / "made").read_text() == "ID=busybox\n"
    runs = [entry for entry in map(json.loads, log.read_text().splitlines())
            if entry["event"] == "run"]
    assert runs and {entry["source"] for entry in runs} == {"guest"}


def replace_runsc(ambit, script, mode=0o755):
    """Only in the test's own mount namespace."""
    fake = ambit.machine.directory / "runsc"
    fake.write_text(f"#!/bin/sh\n{script}\n")
    fake.chmod(mode)
    bind(fake, RUNSC)
    return fake


@pytest.mark.modes("sudo")
def test_runsc_comes_from_its_fixed_place_and_only_roots_is_used(ambit):
    ambit.file(ambit.workspace / "runsc", "#!/bin/sh\nexit 9\n", 0o755)
    search = {"PATH": f"{ambit.workspace}:/usr/bin"}
    assert_prints(ambit.sh(SHELL + WORKSPACE + "path $workspace", "echo ran", env=search), "ran\n")
    assert_refuses_to_start(ambit, "write /usr/bin", "could change /usr/bin/runsc")
    assert_refuses_to_start(ambit, "scratch /dev/kernel", "reserved")
    os.chown(replace_runsc(ambit, "exit 0"), ambit.account.id, 0)
    assert_refuses_to_start(ambit, "", "isolation gvisor", "other than root could change")
    result = doctor(ambit, ambit.policy(SHELL))
    assert (result.returncode, result.layers["gVisor"]) == (1, "NO")
    assert "`isolation gvisor`" in result.stdout and "needs gVisor" in result.stdout


@once
def test_too_few_descriptors_are_named_and_the_launchers_limit_is_the_workloads(ambit):
    assert_refuses_to_start(ambit, "", "ulimit -Hn", wrapper=["prlimit", "--nofile=256"])
    result = ambit.sh(SHELL, "ulimit -Sn; ulimit -Hn", wrapper=["prlimit", "--nofile=100:4096"])
    assert_prints(result, "100\n4096\n")


@once
def test_a_runsc_that_fails_is_quoted(ambit):
    replace_runsc(ambit, r"printf 'no \033 platform\nmore\n' >&2; exit 1")
    result = ambit.sh(SHELL, "echo ran")
    assert_ends(result, 125, "gVisor has failed: no", "platform")
    assert result.stdout == "" and "\033" not in result.stderr and "more" not in result.stderr


@once
def test_a_runsc_that_would_run_code_from_a_noexec_mount_is_refused(ambit):
    """The stand-in shows the launch's probe from a mount that allows code."""
    programs = ambit.directory(ambit.outside / "programs")
    shutil.copy(RUNSC, programs)
    shutil.copy(ambit.programs / "ambit-services", programs)
    ambit.file(programs / "noexec", {"x86_64": b"\xc3"}.get(platform.machine(), b"\xc0\x03_\xd6"))
    edit = f's|"source":"/dev/kernel/services"|"source":"{programs}"|'
    replace_runsc(ambit, f"sed -i '{edit}' $TMPDIR/config.json; exec {programs}/runsc \"$@\"")
    assert_refuses_to_start(ambit, f"run sh, sed, {programs}", "runs code from a `noexec` mount")


@once
def test_the_run_ends_when_gvisor_dies(ambit):
    process = ambit.start(SHELL, "sh", "-c", "echo up; sleep 60")
    assert process.read_line() == "up"
    for pid in ambit.cgroup.processes():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"runsc-sandbox"):
                os.kill(pid, signal.SIGKILL)
    assert_ends(process.finish(), 125, "gVisor has")
    assert ambit.cgroup.processes() == set()
