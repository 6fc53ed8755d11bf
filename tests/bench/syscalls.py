"""A loop of cheap system calls, beside a container engine's kind of allowlist. The aim is 1.0."""

import os
import subprocess
from functools import partial
from pathlib import Path

from support import interleave, private_bench, report

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "60"))
SOURCE = Path(__file__).parent / "support/call_loop.c"
BASELINE = "allowlist, as a binary tree"
LOOPS = {
    "mixed": "getppid, read, lseek and fcntl",
    "ioctl": "ioctl, whose request Ambit checks and that allowlist does not",
}


def nanoseconds(command):
    return float(subprocess.check_output(command))


def main():
    with private_bench() as bench:
        program = bench.programs / "call_loop"
        subprocess.run(["cc", "-O2", SOURCE, "-lseccomp", "-o", program], check=True)
        commands = {
            "no filter": [program, "plain"],
            BASELINE: [program, "allowlist"],
            "the same again": [program, "allowlist"],
            "ambit-run": [*bench.prefix("loop", f"use std/base\nrun {program}"), program, "plain"],
        }
        for loop, title in LOOPS.items():
            measures = {name: partial(nanoseconds, [*run, loop]) for name, run in commands.items()}
            report(title, interleave(measures, ROUNDS), BASELINE, unit="ns a call")


if __name__ == "__main__":
    main()
