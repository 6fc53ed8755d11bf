"""The enforcer's memory while the workload waits, and the lines of code that run with privilege."""

import re
import subprocess
import sys
from pathlib import Path

from harness import BUILD, REPOSITORY
from support import call_as, private_bench

ROUNDS = 21  # the size moves with the address that the program is loaded at
RULES = "use std/base, std/shell"


def family(pid):
    yield pid
    for task in Path(f"/proc/{pid}/task").iterdir():
        for child in (task / "children").read_text().split():
            yield from family(int(child))


def proportional_kib(pid):
    return int(re.search(r"^Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)[1])


def measure(command):
    """The sizes of the enforcer's own processes. A planner that has exited has none."""
    script = ["sh", "-c", "echo started; exec cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, *script], **pipes) as run:
        assert run.stdout.readline() == b"started\n"
        own = [pid for pid in family(run.pid)
               if Path(f"/proc/{pid}/exe").resolve().name.startswith("ambit-")]
        return [proportional_kib(pid) for pid in own]


def main():
    with private_bench() as bench:
        program, *rest = bench.prefix("shell", RULES)
        print("\nProportional set size while the workload waits (median)")
        for name, options in {"plain": [], "with an audit log": ["--audit", "/run/log"]}.items():
            command = [program, *options, *rest]
            runs = [call_as(bench.machine.root, measure, command) for _ in range(ROUNDS)]
            totals = sorted(map(sum, runs))
            print(f"  {name:18} {totals[ROUNDS // 2]:5} KiB in {len(runs[0])} processes,",
                  f"from {totals[0]} to {totals[-1]}")

    print("\nLines of code that ambit-run links", flush=True)
    subprocess.run([sys.executable, "tools/count-linked-lines.py", BUILD / "ambit-run.map"],
                   cwd=REPOSITORY, check=True)


if __name__ == "__main__":
    main()
