"""Runs end-to-end tests behind a kernel of the sandbox's own.

`@pytest.mark.isolation("gvisor")` adds that rule to each policy of one test or file, and
AMBIT_TEST_ISOLATION does so for every test that has no such mark.

The variable also leaves out the tests that `tests/e2e/isolation/not_under_NAME.txt` lists. Each
line there is the start of a test's id, without `tests/e2e/`, in which `*` stands for any text. A
comment above it gives the reason.
"""

import os
import re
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
    starts = [re.escape(f"tests/e2e/{line}").replace(r"\*", ".*")
              for line in lines if line and not line.startswith("#")]
    listed = [test for test in tests if any(re.match(start, test.nodeid) for start in starts)]
    config.hook.pytest_deselected(items=listed)
    tests[:] = [test for test in tests if test not in listed]
