"""Adds up the amounts of each region over all tables in $INPUTS, into $OUTPUT/totals.csv."""

import csv
import os
from collections import Counter
from pathlib import Path

totals: Counter[str] = Counter()
for table in Path(os.environ["INPUTS"]).glob("*.csv"):
    with table.open(newline="") as lines:
        for row in csv.DictReader(lines):
            totals[row["region"]] += int(row["amount"])

with Path(os.environ["OUTPUT"], "totals.csv").open("w", newline="") as report:
    csv.writer(report, lineterminator="\n").writerows(sorted(totals.items()))
