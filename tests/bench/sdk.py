"""libambit and the Python package: a call beside the bare command, and a pool beside bubblewrap.

AMBIT_BENCH_PARTS chooses among: memory, library, python, warm, sustained.
"""

import concurrent.futures
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from harness import BUILD, REPOSITORY
from support import call_as, interleave, private_bench, report, start_to_exit
from support.peers import bubblewrap

sys.path.insert(0, str(REPOSITORY / "sdk/python"))

from ambit import Pool, Sandbox  # noqa: E402

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "300"))
WARM = int(os.environ.get("AMBIT_BENCH_WARM", "200"))
PARTS = os.environ.get("AMBIT_BENCH_PARTS", "memory library python warm sustained").split()
RULES = "use std/base, std/shell, std/python\nrun /bin/true"
LIBRARY_RULES = "use std/git\n" + RULES  # as in join.py
BURST = 20
TRUE = ["/bin/true"]
THREADS = 2 * len(os.sched_getaffinity(0))


def timed(function):
    """A sandbox prepares for its next command after each, which must not slow a rival."""
    def measure():
        time.sleep(0.003)
        started = time.perf_counter()
        function()
        return (time.perf_counter() - started) * 1000

    return measure


def succeed(box):
    if not (done := box.run(TRUE)).ok:
        raise RuntimeError(done)


def library_calls(*command):
    """One C program makes both kinds of call, one at a time and then BURST in a row."""
    def measure(way, count):
        def run():
            time.sleep(0.003)
            print(way, count, file=loop.stdin, flush=True)
            return float(loop.stdout.readline())

        return run

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as loop:
        return [interleave({way: measure(way, count) for way in ("bare", "library")}, rounds)
                for count, rounds in ((1, ROUNDS), (BURST, max(ROUNDS // 10, 2)))]


def build_library_loop(directory):
    program = directory / "library_loop"
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", f"-I{REPOSITORY}", "-o", program,
                    REPOSITORY / "tests/bench/support/library_loop.c", BUILD / "libambit.a"],
                   check=True)
    return program


def calls(bundle):
    with Sandbox(bundle) as box:
        return interleave({
            "subprocess.run": timed(lambda: subprocess.run(TRUE, capture_output=True, check=True)),
            "Sandbox.run": timed(lambda: succeed(box)),
        }, ROUNDS)


def first_commands(bundle):
    """The refill runs beside the first command, as it would in use. Closing is not timed."""
    def from_the_pool():
        time.sleep(0.003)
        started = time.perf_counter()
        with pool.sandbox() as box:
            succeed(box)
            elapsed = time.perf_counter() - started
        pool.wait_until_full()
        return elapsed * 1000

    with Pool(bundle, size=4) as pool:
        pool.wait_until_full()
        return interleave({"bubblewrap": timed(start_to_exit([*bubblewrap(), *TRUE])),
                           "warm pool": from_the_pool}, ROUNDS)


def sustained(bundle):
    """Each round starts and ends with a full pool, so every sandbox that it uses is paid for."""
    def rate(use, settle=lambda: None):
        def measure():
            started = time.perf_counter()
            list(threads.map(lambda _: use(), range(ROUNDS)))
            settle()
            return ROUNDS / (time.perf_counter() - started)

        return measure

    def from_the_pool():
        with pool.sandbox() as box:
            succeed(box)

    with Pool(bundle, size=THREADS) as pool, \
            concurrent.futures.ThreadPoolExecutor(THREADS) as threads:
        return interleave({"bubblewrap": rate(start_to_exit([*bubblewrap(), *TRUE])),
                           "pool": rate(from_the_pool, pool.wait_until_full)}, 3, warm_up=1)


def descendants(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield child
            yield from descendants(child)


def kibibytes(path, *names):
    fields = dict(line.split()[:2] for line in Path(path).read_text().splitlines())
    return sum(int(fields[f"{name}:"]) for name in names)


def memory(bundle):
    """The kernel's part is the growth of the whole machine's, so it needs an idle one."""
    def kernel():
        return kibibytes("/proc/meminfo", "Slab", "KernelStack", "PageTables", "Percpu")

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    before = kernel()
    with Pool(bundle, size=WARM) as pool:
        pool.wait_until_full()
        processes = list(descendants(os.getpid()))
        own = sum(kibibytes(f"/proc/{pid}/smaps_rollup", "Pss") for pid in processes)
        return len(processes), own / 1024, (kernel() - before) / 1024


def with_programs(programs, function, bundle):
    os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"
    return function(bundle)


def main():
    with private_bench() as bench:
        bundle = bench.compile("sdk", RULES)
        loop = [build_library_loop(bench.machine.directory), bench.programs,
                bench.compile("library", LIBRARY_RULES)]

        def measure(account, function):
            return call_as(account, with_programs, bench.programs, function, bundle)

        if "memory" in PARTS:
            processes, own, kernel = measure(bench.machine.root, memory)
            print(f"\n{WARM} warm sandboxes, as root: {processes} processes with {own:.0f} MiB "
                  f"(PSS), and {kernel:.0f} MiB in the kernel")
        for mode, account in (("as root", bench.machine.root), ("rootless", bench.machine.user)):
            if "library" in PARTS:
                single, bursts = call_as(account, library_calls, *loop)
                report(f"/bin/true from C, one at a time, {mode}", single, "bare")
                report(f"/bin/true from C, {BURST} in a row, each, {mode}", bursts, "bare")
            if "python" in PARTS:
                report(f"/bin/true from Python, {mode}", measure(account, calls), "subprocess.run")
            if "warm" in PARTS:
                report(f"A fresh sandbox, to the exit of /bin/true, {mode}",
                       measure(account, first_commands), "bubblewrap")
            if "sustained" in PARTS:
                report(f"Fresh sandboxes, from {THREADS} threads, {mode}",
                       measure(account, sustained), "bubblewrap", "a second")


if __name__ == "__main__":
    main()
