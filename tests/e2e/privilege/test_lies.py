"""A service that lies to the core gets status 125, and the host stays as it was.

altered_services.c adds the step that the STEP_ variables describe, or does what LIE names."""

import os
import stat

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends, assert_prints
from harness.machine import OTHER_USER_ID

NODE, BIND, REBIND, TMPFS, DRAFT, PROC, TERMINALS, CGROUP, SEAL, ALLOW, FUSE, KINDS = range(12)
READ_ONLY, NO_SETUID, NO_DEVICES, NO_PROGRAMS = 1, 2, 4, 8
INERT = NO_DEVICES | NO_PROGRAMS
DIRECTORY, FILE = stat.S_IFDIR, stat.S_IFREG
WRITING, READING = 0b110, 0b1100
REFUSED = "plan is refused"
MIB = 1 << 20


def snapshot(*trees):
    return {path: (path.lstat()[:6], path.lstat().st_ctime_ns)
            for tree in trees for path in (tree, *tree.rglob("*"))}


class Liar:
    """The workload may write the workspace, draft `drafted` and read `outside`."""

    def __init__(self, ambit):
        self.ambit = ambit
        self.drafted = ambit.directory(ambit.home / "drafted")
        self.inner = ambit.directory(ambit.workspace / "inner")
        self.note = ambit.file(ambit.outside / "notes/note", "kept", 0o666)
        (ambit.workspace / "link").symlink_to(ambit.outside)
        self.rules = SHELL + WORKSPACE + f"read {ambit.outside}\n"

    def run(self, options=(), **variables):
        env = {name.upper() if name == "lie" else f"STEP_{name.upper()}": value
               for name, value in variables.items()}
        script = f"echo ran; (echo changed > {self.note}) 2> /dev/null; true"
        return self.ambit.sh(self.rules, script, env=env, options=options)

    def passes(self, **variables):
        assert_prints(self.run(**variables), "ran\n")
        assert self.note.read_text() == "kept"

    def fails(self, *words, **variables):
        trees = (self.ambit.home, self.ambit.outside)
        before = snapshot(*trees)
        result = self.run(**variables)
        assert_ends(result, 125, *words)
        assert result.stdout == ""
        assert snapshot(*trees) == before


@pytest.fixture
def liar(ambit, altered):
    return Liar(ambit)


def bind(path, attributes=INERT, **more):
    return {"kind": BIND, "path": path, "mode": DIRECTORY, "attributes": attributes, **more}


def mapped(path, owner, attributes=INERT):
    return bind(path, attributes, mapped=1, owner=owner)


def test_an_honest_plan_passes(liar):
    liar.passes()


def test_a_writable_mount_outside_the_trees(ambit, liar):
    liar.passes(**bind(liar.inner, access=WRITING))
    liar.passes(**bind(ambit.outside, INERT | READ_ONLY, access=READING))
    liar.fails(REFUSED, **bind(ambit.outside, access=WRITING))
    liar.fails(REFUSED, **bind(ambit.home))
    liar.fails(REFUSED, **bind(f"{ambit.workspace}-2"))


def test_a_symlink_in_the_workspace_carries_no_mount_out(ambit, liar):
    link = ambit.workspace / "link"
    liar.fails("replaced", **bind(link, access=WRITING))
    liar.fails("cannot reach", **bind(link / "notes", access=WRITING))


@pytest.mark.parametrize("suffix", ["/../../../outside", "/./inner", "//inner", "/inner/"])
def test_a_path_that_is_not_normal(ambit, liar, suffix):
    liar.fails(REFUSED, "normal form", **bind(f"{ambit.workspace}{suffix}"))


@pytest.mark.modes("root", "sudo")
def test_an_id_mapping_outside_the_trees_or_of_a_wrong_owner(ambit, liar):
    owner = ambit.account.id
    other = ["--user", "nobody"]
    liar.passes(options=other, **mapped(liar.inner, owner))
    liar.fails(REFUSED, "lend", options=other, **mapped(ambit.outside, owner, INERT | READ_ONLY))
    liar.fails(REFUSED, options=other, **mapped(liar.inner, OTHER_USER_ID))
    liar.fails(REFUSED, options=other, **mapped(liar.inner, owner, NO_PROGRAMS))
    liar.fails("cannot reach", options=other, **mapped(ambit.workspace / "link/notes", owner))


@pytest.mark.modes("sudo")
def test_a_mapping_of_the_workloads_own_user_which_would_lend_it_a_group(ambit, liar):
    liar.fails(REFUSED, "ID mapping", **mapped(liar.inner, ambit.account.id))


@pytest.mark.modes("root", "sudo")
def test_only_root_lends_another_users_files(ambit, liar):
    os.chown(liar.inner, OTHER_USER_ID, OTHER_USER_ID)
    if ambit.mode == "root":
        liar.passes(**mapped(liar.inner, OTHER_USER_ID))
    else:
        liar.fails(REFUSED, "ID mapping", **mapped(liar.inner, OTHER_USER_ID))


@pytest.mark.modes("rootless")
def test_an_id_mapping_without_privilege(ambit, liar):
    liar.fails(REFUSED, "ID mapping", **mapped(liar.inner, ambit.account.id))


