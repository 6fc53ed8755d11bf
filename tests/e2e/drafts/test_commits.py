"""Everyday git in a draft, while the host goes on using the repository."""

import os
import random
import shutil
import subprocess

import pytest

from harness.checks import assert_ends
from harness.machine import OTHER_USER_ID
from harness.namespaces import bind

from .git_support import CHECKOUT, MODULES, PLAIN, Project
from .support import kept, review

pytestmark = pytest.mark.needs("git")
once = pytest.mark.modes("rootless")
both = pytest.mark.modes("root", "rootless")
under_each_module = pytest.mark.parametrize("rules", MODULES, ids=os.path.basename)

STATE = """git for-each-ref --format='%(refname) %(tree) %(subject)'; git ls-files -s
           git status --short --branch; git stash list --format=%T; git diff"""


@pytest.fixture
def project(ambit):
    return Project(ambit)


@under_each_module
def test_a_commit_is_listed_and_applied_though_the_host_refreshed_its_index(ambit, project, rules):
    project.draft("save file second; save new third; echo more >> file", rules)
    project.host("touch -d yesterday .git/index; git status; git update-index --index-version 4")
    ids = [c["id"] for c in project.listing()["repositories"][0]["changes"][0]["commits"]]
    assert review(ambit, "changes").stdout == (
        f"{ambit.workspace}\n  modified  file\n  added     new\n  advanced  branch main\n"
        f"            {ids[0][:12]} third\n            {ids[1][:12]} second\n3 changes.\n")
    assert ".git/" not in review(ambit, "changes", "--patch").stdout
    assert project.apply().endswith("Applied 3 changes.\n")
    assert project.host("git rev-list -2 main").split() == ids
    assert project.status() == ["## main", " M file"]
    assert project.host("git reflog --format=%gs main") == "ambit apply\ncommit (initial): first\n"
    assert project.apply() == "Applied 0 changes.\n"


@once
@pytest.mark.parametrize("key", ["core.excludesFile", "core.hooksPath", "include.path"])
def test_a_repositorys_settings_may_name_paths_from_the_home_directory(ambit, project, key):
    project.draft("save file second; touch named free")
    project.host(f"git config {key} '~/named'; echo '[damaged' > .gitconfig")
    at_home = ["env", f"HOME={ambit.workspace}"]
    listed = review(ambit, "changes", wrapper=at_home)
    assert listed.stderr == "" and "advanced  branch main" in listed.stdout
    assert listed.stdout.count("warning:") == listed.stdout.count(f"because of {key.lower()}")
    assert ("named  [directs git]" in listed.stdout) == (key != "core.excludesFile")
    assert review(ambit, "apply", "--exclude=named", wrapper=at_home).returncode == 0
    assert project.host("git reflog -1 --format=%gs main") == "ambit apply\n"


@once
def test_a_caller_that_ignores_its_children_can_review_and_apply(ambit, project):
    project.draft("save file second")
    for words in (["changes", "--patch"], ["apply"]):
        result = review(ambit, *words, wrapper=["env", "--ignore-signal=CHLD"])
        assert (result.returncode, result.stderr) == (0, "")
    assert project.log("main") == ["second", "first"]


@both
@under_each_module
def test_two_drafts_commit_to_different_branches(ambit, project, rules):
    for name in "ab":
        project.draft(f"""git switch -qc {name}; save file {name}; mkdir dir-{name}
                          save dir-{name}/new {name}2; echo > note-{name}""",
                      rules, ambit.outside / name)
    project.apply(changes=ambit.outside / "a")
    assert "left out: it is committed" in project.apply(changes=ambit.outside / "b")
    assert [project.log(name) for name in "ab"] == [["a2", "a", "first"], ["b2", "b", "first"]]
    assert project.status() == ["## a", "?? note-a", "?? note-b"]
    assert not (ambit.workspace / "dir-b").exists()


@both
@pytest.mark.parametrize("inside", ["", "git gc -q --prune=now"], ids=["loose", "packed"])
@pytest.mark.parametrize("when", ["during", "after"])
def test_either_side_may_pack_the_repository(project, inside, when):
    project.host("git branch old; git branch kept; git pack-refs --all; git tag loose")
    process = project.start(f"""save file second; git tag -am note v1; git branch -qD old
                                {inside}\necho ready; read _""")
    assert process.read_line() == "ready"
    if when == "after":
        process.finish("\n")
    project.host("git branch hosts; git tag -d loose; git status; git gc -q --prune=now")
    if when == "during":
        process.finish("\n")
    project.apply()
    refs = project.host("git for-each-ref --format='%(refname:short)'").split()
    assert refs == ["hosts", "kept", "main", "v1"]
    assert (project.log(), project.status()) == (["second", "first"], ["## main"])


