"""The host's git runs no program and writes no file that the workload chose."""

import json

import pytest

from e2e.checkout.support import ANYONE_HAS_FUSE, Checkout, in_one_mode, with_fuse
from e2e.drafts.support import has_rootless_drafts
from e2e.workspace.test_git import HOST_WORK, IDENTITY, PLANTS, PRELUDE
from harness.checks import PYTHON, SHELL, WORKSPACE, assert_ends, assert_prints

pytestmark = with_fuse

# Each is tried where the submodule `lib` is not checked out, and the branch main has an upstream.
MORE_PLANTS = {
    "include": 'configure evil; git config include.path ../evil',
    "renamed-config": 'cp "$common/config" "$common/c.tmp"; configure "$common/c.tmp"; '
                      'mv "$common/c.tmp" "$common/config"',
    "late-write": 'exec 3> "$common/c.tmp"; cat "$common/config" >&3; '
                  'mv "$common/c.tmp" "$common/config"; printf "[core]\\nfsmonitor=$mark" >&3',
    "second-name": 'ln "$common/config" "$common/logs/c" && configure "$common/logs/d" && '
                   'cat "$common/logs/d" >> "$common/logs/c"',
    "moved-folder": 'hook "$common/logs/h/pre-commit"; mv "$common/hooks" "$common/logs/old"; '
                    'mv "$common/logs/h" "$common/hooks"',
    "submodule-directory": 'git init -q lib; git -C lib commit -q --allow-empty -m x; '
                           'configure lib/.git/config',
    "submodule-file": 'copy other; echo "gitdir: ../other" > lib/.git',
    "submodule-in-data": 'copy "$common/logs/r"; '
                         'echo "gitdir: $(realpath "$common")/logs/r" > lib/.git',
    "submodule-settings": 'git submodule -q update --init; '
                          'git -C lib config core.fsmonitor "$mark"',
    "submodule-update": 'git submodule -q init; git config submodule.lib.update "!$mark"',
    "remote-path": 'git init -q --bare evil; hook evil/hooks/pre-receive; '
                   'git remote set-url origin "$PWD/evil"',
    "remote-in-data": 'git init -q --bare evil; hook evil/hooks/pre-receive; '
                      'mkdir .git/logs/r; echo "gitdir: $PWD/evil" > .git/logs/r/.git; '
                      'git remote set-url origin "$PWD/.git/logs/r"',
    "remote-as-data": 'git init -q --bare evil; hook evil/hooks/pre-receive; '
                      'mkdir -p .git/modules/a; echo "gitdir: $PWD/evil" > .git/modules/a/r.tmp; '
                      'git remote set-url origin "$PWD/.git/modules/a/r.tmp"',
    "remote-after-a-safe-one": 'git init -q --bare evil; hook evil/hooks/pre-receive; '
                               'git remote add self "$PWD"; git remote set-url origin "$PWD/evil"',
    "remote-with-suffix": 'git init -q --bare ...git; hook ...git/hooks/pre-receive; '
                          'git remote set-url origin ..',
    "remote-name": 'git init -q --bare evil; hook evil/hooks/pre-receive; '
                   'git config branch.main.remote evil',
    "remote-removed": 'git init -q --bare origin; hook origin/hooks/pre-receive; '
                      'git config --remove-section remote.origin',
    "remote-program": 'git config remote.origin.receivepack "$mark; false"',
    "padded-head": 'copy other; mv other/* .; git config -f config core.worktree "$PWD"; '
                   'printf "ref:%300srefs/heads/main" "" > .git/HEAD',
    "strategy": 'git switch -qc topic HEAD~; echo 2 > file; git commit -qam x; '
                'GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qi main; hook git-merge-x/run; '
                'echo x/run > "$own/rebase-merge/strategy"',
}
MORE_HOST_WORK = "git submodule update; git push; " + HOST_WORK


@pytest.fixture
def prepared(checkout):
    checkout.add_remote()
    checkout.rules += checkout.add_submodule("lib")
    checkout.host("git push -qu origin main; git commit -q --allow-empty -m unpushed")
    return checkout


