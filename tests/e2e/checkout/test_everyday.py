"""What an agent does with git in a day works, and the host can carry on from there."""

import pytest

from e2e.checkout.support import Checkout, in_one_mode, with_fuse
from harness.checks import assert_ends, assert_prints

pytestmark = with_fuse


def assert_quiet(result, text):
    assert_prints(result, text)
    assert "ambit" not in result.stderr


def test_history_is_made_and_rewritten(either):
    assert_quiet(either.inside("""
        change() { echo "$1" > "$1"; git add "$1"; git commit -qm "$1"; }
        base=$(git branch --show-current)
        change a; git commit -q --amend -m amended; git tag -a v1 -m tag; git notes add -m note
        git switch -qc topic HEAD~; change b; change c; git rebase -q "$base"
        GIT_SEQUENCE_EDITOR="sed -i 2s/pick/fixup/" git rebase -qi "$base"
        git switch -q "$base"; change d; git merge -q --no-edit topic
        echo x >> a; touch new; git stash -qu; git stash pop -q; git commit -qm part -- a
        git revert --no-edit HEAD HEAD~^2 > /dev/null; git cherry-pick topic > /dev/null
        git format-patch -q -1 -o /tmp; git reset -q --hard HEAD~; git am -q /tmp/*.patch
        git rebase -q --apply --whitespace=fix --force-rebase HEAD~
        git bisect start HEAD v1 -- a > /dev/null; git bisect reset > /dev/null
        git sparse-checkout set folder; git sparse-checkout disable
        git branch -m topic old/topic; git branch -qD old/topic; rm new
        git gc -q --prune=now; git maintenance run --task=commit-graph; git fsck --no-dangling
    """), "")
    listing = either.host("git fsck --no-dangling; git status -s; git ls-files")
    assert listing == "a\nb\nc\nd\nfile\n"
    assert not list(either.git.rglob("*.lock"))
    owners = {path.lstat().st_uid for path in either.git.rglob("*")}
    assert owners == {either.ambit.account.id}


def test_upstreams_and_remotes_are_recorded(either):
    rules = either.add_remote()
    assert_quiet(either.inside("""
        git switch -qc topic; git push -qu origin topic; git branch -m renamed
        git remote add fork https://example.com/team/fork.git
        git remote add ssh git@example.com:team/fork.git; git remote remove ssh
        git remote rename origin upstream; git fetch -q upstream; git pull -q
        git config user.email agent@example.com
    """, rules=rules), "")
    assert either.host("git rev-parse --abbrev-ref renamed@{upstream}; git remote") == (
        "upstream/topic\nfork\nupstream\n")


@in_one_mode
def test_a_branch_keeps_the_settings_of_the_hosts_tools_when_it_is_renamed(checkout):
    checkout.host("git branch a; git config branch.a.editor-base main")
    assert_quiet(checkout.inside("git branch -m a b; git config branch.b.editor-base"), "main\n")
    assert_quiet(checkout.inside("git branch -qD b"), "")


@in_one_mode
def test_a_script_writes_gits_files_directly(checkout):
    assert_quiet(checkout.inside("""
        echo 'before git has looked' > .git/COMMIT_EDITMSG
        git branch other; echo 'ref: refs/heads/other' > .git/HEAD; git branch --show-current
        git rev-parse HEAD > .git/ORIG_HEAD; : > .git/ORIG_HEAD; cat .git/ORIG_HEAD
    """), "other\n")


def test_worktrees(either):
    assert_quiet(either.inside("""
        git worktree add -q .trees/kept; git -C .trees/kept commit -q --allow-empty -m kept
        git worktree add -q gone; git worktree lock gone; git worktree unlock gone
        git worktree move gone moved; git worktree remove moved
        git worktree add -q /tmp/private; git worktree remove /tmp/private
    """), "")
    log = either.host("cd .trees/kept; git commit -q --allow-empty -m host; git log --format=%s")
    assert log == "host\nkept\nfirst\n"


def test_a_worktree_of_the_hosts_is_not_pruned_for_being_out_of_sight(either):
    either.host('git worktree add -q "$1/seen"; git worktree add -q "$1/lost"; rm -r "$1/lost"',
                either.ambit.outside)
    assert_ends(either.inside("git worktree prune; git gc -q"), 0, "still exists on the host")
    assert either.host('git -C "$1/seen" status -sb', either.ambit.outside) == "## seen\n"
    assert not (either.git / "worktrees/lost").exists()


