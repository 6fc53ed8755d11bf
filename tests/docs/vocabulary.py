"""The real commands, options and keywords, from the programs and their sources."""

import functools
import re
import subprocess

from harness import BUILD, PATIENCE, REPOSITORY

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def found_in(file, pattern):
    words = set(re.findall(pattern, (REPOSITORY / file).read_text(), re.MULTILINE))
    assert words, f"{file} has nothing like {pattern}"
    return words


COMMANDS = sorted(path.stem.removeprefix("command_")
                  for path in REPOSITORY.glob("compiler/cli/command_*.c"))
PROGRAM_LINES = [*(f"ambit {command}" for command in COMMANDS), "ambit-run"]

RULES = found_in("grammar/lexer.l", r"^([a-z-]+) +RULE\(")
OPTION_WORDS = found_in("grammar/lexer.l", r"^([a-z-]+) +KEYWORD\(")
TERMS = (
    found_in("compiler/front/values/quantity.c", r'\[LIMIT_\w+\] = \{"([a-z-]+)"')
    | found_in("compiler/front/resolve/resolve_process.c", r'SETTING_\w+, "([a-z-]+)"')
    | found_in("compiler/front/resolve/resolve_files.c", r'token_is\([^,]+, "(\w+)"')
    | found_in("compiler/front/resolve/resolve_network.c", r'token_is\([^,]+, "([a-z-]+)"')
    | found_in("compiler/front/resolve/resolve_params.c", r'token_is\([^,]+, "(\w+)"')
)
KEYWORDS = RULES | OPTION_WORDS | TERMS
REQUESTS = found_in("compiler/front/values/request_syntax.c", r'\[REQUEST_\w+\] = \{"([a-z]+)"')


@functools.cache
def help_of(line):
    program, *command = line.split()
    words = [BUILD / program, *command, "--help"]
    return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE).stdout


def options(line):
    """The long options of `ambit-run` or `ambit COMMAND`, from the tables that parse them."""
    if line in ("ambit-run", "ambit run"):
        # Only libambit gives --owner.
        return found_in("enforcer/lib/base/options.c", r'"(--[a-z-]+)"') - {"--owner"}
    source = (REPOSITORY / f"compiler/cli/command_{line.split()[1]}.c").read_text()
    # `ambit images` and `ambit kept` share a table, and each names its own folder's option.
    folder = re.findall(r'entries_read_options\(call, "([a-z-]+)"', source)
    if folder:
        source = (REPOSITORY / "compiler/cli/stored_entries.c").read_text()
    names = re.findall(r'\{"([a-z-]+)", (?:no|required)_argument', source)
    return {f"--{name}" for name in (*folder, *names, "help")}
