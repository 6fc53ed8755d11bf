"""`hide` and `protect` on what exists at launch."""

import os
import shutil

import pytest

from harness.checks import SHELL, WORKSPACE
from harness.checks import assert_ends, assert_outcomes, assert_prints, assert_refuses_to_start

from ..drafts.support import has_rootless_drafts


def test_a_hidden_file_does_not_open_or_move(ambit):
    secret = ambit.file(ambit.workspace / ".env", "token")
    ambit.file(ambit.workspace / ".env.example")
    assert_outcomes(ambit, WORKSPACE + "hide $workspace/.env", {
        "read('.env')": "EACCES",
        "open('.env', 'a')": "EACCES",
        "open('.env', 'r+')": "EACCES",
        "open('.env', 'w')": "EROFS",  # Truncation looks at the mount before the mode.
        "os.chmod('.env', 0o644)": "EROFS",
        "os.link('.env', 'copy')": "EXDEV",
        "os.rename('.env', 'copy')": "EBUSY",
        "os.rename('.env.example', '.env')": "EBUSY",
        "os.unlink('.env')": "EBUSY",
        "assert os.path.isfile('.env')": "ok",
        "read('.env.example')": "ok",
    })
    assert secret.read_text() == "token"


def test_a_hidden_directory_wins_over_grants_beneath_it(ambit):
    ambit.file(ambit.outside / "keys/inner/key")
    ambit.file(ambit.outside / "keys-not/file")
    top = ambit.outside
    assert_outcomes(ambit, f"read {top}\nhide {top}/keys\nwrite {top}/keys/inner", {
        "os.listdir('keys')": "EACCES",
        "read('keys/inner/key')": "EACCES",
        "os.chmod('keys', 0o755)": "EROFS",
        "read('keys-not/file')": "ok",
    }, cwd=top)


def test_a_protected_file_and_directory_are_read_only(ambit):
    for name in ("Makefile", "ci/job", "other"):
        ambit.file(ambit.workspace / name, "original")
    assert_outcomes(ambit, WORKSPACE + "protect $workspace/Makefile, $workspace/ci", {
        "assert read('Makefile') == read('ci/job') == b'original'": "ok",
        "write('Makefile')": "EROFS",
        "os.chmod('Makefile', 0o755)": "EROFS",
        "os.link('Makefile', 'copy')": "EXDEV",
        "os.unlink('Makefile')": "EBUSY",
        "os.rename('other', 'Makefile')": "EBUSY",
        "write('ci/new')": "EROFS",
        "os.unlink('ci/job')": "EROFS",
        "os.rename('ci', 'moved')": "EBUSY",
        "write('other')": "ok",
    })


def test_protect_wins_over_a_deeper_write(ambit):
    ambit.file(ambit.workspace / "ci/cache/file")
    rules = WORKSPACE + "protect $workspace/ci\nwrite $workspace/ci/cache"
    assert_outcomes(ambit, rules, {"write('ci/cache/file')": "EROFS", "write('file')": "ok"})


@pytest.mark.parametrize("rule", ["protect", "hide", "read", "write $workspace/a/b\nprotect"])
def test_parents_stay_and_renames_across_them_work(ambit, rule):
    ambit.file(ambit.workspace / "a/b/c/kept")
    ambit.file(ambit.workspace / "a/free/file")
    assert_outcomes(ambit, WORKSPACE + f"{rule} $workspace/a/b/c/kept", {
        "os.rename('a', 'moved')": "EBUSY",
        "os.rename('a/b', 'a/moved')": "EBUSY",
        "os.rename('a/b/c', 'moved')": "EBUSY",
        "call('renameat2', -100, b'a/free', -100, b'a/b', 2)": "EBUSY",
        "os.rename('a/free/file', 'a/b/c/file')": "ok",
        "os.link('a/b/c/file', 'link')": "ok",
        "os.rename('a/free', 'free')": "ok",
    })


