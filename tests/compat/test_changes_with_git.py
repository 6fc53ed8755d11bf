"""Stored changes with a commit in them must keep applying. Never regenerate those in v2/.

Both directories come from WORK in a draft of /srv/project, as PROJECT left it. The first is in
format 1, where git's files are changes like any other, and the second in format 2.
"""

import os
import shutil
from pathlib import Path

import pytest

from e2e.drafts.git_support import IDENTITY, PRELUDE
from harness.checks import assert_prints
from harness.namespaces import bind

pytestmark = [pytest.mark.modes("rootless"), pytest.mark.needs("git")]

KEPT = Path(__file__).with_name("v2")
DATE = "1000000000 +0000"
ENVIRONMENT = IDENTITY | {"GIT_AUTHOR_DATE": DATE, "GIT_COMMITTER_DATE": DATE}
# An index that is read from a tree holds no times, so its bytes are always the same.
PROJECT = "git init -qb main --template=; save file first; rm .git/index; git read-tree HEAD"
WORK = "git switch -qc task; save file second"


def in_project(ambit, script):
    return ambit.spawn("sh", "-c", PRELUDE + script, cwd="/srv/project", env=ENVIRONMENT).finish()


@pytest.fixture
def changes(ambit, name):
    """They are copied first, since the repository may itself lie under /srv."""
    copy = shutil.copytree(KEPT / name, ambit.outside / name)
    bind(ambit.directory(ambit.machine.directory / "srv"), "/srv")
    ambit.directory(Path("/srv/project"))
    assert_prints(in_project(ambit, PROJECT), "")
    return copy


@pytest.mark.parametrize("name, line", [
    ("commit-in-format-1", "  added     .git/refs/heads/task\n"),
    ("commit-in-format-2", "  added     branch task\n")])
def test_a_stored_commit_is_listed_and_applied(ambit, changes, line):
    for path in (changes, *changes.rglob("*")):
        os.chown(path, ambit.account.id, ambit.account.id)
    assert line in ambit.spawn(ambit.programs / "ambit", "changes", changes).finish().stdout
    assert ambit.spawn(ambit.programs / "ambit", "apply", changes).finish().returncode == 0
    assert_prints(in_project(ambit, "git fsck; git status -sb; git log --format=%s"),
                  "## task\nsecond\nfirst\n")
