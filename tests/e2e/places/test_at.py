"""`at` and `workdir`: a path appears under another name, and every rule on it follows."""

import json
import os

import pytest

from harness.checks import SHELL, assert_ends, assert_outcomes, assert_prints
from harness.checks import assert_refuses_to_start

from ..hold.support import Held
from ..workspace.test_host_changes import Run, save, with_its_parent

pytestmark = pytest.mark.modes("root", "rootless")
once = pytest.mark.modes("rootless")

PARAM = "param workspace default cwd\n"
MOVED = PARAM + "write $workspace at /workspace\n"


def tool(ambit, *words):
    return ambit.spawn(ambit.programs / "ambit", *words).finish()


def script(ambit, path):
    return ambit.file(path, "#!/bin/sh\necho ran\n", 0o755)


@pytest.mark.modes("root", "rootless", "sudo")
def test_the_rules_beneath_a_path_follow_it(ambit):
    for name in ("open", ".env", "deep/.env", "locked/file", "fixed/file", "cache/hosts"):
        ambit.file(ambit.workspace / name, "original")
    for name in ("bin/yes", "bin/no", "other"):
        script(ambit, ambit.workspace / name)
    rules = MOVED + """
        hide $workspace/**/.env
        protect $workspace/locked/file
        read $workspace/fixed
        scratch $workspace/cache
        run sh, $workspace/bin
        deny run $workspace/bin/no"""
    assert_outcomes(ambit, rules, {
        "assert os.getcwd() == '/workspace'": "ok",
        "write('/workspace/open'); write('made')": "ok",
        f"os.stat('{ambit.workspace}')": "ENOENT",
        "read('.env')": "EACCES",
        "read('deep/.env')": "EACCES",
        "read('locked/file'); write('locked/new')": "ok",
        "write('locked/file')": "EROFS",
        "os.rename('locked', 'moved')": "EBUSY",
        "write('fixed/file')": "EROFS",
        "assert os.listdir('cache') == []; write('cache/new')": "ok",
        "start('bin/yes')": "ok",
        "start('bin/no')": "EACCES",
        "start('./other')": "EACCES",
    })
    assert (ambit.workspace / "made").stat().st_uid == ambit.account.id
    assert os.listdir(ambit.workspace / "cache") == ["hosts"]


@once
def test_the_rules_above_a_path_follow_it_and_those_above_its_place_do_not(ambit):
    for name in ("hidden", "protected", "plain"):
        script(ambit, ambit.outside / name / "part/file")
    rules = f"""
        hide {ambit.outside}/hidden
        protect {ambit.outside}/protected
        write {ambit.outside}/hidden/part at /hidden
        write {ambit.outside}/protected/part at /protected
        write {ambit.outside}/plain/part at /space/plain
        scratch /space
        run sh, /space"""
    assert_outcomes(ambit, rules, {
        "read('/hidden/file')": "ENOENT",
        "read('/protected/file')": "ok",
        "write('/protected/file')": "EROFS",
        "write('/space/own', read('/space/plain/file')); os.chmod('/space/own', 0o755)": "ok",
        "start('/space/own')": "ok",
        "start('/space/plain/file')": "EACCES",
    })


@once
@pytest.mark.parametrize("rule", ["link", "lin*", "**/link", "folder/secret", "**/folder/secret",
                                  "folder/secre*"])
def test_a_denial_follows_a_link_that_holds_the_place(ambit, rule):
    for name in ("secret", "open"):
        ambit.file(ambit.workspace / "real" / name)
    (ambit.workspace / "link").symlink_to("/workspace/real/secret")
    (ambit.workspace / "folder").symlink_to("/workspace/real")
    outcomes = {"read('link')": "EACCES", "read('folder/open')": "ok"}
    assert_outcomes(ambit, MOVED + f"hide $workspace/{rule}", outcomes)


@once
def test_a_file_a_link_and_a_place_in_the_home_directory(ambit):
    ambit.file(ambit.outside / "real/settings", "chosen\n")
    (ambit.outside / "link").symlink_to("real")
    rules = SHELL + f"""read {ambit.outside}/link/settings at ~/.config/tool/settings
                        read {ambit.outside}/absent at /absent optional"""
    check = f"cat ~/.config/tool/settings; ls -d /absent {ambit.outside}; touch ~/.config/new"
    assert_prints(ambit.sh(rules, check), "chosen\n")


