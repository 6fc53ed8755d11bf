"""Interactive programs on a real pseudo-terminal, started from a shell with job control."""

import contextlib
import os

import pytest

from harness.checks import PYTHON, SHELL, WORKSPACE
from harness.terminal import PROMPT, Terminal
from harness.waiting import wait_until

RULES = PYTHON + "use std/shell\nrun stty, tty\n" + WORKSPACE
IN_PLACE = "isolation in-place\nuse std/in-place, std/python\n"
REPL = ("python3", "-q")


@pytest.fixture
def terminal(ambit):
    with contextlib.closing(Terminal(ambit)) as opened:
        yield opened


def without_sudos_own_terminal():
    """There, sudo keeps a pipeline or a job with `&` in the background: see docs/install.md."""
    with open("/etc/sudoers", "a") as sudoers:  # the test's own copy
        sudoers.write("Defaults !use_pty\n")


def start_repl(terminal, rules=RULES):
    terminal.type(terminal.command_line(rules, *REPL) + "\n")
    terminal.expect(">>> ")


def evaluate(terminal, code, pattern):
    terminal.type(code + "\n")
    terminal.expect(pattern)
    terminal.expect(">>> ")


def test_ambits_own_lines_start_at_the_margin(terminal):
    rules = RULES + "protect $workspace/*.hook best-effort"
    terminal.type(terminal.command_line(rules, "touch", "a.hook", "b.hook") + "\n")
    lines = terminal.expect(PROMPT).split("\n")[:-1]
    assert sum(".hook.quarantined" in line for line in lines) == 2
    assert [line for line in lines if not line.endswith("\r")] == []


@pytest.mark.parametrize("rules", [RULES, IN_PLACE], ids=["namespaces", "in-place"])
def test_a_repl_answers_and_takes_ctrl_c_and_ctrl_d(terminal, rules):
    before = terminal.settings()
    start_repl(terminal, rules)
    evaluate(terminal, "6 * 7", "42")
    terminal.type("import time; print('wait' + 'ing'); time.sleep(300)\n")
    terminal.expect("waiting")
    terminal.type("\x03")
    terminal.expect("KeyboardInterrupt")
    terminal.expect(">>> ")
    evaluate(terminal, "6 * 8", "48")
    terminal.type("\x04")
    assert terminal.status() == 0
    assert terminal.settings() == before


def test_a_resize_reaches_the_workload(terminal):
    start_repl(terminal)
    evaluate(terminal, "import os, signal; os.get_terminal_size()", "columns=80, lines=24")
    terminal.type("signal.pthread_sigmask(signal.SIG_BLOCK, [28]); print('rea' + 'dy'); "
                  "signal.sigwait([28]); os.get_terminal_size()\n")
    terminal.expect("ready")
    terminal.resize(50, 132)
    terminal.expect("columns=132, lines=50")


def test_ctrl_z_suspends_and_fg_resumes(terminal):
    before = terminal.settings()
    start_repl(terminal)
    evaluate(terminal, "kept = 21; kept + 1", "22")
    for _ in range(2):
        terminal.type("\x1a")
        terminal.expect("Stopped")
        assert terminal.status() == 148
        assert terminal.settings() == before
        terminal.type("fg\n")
        wait_until(lambda: terminal.settings() != before, "the run has the terminal again")
        evaluate(terminal, "kept * 2", "42")
    terminal.type("exit(3)\n")
    assert terminal.status() == 3


def test_the_time_limit_holds_while_the_run_is_suspended(ambit, terminal):
    script = "sleep 300 & echo go$((1 + 1)); kill -TSTP $$"
    terminal.type(terminal.command_line(RULES + "limit time 3s", "sh", "-c", script) + "\n")
    terminal.expect("go2")
    terminal.expect("Stopped")

    def names():
        for pid in ambit.cgroup.processes():
            with contextlib.suppress(OSError), open(f"/proc/{pid}/comm") as comm:
                yield comm.read()

    wait_until(lambda: not {"ambit-init\n", "sleep\n"} & set(names()), "the sandbox has ended")
    terminal.type("fg\n")  # With `use_pty`, a stopped sudo holds the output back.
    terminal.expect("ended by `limit time")


