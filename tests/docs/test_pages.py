"""Each page's commands and policies do what the page says."""

import re
from pathlib import Path

import pytest

from . import vocabulary
from .pages import MAN_PAGES, PAGES, Block, blocks, man_examples
from .stage import HERE, perform
from .steps import Step, steps_of

pytestmark = [pytest.mark.modes("rootless"), pytest.mark.usefixtures("delegated")]


def page_steps(page):
    found = blocks(page) if page in PAGES else man_examples(page)
    return [step for block in found for step in steps_of(block)]


def setup_steps(name):
    setup = HERE / "setup" / f"{name}.sh"
    return [Step(setup.name, "set -e\n" + setup.read_text())] if setup.exists() else []


def faults(ambit, steps):
    outcomes = perform(ambit, steps)
    found = [
        f"{step.place}: status {status}, where the page has {step.status}\n{step.script}"
        f"--- printed\n{output}--- the page has\n{step.output or ''}"
        for step, (status, output) in zip(steps, outcomes)
        if status != step.status or not step.accepts(output)
    ]
    return found + [f"{step.place}: not reached" for step in steps[len(outcomes):][:1]]


@pytest.mark.parametrize("page", [page for page in PAGES + MAN_PAGES if page_steps(page)])
def test_the_page_runs(ambit, page):
    if found := faults(ambit, setup_steps(Path(page).stem) + page_steps(page)):
        pytest.fail("\n".join(found), pytrace=False)


def test_each_help_has_an_example_that_works(ambit):
    steps = setup_steps("help")
    for line in vocabulary.PROGRAM_LINES:
        examples = re.search(r"^Examples?:(.+)", vocabulary.help_of(line), re.M | re.S)
        assert examples and line in examples[1], line
        fresh = "rm agent.ambit\n" if line == "ambit init" else "git checkout -q agent.ambit\n"
        steps.append(Step(line, f"set -e\n{fresh}{examples[1]}"))
    if found := faults(ambit, steps):
        pytest.fail("\n".join(found), pytrace=False)


def test_a_false_claim_is_caught(ambit):
    claims = [
        ("console", "$ echo one; echo two; echo three\no...e\n...\n"),
        ("console", "$ echo one\ntwo\n"),
        ("console", "$ echo one; echo two\none\n"),
        ("console", "$ false\n"),
        ("console", "$ true   # status 1\n"),
        ("sh", "false\ntrue\n"),
        ("sh", "true\n"),
    ]
    steps = [step for number, (kind, text) in enumerate(claims)
             for step in steps_of(Block(str(number), kind, None, None, text))]
    assert [fault.split(":")[0] for fault in faults(ambit, steps)] == list("123456")


@pytest.mark.parametrize("rules", ["limit memroy 1GiB\n", "expect allow read /etc/shadow\n"])
def test_a_wrong_policy_is_caught(ambit, rules):
    assert faults(ambit, list(steps_of(Block("here", "ambit", None, None, rules))))
