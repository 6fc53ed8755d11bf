"""How the cost of `**` grows with the workspace: start to exit of /bin/true, as root."""

import os
import statistics
import subprocess

from support import private_bench, report, time_commands

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "9"))
SIZES = (10_000, 100_000)
BASE = "use std/base\nrun /bin/true\nparam workspace\nwrite $workspace\n"
POLICIES = {
    "no wildcard": "",
    "hide, no match": "hide $workspace/**/.missing",
    "hide, 1 match in 1,000 files": "hide $workspace/**/.env",
    "std/git-commit": "use std/git-commit",
}


def make_tree(root, size):
    """Ten files a directory, three levels deep. Hard links keep the set-up short."""
    subprocess.run(["git", "init", "-q", root], check=True)
    for number in range(size // 10):
        directory = root / f"{number // 100}/{number // 10 % 10}/{number % 10}"
        directory.mkdir(parents=True)
        first = directory / (".env" if number % 100 == 0 else "file0.c")
        first.touch()
        for name in range(1, 10):
            os.link(first, directory / f"file{name}.c")
    return root


def main():
    with private_bench() as bench:
        trees = {size: make_tree(bench.machine.directory / str(size), size) for size in SIZES}
        commands = {}
        for number, (name, rules) in enumerate(POLICIES.items()):
            enforcer, *rest = bench.prefix(f"policy{number}", BASE + rules)
            for size, tree in trees.items():
                commands[name, size] = [enforcer, f"--set=workspace={tree}", *rest, "/bin/true"]
        samples = time_commands(commands, ROUNDS)
        named = {f"{name}, {size:,} files": values for (name, size), values in samples.items()}
        report("/bin/true, start to exit", named, next(iter(named)))

        print("\nGrowth of the time that the rule adds, for 10 times the files")
        medians = {key: statistics.median(values) for key, values in samples.items()}
        for name in list(POLICIES)[1:]:
            small, large = (medians[name, size] - medians["no wildcard", size] for size in SIZES)
            print(f"  {name}: {large / small:.1f}")


if __name__ == "__main__":
    main()