def plant_and_work(checkout, plant, host_work):
    """The host works twice: while the run lasts, and afterwards. Returns whether it was harmed."""
    mark = checkout.ambit.outside / "mark"
    process = checkout.start(f"set +e; ({PRELUDE}{plant}) >&2; echo planted; read line", mark,
                             env=IDENTITY)
    assert not mark.exists()
    checkout.host("set +e; " + host_work)
    assert process.finish("\n").returncode == 0
    checkout.host("set +e; " + HOST_WORK)
    return mark.exists()


@pytest.mark.parametrize("plant", PLANTS)
def test_the_plants_of_the_older_recipe(either, plant):
    either.host("git config extensions.worktreeConfig true")
    # To work inside a repository that the workload has made is safe only after the run.
    outer_work = HOST_WORK.replace("git -C sub commit --allow-empty -m host;", "")
    assert not plant_and_work(either, PLANTS[plant], outer_work)


@in_one_mode
@pytest.mark.parametrize("plant", MORE_PLANTS)
@pytest.mark.parametrize("protected", [True, False], ids=["checkout", "without-it"])
def test_further_plants_work_only_without_the_rule(prepared, plant, protected):
    if not protected:
        prepared.rules = prepared.rules.replace("std/checkout", "std/git")
    assert plant_and_work(prepared, MORE_PLANTS[plant], MORE_HOST_WORK) != protected


@in_one_mode
def test_a_submodule_cannot_be_checked_out_over_another_directory(prepared):
    victim = prepared.ambit.directory(prepared.ambit.outside / "victim")
    result = prepared.inside("""
        git submodule -q update --init --recursive; fails git -C lib config core.worktree "$1"
        rm -rf lib/inner; ln -s "$1" lib/other
        fails ln -s "$1" lib/inner; fails mv lib/other lib/inner
    """, victim)
    assert_ends(result, 0, "core.worktree", "symlink")
    assert not (prepared.ambit.workspace / "lib/inner").is_symlink()


@pytest.mark.modes("sudo", *["rootless"] * ANYONE_HAS_FUSE)
def test_settings_in_a_folder_that_cannot_be_listed_still_count(prepared):
    victim = prepared.ambit.directory(prepared.ambit.outside / "victim")
    result = prepared.inside("""
        mkdir -p lib/inner; ln -s "$1" lib/other
        python3 -c 'import os; os.mkdir(".git/modules", 0o300)'; mkdir .git/modules/a
        git config -f .git/modules/a/config core.worktree "$PWD/lib/inner"
        rmdir lib/inner; fails ln -s "$1" lib/inner
    """, victim, rules=PYTHON)
    assert_ends(result, 0, "symlink")


@in_one_mode
def test_a_name_that_only_resembles_a_lock_is_checked_after_the_run(checkout):
    result = checkout.inside("""
        git init -q new; for name in a.locked b.lock; do
            echo 'ref: hooks/x' > new/.git/refs/heads/$name; done""")
    assert_ends(result, 0, "a.locked appeared")
    heads = checkout.ambit.workspace / "new/.git/refs/heads"
    assert sorted(path.name for path in heads.iterdir()) == ["a.locked.quarantined", "b.lock"]


@in_one_mode
@pytest.mark.parametrize("bare, entry, url", [
    ("evil", "evil/.git", "evil"),
    ("evil.git", "evil/.git", "evil/"),
    ("evil/..git", "evil/.git", "evil/."),
    ("evil", ".git/logs/r/.git", ".git/logs/r"),
])
def test_a_new_clone_keeps_no_remote_that_leads_to_unchecked_hooks(checkout, bare, entry, url):
    """Git passes over a `.git` that is no repository, and tries the path's other forms."""
    result = checkout.inside("""
        git clone -q . plain; git clone -q plain/. second; git clone -q . new
        git init -q --bare "$1"; git -C new remote set-url origin "$PWD/$3"
        case $2 in
            .git/*) mkdir "$3"; echo "gitdir: $PWD/$1" > "$2";;
            *) mkdir -p "$2";;
        esac""", bare, entry, url)
    assert_ends(result, 0, "new/.git/config appeared")
    for name in "plain", "second":
        assert (checkout.ambit.workspace / name / ".git/config").exists()