@pytest.mark.parametrize("node", [
    {"mode": DIRECTORY | 0o755}, {"mode": FILE | 0o644, "text": "planted"},
    {"mode": stat.S_IFLNK, "text": "/etc"}, {"mode": stat.S_IFIFO | 0o600}])
def test_a_node_among_the_hosts_files(ambit, liar, node):
    liar.passes(kind=NODE, path="/tmp/new", **node)
    liar.fails(REFUSED, "among the host's files", kind=NODE, path=ambit.workspace / "new", **node)


@pytest.mark.parametrize("mode_bits", [FILE | 0o4755, FILE | 0o2755, stat.S_IFCHR | 0o666,
                                       stat.S_IFBLK | 0o666], ids=oct)
def test_a_setuid_file_or_a_device(liar, mode_bits):
    liar.fails(REFUSED, kind=NODE, path="/tmp/new", mode=mode_bits)


def test_an_unknown_kind_or_flag(liar):
    honest = {"kind": TMPFS, "path": "/tmp", "mode": DIRECTORY | 0o700, "attributes": INERT,
              "size": MIB}
    liar.passes(**honest)
    for change in ({"kind": KINDS}, {"kind": 2**32 - 1}, {"attributes": INERT | 1 << 20},
                   {"access": 1 << 31}, {"mapped": 2}, {"origin": 1 << 20}, {"attributes": 0}):
        liar.fails(REFUSED, **honest | change)


@pytest.mark.parametrize("lie", ["path-offset", "text-offset", "no-path", "count", "no-steps",
                                 "cut-steps", "cut-text"])
def test_a_damaged_block(liar, lie):
    liar.fails(REFUSED, lie=lie)


def test_a_mount_in_place(ambit, liar):
    liar.rules = f"isolation in-place\nuse std/in-place, std/shell\nread {ambit.outside}"
    liar.passes(kind=ALLOW, path=ambit.outside, access=READING)
    liar.fails(REFUSED, "in-place", **bind(ambit.outside, INERT | READ_ONLY))
    liar.fails(REFUSED, "in-place", kind=NODE, path=ambit.outside / "new", mode=DIRECTORY)


def test_a_mount_onto_itself_makes_none_of_the_hosts_files_executable(liar):
    rebind = {"kind": REBIND, "path": liar.inner, "text": liar.inner, "mode": DIRECTORY}
    liar.passes(**rebind, attributes=INERT)
    liar.fails(REFUSED, **rebind, attributes=NO_DEVICES)


def test_a_draft_that_is_too_large_or_elsewhere(ambit, liar):
    liar.rules += f"draft {liar.drafted} size 4MiB"
    draft = {"kind": DRAFT, "path": liar.drafted, "mode": DIRECTORY, "attributes": INERT}
    # The core accepts this step. Only the clean-up then stops, at a draft that its plan lacks.
    assert REFUSED not in liar.run(**draft, size=4 * MIB).stderr
    liar.fails(REFUSED, **draft, size=4 * MIB + 1)
    liar.fails(REFUSED, **draft, size=0)
    liar.fails(REFUSED, **draft | {"path": ambit.outside}, size=MIB)


@pytest.mark.parametrize("lie", ["gate-slot", "ruleset-slot", "unknown-slot"])
def test_a_descriptor_for_a_slot_that_the_service_may_not_fill(ambit, liar, lie):
    options = ["--proxy", "http://127.0.0.1:9"]  # for which a service fills slots
    liar.passes(options=options)
    liar.fails("may not send", lie=lie, options=options)


@pytest.mark.needs("git", "fuse")
@pytest.mark.modes("root", "sudo")
def test_the_git_service_serves_only_the_policys_own_trees(ambit, altered):
    for directory in (ambit.workspace, ambit.outside):
        assert ambit.spawn("git", "init", "-q", directory).finish().returncode == 0
    rules = SHELL + WORKSPACE + "checkout $workspace"
    own, other = ({"VIEW_PATH": tree / ".git"} for tree in (ambit.workspace, ambit.outside))
    assert_prints(ambit.sh(rules, "echo x > .git/FETCH_HEAD && echo ran", env=own), "ran\n")
    assert_ends(ambit.sh(rules, "echo x > .git/FETCH_HEAD", env=other), 125, "cannot be served")
    assert not (ambit.outside / ".git/FETCH_HEAD").exists()


@pytest.mark.modes("root")
def test_the_mounter_only_restricts(ambit, altered):
    hidden = ambit.file(ambit.workspace / "hidden")
    target = ambit.file(ambit.workspace / "target")
    (ambit.workspace / "link").symlink_to(ambit.outside)
    ambit.file(ambit.outside / "file")

    def asks(path, **more):
        env = {"COVER_PATH": path} | {f"COVER_{key.upper()}": more[key] for key in more}
        return ambit.sh(SHELL + WORKSPACE + f"hide {hidden}", "sleep 60", env=env)

    assert_ends(asks(target, restrictions=READ_ONLY), 125, "answered: Success")
    assert_ends(asks(target, mask=f"..{hidden}"), 125, "answered: Success")
    assert_ends(asks(hidden, mask=f"..{target}"), 125, "may not ask for")
    assert_ends(asks("target"), 125, "may not ask for")
    assert_ends(asks(ambit.outside / "file"), 125, "answered: No such file")
    assert_ends(asks(ambit.workspace / "link/file"), 125, "answered: Too many levels")
