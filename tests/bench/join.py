"""Start to exit of /bin/true joined to a held sandbox, beside the bare command and a plain run."""

import contextlib
import os
import subprocess
import time

from support import call_as, interleave, private_bench, report, start_to_exit

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "300"))
RULES = "use std/base, std/shell, std/git, std/python\nrun /bin/true"
BURST = 20


def after_a_pause(measure):
    """The sandbox prepares for the next joiner after a command, which must not slow a rival."""
    def paused():
        time.sleep(0.003)
        return measure()

    return paused


def in_a_burst(measure):
    """The mean of commands that follow each other at once, so that the preparing is paid for."""
    return after_a_pause(lambda: sum(measure() for _ in range(BURST)) / BURST)


@contextlib.contextmanager
def pipes_as_streams():
    """As an agent's harness gives them, whatever the benchmark itself was started with."""
    saved = [os.dup(stream) for stream in range(3)]
    reading, writing = os.pipe()
    for stream, end in enumerate((reading, writing, writing)):
        os.dup2(end, stream)
    try:
        yield
    finally:
        for stream, descriptor in enumerate(saved):
            os.dup2(descriptor, stream)


def compare(enforcer, bundle):
    measures = {
        "bare": start_to_exit(["/bin/true"]),
        "joined": start_to_exit([enforcer, "--join", "held.sock", "--", "/bin/true"]),
        "plain run": start_to_exit([enforcer, bundle, "--", "/bin/true"]),
    }
    with subprocess.Popen([enforcer, "--hold", "held.sock", bundle]) as holder:
        try:
            with pipes_as_streams():
                single = {name: after_a_pause(measure) for name, measure in measures.items()}
                bursts = {name: in_a_burst(measures[name]) for name in ("bare", "joined")}
                return interleave(single, ROUNDS), interleave(bursts, max(ROUNDS // 10, 2))
        finally:
            holder.terminate()


def main():
    with private_bench() as bench:
        enforcer, bundle, _ = bench.prefix("held", RULES)
        for mode, account in (("as root", bench.machine.root), ("rootless", bench.machine.user)):
            single, bursts = call_as(account, compare, enforcer, bundle)
            report(f"/bin/true, one at a time, {mode}", single, "bare")
            report(f"/bin/true, {BURST} in a row, each, {mode}", bursts, "bare")


if __name__ == "__main__":
    main()
