"""What the coding-agent policy costs in a large checkout, and what many hidden files cost.

Each part runs as root and rootless. AMBIT_BENCH_PARTS chooses one: `large` or `hidden`.
"""

import os
import resource
import shutil
import statistics
import subprocess
import time

from harness import REPOSITORY
from harness.cgroups import Cgroup
from support import call_as, interleave, note_lack_of_fuse, private_bench, report, start_to_exit
from wildcards import make_tree

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "15"))
PARTS = os.environ.get("AMBIT_BENCH_PARTS", "large,hidden").split(",")
AGENT = (REPOSITORY / "policies/coding-agent.ambit").read_text().removeprefix("ambit 1\n")
HIDDEN = ("use std/base\nrun /bin/true\nparam workspace\nwrite $workspace\n"
          "hide $workspace/**/.env")
TRUE = ["/bin/true"]
# The watcher has found every directory by the end of this, and must then give them all up.
LONGER = ["/bin/sleep", "0.5"]


def cpu_time(command):
    """A measure, in milliseconds, of the command and all the processes that it has waited for."""
    run = start_to_exit(command)

    def measure():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000

    return measure


def sample_with(measure, commands, rounds):
    return interleave({name: measure(words) for name, words in commands.items()}, rounds, warm_up=2)


class Launcher:
    """One account, with a cgroup in which it may set the policy's limits."""

    def __init__(self, bench, account, cgroup):
        self.bench, self.account, self.cgroup = bench, account, cgroup
        cgroup.delegate(account.id)
        self.title = "as root" if account.id == 0 else "rootless"

    def take(self, *trees):
        """Returns once the trees are the account's, on the disk, and no longer new."""
        subprocess.run(["chown", "-R", f"{self.account.id}:{self.account.id}", *trees], check=True)
        subprocess.run(["sync", "--file-system", *trees], check=True)
        time.sleep(0.2)

    def command(self, name, rules, tree, words):
        enforcer, *rest = self.bench.prefix(name, rules)
        return [enforcer, *self.cgroup.run_options(), f"--set=workspace={tree}", *rest, *words]

    def sample(self, commands, rounds, measure=start_to_exit):
        return call_as(self.account, sample_with, measure, commands, rounds, cgroup=self.cgroup)


def make_small(directory):
    subprocess.run(["git", "init", "--quiet", directory / "small"], check=True)
    return directory / "small"


def make_large(directory):
    """Its index lists every file. One in 1,000 is a `.env`, which the policy hides."""
    tree = make_tree(directory / "large", 100_000)
    subprocess.run(["git", "-C", tree, "add", "--all"], check=True)
    return tree


def large(launcher, directory):
    trees = {"empty": make_small(directory), "large": make_large(directory)}
    launcher.take(*trees.values())
    cases = {"/bin/true": ("agent", AGENT, TRUE),
             "with `**/*.pem` hidden too": ("pem", AGENT + "hide $workspace/**/*.pem", TRUE),
             "sleep 0.5": ("agent", AGENT, LONGER)}
    commands = {"find": [shutil.which("find"), trees["large"], "-name", ".env"]}
    for case, (name, rules, words) in cases.items():
        for size, tree in trees.items():
            commands[f"{case}, {size}"] = launcher.command(name, rules, tree, words)
    samples = launcher.sample(commands, ROUNDS)
    report(f"coding-agent in 100,000 files, {launcher.title}", samples, "find")
    note_lack_of_fuse(launcher.account)
    medians = {name: statistics.median(values) for name, values in samples.items()}
    for case in cases:
        added = medians[f"{case}, large"] - medians[f"{case}, empty"]
        print(f"  {case}: the files add {added:.0f} ms, or {added / medians['find']:.2f} of find")


def hidden(launcher, directory):
    """Each file has a directory of its own, which must be pinned."""
    commands = {}
    for count in (1000, 8000):
        tree = directory / str(count)
        for number in range(count):
            (tree / f"{number // 100}/{number % 100}").mkdir(parents=True)
            (tree / f"{number // 100}/{number % 100}/.env").touch()
        launcher.take(tree)
        commands[f"{count:,} files"] = launcher.command("hidden", HIDDEN, tree, TRUE)
    report(f"CPU time of /bin/true with hidden files, {launcher.title}",
           launcher.sample(commands, max(ROUNDS // 3, 5), cpu_time), "1,000 files")


def main():
    with private_bench() as bench:
        for account in (bench.machine.root, bench.machine.user):
            cgroup = Cgroup()
            try:
                for part in (large, hidden):
                    if part.__name__ in PARTS:
                        directory = bench.machine.directory / f"{part.__name__}-{account.name}"
                        part(Launcher(bench, account, cgroup), directory)
            finally:
                cgroup.remove()


if __name__ == "__main__":
    main()
