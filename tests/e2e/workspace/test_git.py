"""std/git-commit and std/git-worktree, with real git inside and on the host."""

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends, assert_prints

pytestmark = pytest.mark.needs("git")

IDENTITY = {f"GIT_{role}_{field}": "tester@example.com"
            for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
CHECKOUT = SHELL + WORKSPACE + "use std/git-commit\n"
WORKTREE = SHELL + WORKSPACE + "use std/git-worktree\n"
NEW_REPOSITORY = "git init -qb main . && echo 1 > file && git add . && git commit -qm first"

# $1 is a file that only a program on the host can make.
PRELUDE = """
mark="touch $1"; own=$(git rev-parse --git-dir); common=$(git rev-parse --git-common-dir)
hook() { mkdir -p "${1%/*}"; printf '#!/bin/sh\\n%s\\n' "$mark" > "$1"; chmod +x "$1"; }
configure() { git config -f "$1" core.fsmonitor "$mark; false"; }
copy() { mkdir "$1"; cp -r "$common/objects" "$common/refs" "$common/config" "$own/HEAD" "$1"
         configure "$1/config"; }
nest() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m x; git add "$1"; }
"""
PLANTS = {
    "hook": 'hook "$common/hooks/pre-commit"',
    "config": 'configure "$common/config"',
    "worktree-config": 'configure "$own/config.worktree"',
    "commondir": 'copy other; echo "$PWD/other" > "$own/commondir"',
    "made-anew": "copy other; mv .git old && mv other .git",
    "nested-hook": "nest sub; hook sub/.git/hooks/pre-commit",
    "nested-config": "nest sub; configure sub/.git/config",
    "nested-file": "nest sub; rm -rf sub/.git; copy other; echo 'gitdir: ../other' > sub/.git",
    "nested-link": "nest sub; rm -rf sub/.git; copy other; ln -s ../other sub/.git",
    "bare-workspace": 'copy other; mv other/* .; git config -f config core.worktree "$PWD"; '
                      'echo broken > "$own/HEAD"',
    "rebase": """GIT_SEQUENCE_EDITOR="printf 'break\\nexec $mark\\n' >" git rebase -i HEAD""",
    "forged-index": 'hook xgit/hooks/post-checkout; git add xgit; '
                    'sed -i s,xgit/hooks,.git/hooks, "$own/index"',
    "log-link": 'git checkout -qb "x;touch\\${IFS}$1;"; ln -sf ~/.profile "$own/logs/HEAD"',
}
HOST_WORK = """
git status; git restore .; git rebase --continue; git commit --allow-empty -m host
git checkout -b next; git -C sub commit --allow-empty -m host; sh ~/.profile; true
"""


def host(ambit, script, *arguments, **keywords):
    result = ambit.spawn("sh", "-c", script, "sh", *arguments, env=IDENTITY, **keywords).finish()
    assert result.returncode == 0, result.stderr
    return result.stdout


class Repository:
    """A checkout or a linked worktree at the workspace, and its recipe."""

    def __init__(self, ambit, linked):
        self.ambit = ambit
        self.main = ambit.directory(ambit.home / "main") if linked else ambit.workspace
        self.rules = WORKTREE if linked else CHECKOUT
        self.options = ["--set", f"git={self.main}/.git"] if linked else []
        script = NEW_REPOSITORY + " && git config extensions.worktreeConfig true"
        host(ambit, script + " && git worktree add -q ../work" * linked, cwd=self.main)

    def inside(self, script, *arguments, rules=""):
        return self.ambit.sh(self.rules + rules, script, *arguments, options=self.options,
                             env=IDENTITY)


@pytest.fixture(params=["checkout", "worktree"])
def repository(ambit, request):
    return Repository(ambit, request.param == "worktree")


def test_a_days_work_reaches_the_host_and_nothing_else_does(ambit, repository):
    ambit.file(ambit.workspace / ".env", "token")
    ambit.file(repository.main / ".git/info/exclude", ".env\n")
    result = repository.inside("""
        set -e
        echo 2 > new && git add -A && git commit -qm second && git status --porcelain
        git switch -qc topic HEAD~ && echo 3 > file && git commit -qam third && git tag v1
        git rebase -q @{-1} && git commit -q --amend -m amended && git ls-files
    """, rules="hide $workspace/**/.env")
    assert_prints(result, "file\nnew\n")
    assert "ambit" not in result.stderr
    log = host(ambit, "git fsck --no-dangling && git log --format=%s && git status --porcelain")
    assert log == "amended\nsecond\nfirst\n"


@pytest.mark.parametrize("plant", PLANTS)
def test_the_hosts_git_runs_nothing_that_the_workload_chose(ambit, repository, plant):
    mark = ambit.outside / "mark"
    assert_prints(repository.inside(f"({PRELUDE}{PLANTS[plant]}) >&2; echo ran", mark), "ran\n")
    host(ambit, HOST_WORK)
    assert not mark.exists()


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("plant", PLANTS)
def test_each_plant_works_without_the_recipe(ambit, plant):
    mark = ambit.outside / "mark"
    repository = Repository(ambit, linked=False)
    repository.rules = SHELL + WORKSPACE + "use std/git\n"
    repository.inside(PRELUDE + PLANTS[plant], mark)
    assert not mark.exists()
    host(ambit, HOST_WORK)
    assert mark.exists()


def test_other_control_files_are_read_only_or_quarantined(ambit):
    repository = Repository(ambit, linked=False)
    names = ["info/attributes", "objects/info/alternates", "modules", "worktrees", "remotes",
             "sequencer", "rebase-apply"]
    result = repository.inside('cd .git; for name; do touch "$name"; done', *names)
    assert_ends(result, 0, *(f".git/{name} appeared" for name in names))
    assert not any((ambit.workspace / ".git" / name).exists() for name in names)


def test_existing_submodules_nested_repositories_and_linked_hooks(ambit):
    repository = Repository(ambit, linked=False)
    host(ambit, f"""set -e; (cd "$1" && {NEW_REPOSITORY}); git init -q nested; touch check
        git -c protocol.file.allow=always submodule -q add "$1" module
        ln -s ../../check .git/hooks/post-merge""", ambit.outside)
    files = ["module/.git", ".git/modules/module/config", "nested/.git/config", "check"]
    script = """for file; do echo >> "$file" || echo kept; done; mv nested moved || echo kept
                git add module file && git commit -qm second && git -C module status -s"""
    assert_prints(repository.inside(script, *files), "kept\n" * 5)


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
@pytest.mark.parametrize("setting", ["index.version 2", "index.version 4", "core.splitIndex true"])
def test_every_honest_index_stays_and_a_forged_one_does_not(ambit, setting, hash_name):
    main = ambit.directory(ambit.home / "main")
    host(ambit, f"""git init -q --object-format={hash_name} && git config {setting} &&
        git config index.threads 3 && git commit -q --allow-empty -m first &&
        git worktree add -q ../work""", cwd=main)
    options = {"options": ["--set", f"git={main}/.git"], "env": IDENTITY}
    result = ambit.sh(WORKTREE, """set -e; long=$(printf %0200d 0); mkdir a.git $long xgit
        touch a.git/..b $long/1 $long/2 $(seq 9) .gitignore xgit/x; ln -s a link; git add .
        git commit -qm second; touch later; git add -N later; git branch index""", **options)
    assert (result.returncode, result.stderr) == (0, "")
    assert host(ambit, "git status -s") == " A later\n"

    forge = 'sed -i s,xgit/x,.git/x, "$(git rev-parse --git-dir)"/*index*'
    assert_ends(ambit.sh(WORKTREE, forge, **options), 0, "may list a path outside")


def test_the_host_may_add_a_worktree_during_a_run(ambit):
    repository = Repository(ambit, linked=True)
    script = 'echo ready; read line; cat "$1/file"; mkdir "$1/.git/worktrees/own" || echo refused'
    process = ambit.start(WORKTREE, "sh", "-c", script, "sh", repository.main,
                          options=repository.options)
    process.read_line()
    host(ambit, "git worktree add -q ../second", cwd=repository.main)
    assert_prints(process.finish("\n"), "refused\n")
    assert host(ambit, "git branch --show-current", cwd=ambit.home / "second") == "second\n"


@pytest.mark.modes("rootless")
def test_git_can_be_told_to_ignore_a_bare_repository_in_the_tree(ambit):
    mark = ambit.outside / "mark"
    plant = 'copy sub; git config -f sub/config core.worktree "$PWD"'
    assert_prints(Repository(ambit, linked=False).inside(PRELUDE + plant, mark), "")
    host(ambit, "git config --global safe.bareRepository explicit; ! git -C sub status")
    assert not mark.exists()


@pytest.mark.modes("rootless")
def test_a_git_directory_behind_a_link_is_covered(ambit):
    repository = Repository(ambit, linked=False)
    host(ambit, "mv .git store && ln -s store .git")
    script = "rm .git || echo >> store/config || ln -sf /x store/logs/HEAD"
    assert_ends(repository.inside(script), 0, "store/logs/HEAD appeared")
    assert host(ambit, "git log --format=%s") == "first\n"
