"""What a workload or its launcher could gain at the edges: streams, sampling and the approver."""

import os
import shutil
import signal
import stat

import pytest

from harness.checks import BASE, PYTHON, SHELL, assert_ends, assert_prints
from harness.waiting import wait_until

SAMPLED = PYTHON + "limit memory 40MiB best-effort"


def test_a_file_on_standard_input_arrives_whole_and_cannot_be_changed(ambit):
    source = ambit.file(ambit.outside / "input", "skip" + "x" * 300_000, 0o600)
    code = "import os; os.fchmod(0, 0o4777); print(len(open('/dev/stdin').read()))"
    with source.open("rb", buffering=0) as stream:
        stream.read(4)
        assert_prints(ambit.python(PYTHON, code, stdin=stream), "300000\n")
        assert_prints(ambit.sh(SHELL, "exec < /dev/null; echo unread", stdin=stream), "unread\n")
        assert stream.tell() == 4
    assert stat.S_IMODE(source.stat().st_mode) == 0o600


@pytest.mark.modes("sudo", "root")
def test_a_pipe_is_never_opened_up_against_its_direction(ambit):
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"):
        assert ambit.run(BASE + "run true", "true", stdin=writer).returncode == 0
        mode = stat.S_IMODE(os.fstat(reader).st_mode)
    assert mode == (0o602 if ambit.mode == "root" else 0o600)


def test_an_unreadable_process_cannot_start_a_denied_programs_hard_link(ambit):
    tools = ambit.directory(ambit.outside / "tools")
    shutil.copy("/usr/bin/echo", tools / "denied")
    twin = ambit.directory(ambit.outside / "others") / "twin"
    os.link(tools / "denied", twin)
    code = f"import ctypes, os; ctypes.CDLL(None).prctl(4, 0); os.execv('{twin}', ['echo', 'ran'])"
    rules = PYTHON + f"run {tools}, {twin.parent}\n"
    assert_prints(ambit.python(rules, code), "ran\n")
    assert_ends(ambit.python(rules + f"deny run {tools}/denied", code), 1, "PermissionError")


@pytest.mark.modes("rootless")
def test_sampling_sees_a_process_whose_first_thread_has_exited(ambit):
    code = """
        import ctypes, os, sys, threading, time
        def fill():
            while "Z" not in open("/proc/self/stat").read().rsplit(")")[1][:3]:
                time.sleep(0.01)
            data = b"x" * (int(sys.argv[1]) << 20)
            time.sleep(float(sys.argv[2]))
            os._exit(0)
        threading.Thread(target=fill).start()
        ctypes.CDLL(None).syscall(60 if os.uname().machine == "x86_64" else 93, 0)
    """
    assert ambit.python(SAMPLED, code, 4, 0.2).returncode == 0
    assert_ends(ambit.python(SAMPLED, code, 120, 50), 137, "limit memory")


@pytest.mark.modes("rootless")
def test_a_sampled_limit_ends_the_workload_of_a_stopped_supervisor(ambit):
    code = "print('up', flush=True); input(); data = b'x' * (120 << 20); input()"
    process = ambit.start(SAMPLED, "python3", "-c", code)
    assert process.read_line() == "up"
    running = len(ambit.cgroup.processes())
    process.send_signal(signal.SIGSTOP)
    process.stdin.write("\n")
    process.stdin.flush()
    wait_until(lambda: len(ambit.cgroup.processes()) < running, "the workload is gone")
    process.send_signal(signal.SIGCONT)
    assert_ends(process.finish(), 137, "limit memory")


def test_an_approver_that_is_still_asking_ends_with_its_children(ambit):
    script = "#!/bin/sh\nsh -c 'echo asking; sleep 300; :'\nexit 1\n"
    options = ["--approver", ambit.file(ambit.outside / "approver", script, 0o755)]
    process = ambit.start(SHELL + "guard seq ask 1", "sh", "-c", "seq 1 & read -r go",
                          options=options)
    assert process.stderr.readline() == "asking\n"
    assert process.finish("\n").returncode == 0
    wait_until(lambda: not ambit.cgroup.processes(), "the approver's children are gone")
