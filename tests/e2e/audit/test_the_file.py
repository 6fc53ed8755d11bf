"""The workload cannot touch the log, nor steer it elsewhere; and no run goes on without it."""

import os
import subprocess

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends, assert_outcomes, assert_refuses_to_start

IN_PLACE = "isolation in-place\nread /usr\nread /lib, /lib64 optional\nload /usr/lib\nrun echo\n"


def test_a_log_in_the_workspace_is_protected(ambit, log):
    log.path = ambit.directory(ambit.workspace / "logs") / "audit.jsonl"
    attempts = {
        "write('logs/audit.jsonl')": "EROFS",
        "os.truncate('logs/audit.jsonl', 0)": "EROFS",
        "os.unlink('logs/audit.jsonl')": "EBUSY",
        "os.link('logs/audit.jsonl', 'alias')": "EXDEV",
        "os.rename('logs', 'moved')": "EBUSY",
        "write('logs/other')": "ok",
        "assert sorted(os.listdir('/proc/self/fd')) == list('0123')": "ok",
    }
    assert_outcomes(ambit, WORKSPACE, attempts, options=["--audit", "logs/audit.jsonl"])
    assert log.is_intact()


def test_what_an_earlier_workload_planted_is_refused(ambit):
    victim = ambit.file(ambit.outside / "victim", "unchanged")
    (ambit.workspace / "link").symlink_to(victim)
    (ambit.workspace / "logs").symlink_to(ambit.outside)
    os.link(ambit.file(ambit.workspace / "first"), ambit.workspace / "second")
    os.mkfifo(ambit.workspace / "fifo")
    reasons = {
        "link": "symbolic link",
        "logs/new": "symbolic link",
        "second": "hard link",
        "fifo": "--audit fifo",
        "missing/log": "No such file",
        "/dev/null": "not a regular file",
    }
    for path, reason in reasons.items():
        assert_refuses_to_start(ambit, "", reason, options=["--audit", path])
    assert victim.read_text() == "unchanged" and not (ambit.outside / "new").exists()


def test_the_log_cannot_be_the_workloads_output(ambit, log):
    with ambit.file(log.path).open("a") as output:
        result = ambit.sh(SHELL, "echo forged", options=log.options, stdout=output)
    assert_ends(result, 125, "standard stream")
    assert log.path.read_text() == ""


@pytest.mark.modes("sudo")
def test_sudo_lends_no_right_to_write(ambit):
    roots = ambit.machine.root.home / "log"
    assert_refuses_to_start(ambit, "", "Permission denied", options=["--audit", roots])
    assert not roots.exists()


def test_in_place_the_log_must_be_out_of_reach(ambit, log):
    bundle = ambit.compile(IN_PLACE + WORKSPACE)
    assert_refuses_to_start(ambit, bundle, "could write", options=["--audit", "audit.jsonl"])
    assert ambit.run(bundle, "echo", options=log.options).returncode == 0
    assert not log.only("start")["layers"]["namespaces"] and log.only("run")["verdict"] == "allow"


def test_a_full_disk_ends_the_run(ambit, log):
    small = ambit.directory(ambit.outside / "small")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k,mode=1777", "none", small], check=True)
    try:
        log.path = small / "audit.jsonl"
        script = "for i in $(seq 30); do sleep 0; done; sleep 30; echo finished"
        result = ambit.sh(SHELL + "run seq", script, options=log.options)
        assert_ends(result, 125, "audit log", "No space left")
        assert result.stdout == "" and not log.is_intact()
        assert_refuses_to_start(ambit, "", "audit log", options=log.options)

        subprocess.run(["mount", "-o", "remount,size=64k", small], check=True)
        assert ambit.sh(SHELL, ":", options=log.options).returncode == 0
        assert "intact, 3 records" in log.read("--verify", "--last").stdout
    finally:
        subprocess.run(["umount", "--lazy", small], check=True)