def test_every_one_of_many_parents_stays(ambit):
    for number in range(70):
        ambit.file(ambit.workspace / f"{number}/.env")
    expected = {f"os.rename('{number}', 'moved')": "EBUSY" for number in range(70)}
    expected["write('5/new'); os.rename('5/new', '60/new')"] = "ok"
    assert_outcomes(ambit, WORKSPACE + "hide $workspace/**/.env", expected)


def test_a_parent_in_scratch_space_stays_too(ambit):
    ambit.file(ambit.home / "projects/one/.env")
    assert_outcomes(ambit, "read ~/projects/one\nhide ~/projects/one/.env", {
        f"os.rename('{ambit.home}/projects', '{ambit.home}/moved')": "EBUSY",
        f"write('{ambit.home}/projects/new')": "ok",
    })


def test_a_hidden_link_hides_its_target_by_either_name(ambit):
    ambit.file(ambit.workspace / "real/secret")
    ambit.file(ambit.workspace / "real/other")
    (ambit.workspace / "hop").symlink_to("real")
    (ambit.workspace / ".env").symlink_to("hop/secret")
    assert_outcomes(ambit, WORKSPACE + "hide $workspace/.env", {
        "read('.env')": "EACCES",
        "read('real/secret')": "EACCES",
        "os.unlink('.env')": "EBUSY",
        "read('hop/other')": "ok",
    })


def test_a_protected_link_can_be_neither_redirected_nor_written_through(ambit):
    ambit.file(ambit.workspace / "scripts/check")
    (ambit.workspace / "hook").symlink_to("scripts/check")
    assert_outcomes(ambit, WORKSPACE + "protect $workspace/hook", {
        "read('hook')": "ok",
        "write('hook')": "EROFS",
        "write('scripts/check')": "EROFS",
        "os.unlink('hook')": "EBUSY",
        "os.symlink('x', 'new'); os.rename('new', 'hook')": "EBUSY",
        "write('scripts/other')": "ok",
    })


@pytest.mark.parametrize("target", ["nowhere", ".env", "/dev/null", "{outside}/secret"])
def test_a_hidden_link_may_lead_anywhere_and_grants_nothing(ambit, target):
    secret = ambit.file(ambit.outside / "secret")
    (ambit.workspace / ".env").symlink_to(target.format(outside=ambit.outside))
    assert_outcomes(ambit, WORKSPACE + "hide $workspace/.env, $workspace/**/.env",
                    {f"read('{secret}')": "ENOENT", "write('/dev/null')": "ok"})
    assert os.listdir(ambit.workspace) == [".env"]


def test_covers_hold_in_a_draft(ambit):
    if ambit.mode == "rootless" and not has_rootless_drafts():
        pytest.skip("this kernel's tmpfs holds no extended attributes")
    for name in ("a/.env", "a/kept", "real"):
        ambit.file(ambit.workspace / name)
    (ambit.workspace / ".env").symlink_to("real")
    assert_outcomes(ambit, """param workspace default cwd
                              draft $workspace size 8MiB
                              hide $workspace/**/.env
                              protect $workspace/a/kept""", {
        "read('a/.env')": "EACCES",
        "read('real')": "EACCES",
        "write('a/kept')": "EROFS",
        "os.rename('a', 'moved')": "EBUSY",
        "write('a/new'); os.rename('a/new', 'new')": "ok",
    })


def test_wildcards(ambit):
    hidden = [".env", "a/.env", "a/b/.c/.env", "k.pem", ".pem", "a b\n.pem", "d.pem/file",
              "a/conf/k.key", "conf/k.key"]
    shown = ["env", "a/.envy", "a/k.pem", "k.pem2", "conf/deeper/k.key", "k.key", "@"]
    for name in hidden + shown:
        ambit.file(ambit.workspace / name)
    rules = WORKSPACE + "hide $workspace/**/.env, $workspace/*.pem, $workspace/**/conf/*.key"
    assert_outcomes(ambit, rules, {f"read({name!r})": "EACCES" for name in hidden}
                    | {f"read({name!r})": "ok" for name in shown})


