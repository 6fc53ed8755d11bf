"""Usage: count-results.py REPORTS

Adds up the TAP and JUnit files under REPORTS. Fails if a test failed, or if none passed.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree


def tap_results(report: Path) -> Iterator[str]:
    for line in report.read_text(errors="replace").splitlines():
        if line.startswith(("ok ", "not ok ")) and "# SKIP" in line:
            yield "skipped"
        elif line.startswith("ok "):
            yield "passed"
        elif line.startswith("not ok "):
            yield "failed"


def junit_results(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            yield "failed"
        else:
            yield "skipped" if "skipped" in tags else "passed"


def main(reports: Path) -> int:
    counts: Counter[str] = Counter()
    for report in reports.rglob("*.tap"):
        counts.update(tap_results(report))
    for report in reports.rglob("*.xml"):
        counts.update(junit_results(report))
    if counts["skipped"]:
        print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 0 if counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
