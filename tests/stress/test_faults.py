"""Each system call of a launch fails in turn, and each of its processes is killed in turn."""

import collections
import contextlib
import os
import random
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness.checks import WORKSPACE
from harness.waiting import wait_until

RULES = "use std/base\nrun bash\n" + WORKSPACE + """
hide $workspace/secret
protect $workspace/kept
connect 192.0.2.1:7
limit memory 200MiB
limit processes 30
limit open-files 99
limit time 10min
"""

# It leaves its mark first, and then prints all that it can see of its confinement.
PROBE = """
: > ran
exec 2> /dev/null
for file in secret "$1" /etc/shadow; do : < $file && echo read $file; done
for file in kept /usr/new /etc/passwd /new; do : >> $file && echo wrote $file; done
for program in /usr/bin/perl; do $program -e1 && echo started $program; done
(: < /dev/tcp/127.0.0.1/$2) && echo connected
while read -r line; do
    case $line in Uid*|Gid*|Groups*|Cap*|NoNew*|Seccomp*) echo $line; esac
done < /proc/$$/status
echo /proc/$$/fd/[3-9] $(ulimit -Hn) $HOSTNAME $PPID $TOKEN
while read -r _ _ _ _ path options _; do echo $path $options; done < /proc/$$/mountinfo
"""

# These always take effect; or the C library makes them before `main`, and stops if they fail.
SKIPPED = {"close", "exit", "exit_group", "execve", "brk", "arch_prctl", "mprotect",
           "set_tid_address", "getpid", "getppid", "gettid", "getuid", "getgid", "geteuid",
           "getegid", "umask"}


def launch(ambit, port, *injection):
    (ambit.workspace / "ran").unlink(missing_ok=True)
    log = ambit.outside / "trace"
    tracer = ["strace", "--follow-forks", "--detach-on=execve", "--output", log, *injection]
    result = ambit.run(RULES, "bash", "-c", PROBE, "bash", ambit.outside / "file", port,
                       wrapper=tracer, env={"TOKEN": "leaked"})
    return result, log.read_text()


@pytest.mark.needs("strace")
@pytest.mark.modes("root", "rootless")
def test_no_failed_call_lets_the_workload_run_with_less(ambit, delegated):
    for path in (ambit.workspace / "secret", ambit.workspace / "kept", ambit.outside / "file"):
        ambit.file(path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        normal, trace = launch(ambit, port)
        assert normal.returncode == 0 and "Seccomp: 2" in normal.stdout
        assert not re.search("^(read|wrote|started|connected)|leaked", normal.stdout, re.M)

        made = collections.Counter(re.findall(r"^(\d+) +(\w+)\(", trace, re.M))
        cases = sorted({(call, turn + 1) for (_, call), count in made.items()
                        for turn in range(count) if call not in SKIPPED})
        wrong = []
        for call, turn in cases:
            try:
                result, _ = launch(ambit, port, f"--inject={call}:error=EIO:when={turn}")
            except subprocess.TimeoutExpired:
                wrong.append((call, turn, "hung"))
                for pid in ambit.cgroup.processes():
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                continue
            ran = (ambit.workspace / "ran").exists()
            whole = result.returncode == 0 and result.stdout == normal.stdout
            cut_short = result.returncode == 125 and normal.stdout.startswith(result.stdout)
            if not (whole or cut_short) or (not ran and "ambit-run: " not in result.stderr):
                wrong.append((call, turn, ran, result.returncode, result.stderr))
    print(len(cases), "calls failed in turn")
    assert len(cases) > 200 and not wrong, "\n".join(map(str, wrong))
    assert ambit.run(RULES, "bash", "-c", ":").returncode == 0
    assert (ambit.cgroup.processes(), ambit.cgroup.children()) == (set(), [])


def named_ambit(pids):
    for pid in sorted(pids):
        try:
            if Path(f"/proc/{pid}/comm").read_text().startswith("ambit"):
                yield pid
        except OSError:
            continue


@pytest.mark.modes("root", "rootless")
def test_nothing_survives_a_kill_at_any_moment(ambit, delegated):
    chance = random.Random(1)
    rules = RULES + "run sleep\nlimit output 1MiB\nprotect $workspace/new best-effort"
    script = "(: < /dev/tcp/192.0.2.1/7); sleep 100 & sleep 100"
    ambit.file(ambit.workspace / "kept")
    for _ in range(100):
        process = ambit.start(rules, "bash", "-c", script)
        while process.poll() is None:  # A planner that has finished its work is not missed.
            time.sleep(chance.uniform(0, 0.02))
            if victims := list(named_ambit(ambit.cgroup.processes())):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(chance.choice(victims), signal.SIGKILL)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(1)
        assert process.finish().returncode in (125, 137, -signal.SIGKILL)
        wait_until(lambda: not ambit.cgroup.processes(), "every process is gone")
    assert ambit.run(rules, "bash", "-c", ":").returncode == 0
    assert ambit.cgroup.children() == []
