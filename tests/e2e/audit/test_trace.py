"""--trace records file accesses and refused calls, and changes no answer."""

import os
import platform
import re
import signal
import stat
import subprocess

import pytest

from harness.checks import BASE, PYTHON, SHELL, WORKSPACE, assert_outcomes, assert_prints

from .test_explanations import rules_in
from .test_the_file import IN_PLACE

TRACE = ["--trace"]


def test_file_accesses_are_recorded_with_their_verdicts(ambit, log):
    secret = ambit.file(ambit.outside / "secret")
    ambit.file(ambit.workspace / "sub/note")
    ambit.file(ambit.workspace / ".env")
    ambit.file(ambit.workspace / "kept")
    (ambit.workspace / "link").symlink_to("sub/note")
    rules = WORKSPACE + "hide $workspace/.env\nprotect $workspace/kept"
    attempts = {
        "read('link')": "ok",
        "write('sub/../new')": "ok",
        "os.rename('note', 'moved', src_dir_fd=os.open('sub', 0))": "ok",
        f"read('{secret}')": "ENOENT",
        "read('.env')": "EACCES",
        "write('kept')": "EROFS",
        "os.mkdir('/usr/made')": "EROFS",
    }
    assert_outcomes(ambit, rules, attempts, options=log.options + TRACE)

    def verdict(event, path):
        record = log.only(event, path=str(ambit.workspace / path))
        return record.get("cause", record["verdict"]), record["rule"] and record["rule"]["text"]

    granted = ("allow", "write $workspace")
    assert verdict("read", "sub/note") == verdict("write", "new") == granted
    assert verdict("write", "sub/note") == verdict("write", "moved") == granted
    assert verdict("read", secret) == verdict("write", "/usr/made") == ("no-rule", None)
    assert verdict("read", ".env") == ("denied", "hide $workspace/.env")
    assert verdict("write", "kept") == ("denied", "protect $workspace/kept")
    assert log.only("start")["trace"] and log.records("run") and log.is_intact()


def test_refused_calls_are_recorded_and_stay_refused(ambit, log):
    attempts = {
        "call('unshare', 0x10000000)": "EPERM",
        "call('syscall', 499)": "ENOSYS",
        "call('socket', 40, 1, 0)": "EAFNOSUPPORT",
        "call('socket', 1, 1, 0)": "ok",
        "os.uname()": "EPERM",
        "os.symlink('a', '/tmp/b')": "EPERM",
    }
    rules = "deny syscall uname, symlink, symlinkat, sendmsg"
    assert_outcomes(ambit, rules, attempts, options=log.options + TRACE)
    assert log.only("syscall", name="unshare")["cause"] == "no-rule"
    assert log.only("syscall", number=499)["error"] == "ENOSYS"
    assert log.only("syscall", name="socket")["cause"] == "arguments"
    assert log.records("syscall", name="uname")[-1]["rule"]["text"] == "deny syscall uname"


@pytest.mark.modes("rootless")
def test_every_call_that_is_refused_gets_the_same_answer(ambit, log):
    names = r"ptrace|mount|bpf|keyctl|io_uring_setup|clone3|memfd_create|userfaultfd|setns|acct"
    header = subprocess.run(
        ["cc", "-dM", "-E", "-include", "sys/syscall.h", "-"],
        input="", capture_output=True, text=True, check=True,
    ).stdout
    numbers = re.findall(rf"__NR_(?:{names}) (\d+)", header) + ["500", "4000", "-1"]
    code = """
        import ctypes, sys
        libc = ctypes.CDLL(None, use_errno=True)
        for number in sys.argv[1:]:
            print(libc.syscall(int(number), 0, 0, 0, 0, 0), ctypes.get_errno())
    """
    plain = ambit.python(PYTHON, code, *numbers)
    assert plain.stdout.count("-1 ") == len(numbers) == 13
    assert_prints(ambit.python(PYTHON, code, *numbers, options=log.options + TRACE), plain.stdout)
    assert len(log.records("syscall")) >= 13


@pytest.mark.modes("rootless")
def test_the_workload_gets_no_listener_of_its_own(ambit):
    """With no program given, the kernel itself would answer EFAULT: the filter answers first."""
    seccomp = {"x86_64": 317, "aarch64": 277}[platform.machine()]
    attempts = {
        f"call('syscall', {seccomp}, 1, 8, 0)": "EBUSY",
        f"call('syscall', {seccomp}, 1, 0, 0)": "EFAULT",
        "assert sorted(os.listdir('/proc/self/fd')) == list('0123')": "ok",
    }
    assert_outcomes(ambit, "", attempts, options=TRACE)


@pytest.mark.modes("rootless")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="x32 is an ABI of x86-64")
def test_a_foreign_abi_is_still_killed(ambit):
    code = "import ctypes; ctypes.CDLL(None).syscall(0x40000000 + 257, 0, 0, 0)"
    assert ambit.python(PYTHON, code, options=TRACE).returncode == 128 + signal.SIGSYS


def test_guards_and_ordinary_work_are_unchanged(ambit):
    script = "echo a > /tmp/f; rm -rf /tmp/f; cat /tmp/f | sort; echo b > /dev/stdout"
    assert_prints(ambit.sh(SHELL + "guard rm deny -rf", script, options=TRACE), "a\nb\n")
    assert ambit.run(BASE, "no-such-command", options=TRACE).returncode == 127
    assert ambit.run(BASE, "true", options=TRACE).returncode == 126
    assert_prints(ambit.run(IN_PLACE, "echo", "c", options=TRACE), "c\n")


def test_suggested_rules_work_when_pasted(ambit):
    note = ambit.file(ambit.outside / "my note")
    setting = ambit.file(ambit.home / ".setting")
    output = ambit.directory(ambit.home / "out")
    for statement, rule in (
        (f"open('{note}')", f'read "{note}"'),
        (f"open('{setting}')", "read ~/.setting"),
        (f"open('{output}/new', 'w')", "write ~/out"),
        ("sys.exit(ctypes.CDLL(None).ptrace(0, 0, 0, 0))", "syscall ptrace"),
    ):
        rules = PYTHON + f"read {output}\n"
        code = f"import ctypes, sys; {statement}"
        assert rules_in(ambit.python(rules, code, options=TRACE)).count(rule) == 1
        assert ambit.python(rules + rule, code).returncode == 0


@pytest.mark.modes("rootless")
def test_a_file_that_the_host_lacks_too_is_not_blamed(ambit):
    result = ambit.run(SHELL, "cat", ambit.outside / "absent", options=TRACE)
    assert result.returncode == 1 and not [rule for rule in rules_in(result) if "absent" in rule]


@pytest.mark.modes("rootless")
def test_a_device_is_suggested_as_one(ambit):
    node = ambit.outside / "node"
    os.mknod(node, stat.S_IFCHR | 0o666, os.stat("/dev/null").st_rdev)
    assert f"device {node}" in rules_in(ambit.run(SHELL, "cat", node, options=TRACE))
