"""What --audit and --trace add to a build that starts 1,000 processes.

Each step copies an empty file, so the time is nearly all in starting processes: the worst case.
CPU time, which includes Ambit's own processes, is the steadier figure on a busy machine.
"""

import json
import os
import resource

from support import call_as, interleave, private_bench, report, start_to_exit

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "7"))
PROCESSES = 1000
RULES = "use std/base\nrun make, cp\nread {makefile}"
MAKEFILE = f"""
all: {" ".join(f"/tmp/{number}.o" for number in range(PROCESSES))}
/tmp/%.o:
\t@cp /dev/null $@
"""


def children_cpu_ms():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1000


def wall_and_cpu(command):
    wall = start_to_exit(command)

    def measure():
        before = children_cpu_ms()
        return wall(), children_cpu_ms() - before

    return measure


def time_builds(commands):
    measures = {name: wall_and_cpu(words) for name, words in commands.items()}
    return interleave(measures, ROUNDS, warm_up=1)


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
            "with --audit --trace": [enforcer, "--audit", traced, "--trace", *build],
        }
        samples = call_as(account, time_builds, commands)
        if commands_recorded(log) != (ROUNDS + 1) * (PROCESSES + 1):
            raise SystemExit("The log does not hold each command once.")
        for index, clock in enumerate(("elapsed", "CPU time")):
            values = {name: [pair[index] for pair in pairs] for name, pairs in samples.items()}
            report(f"make -j2, {PROCESSES} processes, rootless: {clock}", values, "ambit-run")


if __name__ == "__main__":
    main()
