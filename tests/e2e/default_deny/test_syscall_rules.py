"""The default allowlist, `syscall` and `deny syscall`, as a workload meets them."""

from harness.checks import assert_outcomes

# These numbers are the same on every architecture.
IO_URING_SETUP, CLONE3, FSOPEN, FROM_THE_FUTURE = 425, 435, 430, 1000
CLONE_NEWUSER = 0x10000000
TRACE_ME = "call('ptrace', 0, 0, 0, 0)"


def test_calls_that_programs_probe_look_absent(ambit):
    assert_outcomes(ambit, "", {
        f"call('syscall', {FROM_THE_FUTURE})": "ENOSYS",
        f"call('syscall', {CLONE3}, 0, 0)": "ENOSYS",
        f"call('syscall', {IO_URING_SETUP}, 0, 0)": "ENOSYS",
        "os.memfd_create('name')": "ENOSYS",
        "os.getrandom(1)": "ok",
    })


def test_dangerous_calls_are_refused(ambit):
    assert_outcomes(ambit, "", {
        TRACE_ME: "EPERM",
        f"call('unshare', {CLONE_NEWUSER})": "EPERM",
        f"call('syscall', {FSOPEN}, 0, 0)": "EPERM",
        "os.chroot('/missing')": "EPERM",
        "import socket; socket.socket(socket.AF_INET).close()": "ok",
        "import fcntl, termios; master, slave = os.openpty()": "ok",
        "fcntl.ioctl(slave, termios.TIOCSTI, b'x')": "EPERM",
        "fcntl.ioctl(slave, termios.TIOCGWINSZ, bytes(8))": "ok",
    })


def test_syscall_widens_by_one_call(ambit):
    assert_outcomes(ambit, "syscall memfd_create, chroot", {
        "os.memfd_create('name')": "ok",
        "os.chroot('/missing')": "ENOENT",
        TRACE_ME: "EPERM",
    })


def test_deny_syscall_narrows_and_wins(ambit):
    assert_outcomes(ambit, "syscall symlinkat\ndeny syscall symlinkat, fchdir", {
        "top = os.open('/tmp', os.O_RDONLY)": "ok",
        "os.symlink('a', 'b', dir_fd=top)": "EPERM",
        "os.fchdir(top)": "EPERM",
        "os.chdir('/tmp')": "ok",
    })


def test_the_filter_binds_descendants(ambit):
    child = "import os; os.getpriority(os.PRIO_PROCESS, 0)"
    status = "import subprocess; assert subprocess.call(['python3', '-c', {!r}]) == {}"
    assert_outcomes(ambit, "", {status.format(child, 0): "ok"})
    assert_outcomes(ambit, "deny syscall getpriority", {status.format(child, 1): "ok"})
