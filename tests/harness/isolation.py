"""Runs end-to-end tests behind a kernel of the sandbox's own.

`@pytest.mark.isolation("gvisor")` adds that rule to each policy of one test or file, and
AMBIT_TEST_ISOLATION does so for every test that has no such mark.

The variable also leaves out the tests that `tests/e2e/isolation/not_under_NAME.txt` lists. Each
line there is the start of a test's id, without `tests/e2e/`, and a comment above it gives the reason.
"""

import os
from pathlib import Path

CHOSEN = os.environ.get("AMBIT_TEST_ISOLATION") or None
LISTS = Path(__file__).parents[1] / "e2e" / "isolation"


def of_test(test):
    marker = test.get_closest_marker("isolation")
    return marker.args[0] if marker else CHOSEN


def deselect(config, tests):
    if CHOSEN is None:
        return
    lines = (LISTS / f"not_under_{CHOSEN}.txt").read_text().splitlines()
    starts = tuple(f"tests/e2e/{line}" for line in lines if line and not line.startswith("#"))
    config.hook.pytest_deselected(items=[test for test in tests if test.nodeid.startswith(starts)])
    tests[:] = [test for test in tests if not test.nodeid.startswith(starts)]
