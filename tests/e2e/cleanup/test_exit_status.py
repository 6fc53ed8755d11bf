"""The status of a run, and signals sent to the launcher."""

import signal

import pytest

from harness import PATIENCE
from harness.checks import SHELL, assert_ends, assert_prints

WAIT = "echo ready; sleep 50 & wait"


@pytest.mark.parametrize("script, status", [
    ("true", 0), ("exit 7", 7), ("exit 255", 255), ("kill -TERM $$", 143), ("kill -KILL $$", 137),
])
def test_the_status_is_the_workloads(ambit, script, status):
    result = ambit.sh(SHELL, script)
    assert (result.returncode, result.stderr) == (status, "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_the_launcher_reaches_the_workload(ambit, number):
    process = ambit.start(SHELL, "sh", "-c", WAIT)
    process.read_line()
    process.send_signal(number)
    assert process.finish().returncode == 128 + number


def test_a_trapped_signal_is_the_workloads_to_handle(ambit):
    process = ambit.start(SHELL, "sh", "-c", "trap 'echo trapped; exit 0' INT; " + WAIT)
    process.read_line()
    process.send_signal(signal.SIGINT)
    assert_prints(process.finish(), "trapped\n")


def test_the_workload_starts_with_no_signal_blocked_or_ignored(ambit):
    result = ambit.run(SHELL, "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
    reserved = 0b11 << 31  # The C library keeps 32 and 33, and `make` hands them on ignored.
    assert [int(word, 16) & ~reserved for word in result.stdout.split()[1::2]] == [0, 0]


def test_a_launcher_that_ignores_sigchld_still_gets_the_status(ambit):
    assert ambit.sh(SHELL, "exit 7", wrapper=["env", "--ignore-signal=CHLD"]).returncode == 7


def test_a_closed_reader_ends_the_writer(ambit):
    process = ambit.start(SHELL, "seq", "100000000")
    process.read_line()
    process.stdout.close()
    assert process.wait(timeout=PATIENCE) == 128 + signal.SIGPIPE


def test_an_orphan_does_not_decide_the_status(ambit):
    script = "orphan=$(sh -c 'exit 9' & echo $!); while [ -e /proc/$orphan ]; do sleep 0.01; done"
    assert ambit.sh(SHELL, script + "; exit 7").returncode == 7


def test_a_command_that_is_not_allowed_gives_126(ambit):
    assert_ends(ambit.run(SHELL, "python3", "-V"), 126, "python3", "run")


@pytest.mark.parametrize("command", ["no-such-command", "/no/such/command"])
def test_a_command_that_is_not_found_gives_127(ambit, command):
    assert_ends(ambit.run(SHELL, command), 127, command, "not found")


def test_a_command_in_quotes_is_told_apart_from_a_missing_one(ambit):
    assert_ends(ambit.run(SHELL, "echo one two"), 127, "echo one two", "separate words")
    assert "separate words" not in ambit.run(SHELL, "no-such-command").stderr


def test_a_message_shows_control_characters_as_text(ambit):
    result = ambit.run(SHELL, "clear\x1b[2J\nscreen")
    assert_ends(result, 127, "clear", "screen")
    assert ("\x1b" in result.stderr, result.stderr.count("\n")) == (False, 1)


def test_ambit_run_compiles_and_passes_the_status_on(ambit):
    policy = ambit.policy(SHELL + "param data\nread $data")
    file = ambit.file(ambit.outside / "file", "found")
    command = [ambit.programs / "ambit", "run", policy, "--set", f"data={file}", "--"]
    result = ambit.launch(*command, "sh", "-c", f"cat {file}; exit 7").finish()
    assert (result.returncode, result.stdout) == (7, "found")
