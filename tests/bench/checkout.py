"""Git under std/checkout against git outside: `git status`, a commit, and a build.

Each side is a shell that is already running, so the launch is not counted.
"""

import os
import shutil
import subprocess
import time

from harness import REPOSITORY, SYSTEM_PATH
from support import interleave, private_bench, report

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "60"))
RULES = """
use std/base, std/shell, std/c, std/checkout
param workspace default cwd
write $workspace
"""
SHELL = ["/bin/sh", "-c", 'while read -r step; do eval "$step" > /dev/null; echo $?; done']
PREPARE = """
git init -q; git config user.name A; git config user.email a@example.com; git config gc.auto 0
printf '*.o\\n*.so\\ntmp\\n' > .gitignore; mkdir tmp; git add .; git commit -qm first; git gc -q
sleep 1; git status -s
"""
# As many builds do, this one asks git for its version.
MAKEFILE = """\
CFLAGS := -O2 -fPIC -D_GNU_SOURCE -I. -DVERSION=$(shell git describe --always --dirty)
libpart.so: $(patsubst %.c,%.o,$(wildcard enforcer/lib/match/*.c enforcer/lib/bundle/*.c))
\t$(CC) -shared $^ -o $@
"""
WORK = {
    "git status, 10,000 files": ("git status", ROUNDS),
    "a commit of one file": ("echo x >> 0/0; git commit -qam change", ROUNDS),
    "a C build": ("TMPDIR=$PWD/tmp make --silent --always-make", ROUNDS // 3),
}


def make_checkout(path):
    shutil.copytree(REPOSITORY / "enforcer/lib", path / "enforcer/lib")
    (path / "Makefile").write_text(MAKEFILE)
    for folder in range(500):
        (path / str(folder)).mkdir()
        for name in range(20):
            (path / f"{folder}/{name}").write_text(f"{folder} {name}\n")
    subprocess.run(["sh", "-ec", PREPARE], cwd=path, check=True)


def step_in(shell, step):
    def measure():
        started = time.perf_counter()
        print(step, file=shell.stdin, flush=True)
        if shell.stdout.readline() != "0\n":
            raise RuntimeError(f"{step} failed")
        return (time.perf_counter() - started) * 1000

    return measure


def main():
    with private_bench() as bench:
        checkout = bench.machine.root.home / "project"
        os.environ.update(PATH=SYSTEM_PATH, HOME=str(bench.machine.root.home))
        shells = {}
        for name, prefix in (("outside", []), ("inside", bench.prefix("checkout", RULES))):
            make_checkout(checkout / name)
            shells[name] = subprocess.Popen([*prefix, *SHELL], cwd=checkout / name, text=True,
                                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for title, (step, rounds) in WORK.items():
            measures = {name: step_in(shell, step) for name, shell in shells.items()}
            report(f"{title}, as root", interleave(measures, rounds, warm_up=2), "outside")
        for shell in shells.values():
            shell.communicate()


if __name__ == "__main__":
    main()
