"""Usage: run_unittest.py MODULE [TEST...]

Runs a module of CPython's test suite, or some of its tests. Each result goes to the file `results`
as soon as it is known, so that a crash loses only the tests that did not run.
"""

import os
import sys
import unittest
from test import support


def report(test, outcome):
    # Tests close descriptors and change directory, so nothing is kept open. Some fork, too.
    if os.getpid() == RUNNER:
        with open(RESULTS, "a") as results:
            print(outcome, test.id().removeprefix("test.").replace("\n", " "), file=results)


class Result(unittest.TextTestResult):
    """Gives each test one outcome, whatever its subtests did, and prints each failure at once."""

    def note(self, test, outcome, reason=None):
        report(getattr(test, "test_case", test), outcome)
        if reason is not None:
            print(f"\n{outcome}: {test.id()}\n{reason}", flush=True)

    def addSuccess(self, test):
        self.note(test, "pass")

    def addSkip(self, test, reason):
        self.note(test, "skip", reason)

    def addFailure(self, test, error):
        self.note(test, "fail", self._exc_info_to_string(error, test))

    def addSubTest(self, test, subtest, error):
        if error is not None:
            self.addFailure(test, error)

    def addExpectedFailure(self, test, error):
        self.note(test, "fail")

    addError = addFailure
    addUnexpectedSuccess = addSuccess


def each_test(suite):
    for item in suite:
        yield from each_test(item) if isinstance(item, unittest.TestSuite) else [item]


def main(module, *wanted):
    # Without the resource `network`, no test tries to reach another machine.
    # test_socketserver asks for it, but uses only the loopback.
    support.use_resources = ["subprocess", *["network"] * (module == "test_socketserver")]
    support.verbose = 0
    os.mkdir("cwd")
    os.chdir("cwd")
    try:
        tests = list(each_test(unittest.defaultTestLoader.loadTestsFromName(f"test.{module}")))
    except unittest.SkipTest as reason:
        sys.exit(f"the whole module is skipped: {reason}")
    chosen = [test for test in tests if test.id().removeprefix("test.") in wanted]
    # A name that is no test's, such as that of a class's failed set-up, needs the whole module.
    suite = unittest.TestSuite(chosen if wanted and len(chosen) == len(wanted) else tests)
    unittest.TextTestRunner(resultclass=Result).run(suite)


if __name__ == "__main__":
    RUNNER, RESULTS = os.getpid(), os.path.abspath("results")
    main(*sys.argv[1:])
