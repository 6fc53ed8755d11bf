"""`ambit apply`."""

import itertools
import os
import random
import shutil
import subprocess

import pytest

from harness.checks import PYTHON, assert_ends
from harness.machine import OTHER_USER_ID

from .support import drafting, keeping, kept, listed, populate, review, tree, work

once = pytest.mark.modes("rootless")

FILES = ["edited", "gone", "was-file", "was-dir/inner", "sealed/old", "private/kept"]
EVERY_KIND = """
echo new >> edited; rm -r gone was-file was-dir; mkdir -p was-file/deep; ln -s edited was-dir
echo one > was-file/deep/a; ln was-file/deep/a b; chmod 555 was-file/deep; chmod 700 private
chmod u+w sealed; mv sealed/old sealed/new; chmod u-w sealed
"""


def assert_refused(ambit, expected):
    """Exactly these paths are refused, each for the cause given, and nothing is applied."""
    refusals = listed(ambit, "refusal")
    assert sorted(refusals) == sorted(expected)
    assert all(expected[path] in refusal for path, refusal in refusals.items()), refusals
    before = tree(ambit.home), tree(ambit.outside)
    result = review(ambit, "apply")
    assert_ends(result, 1, "nothing was applied", "--exclude")
    assert all(refusal in result.stdout for refusal in refusals.values())
    assert (tree(ambit.home), tree(ambit.outside)) == before


def apply_without(ambit, paths):
    assert review(ambit, "apply", *(f"--exclude={path}" for path in paths)).returncode == 0


def copy_tree(source, target):
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(["cp", "-a", source, target], check=True)
    return target


def work_and_predict(ambit, script):
    """Runs the script in a draft, and returns what it makes of a plain copy of the workspace."""
    copy = copy_tree(ambit.workspace, ambit.outside / "copy")
    assert ambit.spawn("sh", "-ec", script, cwd=copy).finish().returncode == 0
    work(ambit, script)
    return tree(copy)


def make_every_kind(ambit):
    populate(ambit, dict.fromkeys(FILES, "old\n"))
    (ambit.workspace / "sealed").chmod(0o555)
    return work_and_predict(ambit, EVERY_KIND)


def test_the_host_ends_up_as_if_the_work_had_been_done_there(ambit):
    expected = make_every_kind(ambit)
    before = tree(ambit.workspace)
    assert "Would apply" in review(ambit, "apply", "--dry-run").stdout
    assert tree(ambit.workspace) == before
    assert review(ambit, "apply").returncode == 0
    assert tree(ambit.workspace) == expected
    assert review(ambit, "apply").stdout == "Applied 0 changes.\n"
    assert tree(ambit.workspace) == expected


@once
@pytest.mark.parametrize("seed", range(5))
def test_random_work_is_reproduced(ambit, seed):
    choose = random.Random(seed).choice
    paths = ["/".join(names) for n in (1, 2, 3) for names in itertools.product("ab", repeat=n)]
    actions = ["mkdir -p {0}", "mkdir -p {0}", "echo {2} > {0}", "rm -r {0}", "mv -T {0} {1}",
               "chmod 750 {0}", "rm -r {0}; mkdir {0}", "rm -r {0}; ln -s none {0}"]
    populate(ambit, dict.fromkeys(paths[-8:], "old"))
    steps = [choose(actions).format(choose(paths), choose(paths), n) for n in range(25)]
    expected = work_and_predict(ambit, "set +e; exec 2> /dev/null\n" + "\n".join(steps) + "\n:")
    assert review(ambit, "apply").returncode == 0
    assert tree(ambit.workspace) == expected


@once
@pytest.mark.needs("strace")
@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_an_apply_can_be_cut_short_at_any_step_and_run_again(ambit, fault):
    expected = make_every_kind(ambit)
    original = copy_tree(ambit.workspace, ambit.outside / "original")
    allowed = [*tree(original).items(), *expected.items()]
    cuts = 0
    for calls in ("unlinkat", "mkdirat", "fchmod", "?chmod,?fchmodat2,fchmodat",
                  "?renameat,renameat2", "symlinkat", "linkat", "fsync", "ftruncate"):
        for nth in range(1, 30):
            strace = ["strace", "-o/dev/null", f"-einject={calls}:{fault}:when={nth}"]
            finished = review(ambit, "apply", wrapper=strace).returncode == 0
            assert all(entry in allowed for entry in tree(ambit.workspace).items()
                       if entry[1][1] is not None and ".ambit-" not in entry[0])
            assert review(ambit, "apply").returncode == 0
            assert tree(ambit.workspace) == expected
            assert (ambit.workspace / "b").stat().st_nlink == 2
            copy_tree(original, ambit.workspace)
            if finished:
                break
            cuts += 1
    assert cuts >= 25


