"""`ambit diff` on two large policies, with a tenth of the rules changed, and how its time grows."""

import math
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD
from support import interleave, report

ROUNDS = 9
SIZES = (1000, 10000)
HEADER = """ambit 1
use std/base, std/shell, std/git, std/python
param workspace default cwd
write $workspace
hide $workspace/**/.env
"""
FORMS = (
    "read /srv/team{group}/data{number}",
    "write /var/cache/team{group}/job{number}",
    "protect $workspace/part{group}/file{number}",
    "hide ~/.config/tool{number}",
    "run tool{number}",
    "guard tool{number} deny --force",
    "connect host{number}.team{group}.test upload 1MiB",
    "connect *.zone{number}.test:8000-8080",
    "connect 10.{high}.{low}.0/24:5432",
    "request POST https://api{group}.test/v1/job{number}/* total 100",
    "env VARIABLE_{number}",
)


def write_policy(path, size, seed):
    chance = random.Random(seed)
    lines = []
    for index in range(size):
        number = index + (seed * size if chance.random() < 0.05 else 0)
        fields = {"number": number, "group": number % 37, "high": number >> 8, "low": number & 255}
        lines.append(FORMS[index % len(FORMS)].format(**fields))
    path.write_text(HEADER + "\n".join(lines) + "\n")
    return path


def timed_diff(directory, size):
    paths = [write_policy(directory / f"{size}-{seed}.ambit", size, seed) for seed in (1, 2)]

    def measure():
        started = time.perf_counter()
        result = subprocess.run([BUILD / "ambit", "diff", *paths], capture_output=True)
        elapsed = time.perf_counter() - started
        if result.returncode != 1 or b"Not proved" in result.stdout:
            raise SystemExit(f"no full answer: {result.stderr.decode()}")
        return elapsed * 1000

    return measure


def main():
    with tempfile.TemporaryDirectory() as name:
        measures = {f"{size} rules": timed_diff(Path(name), size) for size in SIZES}
        samples = interleave(measures, ROUNDS, warm_up=1)
    report("ambit diff, compiling both policies included", samples, f"{SIZES[0]} rules")
    small, large = (statistics.median(values) for values in samples.values())
    limit = SIZES[1] * math.log(SIZES[1]) / (SIZES[0] * math.log(SIZES[0]))
    print(f"  {small:.0f} ms against a target of 100; growth {large / small:.1f}, "
          f"where n log n is {limit:.1f}")


if __name__ == "__main__":
    main()
