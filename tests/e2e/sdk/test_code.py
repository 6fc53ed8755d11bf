"""Sandbox.run_code: state, exceptions, and code that misbehaves."""

import random

import pytest

from ambit import AmbitError
from ambit._interpreter import Splitter, parse_reply
from harness.sdk import SHELL_AND_PYTHON
from harness.waiting import wait_until

pytestmark = pytest.mark.modes("rootless")


def test_state_values_and_exceptions(job):
    with job.sandbox() as box:
        box.files.write("token.py", "raise SystemExit(3)")
        box.files.write("mine.py", "word = 'mine'")
        assert box.run_code("\ufeffimport mine\r\nmine.word\r\n").value == "'mine'"
        box.files.remove("token.py")
        assert box.run_code("import asyncio\nawait asyncio.sleep(0, 5)").value == "5"
        assert box.run_code("x = 6\ndef f():\n    return x / 0").value is None
        done = box.run_code("import os, sys\nprint(x, end='')\nos.system('echo a >&2')\n[x * 7]")
        assert (done.outcome, done.stdout, done.stderr, done.value) == ("ok", "6", "a\n", "[42]")
        done = box.run_code("print('before')\nf()")
        assert (done.outcome, done.status, done.stdout) == ("failed", 1, "before\n")
        assert (done.error.name, done.error.message) == ("ZeroDivisionError", "division by zero")
        assert "return x / 0" in done.error.traceback and "<string>" not in done.error.traceback
        for code, name in (("def", "SyntaxError"), ("input()", "EOFError"),
                           ("sys.exit(3)", "SystemExit"), ("raise OSError('\\ud800')", "OSError")):
            error = box.run_code(code).error
            assert error.name == name and error.message.encode()
        assert box.run_code("import pickle; pickle.loads(pickle.dumps(f)) is f").value == "True"
        assert box.run_code("if os.fork(): os.wait()").ok
        assert box.run_code("print('x' * 100000); 'y' * 20000", max_output=10).value.count("y") \
            == 20000
        assert box.run_code("x").value == "6"
        box.reset_code()
        assert box.run_code("x").error.name == "NameError"


def test_a_timeout_keeps_the_state_unless_the_code_goes_on(job):
    with job.sandbox() as box:
        box.run_code("import os, signal, time; x = 1")
        done = box.run_code("while True: pass", timeout=0.1)
        assert (done.outcome, done.status, done.state_lost) == ("timeout", None, False)
        assert box.run_code("x").value == "1"
        box.run_code("signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])")
        done = box.run_code("time.sleep(600)", timeout=0.1)
        assert (done.outcome, done.state_lost) == ("timeout", True)
        done = box.run_code("import os; print('last', end=''); os._exit(9)")
        assert (done.status, done.stdout, done.state_lost) == (9, "last", True)
        assert box.run_code("'x' in dir()").value == "False"


def test_code_that_no_interpreter_got_is_not_a_success(job):
    with job.sandbox() as box:
        pid = box.run_code("import os, signal; signal.signal(signal.SIGTERM, lambda *_: "
                           "os._exit(0)); os.getpid()").value
        box.run(["kill", pid])
        wait_until(lambda: not box.run(["test", "-e", f"/proc/{pid}"]).ok, "it has ended")
        done = box.run_code("print('ran')")
        assert (done.outcome, done.stdout, done.state_lost) == ("failed", "", True)
        assert "did not run" in done.messages[-1]
        done = box.run_code("import os; os._exit(0)")
        assert (done.outcome, done.state_lost, done.messages) == ("ok", True, ())


def test_code_and_callbacks_that_get_in_the_way(job):
    with job.sandbox() as box:
        done = box.run_code("import os; os.set_blocking(1, False); 'é' * 60000")
        assert (len(done.value), done.state_lost) == (60002, False)
        with pytest.raises(AmbitError, match="callback"):
            box.run_code("print()", on_stdout=lambda text: box.run_code("1"))
        assert box.run_code("1").ok


def test_a_refusal_belongs_to_the_call_that_met_it(job):
    with job.sandbox() as box:
        for _ in range(2):
            done = box.run_code("import subprocess; subprocess.run(['curl'])")
            assert (done.outcome, done.refusals[0].rule) == ("refused", "run curl")
            assert box.run_code("1 / 0").outcome == "failed"
        box.run(["curl"])
        assert box.run_code("1 / 0").outcome == "failed"
    with job.sandbox("use std/base, std/shell") as box:
        done = box.run_code("1")
        assert (done.outcome, done.refusals[0].rule) == ("refused", "run python3")


@pytest.mark.usefixtures("delegated")
def test_running_out_of_memory_costs_the_variables_but_not_the_files(job):
    with job.sandbox(SHELL_AND_PYTHON + "limit memory 64MiB kill-largest") as box:
        done = box.run_code("with open('/tmp/a', 'w') as f: f.write('kept')\nb'x' * (1 << 30)")
        assert (done.outcome, done.limit, done.state_lost) == ("limit", "memory", True)
        assert box.run_code("open('/tmp/a').read()").value == "'kept'"


def test_frames_are_found_however_the_stream_is_cut():
    generator, marker = random.Random(1), b"\0abc"
    for _ in range(500):
        texts = [bytes(generator.choices(b"\0ab", k=generator.randrange(9))) for _ in range(3)]
        stream = texts[0] + marker + b"\0\2hi" + texts[1] + marker + b"\0\0" + texts[2]
        seen = []
        splitter = Splitter(marker, seen.append, b"")
        while stream:
            size = generator.randint(1, 7)
            splitter.write(stream[:size])
            stream = stream[size:]
        assert (b"".join(seen), splitter.reply, splitter.done, splitter.pending) == (
            texts[0] + texts[1], b"hi", True, texts[2])


def test_a_flood_after_the_last_frame_is_not_hoarded():
    seen = []
    splitter = Splitter(b"\0abc", seen.append, b"\0abc\0\0")
    for _ in range(100):
        splitter.write(b"x" * 65536)
        assert len(splitter.pending) < 200_000
    assert len(b"".join(seen) + splitter.pending) == 100 * 65536


@pytest.mark.parametrize("reply", [
    b"", b"[]", b"\xff", b"[" * 100000, b'{"value": 1}', b'{"value": 0}', b'{"error": ["a"]}',
    b'{"error": [1, 2, 3]}', b'{"images": [5]}', b'{"images": 5}'], ids=lambda reply: reply[:20])
def test_a_forged_reply_is_an_error_of_the_call(reply):
    assert parse_reply(reply)["error"].name == "ReplyError"
