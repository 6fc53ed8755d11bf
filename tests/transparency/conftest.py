"""These tests use the end-to-end fixtures. They run as root and rootless, unless they name modes.

AMBIT_TEST_SUITES   `all`, or `quick` for the parts that take seconds (quick)
AMBIT_TEST_REUSE    with 1, takes the outside results of the last run instead of making them again
"""

import os

import pytest

from e2e.conftest import ambit, delegated, machine, programs  # noqa: F401
from e2e.network.conftest import network, sandbox  # noqa: F401

from .sides import Sides

if os.environ.get("AMBIT_TEST_SUITES") != "all":
    collect_ignore = ["test_quiet_connection.py"]


def pytest_generate_tests(metafunc):
    if "mode" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("modes")
        metafunc.parametrize("mode", marker.args if marker else ("root", "rootless"))


@pytest.fixture
def sides(ambit):  # noqa: F811
    return Sides(ambit)


def pytest_terminal_summary(terminalreporter):
    """Adds up what test_suites.py recorded. The properties also arrive from parallel workers."""
    totals, notes = {}, []
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        for name, value in report.user_properties:
            if name == "unsteady":
                notes.append(f"not steady, so not compared: {value}")
            else:
                totals[name] = totals.get(name, 0) + value
    for line in (*(f"{count:6} {name}" for name, count in sorted(totals.items())), *notes):
        terminalreporter.write_line(line)