@once
def test_a_branch_that_both_sides_moved_can_come_under_another_name(ambit, project):
    project.draft("save file draft; git branch side")
    project.host("save other host")
    project.assert_refused({".git/refs/heads/main": "--branch main=NAME"})
    assert_ends(review(ambit, "apply", "--branch", "none=x"), 2, "no new commit on none")
    assert_ends(review(ambit, "apply", "--branch", "main=a..b"), 2, "does not allow")
    assert_ends(review(ambit, "apply", "--branch", "main=side"), 2, "already")
    project.apply("--branch", "main=agent")
    assert (project.log(), project.log("agent")) == (["host", "first"], ["draft", "first"])
    assert project.status() == ["## main"]


@once
@pytest.mark.parametrize("path", [".git", ".git/refs/heads/main"])
def test_without_its_commits_a_draft_is_applied_as_edits(project, path):
    project.draft("save file draft")
    project.apply("--exclude", path)
    assert (project.log(), project.status()) == (["first"], ["## main", " M file"])


@once
def test_a_forced_update_is_listed_as_such_and_loses_nothing(ambit, project):
    project.host("""git switch -q --detach; save file tagged; git tag v1
                    git switch -qc side main; save file side; git switch -q main
                    git update-ref ORIG_HEAD $(git commit-tree -m hosts HEAD:)""")
    project.draft("git commit -q --amend -m amended; git branch -qD side; git tag -f v1")
    old = project.host("git rev-parse main").strip()
    assert f"  replaced  branch main, which was {old[:12]}  [forced update]\n" in project.apply()
    assert (project.log(), project.log("main@{1}")) == (["amended"], ["first"])
    assert project.host("git branch") == "* main\n"
    project.host("rm .git/logs/HEAD; git gc -q --prune=now")
    assert sorted(project.host("git reflog --format='%gs, %s' ORIG_HEAD").splitlines()) == [
        "ambit apply: deleted refs/heads/side, side",
        "ambit apply: replaced refs/heads/main, first",
        "ambit apply: replaced refs/tags/v1, tagged", "ambit apply: restored ORIG_HEAD, hosts"]
    assert project.log("ORIG_HEAD") == ["hosts"]


@once
def test_a_ref_that_the_host_has_moved_is_never_forced(project):
    project.host("git tag v1; git branch side; git branch old")
    project.draft("""git switch -q side; git commit -q --amend -m amended; git tag -f v1
                     git switch -q main; git branch -qD old""")
    project.host("save other host; git tag -f v1; git branch -f side; git branch -f old")
    project.assert_refused(dict.fromkeys(
        [".git/refs/heads/side", ".git/refs/heads/old", ".git/refs/tags/v1"], "host has moved"))


@once
def test_work_that_the_host_has_built_on_is_applied_already(project):
    project.draft("save file second")
    project.apply()
    project.host("save file third")
    assert project.apply().endswith("Applied 0 changes.\n")
    assert (project.log(), project.status()) == (["third", "second", "first"], ["## main"])


@once
def test_what_the_host_has_staged_stays_staged(project):
    project.draft("save new second; echo draft > both; git add both; rm both")
    project.host("echo host | tee mine both; git add mine both")
    project.assert_refused({".git/index": "staged another version of both"})
    project.host("git rm -qf both")
    project.apply()
    assert project.status() == ["## main", "AD both", "A  mine"]


@once
def test_an_edit_in_the_instant_of_the_last_commit_stays_visible(project):
    project.draft("save new second")
    project.host("""git config core.trustctime false; touch -d @1000000000 file; git status
                    echo FIRST > file; touch -d @1000000000 file .git/index""")
    project.apply()
    assert project.status() == ["## main", " M file"]


@once
def test_a_branch_does_not_move_beneath_another_work_tree(ambit, project):
    project.host("git branch side")
    project.draft("git switch -q side; save new second; git switch -q main")
    project.host(f"git worktree add -q {ambit.outside}/side side")
    project.assert_refused({".git/refs/heads/side": "has it checked out"})


@once
def test_commits_on_no_branch_are_not_lost(project):
    project.draft("git switch -q --detach; save new draft")
    project.host("save other host")
    project.assert_refused({".git/HEAD": "--branch HEAD=NAME"})
    project.apply("--branch", "HEAD=found")
    assert (project.log("found"), project.status()) == (["draft", "first"], ["## main"])


@once
def test_refs_that_git_could_not_write_are_found_first(project):
    project.draft("save file second; git branch topic")
    project.host("git branch topic/one; touch .git/index.lock")
    project.assert_refused({".git/refs/heads/topic": "beside refs/heads/topic/one",
                            ".git": "index.lock"})


