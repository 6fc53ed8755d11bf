"""Seeded: neither the order of rules, nor how they are typed, nor `fmt` changes their meaning."""

import random
import re

import pytest

# Words in capitals are typed in any case.
RULES = [
    "READ /a , /b/c", "READ /a OPTIONAL", "WRITE /a OPTIONAL", 'WRITE "/with, #odd" , $w/out',
    "SCRATCH /s", "SCRATCH /s SIZE 1 GIB", "SCRATCH /s SIZE 2G", "HIDE $w/**/.env",
    "RUN Read , only , size OPTIONAL", "RUN ANY", "DENY RUN Env", "GUARD git ONLY Run x , log",
    "CONNECT A.TEST , *.B.TEST:80 UPLOAD 1M", "CONNECT A.TEST:443", "DENY CONNECT C.B.TEST",
    "LIMIT MEMORY 1G BEST-EFFORT", "LIMIT MEMORY 2G", "LIMIT TIME 5 MIN", "LISTEN 80 , 81",
    'SETENV Home "a \\"b\\" $w"', "ENV Path", "DENY SYSCALL CHMOD", "EXPECT DENY RUN Ask Deny",
]


def type_rule(rng, rule):
    text = rng.choice(["", " ", "\t"])
    for word in re.findall(r'"(?:\\.|[^"])*"|\S+', rule):
        text += rng.choice([word, word.lower(), word.title()]) if word.isupper() else word
        breaks = ["", "\n    ", " # note\n\n    # more\n    "] if word == "," else []
        text += rng.choice([" ", "\t", "   ", *breaks])
    return text + rng.choice(["", "", 'Because "so"', "# Tail  ", "\n\n\n# alone"])


def type_policy(rng, rules):
    lines = [type_rule(rng, rule) for rule in ["AMBIT 1", *rng.sample(rules, len(rules))]]
    text = rng.choice(["", "\ufeff"]) + "\n".join(lines) + rng.choice(["", "\n"])
    return text.replace("\n", rng.choice(["\n", "\r\n"])).encode()


def comments(text):
    return re.findall(rb"# \w+", text)


@pytest.mark.parametrize("seed", range(25))
def test_meaning_survives_typing_shuffling_and_formatting(compiler, seed):
    rng = random.Random(seed)
    rules = ["PARAM w UNDER /x , /y DEFAULT CWD", *rng.sample(RULES, 15)]
    meaning = compiler.bundle("\n".join(rules)).meaning()
    typed = type_policy(rng, rules)
    assert compiler.bundle(typed).meaning() == meaning

    assert compiler("fmt", "--check", "p.ambit").returncode == 1
    assert (compiler.directory / "p.ambit").read_bytes() == typed
    assert compiler("fmt", "p.ambit").returncode == 0
    formatted = (compiler.directory / "p.ambit").read_bytes()
    assert comments(formatted) == comments(typed)
    assert compiler.bundle(formatted).meaning() == meaning
    assert compiler("fmt", "--check", "p.ambit").returncode == 0
