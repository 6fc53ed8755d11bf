"""The mutations of `make test-stress` still apply, and the tests that are cited exist."""

import re
import subprocess
import sys

import pytest

from harness import REPOSITORY
from stress.mutations import LAYERS, is_unit_test

NAMED_TESTS = {test for _, _, _, test in LAYERS.values()}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_mutation_applies_in_exactly_one_place(layer):
    name, present, _, _ = LAYERS[layer]
    count = (REPOSITORY / name).read_text().count(present)
    assert count == 1, f"{name} has `{present}` {count} times; update tests/stress/mutations.py"


def test_each_mutation_names_an_end_to_end_test_that_exists():
    tests = sorted(f"tests/e2e/{test}" for test in NAMED_TESTS if not is_unit_test(test))
    command = [sys.executable, "-B", "-m", "pytest", "-q", "--collect-only", *tests]
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode == pytest.ExitCode.OK, result.stdout[-2000:] + result.stderr


@pytest.mark.parametrize("test", sorted(filter(is_unit_test, NAMED_TESTS)))
def test_each_mutation_names_a_unit_test_that_exists(test):
    source, _, case = test.partition("::")
    assert f"cmocka_unit_test({case})" in (REPOSITORY / "tests/unit" / source).read_text()


def test_the_promises_name_tests_that_exist():
    text = (REPOSITORY / "DEVELOPERS.md").read_text()
    named = re.findall(r"`((?:e2e|unit|stress)/[\w/.]*)`", text)
    assert named
    assert [name for name in named if not (REPOSITORY / "tests" / name).exists()] == []
