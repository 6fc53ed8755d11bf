"""The command line."""

import os
import re
import shlex
import shutil

import pytest

from .bundle import Bundle
from .conftest import ROOT

RULES = 'use std/base, "lib/more.ambit"\nconnect bücher.test'


def test_a_bundle_is_the_same_from_any_directory_locale_and_line_ending(compiler):
    compiler.save("run ls", "lib/more.ambit")
    expected = compiler.bundle(RULES).data
    compiler.save(b"\xef\xbb\xbfambit 1\r\nRUN ls", "elsewhere/lib/more.ambit")
    policy = compiler.directory / compiler.save(RULES, "elsewhere/p.ambit")
    output = compiler.directory / "other.ambc"
    compiler("compile", policy, "-o", output, cwd="/", env={"LC_ALL": "tr_TR", "HOME": "/x"})
    assert output.read_bytes() == expected


def test_a_failed_compile_leaves_everything_as_it_was(compiler):
    good = compiler.bundle("run ls").data
    assert compiler("compile", "p.ambit", "-o", "./p.ambit").returncode == 2
    assert (compiler.directory / "p.ambit").read_text() == "ambit 1\nrun ls\n"
    assert compiler("compile", compiler.save("rnu ls"), "-o", "p.ambc").returncode == 2
    assert (compiler.directory / "p.ambc").read_bytes() == good
    assert sorted(path.name for path in compiler.directory.iterdir()) == ["p.ambc", "p.ambit"]


@pytest.mark.parametrize("name, number", [("x86_64", 1), ("aarch64", 2)])
def test_arch(compiler, name, number):
    compiler("compile", compiler.save("run ls"), "--arch", name, "-o", "p.ambc")
    assert Bundle((compiler.directory / "p.ambc").read_bytes()).arch == number


@pytest.mark.parametrize("listing", ["--seccomp", "--egress", "--mounts"])
def test_a_policy_and_its_bundle_give_one_listing(compiler, listing):
    data = compiler.bundle("use std/base\nconnect a.test").data
    assert compiler("show", "p.ambit", listing).stdout != ""
    assert compiler("show", "p.ambit", listing).stdout == compiler("show", listing, "p.ambc").stdout
    (compiler.directory / "p.ambc").write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    result = compiler("show", "p.ambc", listing)
    assert result.returncode == 2 and "checksum" in result.stderr


def test_run_hands_a_sealed_bundle_to_the_enforcer_beside_it(compiler):
    compiler.program = shutil.copy(compiler.program, compiler.directory)
    expected = compiler.bundle("run ls").data
    assert compiler("run", "p.ambit", "--", "ls").returncode == 125

    enforcer = compiler.directory / "ambit-run"
    enforcer.write_text('#!/bin/sh\ncat "$2" >seen; (echo >>"$2") 2>/dev/null; cmp "$2" seen\n'
                        'echo "$@"; exit 7\n')
    enforcer.chmod(0o755)
    result = compiler("run", "p.ambit", "--set", "a=/b", "--", "ls", "--help")
    assert (result.returncode, result.stderr) == (7, "")
    assert re.fullmatch(r"--protect=p.ambit /proc/self/fd/\d+ --set a=/b -- ls --help\n",
                        result.stdout)
    assert (compiler.directory / "seen").read_bytes() == expected
    for words in (["p.ambit"], ["missing", "--", "ls"], [compiler.save("rnu ls"), "--", "ls"]):
        result = compiler("run", *words)
        assert (result.returncode, result.stdout) == (125, "")


def test_fmt(compiler):
    compiler.save(b"\n\nAMBIT  1\n\n\n# Top \nRUN a ,b,# c\n\n\t\tRun   OPTIONAL\nLimit CPU 1")
    assert compiler("fmt", "p.ambit").returncode == 0
    assert (compiler.directory / "p.ambit").read_text() == (
        "ambit 1\n\n# Top\nrun a, b,  # c\n    Run optional\nlimit cpu 1\n")
    assert compiler("fmt", compiler.save("RUN  a b")).returncode == 2
    assert (compiler.directory / "p.ambit").read_text() == "ambit 1\nRUN  a b\n"


def test_every_command_has_help_with_an_example_that_it_takes(compiler):
    names = re.findall(r"^  ([a-z]+) ", compiler("--help").stdout, re.MULTILINE)
    assert sorted(names) == sorted(path.stem.removeprefix("command_")
                                   for path in ROOT.glob("compiler/cli/command_*.c"))
    for name in names:
        text = compiler(name, "--help").stdout
        example = re.search(rf"^Example:\n  ambit ({name}\b.*)", text, re.MULTILINE)[1]
        # In an empty directory and with no PATH, each gets as far as a missing file.
        directory = compiler.directory / name
        directory.mkdir()
        words = shlex.split(example.replace("/tmp/", f"{directory}/"))
        result = compiler(*words, cwd=directory, env=os.environ | {"PATH": str(directory)})
        assert "usage:" not in result.stderr and result.returncode >= 0, example
    assert re.fullmatch(r"ambit \d+\.\d+\.\d+\n", compiler("--version").stdout)


@pytest.mark.parametrize("words, cause", [
    (["chekc"], "`check`"), (["check"], "name a policy"), (["pull"], "name a policy"),
    (["check", "--strcit", "a"], "`--strict`"),
    (["compile", "a"], "`-o`"), (["compile", "a", "-o"], "needs a value"),
    (["compile", "a", "-o", "b", "--arch", "vax"], "vax"), (["show", "a", "b"], "unexpected"),
    (["learn", "-o", "new", "--from", "old", "--", "true"], "old: error: cannot read the policy"),
])
def test_bad_usage(compiler, words, cause):
    result = compiler(*words)
    assert result.returncode == 2 and cause in result.stderr


@pytest.mark.parametrize("words, cause", [
    (["--quiet", "p", "--", "true"], "before any option"),
    (["p", "--trust", "signers", "--", "true"], "sign the bundle from `ambit compile`"),
    (["p", "--trust=signers", "--", "true"], "sign the bundle from `ambit compile`"),
    (["p", "--", "true", "--trust"], "cannot read the policy"),
])
def test_bad_usage_of_run(compiler, words, cause):
    result = compiler("run", *words)
    assert result.returncode == 125 and cause in result.stderr
