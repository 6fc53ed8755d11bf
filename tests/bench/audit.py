"""What --audit and --trace add to a build that starts 1,000 processes.

Each step copies an empty file, so the time is nearly all in starting processes: the worst case.
"""

import json
import os

from support import call_as, private_bench, report, time_commands

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "9"))
PROCESSES = 1000
RULES = "use std/base\nrun make, cp\nread {makefile}"
MAKEFILE = f"""
all: {" ".join(f"/tmp/{number}.o" for number in range(PROCESSES))}
/tmp/%.o:
\t@cp /dev/null $@
"""


def commands_recorded(log):
    with open(log) as lines:
        return sum(json.loads(line)["event"] == "run" for line in lines)


def main():
    with private_bench() as bench:
        makefile = bench.machine.directory / "Makefile"
        makefile.write_text(MAKEFILE)
        enforcer, *rest = bench.prefix("build", RULES.format(makefile=makefile))
        build = [*rest, "make", "-r", "-j2", "-f", makefile]
        account = bench.machine.user
        log, traced = account.home / "audit.jsonl", account.home / "trace.jsonl"
        commands = {
            "ambit-run": [enforcer, *build],
            "with --audit": [enforcer, "--audit", log, *build],
        }
        samples = call_as(account, time_commands, commands, ROUNDS)
        if commands_recorded(log) < ROUNDS * PROCESSES:
            raise SystemExit("The log lacks some of the commands.")
        report(f"make -j2, {PROCESSES} processes, rootless", samples, "ambit-run")

        commands["with --audit --trace"] = [enforcer, "--audit", traced, "--trace", *build]
        del commands["with --audit"]
        report("The same, traced", call_as(account, time_commands, commands, 2), "ambit-run")


if __name__ == "__main__":
    main()
