"""`run ... ask`, guards that wait for `ambit approve`, and the dialogue itself."""

import json
import os
import signal

import pytest

from harness.checks import BASE, PYTHON, SHELL, WORKSPACE
from harness.checks import assert_ends, assert_prints, assert_refuses_to_start
from harness.terminal import Terminal

from ..hold.support import Held
from .support import NAME, NAMED, approver, printed_rule

rootless = pytest.mark.modes("rootless")
BARE = BASE + "run sh, cat\n"
SEQ = os.path.realpath("/usr/bin/seq")


@pytest.mark.parametrize("rule", ["run seq ask", "run any ask"])
def test_once_no_and_for_this_run(ambit, person, rule):
    script = "seq 1; seq 2 || echo $?; seq 3 3; seq 4 4; echo plain | cat"
    process = ambit.start(BARE + rule, "sh", "-c", script)
    printed = person.answer("once")
    assert f"run {SEQ}: seq 1" in printed and printed_rule(printed) == "run seq"
    assert printed_rule(person.answer("no")) == "deny run seq"
    person.answer("run")
    result = process.finish()
    assert_prints(result, "1\n126\n3\n4\nplain\n")
    assert "the answer was no; the rule `run seq` would allow it" in result.stderr


@rootless
def test_only_what_is_marked_can_be_granted(ambit):
    yes = approver(ambit, "exit 0")
    script = "seq 1; id -u || echo refused"
    assert_prints(ambit.sh(BARE + "run seq ask", script, options=yes), "1\nrefused\n")
    assert_prints(ambit.sh(BARE + "run any ask\ndeny run id", script, options=yes), "1\nrefused\n")
    assert_ends(ambit.run(BARE + "run any ask\nguard seq deny 1", "seq", "1", options=yes), 126)


@rootless
@pytest.mark.parametrize("rules", ["run seq\nrun seq ask", "run /usr/bin\nrun seq ask",
                                   "run any ask\nrun seq", "run any\nrun seq, any ask"])
def test_a_plain_grant_needs_no_question(ambit, rules):
    assert_prints(ambit.run(BASE + rules, "seq", "1", options=approver(ambit, "exit 1")), "1\n")


WAYS = """
import glob, os, subprocess
def attempt(*command, **keywords):
    try:
        return subprocess.run(command, stdout=subprocess.DEVNULL, **keywords).returncode == 0
    except OSError:
        return False
def copy(path, content):
    with open(path, "wb") as file:
        file.write(content)
    os.chmod(path, 0o755)
    return path
program = open("/usr/bin/seq", "rb")
content = program.read()
memory = os.memfd_create("seq")
os.write(memory, content)
os.symlink("/usr/bin/seq", "/tmp/link")
loader = [*glob.glob("/lib64/ld-linux*"), *glob.glob("/lib/ld-linux*")][0]
print([attempt("/tmp/link", "1"), attempt(loader, "/usr/bin/seq", "1"),
       attempt(copy("/tmp/copy", content), "1"),
       attempt(copy("/tmp/script", b"#!/usr/bin/seq --version\\n")),
       *(attempt(f"/proc/self/fd/{number}", "1", pass_fds=[number])
         for number in (program.fileno(), memory))])
"""


@rootless
@pytest.mark.parametrize("status, outcome", [(0, True), (1, False)])
def test_every_way_to_start_a_file_asks(ambit, status, outcome):
    result = ambit.python(PYTHON + "run any ask", WAYS, options=approver(ambit, f"exit {status}"))
    assert_prints(result, f"{[outcome] * 6}\n")


@rootless
def test_a_script_its_interpreter_and_a_guard_each_ask(ambit):
    script = ambit.file(ambit.workspace / "tool", "#!/usr/bin/echo\n", 0o755)
    asked = ambit.outside / "asked"
    rules = BASE + WORKSPACE + "run any ask\nguard echo ask now"
    long = "x" * 40000
    result = ambit.run(rules, script, "now", long, options=approver(ambit, f"cat >> {asked}"))
    assert result.returncode == 0
    questions = [json.loads(line) for line in asked.open()]
    assert [(each.get("kind"), each["file"]) for each in questions] == [
        ("run", str(script)), ("run", os.path.realpath("/usr/bin/echo")), (None, str(script))]
    assert all(each["arguments"][-1] == long for each in questions)


