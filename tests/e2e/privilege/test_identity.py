"""Who the workload is, as the host sees it."""

import os
import stat
from pathlib import Path

import pytest

from harness.checks import SHELL, WORKSPACE
from harness.checks import assert_outcomes, assert_prints, assert_refuses_to_start
from harness.machine import NOBODY_ID, OTHER_USER, OTHER_USER_ID, USER_ID


def status_on_the_host(ambit, **keywords):
    """The fields of /proc/PID/status for a workload, read from outside."""
    process = ambit.start(SHELL, "cat", **keywords)
    print("ready", file=process.stdin, flush=True)
    assert process.read_line() == "ready"
    texts = [Path(f"/proc/{pid}/status").read_text() for pid in ambit.cgroup.processes()]
    [text] = [text for text in texts if text.startswith("Name:\tcat\n")]
    return {name: value.split() for name, value in (s.split(":", 1) for s in text.splitlines())}


def test_the_workload_is_never_root_and_holds_no_privilege(ambit):
    status = status_on_the_host(ambit)
    number = str(NOBODY_ID if ambit.mode == "root" else USER_ID)
    assert status["Uid"] == status["Gid"] == [number] * 4
    assert "0" not in status["Groups"]
    for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"):
        assert int(status[name][0], 16) == 0, name
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])


@pytest.mark.modes("root")
def test_the_groups_of_root_are_dropped(ambit):
    assert not {"0", "6"} & set(status_on_the_host(ambit, extra_groups=[0, 6])["Groups"])


@pytest.mark.modes("root")
@pytest.mark.parametrize("user", [OTHER_USER, OTHER_USER_ID])
def test_root_may_choose_the_user(ambit, user):
    assert status_on_the_host(ambit, options=["--user", user])["Uid"] == [str(OTHER_USER_ID)] * 4


@pytest.mark.modes("root")
@pytest.mark.parametrize("user", ["root", "0", "no-such-user", "-1", "4294967295", "4294967296"])
def test_root_and_unknown_users_are_refused(ambit, user):
    assert_refuses_to_start(ambit, "", "user", options=["--user", user])


@pytest.mark.modes("rootless")
def test_only_root_may_choose_the_user(ambit):
    assert_refuses_to_start(ambit, "", "--user", options=["--user", OTHER_USER])


@pytest.mark.modes("rootless")
def test_claiming_to_come_through_sudo_changes_nothing(ambit):
    claim = {"SUDO_UID": OTHER_USER_ID, "SUDO_GID": OTHER_USER_ID, "SUDO_USER": OTHER_USER}
    assert status_on_the_host(ambit, env=claim)["Uid"] == [str(USER_ID)] * 4


def test_a_private_workspace_works_and_new_files_are_its_owners(ambit):
    ambit.workspace.chmod(0o700)
    ambit.file(ambit.workspace / "old", "private\n", mode=0o600)
    assert_prints(ambit.sh(SHELL + WORKSPACE, "test -O . && cp old new && cat new"), "private\n")
    made = (ambit.workspace / "new").stat()
    assert (made.st_uid, made.st_gid) == (ambit.account.id, ambit.account.id)


@pytest.mark.modes("root")
def test_each_writable_tree_is_mapped_to_its_own_owner(ambit):
    os.chown(ambit.outside, OTHER_USER_ID, USER_ID)
    rules = SHELL + WORKSPACE + f"write {ambit.outside}"
    assert_prints(ambit.run(rules, "touch", "new", ambit.outside / "new"), "")
    made = [(directory / "new").stat() for directory in (ambit.workspace, ambit.outside)]
    assert [(file.st_uid, file.st_gid) for file in made] == [(0, 0), (OTHER_USER_ID, USER_ID)]


@pytest.mark.modes("root")
def test_no_setuid_file_is_made_through_a_mapped_mount(ambit):
    assert_outcomes(ambit, WORKSPACE, {
        "write('file'); os.chmod('file', 0o755)": "ok",
        "os.chmod('file', 0o4755)": "EPERM",
        "os.chmod('file', 0o2755)": "EPERM",
        "os.fchmod(os.open('file', os.O_RDONLY), 0o4755)": "EPERM",
        "os.chmod('file', 0o4755, dir_fd=os.open('.', os.O_RDONLY))": "EPERM",
        "os.open('created', os.O_CREAT | os.O_WRONLY, 0o4755)": "EPERM",
        "os.open('.', os.O_TMPFILE | os.O_WRONLY, 0o4755)": "EPERM",
        "os.mknod('node', 0o104755)": "EPERM",
    })
    special = stat.S_ISUID | stat.S_ISGID
    assert [file.stat().st_mode & special for file in ambit.workspace.iterdir()] == [0]


def test_a_setuid_program_gains_nothing(ambit):
    program = ambit.outside / "id"
    program.write_bytes(Path("/usr/bin/id").read_bytes())
    os.chown(program, OTHER_USER_ID, OTHER_USER_ID)
    program.chmod(0o4755)
    result = ambit.run(SHELL + f"run {program}", program, "-u")
    assert_prints(result, f"{NOBODY_ID if ambit.mode == 'root' else USER_ID}\n")


def test_a_read_rule_does_not_open_what_only_root_may_read(ambit):
    ambit.file(ambit.outside / "public")
    (ambit.outside / "private").touch(mode=0o600)
    expected = {"read('public')": "ok", "read('private')": "EACCES"}
    assert_outcomes(ambit, f"read {ambit.outside}", expected, cwd=ambit.outside)


@pytest.fixture
def roots_own(machine):
    """An open directory with a file in it, inside one that only root may enter."""
    inner = machine.directory / "closed/open"
    inner.mkdir(parents=True)
    (inner / "file").write_text("hush")
    inner.chmod(0o777)
    inner.parent.chmod(0o700)
    return inner


@pytest.mark.modes("sudo", "rootless")
@pytest.mark.parametrize("rule", ["read {}", "write {}", "run {}/file",
                                  "param p default {}\nread $p"])
def test_paths_are_opened_with_the_rights_of_the_invoking_user(ambit, roots_own, rule):
    assert_refuses_to_start(ambit, rule.format(roots_own), "permission denied")


@pytest.mark.modes("sudo", "rootless")
def test_the_bundle_is_opened_with_the_rights_of_the_invoking_user(ambit, roots_own):
    bundle = ambit.compile(SHELL).rename(roots_own / "job.ambc")
    assert_refuses_to_start(ambit, bundle, "permission denied")


@pytest.mark.modes("sudo", "rootless")
def test_a_write_rule_gives_the_invoking_user_no_new_rights(ambit):
    os.chown(ambit.outside, 0, 0)
    rules = WORKSPACE + f"write {ambit.outside}"
    assert_outcomes(ambit, rules, {f"write('{ambit.outside}/new')": "EACCES", "write('new')": "ok"})


@pytest.mark.modes("sudo", "rootless")
def test_the_groups_of_the_invoking_user_still_count(ambit):
    with open("/etc/group", "a") as groups:
        groups.write(f"team:x:61300:{ambit.account.name}\n")
    shared = ambit.outside / "shared"
    shared.write_text("found")
    os.chown(shared, 0, 61300)
    shared.chmod(0o640)
    assert_prints(ambit.run(SHELL + f"read {shared}", "cat", shared), "found")