@once
def test_variables_the_search_path_and_guards_follow(ambit):
    script(ambit, ambit.workspace / "bin/tool")
    rules = SHELL + MOVED + """path $workspace/bin
                               run tool
                               guard $workspace/bin/tool deny -f
                               setenv SOURCE "$workspace/src" """
    result = ambit.sh(rules, 'echo $SOURCE; command -v tool; tool; tool -f || echo refused')
    assert_prints(result, "/workspace/src\n/workspace/bin/tool\nran\nrefused\n")


@once
def test_a_command_may_appear_at_its_place_during_the_run(ambit):
    script(ambit, ambit.workspace / "source")
    rules = SHELL + MOVED + "run $workspace/bin optional"
    line = "mkdir bin; cp source bin/tool; bin/tool; ./source || echo refused"
    assert_prints(ambit.sh(rules, line), "ran\nrefused\n")


def test_the_runs_own_files_stay_protected(ambit):
    ambit.file(ambit.workspace / "kept", "original")
    options = ["--protect", "kept", "--audit", "audit"]
    outcomes = {"write('kept')": "EROFS", "write('audit')": "EROFS", "write('other')": "ok"}
    assert_outcomes(ambit, MOVED, outcomes, options=options)


@pytest.mark.parametrize("rule", ["hide", "protect"])
def test_a_replaced_file_is_covered_again(ambit, rule):
    file = ambit.file(ambit.workspace / "sub/file")
    run = Run(ambit, f"{MOVED}{rule} $workspace/sub/file")
    for change in (save, with_its_parent):
        change(ambit, file)
        run.await_cover("/workspace/sub/file")
        assert run.can("cat sub/file") == (rule == "protect")
        assert not run.can("echo > sub/file") and run.can("echo > sub/other")
    assert run.end().returncode == 0


def test_a_file_that_the_host_adds_is_hidden(ambit):
    run = Run(ambit, PARAM + "read $workspace at /workspace\nhide $workspace/**/.env")
    ambit.file(ambit.workspace / "new/.env", "secret")
    ambit.file(ambit.workspace / "new/open")
    run.await_cover("/workspace/new/.env")
    assert not run.can("cat new/.env") and run.can("cat new/open")
    assert run.end().returncode == 0


@once
def test_a_single_writable_file_that_the_host_replaces_is_sealed(ambit):
    file = ambit.file(ambit.outside / "note")
    run = Run(ambit, f"write {file} at /note")
    assert run.can("echo one > /note") and file.read_text() == "one\n"
    run.await_watcher()
    save(ambit, file)
    run.await_watcher()
    assert not run.can("echo two > /note")
    assert_ends(run.end(), 0, f"{file} was replaced")


def test_what_appears_at_a_protected_path_is_quarantined(ambit):
    rules = SHELL + MOVED + "protect $workspace/**/hook best-effort"
    result = ambit.sh(rules, "mkdir new; echo > new/hook; echo > new/other")
    assert_ends(result, 0, f"{ambit.workspace}/new/hook appeared")
    assert sorted(os.listdir(ambit.workspace / "new")) == ["hook.quarantined", "other"]


@pytest.mark.modes("root", "rootless", "sudo")
def test_a_drafts_changes_are_applied_to_the_hosts_path(ambit):
    note = ambit.file(ambit.workspace / "note", "old\n")
    script(ambit, ambit.workspace / "bin/tool")
    rules = SHELL + PARAM + """draft $workspace at /workspace size 8MiB
                               protect $workspace/*.lock
                               run $workspace/bin"""
    options = ["--changes", ambit.outside / "changes"]
    result = ambit.sh(rules, "pwd; bin/tool; echo new > note; echo > a.lock", options=options)
    assert_prints(result, "/workspace\nran\n")
    assert note.read_text() == "old\n"
    assert "protect $workspace/*.lock" in tool(ambit, "changes", options[1]).stdout
    tool(ambit, "apply", options[1], "--exclude", "a.lock")
    assert note.read_text() == "new\n" and not (ambit.workspace / "a.lock").exists()


@once
def test_what_is_kept_beneath_a_place_lasts(ambit):
    ambit.directory(ambit.workspace / "cache")
    ambit.directory(ambit.workspace / "sized")
    rules = SHELL + MOVED + "keep $workspace/cache\nkeep $workspace/sized size 1MiB"
    add = "echo x >> /workspace/cache/f; echo y >> /workspace/sized/f; cat cache/f sized/f"
    assert [ambit.sh(rules, add).stdout for _ in range(2)] == ["x\ny\n", "x\nx\ny\ny\n"]
    assert os.listdir(ambit.workspace / "cache") == []


