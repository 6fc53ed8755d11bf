"""The host and several runs work in one checkout, and none harms another."""

import os
import signal

import pytest

from e2e.checkout.support import FALLBACK, RULES, Checkout, in_one_mode, with_fuse, without_fuse
from harness.checks import assert_ends, assert_prints
from harness.waiting import wait_until

HIDE = "hide $workspace/**/.env\n"
CONFLICT = """
    echo 2 > file; git commit -qam ours; git switch -qc topic HEAD~; echo 3 > file
    git commit -qam theirs; fails git rebase main > /dev/null 2>&1
"""


@with_fuse
def test_the_host_changes_branches_and_settings(checkout):
    checkout.add_remote()
    checkout.host("git push -q origin main:remote; git branch -t old origin/main; echo s > .env")
    process = checkout.start("""
        echo ready; read line; git rev-parse --abbrev-ref renamed@{upstream}; git config core.pager
        fails git config core.pager less; fails cat .env; git commit -q --allow-empty -m inside
    """, rules=HIDE)
    checkout.host("""git branch -D old; git checkout -q remote; git branch -m renamed
                     git push -qu origin renamed; git config core.pager cat; git gc -q""")
    assert_prints(process.finish("\n"), "origin/renamed\ncat\n")


@with_fuse
def test_hidden_files_stay_hidden_while_the_host_edits(checkout):
    checkout.host("mkdir old; echo secret | tee .env old/.env")
    process = checkout.start("""
        echo ready; read line
        for file in .env new/.env; do while [ -r $file ]; do sleep 0.01; done; fails cat $file; done
        git commit -q --allow-empty -m inside
    """, rules=HIDE)
    checkout.host("echo saved > .new; mv .new .env; mv old new; sed -i s/secret/edited/ new/.env")
    assert_prints(process.finish("\n"), "")


@with_fuse
def test_launches_start_in_a_deep_tree_in_which_hidden_files_come_and_go(checkout):
    nest = "for level in $(seq 18); do mkdir $1; cd -P $1; done; git init -q || true"
    assert checkout.inside(nest, "d" * 250, rules=HIDE).returncode == 0
    editor = checkout.ambit.spawn("sh", "-c", """
        for round in $(seq 3000); do echo s > .env; sleep 0.02; rm .env; done""")
    assert [checkout.inside("true", rules=HIDE).returncode for _ in range(10)] == [0] * 10
    editor.kill()


@with_fuse
def test_a_write_to_a_granted_file_that_the_host_has_replaced_is_not_lost(checkout):
    note = checkout.ambit.file(checkout.ambit.outside / "note", "old\n")
    process = checkout.start('echo ready; read line; echo inside >> "$1"', note,
                             rules=f"write {note}")
    checkout.host('echo new > "$1.tmp"; mv "$1.tmp" "$1"', note)
    assert process.finish("\n").returncode != 0 or "inside" in note.read_text()


@with_fuse
def test_a_sparse_index_is_untouched(checkout):
    checkout.host("""mkdir a b; touch a/1 b/2; git add .; git commit -qm more
                     git sparse-checkout set --sparse-index a""")
    index = (checkout.git / "index").read_bytes()
    assert checkout.inside("true").stderr == ""
    assert (checkout.git / "index").read_bytes() == index


@in_one_mode
def test_a_git_directory_that_the_host_makes_anew_is_read_only(checkout):
    process = checkout.start("""echo ready; read line; while [ -w .git ]; do sleep 0.01; done
                                git status -sb; fails touch .git/hooks/pre-commit""")
    checkout.host('git init -qb fresh "$1"; rm -rf .git; mv "$1/.git" .', checkout.ambit.outside)
    assert_prints(process.finish("\n"), "## No commits yet on fresh\n?? file\n")


