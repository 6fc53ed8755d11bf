"""The host works on hidden and protected paths during a run."""

import contextlib
import fcntl
import os
import shutil
import signal
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness.checks import PYTHON, SHELL, WORKSPACE, assert_ends, assert_prints
from harness.waiting import wait_until

from ..drafts.support import has_rootless_drafts
from .test_git import IDENTITY, Repository, host

READABLE = "param workspace default cwd\nread $workspace\n"
SECRETS = "hide $workspace/**/.env\n"
privileged = pytest.mark.modes("root")
pytestmark = pytest.mark.modes("root", "rootless")


class Run:
    """A shell in a sandbox, which runs one line at a time."""

    def __init__(self, ambit, rules, **keywords):
        loop = 'echo ready; while read -r line; do (eval "$line") 3>&1 >&2; echo $?; done'
        policy = rules if isinstance(rules, Path) else SHELL + rules
        self.process = ambit.start(policy, "sh", "-c", loop, **keywords)
        assert self.process.read_line() == "ready"
        self.supervisor = self.process.supervisor()
        self.mounts = Path(f"/proc/{self.child('ambit-init')}/mountinfo")

    def child(self, name):
        children = Path(f"/proc/{self.supervisor}/task/{self.supervisor}/children").read_text()
        return next(int(pid) for pid in children.split()
                    if Path(f"/proc/{pid}/comm").read_text() == name + "\n")

    def can(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        return self.process.read_line() == "0"

    def await_cover(self, path):
        def is_covered():
            assert self.process.poll() is None, self.process.finish().stderr
            return f" {path} " in self.mounts.read_text()
        wait_until(is_covered, f"{path} is covered")
        self.await_watcher()

    def await_watcher(self):
        """Returns when the watcher sleeps with no timer, and so has nothing left to do."""
        status = Path(f"/proc/{self.child('ambit-plan')}/status")
        seen = []

        def is_idle():
            assert status.exists(), self.process.finish().stderr
            seen.append(status.read_text())
            return "S (sleeping)" in seen[-1] and seen[-4:] == [seen[-1]] * 4
        wait_until(is_idle, "the watcher is idle")

    def stalled(self):
        """Stops the watcher for a `with` block, which holds a gap open."""
        return Stalled(self.child("ambit-plan"), self)

    @contextlib.contextmanager
    def stopping_after(self, calls):
        """Has strace stop the watcher after its next use of each system call in `calls`.

        Gives a function that lets the watcher go on to its next stop.
        """
        self.await_watcher()
        watcher = self.child("ambit-plan")
        command = ["strace", "-p", str(watcher), "-e", f"trace={calls}",
                   "-e", f"inject={calls}:signal=STOP:when=1"]
        is_stopped = False
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
            def next_stop():
                nonlocal is_stopped
                if is_stopped:
                    os.kill(watcher, signal.SIGCONT)
                is_stopped = any("stopped by SIGSTOP" in line for line in tracer.stderr)
                assert is_stopped

            try:
                assert any("attached" in line for line in tracer.stderr)
                yield next_stop
            finally:
                tracer.terminate()
        os.kill(watcher, signal.SIGCONT)

    def end(self):
        return self.process.finish()


class Stalled:
    def __init__(self, pid, run):
        self.pid, self.run = pid, run

    def __enter__(self):
        self.run.await_watcher()
        os.kill(self.pid, signal.SIGSTOP)
        status = Path(f"/proc/{self.pid}/status")
        wait_until(lambda: "T (stopped)" in status.read_text(), "the watcher stops")

    def __exit__(self, *error):
        os.kill(self.pid, signal.SIGCONT)


def save(ambit, path, text="new secret"):
    """Saves as editors do: to a temporary name beside the file, and then by rename."""
    ambit.file(path.with_name("saving.tmp"), text).rename(path)


def with_quota(name, value):
    script = (f"echo {value} > /proc/sys/user/{name}; "
              'exec unshare --map-user=1000 --map-group=1000 "$@"')
    return ["unshare", "--map-root-user", "sh", "-c", script, "-"]


def assert_quiet(result):
    assert result.returncode == 0 and "ambit-run" not in result.stderr, result.stderr


def by_removal(ambit, path):
    path.unlink()
    ambit.file(path, "new secret")


def with_a_backup(ambit, path):
    path.rename(path.with_name("backup~"))
    ambit.file(path, "new secret")
    path.with_name("backup~").unlink()


def from_outside(ambit, path):
    ambit.file(ambit.outside / "file", "new secret").rename(path)


def with_its_parent(ambit, path):
    ambit.file(ambit.outside / "new" / path.name, "new secret")
    path.parent.rename(path.parent.with_name("old"))
    (ambit.outside / "new").rename(path.parent)


def after_its_parent_is_gone(ambit, path):
    shutil.rmtree(path.parent)
    ambit.file(path, "new secret")


@pytest.mark.parametrize("change", [by_removal, with_a_backup, from_outside, with_its_parent,
                                    after_its_parent_is_gone])
@pytest.mark.parametrize("rules", [WORKSPACE + "hide", WORKSPACE + "protect"],
                         ids=["hide", "protect"])
def test_a_replaced_file_is_covered_again(ambit, rules, change):
    file = ambit.file(ambit.workspace / "sub/file")
    ambit.file(ambit.workspace / "neighbour")
    run = Run(ambit, f"{rules} $workspace/sub/file")
    for step in (change, save):
        step(ambit, file)
        run.await_cover(file)
        assert run.can("cat sub/file") == rules.endswith("protect")
        assert not run.can("echo > sub/file") and not run.can("rm sub/file")
    assert run.can("cat neighbour")
    assert run.end().returncode == 0
    assert file.read_text() == "new secret"


@pytest.mark.modes("root", "rootless", "sudo")
def test_a_plain_save_is_covered_in_silence(ambit):
    files = [ambit.file(ambit.workspace / name) for name in (".env", "kept")]
    run = Run(ambit, WORKSPACE + SECRETS + "protect $workspace/kept")
    for file in files * 3:
        save(ambit, file)
        assert file.read_text() == "new secret"
        run.await_cover(file)
    assert run.can("cat kept") and not run.can("cat .env")
    assert_quiet(run.end())


def test_a_replaced_program_still_does_not_run(ambit):
    tool, other = (ambit.file(ambit.workspace / name, Path("/bin/true").read_bytes(), 0o755)
                   for name in ("tool", "other"))
    run = Run(ambit, WORKSPACE + "run $workspace\ndeny run $workspace/tool")
    ambit.file(ambit.workspace / "new", tool.read_bytes(), 0o755).rename(tool)
    run.await_cover(tool)
    assert run.can("./other") and run.can("test -s tool") and not run.can("./tool")
    assert_quiet(run.end())


def test_a_replaced_directory_is_covered_again(ambit):
    for name in ("keys", "hooks"):
        ambit.file(ambit.workspace / name / "old")
    run = Run(ambit, WORKSPACE + "hide $workspace/keys\nprotect $workspace/hooks")
    for name in ("keys", "hooks"):
        shutil.rmtree(ambit.workspace / name)
        ambit.file(ambit.workspace / name / "new")
        run.await_cover(ambit.workspace / name)
    assert run.can("cat hooks/new") and not run.can("touch hooks/own") and not run.can("ls keys")
    assert run.end().returncode == 0


@pytest.mark.parametrize("by_link", [False, True])
def test_a_replaced_link_to_a_hidden_file(ambit, by_link):
    link = ambit.workspace / ".env"
    link.symlink_to(ambit.file(ambit.workspace / "real"))
    other = ambit.file(ambit.workspace / "other", "secret")
    run = Run(ambit, READABLE + "hide $workspace/.env")
    if by_link:
        (ambit.workspace / "new").symlink_to("other")
        (ambit.workspace / "new").rename(link)
        run.await_cover(other)
    else:
        save(ambit, link)
    run.await_cover(link)
    assert not run.can("cat .env") and not run.can("cat real")
    assert run.can("cat other") != by_link
    assert run.end().returncode == 0


def test_a_link_on_the_way_may_be_pointed_elsewhere(ambit):
    files = [ambit.file(ambit.workspace / name / "key") for name in ("v1", "v2")]
    (ambit.workspace / "current").symlink_to("v1")
    run = Run(ambit, WORKSPACE + "hide $workspace/current/key")
    (ambit.workspace / "new").symlink_to("v2")
    (ambit.workspace / "new").rename(ambit.workspace / "current")
    run.await_cover(files[1])
    assert run.can("ls current/") and not run.can("cat current/key")
    assert run.end().returncode == 0


@pytest.mark.parametrize("rules", [WORKSPACE + SECRETS, READABLE + SECRETS,
                                   "param workspace default cwd\ndraft $workspace\n" + SECRETS],
                         ids=["write", "read", "draft"])
def test_a_new_file_is_hidden_as_it_appears(ambit, rules):
    if "draft" in rules and ambit.mode == "rootless" and not has_rootless_drafts():
        pytest.skip("this kernel's tmpfs holds no extended attributes")
    ambit.directory(ambit.workspace / "old/deep/er")
    run = Run(ambit, rules)
    for directory in (".", "old/deep/er", "new/deep/er"):
        ambit.file(ambit.workspace / directory / "neighbour")
        run.await_cover(ambit.file(ambit.workspace / directory / ".env", "secret"))
        assert run.can(f"cat {directory}/neighbour") and not run.can(f"cat {directory}/.env")
    assert run.end().returncode == 0


@pytest.mark.parametrize("pattern", ["sub/key", "sub/*y", "sub"])
def test_a_missing_path_is_hidden_as_it_appears(ambit, pattern):
    run = Run(ambit, WORKSPACE + f"hide $workspace/{pattern}")
    key = ambit.file(ambit.workspace / "sub/key", "secret")
    run.await_cover(key if "/" in pattern else key.parent)
    assert not run.can("cat sub/key")
    assert run.end().returncode == 0


@pytest.mark.parametrize("rule", [SECRETS, "hide $workspace/old/.env"], ids=["pattern", "path"])
def test_a_moved_directory_keeps_its_covers(ambit, rule):
    ambit.file(ambit.workspace / "old/.env", "secret")
    run = Run(ambit, WORKSPACE + rule)
    host(ambit, "mv old new && sed -i s/secret/newer/ new/.env")
    run.await_cover(ambit.workspace / "new/.env")
    assert run.can("ls new") and not run.can("cat new/.env")
    assert run.end().returncode == 0


@pytest.mark.modes("root", "rootless", "sudo")
def test_locking_the_parent_does_not_conceal_a_replacement(ambit):
    file = ambit.file(ambit.workspace / "sub/file")
    run = Run(ambit, WORKSPACE + "hide $workspace/sub/file")
    assert run.can("chmod 0 sub")
    save(ambit, file)
    if ambit.mode == "root":
        run.await_cover(file)
        assert not run.can("chmod 700 sub; cat sub/file")
    else:
        run.process.wait(timeout=60)
        assert_ends(run.end(), 125, file, "locked")


def test_a_directory_that_was_locked_is_watched_once_it_is_open(ambit):
    run = Run(ambit, WORKSPACE + SECRETS)
    assert run.can("mkdir -m 0 sub")
    run.await_watcher()
    assert run.can("chmod 700 sub")
    run.await_cover(ambit.file(ambit.workspace / "sub/.env", "secret"))
    assert run.end().returncode == 0


READS = ["cat .env", "mv .env loot && cat loot", "ln .env loot && cat loot",
         "cat <> .env && echo >> .env", "cat .env && rm .env"]


@pytest.mark.modes("sudo", "rootless")
@pytest.mark.parametrize("theft", READS)
def test_reading_in_the_gap_is_never_unnoticed(ambit, theft):
    file = ambit.file(ambit.workspace / ".env")
    run = Run(ambit, WORKSPACE + SECRETS)
    with run.stalled():
        save(ambit, file)
        assert run.can(theft)
    if ambit.mode == "rootless":
        assert_ends(run.end(), 0, "new secret", f"ambit-run: `{SECRETS.strip()}`", file)
    else:
        run.process.wait(timeout=60)
        assert_ends(run.end(), 125, "new secret", file, "the workload opened it", "ended")


@pytest.mark.parametrize("name", [".env", "new/deep/.env"])
def test_nor_is_reading_a_new_file(ambit, name):
    run = Run(ambit, WORKSPACE + SECRETS)
    with run.stalled():
        file = ambit.file(ambit.workspace / name, "secret")
        assert run.can(f"cat {name}")
    assert_ends(run.end(), 0 if ambit.mode == "rootless" else 125, "ambit-run", file)


@pytest.mark.parametrize("attack", ["echo evil >> kept", "echo evil > own && mv own kept"])
def test_nor_is_writing_in_the_gap(ambit, attack):
    file = ambit.file(ambit.workspace / "kept")
    run = Run(ambit, WORKSPACE + "protect $workspace/kept best-effort")
    with run.stalled():
        save(ambit, file)
        assert run.can(attack)
    if ambit.mode == "rootless" and "mv" in attack:
        assert_ends(run.end(), 0, file, "check it")
    else:
        assert_ends(run.end(), 125, file, "by the workload", "kept.quarantined")


@privileged
def test_a_descriptor_that_was_taken_in_the_gap_is_caught_when_it_is_used(ambit):
    file = ambit.file(ambit.workspace / ".env")
    code = """if True:
        import os
        print("ready", flush=True); input()
        path = os.open(".env", os.O_PATH)
        print("taken", flush=True); input()
        open(f"/proc/self/fd/{path}").read()"""
    run = Run(ambit, PYTHON + WORKSPACE + SECRETS + "env CODE", env={"CODE": code})
    with run.stalled():
        run.process.stdin.write('python3 -c "$CODE" >&3\n')
        run.process.stdin.flush()
        assert run.process.read_line() == "ready"
        save(ambit, file)
        run.process.stdin.write("\n")
        run.process.stdin.flush()
        assert run.process.read_line() == "taken"
    run.await_cover(file)
    assert_ends(run.process.finish("\n"), 125, "the workload opened it")


KEEP_AND_OPEN = """if True:
    import os
    path = os.open(".env", os.O_PATH)
    print("taken", flush=True); input()
    print(open(f"/proc/self/fd/{path}").read(), flush=True)"""


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("order", ["late", "early", "early, after the saver's own"])
def test_an_open_is_noticed_on_either_side_of_the_report_of_a_rename(ambit, order):
    """A kept descriptor gives the order of events that a race with the rename seldom does."""
    file = ambit.file(ambit.workspace / ".env")
    run = Run(ambit, PYTHON + WORKSPACE + SECRETS + "env CODE", env={"CODE": KEEP_AND_OPEN})
    with run.stalled():
        save(ambit, file, "kept secret")
        run.process.stdin.write('python3 -c "$CODE" >&3\n')
        run.process.stdin.flush()
        assert run.process.read_line() == "taken"
        if order == "early":
            save(ambit, file)
    run.await_cover(file)
    with run.stalled():
        if order == "early, after the saver's own":
            file.read_text()
        new = ambit.file(file.with_name("saving.tmp"))
        if order == "late":
            new.rename(file)
        run.process.stdin.write("\n")
        run.process.stdin.flush()
        assert run.process.read_line() == "kept secret"
        if order != "late":
            new.rename(file)
    run.await_cover(file)
    assert_ends(run.end(), 0, file, "was opened")


def test_a_workload_that_waits_for_the_gap_is_stopped_or_reported(ambit):
    file = ambit.file(ambit.workspace / ".env", "secret")
    code = """if True:
        print("ready", flush=True)
        reads = 0
        while reads < 5 and not __import__("os").path.exists("done"):
            for _ in range(1000):
                try:
                    print(open(".env").read(), flush=True)
                    if (reads := reads + 1) == 5:
                        input()
                        break
                except (PermissionError, FileNotFoundError):
                    pass"""
    process = ambit.start(PYTHON + WORKSPACE + SECRETS, "python3", "-c", code)
    process.read_line()
    for _ in range(20):
        host(ambit, "echo secret > ../new && mv ../new .env")
    ambit.file(ambit.workspace / "done")
    result = process.finish("\n")
    # Rootless, a gap's last open may end after it, and then looks like the host's.
    if result.stdout.count("secret") > (2 if ambit.mode == "rootless" else 0):
        assert str(file) in result.stderr
        assert result.returncode == (0 if ambit.mode == "rootless" else 125)


def test_the_hosts_own_reads_in_the_gap_do_not_end_the_run(ambit):
    file = ambit.file(ambit.workspace / ".env", "secret")
    run = Run(ambit, WORKSPACE + SECRETS)
    with run.stalled():
        host(ambit, "sed -i s/secret/new/ .env && sed -i s/new/newer/ .env && cat .env")
        assert run.can("echo work > file && cat file")
    run.await_cover(file)
    result = run.end()
    assert result.returncode == 0
    assert ("cannot tell" in result.stderr) == (ambit.mode == "rootless")


OWN_FILES = ["cp example .env", "echo 1 > .env && sed -i s/1/2/ .env", "cp example t && mv t .env",
             "mkdir -p a/b && cd a/b && echo 1 > .env"]
# These programs open nothing in the workspace, and are known only by opening their libraries.
OWN_FILES += [pytest.param(making, marks=pytest.mark.needs("fanotify-on-usr")) for making in
              ("mv example .env", "ln -s example .env", "mkdir .env && cp example .env")]


@privileged
@pytest.mark.parametrize("making", OWN_FILES)
def test_with_privilege_the_workloads_own_file_stays_its_own(ambit, making):
    ambit.file(ambit.workspace / "example", "example")
    run = Run(ambit, WORKSPACE + SECRETS)
    assert run.can(making + " && grep -R . .env")
    run.await_watcher()
    assert run.can("cd a/b; grep -R . .env && rm -r .env")
    assert_quiet(run.end())


@privileged
def test_until_the_host_writes_to_it(ambit):
    run = Run(ambit, WORKSPACE + SECRETS)
    assert run.can("echo KEY= > .env")
    run.await_watcher()
    (ambit.workspace / ".env").write_text("KEY=secret")
    run.await_cover(ambit.workspace / ".env")
    assert not run.can("cat .env")
    assert_quiet(run.end())


@privileged
@pytest.mark.needs("strace", "fanotify-on-usr")
@pytest.mark.parametrize("pattern", ["**/.env", "outer/inner/.env"], ids=["listed", "named"])
@pytest.mark.parametrize("maker", ["workload", "host"])
def test_a_directory_is_its_makers_though_found_before_it_is_reported(ambit, maker, pattern):
    """One side makes `inner` in the other's `outer`, which is watched but not yet searched."""
    file = ambit.workspace / "outer/inner/.env"
    run = Run(ambit, WORKSPACE + f"hide $workspace/{pattern}")
    with run.stopping_after("fanotify_mark") as next_stop:
        if maker == "workload":
            ambit.directory(ambit.workspace / "outer")
            next_stop()
            assert run.can("mkdir outer/inner && echo own > outer/inner/.env")
        else:
            assert run.can("mkdir outer")
            next_stop()
            ambit.file(file, "secret")
    run.await_watcher()
    assert run.can(f"cat {file}") == (maker == "workload")
    assert_quiet(run.end())


@privileged
@pytest.mark.needs("fanotify-on-usr")
def test_a_file_is_its_writers_in_the_workloads_directory_that_is_not_yet_watched(ambit):
    ambit.file(ambit.workspace / "example", "example")
    run = Run(ambit, WORKSPACE + SECRETS)
    with run.stalled():
        assert run.can("mkdir own moved hosts && echo 1 > own/.env && mv example moved/.env")
        # A file's birth has a coarse time, which must not fall before the launch.
        now = time.time()
        wait_until(lambda: ambit.file(ambit.outside / "clock").stat().st_mtime > now,
                   "the files' clock has moved on")
        ambit.file(ambit.workspace / "hosts/.env", "secret")
    run.await_watcher()
    assert run.can("cat own/.env moved/.env") and not run.can("cat hosts/.env")
    assert_quiet(run.end())


@pytest.mark.modes("rootless")
def test_rootless_it_is_hidden_too_and_the_run_goes_on(ambit):
    ambit.file(ambit.workspace / "example", "example")
    run = Run(ambit, WORKSPACE + SECRETS)
    assert run.can("cp example .env && (cat .env || true)")
    run.await_cover(ambit.workspace / ".env")
    assert not run.can("cat .env")
    assert_ends(run.end(), 0, ".env has appeared and is hidden now, whoever made it")
    assert (ambit.workspace / ".env").read_text() == "example"


@pytest.mark.modes("rootless")
@pytest.mark.needs("strace")
def test_a_save_may_begin_while_its_new_directory_is_only_half_watched(ambit):
    """The watcher stops after its first watch and after its mark, around the creation."""
    file = ambit.file(ambit.workspace / "sub/file")
    run = Run(ambit, WORKSPACE + "protect $workspace/sub/file")
    shutil.rmtree(file.parent)
    with run.stopping_after("inotify_add_watch,fanotify_mark") as next_stop:
        ambit.directory(file.parent)
        next_stop()
        with file.open("w") as saved:
            next_stop()
            saved.write("new secret")
    run.await_cover(file)
    assert run.can("cat sub/file") and not run.can("echo > sub/file")
    result = run.end()
    assert result.returncode == 0 and "so check it" in result.stderr, result.stderr
    assert file.read_text() == "new secret"


def test_the_policy_file_may_be_saved(ambit):
    policy = ambit.file(ambit.workspace / "job.ambit", f"ambit 1\n{SHELL}{WORKSPACE}")
    host(ambit, '"$1" compile job.ambit -o job.ambc', ambit.programs / "ambit")
    run = Run(ambit, ambit.workspace / "job.ambc")
    save(ambit, policy, policy.read_text())
    run.await_cover(policy)
    assert run.can("cat job.ambit") and not run.can("echo >> job.ambit")
    assert_quiet(run.end())


def test_launches_start_while_hidden_files_come_and_go(ambit):
    stop = threading.Event()

    def churn():
        while not stop.wait(0.001):
            ambit.file(ambit.workspace / "sub/.env")
            ambit.file(ambit.workspace / ".env")
            stop.wait(0.001)
            (ambit.workspace / ".env").unlink()
            shutil.rmtree(ambit.workspace / "sub")

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        for _ in range(25):
            assert_prints(ambit.run(SHELL + WORKSPACE + SECRETS, "echo", "ran"), "ran\n")
    finally:
        stop.set()
        thread.join()


def test_a_write_to_a_granted_file_that_was_replaced_fails(ambit):
    file = ambit.file(ambit.outside / "state")
    run = Run(ambit, f"write {file}")
    assert run.can(f"echo first > {file}")
    wait_until(lambda: ambit.file(ambit.outside / "clock").stat().st_mtime > file.stat().st_mtime,
               "the files' clock has moved on")
    save(ambit, file, "the host's")
    wait_until(lambda: f" {file} ro," in run.mounts.read_text(), "the old file is read-only")
    assert not run.can(f"echo second > {file}")
    assert_ends(run.end(), 0, file, "replaced", "grant its directory")


def test_or_if_it_is_quicker_than_that_the_run_does(ambit):
    file = ambit.file(ambit.outside / "state")
    run = Run(ambit, f"write {file}")
    with run.stalled():
        save(ambit, file, "the host's")
        assert run.can(f"echo lost > {file}")
    assert_ends(run.end(), 125, file, "is lost")


@pytest.mark.modes("rootless")
def test_running_out_of_watches_during_the_run_names_the_quota(ambit):
    process = ambit.start(SHELL + WORKSPACE + SECRETS, "sh", "-c", "mkdir $(seq 20); sleep 60",
                          wrapper=with_quota("max_inotify_watches", 8))
    assert_ends(process.finish(), 125, "cannot watch", "fs.inotify.max_user_watches")


HOST_GIT = """set -e
git branch a; git branch -m a b; git config branch.b.note x; git branch -D b
git push -qu origin HEAD; git config user.note "$1"; git fetch -q; git branch -t "r$1" origin/far
sed -i s/$/x/ "$2/.env"; cat "$2/.env"; git status
"""


@pytest.mark.needs("git")
@pytest.mark.parametrize("linked", [False, True], ids=["checkout", "worktree"])
def test_the_hosts_git_does_not_end_two_busy_runs(ambit, linked):
    repository = Repository(ambit, linked)
    secret = ambit.file(ambit.workspace / ".env", "secret\n")
    ambit.file(repository.main / ".git/info/exclude", ".env\nsed*\n")
    host(ambit, 'git init -q --bare "$1"; git remote add origin "$1"; git push -q origin HEAD:far',
         ambit.outside / "remote", cwd=repository.main)
    runs = [Run(ambit, repository.rules + SECRETS, options=repository.options, env=IDENTITY)
            for _ in range(2)]
    for run in runs:
        assert run.can("(until test -e stop; do git status; git log; git diff; done >/dev/null; "
                       "touch /tmp/stopped) &")
    for turn in range(3):
        host(ambit, HOST_GIT, turn, ambit.workspace, cwd=repository.main)
    ambit.file(ambit.workspace / "stop")
    config = repository.main / ".git/config"
    for run in runs:
        assert run.can("until test -e /tmp/stopped; do sleep 0.01; done")
    for run in runs:
        run.await_cover(config)
        run.await_cover(secret)
        assert run.can("git commit -q --allow-empty -m inside")
        assert not run.can("git config core.pager evil") and not run.can("cat .env")
    for run in runs:
        result = run.end()
        assert result.returncode == 0 and "quarantined" not in result.stderr
        assert "ambit-run" not in result.stderr or ambit.mode == "rootless"
    assert host(ambit, "git config user.note", cwd=repository.main) == "2\n"


@pytest.mark.modes("rootless")
def test_without_fanotify_covers_still_return_and_a_read_is_still_reported(ambit):
    file = ambit.file(ambit.workspace / ".env")
    run = Run(ambit, WORKSPACE + SECRETS, wrapper=with_quota("max_fanotify_groups", 0))
    with run.stalled():
        save(ambit, file)
        assert run.can("cat .env")
    run.await_cover(file)
    assert not run.can("cat .env")
    assert_ends(run.end(), 0, file, "was opened")


@pytest.mark.modes("root")
@pytest.mark.needs("git", "fuse")
def test_a_served_git_directory_that_the_host_replaces_is_read_only(ambit):
    Repository(ambit, linked=False)
    run = Run(ambit, WORKSPACE + "use std/checkout\n" + SECRETS, env=IDENTITY)
    ambit.file(ambit.workspace / ".git/info/.env", "secret")
    assert run.can("git tag v1") and not run.can("cat .git/info/.env")
    host(ambit, "cp -r .git ../copy && rm -rf .git && mv ../copy .git")
    run.await_cover(ambit.workspace / ".git/info/.env")
    assert run.can("git log") and not run.can("touch .git/hooks/pre-commit")
    result = run.end()
    assert result.returncode == 0 and "quarantined" not in result.stderr


@pytest.mark.modes("rootless")
def test_runs_in_a_row_share_one_inotify_instance(ambit):
    """The kernel frees a run's instance a moment after the run has ended."""
    ambit.file(ambit.workspace / ".env")
    in_a_row = ["sh", "-c", 'for _ in 1 2 3 4 5 6 7 8; do "$@" || exit; done', "-"]
    result = ambit.sh(SHELL + WORKSPACE + SECRETS, "test ! -r .env && echo hidden",
                      wrapper=with_quota("max_inotify_instances", 1) + in_a_row)
    assert_prints(result, "hidden\n" * 8)


@pytest.mark.modes("rootless")
@pytest.mark.needs("strace")
def test_a_run_frees_its_own_instance_while_too_many_wait_for_the_kernel(ambit):
    ambit.file(ambit.workspace / ".env")
    root = os.open("/", os.O_RDONLY)
    try:
        fcntl.fcntl(root, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 0, 0, 0))
        log = ambit.outside / "calls"
        wrapper = ["strace", "-f", "-o", log, "-e", "trace=fcntl"]
        assert_prints(ambit.sh(SHELL + WORKSPACE + SECRETS, "echo ran", wrapper=wrapper), "ran\n")
    finally:
        os.close(root)
    assert "F_OFD_GETLK" in log.read_text() and "F_OFD_SETLK" not in log.read_text()
