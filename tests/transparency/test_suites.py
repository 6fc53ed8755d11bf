"""Each test of another project's suite ends inside as it does outside, or the manual says why not.

The results and the output of each side are kept in build/reports/transparency.
"""

import json
import os
import shutil

import pytest

from harness import BUILD

from .differences import DIFFERENCES
from .suites import PARTS

EVERYTHING = os.environ.get("AMBIT_TEST_SUITES") == "all"
REUSE = os.environ.get("AMBIT_TEST_REUSE") == "1"
KEPT = BUILD / "reports/transparency"

# A difference counts once it has shown twice inside, and never in all these runs outside.
INSIDE_REPEATS = 3
OUTSIDE_REPEATS = 20


class Comparison:
    """One part of a suite, in one launch mode."""

    def __init__(self, sides, part):
        self.sides, self.part = sides, part
        self.kept = KEPT / sides.ambit.mode / part.id
        self.kept.mkdir(parents=True, exist_ok=True)

    def keep(self, label, workspace):
        results = self.part.results(workspace)
        shutil.copyfile(workspace / "output", self.kept / f"{label}.txt")
        (self.kept / f"{label}.json").write_text(json.dumps(results, indent=0))
        return results

    def outside(self, label, only=()):
        return self.keep(label, self.sides.outside(self.part.command(self.sides, only)))

    def inside(self, label, rules="", only=()):
        policy = self.part.policy(self.sides) + rules
        command, options = self.part.command(self.sides, only), self.part.options(self.sides)
        return self.keep(label, self.sides.inside(policy, command, options))

    def expected(self):
        stored = self.kept / "outside.json"
        results = json.loads(stored.read_text()) if REUSE and stored.exists() else None
        return results or self.outside("outside")

    def steady(self, names, expected, label, **keywords):
        """Those of the differing tests that differ again inside, and never change outside."""
        again = set()
        for _ in range(INSIDE_REPEATS):
            if names and not again:
                again = names & differing(expected, self.inside(f"{label}-again", **keywords))
        for _ in range(OUTSIDE_REPEATS):
            if again:
                again -= differing(expected, self.outside("outside-again", sorted(again)))
        return again


def differing(expected, found):
    """A test that has a result on one side alone differs too."""
    return {name for name in {*expected, *found} if expected.get(name) != found.get(name)}


def describe(names, expected, found):
    return "\n".join(f"{name}: {expected.get(name)} outside, {found.get(name)} inside"
                     for name in sorted(names))


@pytest.mark.parametrize("part", [part for part in PARTS if part.quick or EVERYTHING],
                         ids=lambda part: part.id)
def test_results_are_the_same_inside(sides, part, record_property):
    comparison = Comparison(sides, part)
    expected = comparison.expected()
    passing = sum(outcome not in ("fail", "skip") for outcome in expected.values())
    assert passing > 0, f"nothing passes outside; see {comparison.kept}"
    found = comparison.inside("inside")
    mode = sides.ambit.mode
    record_property(f"compared: {part.suite}, {mode}", len(expected))
    record_property(f"of those, passing outside: {part.suite}, {mode}", passing)

    def assert_none_is_steady(names, found, label, **keywords):
        steady = comparison.steady(names, expected, label, **keywords)
        assert not steady, f"{describe(steady, expected, found)}\nSee {comparison.kept}/{label}.txt"
        for name in sorted(names):
            record_property("unsteady", f"{describe([name], expected, found)} ({mode})")

    unlisted = differing(expected, found)
    liftable, remedies = set(), []
    for difference in DIFFERENCES:
        if names := {name for name in unlisted if difference.covers(name, mode)}:
            record_property(f"differ: {difference.title}, {mode}", len(names))
            unlisted -= names
            if difference.rules:
                liftable |= names
                remedies.append(difference.rules)
    assert_none_is_steady(unlisted, found, "inside")

    if liftable:
        lifting = {"rules": "\n".join(remedies), "only": sorted(liftable)}
        found = comparison.inside("lifted", **lifting)
        assert_none_is_steady(liftable & differing(expected, found), found, "lifted", **lifting)
