"""The CPU time and the memory that `ambit log` and `ambit replay` take for a large log.

The log is that of a fleet: runs of 300 records, eight at a time, with labels, and with commands
whose arguments never repeat. AMBIT_BENCH_LOG_MB sets its size.
"""

import itertools
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

SIZE = int(os.environ.get("AMBIT_BENCH_LOG_MB", "1000")) * 10**6
AMBIT = Path(os.environ.get("AMBIT_BUILD", "build")).resolve() / "ambit"
SAMPLE = Path(__file__).parents[1] / "compat/v2/audit.jsonl"
POLICY = """ambit 1
use std/base, std/shell, std/git
param workspace under /srv/jobs default cwd
write $workspace
hide $workspace/**/.env
guard git deny push --force
connect *.example.com:443 upload 1GiB
request GET https://api.example.com/v1/*
limit time 1h
"""
ALLOW = '"verdict":"allow",'
HOST = '"name":"files.example.com","port":443,"protocol":"tls",'
RULE = '"rule":{{"text":"{}","file":"job.ambit","line":11}}'


def members(record: dict[str, object]) -> str:
    own = {key: value for key, value in record.items()
           if key not in ("time", "run", "seq", "labels", "hash")}
    return json.dumps(own, separators=(",", ":"))[1:-1]


def records_of(run: int, start: dict[str, object], end: dict[str, object]) -> Iterator[str]:
    root = f"/srv/jobs/{run}"
    yield members(start | {"directory": root, "set": [], "trace": True})
    for n in range(30):
        for name in ("git", "cat", "grep", "sed", "rm"):
            yield (f'"event":"run",{ALLOW}"file":"/usr/bin/{name}","arguments":["{name}","-v",'
                   f'"src/{run}/{n}.c"],"pid":{n},{RULE.format("run " + name)}')
        rule = RULE.format("write $workspace")
        yield f'"event":"write",{ALLOW}"path":"{root}/src/{n}.c","pid":{n},{rule}'
        rule = RULE.format("connect *.example.com:443")
        yield f'"event":"connect",{ALLOW}{HOST}{rule}'
        yield f'"event":"close",{HOST}"sent":900,"received":40000,{rule}'
        request = f'"name":"api.example.com","port":443,"method":"GET","path":"/v1/items/{n}"'
        rule = RULE.format("request GET https://api.example.com/*")
        yield f'"event":"request",{ALLOW}{request},{rule}'
        yield f'"event":"response",{request},"status":200,{rule}'
    yield members(end)


def write_log(path: Path) -> int:
    """Returns the number of runs. The hashes are not real, since neither command checks them."""
    sample = {each["event"]: each for each in map(json.loads, SAMPLE.read_text().splitlines())}
    with path.open("w") as out:
        for first in itertools.count(0, 8):
            if out.tell() >= SIZE:
                return first
            runs = [records_of(first + n, sample["start"], sample["exit"]) for n in range(8)]
            out.writelines(
                f'{{"time":"2030-01-31T09:00:00.000Z","run":"{first + n:016x}","seq":{seq},{text},'
                f'"labels":{{"agent":"a{n}"}},"hash":"{seq:064x}"}}\n'
                for seq, texts in enumerate(zip(*runs)) for n, text in enumerate(texts))
    raise AssertionError


def measure(directory: Path, words: list[str], mark: str, expected: int) -> None:
    with (directory / "out").open("w+") as out:
        command = ["/usr/bin/time", "-f", "%U %S %M", str(AMBIT), *words]
        result = subprocess.run(command, cwd=directory, stdout=out, stderr=subprocess.PIPE,
                                text=True, check=True)
        out.seek(0)
        if sum(mark in line for line in out) != expected:
            raise SystemExit(f"`ambit {words[0]}` did not report each run.")
    user, system, peak = map(float, result.stderr.split())
    print(f"  ambit {' '.join(words):40} {user + system:5.1f} s of CPU  {peak / 1024:5.1f} MiB")


def main() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        directory = Path(name)
        (directory / "job.ambit").write_text(POLICY)
        runs = write_log(directory / "log")
        print(f"\nA log of {SIZE // 10**6} MB, with {runs} runs")
        measure(directory, ["log", "log"], "Run ", runs)
        measure(directory, ["log", "log", "--label", "agent=a7"], "Run ", runs // 8)
        measure(directory, ["replay", "job.ambit", "log"], f"Replay of {runs} runs", 1)


if __name__ == "__main__":
    main()
