import json

from harness.checks import assert_ends

from .support import drafting, kept, review, tree

IDENTITY = {f"GIT_{role}_{field}": "tester@example.com"
            for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
# `save FILE TEXT` commits a file, with the text as its content and as the subject.
PRELUDE = 'set -e; save() { echo "$2" > "$1"; git add "$1"; git commit -qm "$2"; }\n'
PLAIN = "use std/git"
CHECKOUT = "use std/checkout"
MODULES = [PLAIN, "use std/git-commit", CHECKOUT]


class Project:
    """A repository in the workspace, whose branch `main` has one commit with `file` in it."""

    def __init__(self, ambit, options=""):
        self.ambit = ambit
        self.host(f"git init -qb main {options}; save file first")

    def host(self, script):
        result = self.ambit.spawn("sh", "-c", PRELUDE + script, env=IDENTITY).finish()
        assert result.returncode == 0, result.stderr
        return result.stdout

    def start(self, script, rules=PLAIN, changes=None):
        return self.ambit.start(drafting(rules), "sh", "-c", PRELUDE + script, env=IDENTITY,
                                options=["--changes", changes or kept(self.ambit)])

    def draft(self, script, rules=PLAIN, changes=None):
        result = self.start(script, rules, changes).finish()
        assert result.returncode == 0, result.stderr
        return result.stdout

    def apply(self, *options, changes=None):
        result = self.ambit.spawn(self.ambit.programs / "ambit", "apply", *options,
                                  changes or kept(self.ambit)).finish()
        assert (result.returncode, result.stderr) == (0, ""), result.stdout
        self.host("git fsck --strict --no-dangling")
        return result.stdout

    def log(self, revision="HEAD"):
        return self.host(f"git log --format=%s {revision} --").split()

    def status(self):
        return self.host("git status --short --branch").splitlines()

    def listing(self):
        (draft,) = json.loads(review(self.ambit, "changes", "--json").stdout)["drafts"]
        return draft

    def remarks(self, field):
        """Maps each path that has a `refusal`, or a `warning`, to that text."""
        draft = self.listing()
        entries = draft["changes"] + draft["repositories"]
        entries += [change for each in draft["repositories"] for change in each["changes"]]
        return {entry["path"]: entry[field] for entry in entries if entry.get(field)}

    def assert_warned(self, expected):
        """Exactly these paths have a warning, each with the cause given, and none is refused."""
        warnings = self.remarks("warning")
        assert (sorted(warnings), self.remarks("refusal")) == (sorted(expected), {}), warnings
        assert all(expected[path] in warning for path, warning in warnings.items()), warnings

    def assert_refused(self, expected, *options):
        """Exactly these paths are refused, each for the cause given, and nothing is applied."""
        refusals = self.remarks("refusal")
        assert sorted(refusals) == sorted(expected), refusals
        assert all(expected[path] in refusal for path, refusal in refusals.items()), refusals
        before = tree(self.ambit.workspace)
        result = review(self.ambit, "apply", *options)
        assert_ends(result, 1, "nothing was applied")
        assert all(path in result.stdout for path in refusals)
        assert tree(self.ambit.workspace) == before
