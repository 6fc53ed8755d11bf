"""What the pages show without running it: synopses, data, and commands named in passing."""

import configparser
import functools
import json
import re
import subprocess

import pytest
import yaml

from harness import REPOSITORY, SYSTEM_PATH

from . import vocabulary
from .pages import PAGES, blocks, code_spans

pytestmark = pytest.mark.parametrize("page", PAGES)


@functools.cache
def make_targets():
    makefiles = [REPOSITORY / "Makefile", *REPOSITORY.glob("mk/*.mk")]
    rules = "\n".join(path.read_text() for path in makefiles)
    return set(" ".join(re.findall(r"^([a-z][a-z0-9 -]*):", rules, re.MULTILINE)).split())


def check_mention(text):
    """A command line of ours names a real command, real options and real targets."""
    words = re.split(r" -- | # | \| ", text + " ")[0].removeprefix("sudo ").split()
    if words[:1] == ["make"]:
        targets = {word for word in words[1:] if re.fullmatch(r"[a-z][a-z0-9-]*", word)}
        assert targets <= make_targets(), text
    elif words[:1] == ["ambit-run"]:
        assert set(vocabulary.OPTION.findall(" ".join(words))) <= vocabulary.options(words[0]), text
    elif words[:1] == ["ambit"] and words[1:] and words[1][0].islower():
        assert words[1] in vocabulary.COMMANDS, text
        known = vocabulary.options(" ".join(words[:2]))
        assert set(vocabulary.OPTION.findall(" ".join(words))) <= known, text


def accepted_by(*command):
    def check(block):
        result = subprocess.run(command, input=block.text, env={"PATH": SYSTEM_PATH}, text=True,
                                capture_output=True)
        assert result.returncode == 0, f"{block.place}: {result.stdout}{result.stderr}"
    return check


def check_shell(block):
    accepted_by("bash", "-n")(block)
    if block.only_makes or block.covered_by:
        check_usage(block)


def check_usage(block):
    for line in re.sub(r"\n +", " ", block.text.replace("\\\n", " ")).splitlines():
        check_mention(line)


def check_json(block):
    rest = block.text.strip()
    while rest:
        rest = rest[json.JSONDecoder().raw_decode(rest)[1]:].strip()


def check_text(block):
    commands = [line for line in block.lines if re.match(r"\$ |ambit 1|ambit(-run)? .* -- ", line)]
    assert not commands, f"{block.place}: tag it `sh`, `console` or `ambit`, so that it runs"


CHECKS = {
    "ambit": None,
    "console": None,
    "sh": check_shell,
    "usage": check_usage,
    "python": lambda block: compile(block.text, block.place, "exec"),
    "json": check_json,
    "yaml": lambda block: list(yaml.safe_load_all(block.text)),
    "sudoers": accepted_by("visudo", "-c", "-f", "-"),
    "ini": lambda block: configparser.RawConfigParser(strict=False).read_string(block.text),
    "text": check_text,
}


def test_blocks_are_what_their_tags_say(page):
    for block in blocks(page):
        assert block.kind in CHECKS, f"{block.place}: tests/docs/__init__.py lists the tags"
        if block.covered_by is not None:
            assert (REPOSITORY / block.covered_by).exists(), block.place
        if CHECKS[block.kind] is not None:
            CHECKS[block.kind](block)


def test_commands_in_the_prose_exist(page):
    for span in code_spans(page):
        # The prose also speaks of other projects' makefiles.
        if not span.startswith("make ") or re.match(r"make (test|bench)", span):
            check_mention(span)
