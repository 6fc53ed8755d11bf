"""The real commands, options and keywords, from the programs and the grammar."""

import functools
import re
import subprocess

from harness import BUILD, PATIENCE, REPOSITORY

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


@functools.cache
def help_of(program, *command):
    words = [BUILD / program, *command, "--help"]
    return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE).stdout


def commands():
    return sorted(path.stem for path in (REPOSITORY / "compiler/commands").glob("*.c"))


def options(program, *command):
    """The long options that `--help` names. `ambit run` takes those of `ambit-run`."""
    if command == ("run",):
        return options("ambit-run")
    return set(OPTION.findall(help_of(program, *command))) | {"--help"}
