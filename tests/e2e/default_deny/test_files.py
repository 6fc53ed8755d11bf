"""`read`, `write` and `scratch`."""

import os
import random
import stat

import pytest

from harness.checks import SHELL, WORKSPACE
from harness.checks import assert_outcomes, assert_prints, assert_refuses_to_start
from harness.namespaces import bind, mount


def test_only_what_is_granted_exists(ambit):
    shown, secret = ambit.file(ambit.outside / "shown"), ambit.file(ambit.outside / "secret")
    key = ambit.file(ambit.home / ".ssh/key")
    assert_outcomes(ambit, f"read {shown}", {
        f"read('{shown}')": "ok",
        f"read('{secret}')": "ENOENT",
        f"read('{key}')": "ENOENT",
        f"read('/../..{secret}')": "ENOENT",
        f"read('/proc/self/root{secret}')": "ENOENT",
        f"write('{ambit.outside}/new')": "EROFS",
        "write('/new')": "EROFS",
    })


def test_a_readable_tree_refuses_every_change(ambit):
    file = ambit.file(ambit.outside / "file", "original", mode=0o666)
    ambit.outside.chmod(0o777)
    changes = ["write('file')", "write('new')", "os.truncate('file', 0)", "os.unlink('file')",
               "os.rename('file', 'new')", "os.mkdir('new')", "os.symlink('file', 'new')",
               "os.chmod('file', 0)", "os.utime('file')", "os.setxattr('file', 'user.a', b'')"]
    expected = {"assert read('file') == b'original'": "ok"} | dict.fromkeys(changes, "EROFS")
    assert_outcomes(ambit, f"read {ambit.outside}", expected, cwd=ambit.outside)
    assert (os.listdir(ambit.outside), file.read_text()) == (["file"], "original")


def test_a_writable_tree_changes_on_the_host(ambit):
    ambit.file(ambit.workspace / "old")
    script = "rm old && mkdir sub && echo text > sub/new && ln -s sub/new link && mkfifo fifo"
    assert_prints(ambit.sh(SHELL + WORKSPACE, script), "")
    assert sorted(os.listdir(ambit.workspace)) == ["fifo", "link", "sub"]
    assert (ambit.workspace / "link").read_text() == "text\n"


def test_one_writable_file(ambit):
    file = ambit.file(ambit.outside / "file")
    expected = {f"write('{file}')": "ok", f"write('{file}.new')": "EROFS"}
    assert_outcomes(ambit, f"write {file}", expected)
    assert file.read_text() == "written"


def test_a_hard_link_does_not_make_a_readable_file_writable(ambit):
    file = ambit.file(ambit.outside / "file", mode=0o666)
    assert_outcomes(ambit, WORKSPACE + f"read {file}", {f"os.link('{file}', 'link')": "EXDEV"})


def test_scratch_is_empty_private_and_gone_afterwards(ambit):
    ambit.file(ambit.outside / "of-the-host")
    rules = SHELL + f"scratch {ambit.outside}, /made/up"
    script = 'for place in "$1" /made/up /tmp; do touch "$place/new"; ls -A "$place"; done'
    for _ in range(2):
        assert_prints(ambit.sh(rules, script, ambit.outside), "new\n" * 3)
    assert os.listdir(ambit.outside) == ["of-the-host"]


def test_scratch_has_its_size(ambit):
    assert_outcomes(ambit, "scratch /tmp size 1MiB", {
        "write('/tmp/small', bytes(900 << 10))": "ok",
        "write('/tmp/large', bytes(900 << 10))": "ENOSPC",
    })


@pytest.mark.parametrize("seed", range(3))
def test_the_deepest_rule_wins_in_any_order(ambit, seed):
    top = ambit.outside
    ambit.file(top / "w/r/w/s/of-the-host")
    rules = [f"read {top}", f"write {top}/w", f"read {top}/w", f"read {top}/w/r",
             f"write {top}/w/r/w", f"scratch {top}/w/r/w/s"]
    random.Random(seed).shuffle(rules)
    assert_outcomes(ambit, "\n".join(rules), {
        "write('new')": "EROFS",
        "write('w/new')": "ok",
        "write('w/r/new')": "EROFS",
        "write('w/r/w/new')": "ok",
        "write('w/r/w/s/new')": "ok",
        "read('w/r/w/s/of-the-host')": "ENOENT",
    }, cwd=top)
    assert sorted(top.rglob("new")) == [top / "w/new", top / "w/r/w/new"]


def test_a_mount_beneath_a_readable_tree_is_read_only_too(ambit):
    below = ambit.directory(ambit.outside / "below")
    mount("tmpfs", below, "tmpfs", options="mode=777")
    ambit.file(below / "file", mode=0o666)
    assert_outcomes(ambit, f"read {ambit.outside}", {
        f"read('{below}/file')": "ok",
        f"write('{below}/file')": "EROFS",
        f"write('{below}/new')": "EROFS",
    })