@once
def test_a_refusal_suggests_a_rule_that_works(ambit):
    script(ambit, ambit.outside / "data/tool")
    rules = SHELL + f"read {ambit.outside}/data at /data\n"
    attempt = "/data/tool; echo x > /data/tool"
    said = ambit.sh(rules, attempt, options=["--trace"]).stderr
    wanted = [f"{verb} {ambit.outside}/data/tool" for verb in ("run", "write")]
    assert all(f"`{rule}`" in said for rule in wanted)
    assert_prints(ambit.sh(rules + "\n".join(wanted), attempt), "ran\n")


@once
def test_a_joiner_starts_at_the_place_of_its_directory(ambit):
    inner = ambit.directory(ambit.workspace / "inner")
    holder = Held(ambit, SHELL + MOVED, ambit.workspace / "held.sock").ready()
    assert_prints(holder.run("pwd", cwd=inner), "/workspace/inner\n")
    assert_prints(holder.run("pwd", cwd=ambit.outside), f"{ambit.home}\n")
    assert_prints(holder.run("stat", "-c", "%a", "held.sock"), "0\n")


@once
@pytest.mark.parametrize("path", ["/workspace/inner", "$workspace/inner"])
def test_workdir_decides_for_a_command_and_for_a_joiner(ambit, path):
    script(ambit, ambit.workspace / "inner/tool")
    rules = SHELL + MOVED + f"workdir {path}\nrun $workspace/inner"
    assert_prints(ambit.run(rules, "./tool"), "ran\n")
    assert_prints(Held(ambit, rules).ready().run("pwd"), "/workspace/inner\n")


@once
def test_a_workdir_that_is_not_shown_stops_the_launch(ambit):
    assert_refuses_to_start(ambit, f"workdir {ambit.outside}", "`workdir", "cannot enter")


@once
@pytest.mark.parametrize("rules, cause", [
    ("param outer default {outside}\nread $outer\nread {outside}/a at /a", "appear only once"),
    ("param same default {outside}/a\nread $same at /b\nread {outside}/a at /a", "only once"),
    ("param outer default {outside}\nread $outer\nread {work} at {outside}/a", "would lie in"),
    ("param same default {outside}\nread $same\nread {work} at {outside}", "would collide"),
    ("param all default {homes}\nread $all at /homes", "holds the home directory"),
    ("read {outside} at {home}/data\nhide ~/data/a", "as the host has it"),
    ("read {outside} at /data/in\nhide /data", "hidden path"),
])
def test_places_that_collide_at_launch_are_refused(ambit, rules, cause):
    ambit.directory(ambit.outside / "a")
    rules = rules.format(home=ambit.home, homes=ambit.home.parent, work=ambit.workspace,
                         outside=ambit.outside)
    assert_refuses_to_start(ambit, rules, cause)


@once
def test_the_baselines_files_cannot_be_moved(ambit):
    bundle = ambit.compile("param system default /etc\nread $system at /host")
    assert_refuses_to_start(ambit, bundle, "/etc/group would move too")


@once
def test_a_checkout_cannot_be_moved_through_a_parameter(ambit):
    assert ambit.spawn("git", "init", "-q").finish().returncode == 0
    rules = MOVED + f"checkout {ambit.workspace} best-effort"
    assert_refuses_to_start(ambit, rules, "git records absolute paths")


@once
def test_the_kernel_confirms_what_explain_says(ambit):
    for name in ("open", ".env"):
        ambit.file(ambit.workspace / name)
    script(ambit, ambit.workspace / "tool")
    policy = ambit.policy(SHELL + MOVED + """
        hide $workspace/.env
        run $workspace/tool
        expect allow write /workspace/open
        expect allow write $workspace/open
        expect deny read /workspace/.env
        expect allow run /workspace/tool""")
    assert "the kernel confirmed 4" in tool(ambit, "test", policy, "--live").stdout
    answer = json.loads(tool(ambit, "explain", policy, "--json", "read", "/workspace/open").stdout)
    assert answer["file"] == str(ambit.workspace / "open")
    assert answer["notes"] == ["inside, it is /workspace/open"]


@once
def test_a_replay_reads_the_places_in_a_log(ambit):
    script(ambit, ambit.workspace / "tool")
    rules, log = SHELL + MOVED + "run $workspace/tool\n", ambit.outside / "log"
    assert_prints(ambit.run(rules, "./tool", options=["--audit", log, "--trace"]), "ran\n")
    assert tool(ambit, "replay", ambit.policy(rules), log).returncode == 0
    narrower = tool(ambit, "replay", ambit.policy(rules + "hide $workspace/tool"), log)
    assert narrower.returncode == 1 and "hide $workspace/tool" in narrower.stdout
