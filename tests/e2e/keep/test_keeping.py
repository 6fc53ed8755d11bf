"""What is kept lasts, is private, and is shared only by the runs that should share it."""

import os
import signal

import pytest

from harness.checks import SHELL, WORKSPACE
from harness.checks import assert_ends, assert_outcomes, assert_prints, assert_refuses_to_start
from harness.machine import OTHER_USER
from harness.waiting import wait_until

from .support import converse, entries, kept, stored_home, usual_folder

rootless = pytest.mark.modes("rootless")
FORMS = {"directory": ("~/.tool", "~/.tool/note"), "home": ("~", "~/note"),
         "file": ("~/.tool.json", "~/.tool.json"), "sized": ("~/.tool size 1MiB", "~/.tool/note")}


@pytest.mark.parametrize("form", FORMS)
def test_it_lasts_and_the_hosts_own_file_is_left_alone(ambit, form):
    rule, note = FORMS[form]
    hosts = ambit.file(ambit.home / note[2:], "the host's\n")
    rules = SHELL + WORKSPACE + f"keep {rule}"
    script = f"cat {note}; echo $1 > {note}.new && mv {note}.new {note} && echo $1 > made"
    assert_prints(ambit.sh(rules, script, "one"), "")
    assert_prints(ambit.sh(rules, script, "two"), "one\n")
    assert_prints(ambit.sh(rules, f"echo three >> {note}; cat {note}; rm {note}"), "two\nthree\n")
    assert_prints(ambit.sh(rules, script, "four"), "")
    assert (hosts.read_text(), (ambit.workspace / "made").read_text()) == ("the host's\n", "four\n")
    assert (stored_home(ambit) / note[2:]).stat().st_uid == ambit.account.id


@rootless
def test_the_rest_of_a_scratch_home_is_not_kept(ambit):
    rules = SHELL + "keep ~/.config/tool/a.json"
    assert_prints(ambit.sh(rules, "cd ~/.config/tool && echo a > a.json && echo b > b.json"), "")
    assert_prints(ambit.sh(rules, "cat ~/.config/tool/*"), "a\n")


@rootless
def test_a_link_of_the_hosts_at_the_path_changes_nothing(ambit):
    for name in ("tool/note", "tool.json"):
        ambit.file(ambit.home / "dotfiles" / name, "the host's\n")
    (ambit.home / ".tool").symlink_to("dotfiles/tool")
    (ambit.home / ".tool.json").symlink_to("dotfiles/tool.json")
    rules = SHELL + "keep ~/.tool, ~/.tool.json\nrun ~/.tool/bin"
    script = "cd; cat .tool/note .tool.json; echo a >.tool/note; echo b >t; mv t .tool.json; ls -A"
    assert_prints(ambit.sh(rules, script), ".tool\n.tool.json\n")
    assert_prints(ambit.sh(rules, script), "a\nb\n.tool\n.tool.json\n")


@rootless
def test_each_policy_name_workspace_and_folder_has_its_own(ambit):
    def count(name, extra="", workspace=ambit.workspace, options=()):
        text = f"ambit 1\n{SHELL}{WORKSPACE}keep ~/.tool\n{extra}"
        policy = ambit.file(ambit.outside / f"{name}.ambit", text)
        script = "echo >> ~/.tool/runs; wc -l < ~/.tool/runs"
        return int(ambit.launch(ambit.programs / "ambit", "run", policy, *options, "--", "sh", "-c",
                                script, cwd=workspace).finish().stdout)

    other = ambit.directory(ambit.home / "other")
    assert [count("a"), count("a", "env EDITED"), count("b"), count("a", workspace=other)] == [
        1, 2, 1, 1]
    assert [count("a", options=["--state", "../state"]), count("a")] == [1, 3]
    assert sorted((each["policy"], each["params"]["workspace"]) for each in entries(ambit)) == [
        ("a", str(other)), ("a", str(ambit.workspace)), ("b", str(ambit.workspace))]


@pytest.mark.parametrize("place", [".tool", ".tool/bin"])
@pytest.mark.modes("root", "rootless")
def test_kept_code_runs_only_where_a_rule_says(ambit, place):
    ambit.file(ambit.home / place / "hosts", "#!/bin/sh\n", 0o755)
    rules = SHELL + f"keep ~/.tool, ~/.other\nrun ~/{place}"
    assert_prints(ambit.sh(rules, f"cp /bin/echo ~/{place}/ && cp /bin/echo ~/.other/"), "")
    script = f"~/{place}/echo ran; ~/.other/echo no; echo $?; ls ~/{place}"
    assert_prints(ambit.sh(rules, script), "ran\n126\necho\n")


