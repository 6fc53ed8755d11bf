"""A launch on an image against the same launch on the host's files. The aim is 1.1.

The image is Debian with Python, from the packages that the host has too.
"""

import os
import subprocess

from harness import images
from support import call_as, private_bench, report, time_commands

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "400"))
POLICIES = {
    "std/base": "use std/base\nrun true\n",
    "A shell, Python and a workspace": "use std/base, std/shell, std/python\n"
                                       "param workspace default ~/work\nwrite $workspace",
}


def pull(words):
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def main():
    with private_bench() as bench:
        image = images.built("debian", bench.machine.directory / "layout")
        rule = f"image {image.reference}\n"
        for account in (bench.machine.root, bench.machine.user):
            store = ["--store", account.home / "images"]
            (account.home / "work").mkdir()
            os.chown(account.home / "work", account.id, account.id)
            call_as(account, pull, [bench.programs / "ambit", "pull", bench.compile("pull", rule),
                                    "--from", image.source, *store])
            for title, rules in POLICIES.items():
                place = " at /workspace" * ("workspace" in rules)
                bundles = {"the host's files": bench.compile("host", rules),
                           "an image": bench.compile("image", rule + rules + place)}
                commands = {name: [bench.programs / "ambit-run", *store, bundle, "--", "true"]
                            for name, bundle in bundles.items()}
                samples = call_as(account, time_commands, commands, ROUNDS)
                report(f"{title}, as {account.name}", samples, "the host's files")


if __name__ == "__main__":
    main()
