"""`protect ... best-effort`: what appears during a run is renamed afterwards."""

import os
import signal
import subprocess
import sys
import time

import pytest

from harness.checks import PYTHON, SHELL, WORKSPACE, assert_ends, assert_prints

from .test_git import Repository, host
from .test_host_changes import Run, save

PROTECTIONS = "protect $workspace/**/*.hook, $workspace/.ide/tasks best-effort\n"
RULES = SHELL + WORKSPACE + PROTECTIONS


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


def test_another_letter_case_is_another_name(ambit):
    """tests/kernels/test_letter_case.py has the directories in which it is not."""
    result = ambit.sh(RULES, "mkdir .ide .IDE && touch .ide/TASKS .ide/taſks .IDE/tasks")
    assert (result.returncode, result.stderr) == (0, "")
    assert tree(ambit.workspace) == [".IDE", ".IDE/tasks", ".ide", ".ide/TASKS", ".ide/taſks"]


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


NEST = """
    import os, sys
    for _ in range(int(sys.argv[1])):
        os.makedirs(sys.argv[2], exist_ok=True)
        os.chdir(sys.argv[2])
"""


@pytest.mark.parametrize("depth, name", [(18, "d" * 250), (300, "d")], ids=["long", "deep"])
def test_neither_depth_nor_length_stops_the_search(ambit, depth, name):
    rules = RULES + PYTHON + "hide $workspace/**/.env"
    few_files = {"wrapper": ["prlimit", "--nofile=100"]}
    result = ambit.python(rules, NEST + "    open('a.hook', 'w'); open('.env', 'w')", depth, name,
                          **few_files)
    assert_ends(result, 0, "a.hook.quarantined")
    assert len(result.stderr) < 2500
    look = "    print(sorted(os.listdir()), os.access('.env', os.R_OK))"
    assert_prints(ambit.python(rules, NEST + look, depth, name, **few_files),
                  "['.env', 'a.hook.quarantined'] False\n")


def test_a_hosts_replacement_stays_and_the_workloads_does_not(ambit):
    kept, removed = (ambit.file(ambit.workspace / name) for name in ("a.hook", ".ide/tasks"))
    run = Run(ambit, WORKSPACE + PROTECTIONS)
    save(ambit, kept)
    removed.unlink()
    run.await_cover(kept)
    time.sleep(0.6)  # Rootless, a file that follows sooner is taken for the rest of a save.
    assert run.can("echo own > .ide/tasks")
    assert_ends(run.end(), 0, "tasks.quarantined")
    assert tree(ambit.workspace) == [".ide", ".ide/tasks.quarantined", "a.hook"]


def test_what_the_host_has_moved_stays(ambit):
    ambit.file(ambit.workspace / "old/a.hook")
    ambit.file(ambit.workspace / "old/b.hook/c.hook")
    run = Run(ambit, WORKSPACE + PROTECTIONS)
    (ambit.workspace / "old").rename(ambit.workspace / "new")
    run.await_watcher()
    save(ambit, ambit.workspace / "new/a.hook")
    run.await_cover(ambit.workspace / "new/a.hook")
    assert not run.can("echo > new/a.hook") and run.can("touch new/own.hook")
    assert_ends(run.end(), 0, "own.hook.quarantined")
    assert tree(ambit.workspace / "new") == ["a.hook", "b.hook", "b.hook/c.hook",
                                             "own.hook.quarantined"]


@pytest.mark.modes("root", "sudo")
def test_with_privilege_the_hosts_new_files_are_protected_and_stay(ambit):
    run = Run(ambit, WORKSPACE + PROTECTIONS)
    for path in ("a.hook", "b.hook/file"):
        ambit.file(ambit.workspace / path)
        run.await_cover(ambit.workspace / path.split("/")[0])
    ambit.file(ambit.workspace / "plain")
    assert not run.can("echo > a.hook") and not run.can("touch b.hook/own")
    assert run.can("mv plain moved.hook")
    assert_ends(run.end(), 0, "moved.hook.quarantined")
    assert tree(ambit.workspace) == ["a.hook", "b.hook", "b.hook/file", "moved.hook.quarantined"]


def test_another_users_file_stays_unless_the_workload_could_have_chosen_it(ambit):
    def as_other(path, mode):
        code = f"import os; os.umask(0); os.close(os.open('{path}', os.O_CREAT, {mode}))"
        subprocess.run([sys.executable, "-c", code], cwd=deep, user=4321, check=True)

    deep = ambit.directory(ambit.workspace / "deep")
    deep.chmod(0o777)
    run = Run(ambit, WORKSPACE + PROTECTIONS)
    time.sleep(0.02)  # Files have a coarse clock.
    for name, mode in (("theirs.hook", 0o644), ("open.hook", 0o666), ("plain", 0o644)):
        as_other(name, mode)
    time.sleep(0.02)
    assert run.can("mv deep/plain deep/moved.hook")
    assert run.end().returncode == 0
    assert tree(deep) == ["moved.hook.quarantined", "open.hook.quarantined", "theirs.hook"]


@pytest.mark.needs("git")
@pytest.mark.parametrize("linked", [False, True], ids=["checkout", "worktree"])
def test_a_sparse_index_stays_unless_it_is_changed(ambit, linked):
    repository = Repository(ambit, linked)
    host(ambit, """set -e; mkdir a xgit; touch a/1 xgit/2; git add .; git commit -qm second
                   git sparse-checkout set --cone --sparse-index a""")
    result = repository.inside("true")
    assert (result.returncode, result.stderr) == (0, "")
    assert host(ambit, "git ls-files --sparse") == "a/1\nfile\nxgit/\n"
    forge = 'sed -i s,xgit/,.git/, "$(git rev-parse --git-dir)/index"'
    assert_ends(repository.inside(forge), 0, "index.quarantined")