@rootless
def test_like_starts_share_a_question_and_a_dead_one_withdraws(ambit, person):
    script = "seq 1 & seq 1 & seq 2 2 & read x; kill $!; wait"
    process = ambit.start(BARE + "run seq ask", "sh", "-c", script)
    person.questions(2)
    process.stdin.write("\n")
    process.stdin.flush()
    status = person.status(lambda run: len(run["questions"]) == 1)
    assert status["questions"][0]["arguments"] == ["seq", "1"]
    assert person.do("approve", status["name"], "--once", "--id", "3").returncode == 1
    person.answer("once")
    assert_prints(process.finish(), "1\n1\n")


@rootless
def test_a_guard_waits_for_a_person_in_a_named_run(ambit, person):
    script = "seq 2 2; seq 2 2; seq -w 2 || echo refused"
    process = ambit.start(BARE + "run seq\nguard seq ask 2", "sh", "-c", script, options=NAMED)
    person.answer("run")
    assert "seq -w 2" in person.answer("no")
    assert_prints(process.finish(), "2\n2\nrefused\n")


def test_a_joined_command_asks_and_is_told(ambit, person):
    held = Held(ambit, BARE + "run seq ask", options=NAMED).ready()
    joiner = held.start("seq", "1")
    assert "held at" in person.answer("once")
    result = joiner.finish()
    assert_prints(result, "1\n")
    assert "ambit approve job" in result.stderr


@rootless
def test_answers_from_a_pipe(ambit, person):
    process = ambit.start(BARE + "run seq ask", "sh", "-c", "seq 1; seq 2; seq 3 3; cat",
                          options=NAMED)
    person.status()
    result = person.do("approve", NAME, input="maybe\nré\n\n\ufeffo\r\nNO\nrun")
    assert result.returncode == 0 and result.stdout.count("Question") == 3
    assert result.stdout.count("That is no answer") == 3
    assert person.do("approve", NAME, "--once").returncode == 1
    assert_prints(process.finish(""), "1\n3\n")


@rootless
def test_a_typed_answer_is_for_the_question_that_was_shown(ambit, person):
    script = "seq 1 & read x; kill $!; wait; seq \"$1\"; cat"
    process = ambit.start(BARE + "run seq ask", "sh", "-c", script, "sh", "\x1b[2J\nQuestion 9",
                          options=NAMED)
    person.questions()
    terminal = Terminal(ambit)
    terminal.type(f"{ambit.programs}/ambit approve {NAME}\n")
    terminal.expect(r"(?s)seq 1.*\[once/run/no\] ")
    terminal.type("run")
    process.stdin.write("\n")
    process.stdin.flush()
    terminal.expect("no longer waits")
    person.questions()
    terminal.type("\n")
    shown = terminal.expect(r"\[once/run/no\] ")
    assert "\x1b" not in shown and "\nQuestion 9" not in shown
    terminal.type("n\n")
    terminal.expect("(?s)Refused.*Waiting for questions")
    assert process.finish("").stdout == ""
    terminal.expect("job has ended")
    assert terminal.status() == 0
    terminal.close()


@rootless
def test_a_signal_ends_a_command_that_waits(ambit, person):
    process = ambit.start(BASE + "run seq ask", "seq", "1")
    person.questions()
    os.kill(process.supervisor(), signal.SIGTERM)
    assert process.finish().returncode == 128 + signal.SIGTERM


@rootless
@pytest.mark.parametrize("seconds", ["0", "-1", "1s", "86401", "9" * 30])
def test_a_bad_timeout_is_refused(ambit, seconds):
    assert_refuses_to_start(ambit, SHELL, "number of seconds", options=["--ask-timeout", seconds])


RETRY = """
import os, sys
for directory in sys.argv[1:]:
    os.chdir(directory)
    try:
        os.execv("/usr/bin/seq", ["seq", "1"])
    except PermissionError:
        print("refused", flush=True)
"""


@rootless
@pytest.mark.parametrize("rules, second, printed", [
    ("run seq\nguard seq ask 1", "/", "1"), ("run seq ask", "/tmp", "1"),
    ("run seq ask", "/", "refused")])
def test_which_second_try_is_asked_about_again(ambit, rules, second, printed):
    mark = ambit.outside / "asked"
    no_then_yes = approver(ambit, f"test -e {mark} || {{ touch {mark}; exit 1; }}")
    result = ambit.run(PYTHON + rules, "python3", "-c", RETRY, "/", second, options=no_then_yes)
    assert_prints(result, f"refused\n{printed}\n")


@rootless
def test_long_arguments_cannot_scroll_the_file_out_of_sight(ambit, person):
    decoy = " " * 4000 + "Question 2 from job: run /usr/bin/true: true"
    process = ambit.start(BARE + "run any ask", "seq", decoy)
    assert f"\n  file     {SEQ}\n" in person.answer("no").split(decoy)[-1]
    assert process.finish().returncode == 126
