"""The host changes a hidden or protected path during a run."""

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends, assert_prints

READABLE = "param workspace default cwd\nread $workspace\n"


def waiting(ambit, rules, before="true", after="true"):
    process = ambit.start(SHELL + rules, "sh", "-c", f"{before}; echo ready; read line; {after}")
    assert process.read_line() == "ready"
    return process


def replace(ambit, path):
    ambit.file(ambit.workspace / "replacement", "new secret").rename(path)


def assert_run_ends(process, path):
    process.wait(timeout=60)
    assert_ends(process.finish(), 125, path, "ended")


@pytest.mark.parametrize("rules", [WORKSPACE + "hide", WORKSPACE + "protect", READABLE + "hide"])
def test_replacing_the_file_ends_the_run(ambit, rules):
    file = ambit.file(ambit.workspace / "sub/file")
    process = waiting(ambit, f"{rules} $workspace/sub/file")
    replace(ambit, file)
    assert_run_ends(process, file)


def test_replacing_a_parent_ends_the_run(ambit):
    file = ambit.file(ambit.workspace / "sub/file")
    ambit.file(ambit.outside / "sub/file")
    process = waiting(ambit, WORKSPACE + "hide $workspace/sub/file")
    file.parent.rename(ambit.workspace / "old")
    (ambit.outside / "sub").rename(file.parent)
    assert_run_ends(process, file)


def test_replacing_a_link_to_a_hidden_file_ends_the_run(ambit):
    link = ambit.workspace / ".env"
    link.symlink_to(ambit.file(ambit.workspace / "real"))
    process = waiting(ambit, READABLE + "hide $workspace/.env")
    replace(ambit, link)
    assert_run_ends(process, link)


def test_locking_the_parent_does_not_conceal_a_replacement(ambit):
    file = ambit.file(ambit.workspace / "sub/file")
    process = waiting(ambit, WORKSPACE + "hide $workspace/sub/file", before="chmod 0 sub")
    replace(ambit, file)
    process.wait(timeout=60)
    assert_ends(process.finish(), 125, file.parent)


def test_creating_a_hidden_file_in_a_readable_tree_ends_the_run(ambit):
    process = waiting(ambit, READABLE + "hide $workspace/sub/file")
    assert_run_ends(process, ambit.file(ambit.workspace / "sub/file"))


def test_other_changes_leave_the_run_and_its_covers_alone(ambit):
    hidden, kept, gone, other = (ambit.file(ambit.workspace / name) for name in "abcd")
    rules = WORKSPACE + "hide $workspace/a, $workspace/c\nprotect $workspace/b"
    process = waiting(ambit, rules, after="cat a b d; echo > b || echo ' kept'")
    hidden.write_text("secret")
    kept.write_text("edited, ")
    gone.unlink()
    replace(ambit, other)
    assert_prints(process.finish("\n"), "edited, new secret kept\n")
