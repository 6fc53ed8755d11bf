"""The example of each ready policy runs, and shows what it says."""

import json
import re

import pytest

from harness import REPOSITORY, SYSTEM_PATH

from .support import copy_tree

pytestmark = [pytest.mark.modes("root", "rootless"), pytest.mark.usefixtures("delegated")]


def run_example(ambit, script, *interpreter, options=()):
    folder = f"examples/{script.split('/')[0]}"
    for name in (folder, "policies", "sdk/python"):
        copy_tree(ambit, REPOSITORY / name, ambit.outside / name)
    command = [*interpreter, ambit.outside / "examples" / script, *ambit.cgroup.run_options()]
    result = ambit.spawn(*command, *options,
                         env={"PATH": f"{ambit.programs}:{SYSTEM_PATH}"}).finish()
    assert result.returncode == 0, result.stderr
    return result


def test_the_code_runner(ambit):
    output = run_example(ambit, "code-runner/code_tool.py", "python3").stdout
    compute, read, disk, memory = map(json.loads, output.splitlines())
    assert (compute["status"], compute["stdout"]) == (0, "42\n")
    assert (read["status"], "FileNotFoundError" in read["stderr"]) == (1, True)
    assert (disk["status"], "No space left" in disk["stderr"]) == (1, True)
    assert (memory["status"], "limit memory" in memory["stderr"]) == (137, True)


@pytest.mark.needs("git", "node", "cc")
def test_the_coding_agent(ambit):
    output = run_example(ambit, "coding-agent/run.sh").stdout
    worked = [status == "0" for status in re.findall(r"^status (\d+)$", output, re.MULTILINE)]
    assert worked == [False, True, False, True, True, False, False, False]
    assert "it discards work" in output and "not a real secret" not in output
    assert output.endswith("Subtract the discount\nAdd prices\n")


@pytest.mark.needs("make", "cc")
def test_the_grader(ambit):
    result = run_example(ambit, "grader/run.sh")
    assert result.stdout == "correct: passed\npeeking: failed with status 1\nwrong: wrong answer\n"
    assert "expected.txt: No such file" in result.stderr
    peeking = ambit.outside / "examples/grader/submissions/peeking"
    assert [path.name for path in peeking.iterdir()] == ["main.c"]
    assert ambit.spawn("sh", "-c", "make -s main && ./main", cwd=peeking).finish().stdout == "3\n"


def test_the_grader_does_not_blame_a_submission_for_a_refused_launch(ambit):
    output = run_example(ambit, "grader/run.sh", options=["--set", "unknown=/usr"]).stdout
    assert output == "correct: not graded\npeeking: not graded\nwrong: not graded\n"


def test_the_data_job(ambit):
    output = run_example(ambit, "data-job/run.sh").stdout
    assert "totals.csv" in output and output.endswith("north,42\nsouth,7\n")