def test_other_grants_appear_in_a_kept_home(ambit):
    ambit.file(ambit.home / "tools/v1/hello", "#!/bin/sh\necho hello\n", 0o755)
    (ambit.home / "tools/current").symlink_to("v1")
    ambit.file(ambit.home / ".settings", "set\n")
    for size in ("", " size 1MiB"):
        rules = SHELL + WORKSPACE + f"keep ~{size}\nrun ~/tools/current\nread ~/.settings"
        for _ in range(2):
            result = ambit.sh(rules, "~/tools/current/hello; cat ~/.settings; touch made")
            assert (result.stdout, result.stderr) == ("hello\nset\n", "")
    assert not list(usual_folder(ambit).rglob("made"))


@pytest.mark.modes("root", "sudo")
def test_it_lasts_when_the_workloads_user_changes(ambit):
    rules = SHELL + "keep ~/.tool"
    assert_prints(ambit.sh(rules, "umask 77; echo one > ~/.tool/note"), "")
    script = "echo two >> ~/.tool/note; cat ~/.tool/note"
    assert_prints(ambit.sh(rules, script, options=["--user", OTHER_USER]), "one\ntwo\n")


@pytest.mark.parametrize("form", ["directory", "file"])
@pytest.mark.modes("root", "rootless")
def test_concurrent_runs_see_each_other(ambit, form):
    rule, note = FORMS[form]
    first, second = (converse(ambit, f"keep {rule}") for _ in range(2))
    for word, writer, reader in (("one", first, second), ("two", second, first)):
        writer(f"echo {word} > {note}.new; mv {note}.new {note}")
        wait_until(lambda: reader(f"cat {note} 2> /dev/null") == word, "the other run sees it")
    assert [each.process.finish("").returncode for each in (second, first)] == [0, 0]
    assert_prints(ambit.sh(SHELL + f"keep {rule}", f"cat {note}"), "two\n")


@rootless
def test_concurrent_copies_are_merged_within_the_size(ambit):
    rules = "keep ~/.tool size 1MiB"
    assert_prints(ambit.sh(SHELL + rules, "cd ~/.tool; touch gone stays"), "")
    first, second = converse(ambit, rules), converse(ambit, rules)
    first("cd ~/.tool; rm gone; touch a; head -c 700K /dev/zero > large-a")
    second("cd ~/.tool; touch b; head -c 700K /dev/zero > large-b")
    assert first.process.finish("").returncode == 0
    assert_ends(second.process.finish(""), 125, "large-b is not kept", "does not fit")
    assert_prints(ambit.sh(SHELL + rules, "ls ~/.tool"), "a\nb\nlarge-a\nstays\n")


@rootless
def test_merged_files_take_a_page_each_and_so_fit_the_next_run(ambit):
    rules = f"keep ~/.tool size {4 * os.sysconf('SC_PAGESIZE') >> 10}KiB"
    first, second = converse(ambit, rules), converse(ambit, rules)
    first("cd ~/.tool; for name in a b c d; do echo > $name; done")
    second("echo > ~/.tool/extra")
    assert first.process.finish("").returncode == 0
    assert_ends(second.process.finish(""), 125, "extra is not kept", "does not fit")
    assert_prints(ambit.sh(SHELL + rules, "ls ~/.tool"), "a\nb\nc\nd\n")


@pytest.mark.modes("root", "rootless")
def test_a_size_holds_across_runs(ambit):
    rules, place = "keep ~/.tool size 1MiB", ambit.home / ".tool"
    assert_outcomes(ambit, rules, {f"write('{place}/a', bytes(700 << 10))": "ok"})
    assert_outcomes(ambit, rules, {
        f"write('{place}/b', bytes(700 << 10))": "ENOSPC",
        f"write('{place}/a', b'small')": "ok",
        f"write('{place}/b', bytes(700 << 10))  # now": "ok",
    })
    assert (stored_home(ambit) / ".tool/b").stat().st_size == 700 << 10


@rootless
def test_a_file_beyond_its_size_is_not_kept_and_the_run_says_so(ambit):
    rules = SHELL + "keep ~/a.json size 1KiB"
    assert_prints(ambit.sh(rules, "head -c 1024 /dev/zero > ~/a.json"), "")
    assert_ends(ambit.sh(rules, "echo >> ~/a.json"), 125, "a.json is not kept", "size")
    assert_prints(ambit.sh(rules, "wc -c < ~/a.json"), "1024\n")
    assert_ends(ambit.sh(rules, "rm ~/a.json; mkdir ~/a.json"), 125, "add `directory`")


@pytest.mark.modes("root", "rootless")
def test_a_copy_keeps_links_modes_and_times(ambit):
    rules = SHELL + "keep ~/.tool size 1MiB"
    describe = "cd ~/.tool; stat -c '%n %a %Y' d/e/f; stat -c '%n %a' d; readlink l; touch d/e/new"
    made = ambit.sh(rules, "cd ~/.tool; mkdir -p d/e; touch -d @1000 d/e/f; chmod 750 d/e/f d; "
                           "ln -s /nowhere l; " + describe)
    assert_prints(made, "d/e/f 750 1000\nd 750\n/nowhere\n")
    assert_prints(ambit.sh(rules, describe), made.stdout)
    assert_prints(ambit.sh(rules, "cd ~/.tool; rm -r d l; echo file > d; mkdir l"), "")
    assert_prints(ambit.sh(rules, "cd ~/.tool; cat d; ls -F"), "file\nd\nl/\n")


