"""What the benchmarks share. `make bench` runs each as root, with tests/ on PYTHONPATH.

A benchmark measures its rivals in one run, interleaved, and reports ratios of medians.
"""

import contextlib
import multiprocessing
import os
import platform
import random
import statistics
import subprocess
import time

from harness import SYSTEM_PATH
from harness.machine import private_machine, staged_programs


class Bench:
    """The `machine` of tests/harness, and the directory that holds the `programs`."""

    def __init__(self, machine, programs):
        self.machine = machine
        self.programs = programs

    def compile(self, name, rules):
        source = self.machine.directory / f"{name}.ambit"
        source.write_text(f"ambit 1\n{rules}\n")
        bundle = source.with_suffix(".ambc")
        command = [self.programs / "ambit", "compile", source, "-o", bundle]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            raise SystemExit(result.stderr)
        return bundle

    def prefix(self, name, rules):
        """The words to put in front of a command so that it runs under these rules."""
        return [self.programs / "ambit-run", self.compile(name, rules), "--"]


@contextlib.contextmanager
def private_bench():
    """Enters a private mount namespace, and a network namespace with only a loopback."""
    if os.geteuid() != 0:
        raise SystemExit("The benchmarks need root: run `make bench`.")
    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} cores")
    with staged_programs() as programs, private_machine() as machine:
        yield Bench(machine, programs)


def become(account, cgroup):
    for entry in cgroup.entries if cgroup else ():
        (entry / "cgroup.procs").write_text("0")
    os.chdir(account.home)
    os.setgroups([])
    os.setgid(account.id)
    os.setuid(account.id)
    os.environ.clear()
    os.environ.update(PATH=SYSTEM_PATH, HOME=str(account.home), USER=account.name)


def call_as(account, function, *arguments, cgroup=None):
    """Returns function(*arguments), called in a child process that has the account's identity."""
    with multiprocessing.get_context("fork").Pool(1, become, (account, cgroup)) as pool:
        return pool.apply(function, arguments)


def interleave(measures, rounds, warm_up=5):
    """Calls each measure once a round, in a seeded order. Maps each name to its results."""
    samples = {name: [] for name in measures}
    order = random.Random(1)
    for _ in range(warm_up + rounds):
        for name in order.sample(list(measures), len(measures)):
            samples[name].append(measures[name]())
    return {name: values[warm_up:] for name, values in samples.items()}


def start_to_exit(command, on_pipes=False):
    """A measure, in milliseconds. Only posix_spawn and waitpid lie between the clock readings.

    The command's streams are /dev/null, so the result does not depend on where the report goes.
    runsc changes the owner of its streams, so it must be `on_pipes`, and print little.
    """
    words = [os.fsencode(word) for word in command]
    environment = dict(os.environb)
    streams = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDWR, 0)]
    streams += [(os.POSIX_SPAWN_DUP2, 0, stream) for stream in (1, 2)]
    if on_pipes:
        reader, writer = os.pipe()
        streams = [(os.POSIX_SPAWN_DUP2, end, stream)
                   for stream, end in enumerate((reader, writer, writer))]

    def measure():
        started = time.perf_counter()
        child = os.posix_spawn(words[0], words, environment, file_actions=streams)
        _, status = os.waitpid(child, 0)
        elapsed = time.perf_counter() - started
        if status != 0:
            raise RuntimeError(f"{command} ended with {os.waitstatus_to_exitcode(status)}")
        return elapsed * 1000

    return measure


def time_commands(commands, rounds):
    return interleave({name: start_to_exit(words, on_pipes=name == "runsc")
                       for name, words in commands.items()}, rounds)


def report(title, samples, baseline, unit="ms"):
    """Prints each median, its quartiles, and its ratio to the baseline's median."""
    width = max(map(len, samples))
    print(f"\n{title} ({unit}, {len(samples[baseline])} rounds)")
    print(f"  {'':{width}}  {'median':>8}  {'quartiles':>17}  {'ratio':>6}")
    for name, values in samples.items():
        low, median, high = statistics.quantiles(values, n=4)
        ratio = median / statistics.median(samples[baseline])
        print(f"  {name:{width}}  {median:8.2f}  {f'{low:.2f} - {high:.2f}':>17}  {ratio:6.2f}")


def note_lack_of_fuse(account):
    if subprocess.run(["test", "-w", "/dev/fuse"], user=account.id).returncode != 0:
        print("  This user cannot open /dev/fuse, so coding-agent takes std/checkout's fallback.")
