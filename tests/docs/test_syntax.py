"""The Vim and TextMate files know the language's keywords, and colour only what is one."""

import json
import re
import subprocess

import pytest

from harness import PATIENCE, REPOSITORY

from . import textmate
from .vocabulary import KEYWORDS, OPTION_WORDS, REQUESTS, RULES, TERMS

VIM = REPOSITORY / "packaging/vim"
GRAMMAR = REPOSITORY / "packaging/textmate/ambit.tmLanguage.json"

# Each kind's Vim groups and TextMate scope.
KINDS = {
    "rule": (("ambitRule", "ambitRestriction"), "keyword.control"),
    "option": (("ambitOption",), "storage.modifier"),
    "term": (("ambitTerm",), "constant.language"),
    "number": (("ambitNumber",), "constant.numeric"),
    "parameter": (("ambitParameter",), "variable.parameter"),
    "string": (("ambitString",), "string"),
    "comment": (("ambitComment",), "comment"),
}

# A text with «» around one word, and that word's kind.
CASES = [
    *((f"«{word}» x", "rule") for word in sorted(RULES)),
    *((f"run x «{word}»", "option") for word in sorted(OPTION_WORDS)),
    *((f"limit «{word}» 1", "term") for word in sorted(TERMS)),
    *((f"expect allow «{word}» x", "rule") for word in sorted(REQUESTS)),
    ("  «READ» /a", "rule"),
    ("deny «run» x", "rule"),
    ("guard rm «deny» -rf", "rule"),
    ("«reading» /a", None),
    ("read /srv/«size»", None),
    ("run «env»", None),
    ("run a,\n    «env», b", None),
    ("run a,  # more\n\n# and\n    «env»", None),
    ("run a,\n    b\n«env» X", "rule"),
    ("run a,  «# more»\n    b", "comment"),
    ("run a # b,\n«env» X", "rule"),
    ("limit disk-io «20MiB/s»", "number"),
    ("run python«3»", None),
    ("write «${job}»/out", "parameter"),
    ('setenv A "«$job»"', "parameter"),
    ('read "/a «# size»" optional', "string"),
    ('read "/a\\"" «optional»', "option"),
    ('read "/open\n«read» /b', "rule"),
    ("read /a «# optional»", "comment"),
    ("«# read»", "comment"),
]


def by_vim(lines, directory):
    (directory / "p.ambit").write_text("\n".join(lines) + "\n")
    groups = "{row -> map(range(1, col([row, '$'])), 'synIDattr(synID(row, v:val, 1), \"name\")')}"
    rows = f"map(range(1, line('$')), {{_, row -> {groups}(row)}})"
    dump = f"call writefile([json_encode({rows})], 'out')"
    subprocess.run(["vim", "-es", "-u", "NONE", "-i", "NONE", "-c", f"set rtp^={VIM}",
                    "-c", "syntax on", "-c", "edit p.ambit", "-c", dump, "-c", "quit"],
                   cwd=directory, check=True, stdin=subprocess.DEVNULL, timeout=PATIENCE)
    kinds = {group: kind for kind, (groups, _) in KINDS.items() for group in groups}
    named = json.loads((directory / "out").read_text())
    return [[kinds.get(name) for name in row] for row in named]


def by_textmate(lines, directory):
    def kind_of(scope):
        return next((kind for kind, (_, start) in KINDS.items() if scope.startswith(start)), None)

    rows = textmate.scopes(json.loads(GRAMMAR.read_text()), lines)
    return [[kind_of(scope) for scope in row] for row in rows]


@pytest.mark.parametrize("colour", [by_vim, by_textmate])
def test_each_word_gets_its_colour(colour, tmp_path):
    marked = "\n".join(text for text, _ in CASES).splitlines()
    rows = colour([re.sub("[«»]", "", line) for line in marked], tmp_path)
    seen = [set(row[line.index("«"):line.index("»") - 1])
            for line, row in zip(marked, rows) if "«" in line]
    assert len(seen) == len(CASES)
    assert [(text, kinds) for (text, kind), kinds in zip(CASES, seen) if kinds != {kind}] == []


def test_neither_has_a_keyword_that_the_language_lacks():
    vim = (VIM / "syntax/ambit.vim").read_text().replace("\n      \\", "")
    words = " ".join(re.findall(r"^syntax keyword \w+ (.*)", vim, re.MULTILINE)).split()
    assert set(words) - {"contained", "skipwhite", "nextgroup=ambitRule"} == KEYWORDS
    groups = re.findall(r"\(\?:([a-z|-]+)\)", GRAMMAR.read_text())
    assert set("|".join(groups).split("|")) == KEYWORDS
