"""What the workload sees of a draft, and what the host keeps."""

import contextlib
import math
import os
import shutil
from pathlib import Path

import pytest

from harness.checks import assert_prints, assert_refuses_to_start
from harness.namespaces import bind, mount
from harness.waiting import wait_until

from .git_support import Project
from .support import MIB, drafting, dropped, has_rootless_drafts, populate, tree

FILL = "head -c {} /dev/zero > big 2> /dev/null || echo full; stat -c %s big"


def loop_images():
    images = set()
    for path in Path("/sys/block").glob("loop*"):
        with contextlib.suppress(OSError):  # it is not in use, or has just been given back
            images.add((path, (path / "loop/backing_file").read_text()))
    return images


def test_the_workload_sees_its_changes_and_the_host_does_not(ambit):
    populate(ambit, {"edited": "old\n", "gone": "", "dir/inner": "", "moved/inner": "kept\n"})
    before = tree(ambit.workspace)
    script = """set -e; echo new >> edited; rm -r gone dir; mkdir dir; mv moved there
                cat edited there/inner; ls . dir"""
    assert_prints(ambit.sh(drafting(), script), "old\nnew\nkept\n.:\ndir\nedited\nthere\n\ndir:\n")
    assert tree(ambit.workspace) == before


@pytest.mark.parametrize("script, is_change", [
    ("cat dir/file; : >> dir/file; touch dir/new; rm dir/new", False), ("echo > dir/file", True),
    ("rm dir/file", True), ("rm -r dir; mkdir dir", True), ("mkdir dir/new", True),
    ("chmod 0 dir", True)])
def test_a_run_says_when_it_drops_changes(ambit, script, is_change):
    populate(ambit, {"dir/file": "x"})
    result = ambit.sh(drafting(), script)
    assert (result.returncode, result.stderr) == (0, dropped(ambit) if is_change else "")


@pytest.mark.needs("git")
def test_an_index_that_git_has_refreshed_is_no_change(ambit):
    project = Project(ambit)
    project.host("touch -d yesterday file")
    assert ambit.sh(drafting("use std/git"), "git status -s").stderr == ""
    assert ambit.sh(drafting("use std/git"), "git branch new").stderr == dropped(ambit)


def test_the_size_is_a_hard_cap(ambit):
    assert_prints(ambit.sh(drafting(), FILL.format("7M")), f"{7 * MIB}\n")
    full, size = ambit.sh(drafting(), FILL.format("9M")).stdout.split()
    assert full == "full" and int(size) <= 8 * MIB


@pytest.mark.modes("root", "sudo")
def test_a_draft_may_be_larger_than_the_memory_limit(ambit, delegated):
    others = loop_images()
    policy = drafting("limit memory 48MiB", size="150MiB")
    process = ambit.start(policy, "sh", "-c", FILL.format("160M") + "; read _")
    assert process.read_line() == "full"
    assert 135 * MIB < int(process.read_line()) <= 150 * MIB
    ours = loop_images() - others
    assert any(image.endswith("(deleted)\n") for _, image in ours)
    assert_prints(process.finish("\n"), "")
    wait_until(lambda: ours - loop_images(), "the loop device is given back")


@pytest.mark.modes("root")
def test_without_a_loop_device_the_draft_stays_capped_in_memory(ambit):
    bind("/dev/null", "/dev/loop-control")
    result = ambit.sh(drafting(size="2GiB"), "stat -f -c '%b %S' .")
    assert "cannot get a loop device" in result.stderr
    if has_rootless_drafts():
        assert math.prod(map(int, result.stdout.split())) == 2 << 30
        assert "kept in memory" in result.stderr
    else:
        assert (result.returncode, result.stdout) == (125, "")


@pytest.mark.modes("rootless")
def test_a_rootless_draft_works_or_its_refusal_names_the_remedy(ambit):
    if has_rootless_drafts():
        assert_prints(ambit.sh(drafting(), "touch new; ls"), "new\n")
    else:
        assert_refuses_to_start(ambit, drafting(), "Linux 6.6", "sudo")


def test_other_rules_hold_beneath_a_draft(ambit):
    populate(ambit, {"a/.git/config": "safe\n", ".env": "secret", "out/old": "", "bin/old": ""})
    shutil.copy("/bin/true", ambit.workspace / "tool")
    rules = """protect $workspace/a/.git\nhide $workspace/**/.env
               write $workspace/out\nrun $workspace/bin"""
    script = """exec 2> /dev/null; cp tool bin/tool; echo real > out/new; cat a/.git/config
                for try in 'touch a/.git/config' 'rm -r a' 'cat .env' ./tool bin/tool 'touch a/b'
                do $try && echo $try; done"""
    assert_prints(ambit.sh(drafting(rules), script), "safe\nbin/tool\ntouch a/b\n")
    assert (ambit.workspace / "out/new").read_text() == "real\n"
    assert os.listdir(ambit.workspace / "bin") == ["old"]


def test_a_hidden_file_that_the_host_replaces_stays_hidden(ambit):
    populate(ambit, {".env": "old", "next": "secret"})
    script = "echo ready; read _; cat .env"
    process = ambit.start(drafting("hide $workspace/.env"), "sh", "-c", script)
    process.read_line()
    (ambit.workspace / "next").rename(ambit.workspace / ".env")
    result = process.finish("\n")
    assert result.returncode != 0 and result.stdout == ""


def test_a_mount_beneath_a_draft_needs_a_rule_of_its_own(ambit):
    ambit.file(ambit.workspace / "a volume/covered")
    mount("tmpfs", ambit.workspace / "a volume", "tmpfs")
    assert_refuses_to_start(ambit, drafting(), "cannot span the mount at")
    if ambit.mode != "rootless":
        assert_prints(ambit.sh(drafting('scratch "$workspace/a volume"'), "ls a*"), "")


@pytest.mark.modes("sudo", "rootless")
def test_a_draft_opens_nothing_that_is_closed_to_the_caller(ambit):
    closed = ambit.machine.directory / "closed"
    closed.mkdir(mode=0o711)
    assert_refuses_to_start(ambit, drafting(f"draft {closed}"), "Permission denied")
    (ambit.workspace / "roots").write_text("secret")
    (ambit.workspace / "roots").chmod(0o600)
    result = ambit.sh(drafting(), "cat roots || chmod 644 roots || echo refused")
    assert result.stdout == "refused\n"
