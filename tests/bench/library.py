"""A call of /bin/true through libambit, beside posix_spawn of it from the same C program."""

import os
import subprocess
import time

from harness import BUILD, REPOSITORY
from support import call_as, interleave, private_bench, report

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "300"))
RULES = "use std/base, std/shell, std/git, std/python\nrun /bin/true"
BURST = 20


def compare(*command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as loop:
        def measure(way, count):
            def run():
                time.sleep(0.003)  # What the sandbox does after a call must slow no rival.
                print(way, count, file=loop.stdin, flush=True)
                return float(loop.stdout.readline())

            return run

        return [interleave({way: measure(way, count) for way in ("bare", "library")}, rounds)
                for count, rounds in ((1, ROUNDS), (BURST, max(ROUNDS // 10, 2)))]


def main():
    with private_bench() as bench:
        program = bench.machine.directory / "library_loop"
        subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", f"-I{REPOSITORY}", "-o", program,
                        REPOSITORY / "tests/bench/support/library_loop.c", BUILD / "libambit.a"],
                       check=True)
        bundle = bench.compile("held", RULES)
        for mode, account in (("as root", bench.machine.root), ("rootless", bench.machine.user)):
            single, bursts = call_as(account, compare, program, bench.programs, bundle)
            report(f"/bin/true, one at a time, {mode}", single, "bare")
            report(f"/bin/true, {BURST} in a row, each, {mode}", bursts, "bare")


if __name__ == "__main__":
    main()