def test_a_mount_beneath_a_writable_tree_is_carried(ambit):
    bind(ambit.outside, ambit.directory(ambit.workspace / "below"))
    assert_outcomes(ambit, WORKSPACE, {"write('below/new')": "ok"})
    assert os.listdir(ambit.outside) == ["new"]


def test_a_device_in_a_granted_tree_does_not_open(ambit):
    os.mknod(ambit.workspace / "null", stat.S_IFCHR, os.stat("/dev/null").st_rdev)
    os.chmod(ambit.workspace / "null", 0o666)
    assert_outcomes(ambit, WORKSPACE, {"read('null')": "EACCES", "read('/dev/null')": "ok"})


@pytest.mark.parametrize("kind", ["read", "write", "load", "run"])
def test_a_missing_path_stops_the_start_unless_optional(ambit, kind):
    missing = ambit.outside / "missing"
    assert_refuses_to_start(ambit, f"{kind} {missing}", missing, "optional", ".ambit:4")
    assert_prints(ambit.run(SHELL + f"{kind} {missing} optional", "echo"), "\n")
    assert os.listdir(ambit.outside) == []


@pytest.mark.parametrize("target", ["real", "../outside/real", "{outside}/real", "hop"])
def test_a_granted_path_may_be_a_link(ambit, target):
    ambit.file(ambit.outside / "real/file")
    ambit.file(ambit.outside / "secret")
    (ambit.outside / "hop").symlink_to("real")
    (ambit.outside / "link").symlink_to(target.format(outside=ambit.outside))
    assert_outcomes(ambit, f"read {ambit.outside}/link", {
        f"read('{ambit.outside}/link/file')": "ok",
        f"read('{ambit.outside}/link/../secret')": "ENOENT",
    })


def test_a_dangling_link_starts_and_grants_nothing(ambit):
    link = ambit.outside / "link"
    link.symlink_to("nowhere")
    assert_outcomes(ambit, f"write {link}", {
        f"assert os.readlink('{link}') == 'nowhere'": "ok",
        f"read('{link}')": "ENOENT",
        f"write('{link}')": "EROFS",
    })
    assert os.listdir(ambit.outside) == ["link"]


def test_a_loop_of_links_is_refused(ambit):
    link = ambit.outside / "link"
    link.symlink_to("link")
    assert_refuses_to_start(ambit, f"read {link}", link)


def test_a_link_in_a_granted_tree_grants_nothing(ambit):
    (ambit.workspace / "out").symlink_to(ambit.file(ambit.outside / "secret"))
    (ambit.workspace / "in").symlink_to(ambit.file(ambit.workspace / "file"))
    assert_outcomes(ambit, WORKSPACE, {"read('out')": "ENOENT", "read('in')": "ok"})


def test_unusual_names(ambit):
    file = ambit.file(ambit.outside / "a b, #c: é" / "file", "found")
    assert_prints(ambit.run(SHELL + f'read "{file.parent}"', "cat", file), "found")


def test_a_grant_inside_scratch_leaves_the_rest_of_it_private(ambit):
    ambit.file(ambit.home / ".config/tool/settings", "found\n")
    ambit.file(ambit.home / ".config/other/token")
    script = "cd; cat .config/tool/settings; touch .config/new; ls .config"
    assert_prints(ambit.sh(SHELL + "read ~/.config/tool", script), "found\nnew\ntool\n")
    assert sorted(os.listdir(ambit.home / ".config")) == ["other", "tool"]


def test_a_bundle_in_a_writable_tree_cannot_be_changed(ambit):
    original = ambit.compile(SHELL + WORKSPACE).read_bytes()
    bundle = ambit.file(ambit.workspace / "ci/job.ambc", original)
    script = "echo > ci/job.ambc; rm ci/job.ambc; mv ci moved; touch ci/new && echo ran"
    assert_prints(ambit.sh(bundle, script), "ran\n")
    assert bundle.read_bytes() == original


def test_saving_a_single_granted_file_by_rename_is_warned_of_beforehand(ambit):
    note = ambit.file(ambit.outside / "notes.txt", "old")
    save = f"write('{note}.new', b'saved'); os.rename('{note}.new', '{note}')"
    policy = ambit.policy(f"write {note}")
    warnings = ambit.spawn(ambit.programs / "ambit", "check", policy).finish()
    assert "grant its directory" in warnings.stderr
    assert_outcomes(ambit, f"write {note}", {f"write('{note}')": "ok", save: "EROFS"})
    assert note.read_text() == "written"
    assert_outcomes(ambit, f"write {note.parent}", {save: "ok"})
    assert note.read_text() == "saved"