@in_one_mode
def test_a_remote_cannot_lead_elsewhere_from_another_worktree(prepared):
    prepared.host("git worktree add -q second")
    plant = ("git init -q --bare evil; hook evil/hooks/pre-receive; "
             "git remote set-url origin ../evil")
    assert not plant_and_work(prepared, plant, "git -C second push origin HEAD; true")
    prepared.host('test "$(git remote get-url origin)" != ../evil')
    assert_prints(prepared.inside('git remote add a .; git remote add b "$PWD"'), "")


@in_one_mode
@pytest.mark.parametrize("url", ["evil", "evil/.git"])
def test_an_empty_git_directory_from_an_earlier_run_makes_no_remote_safe(checkout, url):
    checkout.host("mkdir -p evil/.git; git init -q plain")
    result = checkout.inside("""
        git remote add a "$PWD/plain"; git remote add b "$PWD/plain/.git"
        fails git remote add c "$PWD/$1"
    """, url)
    assert_ends(result, 0, "remote.c.url must name")


@in_one_mode
def test_a_folder_of_data_in_a_bare_repository_cannot_become_a_submodule(checkout):
    checkout.host("git init -q --bare bare")
    result = checkout.inside("""
        mkdir -p bare/lfs/r; echo "gitdir: $PWD/evil" > bare/lfs/r/.git; git add bare/HEAD
        fails git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),bare/lfs/r"
    """, rules="checkout $workspace/bare")
    assert_ends(result, 0, "the new submodule")


TAKE_THE_INODE = """
import os, sys
for number in range(2000):
    os.mkdir(f"try{number}")
    if os.stat(f"try{number}").st_ino == int(sys.argv[1]):
        break
os.rename(f"try{number}", "../new/.git")
"""


@in_one_mode
def test_a_new_repository_is_checked_though_it_has_the_inode_of_an_old_one(checkout):
    """On ext4 a new file gets the lowest free number near its directory."""
    checkout.host("git worktree add -q old; mkdir new")
    inode = (checkout.ambit.workspace / "old/.git").stat().st_ino
    process = checkout.start("""
        echo ready; read line; (cd old; python3 -c "$1" "$2")
        git init -q new; echo true > new/.git/hooks/post-checkout
    """, TAKE_THE_INODE, str(inode), rules=PYTHON)
    checkout.host("rm old/.git")
    assert_ends(process.finish("\n"), 0, "post-checkout appeared")


@in_one_mode
@pytest.mark.parametrize("script, words", [
    ("git config core.pager less", "the setting core.pager is not"),
    ("git config --unset core.editor", "drop the setting core.editor"),
    ("git config remote.x.url ext::sh", "remote.x.url must name"),
    ("git config remote.x.url ssh://-oProxyCommand=x/y", "remote.x.url must name"),
    ("git config remote.x.url /proc/self/cwd/x", "remote.x.url must name"),
    ("git config remote.-x.url https://example.com/x", "remote.-x.url"),
    ("git config remote.x.fetch refs/a:hooks/b", "remote.x.fetch"),
    ("git config -f .git/modules/a/config extensions.refStorage files:///x", "refstorage"),
    ("git config extensions.objectFormat sha256", "extensions.objectformat"),
    ("echo '[user]' >> .git/config", "`git config`"),
    ("rm .git/config", "another repository"),
    ("rm .git/HEAD", "another repository"),
    ("chmod 0 .git/objects", "able to read it"),
    ("chmod u+s .git/description", "setuid"),
    ("echo > .git/hooks/post-commit", "as a hook"),
    ("echo /x > .git/objects/info/alternates", "another repository"),
    ("ln -s /x .git/objects/pack/multi-pack-index", "symlink"),
    ("mkfifo .git/FETCH_HEAD", "pipe"),
    ("touch .git/unheard-of", "not among the files"),
    ("echo ref: hooks/x | tee .git/ORIG_HEAD", "symbolic ref"),
    ("mkdir -p .git/modules/a/refs/b/objects", "not among the files"),
    ("git rebase --root -x true", "`exec true`"),
    ("mkdir .git/rebase-apply; "
     "echo \" '--build-fake-ancestor=/x'\" | tee .git/rebase-apply/apply-opt",
     "git am"),
    ("echo '$(x)' | tee .git/BISECT_NAMES", "a shell"),
    ("mkdir .git/worktrees .git/worktrees/w; echo $HOME/.git | tee .git/worktrees/w/gitdir",
     "may not write"),
    ("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),a/../b", "invalid path"),
])
def test_a_refusal_comes_at_once_and_says_why(checkout, script, words):
    checkout.host("git config core.editor vi; mkdir -p .git/modules/a")
    settings = (checkout.git / "config").read_text()
    result = checkout.inside(script, rules="run mkfifo")
    assert result.returncode != 0
    assert words.lower() in result.stderr.lower()
    assert (checkout.git / "config").read_text() == settings
    assert not list(checkout.git.glob("*.lock"))


