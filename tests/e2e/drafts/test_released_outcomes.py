"""Version 0.1.0 copied git's files like any others, so a script's git work arrived whole.

It must still, from a changes directory of either format, where no rule protects those files.
"""

import json
import subprocess

import pytest

from .git_support import Project
from .support import kept

pytestmark = [pytest.mark.needs("git"), pytest.mark.modes("rootless")]

PROJECT = """mkdir dir; save dir/file second; git branch side HEAD~; git tag v1
    git clone -q . ../origin; git -C ../origin config uploadpack.allowFilter true
    (cd ../origin; save file fetched)"""
RULES = "use std/git\nrun basename, uname, gettext, envsubst optional"
DATES = "export GIT_AUTHOR_DATE='1000000000 +0000' GIT_COMMITTER_DATE='1000000000 +0000'\n"
STATE = """exec 2>&1; git for-each-ref --format='%(refname) %(objectname) %(symref)'; git status
    git ls-files -sv; git stash list --format=%H; git config --local --list; ls .git/hooks"""
CLONE = "git -C copy status; git -C copy remote; ls copy/.git/info; git -C copy log --oneline"
FLAWED = """who='A <a> 1 +0'
    printf "tree $(git write-tree)\\nauthor $who\\ncommitter $who\\n\\nold\\n" |
    git hash-object -w -t commit --literally --stdin | xargs git branch old"""

# For each scene: the host's preparation, the draft's work, and a last look at the result.
SCENES = {
    "amend": ("", "git commit -q --amend -m amended", ""),
    "rebase": ("git switch -q side; save new side", "git rebase -q main", ""),
    "deleted branch": ("git switch -q side; save new side; git switch -q main",
                       "git branch -D side", ""),
    "moved tag": ("", "git tag -f v1 side", ""),
    "settings": ("", """git config user.name Agent; git remote add origin ../origin; git fetch -q
                        git branch -u origin/main; save file third""", ""),
    "hook": ("", "echo 'echo hook' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
             "git hook run pre-commit"),
    "removed hook": ("touch .git/hooks/pre-commit", "rm .git/hooks/pre-commit", ""),
    "hook folder": ("git config core.hooksPath dir", "save dir/pre-push third", ""),
    "other files": ("", """echo new > .git/info/exclude; touch new; mkdir .git/tool
                           echo '* text' | tee .git/description .git/info/attributes .git/tool/x""",
                    "cd .git; cat description info/attributes tool/x"),
    "unfinished rebase": ("git switch -q side; mkdir dir; save dir/file side",
                          "git rebase main || :", "git rebase --abort; git log --oneline"),
    "bisect": ("save file third", "git bisect start main side", "git bisect log"),
    "new worktree": ("", "git worktree add -q --detach new; cd new; save file third",
                     "git --git-dir=.git/worktrees/new log --oneline"),
    "removed worktree": ("git worktree add -q old", "rm -r old .git/worktrees",
                         "git worktree list | wc -l"),
    "submodule": ("", "git -c protocol.file.allow=always submodule -q add \"$ORIGIN\" library",
                  "git submodule status; git -C library status"),
    "sparse checkout": ("", "git sparse-checkout set --cone --sparse-index none", "ls"),
    "shallow fetch": ("", 'git fetch -q --depth=1 "file://$ORIGIN" main:new', "git log new"),
    "fetch without a ref": ("", "git fetch -q --keep ../origin", "git log FETCH_HEAD"),
    "object without a ref": ("", "echo text | git hash-object -w --stdin > id",
                             "git show $(cat id)"),
    "flawed old commit": ("", FLAWED, "git log --format=%s old"),
    "stash pop": ("for n in 1 2; do echo $n > file; git stash -q; done", "git stash pop -q", ""),
    "marks": ("", "touch new; git add -N new; git update-index --assume-unchanged file", ""),
    "special refs": ("", "git replace main side; git symbolic-ref refs/heads/alias refs/heads/main",
                     ""),
    "removed submodule": ("git -c protocol.file.allow=always submodule -q add ../origin library; "
                          "git commit -qm library; cd library; save file inner",
                          "git rm -qf library; rm -r .git/modules", "test ! -e .git/modules"),
    "clone": ("", "git clone -q ../origin copy", CLONE),
    "shared clone": ("", "git clone -q --shared ../origin copy", CLONE),
    "partial clone": ("", 'git clone -qn --filter=blob:none "file://$ORIGIN" copy', CLONE),
    "bare clone": ("", "git clone -q --bare ../origin copy", "git -C copy log --oneline"),
}
IN_FORMAT_1 = ["settings", "hook", "unfinished rebase", "sparse checkout", "clone", "submodule"]


def rewrite_in_format_1(manifest):
    header, *records, _ = map(json.loads, manifest.read_text().splitlines())
    records = [record for record in records if "repository" not in record]
    records = [header | {"ambit-changes": 1}, *records, {"end": len(records)}]
    manifest.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("scene, version", [*((scene, 2) for scene in SCENES),
                                            *((scene, 1) for scene in IN_FORMAT_1)])
def test_the_work_arrives_as_if_it_had_been_done_on_the_host(ambit, scene, version):
    preparation, work, look = SCENES[scene]
    if version == 1:
        look += "\nfind . -path '*/.git/logs/*' -o -name '*.sample' | sort"
    origin, copy = ambit.workspace.with_name("origin"), ambit.workspace.with_name("copy")
    work = f"{DATES}ORIGIN={origin}\n{work}"
    project = Project(ambit)
    project.host(f"{PROJECT}\n{preparation}")
    subprocess.run(["cp", "-a", ambit.workspace, copy], check=True)
    expected = project.host(f"cd {copy}; (git status; {work}) > /dev/null; {STATE}\n{look}")
    project.draft(work, f"{RULES}\nread {origin}")
    if version == 1:
        rewrite_in_format_1(kept(ambit) / "manifest.jsonl")
    for _ in range(2):
        result = ambit.spawn(ambit.programs / "ambit", "apply", kept(ambit)).finish()
        assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert result.stdout == "Applied 0 changes.\n"
    assert project.host(f"{STATE}\n{look}") == expected


def test_a_copy_of_gits_files_does_not_overrule_a_ref_that_the_host_has_packed(ambit):
    project = Project(ambit)
    project.host("git branch side; git pack-refs --all")
    project.draft("git worktree add -q new side; cd new; save file draft")
    project.host("git commit-tree -m host HEAD: > .git/refs/heads/side; git pack-refs --all")
    project.assert_refused({".git": "the host has moved refs/heads/side"})


def test_a_repository_that_must_be_copied_cannot_have_a_branch_renamed(ambit):
    project = Project(ambit)
    project.draft("save file second; git bisect start")
    result = ambit.spawn(ambit.programs / "ambit", "apply", "--branch=main=new", kept(ambit))
    assert (result.finish().returncode, project.host("git branch")) == (1, "* main\n")
