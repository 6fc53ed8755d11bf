"""What the tests of `keep` share."""

import json
from pathlib import Path

from harness.checks import SHELL


def usual_folder(ambit):
    return ambit.home / ".local/state/ambit"


def kept(ambit, *words):
    """Runs `ambit kept` as the launcher."""
    return ambit.spawn(ambit.programs / "ambit", "kept", *words).finish()


def entries(ambit, *words):
    return json.loads(kept(ambit, "--json", *words).stdout)["kept"]


def stored_home(ambit):
    """Where the only entry holds what was kept beneath `~`."""
    (entry,) = entries(ambit)
    return Path(entry["directory"]) / "home"


def converse(ambit, rules):
    """Starts a shell. The result runs one command line in it, and returns what that prints."""
    process = ambit.start(SHELL + rules, "sh")

    def ask(line):
        process.stdin.write(f'echo "$({line})"\n')
        process.stdin.flush()
        return process.read_line()

    assert ask("echo ready") == "ready"
    ask.process = process
    return ask
