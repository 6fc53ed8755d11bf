"""`--changes DIR` and `ambit changes`."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from harness.checks import PYTHON, WORKSPACE, assert_ends, assert_refuses_to_start
from harness.machine import OTHER_USER
from harness.namespaces import mount
from harness.waiting import wait_until

from .support import MIB, drafting, keeping, kept, listed, populate, review, tree, work


def room_taken(root):
    return int(subprocess.check_output(["du", "-sB1", root]).split()[0])


def test_each_kind_of_change_is_listed(ambit):
    names = ["edited", "touched", "gone", "mode", "dir/old", "dir/same", "was-file", "was-dir/in"]
    populate(ambit, dict.fromkeys(names, "old\n"))
    work(ambit, """echo new >> edited; touch touched; chmod +x mode; rm -r gone dir was-*
                   mkdir dir was-file; echo old > dir/same; ln -s edited was-dir
                   echo '#!/bin/sh' > tool; touch passing; rm passing""")
    assert review(ambit, "changes").stdout == f"""\
{ambit.workspace}
  deleted   dir/old
  modified  edited
  deleted   gone
  modified  mode  (mode 644 to 755)  [new executable]
  added     tool  [new script]
  replaced  was-dir -> edited
  deleted   was-dir/in
  replaced  was-file/
8 changes.
"""
    owners = {path.lstat().st_uid for path in (kept(ambit), *kept(ambit).rglob("*"))}
    assert owners == {ambit.account.id}


def test_changes_are_kept_after_the_time_limit(ambit):
    script = "echo half > result; echo written; sleep 600"
    for seconds in (1, 20):  # the second is for a machine too slow to get that far in the first
        shutil.rmtree(kept(ambit), ignore_errors=True)
        result = ambit.sh(drafting(f"limit time {seconds}s"), script, **keeping(ambit))
        if result.stdout:
            break
    assert_ends(result, 124)
    assert listed(ambit) == {"result": "added"}


def test_changes_are_kept_when_the_launcher_is_killed(ambit):
    script = "echo half > result; echo ready; sleep 60"
    process = ambit.start(drafting(), "sh", "-c", script, **keeping(ambit))
    process.read_line()
    assert_ends(review(ambit, "apply"), 2, "still going")
    os.kill(process.supervisor(), signal.SIGKILL)
    manifest = kept(ambit) / "manifest.jsonl"
    wait_until(lambda: '"end"' in manifest.read_text(), "the changes are written")
    assert listed(ambit) == {"result": "added"}


@pytest.mark.modes("root", "sudo")
@pytest.mark.parametrize("size", ["8MiB", "2GiB"])
def test_another_users_private_files_are_kept_from_memory_and_from_disk(ambit, size):
    populate(ambit, {"dir/old": ""})
    script = "umask 077; rm -r dir; mkdir dir; echo private > dir/new; chmod 0 dir/new dir ."
    options = ["--user", OTHER_USER, "--changes", kept(ambit)]
    assert ambit.sh(drafting(size=size), script, options=options).returncode == 0
    assert review(ambit, "apply").returncode == 0
    assert tree(ambit.workspace) == {"dir": ("dr-x------", None),
                                     "dir/new": ("-r--------", b"private\n")}


def test_each_draft_is_listed_under_its_own_path(ambit):
    inner = ambit.directory(ambit.workspace / "inner")
    work(ambit, "touch a inner/b", "draft $workspace/inner")
    drafts = json.loads(review(ambit, "changes", "--json").stdout)["drafts"]
    found = {draft["path"]: [change["path"] for change in draft["changes"]] for draft in drafts}
    assert found == {str(ambit.workspace): ["a"], str(inner): ["b"]}


def test_holes_and_hard_links_take_no_room_in_the_changes_or_on_the_host(ambit):
    work(ambit, """head -c 4M /dev/urandom > data; for n in $(seq 20); do ln data link$n; done
                   echo end | dd of=sparse bs=1 seek=500G status=none""")
    assert room_taken(kept(ambit)) < 5 * MIB
    assert review(ambit, "apply").returncode == 0
    assert room_taken(ambit.workspace) < 5 * MIB
    assert (ambit.workspace / "data").stat().st_nlink == 21
    with open(ambit.workspace / "sparse", "rb") as sparse:
        sparse.seek((500 << 30) - 1)
        assert sparse.read() == b"\0end\n"


@pytest.mark.modes("rootless")
def test_long_names_cannot_make_the_manifest_outgrow_the_draft(ambit):
    code = """import os
