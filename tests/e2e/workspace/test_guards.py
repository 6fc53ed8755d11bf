"""Guards and the approver."""

import fcntl
import json
import os
import platform
import shutil
import termios
from pathlib import Path

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends, assert_outcomes, assert_prints
from harness.waiting import wait_until

from ..drafts.support import has_rootless_drafts

LOADER = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}[
    platform.machine()]
ECHO = "run echo\nguard echo deny -rf\n"


def test_deny_refuses_and_says_why(ambit):
    file = ambit.file(ambit.workspace / "sub/file")
    rules = SHELL + WORKSPACE + 'guard rm deny -rf because "look first"'
    assert_ends(ambit.run(rules, "rm", "-fr", "sub"), 126, "guard rm deny -rf", "look first")
    assert_ends(ambit.sh(rules, "echo sub | xargs env rm -r -f; true"), 0, "look first")
    assert file.exists()
    assert_prints(ambit.run(rules, "rm", "-r", "sub"), "")
    assert not file.exists()


def test_only(ambit):
    assert_outcomes(ambit, "run echo, true\nguard echo only status, log --one*", {
        "start('echo', 'status', 'more')": "ok",
        "start('echo', 'log', '--oneline')": "ok",
        "start('echo', 'log')": "EPERM",
        "start('echo', 'push', 'status')": "EPERM",
        "start('echo')": "EPERM",
        "start('true', 'push')": "ok",
    })


def test_a_guard_grants_nothing(ambit):
    assert_outcomes(ambit, "guard echo only a", {"start('/bin/echo', 'a')": "EACCES"})


def test_the_file_counts_and_never_its_first_argument(ambit):
    tools = ambit.directory(ambit.outside / "tools")
    shutil.copy("/bin/echo", tools / "tool")
    os.link(tools / "tool", tools / "hard")
    (tools / "soft").symlink_to("tool")
    call = "import subprocess; subprocess.run({}, executable='{}', stdout=subprocess.DEVNULL)"
    assert_outcomes(ambit, f"run {tools}, true\nguard {tools}/tool deny -rf", {
        call.format(["true", "-rf"], "./tool"): "EPERM",
        call.format([f"{tools}/tool", "-rf"], "/bin/true"): "ok",
        call.format(["-rf"], "./tool"): "ok",
        "start('./hard', '-rf')": "EPERM",
        "start('./soft', '-rf')": "EPERM",
        "start('./soft', '-r')": "ok",
    }, cwd=tools)


def test_through_a_descriptor(ambit):
    expected = {
        "os.dup2(os.open('/bin/echo', os.O_RDONLY), 99)": "ok",
        "os.symlink('/proc/self/fd/99', '/tmp/link')": "ok",
        "os.execve(99, ['x', '-rf'], {})": "EPERM",
    }
    paths = ["/proc/self/fd/99", "/dev/fd/99", "//proc/./thread-self/fd/99", "/tmp/link",
             "/proc/self/root/bin/echo"]
    for path in paths:
        expected[f"os.execv('{path}', ['x', '-rf'])"] = "EPERM"
        expected[f"import subprocess; subprocess.run(['{path}', '-n'], pass_fds=[99])"] = "ok"
    assert_outcomes(ambit, ECHO, expected)


def test_through_the_loader(ambit):
    assert_outcomes(ambit, ECHO, {
        f"start('{LOADER}', '/bin/echo', '-rf')": "EPERM",
        f"start('{LOADER}', '--argv0', 'true', '--inhibit-cache', '/bin/echo', '-rf')": "EPERM",
        f"start('{LOADER}', '--argv0', '-rf', '/bin/echo')": "ok",
        f"start('{LOADER}', '/bin/echo', '-r')": "ok",
        f"start('{LOADER}', '--list', '/bin/echo')": "ok",
    })


def test_through_scripts(ambit):
    scripts = {"plain": "/bin/echo", "with-word": "/bin/echo --force \t", "chain": "./plain -r",
               "by-env": "/usr/bin/env echo", "by-loader": f"{LOADER} /bin/echo"}
    for name, line in scripts.items():
        ambit.file(ambit.outside / name, f"#! {line}\n", mode=0o755)
    ambit.file(ambit.outside / "unreadable", "#!/bin/echo -rf\n", mode=0o111)
    rules = f"run {ambit.outside}, env\nguard echo deny --force\nguard {ambit.outside}/chain deny x"
    assert_outcomes(ambit, ECHO + rules, {
        "start('./plain', '-r')": "ok",
        "start('./plain', '-rf')": "EPERM",
        "start('./with-word')": "EPERM",
        "start('./chain', '-f')": "EPERM",
        "start('./chain', 'x')": "EPERM",
        "start('./chain', 'y')": "ok",
        "start('./by-loader', '-rf')": "EPERM",
        "start('./unreadable')": "EPERM",
        "import subprocess; assert subprocess.call(['./by-env', '-rf']) == 126": "ok",
    }, cwd=ambit.outside)


def test_a_word_is_found_among_many_long_arguments(ambit):
    assert_outcomes(ambit, ECHO, {
        "start('echo', 'x' * 100_000, *['y'] * 5000, '-rf')": "EPERM",
        "start('echo', 'x' * 100_000, *['y'] * 5000)": "ok",
    })


def test_a_caller_that_cannot_be_read_is_refused_only_where_guards_apply(ambit):
    code = "import ctypes, os; ctypes.CDLL(None).prctl(4, 0); os.execv('/bin/echo', ['x', 'ran'])"
    rules = SHELL + "use std/python\n"
    assert_prints(ambit.python(rules, code), "ran\n")
    assert_ends(ambit.python(rules + ECHO, code), 1, "PermissionError", "cannot be read")