@once
def test_links_must_stay_in_the_tree(ambit):
    populate(ambit, {"dir/file": ""})
    (ambit.workspace / "hosts-way-out").symlink_to(ambit.outside)
    leaving = {"absolute": "/etc/passwd", "up": "..", "back": "../work/dir", "sibling": "${PWD}2",
               "chained": "dir/top/..", "by-host": "hosts-way-out/x", "missing": "none/../..",
               "rooted": "$PWD/.."}
    staying = {"dir/top": "..", "fine": "dir/top/dir/file", "own": "$PWD/dir", "dangling": "none"}
    links = leaving | staying | {"loop": "loop"}
    work(ambit, "\n".join(f"ln -s {target} {name}" for name, target in links.items()))
    assert_refused(ambit, dict.fromkeys(leaving, "leaves the tree") | {"loop": "too many links"})
    apply_without(ambit, [*leaving, "loop"])
    assert {name for name in links if (ambit.workspace / name).is_symlink()} == set(staying)


@once
def test_a_change_must_not_turn_a_link_of_the_hosts_outwards(ambit):
    (ambit.workspace / "hosts").symlink_to("step/../file")
    work(ambit, "ln -s . step")
    assert_refused(ambit, {"step": "makes the host's link"})


def test_special_and_setuid_files_are_refused(ambit):
    code = """import os, socket
os.mkfifo('fifo'); socket.socket(socket.AF_UNIX).bind('socket'); os.mknod('plain')
for name, mode in (('setuid', 0o4755), ('setgid', 0o2755)):
    try: os.mknod(name); os.chmod(name, mode)
    except PermissionError: os.unlink(name)"""
    assert ambit.python(drafting(PYTHON), code, **keeping(ambit)).returncode == 0
    expected = {"fifo": "special", "socket": "special"}
    if ambit.mode != "root":  # there, the workload cannot set these bits at all
        expected |= {"setuid": "setuid", "setgid": "setgid"}
    assert_refused(ambit, expected)
    apply_without(ambit, expected)
    assert os.listdir(ambit.workspace) == ["plain"]


def test_protection_is_exact(ambit):
    populate(ambit, {"real/note": ""})
    (ambit.workspace / "alias").symlink_to("real")
    rules = """protect $workspace/.envrc, $workspace/ci/jobs/main.yml, $workspace/**/.git/hooks
               protect $workspace/alias/*.sh, $workspace/tools/*.sh
               hide $workspace/**/*.pem"""
    work(ambit, """mkdir -p a/b/.git/hooks c ci/other d/.git
                   touch .envrc .envrc2 a/b/.git/hooks/post a/b/.git/HEAD c/.git a/k.pem a/k.pem2
                   touch real/x.sh real/x.txt tools; ln -s other ci/jobs""", rules)
    expected = {".envrc": ".envrc", "a/b/.git/hooks": "hooks", "a/b/.git/hooks/post": "hooks",
                "c/.git": "hooks", "a/k.pem": "hide", "ci/jobs": "main.yml", "real/x.sh": "alias",
                "tools": "tools"}
    assert_refused(ambit, expected)
    apply_without(ambit, expected)
    files = {path for path, (_, content) in tree(ambit.workspace).items() if content == b""}
    assert files == {".envrc2", "a/b/.git/HEAD", "a/k.pem2", "real/x.txt", "real/note"}


@pytest.mark.parametrize("when", ["during", "after"])
def test_what_the_host_changed_meanwhile_is_never_overwritten(ambit, when):
    names = ["both", "removed", "deleted", "dir/old", "moved/old", "ours", "theirs"]
    populate(ambit, dict.fromkeys(names, "old"))
    script = """for name in both removed made moved/new ours; do echo draft > $name; done
                rm -r deleted dir; echo ready; read _"""
    process = ambit.start(drafting(), "sh", "-c", script, **keeping(ambit))
    process.read_line()
    if when == "after":
        process.finish("\n")
    times = (ambit.workspace / "both").stat()
    populate(ambit, dict.fromkeys(["both", "deleted", "made", "dir/new", "theirs"], "new"))
    os.utime(ambit.workspace / "both", ns=(times.st_atime_ns, times.st_mtime_ns))
    (ambit.workspace / "removed").unlink()
    (ambit.workspace / "moved").rename(ambit.outside / "moved")
    (ambit.workspace / "moved").symlink_to(ambit.outside / "moved")
    if when == "during":
        process.finish("\n")
    conflicts = ["both", "removed", "deleted", "made", "dir", "moved/new"]
    assert_refused(ambit, dict.fromkeys(conflicts, "the host"))
    apply_without(ambit, conflicts)
    contents = [(ambit.workspace / name).read_text() for name in ("both", "theirs", "ours")]
    assert contents == ["new", "new", "draft\n"]


