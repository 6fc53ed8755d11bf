"""`limit output` and `limit disk-io`."""

import subprocess
from pathlib import Path

import pytest

from harness.cgroups import PURE_V2
from harness.checks import SHELL, assert_ends, assert_prints

OUTPUT = SHELL + "limit output 1KiB"
RATE = 20 << 20


def test_output_up_to_the_limit_passes_whole(ambit):
    result = ambit.sh(OUTPUT, "printf %0600d 0; printf %0424d 0 >&2; exit 3")
    assert (result.returncode, result.stdout, result.stderr) == (3, "0" * 600, "0" * 424)


@pytest.mark.parametrize("script", ["printf %01025d 0", "while :; do printf %0999d 0; done"])
def test_more_output_is_cut_and_ends_the_run(ambit, script):
    result = ambit.sh(OUTPUT, script)
    assert result.stdout == "0" * 1024
    assert_ends(result, 137, "limit output 1KiB")


def test_both_streams_count_under_any_name_and_into_a_file(ambit):
    log = ambit.file(ambit.outside / "log")
    script = "printf %0600d 0 > /dev/stdout; printf %0600d 0 > /dev/stderr"
    with log.open("w") as stream:
        result = ambit.sh(OUTPUT, script, stdout=stream, stderr=subprocess.STDOUT)
    assert result.returncode == 137
    assert log.read_text().startswith("0" * 1024 + "ambit-run: ")


def test_a_closed_reader_is_a_broken_pipe_inside(ambit):
    process = ambit.start(SHELL + "limit output 1GiB", "seq", "100000000")
    assert process.read_line() == "1"
    process.stdout.close()
    assert process.wait() == 141


def test_the_time_limit_holds_while_nobody_reads(ambit):
    process = ambit.start(SHELL + "limit output 1GiB\nlimit time 500ms", "seq", "100000000")
    assert process.wait() == 124


def throttles(ambit):
    """What the kernel holds for the disk, as {device: [read, write]}, in bytes a second."""
    older = [f"blkio.throttle.{way}_bps_device" for way in ("read", "write")]
    names = ["io.max"] if PURE_V2 else older
    found = {}
    for path in (child / name for child in ambit.cgroup.children() for name in names):
        for line in path.read_text().splitlines() if path.exists() else ():
            device, *rates = line.split()[:3]
            found.setdefault(device, []).extend(int(rate.split("=")[-1]) for rate in rates)
    return found


def test_disk_io_is_throttled_on_every_disk(ambit, delegated):
    rules = SHELL + "limit disk-io 20MiB/s best-effort"
    process = ambit.start(rules, "sh", "-c", "echo up; read -r go")
    assert process.read_line() == "up"
    disks = {(disk / "dev").read_text().strip() for disk in Path("/sys/block").iterdir()
             if int((disk / "size").read_text()) > 0 and not disk.name.startswith("loop")}
    found = throttles(ambit)
    assert disks and {disk: found.get(disk) for disk in disks} == dict.fromkeys(disks, [RATE, RATE])
    assert ("buffered" in process.finish("\n").stderr) == (not PURE_V2)


def test_disk_io_is_exact_only_on_cgroup_version_2(ambit, delegated):
    result = ambit.run(SHELL + "limit disk-io 20MiB/s", "echo", "ran")
    if PURE_V2:
        assert_prints(result, "ran\n")
    else:
        assert result.stdout == ""
        assert_ends(result, 125, "limit disk-io", "buffered", "best-effort")