def test_a_shell_inside_has_job_control_and_a_named_terminal(terminal):
    terminal.type(terminal.command_line(RULES, "env", "PS1=in$ ", "bash", "--norc") + "\n")
    assert "job control" not in terminal.expect(r"\nin\$ ")
    terminal.type("tty; echo by-$((1 + 1))-name > /dev/stdout; echo by-$((1 + 2))-tty > /dev/tty\n")
    terminal.expect(r"/dev/pts/0\s+by-2-name\s+by-3-tty")
    terminal.type("sh -c 'echo job$((1 + 1)); exec sleep 300'\n")
    terminal.expect("job2")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("kill -KILL %1; sleep 0.1; wait; exit 5\n")
    assert terminal.status() == 5


def test_the_workload_can_open_terminals_of_its_own(terminal):
    start_repl(terminal)
    evaluate(terminal, "import os; m, s = os.openpty(); os.write(m, b'a\\n'); os.read(s, 9) * 2",
             r"a\\na\\n")


def test_no_input_can_be_pushed_into_the_launchers_terminal(ambit, terminal):
    code = """if True:
        import fcntl, os, termios
        print("a terminal:", fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)) != bytes(8))
        for descriptor in (0, os.open("/dev/tty", os.O_RDWR)):
            try:
                for key in b"touch pushed\\n":
                    fcntl.ioctl(descriptor, termios.TIOCSTI, bytes([key]))
            except PermissionError:
                print("push:", "refused")
        print("device:", os.fstat(0).st_dev)
    """
    script = ambit.file(ambit.workspace / "push.py", code)
    terminal.type(terminal.command_line(RULES, "python3", script) + "\n")
    seen = terminal.expect(r"device: \d+\s")
    assert "a terminal: True" in seen and seen.count("push: refused") == 2
    assert int(seen.split()[-1]) != os.fstat(terminal.slave).st_dev
    assert terminal.status() == 0
    assert not (ambit.workspace / "pushed").exists()


def test_a_run_in_the_background_reads_no_keys(ambit, terminal):
    without_sudos_own_terminal()
    reader = "echo up$((2 + 2)); read -r line; echo $line > heard"
    terminal.type(terminal.command_line(RULES, "sh", "-c", reader) + " &\n")
    terminal.expect("up4")
    terminal.type("echo for-the-$((1 + 1))-shell\n")
    terminal.expect("for-the-2-shell")
    terminal.expect(PROMPT)
    before = terminal.settings()
    terminal.type("fg\n")
    wait_until(lambda: terminal.settings() != before, "the run has the terminal")
    terminal.type("for-the-workload\n")
    assert terminal.status() == 0
    assert (ambit.workspace / "heard").read_text() == "for-the-workload\n"


def test_a_pipeline_gets_lines_end_of_file_and_ctrl_c(terminal):
    without_sudos_own_terminal()
    terminal.type(terminal.command_line(SHELL, "cat") + " | tr a-z A-Z\n")
    terminal.type("typed\n\x04")
    terminal.expect("TYPED")
    assert terminal.status() == 0
    # A `sleep` that is just being started can miss the signal, and the trap waits for it to end.
    script = ("trap 'echo caught$((1 + 1)) >&2; exit' INT; turns=$(seq 3000); echo go$((1 + 1)); "
              "for n in $turns; do sleep 0.1; done")
    terminal.type(terminal.command_line(SHELL, "sh", "-c", script) + " | cat\n")
    terminal.expect("go2")
    terminal.type("\x03")
    terminal.expect("caught2")


def test_the_terminal_is_restored_whatever_the_workload_did_to_its_own(terminal):
    before = terminal.settings()
    rules = RULES + "limit output 1KiB"
    terminal.type(terminal.command_line(rules, "sh", "-c", "stty raw -echo; seq 100000") + "\n")
    assert len(terminal.expect("ended by `limit output")) < 2048
    assert terminal.status() == 137
    assert terminal.settings() == before


def test_an_approver_can_ask_on_the_launchers_terminal(ambit, terminal):
    ask = '#!/bin/sh\nprintf "Allow? " > /dev/tty; read -r answer < /dev/tty; [ "$answer" = y ]\n'
    options = ["--approver", ambit.file(ambit.outside / "approver", ask, 0o755)]
    line = terminal.command_line(RULES + "guard seq ask 7", "seq", "7", "7", options=options)
    for answer, status in (("y", 0), ("n", 126)):
        terminal.type(line + "\n")
        terminal.expect(r"Allow\? ")
        terminal.type(answer + "\n")
        assert terminal.status() == status
