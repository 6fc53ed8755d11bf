"""Each page's commands and policies do what the page says."""

from pathlib import Path

import pytest

from .pages import PAGES, Block, blocks
from .stage import HERE, perform
from .steps import Step, steps_of

pytestmark = [pytest.mark.modes("rootless"), pytest.mark.usefixtures("delegated")]


def page_steps(page):
    return [step for block in blocks(page) for step in steps_of(block)]


def faults(ambit, steps):
    outcomes = perform(ambit, steps)
    found = [
        f"{step.place}: status {status}, where the page has {step.status}\n{step.script}"
        f"--- printed\n{output}--- the page has\n{step.output or ''}"
        for step, (status, output) in zip(steps, outcomes)
        if status != step.status or not step.accepts(output)
    ]
    return found + [f"{step.place}: not reached" for step in steps[len(outcomes):][:1]]


@pytest.mark.parametrize("page", [page for page in PAGES if page_steps(page)])
def test_the_page_runs(ambit, page):
    setup = HERE / "setup" / f"{Path(page).stem}.sh"
    first = [Step(setup.name, "set -e\n" + setup.read_text())] if setup.exists() else []
    if found := faults(ambit, first + page_steps(page)):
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
