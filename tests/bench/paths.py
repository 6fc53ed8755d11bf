"""How a launch grows with the number of path rules. The aim for ten times the rules is 12."""

import os

from support import call_as, private_bench, report, time_commands

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "60"))
COUNTS = (100, 1000)


def main():
    with private_bench() as bench:
        paths = [bench.machine.directory / f"data/{number}" for number in range(max(COUNTS))]
        for path in paths:
            path.mkdir(parents=True)
        commands = {}
        for count in COUNTS:
            rules = ["use std/base", "run /bin/true", *(f"read {path}" for path in paths[:count])]
            commands[f"{count} rules"] = [*bench.prefix(count, "\n".join(rules)), "/bin/true"]
        samples = call_as(bench.machine.root, time_commands, commands, ROUNDS)
        report("/bin/true, each rule a mount of its own", samples, f"{COUNTS[0]} rules")


if __name__ == "__main__":
    main()
