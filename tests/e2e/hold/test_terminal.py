"""Joined commands on a real pseudo-terminal, started from a shell with job control."""

import contextlib
import os

import pytest

from harness.checks import WORKSPACE, assert_prints
from harness.terminal import PROMPT, Terminal
from harness.waiting import wait_until

from .support import IN_PLACE, TOOLS, names


@pytest.fixture
def terminal(ambit):
    with contextlib.closing(Terminal(ambit)) as opened:
        yield opened


def evaluate(terminal, code, pattern):
    terminal.type(code + "\n")
    terminal.expect(pattern)
    terminal.expect(">>> ")


@pytest.mark.parametrize("rules", [TOOLS, IN_PLACE], ids=["namespaces", "in-place"])
def test_a_repl_takes_ctrl_c_a_resize_ctrl_z_and_ctrl_d(hold, terminal, rules):
    before = terminal.settings()
    terminal.type(hold(rules).command_line("python3", "-q") + "\n")
    terminal.expect(">>> ")
    evaluate(terminal, "import os, signal, time; os.environ['TERM']", "'dumb'")
    terminal.type("print('wait' + 'ing'); time.sleep(300)\n")
    terminal.expect("waiting")
    terminal.type("\x03")
    terminal.expect("KeyboardInterrupt")
    terminal.expect(">>> ")
    terminal.type("signal.pthread_sigmask(signal.SIG_BLOCK, [28]); print('rea' + 'dy'); "
                  "signal.sigwait([28]); os.get_terminal_size()\n")
    terminal.expect("ready")
    terminal.resize(50, 132)
    terminal.expect("columns=132, lines=50")
    terminal.expect(">>> ")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert terminal.status() == 148
    assert terminal.settings() == before
    terminal.type("fg\n")
    wait_until(lambda: terminal.settings() != before, "the joiner has the terminal again")
    evaluate(terminal, "6 * 7", "42")
    terminal.type("\x04")
    assert terminal.status() == 0
    assert terminal.settings() == before


def test_the_command_never_holds_the_joiners_terminal(hold, terminal):
    script = "stty raw -echo; echo by-$((1 + 1)) > /dev/tty; stat -Lc device=%d. /dev/stdin"
    before = terminal.settings()
    terminal.type(hold(TOOLS).command_line("sh", "-c", script) + "\n")
    terminal.expect("by-2")
    assert f"device={os.fstat(terminal.slave).st_dev}." not in terminal.expect(r"device=\d+\.")
    assert terminal.status() == 0
    assert terminal.settings() == before


@pytest.mark.modes("root", "rootless")
def test_a_joiner_in_the_background_reads_no_keys(ambit, hold, terminal):
    reader = "echo up$((2 + 2)); read -r line; echo $line > heard"
    terminal.type(hold(TOOLS + WORKSPACE).command_line("sh", "-c", reader) + " &\n")
    terminal.expect("up4")
    terminal.type("echo for-the-$((1 + 1))-shell\n")
    terminal.expect("for-the-2-shell")
    terminal.expect(PROMPT)
    before = terminal.settings()
    terminal.type("fg\n")
    wait_until(lambda: terminal.settings() != before, "the joiner has the terminal")
    terminal.type("for-the-workload\n")
    assert terminal.status() == 0
    assert (ambit.workspace / "heard").read_text() == "for-the-workload\n"


@pytest.mark.modes("root", "rootless")
def test_a_pipeline_gets_ctrl_z_and_ctrl_c(hold, terminal):
    script = "trap 'echo caught$((1 + 1)) >&2; exit' INT; echo go$((1 + 1)); read -r line; cat"
    terminal.type(hold(TOOLS).command_line("sh", "-c", script) + " | cat\n")
    terminal.expect("go2")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\n")
    terminal.expect(r"\| cat")
    terminal.type("one\ntwo\n")
    terminal.expect(r"(?s)two.*two")
    terminal.type("\x03")
    terminal.expect("caught2")


@pytest.mark.modes("root", "rootless")
def test_a_server_started_on_a_terminal_can_go_on_logging(hold, terminal):
    held = hold(TOOLS)
    script = "mkfifo /tmp/go /tmp/done; (cat /tmp/go && seq 99999; echo $? > /tmp/done) &"
    terminal.type(held.command_line("sh", "-c", script) + "\n")
    assert terminal.status() == 0
    assert_prints(held.sh("echo > /tmp/go; cat /tmp/done"), "0\n")


@pytest.mark.modes("root", "rootless")
def test_the_terminal_is_restored_when_the_holder_ends(hold, terminal):
    held, before = hold(TOOLS), terminal.settings()
    terminal.type(held.command_line("python3", "-q") + "\n")
    terminal.expect(">>> ")
    held.end()
    assert terminal.status() == 125
    assert terminal.settings() == before


def test_a_holders_terminal_is_out_of_reach_and_ctrl_c_ends_it(ambit, terminal):
    enforcer, path = ambit.programs / "ambit-run", ambit.outside / "held.sock"
    sudo = "sudo " if ambit.mode == "sudo" else ""
    terminal.type(f"{sudo}{enforcer} --hold {path} {ambit.compile(TOOLS)}\n")
    wait_until(path.is_socket, "the socket appears")
    result = ambit.spawn(enforcer, "--join", path, "--", "sh", "-c", "echo > /dev/tty").finish()
    assert result.returncode == 2 and "No such device" in result.stderr
    terminal.type("\x03")
    assert terminal.status() == 0
    assert not path.exists() and not [n for n in names(ambit) if n.startswith("ambit-")]


@pytest.mark.modes("rootless")
def test_a_holder_can_be_put_in_the_background(ambit, terminal):
    enforcer, path = ambit.programs / "ambit-run", ambit.outside / "held.sock"
    terminal.type(f"{enforcer} --hold {path} {ambit.compile(TOOLS)}\n")
    wait_until(path.is_socket, "the socket appears")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert terminal.status() == 148
    terminal.type(f"bg; {enforcer} --join {path} -- sh -c 'exit 3'\n")
    assert terminal.status() == 3