for _ in range(15): os.mkdir('d' * 250); os.chdir('d' * 250)
for n in range(3000): os.mknod(str(n))"""
    assert_ends(ambit.python(drafting(PYTHON), code, **keeping(ambit)), 125, "too much room")
    assert room_taken(kept(ambit)) < 8 * MIB
    assert_ends(review(ambit, "apply"), 2, "incomplete")


@pytest.mark.modes("rootless")
def test_a_tree_that_is_too_deep_costs_only_itself(ambit):
    code = "import os\nos.mknod('fine')\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')"
    assert ambit.python(drafting(PYTHON), code, **keeping(ambit)).returncode == 0
    assert "too deep" in review(ambit, "apply").stdout
    assert review(ambit, "apply", "--exclude", "d").returncode == 0
    assert os.listdir(ambit.workspace) == ["fine"]


@pytest.mark.modes("rootless")
def test_a_full_disk_is_reported_and_costs_only_what_did_not_fit(ambit):
    mount("tmpfs", ambit.outside, "tmpfs", options="size=1m")
    result = ambit.sh(drafting(), "yes | head -c 2M > big; echo > small", **keeping(ambit))
    assert_ends(result, 125, "could not be kept")
    assert list(listed(ambit, "refusal")) == ["big"] and "small" in listed(ambit)


@pytest.mark.modes("rootless")
def test_names_and_content_stay_text(ambit):
    work(ambit, r"""printf '\033[2J\tred\r\n' > "$(printf 'a\033[1m\n\377"')"; touch 'b\x41' ./-c
                    ln -s "$(printf '\033]0;title')" link""")
    for options in ([], ["--json"], ["--patch"]):
        output = review(ambit, "changes", *options).stdout
        assert output.replace("\n", "").replace("\t", "").isprintable()
    assert "+\\x1b[2J\tred\\x0d\n" in output
    assert review(ambit, "apply", "--exclude", r"b\\x41").returncode == 0
    assert sorted(os.listdir(bytes(ambit.workspace))) == [b"-c", b'a\033[1m\n\377"', b"link"]


@pytest.mark.modes("rootless")
@pytest.mark.needs("git")
def test_git_applies_the_patch_with_the_same_result(ambit):
    lines = "".join(f"{n}\n" for n in range(30))
    populate(ambit, {"a b": lines, "gone": "y\n", "mode": "x\n", "type": "x", "emptied": "x\n"})
    (ambit.workspace / "link").symlink_to("gone")
    copy = shutil.copytree(ambit.workspace, ambit.outside / "copy", symlinks=True)
    work(ambit, r"""sed -i 's/^5$/five\r/' 'a b'; printf end >> 'a b'; rm gone type; chmod +x mode
                    ln -s mode type; ln -sf mode link; mkdir é; printf 'a\tb' > é/new
                    : > empty; : > emptied""")
    command = [ambit.programs / "ambit", "changes", "--patch", "--raw", kept(ambit)]
    patch = subprocess.check_output(command)
    assert b" 4\n-5\n+five\r\n 6\n" in patch and b"\n 15\n" not in patch
    subprocess.run(["git", "apply"], input=patch, cwd=copy, check=True)
    assert review(ambit, "apply").returncode == 0
    assert tree(copy) == tree(ambit.workspace)
    afterwards = review(ambit, "changes", "--patch")
    assert "-5\n+five" in afterwards.stdout and "gone is not at hand" in afterwards.stderr


def test_a_changes_directory_must_be_empty_and_out_of_the_workloads_reach(ambit):
    shared = ambit.directory(ambit.outside / "shared")
    used = ambit.file(ambit.outside / "used/note", "mine").parent
    (ambit.outside / "inwards").symlink_to(shared)
    (shared / "outwards").symlink_to(ambit.directory(ambit.outside / "empty"))
    (ambit.outside / "chain").symlink_to("shared/outwards")
    before = tree(ambit.outside)
    reachable = ["changes", ".", shared / "new", shared / "outwards", ambit.outside / "chain/new",
                 ambit.outside / "inwards/new"]
    cases = {used: "not empty", used / "note": "not a directory", used / "a/b": "no such file"}
    for path, cause in (cases | dict.fromkeys(reachable, "the workload can write")).items():
        policy = drafting(f"write {shared}")
        assert_refuses_to_start(ambit, policy, cause, options=["--changes", path])
    assert_refuses_to_start(ambit, WORKSPACE, "no `draft` rule", **keeping(ambit))
    assert tree(ambit.outside) == before and os.listdir(ambit.workspace) == []
    assert ambit.sh(drafting(), "true", options=["--changes", "../new/"]).returncode == 0


@pytest.mark.modes("sudo")
def test_changes_are_written_with_the_invoking_users_rights(ambit):
    options = ["--changes", ambit.machine.directory / "roots"]
    assert_refuses_to_start(ambit, drafting(), "permission denied", options=options)


@pytest.mark.modes("sudo", "rootless")
def test_a_launch_that_fails_leaves_no_changes_directory(ambit):
    closed = ambit.machine.directory / "closed"
    closed.mkdir(mode=0o711)
    assert_refuses_to_start(ambit, drafting(f"draft {closed}"), "denied", **keeping(ambit))
    assert not kept(ambit).exists()
