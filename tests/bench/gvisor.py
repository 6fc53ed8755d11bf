"""`isolation gvisor` beside bare runsc, with the same platform and the host's network stack.

Much of gVisor's time goes to processes that nobody waits for, so a cgroup counts the CPU time.
"""

import contextlib
import os
import shutil
import time

from harness.cgroups import current_directories
from support import interleave, private_bench, report, start_to_exit
from support.peers import container

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "30"))
RULES = "use std/base\nrun true, sh, seq\nisolation gvisor\n"
JOBS = {
    "/bin/true": (RULES, ["/bin/true"]),
    "Python, importing five modules":
        (RULES + "use std/python",
         ["/usr/bin/python3", "-c", "import argparse, json, logging, pathlib, unittest"]),
    "A shell that starts 20 programs":
        (RULES, ["/bin/sh", "-c", "for n in $(/usr/bin/seq 20); do /bin/true; done"]),
}


@contextlib.contextmanager
def counting_cgroup():
    """Moves this process into a new cgroup beneath its own, and yields that one's cpu.stat."""
    own = current_directories()["unified"]
    counting = own / f"bench-{os.getpid()}"
    counting.mkdir()
    try:
        (counting / "cgroup.procs").write_text("0")
        yield counting / "cpu.stat"
    finally:
        (own / "cgroup.procs").write_text("0")
        counting.rmdir()


def with_cpu_time(command, statistics):
    """A measure that gives the time that passed and the CPU time, in milliseconds."""
    run = start_to_exit(command, on_pipes=True)

    def measure():
        before = int(statistics.read_text().split()[1])
        elapsed = run()
        time.sleep(0.05)  # Bare runsc's last processes may still be ending.
        return elapsed, (int(statistics.read_text().split()[1]) - before) / 1000

    return measure


def main():
    with private_bench() as bench, counting_cgroup() as statistics:
        for number, (title, (rules, command)) in enumerate(JOBS.items()):
            commands = {
                "bare runsc": [shutil.which("runsc"), "--ignore-cgroups", "--network=host",
                               *container(bench.machine.directory / f"box-{number}", command)],
                "isolation gvisor": [*bench.prefix(f"job-{number}", rules), *command],
            }
            measures = {name: with_cpu_time(words, statistics) for name, words in commands.items()}
            samples = interleave(measures, ROUNDS, warm_up=1)
            for part, kind in enumerate(("start to exit", "CPU time")):
                values = {name: [pair[part] for pair in pairs] for name, pairs in samples.items()}
                report(f"{title}, {kind}", values, "bare runsc")


if __name__ == "__main__":
    main()