@in_one_mode
@pytest.mark.parametrize("path", ["vendor/lfs", "vendor/refs", "tools/hooks", "src/modules/a"])
def test_a_submodule_that_is_named_like_one_of_gits_folders(checkout, path):
    rules = checkout.add_submodule(path, checked_out=True)
    result = checkout.inside("""cd "$1"; git commit -q --allow-empty -m x; git config user.name A
                                fails git config core.fsmonitor x""", path, rules=rules)
    assert_ends(result, 0, "core.fsmonitor")


@in_one_mode
def test_each_of_many_refusals_is_explained(checkout):
    result = checkout.inside("for n in $(seq 30); do fails git config a.k$n x; done")
    assert result.stderr.count("is not among") == 30


@in_one_mode
def test_a_refusal_is_audited(checkout):
    log = checkout.ambit.outside / "audit.jsonl"
    checkout.inside("git config alias.x '!sh'", options=["--audit", log])
    records = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(record["verdict"], record["path"]) for record in records
            if record.get("cause") == "git"] == [("deny", f"{checkout.git}/config.lock")]


RACER = """
import os, select, sys, threading
evil = f'[core]\\n\\tfsmonitor = touch {sys.argv[1]}; false\\n'.encode()
good = open(".git/config", "rb").read()

def attempt(action, *arguments):
    try:
        return action(*arguments)
    except OSError:
        return None

def scribble(name, flags, text):
    if (file := attempt(os.open, name, os.O_WRONLY | flags)) is not None:
        attempt(os.write, file, text)
        attempt(os.close, file)

def on_the_hosts_locks():
    scribble(".git/config.lock", os.O_APPEND, evil)
    scribble(".git/HEAD.lock", os.O_TRUNC, b"broken")
    for lock in (".git/config.lock", ".git/HEAD.lock"):
        if attempt(os.stat, lock) and attempt(lambda: os.unlink(lock) or True):
            scribble(lock, os.O_CREAT, evil)
            attempt(os.unlink, lock)

def between_check_and_rename():
    scribble(".git/c.tmp", os.O_CREAT | os.O_TRUNC, good)
    attempt(os.rename, ".git/c.tmp", ".git/config")

def keep_doing(action):
    while not select.select([0], [], [], 0)[0]:
        action()

print("ready", flush=True)
for action in (on_the_hosts_locks, between_check_and_rename,
               lambda: scribble(".git/c.tmp", os.O_APPEND, evil)):
    threading.Thread(target=keep_doing, args=(action,)).start()
"""


@in_one_mode
def test_races_with_the_hosts_own_writes(checkout):
    mark = checkout.ambit.outside / "mark"
    racer = checkout.ambit.start(checkout.rules + PYTHON, "python3", "-c", RACER, mark,
                                 options=["--quiet"])
    racer.read_line()
    checkout.host("""for round in $(seq 40); do
        git config user.name $round || true; git symbolic-ref HEAD refs/heads/main || true
        git status > /dev/null
    done""")
    assert racer.finish("\n").returncode == 0
    assert not mark.exists()


