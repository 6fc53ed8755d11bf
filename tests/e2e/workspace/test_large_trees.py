"""A `**` reads its tree once, and after the run only the directories that have changed."""

import os
import struct
import time

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends, assert_prints
from harness.namespaces import libc, mount
from harness.waiting import wait_until

from .test_host_changes import Run

pytestmark = pytest.mark.modes("root", "rootless")
# A plain name is looked up in a directory that holds no others. With a `*`, each one is listed.
both_ways = pytest.mark.parametrize("pattern", ["hook", "hoo*k"])
SETTLING_SECONDS = 0.15  # a directory that has changed more lately is always read again
IN_ACCESS, IN_CLOSE_NOWRITE, IN_ISDIR = 0x1, 0x10, 0x40000000


def rules_for(pattern):
    return f"{SHELL}{WORKSPACE}protect $workspace/**/{pattern} best-effort\n"


def plant(ambit, width=3):
    """Makes directories three levels deep, and returns once their times have settled."""
    for number in range(width ** 2 * 2):
        ambit.directory(ambit.workspace / f"a{number // 2 // width}/b{number // 2 % width}"
                        / f"c{number % 2}")
    time.sleep(SETTLING_SECONDS)


def found(ambit, name):
    return sorted(str(path.parent.relative_to(ambit.workspace))
                  for path in ambit.workspace.rglob(name))


def listings(directories, action):
    """How often each directory is listed during the action."""
    queue = libc.inotify_init1(os.O_NONBLOCK)
    watches = [libc.inotify_add_watch(queue, bytes(path), IN_ACCESS | IN_CLOSE_NOWRITE)
               for path in directories]
    assert min(watches) > 0 and action().returncode == 0
    with open(queue, "rb", buffering=0) as file:
        unread = file.read(1 << 16) or b""
    events = []
    while unread:
        watch, mask, _, name_size = struct.unpack_from("iIII", unread)
        events.append((watch, mask, name_size))
        unread = unread[16 + name_size:]
    return [events.count((watch, IN_ACCESS | IN_ISDIR, 0)) for watch in watches]


