import errno
import json
import os
import stat

from harness.checks import SHELL

MIB = 1 << 20


def has_rootless_drafts():
    """The harness has mounted a tmpfs of its own on /run."""
    try:
        os.setxattr("/run", "user.probe", b"")
    except OSError as error:
        assert error.errno == errno.ENOTSUP
        return False
    return True


def drafting(rules="", size="8MiB"):
    return f"{SHELL}\nparam workspace default cwd\ndraft $workspace size {size}\n{rules}\n"


def dropped(ambit):
    return (f"ambit-run: the changes in the draft of {ambit.workspace} were dropped; "
            "`--changes DIR` keeps them\n")


def populate(ambit, files):
    for name, content in files.items():
        ambit.file(ambit.workspace / name, content)


def tree(root):
    """Maps each path beneath `root` to its mode, and its content or target."""
    found = {}
    for directory, directories, files in os.walk(root):
        for path in (os.path.join(directory, name) for name in directories + files):
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, root)] = (stat.filemode(mode), content)
    return found


def kept(ambit):
    return ambit.outside / "changes"


def keeping(ambit):
    return {"options": ["--changes", kept(ambit)]}


def work(ambit, script, rules="", size="8MiB"):
    """Runs a script in a draft of the workspace, and keeps its changes."""
    result = ambit.sh(drafting(rules, size), "set -e\n" + script, **keeping(ambit))
    assert (result.returncode, result.stderr) == (0, "")
    return result


def review(ambit, command, *options, wrapper=()):
    """Runs `ambit changes` or `ambit apply` as the launcher, without sudo."""
    return ambit.spawn(*wrapper, ambit.programs / "ambit", command, *options, kept(ambit)).finish()


def listed(ambit, field="change"):
    """Maps each changed path to one field of its record, where that is not empty."""
    result = review(ambit, "changes", "--json")
    assert result.returncode == 0
    drafts = json.loads(result.stdout)["drafts"]
    return {c["path"]: c[field] for draft in drafts for c in draft["changes"] if c[field]}
