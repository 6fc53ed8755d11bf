"""What the library's tests share."""

from pathlib import Path

from harness.checks import BASE, WORKSPACE

PROJECTS = Path(__file__).parent / "projects"

# A workspace in which what is built may also run.
BUILDS = BASE + WORKSPACE + "run $workspace\n"


def copy_tree(ambit, source, target):
    """Copies files so that the launcher owns them, and returns the target."""
    for path in source.rglob("*"):
        if path.is_file():
            ambit.file(target / path.relative_to(source), path.read_bytes(),
                       mode=0o755 if path.stat().st_mode & 0o100 else 0o644)
    return target


def use_project(ambit, name):
    copy_tree(ambit, PROJECTS / name, ambit.workspace)


def assert_last_line(result, line):
    """The command succeeded, complained of nothing, and printed this line last."""
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines()[-1] == line
