"""What only `isolation vm` has to get right, and takes too many boots for `make test`."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from e2e.hold.support import Held
from harness import guests
from harness.checks import PYTHON, SHELL, WORKSPACE, assert_ends, assert_prints
from harness.namespaces import bind
from harness.terminal import Terminal
from harness.waiting import wait_until

pytestmark = [pytest.mark.isolation("vm"), pytest.mark.needs("x86_64", "qemu-system-x86_64")]

# A word from the command line of each.
MONITOR = "/dev/kernel/qemu"
FILE_SERVER = "--rlimit-nofile=0"
TAKE = "python3 -S -c 'import sys; print(len(b\"x\" * (int(sys.argv[1]) << 20)) >> 20)'"


def processes_of(ambit, word):
    for pid in ambit.cgroup.processes():
        with contextlib.suppress(OSError):
            if word.encode() in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
                yield int(pid)


def process_of(ambit, word):
    return next(processes_of(ambit, word), None) or pytest.fail(f"no process has {word}")


@pytest.mark.modes("root")
def test_a_program_can_pass_the_memory_limit_and_the_guests_cache_cannot(ambit, delegated):
    with ambit.file(ambit.workspace / "large").open("wb") as large:
        large.truncate(500 << 20)
    script = f"head -c 50M /dev/zero > /tmp/fill; cat large > /dev/null; {TAKE} 40"
    script += f"; {TAKE} 400; sleep 20"
    result = ambit.sh(SHELL + PYTHON + WORKSPACE + "limit memory 384MiB", script)
    assert result.stdout == "40\n"
    assert_ends(result, 137, "ended by `limit memory 384MiB`")


@pytest.mark.modes("rootless")
def test_the_least_memory_is_enough_and_the_largest_process_can_be_killed(ambit, delegated):
    rules = SHELL + PYTHON + "limit memory 256MiB kill-largest\nlimit cpu 1\nconnect good.test"
    result = ambit.sh(rules, f"{TAKE} 300; echo $?; {TAKE} 5; nproc")
    assert_prints(result, "137\n5\n1\n")
    assert "the largest process was killed" in result.stderr


@pytest.mark.modes("root")
def test_the_time_limit_leaves_the_boot_out_and_gives_its_grace(ambit):
    script = "trap 'echo saved' TERM; echo up; while :; do sleep 1; done"
    result = ambit.sh(SHELL + "limit time 40s grace 25s", script)
    assert result.stdout == "up\nsaved\n"
    assert_ends(result, 124, "limit time")
    assert result.stderr.count("time is nearly up") == 1


@pytest.mark.modes("root")
@pytest.mark.parametrize("rule, script", [
    ("limit memory 320MiB", "dd if=/dev/zero of=/tmp/fill bs=1M count=250"),
    ("limit cpu-time 15s", "while :; do :; done"),
], ids=["memory", "cpu-time"])
def test_the_hosts_cgroup_holds_a_hostile_guest(ambit, delegated, rule, script):
    guests.make_hostile(ambit)
    result = ambit.sh(SHELL + "run dd\n" + rule, f"echo up; ({script}) > /dev/null; sleep 20")
    assert result.stdout == "up\n"
    assert_ends(result, 137, f"ended by `{rule}`")


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("program, words", [(MONITOR, "virtual machine has stopped"),
                                            (FILE_SERVER, "file server was killed")])
def test_the_machine_has_no_privilege_and_its_death_ends_the_run(ambit, program, words):
    process = ambit.start(SHELL, "sh", "-c", "echo up; cat")
    assert process.read_line() == "up"
    pid = process_of(ambit, program)
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":\t", 1) for line in lines)
    assert (int(status["CapPrm"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    assert os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/thread-self/ns/net")
    os.kill(pid, signal.SIGKILL)
    process.wait(100)
    assert_ends(process.finish(), 125, words)


@pytest.mark.modes("rootless")
def test_a_guest_that_was_paused_while_it_measured_its_timer_boots_again(ambit):
    """QEMU gets less than one tick of the guest at a time, so a pause falls into the first tick."""
    process = ambit.start(SHELL, "sh", "-c", "sleep 0.1; echo slept")
    wait_until(lambda: any(processes_of(ambit, MONITOR)), "QEMU has started")
    first = os.pidfd_open(process_of(ambit, MONITOR))
    scheduling = os.sched_getscheduler(0), os.sched_getparam(0)
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))  # A late pause would miss that tick.
    try:
        with pytest.raises(ProcessLookupError):
            for _ in range(8000):
                signal.pidfd_send_signal(first, signal.SIGSTOP)
                time.sleep(0.11)
                signal.pidfd_send_signal(first, signal.SIGCONT)
                time.sleep(0.003)
    finally:
        os.sched_setscheduler(0, *scheduling)
        os.close(first)
    wait_until(lambda: any(processes_of(ambit, MONITOR)), "a second QEMU has started")
    assert_prints(process.finish(), "slept\n")


@pytest.mark.modes("root")
def test_a_tree_with_more_files_than_descriptors_can_be_walked(ambit):
    for number in range(6000):
        ambit.file(ambit.workspace / str(number // 100) / str(number))
    result = ambit.sh(SHELL + WORKSPACE, "find . -type f -size 0 | wc -l",
                      wrapper=["prlimit", "--nofile=4096"])
    assert_prints(result, "6000\n")


@pytest.mark.modes("root")
def test_the_sandboxs_preloaded_library_never_reaches_the_file_server(ambit):
    source = ambit.file(ambit.outside / "empty.c", "int unused;")
    library = ambit.workspace / "planted.so"
    subprocess.run(["cc", "-shared", "-o", library, source], check=True)
    Path("/etc/ld.so.preload").write_text(f"{library}\n")
    rules = SHELL + WORKSPACE + "load $workspace\nread /etc/ld.so.preload"
    process = ambit.start(rules, "sh", "-c", "grep -c -m1 planted /proc/self/maps; cat")
    assert process.read_line() == "1"
    for program in (MONITOR, FILE_SERVER):
        assert "planted" not in Path(f"/proc/{process_of(ambit, program)}/maps").read_text()


@pytest.mark.modes("root")
def test_roots_workload_gets_the_group_of_kvm(ambit):
    """A copy of /dev/null stands for the device: it opens, and is then found not to be KVM."""
    if not Path("/dev/kvm").exists():
        pytest.skip("this machine has no /dev/kvm to mount on")
    ambit.isolation_options.remove("--emulate")
    device = ambit.machine.directory / "kvm"
    os.mknod(device, 0o20600, os.makedev(1, 3))
    os.chown(device, 0, 4242)
    bind(device, "/dev/kvm")
    assert_ends(ambit.sh(SHELL, "true"), 125, "needs KVM", "Permission denied", "group kvm")
    device.chmod(0o660)
    assert_ends(ambit.sh(SHELL, "true"), 125, "needs KVM", "Inappropriate ioctl")


@pytest.mark.modes("sudo")
def test_a_slow_reader_and_a_flood_hold_no_other_joiner_up(ambit):
    held = Held(ambit, SHELL).ready()
    flood = held.running("echo up; exec yes")
    assert_prints(held.sh("seq 100000 | tail -n 1"), "100000\n")
    flood.stdout.close()
    assert flood.wait(100) == 128 + signal.SIGPIPE
    reading, writing = os.pipe()
    os.write(writing, b"first\nsecond\n")
    os.close(writing)
    assert_prints(held.sh("read line; echo $line", stdin=reading), "first\n")
    assert os.read(reading, 100) == b"second\n"
    os.close(reading)


@pytest.mark.modes("rootless")
def test_ctrl_c_in_a_pipeline_reaches_the_commands_whole_group(ambit):
    terminal = Terminal(ambit)
    script = "trap 'echo caught$((1 + 1)) >&2; exit' INT; sh -c 'echo go$((1 + 1)) >&2; read x'"
    terminal.type(terminal.command_line(SHELL, "sh", "-c", script) + " | cat\n")
    terminal.expect("go2")
    terminal.type("\x03")
    terminal.expect("caught2")
    terminal.close()
