"""Each difference that the manual lists is real, and its remedy lifts it."""

import re

import pytest

from harness import REPOSITORY

from .differences import DIFFERENCES

EVALUATE = """
import ctypes, os, resource, shutil, socket, sys
try:
    print(repr(eval(sys.argv[1])))
except OSError as error:
    print(error.strerror)
"""


@pytest.mark.parametrize("difference", DIFFERENCES, ids=lambda each: each.title)
def test_it_shows_until_it_is_lifted(sides, difference):
    """One that only some launch modes have is lifted by launching in another."""
    command = ["/usr/bin/python3", "-c", EVALUATE, difference.example]

    def inside(rules):
        return (sides.inside(f"use std/python\n{rules}", command) / "output").read_text()

    outside = (sides.outside(command) / "output").read_text()
    found = inside("")
    assert "Traceback" not in outside + found
    assert (found != outside) == (sides.ambit.mode in difference.modes), (outside, found)
    if difference.rules:
        assert inside(difference.rules) == outside


def test_the_manual_has_the_same_list():
    page = (REPOSITORY / "docs/differences.md").read_text()
    table = page.partition("## The list")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (.+?) \| .+ \| (.+) \|$", table, re.MULTILINE)[1:]
    assert [title for title, _ in rows] == [each.title for each in DIFFERENCES]
    for (_, remedy), difference in zip(rows, DIFFERENCES):
        keyword = difference.rules.partition(" ")[0]
        assert remedy.startswith(f"`{keyword} " if keyword else "No rule")