SCENES = {
    "stash": "echo a > file; git stash -q; echo b > file; git stash -q",
    "conflict": """git switch -qc side; save file side; git switch -q main; save file main
                   git merge side > /dev/null || :""",
    "rename": "git branch -m main/new; git mv file moved; git commit -qm moved; ln -s moved link",
    "detached": "git switch -q --detach; save file second",
    "orphan": "git switch -q --orphan fresh; echo > new; git add new",
    "notes": "git notes add -m note; chmod +x file; git add file",
    "split index": "git update-index --split-index; save file second; save new third",
}


def assert_same_as_outside(ambit, project, script):
    copy = ambit.outside / "copy"
    subprocess.run(["cp", "-a", ambit.workspace, copy], check=True)
    script = "export GIT_AUTHOR_DATE='1000000000 +0000' GIT_COMMITTER_DATE='1000000000 +0000'\n" \
        + script
    expected = project.host(f"cd {copy}; ({script}) > /dev/null; {STATE}")
    project.draft(script)
    project.host("git gc -q")
    project.apply()
    assert project.host(STATE) == expected


@once
@pytest.mark.parametrize("scene", SCENES)
def test_the_repository_ends_up_as_if_the_work_had_been_done_there(ambit, project, scene):
    assert_same_as_outside(ambit, project, SCENES[scene])
    assert (ambit.workspace / ".git/MERGE_HEAD").exists() == (scene == "conflict")


@once
@pytest.mark.parametrize("seed", range(4))
def test_random_git_work_is_reproduced(ambit, project, seed):
    choose = random.Random(seed).choice
    actions = ["save {0} {2}", "save {0} {2}", "echo {2} > {0}", "git add -A", "git rm -qf {0}",
               "git switch -qc {1}", "git switch -q {1}", "git branch -D {1}", "git tag -f t{1}",
               "git commit -qa --amend -m {2}", "git merge -q -Xours -m {2} {1}", "git gc -q",
               "git stash -q", "git reset -q HEAD~"]
    steps = [choose(actions).format(choose("fgh"), choose(["main", "x", "y"]), n)
             for n in range(30)]
    project.host("git branch x")
    script = "set +e; exec 2> /dev/null\n" + "\n".join(steps) + "\n:"
    assert_same_as_outside(ambit, project, script)


@once
def test_a_repository_with_sha256_names(ambit):
    project = Project(ambit, "--object-format=sha256")
    project.draft("git switch -qc side; save new draft")
    project.host("save other host")
    project.apply()
    assert (project.log("side"), project.status()) == (["draft", "first"], ["## main"])


@once
def test_a_file_that_is_only_announced_is_not_staged_empty(project):
    project.draft("echo text > new; git add -N new; touch empty; git add empty")
    project.host("git update-index --index-version 4")
    project.apply()
    assert project.status() == ["## main", "A  empty", "?? new"]


@once
@pytest.mark.parametrize("index", ["--no-sparse-index", "--sparse-index"])
def test_a_sparse_checkout_stays_sparse(project, index):
    project.host(f"""mkdir in out; save in/file in; save out/file out; git switch -qc side
                     save out/file side; git switch -q main
                     git sparse-checkout set --cone {index} in""")
    project.draft("git merge -q side; save in/file draft")
    project.apply()
    assert (project.log()[:2], project.status()) == (["draft", "side"], ["## main"])


@once
def test_a_submodule_and_a_linked_worktree_in_the_draft(ambit, project):
    project.host(f"""git clone -q . {ambit.outside}/library; git worktree add -q linked
                     git -c protocol.file.allow=always submodule -q add {ambit.outside}/library
                     echo linked > .gitignore; git add -A; git commit -qm library""")
    project.draft("""(cd library; save file inner); git commit -qam outer
                     cd linked; git switch -qc task; save file task""")
    assert "branch main of .git/modules/library\n" in project.apply()
    assert project.host("git -C library log -1 --format=%s") == "inner\n"
    assert project.status() == ["## main"]
    assert project.host("git -C linked status -sb") == "## task\n"


@both
@pytest.mark.parametrize("depth", ["", "--depth=1"])
def test_a_clone_arrives_with_its_commits_and_its_settings(ambit, project, depth):
    project.host("save file second")
    project.draft(f'git clone -q {depth} "file://$PWD" copy; cd copy; save file third')
    assert not any("/objects" in change["path"] for change in project.listing()["changes"])
    project.assert_warned({"copy/.git/config": "settings"})
    project.apply()
    assert project.host("cd copy; git fsck; git status -sb; git log -2 --format=%s; git remote") \
        == "## main...origin/main [ahead 1]\nthird\nsecond\norigin\n"
    assert project.host("git -C copy symbolic-ref refs/remotes/origin/HEAD").endswith("/main\n")


