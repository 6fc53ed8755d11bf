"""`protect ... best-effort`: what appears during a run is renamed afterwards."""

import os
import signal

import pytest

from harness.checks import PYTHON, SHELL, WORKSPACE, assert_ends, assert_prints

RULES = SHELL + WORKSPACE + "protect $workspace/**/*.hook, $workspace/.ide/tasks best-effort\n"


def tree(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


def test_what_exists_is_protected_and_what_appears_is_renamed(ambit):
    old = ambit.file(ambit.workspace / "old.hook", "original")
    script = "echo > old.hook; mkdir a .ide; echo text > a/new.hook; touch .ide/tasks .ide/other"
    result = ambit.sh(RULES, script + "; exit 7")
    assert_ends(result, 7, "a/new.hook", "tasks.quarantined", "protect $workspace/**/*.hook")
    assert tree(ambit.workspace) == [".ide", ".ide/other", ".ide/tasks.quarantined", "a",
                                     "a/new.hook.quarantined", "old.hook"]
    assert old.read_text() == "original"
    assert (ambit.workspace / "a/new.hook.quarantined").read_text() == "text\n"


def test_a_clean_run_says_nothing(ambit):
    result = ambit.sh(RULES, "mkdir .ide && touch file")
    assert (result.returncode, result.stderr, tree(ambit.workspace)) == (0, "", [".ide", "file"])


def test_after_the_time_limit(ambit):
    process = ambit.start(RULES + "limit time 1s", "sh", "-c", "touch a.hook; sleep 60")
    assert_ends(process.finish(), 124, "a.hook.quarantined")
    assert tree(ambit.workspace) == ["a.hook.quarantined"]


@pytest.mark.parametrize("whole_group", [False, True])
def test_after_the_launcher_is_killed(ambit, whole_group):
    process = ambit.start(RULES, "sh", "-c", "touch a.hook b.hook; echo ready; sleep 60")
    process.read_line()
    supervisor = process.supervisor()
    os.kill(-os.getpgid(supervisor) if whole_group else supervisor, signal.SIGKILL)
    process.finish()
    assert tree(ambit.workspace) == ["a.hook.quarantined", "b.hook.quarantined"]


def test_when_nobody_reads_the_report(ambit):
    reader, writer = os.pipe()
    os.close(reader)
    ambit.sh(RULES, "touch a.hook b.hook", stderr=writer)
    os.close(writer)
    assert tree(ambit.workspace) == ["a.hook.quarantined", "b.hook.quarantined"]


def test_locked_directories_are_searched_and_stay_locked(ambit):
    script = "mkdir -p a/b; touch a/b/c.hook; chmod 500 a/b; chmod 0 a ."
    assert_prints(ambit.sh(RULES, script), "")
    assert tree(ambit.workspace) == ["a", "a/b", "a/b/c.hook.quarantined"]
    modes = [(ambit.workspace / name).stat().st_mode & 0o777 for name in (".", "a", "a/b")]
    assert modes == [0, 0, 0o500]


def test_taken_and_long_names_lose_nothing(ambit):
    script = """echo 1 > a.hook; echo 2 > a.hook.quarantined; ln -s nowhere a.hook.2.quarantined
                echo 3 > "$1"1.hook; echo 4 > "$1"2.hook"""
    assert_prints(ambit.sh(RULES, script, "n" * 249), "")
    files = {file.read_text(): file.name for file in ambit.workspace.iterdir() if file.exists()}
    assert (files["1\n"], files["2\n"]) == ("a.hook.3.quarantined", "a.hook.quarantined")
    assert files["3\n"].endswith(".quarantined") and files["4\n"].endswith(".quarantined")


def test_what_lies_inside_a_match_is_quarantined_too(ambit):
    assert_prints(ambit.sh(RULES, "mkdir a.hook; touch a.hook/b.hook"), "")
    assert tree(ambit.workspace) == ["a.hook.quarantined", "a.hook.quarantined/b.hook.quarantined"]


def test_a_link_in_place_of_a_parent_is_renamed_and_never_followed(ambit):
    ambit.file(ambit.outside / "tasks")
    ambit.file(ambit.outside / "a.hook")
    assert_prints(ambit.sh(RULES, 'ln -s "$1" .ide; ln -s "$1" other', ambit.outside), "")
    assert sorted(os.listdir(ambit.workspace)) == [".ide.quarantined", "other"]
    assert tree(ambit.outside) == ["a.hook", "tasks"]


def test_a_replaced_inner_tree_does_not_lead_the_search_outside(ambit):
    ambit.directory(ambit.workspace / "a/b")
    ambit.file(ambit.outside / "b/file")
    rules = SHELL + WORKSPACE + "write $workspace/a/b\nprotect $workspace/a/b/file best-effort"
    assert_prints(ambit.sh(rules, 'rm -r a; ln -s "$1" a', ambit.outside), "")
    assert os.listdir(ambit.workspace) == ["a.quarantined"]
    assert tree(ambit.outside) == ["b", "b/file"]


def test_the_target_of_a_dangling_link_is_taken_literally(ambit):
    (ambit.workspace / "hook").symlink_to("s*")
    rules = SHELL + WORKSPACE + "protect $workspace/hook best-effort"
    assert_prints(ambit.sh(rules, "touch 's*' source"), "")
    assert sorted(os.listdir(ambit.workspace)) == ["hook", "s*.quarantined", "source"]


def test_an_at_sign_stands_for_every_link(ambit):
    ambit.file(ambit.workspace / "a/state/file")
    (ambit.workspace / "a/state/old").symlink_to("file")
    script = "cd a; ln -s x free; cd state; rm old; echo > file; mkdir b; ln -s /x b/c.quarantined"
    result = ambit.sh(SHELL + WORKSPACE + "protect $workspace/**/state/@ best-effort", script)
    assert_ends(result, 0, "b/c.quarantined appeared", "led to /x")
    assert sorted(os.listdir(ambit.workspace / "a")) == ["free", "state"]
    assert tree(ambit.workspace / "a/state") == ["b", "file", "old"]
    assert (ambit.workspace / "a/state/file").read_text() == "\n"


def test_a_name_is_reported_as_text(ambit):
    result = ambit.sh(RULES, 'touch "$1"', "\x1b[2J\n.hook")
    assert "quarantined" in result.stderr
    assert "\x1b" not in result.stderr and result.stderr.count("\n") == 1


def test_a_tree_too_deep_to_search_fails_the_run(ambit):
    code = """
        import os
        open("a.hook", "w")
        for _ in range(20):
            os.mkdir("d" * 250)
            os.chdir("d" * 250)
    """
    assert_ends(ambit.python(RULES + PYTHON, code), 125, "cannot search", "a.hook.quarantined")
