"""`isolation gvisor` beside bare runsc, with the same platform and the host's network stack."""

import os
import shutil

from support import interleave, private_bench, report, start_to_exit
from support.peers import container

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "30"))
RULES = "use std/base, std/shell, std/python\nisolation gvisor\n"
LIMITED = "connect api.example.com:443\nlimit memory 1GiB\nlimit processes 100"
JOBS = {
    "/bin/true, start to exit": ["/bin/true"],
    "Python, importing five modules":
        ["/usr/bin/python3", "-c", "import argparse, json, logging, pathlib, unittest"],
    "A shell that starts 20 programs":
        ["/bin/sh", "-c", "for n in $(/usr/bin/seq 20); do /bin/true; done"],
}


def main():
    with private_bench() as bench:
        for number, (title, command) in enumerate(JOBS.items()):
            directory = bench.machine.directory / f"container-{number}"
            commands = {
                "bare runsc": [shutil.which("runsc"), "--ignore-cgroups", "--network=host",
                               *container(directory, command)],
                "isolation gvisor": [*bench.prefix("plain", RULES), *command],
                "with a host and two limits": [*bench.prefix("limited", RULES + LIMITED), *command],
            }
            measures = {name: start_to_exit(words, on_pipes=True)
                        for name, words in commands.items()}
            report(title, interleave(measures, ROUNDS, warm_up=2), "bare runsc")


if __name__ == "__main__":
    main()
