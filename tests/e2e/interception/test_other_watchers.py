"""A process has one tracer and one seccomp listener. Ambit works beside others, or says why not."""

import pytest

from harness.checks import (PYTHON, SHELL, WORKSPACE, assert_ends, assert_outcomes, assert_prints)

GUARD = "guard echo deny no\n"
DEBUG = "syscall @debug\nrun strace\n"
SCRIPT = "env echo no; env echo yes"

# Gives one system call an action, and runs a command. A notified call is let go on.
OUTER = """
import ctypes, fcntl, os, platform, select, struct, sys
libc = ctypes.CDLL(None)
calls = {"x86_64": dict(seccomp=317, execve=59, bind=49, ptrace=101),
         "aarch64": dict(seccomp=277, execve=221, bind=200, ptrace=117)}[platform.machine()]
actions = dict(notify=0x7FC00000, refuse=0x50001, kill=0x80000000)
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, calls[sys.argv[2]]), (6, 0, 0, actions[sys.argv[1]]),
         (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc.prctl(38, 1, 0, 0, 0)
listener = libc.syscall(calls["seccomp"], 1, 8 if sys.argv[1] == "notify" else 0,
                        struct.pack("HP", len(steps), ctypes.addressof(code)))
child = os.fork()
if child == 0:
    os.execv(sys.argv[3], sys.argv[3:])
ended = os.pidfd_open(child)
while listener > 0 and ended not in select.select([listener, ended], [], [])[0]:
    call = bytearray(80)
    fcntl.ioctl(listener, 0xC0502100, call)
    fcntl.ioctl(listener, 0xC0182101, bytes(call[:8]) + struct.pack("qiI", 0, 0, 1))
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""

OWN_FILTER = """
import platform, struct
def own_filter(action, flags):
    number, execve = {"x86_64": (317, 59), "aarch64": (277, 221)}[platform.machine()]
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, execve), (6, 0, 0, action), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    call("syscall", number, 1, flags, struct.pack("HP", 4, ctypes.addressof(code)))
"""

pytestmark = pytest.mark.modes("root", "rootless")


def outer(action, call):
    return ["/usr/bin/python3", "-c", OUTER, action, call]


def test_guards_and_the_log_work_beneath_a_listener_for_other_calls(ambit, log):
    result = ambit.sh(SHELL + GUARD, SCRIPT, wrapper=outer("notify", "bind"), options=log.options)
    assert_prints(result, "yes\n")
    assert "EINTR" not in result.stderr
    assert log.only("run", verdict="deny")["arguments"] == ["echo", "no"]


def test_they_refuse_to_start_beneath_a_listener_that_takes_execs(ambit, log):
    wrapper = outer("notify", "execve")
    assert_prints(ambit.run(SHELL, "echo", "ran", wrapper=wrapper), "ran\n")
    for rules, options, word in ((GUARD, [], "guard echo"), ("", log.options, "--audit"),
                                 ("", ["--trace"], "--trace")):
        result = ambit.run(SHELL + rules, "echo", "ran", wrapper=wrapper, options=options)
        assert_ends(result, 125, word, "outer sandbox", "takes every exec")
        assert result.stdout == ""


def test_beneath_a_listener_a_grant_of_ptrace_is_named_as_the_obstacle(ambit):
    result = ambit.sh(SHELL + GUARD + DEBUG, SCRIPT, wrapper=outer("notify", "bind"))
    assert_ends(result, 125, "outer sandbox", "grants `ptrace`")


@pytest.mark.needs("strace")
@pytest.mark.parametrize("wrapper", [outer("refuse", "ptrace"), outer("kill", "ptrace"),
                                     ["strace", "-fqo", "/dev/null"]],
                         ids=["refused", "fatal", "debugger"])
def test_without_ptrace_guards_hold_and_the_launch_says_what_differs(ambit, hold, wrapper):
    result = ambit.sh(SHELL + GUARD, SCRIPT, wrapper=wrapper)
    assert_prints(result, "yes\n")
    assert_ends(result, 0, "ptrace is not available", "EINTR")
    assert ambit.run(SHELL, "true", wrapper=wrapper, options=["--quiet"]).stderr == ""
    held = hold(SHELL + GUARD, wrapper=wrapper)
    assert_prints(held.sh(SCRIPT), "yes\n")
    assert held.run("echo", "no").returncode == 126


@pytest.mark.needs("strace")
def test_a_debugger_works_and_nothing_is_said(ambit):
    result = ambit.run(SHELL + DEBUG + WORKSPACE, "strace", "-fo", "calls", "sh", "-c", "env true")
    assert (result.returncode, result.stderr) == (0, "")
    assert "execve" in (ambit.workspace / "calls").read_text()


@pytest.mark.needs("strace")
@pytest.mark.parametrize("denied", ["", "deny syscall sendmsg"])
def test_a_debugger_works_with_guards_and_the_log_and_the_launch_says_what_differs(
        ambit, log, denied):
    result = ambit.run(SHELL + DEBUG + GUARD + denied, "strace", "-fo", "/dev/null", "sh", "-c",
                       SCRIPT, options=log.options)
    assert_prints(result, "yes\n")
    assert_ends(result, 0, "grants `ptrace`", "EINTR")
    assert log.only("run", verdict="deny")["arguments"] == ["echo", "no"]


def test_with_ptrace_granted_a_failed_run_says_how_to_have_refusals_named(ambit):
    rules = SHELL + "syscall ptrace\nread /usr/bin"
    assert_ends(ambit.sh(rules, "/usr/bin/perl -e 1"), 126, "--trace names them")
    assert_ends(ambit.sh(rules, "/usr/bin/perl -e 1", options=["--trace"]), 126, "`run perl`")


def test_the_workloads_own_filter_cannot_take_an_exec_from_the_guards(ambit):
    notify, stop = 0x7FC00000, 0x7FF00000
    assert_outcomes(ambit, "run echo\n" + GUARD, {
        OWN_FILTER: "ok",
        f"own_filter({notify}, 8)": "EBUSY",
        f"own_filter({stop | 0xA3B1}, 0)": "ok",
        "start('echo', 'yes')": "ok",
        "start('echo', 'no')": "EPERM",
        f"own_filter({stop}, 0)": "ok",
        "start('echo', 'again')": "ENOSYS",
    })


@pytest.mark.needs("x86_64")
def test_a_child_that_avoids_the_tracer_can_start_nothing(ambit):
    code = """
        import ctypes, errno, os, signal
        CLONE, UNTRACED = 56, 0x800000
        for flags in (0, UNTRACED):
            child = ctypes.PyDLL(None).syscall(CLONE, flags | signal.SIGCHLD, 0, 0, 0, 0)
            if child == 0:
                try:
                    os.execv("/bin/echo", ["echo", "started"])
                except OSError as error:
                    os.write(1, errno.errorcode[error.errno].encode())
                    os._exit(0)
            os.waitpid(child, 0)
    """
    assert_prints(ambit.python(PYTHON + "run echo", code), "started\nENOSYS")


@pytest.mark.needs("cc", "x86_64")
@pytest.mark.parametrize("abi", ["i386", "x32"])
@pytest.mark.parametrize("granted", ["", "syscall ptrace"], ids=["traced", "untraced"])
def test_a_foreign_abi_is_killed_and_named(ambit, built, abi, granted):
    program = built("foreign")
    rules = SHELL + WORKSPACE + f"run {program}\n{granted}"
    assert_ends(ambit.run(rules, program, abi), 159, "another architecture", "native build")
    if not granted:
        assert_ends(ambit.sh(rules, f"{program} {abi}; true"), 0, program, "another architecture")
    assert not (ambit.workspace / "made").exists()
    assert_prints(ambit.run(rules, program), "")
    assert (ambit.workspace / "made").is_dir()


def test_an_ordinary_sigsys_is_not_blamed_on_the_architecture(ambit):
    result = ambit.sh(SHELL, "kill -SYS $$")
    assert (result.returncode, result.stderr) == (159, "")
