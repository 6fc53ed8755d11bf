"""Start to exit of /bin/true under `isolation vm`, beside QEMU booting the same kernel and no more.

Both are emulated, with the same processor, memory, cores and options for the kernel. The bare
guest has no device, and its first process only powers it off.
"""

import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

from harness.guests import KERNEL
from harness.namespaces import bind
from support import interleave, private_bench, report, start_to_exit

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "10"))
RULES = "use std/base\nrun /bin/true\nisolation vm\n"


def bare_qemu(directory, kernel):
    root = directory / "root"
    root.mkdir()
    shutil.copy(shutil.which("busybox"), root / "reboot")
    archive = subprocess.run(["cpio", "-o", "-H", "newc", "--quiet"], input=b"reboot\n", cwd=root,
                             stdout=subprocess.PIPE, check=True)
    (directory / "initramfs").write_bytes(archive.stdout)
    megahertz = float(re.search(r"cpu MHz\s*: (\S+)", Path("/proc/cpuinfo").read_text())[1])
    options = "console=ttyS0 loglevel=1 panic=-1 reboot=t cryptomgr.notests mitigations=off"
    options += f" tsc=reliable tsc_early_khz={round(megahertz * 1000)} rdinit=/reboot -- -f"
    return [shutil.which("qemu-system-x86_64"), "-accel", "tcg,thread=single,tb-size=32",
            "-cpu", "Nehalem-v1",
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
            "-machine", "microvm,pic=off,pit=off,rtc=on", "-m", "2048M",
            "-smp", str(len(os.sched_getaffinity(0))), "-append", options,
            "-kernel", next(kernel.glob("boot/vmlinuz*")), "-initrd", directory / "initramfs"]


def with_processor_time(command, spent):
    """Under --audit init reaps its children, so that their time is counted."""
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (usage.ru_utime + usage.ru_stime) * 1000

    def measure():
        before = used()
        elapsed = start_to_exit(command)()
        spent.append(used() - before)
        return elapsed

    return measure


def main():
    subprocess.run(["make", "-s", "guests"], check=True)
    with private_bench() as bench:
        directory = bench.machine.directory
        kernel = directory / "kernel"
        kernel.mkdir()
        bind(KERNEL, kernel)

        def launch(name, rules):
            enforcer, *rest = bench.prefix(name, RULES + rules)
            options = ["--emulate", "--kernel", kernel, "--audit", directory / f"{name}.jsonl"]
            return [enforcer, *options, *rest, "/bin/true"]

        commands = {"bare QEMU": bare_qemu(directory, kernel), "isolation vm": launch("plain", ""),
                    "with a host": launch("gated", "connect example.test")}
        spent = {name: [] for name in commands}
        measures = {name: with_processor_time(commands[name], spent[name]) for name in commands}
        report("An emulated boot", interleave(measures, ROUNDS, warm_up=0), "bare QEMU")
        report("Its processor time", spent, "bare QEMU")


if __name__ == "__main__":
    main()
