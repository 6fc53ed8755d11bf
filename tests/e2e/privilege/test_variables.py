"""The clean-up and the git service keep only the variables that give a parameter its value."""

from pathlib import Path

from e2e.checkout.support import Checkout, with_fuse
from harness.checks import SHELL, assert_ends, assert_prints
from harness.needs import need

RULES = SHELL + "param workspace default env:JOB\nwrite $workspace\n"


def test_a_workspace_from_a_variable_is_cleaned_up(ambit):
    rules = RULES + "protect $workspace/**/*.hook best-effort\n"
    result = ambit.sh(rules, "touch a.hook b", env={"JOB": ambit.workspace})
    assert_ends(result, 0, "a.hook.quarantined")
    assert sorted(path.name for path in ambit.workspace.iterdir()) == ["a.hook.quarantined", "b"]


def variables_of_children(parent):
    found = {}
    for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
        entries = Path(f"/proc/{child}/environ").read_bytes().split(b"\0")
        found[Path(f"/proc/{child}/comm").read_text().strip()] = [e for e in entries if e]
    return found


@with_fuse
def test_a_checkout_from_a_variable_is_served_without_the_other_variables(ambit):
    need("git", "fuse")
    checkout = Checkout(ambit)
    checkout.rules = RULES + "use std/checkout\n"
    process = checkout.start("git tag v1; echo ready; read line",
                             env={"JOB": ambit.workspace, "JOB_TOKEN": "made-up", "JO": "short"})
    variables = variables_of_children(process.supervisor())
    assert_prints(process.finish("\n"), "")
    assert checkout.host("git tag") == "v1\n"
    for service in ("ambit-git", "ambit-cleanup"):
        assert variables[service] == [f"JOB={ambit.workspace}".encode()]