CHANGES = {
    "in-a-leaf": ("touch a1/b1/c1/hook", "a1/b1/c1"),
    "in-the-middle": ("touch a1/b1/hook", "a1/b1"),
    "by-rename": ("touch x; mv x a1/b1/c1/hook", "a1/b1/c1"),
    "by-link": ("touch x; ln x a1/b1/c1/hook", "a1/b1/c1"),
    "times-set-back": ("touch -r a1/b1/c1 x; touch a1/b1/c1/hook; touch -r x a1/b1/c1", "a1/b1/c1"),
    "in-a-new-tree": ("mkdir -p a1/b1/c1/d/e; touch a1/b1/c1/d/e/hook", "a1/b1/c1/d/e"),
    "made-anew": ("rm -r a1; mkdir -p a1/b1/c1; touch a1/b1/c1/hook", "a1/b1/c1"),
    "swapped": ("touch a2/b1/c1/hook; mv a1 x; mv a2 a1; mv x a2", "a1/b1/c1"),
    "behind-a-link": ("mv a1 x; ln -s a2 a1; touch x/b1/c1/hook", "x/b1/c1"),
    "under-a-new-parent": ("mv a1 x; mkdir a1; mv x/b1 a1; touch a1/b1/c1/hook", "a1/b1/c1"),
    "locked": ("touch a1/b1/c1/hook; chmod 0 a1/b1 a1", "a1/b1/c1"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_no_change_hides_a_new_match(ambit, change):
    script, place = CHANGES[change]
    plant(ambit)
    assert_ends(ambit.sh(rules_for("hook"), script), 0, f"{place}/hook appeared")
    assert (found(ambit, "hook"), found(ambit, "hook.quarantined")) == ([], [place])


@both_ways
def test_threads_find_every_match_before_and_after(ambit, pattern):
    old = [f"a{number}/b{number}/c0" for number in range(0, 10, 3)]
    for place in old:
        ambit.file(ambit.workspace / place / "hook", "original")
    plant(ambit, width=10)
    script = ('for old; do (echo > $old/hook) 2>/dev/null && exit 1; done; '
              'for new in */*/c1; do : > $new/hook; done')
    assert ambit.sh(rules_for(pattern), script, *old).returncode == 0
    assert found(ambit, "hook") == old
    assert len(found(ambit, "hook.quarantined")) == 100


@both_ways
def test_only_what_has_changed_is_listed_again(ambit, pattern):
    plant(ambit)
    unchanged, changed = listings([ambit.workspace / name for name in ("a2/b2/c1", "a1/b1/c1")],
                                  lambda: ambit.sh(rules_for(pattern), ": > a1/b1/c1/other"))
    at_launch = 1 if "*" in pattern else 0
    assert (unchanged, changed) == (at_launch, at_launch + 1)


@pytest.mark.needs("strace")
@pytest.mark.modes("rootless")
def test_the_search_goes_on_if_no_thread_can_be_made(ambit):
    ambit.file(ambit.workspace / "a9/b9/c0/.env")
    plant(ambit, width=10)
    log = ambit.outside / "calls"
    wrapper = ["strace", "-f", "-o", log, "-e", "trace=clone3", "-e", "inject=clone3:error=EAGAIN"]
    result = ambit.sh(rules_for("hook") + "hide $workspace/**/.env",
                      ": > a0/b0/c0/hook; test ! -r a9/b9/c0/.env", wrapper=wrapper)
    assert_ends(result, 0, "a0/b0/c0/hook appeared")
    assert ("INJECTED" in log.read_text()) == (len(os.sched_getaffinity(0)) > 1)


def mount_on(directory, kind, scratch):
    """ramfs stands for the file systems whose times are not relied on, as NFS and FUSE."""
    if kind == "overlay":
        for layer in ("lower/d/e", "upper", "work"):
            (scratch / layer).mkdir(parents=True)
        mount(kind, directory, kind,
              options=f"lowerdir={scratch}/lower,upperdir={scratch}/upper,workdir={scratch}/work")
    else:
        mount(kind, directory, kind)
        (directory / "d/e").mkdir(parents=True)


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("kind, is_relied_on", [("tmpfs", True), ("overlay", True),
                                                ("ramfs", False)])
def test_another_file_system_in_the_tree(ambit, kind, is_relied_on):
    top = ambit.directory(ambit.workspace / "mounted")
    mount_on(top, kind, ambit.outside)
    owned = ambit.outside / "lower/d/e" if kind == "overlay" else top / "d/e"
    os.chown(owned, ambit.account.id, ambit.account.id)
    time.sleep(SETTLING_SECONDS)
    counts = listings([top / "d/e"], lambda: ambit.sh(rules_for("hoo*k"), "true"))
    assert counts == [1 if is_relied_on else 2]
    assert_ends(ambit.sh(rules_for("hook"), ": > mounted/d/e/hook"), 0, "d/e/hook appeared")


@both_ways
@pytest.mark.modes("rootless")
def test_a_directory_that_may_be_entered_but_not_listed_stops_the_launch(ambit, pattern):
    plant(ambit)
    (ambit.workspace / "a1/b1/c1").chmod(0o300)
    assert_ends(ambit.sh(rules_for(pattern), "true"), 125, "cannot search", "a1/b1/c1")


def test_a_name_that_the_index_lacks_is_still_found(ambit):
    """An index has room for 32 names."""
    ambit.file(ambit.workspace / "a1/b1/c1/secret32")
    plant(ambit)
    rules = "".join(f"protect $workspace/**/secret{number} best-effort\n" for number in range(33))
    script = "! (echo > a1/b1/c1/secret32) 2>/dev/null && : > a2/b2/c0/secret32"
    assert_ends(ambit.sh(SHELL + WORKSPACE + rules, script), 0, "a2/b2/c0/secret32 appeared")


def test_the_hosts_new_file_is_hidden_where_the_launch_found_none(ambit):
    plant(ambit, width=10)
    run = Run(ambit, WORKSPACE + "hide $workspace/**/.env")
    run.await_cover(ambit.file(ambit.workspace / "a7/b7/c1/.env", "secret"))
    assert not run.can("cat a7/b7/c1/.env") and run.can("ls a7/b7/c1")


@pytest.mark.parametrize("rule, use", [("hide", "cat"), ("protect", "echo >")])
def test_many_covers_and_their_parents_all_stay(ambit, rule, use):
    """There are several stacks of pins, and all are made before the covers."""
    names = [f"d{number}/inner/secret" for number in range(40)]
    for name in names:
        ambit.file(ambit.workspace / name)
    rules = "".join(f"{rule} $workspace/{name}\n" for name in names)
    script = f"""
        exec 2>/dev/null
        for d in d*; do
            ({use} $d/inner/secret) || mv $d/inner $d/x || mv $d x && echo $d
            : > $d/inner/other
        done"""
    assert_prints(ambit.sh(SHELL + WORKSPACE + rules, script), "")
    assert len(found(ambit, "other")) == len(found(ambit, "secret")) == 40


@pytest.mark.needs("strace")
@pytest.mark.modes("rootless")
def test_a_file_that_arrives_between_the_search_and_the_watch_is_hidden(ambit):
    plant(ambit)
    log = ambit.file(ambit.outside / "calls")
    wrapper = ["strace", "-f", "-o", log, "-e", "trace=inotify_init1",
               "-e", "inject=inotify_init1:delay_enter=300ms"]
    script = "while cat a1/b1/c1/.env > /dev/null 2>&1; do sleep 0.02; done; ls -A a1/b1/c1"
    process = ambit.start(SHELL + WORKSPACE + "hide $workspace/**/.env", "sh", "-c",
                          "read -r line; " + script, wrapper=wrapper)
    wait_until(lambda: "inotify_init1" in log.read_text(), "the search is over")
    ambit.file(ambit.workspace / "a1/b1/c1/.env", "secret")
    assert_prints(process.finish("\n"), ".env\n")


def test_the_watcher_lists_no_directory_that_the_search_found_bare(ambit):
    plant(ambit)

    def run_until_all_is_watched():
        run = Run(ambit, WORKSPACE + "hide $workspace/**/*.pem")
        run.await_watcher()
        return run.end()
    directories = [ambit.workspace / name for name in ("a1/b1/c1", "a2/b2")]
    assert listings(directories, run_until_all_is_watched) == [1, 2]
