"""`ambit pull` from a layout against `umoci raw unpack`, on Debian with Python.

A pull ends with its files on the disk, and umoci leaves them in memory. So umoci is also timed with
a `sync` of the file system after it.
"""

import os
import shutil

from harness import images
from support import interleave, private_bench, report, start_to_exit

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "10"))


def into_nothing(target, *commands):
    """A measure that starts with no target, and with nothing waiting to be written."""
    steps = [start_to_exit(command) for command in commands]

    def measure():
        shutil.rmtree(target, ignore_errors=True)
        os.sync()
        return sum(step() for step in steps)

    return measure


def main():
    with private_bench() as bench:
        image = images.built("debian", bench.machine.directory / "layout")
        bundle = bench.compile("image", f"image {image.reference}")
        target = bench.machine.directory / "target"
        umoci = ["/usr/bin/umoci", "raw", "unpack", "--image", f"{image.layout}:latest", target]
        pull = [bench.programs / "ambit", "pull", bundle, "--from", image.source, "--store", target]
        measures = {
            "umoci": into_nothing(target, umoci),
            "umoci, then sync": into_nothing(target, umoci, ["/bin/sync", "--file-system", target]),
            "ambit pull": into_nothing(target, pull),
        }
        report("Unpacking Debian with Python", interleave(measures, ROUNDS, warm_up=1), "umoci")


if __name__ == "__main__":
    main()