@once
def test_a_draft_that_became_a_link_is_not_followed(ambit):
    work(ambit, "touch new")
    ambit.workspace.rename(ambit.outside / "moved")
    ambit.workspace.symlink_to(ambit.outside / "moved")
    assert_refused(ambit, {"new": "cannot be reached"})


@once
def test_an_excluded_file_keeps_its_directories(ambit):
    populate(ambit, {"a/b/kept": "", "a/b/gone": "", "a/c/gone": ""})
    work(ambit, "rm -r a")
    assert_ends(review(ambit, "apply", "--exclude", "a/b/kep"), 2, "nothing changed there")
    apply_without(ambit, [ambit.workspace / "a/b/kept"])
    assert sorted(tree(ambit.workspace)) == ["a", "a/b", "a/b/kept"]


@once
def test_executables_and_scripts_are_flagged(ambit):
    ambit.file(ambit.workspace / "old", "#!/bin/sh\n", mode=0o755)
    work(ambit, "echo >> old; cp old new; touch binary setup.sh plain; chmod +x binary")
    assert listed(ambit, "flags") == {
        "old": ["executable", "script"], "new": ["new executable", "new script"],
        "binary": ["new executable"], "setup.sh": ["new script"]}
    assert "new  [new executable]  [new script]\n" in review(ambit, "apply").stdout


@pytest.mark.modes("root")
def test_what_root_applies_belongs_to_the_workspaces_owner(ambit):
    populate(ambit, {"old": ""})
    for path in (ambit.workspace, ambit.workspace / "old"):
        os.chown(path, OTHER_USER_ID, OTHER_USER_ID)
    work(ambit, "echo > old; mkdir dir; touch dir/new; ln -s old link")
    assert review(ambit, "apply").returncode == 0
    assert [path.lstat().st_uid for path in ambit.workspace.rglob("*")] == [OTHER_USER_ID] * 4


@once
def test_damaged_changes_apply_nothing(ambit):
    work(ambit, "echo one > a; echo two > z")
    manifest = kept(ambit) / "manifest.jsonl"
    whole = manifest.read_text()
    names = ['"../z"', '"/z"', '"."', '""', '"a"', r'"z\\x00"', r'"\\x2e\\x2e/z"']
    cases = [('"z"', name, "damaged") for name in names] + [
        ('"digest":"', '"digest":"../', "damaged"), ('"end":3', '"end":4', "damaged"),
        ('"0644"', '"rwx"', "damaged"), ('{"end":3}\n', "", "incomplete"),
        ('changes":1', 'changes":3', "newer")]
    for old, new, cause in cases:
        manifest.write_text(whole.replace(old, new))
        assert_ends(review(ambit, "apply"), 2, cause)
    manifest.write_text(whole)
    next(f for f in (kept(ambit) / "content").iterdir() if "two" in f.read_text()).write_text("")
    assert_ends(review(ambit, "apply"), 2, "damaged", "nothing was applied")
    assert os.listdir(ambit.workspace) == [] and os.listdir(ambit.home) == ["work"]


@pytest.mark.needs("git")
def test_a_commit_in_a_draft_reaches_the_host(ambit):
    def on_host(script):
        return ambit.spawn("sh", "-ec", script).finish().stdout

    commit = "git add -A; git -c user.name=A -c user.email=a@example.com commit -qm"
    on_host(f"git init -q; echo one > file; {commit} first")
    rules = "use std/git\nprotect $workspace/**/.git/hooks, $workspace/**/.git/config"
    work(ambit, f"echo two > file; {commit} second; git gc -q", rules)
    assert on_host("git log --format=%s") == "first\n"
    assert review(ambit, "apply").returncode == 0
    assert on_host("git fsck; git status -s; git log --format=%s") == "second\nfirst\n"


@pytest.mark.needs("git")
def test_the_git_recipe_refuses_a_link_and_a_forged_index(ambit):
    ambit.spawn("sh", "-c", "git init -q . && git init -q honest").finish()
    work(ambit, """mkdir xgit; touch xgit/x honest/x; git add xgit; git -C honest add x
                   sed -i s,xgit/x,.git/x, .git/index; ln -s config .git/COMMIT_EDITMSG
                   ln -s xgit free""", "use std/git-commit")
    assert_refused(ambit, {".git/index": "@", ".git/COMMIT_EDITMSG": "@"})
