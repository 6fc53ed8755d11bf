"""`hide` and `protect` in a directory that ignores letter case, which Debian's ext4 can make."""

import os
import subprocess
from pathlib import Path

import pytest

from e2e.conftest import ambit, machine, programs, pytest_generate_tests  # noqa: F401
from harness.checks import SHELL, WORKSPACE, assert_ends, assert_prints

RULES = SHELL + WORKSPACE + """hide $workspace/**/.env
protect $workspace/**/.envrc, $workspace/**/.ide/tasks, $workspace/.vscode best-effort
"""

pytestmark = [pytest.mark.modes("root", "rootless"),
              pytest.mark.skipif(not Path("/etc/systemd/system/guest.service").exists(),
                                 reason="runs only in a guest of tests/kernels/boot")]


@pytest.fixture
def work(ambit):  # noqa: F811
    """The workspace, which now ignores letter case, as every directory that is made in it will."""
    disk = ambit.outside / "disk"
    subprocess.run(["mkfs.ext4", "-q", "-O", "casefold", disk, "8M"], check=True)
    subprocess.run(["mount", "-o", "loop", disk, ambit.workspace], check=True)
    (ambit.workspace / "lost+found").rmdir()
    subprocess.run(["chattr", "+F", ambit.workspace], check=True)
    os.chown(ambit.workspace, ambit.account.id, ambit.account.id)
    yield ambit.workspace
    subprocess.run(["umount", "--lazy", ambit.workspace], check=True)


def files(directory):
    return sorted(str(path.relative_to(directory))
                  for path in directory.rglob("*") if path.is_file())


def test_a_new_name_that_opens_as_a_protected_one_is_quarantined(ambit, work):  # noqa: F811
    ambit.file(work / "old/deep/file")
    result = ambit.sh(RULES, """set -e; mkdir -p .vſcode new/.IDE
        touch .vſcode/x old/deep/.ENVRC new/.IDE/Tasks new/.IDE/Täsks .ENVRC2""")
    assert_ends(result, 0, ".vscode.quarantined", ".envrc.quarantined", "tasks.quarantined")
    assert files(work) == [".ENVRC2", ".vscode.quarantined/x", "new/.IDE/Täsks",
                           "new/.IDE/tasks.quarantined", "old/deep/.envrc.quarantined",
                           "old/deep/file"]


def test_the_hosts_own_spelling_is_covered_and_stays(ambit, work):  # noqa: F811
    names = [".VSCode/x", "a/.ENV", "a/.EnvRC", "a/b/.IDE/TASKS"]
    for name in names:
        ambit.file(work / name, "text")
    process = ambit.start(RULES, "sh", "-c", """echo ready; read line; sleep 3
        for name in .vscode/x a/.envrc a/b/.ide/tasks; do echo > $name || cat $name; done
        cat a/.env || echo hidden""")
    process.read_line()
    ambit.file(work / "a/new")
    (work / "a/c").mkdir()
    result = process.finish("\n")
    assert_prints(result, "texttexttexthidden\n")
    assert "ambit-run" not in result.stderr
    assert files(work) == [*names, "a/new"]


def test_a_forged_git_index_is_found_in_any_case(ambit, work):  # noqa: F811
    rules = SHELL + WORKSPACE + "use std/git\nprotect $workspace/.git/**/@ best-effort"
    result = ambit.sh(rules, """set -e; git init -q; mkdir xgit; touch xgit/x; git add .
        sed s,xgit/x,.git/x, .git/index > forged; rm .git/index; mv forged .git/INDEX""")
    assert_ends(result, 0, "may list a path outside")
    assert not (work / ".git/index").exists()