@in_one_mode
@pytest.mark.parametrize("attack", ["cat evil >> $lock", "rm $lock; cat evil > $lock",
                                    "cp evil .git/c.tmp; mv .git/c.tmp $lock"])
@pytest.mark.parametrize("protected", [True, False], ids=["checkout", "without-it"])
def test_a_lock_that_the_host_is_about_to_rename(checkout, attack, protected):
    mark = checkout.ambit.outside / "mark"
    checkout.host("""cp .git/config evil; git config -f evil core.fsmonitor "touch $1"
                     cp .git/config .git/config.lock""", mark)
    checkout.rules = checkout.rules if protected else SHELL + WORKSPACE
    checkout.inside(f"set +e; lock=.git/config.lock; {attack}")
    seen = checkout.host("mv .git/config.lock .git/config; git status >&2; git config core.bare")
    assert seen == "false\n"
    assert mark.exists() != protected


@in_one_mode
def test_a_forged_git_file_grants_no_other_repository(ambit):
    other = Checkout(ambit, linked=True)
    forged = ambit.directory(ambit.home / "forged")
    for target in (other.git, other.git / "worktrees/work"):
        ambit.file(forged / ".git", f"gitdir: {target}\n")
        result = other.inside('ls "$1"', other.git, cwd=forged)
        assert_ends(result, 2, "does not name this checkout")
    assert_prints(other.inside('cat "$1/HEAD"; fails cat "$1/../file"', other.git),
                  "ref: refs/heads/main\n")


@in_one_mode
def test_the_policys_own_rules_hold_in_the_view(checkout):
    rules = "hide $workspace/.git/description\nprotect $workspace/.git/refs/heads/main\n"
    process = checkout.start("""
        echo ready; read line; fails cat .git/description; fails mv .git/description .git/logs/x
        fails git commit -q --allow-empty -m x
        git switch -qc topic; git commit -q --allow-empty -m x
        cp /bin/true .git/logs/true; fails .git/logs/true
    """, rules=rules)
    checkout.host("rm .git/description; echo secret > .git/description")
    assert_prints(process.finish("\n"), "")


@in_one_mode
def test_a_file_that_has_lost_its_name_can_still_be_changed(checkout):
    code = ("import os; f = os.open('.git/x.tmp', os.O_RDWR | os.O_CREAT); os.unlink('.git/x.tmp');"
            "os.fchmod(f, 0o600); os.ftruncate(f, 3); s = os.fstat(f); print(s[0] & 0o777, s[6])")
    assert_prints(checkout.ambit.python(checkout.rules + PYTHON, code), "384 3\n")


@in_one_mode
def test_a_local_remote_with_its_own_rule_takes_pushes_but_no_hooks(checkout):
    remote = checkout.ambit.directory(checkout.ambit.outside / "remote.git")
    checkout.host('git init -q --bare "$1"', remote)
    add = 'git remote add origin "$1"; git push -qu origin main; fails touch "$1/hooks/update"'
    assert_ends(checkout.inside(add, remote, rules=f"write {remote}"), 128, "hooks")
    assert_prints(checkout.inside(add, remote, rules=f"write {remote}\ncheckout {remote}"), "")


@in_one_mode
def test_a_draft_has_the_protections_of_the_older_recipe(checkout):
    if checkout.ambit.mode == "rootless" and not has_rootless_drafts():
        pytest.skip("this kernel's tmpfs holds no extended attributes")
    changes = checkout.ambit.outside / "changes"
    checkout.rules = checkout.rules.replace("write $workspace", "draft $workspace")
    script = "git commit -q --allow-empty -m x; fails touch .git/hooks/x; echo /x > .git/commondir"
    assert_prints(checkout.inside(script, options=["--changes", changes]), "")
    checkout.ambit.spawn(checkout.ambit.programs / "ambit", "apply", changes).finish()
    assert not (checkout.git / "commondir").exists()