def test_total_counts_only_starts_that_happen(ambit):
    script = "env echo -rf; for n in 1 2 3; do env echo $n & wait; done; env printf end"
    result = ambit.sh(SHELL + ECHO + "guard echo total 2", script)
    assert_prints(result, "1\n2\nend")
    assert "total 2" in result.stderr


def test_total_holds_for_starts_at_the_same_time(ambit):
    script = "for n in $(seq 12); do env echo x & done; wait"
    assert_prints(ambit.sh(SHELL + "guard echo total 5", script), "x\n" * 5)


def test_rate_refuses_within_its_period(ambit):
    script = "for n in 1 2 3; do env echo $n; done; true"
    assert_prints(ambit.sh(SHELL + "guard echo rate 2/h", script), "1\n2\n")


@pytest.mark.modes("rootless")
def test_rate_allows_again_after_its_period(ambit):
    script = "env echo 1; sleep 1.1; env echo 2"
    assert_prints(ambit.sh(SHELL + "guard echo rate 1/s", script), "1\n2\n")


def approver(ambit, script):
    return ["--approver", ambit.file(ambit.outside / "approve", f"#!/bin/sh\n{script}\n", 0o755)]


def test_ask_without_an_approver_refuses(ambit):
    rules = SHELL + "guard echo ask push"
    assert_ends(ambit.run(rules, "echo", "push"), 126, "guard echo ask push")
    assert_prints(ambit.run(rules, "echo", "pull"), "pull\n")


def test_a_lone_star_asks_about_a_start_with_no_argument(ambit):
    rules = SHELL + "guard echo ask *"
    assert_ends(ambit.run(rules, "echo", options=approver(ambit, "exit 1")), 126, "ask *")
    assert_prints(ambit.run(rules, "echo", options=approver(ambit, "exit 0")), "\n")


def test_the_approver_gets_the_request_and_runs_as_the_launcher(ambit):
    request = ambit.outside / "request"
    rules = SHELL + WORKSPACE + 'guard echo ask push because "it is public"'
    result = ambit.run(rules, "echo", "push", '"$(x)"\n\x1b', "é",
                       options=approver(ambit, f"cat > {request}; echo noise"))
    assert_prints(result, 'push "$(x)"\n\x1b é\n')
    asked = json.loads(request.read_text())
    assert asked.pop("pid") > 1 and asked["rule"].pop("file").endswith(".ambit")
    assert asked == {
        "file": os.path.realpath("/bin/echo"),
        "arguments": ["echo", "push", '"$(x)"\\x0a\\x1b', "é"],
        "directory": str(ambit.workspace),
        "rule": {"text": "guard echo ask push", "line": 5, "reason": "it is public"},
    }
    assert request.stat().st_uid == ambit.account.id


@pytest.mark.parametrize("script", ["exit 1", "kill -KILL $$"])
def test_any_other_end_of_the_approver_refuses(ambit, script):
    result = ambit.run(SHELL + "guard echo ask a", "echo", "a", options=approver(ambit, script))
    assert_ends(result, 126, "guard echo ask a")


def test_each_question_gets_its_own_answer_and_deny_is_never_asked(ambit):
    rules = SHELL + "guard echo ask push\nguard echo deny force"
    script = "(for word in no yes1 no yes2 'yes3 force'; do env echo push $word & done) | sort"
    result = ambit.sh(rules, script, options=approver(ambit, "grep -q yes"))
    assert_prints(result, "push yes1\npush yes2\n")


def test_a_silent_approver_stops_neither_other_commands_nor_the_end(ambit):
    asked = ambit.workspace / "asked"
    options = approver(ambit, f"touch {asked}; exec sleep 600")
    script = "env echo push & until env test -e asked; do sleep 0.02; done; env echo other"
    result = ambit.sh(SHELL + WORKSPACE + "guard echo ask push", script, options=options)
    assert_prints(result, "other\n")


@pytest.mark.modes("root", "rootless")
def test_the_approver_may_ask_at_the_terminal(ambit):
    asked = ambit.outside / "asked"
    options = approver(ambit, f'touch {asked}; read answer < /dev/tty; test "$answer" = yes')
    keyboard, terminal = os.openpty()
    process = ambit.start(SHELL + "guard true ask a", "true", "a", options=options,
                          stdin=terminal, stdout=terminal,
                          preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    wait_until(asked.exists, "the approver asks")
    os.write(keyboard, b"yes\r")
    assert process.finish().returncode == 0
    os.close(keyboard)
    os.close(terminal)


def test_a_missing_approver_stops_the_start(ambit):
    assert_ends(ambit.run(SHELL, "true", options=["--approver", "/missing"]), 125, "/missing")


@pytest.mark.modes("root", "rootless")
@pytest.mark.parametrize("shown", ["read", "draft"])
@pytest.mark.parametrize("rule", ["guard {} deny -rf", "deny run {}"])
def test_a_rule_holds_for_a_hard_link_to_a_file_that_is_not_visible(ambit, shown, rule):
    content = Path("/bin/echo").read_bytes()
    tool = ambit.file(ambit.outside / "tool", content, 0o755)
    other = ambit.file(ambit.workspace / "other", content, 0o755)
    alias = ambit.workspace / "alias"
    os.link(tool, alias)
    rules = SHELL + f"{shown} {ambit.workspace}\nrun {ambit.workspace}\n" + rule.format(tool)
    if (shown, ambit.mode) == ("draft", "rootless") and not has_rootless_drafts():
        assert_ends(ambit.run(rules, alias, "-rf"), 125, "Linux 6.6")
        return
    assert_ends(ambit.run(rules, alias, "-rf"), 126, tool)
    assert_prints(ambit.run(rules, other, "-rf"), "-rf\n")
    assert ambit.run(rules, alias, "-r").returncode == (0 if "guard" in rule else 126)