def test_submodules_are_checked_out_and_committed_to(either):
    rules = either.add_submodule()
    assert_quiet(either.inside("""
        git submodule -q update --init --recursive; cd vendor/lib; readlink link; cat inner/file
        mkdir a; echo 2 > a/new; git add a; git mv a b; git commit -qm inside; cd ../..
        git commit -qam bump
    """, rules=rules), "file\n1\n")
    assert either.host("git status -s; git -C vendor/lib ls-files b") == "b/new\n"
    assert_quiet(either.inside("""
        git -C vendor/lib commit -q --allow-empty -m again; git submodule -q update --recursive
        git status -s; git submodule -q foreach --recursive git fsck --no-dangling
    """, rules=rules), "")


def test_a_rebase_that_is_left_in_conflict_is_finished_on_the_host(either):
    assert_quiet(either.inside("""
        base=$(git branch --show-current); echo 2 > file; git commit -qam ours
        git switch -qc topic HEAD~; echo 3 > file; git commit -qam theirs
        git commit -q --allow-empty -m last; fails git rebase "$base" > /dev/null 2>&1
    """), "")
    log = either.host("""echo 4 > file; git add file; GIT_EDITOR=true git rebase --continue >&2
                         git log --format=%s""")
    assert log == "last\ntheirs\nours\nfirst\n"


@in_one_mode
def test_the_hosts_own_rebase_with_commands_is_finished_inside(checkout):
    checkout.host("""git commit -q --allow-empty -m second
                     GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qi -x 'echo checked' HEAD~""")
    assert "checked" in checkout.inside("git rebase --continue").stdout


@in_one_mode
@pytest.mark.needs("git-lfs")
def test_large_files(checkout):
    rules = checkout.add_remote()
    checkout.host("git lfs install")
    assert_quiet(checkout.inside("""
        git lfs track '*.bin' > /dev/null; echo large > data.bin; git add .; git commit -qm large
        git push -q origin main > /dev/null; rm data.bin; git checkout -q data.bin
        cat data.bin; git show HEAD:data.bin | cut -c 1-7 | head -1
    """, rules=rules), "large\nversion\n")
    assert list((checkout.ambit.outside / "origin.git/lfs/objects").glob("*/*/*"))


@in_one_mode
@pytest.mark.parametrize("preparation", [
    "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first",
    "git config index.version 4; git config index.threads 3",
    "git config core.splitIndex true",
    "mkdir a b; touch a/1 b/2; git add .; git commit -qm more; "
    "git sparse-checkout set --sparse-index a",
    "git config core.sharedRepository group; git config core.fsync all",
    "git config rerere.enabled true",
    "mv .git store; ln -s store .git; echo store > store/info/exclude",
    "git init -q --separate-git-dir=store; echo store > store/info/exclude",
], ids=["sha256", "compressed", "split", "sparse", "shared", "rerere", "link", "separate"])
def test_other_kinds_of_repository(checkout, preparation):
    checkout.host(preparation)
    assert_quiet(checkout.inside("""
        git switch -qc topic; echo 2 > file; git commit -qam topic; git switch -q main
        echo 3 > file; git commit -qam main; fails git merge topic > /dev/null
        echo 4 > file; git commit -qam merged
    """), "")
    log = checkout.host("git fsck --no-dangling; git status -s; git log -1 --format=%s")
    assert log == "merged\n"


@in_one_mode
def test_a_new_clone_or_repository_in_the_workspace_stays(checkout):
    assert_quiet(checkout.inside("""
        git clone -q --filter=blob:none "file://$PWD" copy 2> /dev/null
        git init -q fresh; git -C fresh config user.name Other
        git -C fresh commit -q --allow-empty -m fresh; git -C fresh worktree add -q ../second
    """), "")
    assert checkout.host("git -C copy pull -q; git -C second log --format=%an") == "Other\n"


@pytest.mark.modes("root")
def test_root_writes_as_the_owner_of_the_checkout(checkout):
    owner = checkout.ambit.machine.user.id
    checkout.host(f"chown -R {owner}:{owner} .; chmod 700 .. .")
    assert_quiet(checkout.inside("git commit -q --allow-empty -m x; git config user.name A"), "")
    assert {path.lstat().st_uid for path in checkout.git.rglob("*")} == {owner}


@in_one_mode
def test_a_worktree_that_may_only_be_read_has_its_history(ambit):
    linked = Checkout(ambit, linked=True)
    linked.rules = linked.rules.replace("write $workspace", "read $workspace")
    assert_prints(linked.inside("git log --format=%s; git branch x || echo refused"),
                  "first\nrefused\n")
