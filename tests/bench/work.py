"""Real work inside against outside: a C build and a Python test run.

The time inside includes the launch. "outside, again" repeats the baseline, to show the noise.
"""

import os
import shutil
import subprocess

from harness import REPOSITORY
from support import call_as, interleave, private_bench, report, start_to_exit

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "9"))

RULES = """
use std/base, std/shell, std/c, std/python
param workspace default cwd
write $workspace
"""

GUARD = "guard rm deny -rf"

# The C project is a part of Ambit itself.
MAKEFILE = """\
CFLAGS = -O2 -fPIC -D_GNU_SOURCE -I.
libpart.so: $(patsubst %.c,%.o,$(wildcard enforcer/lib/match/*.c enforcer/lib/bundle/*.c))
\t$(CC) -shared $^ -o $@
"""

TESTS = """\
import json, sqlite3, subprocess
import pytest

@pytest.mark.parametrize("size", range(20))
def test_files(tmp_path, size):
    (tmp_path / "data").write_text(json.dumps(list(range(size * 100))))
    assert len(json.loads((tmp_path / "data").read_text())) == size * 100

def test_database():
    database = sqlite3.connect(":memory:")
    database.execute("create table numbers (value)")
    database.executemany("insert into numbers values (?)", zip(range(5000)))
    assert database.execute("select count(*) from numbers").fetchone() == (5000,)

def test_child():
    assert subprocess.check_output(["echo", "child"]) == b"child\\n"
"""

# Temporary files go to the workspace on both sides. Inside, /tmp is in memory, which would flatter.
WORK = {
    "C build": "make --silent --always-make",
    "Python test run": "python3 -B -m pytest -q -p no:cacheprovider --basetemp=tmp/pytest tests",
}


def make_project(account):
    project = account.home / "project"
    shutil.copytree(REPOSITORY / "enforcer", project / "enforcer")
    (project / "Makefile").write_text(MAKEFILE)
    for name in ("tests", "tmp"):
        (project / name).mkdir()
    for number in range(20):
        (project / f"tests/test_{number}.py").write_text(TESTS)
    subprocess.run(["chown", "-R", f"{account.id}:{account.id}", project], check=True)
    return project


def time_work(project, prefixes, script):
    os.chdir(project)
    command = ["/bin/sh", "-c", f"TMPDIR=$PWD/tmp {script} > /dev/null"]
    commands = {"outside": command, "outside, again": command}
    commands |= {name: [*prefix, *command] for name, prefix in prefixes.items()}
    measures = {name: start_to_exit(words) for name, words in commands.items()}
    return interleave(measures, ROUNDS, warm_up=1)


def main():
    with private_bench() as bench:
        plain = bench.prefix("work", RULES)
        enforcer, *guarded = bench.prefix("guarded", RULES + GUARD)
        for mode, account in (("as root", bench.machine.root), ("rootless", bench.machine.user)):
            project = make_project(account)
            audited = [enforcer, "--audit", account.home / "audit.jsonl", *guarded]
            prefixes = {"inside": plain, "with a guard and --audit": audited}
            for title, script in WORK.items():
                samples = call_as(account, time_work, project, prefixes, script)
                report(f"{title}, {mode}", samples, "outside")


if __name__ == "__main__":
    main()