@once
def test_a_merge_in_conflict_stays_out_of_another_checkout(ambit, project):
    project.draft(SCENES["conflict"].replace("main", "task").replace("-q task", "-qc task main"))
    project.host("save other host")
    project.apply("--exclude", "file")
    assert not (ambit.workspace / ".git/MERGE_HEAD").exists()
    assert (project.log("task"), project.status()) == (["task", "first"], ["## main"])


@once
def test_a_fetch_and_new_objects_of_lfs_arrive(ambit, project):
    project.host(f"""git clone -q . {ambit.outside}/origin
                     mkdir -p .git/lfs/objects; echo old > .git/lfs/objects/old
                     cd {ambit.outside}/origin; save file fetched""")
    project.draft(f"""git fetch -q {ambit.outside}/origin main:refs/remotes/origin/main
                      echo new | tee .git/lfs/objects/old .git/lfs/objects/new""",
                  f"{PLAIN}\nread {ambit.outside}/origin")
    project.apply()
    assert project.log("origin/main") == ["fetched", "first"]
    assert project.host("cd .git/lfs/objects; cat old new") == "old\nnew\n"


@once
def test_a_worktree_inside_its_bare_repository(ambit, project):
    bare = ambit.outside / "bare"
    project.host(f"git clone -q --bare . {bare}; git -C {bare} worktree add -q {bare}/tree main")
    project.draft(f"cd {bare}/tree; save file second", f"{PLAIN}\ndraft {bare} size 8MiB")
    project.apply()
    assert project.host(f"cd {bare}/tree; git status -sb; git log -1 --format=%s") == \
        "## main\nsecond\n"
    project.draft(f"echo edit > {bare}/tree/new", f"draft {bare}/tree size 8MiB", bare / "changes")
    project.apply(changes=bare / "changes")
    assert (bare / "tree/new").read_text() == "edit\n"


@once
def test_a_repository_can_be_deleted(ambit, project):
    project.host("git clone -q . copy")
    project.draft("rm -rf copy")
    project.apply()
    assert not (ambit.workspace / "copy").exists()


@pytest.mark.modes("root")
def test_what_root_applies_belongs_to_the_repositorys_owner(ambit, project):
    subprocess.run(["chown", "-R", f"{OTHER_USER_ID}:{OTHER_USER_ID}", ambit.workspace], check=True)
    ambit.home.chmod(0o755)
    project.draft("save file second; git init -q new; cd new; save file inner")
    assert review(ambit, "apply").returncode == 0
    assert {path.lstat().st_uid for path in ambit.workspace.rglob("*")} == {OTHER_USER_ID}
    assert project.host("git --git-dir=.git log -1 --format=%s") == "second\n"


@once
@pytest.mark.parametrize("rules", [PLAIN, CHECKOUT], ids=os.path.basename)
def test_without_git_the_files_can_still_be_applied(ambit, project, rules):
    project.draft("save file second", rules)
    while path := shutil.which("git", path="/usr/local/bin:/usr/bin:/bin"):
        bind("/dev/null", path)
    if rules == CHECKOUT:
        project.assert_refused({".git": "cannot start git"})
    assert review(ambit, "apply", *["--exclude=.git"] * (rules == CHECKOUT)).returncode == 0
    assert (ambit.workspace / "file").read_text() == "second\n"
    reflog = (ambit.workspace / ".git/logs/HEAD").read_text()
    assert reflog.endswith("commit: second\n") == (rules == PLAIN)


@once
@pytest.mark.needs("strace")
def test_an_apply_can_be_killed_between_any_two_git_commands(ambit, project):
    project.host("git branch old")
    project.draft("save file second; git branch -qD old; git switch -qc side; save new third")
    original = ambit.outside / "original"
    subprocess.run(["cp", "-a", ambit.workspace, original], check=True)
    temporary = ambit.directory(ambit.outside / "temporary")
    wrapper = ["env", f"TMPDIR={temporary}"]
    assert review(ambit, "changes", wrapper=wrapper).returncode == 0
    assert os.listdir(temporary) == []
    cuts = 0
    for nth in range(1, 60):
        strace = ["strace", "-o/dev/null", f"-einject=?fork,clone:signal=KILL:when={nth}"]
        if review(ambit, "apply", wrapper=wrapper + strace).returncode == 0:
            break
        if (kept(ambit) / "applying").exists():
            cuts += 1
            project.apply()
            assert project.status() == ["## side"]
            assert project.host("git log --format=%s%d") == \
                "third (HEAD -> side)\nsecond (main)\nfirst\n"
            shutil.rmtree(ambit.workspace)
            subprocess.run(["cp", "-a", original, ambit.workspace], check=True)
    assert cuts == 7
