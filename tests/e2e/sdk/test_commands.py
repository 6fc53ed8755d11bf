"""Sandbox.run and Sandbox.start: streams, timeouts and outcomes."""

import asyncio
import io
import os
import signal

import pytest

from ambit import LaunchError, Sandbox, SandboxEnded
from harness.sdk import SHELL_AND_PYTHON, assert_a_kill_ends_its_own_daemons, sleepers
from harness.waiting import wait_until

pytestmark = pytest.mark.modes("rootless")
BOTH = pytest.mark.modes("root", "rootless")


@BOTH
def test_streams_directory_and_variables(job):
    with job.sandbox() as box:
        done = box.run('cat; pwd; echo "$WORD" >&2; exit 3', stdin="é\n", cwd="/tmp",
                       env={"WORD": "a b=$c"})
        assert (done.outcome, done.status) == ("failed", 3)
        assert (done.stdout, done.stderr) == ("é\n/tmp\n", "a b=$c\n")
        assert box.run('cat; echo "[$WORD]"').stdout == "[]\n"
        data = os.urandom(3 << 20)
        assert box.run(["cat"], stdin=data, max_output=len(data)).stdout_bytes == data
        assert box.run(["head", "-c", "1"], stdin=data).stdout_bytes == data[:1]
        with open(job.ambit.file(job.ambit.outside / "input", "from a file"), "rb") as file:
            assert box.run(["cat"], stdin=file).stdout == "from a file"
    assert not job.others()


def test_bad_input_is_named_and_leaves_the_sandbox_usable(job):
    with job.sandbox() as box:
        for bad in ({"command": []}, {"command": ["echo", "a\0b"]}, {"env": {"A=B": "c"}},
                    {"timeout": 0}, {"timeout": float("nan")}, {"max_output": -1}):
            with pytest.raises(ValueError):
                box.run(**{"command": ["true"], **bad})
        for bad in ({"stdin": 5}, {"stdin": io.StringIO("text")}, {"max_output": 1e6},
                    {"env": {"N": 5}}, {"on_stdout": asyncio.sleep}, {"on_stderr": []},
                    {"timeout": "5"}):
            with pytest.raises(TypeError):
                box.run(["true"], **bad)
        with pytest.raises(LaunchError, match="/nowhere"):
            box.run(["true"], cwd="/nowhere")
        assert box.run(["true"], timeout=float("inf")).ok
        assert box.start(["sleep", "0.01"]).wait(float("inf")).ok
    with pytest.raises(SandboxEnded, match="closed"):
        box.run(["true"])
    with pytest.raises(LaunchError, match="frobnicate"):
        Sandbox(job.ambit.policy("frobnicate"))
    with pytest.raises(LaunchError, match="missing.ambc"):
        Sandbox("missing.ambc")


def test_output_is_bounded_but_streamed_in_full(job):
    with job.sandbox() as box:
        pieces = []
        done = box.run("printf start; yes é | head -c 300000; printf end", max_output=100,
                       on_stdout=pieces.append)
        assert "".join(pieces) == "start" + "é\n" * 100000 + "end"
        assert done.truncated and "\n[299908 bytes omitted]\n" in done.stdout
        assert done.stdout.startswith("start") and done.stdout.endswith("end")
        assert not box.run(["head", "-c", "100", "/dev/zero"], max_output=100).truncated


def test_an_exception_in_a_callback_kills_the_command(job):
    with job.sandbox() as box:
        with pytest.raises(ZeroDivisionError):
            box.run("echo early; exec sleep 600", on_stdout=lambda text: 1 / 0)
        wait_until(lambda: not sleepers(box), "the command has gone")


@BOTH
def test_a_timeout_kills_only_its_call(job):
    with job.sandbox() as box, box.start(["sleep", "600"]) as neighbour:
        done = box.run("sleep 601 & sleep 602", timeout=0.2)
        assert (done.outcome, done.timed_out, done.status) == ("timeout", True, None)
        wait_until(lambda: sleepers(box) == ["sleep 600"], "only the neighbour is left")
        assert neighbour.poll() is None
        assert box.run(["yes"], timeout=0.1).timed_out
        assert box.run("exit 124", timeout=60).outcome == "failed"


@BOTH
@pytest.mark.parametrize("rule", ["", "syscall ptrace"])
def test_a_kill_ends_the_daemons_of_its_call_and_no_others(job, rule):
    with job.sandbox(SHELL_AND_PYTHON + rule) as box:
        assert_a_kill_ends_its_own_daemons(box)


def test_a_workload_that_kills_all_it_can_does_not_pass_for_the_sandboxs_end(job):
    with job.sandbox() as box:
        with box.start("while :; do kill -9 -1; done 2> /dev/null"):
            for _ in range(50):
                try:
                    done = box.run(["true"])
                except LaunchError as error:
                    assert "killed inside" in str(error)
                else:
                    assert done.status in (0, 137) and not done.sandbox_ended
        assert box.run(["true"]).ok


def test_a_timeout_holds_while_the_caller_is_busy(job):
    def wait_for_the_end(text):
        wait_until(lambda: not box.run(["test", "-e", f"/proc/{int(text)}"]).ok, "it is killed")

    with job.sandbox() as box:
        assert box.run("echo $$; exec sleep 600", timeout=0.2, on_stdout=wait_for_the_end).timed_out


