"""Where two layers back each other up, one attempt for each that only it can refuse."""

import os
import shutil

from harness.checks import assert_outcomes

LIBRARY = next(line.split()[-1] for line in open("/proc/self/maps") if "/libm.so" in line)


def test_landlock_refuses_what_a_read_only_mount_lets_through(ambit):
    for name in ("read", "write"):
        fifo = ambit.directory(ambit.outside / name) / "fifo"
        os.mkfifo(fifo)
        fifo.chmod(0o666)
    assert_outcomes(ambit, f"read {ambit.outside}/read\nwrite {ambit.outside}/write", {
        f"os.open('{ambit.outside}/write/fifo', os.O_RDWR)": "ok",
        f"os.open('{ambit.outside}/read/fifo', os.O_RDWR)": "EACCES",
    })


def test_landlock_refuses_a_program_among_the_libraries(ambit):
    for name in ("load", "run"):
        shutil.copy("/usr/bin/true", ambit.directory(ambit.outside / name))
    assert_outcomes(ambit, f"load {ambit.outside}/load\nrun {ambit.outside}/run", {
        f"start('{ambit.outside}/run/true')": "ok",
        f"start('{ambit.outside}/load/true')": "EACCES",
    })


def test_mounts_refuse_what_landlock_does_not_govern(ambit):
    for name in ("read", "load", "write"):
        ambit.file(ambit.outside / name / "library", open(LIBRARY, "rb").read())
    rules = "\n".join(f"{name} {ambit.outside}/{name}" for name in ("read", "load", "write"))
    as_code = "import mmap; f = open('{}/library'); mmap.mmap(f.fileno(), 0, mmap.MAP_PRIVATE, 5)"
    assert_outcomes(ambit, rules, {
        as_code.format(ambit.outside / "load"): "ok",
        as_code.format(ambit.outside / "read"): "EPERM",
        as_code.format(ambit.outside / "write"): "EPERM",
        f"os.utime('{ambit.outside}/write/library')": "ok",
        f"os.utime('{ambit.outside}/read/library')": "EROFS",
    })