@rootless
def test_a_change_that_keeps_the_size_and_the_time_is_saved(ambit):
    rules = SHELL + "keep ~/a.json"
    script = "cat ~/a.json; echo $1 > ~/a.json; touch -d @1000 ~/a.json"
    assert [ambit.sh(rules, script, word).stdout for word in "abc"] == ["", "a\n", "b\n"]


@rootless
def test_a_save_that_failed_is_tried_again_at_the_end(ambit):
    shell = converse(ambit, "keep ~/a.json")
    stored = stored_home(ambit)
    stored.chmod(0o500)
    shell("echo late > ~/a.json")
    assert "a.json is not kept" in shell.process.stderr.readline()
    stored.chmod(0o700)
    assert shell.process.finish("").returncode == 0
    assert (stored / "a.json").read_text() == "late\n"


@rootless
def test_a_tilde_names_the_same_folder_to_the_run_and_to_the_list(ambit):
    assert_prints(ambit.sh(SHELL + "keep ~/.tool", "true", options=["--state=~/state"]), "")
    assert (len(entries(ambit, "--state=~/state")), entries(ambit)) == (1, [])


def test_copies_are_saved_when_the_launcher_is_killed(ambit):
    rules = "keep ~/.tool size 1MiB\nkeep ~/a.json"
    shell = converse(ambit, rules)
    shell("echo one > ~/.tool/note; echo two > ~/a.json")
    os.kill(shell.process.supervisor(), signal.SIGKILL)
    shell.process.finish()
    assert_prints(ambit.sh(SHELL + rules, "cat ~/.tool/note ~/a.json"), "one\ntwo\n")


def test_a_stand_in_lasts_as_long_as_its_state_folder(ambit):
    def stand_ins(rules, *options, value="the-real-value"):
        rules = SHELL + f"secret A for a.test\nsecret B for a.test\nconnect a.test\n{rules}"
        result = ambit.sh(rules, "echo $A $B", options=options, env={"A": value, "B": value})
        assert result.stdout.startswith("ambit-stand-in-")
        return result.stdout.split()

    first = stand_ins("keep ~/.tool")
    assert stand_ins("keep ~/.other", value="a-rotated-value") == first
    assert stand_ins("", "--state", usual_folder(ambit)) == first
    others = stand_ins("keep ~/.tool", "--state", ambit.outside / "state") + stand_ins("")
    assert len({*first, *others}) == 6


@pytest.mark.modes("root", "rootless")
def test_an_entry_is_deleted_unless_it_is_in_use(ambit):
    assert_prints(kept(ambit), f"Nothing is kept in {usual_folder(ambit)}.\n")
    shell = converse(ambit, "keep ~/.tool")
    shell("head -c 1M /dev/urandom > ~/.tool/note")
    (entry,) = entries(ambit)
    assert (entry["in_use"], entry["bytes"]) == (True, 1 << 20)
    assert_ends(kept(ambit, "--delete", entry["id"]), 2, "a run is using")
    shell.process.finish("")
    assert f"{entry['id']}  1.0 MiB  last used " in kept(ambit).stdout
    assert_ends(kept(ambit, "--delete", ".."), 2, "nothing is kept as")
    assert_prints(kept(ambit, "--delete", entry["id"]), "")
    assert_prints(ambit.sh(SHELL + "keep ~/.tool", "ls ~/.tool"), "")


@rootless
@pytest.mark.parametrize("rules, words", [
    (WORKSPACE + "keep $workspace/a.json", "must lie in scratch space"),
    (WORKSPACE + "keep $workspace/missing", "create it first"),
    ("keep ~/a.json\nrun ~/a.json", "whole directory"),
    ("keep ~\nkeep ~/a.json size 1KiB", "kept whole"),
    ("keep ~/.tool\nprotect ~", "protected"),
])
def test_what_cannot_be_kept_stops_the_start(ambit, rules, words):
    assert_refuses_to_start(ambit, rules, words)


@rootless
@pytest.mark.parametrize("name, text, words", [
    ("notes", "mine", "not a state folder"), ("version", "ambit-state 2\n", "upgrade")])
def test_a_folder_that_is_something_else_is_refused(ambit, name, text, words):
    folder = ambit.file(ambit.outside / "state" / name, text).parent
    assert_refuses_to_start(ambit, "keep ~/.tool", words, options=["--state", folder])
    assert_ends(kept(ambit, "--state", folder), 2, words)
    assert os.listdir(folder) == [name]
