"""What the tests of std/checkout share."""

import os

import pytest

from harness.checks import SHELL, WORKSPACE

RULES = SHELL + WORKSPACE + "use std/checkout\n"
FALLBACK = SHELL + WORKSPACE + "use std/checkout best-effort\n"
NEW_REPOSITORY = "git init -q . && echo 1 > file && git add . && git commit -qm first"
SETTINGS = """
[user]
    name = Tester
    email = tester@example.com
[init]
    defaultBranch = main
[protocol "file"]
    allow = always
[safe]
    directory = *
"""
# Unlike `!`, this ends a script under `set -e` if the command succeeds.
STRICT = 'set -e; fails() { if "$@"; then echo "this worked: $*" >&2; exit 99; fi; }\n'

# Desktops let every user open /dev/fuse, and so does the guest of `make test-kernels`.
ANYONE_HAS_FUSE = os.path.exists("/dev/fuse") and os.stat("/dev/fuse").st_mode & 0o006 == 0o006
with_fuse = pytest.mark.modes("root", "sudo", *["rootless"] * ANYONE_HAS_FUSE)
in_one_mode = pytest.mark.modes("rootless" if ANYONE_HAS_FUSE else "sudo")


def host(ambit, script, *arguments, **keywords):
    result = ambit.spawn("sh", "-ec", script, "sh", *arguments, **keywords).finish()
    assert result.returncode == 0, result.stderr
    return result.stdout


def without_fuse(ambit):
    """Makes /dev/fuse a file that cannot be opened, in this test's own mount namespace."""
    blocker = ambit.directory(ambit.machine.directory / "no-fuse") / "socket"
    os.mknod(blocker, 0o140000)
    assert os.spawnlp(os.P_WAIT, "mount", "mount", "--bind", blocker, "/dev/fuse") == 0


class Checkout:
    """A repository with one commit, whose checkout or linked worktree is the workspace."""

    def __init__(self, ambit, linked=False):
        self.ambit = ambit
        self.main = ambit.directory(ambit.home / "main") if linked else ambit.workspace
        self.git = self.main / ".git"
        self.rules = RULES
        ambit.file(ambit.home / ".gitconfig", SETTINGS)
        host(ambit, NEW_REPOSITORY + " && git worktree add -q ../work" * linked, cwd=self.main)

    def host(self, script, *arguments, **keywords):
        return host(self.ambit, script, *arguments, **keywords)

    def inside(self, script, *arguments, rules="", **keywords):
        return self.ambit.sh(self.rules + rules, STRICT + script, *arguments, **keywords)

    def start(self, script, *arguments, rules="", **keywords):
        """Starts a script, and returns once it has printed its first line."""
        process = self.ambit.start(self.rules + rules, "sh", "-c", STRICT + script, "sh",
                                   *arguments, **keywords)
        process.read_line()
        return process

    def add_remote(self):
        """A bare repository outside the workspace, as `origin`. Returns the rule that grants it."""
        remote = self.ambit.directory(self.ambit.outside / "origin.git")
        self.host('git init -q --bare "$1"; git remote add origin "$1"; git push -q origin main',
                  remote)
        return f"write {remote}\n"

    def add_submodule(self, path="vendor/lib", checked_out=False):
        """Commits a submodule that has one of its own. Returns the rule that grants both."""
        self.host(f"""
            for name in inner lib; do mkdir "$1/$name"; (cd "$1/$name"; {NEW_REPOSITORY}); done
            (cd "$1/lib"; ln -s file link; git submodule -q add ../inner; git add link
             git commit -qm second)
            git submodule -q add "$1/lib" "$2"; git commit -qm submodule
        """, self.ambit.outside, path)
        if not checked_out:
            self.host('git submodule -q deinit --all; rm -rf "$(git rev-parse --git-dir)/modules"')
        return f"read {self.ambit.outside}\n"