@with_fuse
def test_the_hosts_new_worktrees_and_clones_are_untouched(checkout):
    checkout.host("git init -q nested; touch nested/.git/hooks/pre-commit")
    library = checkout.ambit.directory(checkout.ambit.outside / "other")
    process = checkout.start("echo ready; read line; git -C tree status -sb")
    checkout.host("""
        git worktree add -q tree; git worktree add -q "$1/../beside"; git clone -q . clone
        git clone -q . "$1"; git -C "$1" worktree add -q "$PWD/foreign"; mv nested moved
        git -C clone submodule -q add "$1" module; git -C clone submodule -q add "$1" .github/action
    """, library)
    result = process.finish("\n")
    assert (result.returncode, result.stdout, result.stderr) == (0, "## tree\n", "")
    assert not list(checkout.ambit.home.rglob("*.quarantined"))
    checkout.host("for tree in tree clone clone/module foreign; do git -C $tree log; done")


@with_fuse
def test_one_run_ends_while_another_is_in_a_rebase(checkout):
    first = checkout.start("echo ready; read line")
    second = checkout.start(CONFLICT + """
        echo stopped; read line; echo 4 > file; git add file
        GIT_EDITOR=true git rebase --continue >&2; git log --format=%s
    """)
    assert first.finish("\n").stderr == checkout.inside("true").stderr == ""
    assert_prints(second.finish("\n"), "theirs\nours\nfirst\n")


@in_one_mode
def test_a_file_that_is_open_keeps_its_content_when_the_host_replaces_it(checkout):
    process = checkout.start("exec 3< .git/HEAD; echo ready; read line; cat .git/HEAD - <&3")
    checkout.host("git switch -qc a-longer-name")
    assert_prints(process.finish("\n"), "ref: refs/heads/a-longer-name\nref: refs/heads/main\n")


@in_one_mode
def test_a_joined_command_is_told_of_a_refusal(checkout):
    ambit, socket = checkout.ambit, checkout.ambit.outside / "socket"
    holder = ambit.launch(ambit.programs / "ambit-run", "--hold", socket, ambit.compile(RULES))
    wait_until(socket.exists, "the sandbox is held")
    join = [ambit.programs / "ambit-run", "--join", socket, "--", "git", "config"]
    assert ambit.launch(*join, "user.name", "A").finish().returncode == 0
    assert "core.pager is not among" in ambit.launch(*join, "core.pager", "x").finish().stderr
    os.kill(holder.supervisor(), signal.SIGTERM)
    holder.finish()


@pytest.mark.modes("root", "rootless")
def test_without_fuse_only_best_effort_starts_and_it_says_what_is_lost(ambit):
    checkout = Checkout(ambit)
    without_fuse(ambit)
    assert_ends(checkout.inside("true"), 125, "/dev/fuse", "`use std/checkout best-effort`")
    checkout.rules = FALLBACK
    result = checkout.inside("""git commit -q --allow-empty -m x; fails git config a.b c
                                touch .git/commondir""")
    assert_ends(result, 0, "without FUSE", "upstreams", "commondir appeared")
    assert checkout.host("git log --format=%s") == "x\nfirst\n"


@pytest.mark.modes("root", "rootless")
def test_without_fuse_a_linked_worktree_needs_the_rule_that_is_named(ambit):
    linked = Checkout(ambit, linked=True)
    without_fuse(ambit)
    linked.rules = FALLBACK
    assert_ends(linked.inside("git status"), 128, f'`write "{linked.git}"`')
    result = linked.inside('git commit -q --allow-empty -m x; fails touch "$1/hooks/x" "$1/config"',
                           linked.git, rules=f'write "{linked.git}"')
    assert_prints(result, "")
    assert not (linked.git / "hooks/x").exists()


@with_fuse
def test_directories_that_the_host_has_just_removed_are_gone(checkout):
    checkout.host("git tag first; git branch topic/one")
    process = checkout.start("""
        cd .git; ls -R objects refs > /dev/null; old=$(echo objects/??); echo ready; read line
        for name in $old refs/tags; do
            fails test -e $name; fails ls $name 2> /dev/null; mkdir $name; touch $name/x; rm $name/x
        done
        cat refs/heads/topic
    """)
    commit = checkout.host("""git gc -q; rm -rf .git/refs/tags; git branch -qD topic/one
                              git branch topic; git rev-parse topic""")
    assert_prints(process.finish("\n"), commit)