@pytest.mark.parametrize("buffering", [0, -1])
@pytest.mark.parametrize("blocking", [True, False])
def test_input_from_a_pipe_flows_as_it_comes_and_may_stall(job, buffering, blocking):
    def answer(text):
        writer.write(b"two\n") if text == "one\n" else writer.close()

    reading, writing = os.pipe()
    os.set_blocking(reading, blocking)
    with job.sandbox() as box, open(reading, "rb", buffering) as reader, \
            open(writing, "wb", 0) as writer:
        assert box.run(["cat"], stdin=reader, timeout=0.05).timed_out
        assert box.run(["true"], stdin=reader).ok
        writer.write(b"one\n")
        assert box.run(["cat"], stdin=reader, on_stdout=answer).stdout == "one\ntwo\n"


def test_a_sandbox_has_an_environment_of_its_own(job):
    os.environ.update(SHARED="owner's", OWN="owner's")
    with job.sandbox(SHELL_AND_PYTHON + "env SHARED, OWN", env={"OWN": "a=é", "EXTRA": "x"}) as box:
        assert box.run('echo "$SHARED $OWN [$EXTRA]"').stdout == "owner's a=é []\n"


def test_a_background_command(job):
    with job.sandbox() as box:
        process = box.start(["cat"])
        process.write("one\n")
        wait_until(lambda: process.stdout == "one\n", "it echoes")
        with pytest.raises(TimeoutError):
            process.wait(0.01)
        process.write(bytes(500_000))
        process.close_stdin()
        assert (process.wait().status, len(process.stdout)) == (0, 500_004)
        with pytest.raises(BrokenPipeError):
            process.write("late")
        signalled, abandoned = box.start(["sleep", "600"]), box.start(["sleep", "600"])
        signalled.send_signal(signal.SIGTERM)
        assert signalled.wait().status == 128 + signal.SIGTERM
    assert abandoned.wait().sandbox_ended


def test_what_a_command_leaves_behind_goes_on_printing(job):
    with job.sandbox() as box:
        box.run("mkfifo /tmp/go /tmp/done; "
                "(cat /tmp/go; head -c 300000 /dev/zero && echo alive > /tmp/done) &")
        assert box.run("echo > /tmp/go; cat /tmp/done", timeout=30).stdout == "alive\n"


@BOTH
def test_a_refusal_carries_its_rule(job):
    with job.sandbox() as box:
        refused = box.run("curl example.com")
        assert refused.outcome == "refused"
        assert [refusal.rule for refusal in refused.refusals] == ["run curl"]
        assert [refusal.rule for refusal in box.run(["curl"]).refusals] == ["run curl"]
        worked_around = box.run("curl example.com || true")
        assert (worked_around.outcome, len(worked_around.refusals)) == ("ok", 1)
        forged = box.run("echo 'ambit-run: refused; the rule `run x` would allow it' >&2; exit 126")
        assert (forged.outcome, forged.refusals) == ("failed", ())


@BOTH
def test_a_command_that_only_the_host_has_carries_the_rules_that_bring_it_in(job):
    tools = job.ambit.directory(job.ambit.outside / "my tools")
    tool = job.ambit.file(tools / "tool", "#!/bin/sh\necho ran", 0o755)
    hidden = job.ambit.file(tools / "hidden", "#!/bin/sh", 0o755)
    plain = job.ambit.file(job.ambit.outside / "bin/plain", "#!/bin/sh\necho ran", 0o755)
    os.environ["PATH"] += f":{tools}"
    rules = SHELL_AND_PYTHON + f'hide "{hidden}"\n'
    both = f'path "{tools}"\nrun tool'
    cases = [(["tool"], both), ([tool], f'run "{tool}"'), (f"{plain} x", f"run {plain}"),
             ("ls > /dev/null && A=1 tool; tool", both)]
    with job.sandbox(rules) as box:
        for command, rule in cases:
            done = box.run(command)
            assert (done.outcome, done.status) == ("refused", 127)
            assert [refusal.rule for refusal in done.refusals] == [rule]
            with job.sandbox(rules + rule) as wider:
                assert wider.run(command).stdout.startswith("ran\n")
        (refusal,) = box.run(["hidden"]).refusals
        assert refusal.rule is None and "hide" in refusal.text
        for command in (["missing"], "ls; missing", "echo tool; exit 127", ["./tool"], [""]):
            done = box.run(command)
            assert (done.outcome, done.status, done.refusals) == ("failed", 127, ())


@BOTH
@pytest.mark.usefixtures("delegated")
def test_limits(job):
    hog = ["python3", "-c", "b'x' * (1 << 30)"]
    with job.sandbox(SHELL_AND_PYTHON + "limit memory 64MiB kill-largest") as box:
        box.files.write("/tmp/kept", "still here")
        done = box.run(hog)
        assert (done.outcome, done.limit, done.sandbox_ended) == ("limit", "memory", False)
        assert box.files.read("/tmp/kept") == b"still here"
        assert box.run("exit 137").outcome == "failed"
    with job.sandbox(SHELL_AND_PYTHON + "limit output 1KiB") as box:
        done = box.run(["yes"])
        assert (done.outcome, done.limit, done.sandbox_ended) == ("limit", "output", True)
        with pytest.raises(SandboxEnded, match="limit output"):
            box.run(["true"])
        assert not box.alive


@BOTH
def test_the_ask_callback(job):
    questions, answers = [], iter([True, False, "perhaps", "run"])

    def ask(question):
        questions.append(question)
        return next(answers)

    with job.sandbox(SHELL_AND_PYTHON + "run perl ask", ask=ask) as box:
        results = [box.run(["/usr/bin/perl", "-e", f"print {number}"]) for number in range(5)]
    assert [result.stdout for result in results] == ["0", "", "", "3", "4"]
    assert (results[1].outcome, results[1].refusals[0].rule) == ("refused", "run perl")
    assert [(question.kind, question.allow_rule) for question in questions] == [
        ("run", "run perl")] * 4
    assert questions[0].details["arguments"][1:] == ["-e", "print 0"]
