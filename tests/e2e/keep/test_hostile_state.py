"""Kept files are a workload's, so nothing in them may mislead Ambit or reach anybody else."""

import stat

import pytest

from harness.checks import PYTHON, SHELL, WORKSPACE
from harness.checks import assert_ends, assert_outcomes, assert_prints, assert_refuses_to_start

from .support import entries, kept, stored_home, usual_folder


@pytest.mark.parametrize("grant", ["read", "write"])
def test_another_policy_cannot_reach_the_state_folder(ambit, grant):
    neighbour = ambit.file(ambit.home / ".local/state/other", "open")
    assert_prints(ambit.sh(SHELL + "keep ~/.tool", "echo private > ~/.tool/note"), "")
    assert_outcomes(ambit, f"{grant} ~/.local", {
        f"read('{neighbour}')": "ok",
        f"read('{stored_home(ambit)}/.tool/note')": "EACCES",
        f"read('{usual_folder(ambit)}/stand-in-seed')": "EACCES",
        f"os.rename('{ambit.home}/.local/state', '{ambit.home}/.local/moved')":
            "EBUSY" if grant == "write" else "EROFS",
    })


@pytest.mark.modes("root", "rootless")
def test_a_state_folder_in_the_workspace_is_hidden_from_its_own_run(ambit):
    assert_outcomes(ambit, WORKSPACE + "keep ~/.tool", {
        f"write('{ambit.home}/.tool/note')": "ok",
        "write('made')": "ok",
        "os.listdir('state')": "EACCES",
    }, options=["--state", "state"])


@pytest.mark.modes("rootless")
def test_a_link_in_the_workspace_does_not_choose_the_state_folder(ambit):
    (ambit.workspace / "state").symlink_to(ambit.directory(ambit.home / "real"))
    rules = WORKSPACE + "keep ~/.tool"
    assert_refuses_to_start(ambit, rules, "symlink", "real path", options=["--state=state"])
    assert_prints(ambit.sh(SHELL + rules, "echo ran", options=["--state=~/real"]), "ran\n")


def test_a_link_where_a_mount_must_go_is_moved_aside(ambit):
    victim = ambit.file(ambit.outside / "victim/note", "the host's\n").parent
    rules = SHELL + "keep ~\nkeep ~/a/b"
    assert_prints(ambit.sh(rules, f"mv ~/a ~/old && ln -s {victim} ~/a && chmod 0 ~"), "")
    result = ambit.sh(rules, "echo kept > ~/a/b/note; ls ~/a; readlink ~/a.displaced-1")
    assert_prints(result, f"b\n{victim}\n")
    assert "a.displaced-1" in result.stderr
    assert [path.name for path in victim.iterdir()] == ["note"]


@pytest.mark.modes("root", "rootless")
def test_a_copy_follows_no_link(ambit):
    victim = ambit.file(ambit.outside / "victim/a.json", "the host's\n")
    rules = SHELL + f"read {victim.parent}\nkeep ~/a.json, ~/d/a.json\nkeep ~/.tool size 1MiB"
    script = f"cd; ln -s {victim} a.json; rmdir d; ln -s {victim.parent} d; ln -s {victim} .tool"
    assert_ends(ambit.sh(rules, script), 125, "a.json is not kept")
    assert [path.is_symlink() for path in stored_home(ambit).rglob("a.json")] == [True]
    assert_prints(ambit.sh(rules, "rm ~/.tool/a.json; echo new > ~/.tool/a.json"), "")
    assert victim.read_text() == "the host's\n"


def test_no_setuid_file_is_within_anybodys_reach(ambit):
    rules = SHELL + "keep ~/.tool, ~/a.json\nkeep ~/.copy size 1MiB"
    ambit.sh(rules, "for f in ~/.tool/f ~/.copy/f ~/a.json; do echo > $f; chmod 6755 $f; done")
    setuid = {name for name in (".tool/f", ".copy/f", "a.json")
              if (stored_home(ambit) / name).stat().st_mode & (stat.S_ISUID | stat.S_ISGID)}
    assert setuid == (set() if ambit.mode == "root" else {".tool/f"})
    assert stat.S_IMODE((usual_folder(ambit) / "kept").stat().st_mode) == 0o700
    assert "nosuid,nodev,noexec" in ambit.sh(rules, "grep /.tool /proc/self/mounts").stdout
    (usual_folder(ambit) / "kept").chmod(0o755)
    assert_refuses_to_start(ambit, "keep ~/.tool", "chmod 700")


@pytest.mark.modes("root", "rootless")
def test_locked_files_are_saved_and_holes_do_not_pass_the_size(ambit):
    rules = SHELL + "run truncate\nkeep ~/.tool size 1MiB"
    script = "cd ~/.tool; mkdir d; echo kept > d/f; chmod 0 d/f d; truncate -s 1T sparse"
    assert_ends(ambit.sh(rules, script), 125, "sparse is not kept")
    assert_prints(ambit.sh(rules, "cd ~/.tool; ls; cat d/f"), "d\nkept\n")


@pytest.mark.modes("root", "rootless")
def test_a_deep_and_locked_tree_is_deleted_without_following_links(ambit):
    victim = ambit.file(ambit.outside / "victim/note", "the host's")
    assert_prints(ambit.python(PYTHON + "keep ~/.tool", f"""
        import os
        os.chdir(os.path.expanduser("~/.tool"))
        os.symlink("{victim.parent}", "link")
        for _ in range(1500):
            os.mkdir("deep")
            above = os.open(".", os.O_RDONLY)
            os.chdir("deep")
            os.fchmod(above, 0)
            os.close(above)
    """), "")
    (entry,) = entries(ambit)
    assert_prints(kept(ambit, "--delete", entry["id"]), "")
    assert entries(ambit) == [] and victim.exists()
