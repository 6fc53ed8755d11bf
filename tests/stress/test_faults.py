"""Each system call of a launch fails in turn, in each of its processes and threads."""

import errno
import os
import subprocess

import pytest

from .stage import staged

# These always take effect.
INFALLIBLE = {"close", "exit", "exit_group", "brk", "set_tid_address", "getpid", "getppid",
              "gettid", "getuid", "getgid", "geteuid", "getegid", "umask", "rt_sigreturn"}
# The C library makes these too, and either takes them for granted or stops the process.
INFALLIBLE |= {"futex", "rseq", "arch_prctl", "mprotect", "rt_sigprocmask"}

ERROR = getattr(errno, os.environ.get("AMBIT_TEST_ERRNO", "EIO"))


def fault_in(scene, seen):
    if extra := scene.weakened(seen):
        return f"weakened: {extra}"
    if seen.status == 0:
        return None if scene.is_whole(seen) else f"incomplete: {scene.differences(seen)}"
    refused = seen.status == 126 and not seen.inside  # The command's own start was what failed.
    if seen.status != 125 and not refused:
        return "a wrong status"
    return None if "ambit" in seen.stderr else "no message"


@pytest.mark.parametrize("name, mode", [
    ("gated", "root"), ("gated", "rootless"), ("draft", "root"), ("draft", "rootless"),
    ("direct", "sudo"), ("in-place", "rootless"), ("inspected", "root"), ("held", "root"),
    ("joining", "root"), ("joining", "rootless")])
def test_no_failed_call_lets_the_workload_run_with_less(ambit, delegated, saboteur, name):
    with staged(ambit, saboteur, name) as scene:
        wrong, hit = [], 0
        for case in scene.calls():
            if case[1] in INFALLIBLE:
                continue
            try:
                seen = scene.play(ERROR, *case)
            except (AssertionError, subprocess.TimeoutExpired) as error:
                wrong.append(f"{case}: {error!s:.60}")
                scene.clear()
                continue
            hit += seen.log == "hit\n"
            if fault := fault_in(scene, seen):
                wrong.append(f"{case}: {fault}: {seen.status} {seen.stderr!r}")
        print(hit, "calls failed in turn")
        assert not wrong, "\n".join(wrong)
        assert hit > 20
        assert scene.play("list").status == 0
    assert (ambit.cgroup.processes(), ambit.cgroup.children()) == (set(), [])