def test_a_wildcard_grant_is_not_carried_out_by_a_link(ambit):
    ambit.file(ambit.outside / "a.txt")
    (ambit.workspace / "data").symlink_to(ambit.outside)
    assert_refuses_to_start(ambit, WORKSPACE + "read $workspace/data/*.txt", "symlink", "outside")


@pytest.mark.modes("rootless", "sudo")
def test_a_directory_that_cannot_be_searched(ambit):
    rules = WORKSPACE + "hide $workspace/**/.env, $workspace/roots/key"
    (ambit.workspace / "roots").mkdir(mode=0o700)
    assert_prints(ambit.run(SHELL + rules, "echo"), "\n")
    ambit.directory(ambit.workspace / "own").chmod(0)
    assert_refuses_to_start(ambit, rules, "cannot search", "own")


def test_missing_paths_leave_no_placeholder(ambit):
    rules = "hide $workspace/.env, $workspace/a/b\nprotect $workspace/.vscode/tasks best-effort"
    before = ambit.workspace.stat().st_mtime_ns
    assert_prints(ambit.sh(SHELL + WORKSPACE + rules, "ls -A"), "")
    assert (os.listdir(ambit.workspace), ambit.workspace.stat().st_mtime_ns) == ([], before)


@pytest.mark.parametrize("name", ["missing", "missing/below", "dangling"])
def test_protecting_what_is_missing_needs_best_effort(ambit, name):
    (ambit.workspace / "dangling").symlink_to("missing")
    rules = f"protect $workspace/{name}\nhide $workspace/missing"
    assert_refuses_to_start(ambit, WORKSPACE + rules, "missing", "best-effort")
    readable = "param workspace default cwd\nread $workspace\n"
    assert_prints(ambit.run(SHELL + readable + rules, "echo"), "\n")


CHANGE_ALL = 'for file; do echo x >> "$file" || rm "$file" || echo kept; done; touch new'


def test_the_policy_and_its_parts_cannot_be_changed(ambit):
    part = ambit.file(ambit.workspace / "ci/part.ambit", "ambit 1\n" + SHELL)
    policy = ambit.file(ambit.workspace / "job.ambit", f'ambit 1\nuse "ci/part.ambit"\n{WORKSPACE}')
    command = ["--", "sh", "-c", CHANGE_ALL, "sh", policy, part]
    assert_prints(ambit.launch(ambit.programs / "ambit", "run", "job.ambit", *command).finish(),
                  "kept\n" * 2)

    bundle = ambit.workspace / "job.ambc"
    ambit.spawn(ambit.programs / "ambit", "compile", policy, "-o", bundle).finish()
    signature = ambit.file(ambit.workspace / "job.ambc.sig")
    assert_prints(ambit.sh(bundle, CHANGE_ALL, bundle, signature, policy, part), "kept\n" * 4)


def test_the_approver_and_the_enforcer_cannot_be_changed(ambit):
    approver = ambit.file(ambit.workspace / "approve", "#!/bin/sh\n", mode=0o755)
    ambit.programs = shutil.copytree(ambit.programs, ambit.directory(ambit.workspace / "bin"),
                                     dirs_exist_ok=True)
    files = [approver, *ambit.programs.iterdir()]
    result = ambit.sh(SHELL + WORKSPACE, CHANGE_ALL, *files, options=["--approver", "./approve"])
    assert_prints(result, "kept\n" * len(files))


def test_the_audit_file_cannot_be_changed(ambit):
    result = ambit.sh(SHELL + WORKSPACE, CHANGE_ALL, "log", options=["--audit", "log"])
    assert_prints(result, "kept\n")


def test_a_missing_file_cannot_be_protected_from_the_command_line(ambit):
    assert_ends(ambit.run(SHELL + WORKSPACE, "true", options=["--protect", "typo"]), 125, "typo")
