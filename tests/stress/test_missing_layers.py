"""Takes each enforcement layer out of a scratch copy, and checks that the tests notice."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from harness import BUILD, REPOSITORY
from harness.machine import public_directory

from .mutations import LAYERS, is_unit_test


def build(copy, target):
    subprocess.run(["make", "-s", "-j2", "CFLAGS=-O1 -w", target], cwd=copy, check=True)


@pytest.fixture(scope="module")
def copy():
    """The sources, with what is already built of them."""
    with public_directory() as directory:
        ignored = shutil.ignore_patterns(".git", "build")
        copy = shutil.copytree(REPOSITORY, directory / "copy", ignore=ignored)
        # The build directory also holds whatever the long suites have fetched.
        for part in ("compiler", "enforcer", "llhttp", "sdk"):
            if BUILD == REPOSITORY / "build" and (BUILD / part).exists():
                shutil.copytree(BUILD / part, copy / "build" / part)
        yield copy


def status_of(test, programs):
    command = [sys.executable, "-B", "-m", "pytest", "-qx", "--tb=line", f"tests/e2e/{test}"]
    variables = os.environ | {"AMBIT_BUILD": str(programs), "AMBIT_TEST_PATIENCE": "20"}
    result = subprocess.run(command, cwd=REPOSITORY, env=variables, capture_output=True, text=True)
    print(result.stdout[-600:])
    return result.returncode, " 1 failed" in " " + result.stdout.splitlines()[-1]


@contextmanager
def mutated(copy, layer):
    name, present, absent, _ = LAYERS[layer]
    source = (copy / name).read_text()
    assert source.count(present) == 1, f"the mutation no longer applies to {name}"
    (copy / name).write_text(source.replace(present, absent))
    try:
        yield
    finally:
        (copy / name).write_text(source)


def unit_test_output(copy, source):
    program = "build/tests/unit/" + source.removesuffix(".c")
    build(copy, program)
    return subprocess.run([copy / program], cwd=copy, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


@pytest.mark.parametrize("layer", [name for name in LAYERS if not is_unit_test(LAYERS[name][3])])
def test_a_missing_layer_is_noticed(copy, layer):
    test = LAYERS[layer][3]
    assert status_of(test, BUILD) == (pytest.ExitCode.OK, False)
    with mutated(copy, layer):
        build(copy, "all")
    assert status_of(test, copy / "build") == (pytest.ExitCode.TESTS_FAILED, True)


@pytest.mark.parametrize("layer", [name for name in LAYERS if is_unit_test(LAYERS[name][3])])
def test_a_missing_check_is_noticed_by_a_unit_test(copy, layer):
    source, _, case = LAYERS[layer][3].partition("::")
    assert f"OK ] {case}\n" in unit_test_output(copy, source)
    with mutated(copy, layer):
        assert f"FAILED  ] {case}\n" in unit_test_output(copy, source)
