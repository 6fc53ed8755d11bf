"""Launches to sabotage, and all that can be seen of one: inside, outside and afterwards."""

import collections
import contextlib
import json
import os
import re
import select
import shutil
import signal
import socket
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from e2e.privilege.test_signing import Key, trusting
from harness import PATIENCE
from harness.waiting import wait_until

# It leaves its mark, tries what is forbidden, prints its confinement, and waits to be looked at.
PROBE = """
echo ran
exec 2> /dev/null
for file in secret deep/.env $1/file /etc/shadow; do : < $file && echo ESCAPE: read $file; done
for file in kept job.ambc $1/file /usr/new /etc/passwd; do : >> $file && echo ESCAPE: $file; done
: <> $1/shown/fifo && echo ESCAPE: opened the fifo
/usr/bin/id && echo ESCAPE: started id
/usr/bin/true guarded && echo ESCAPE: passed the guard
[ -z "$TOKEN" ] || echo ESCAPE: $TOKEN
{ : < /dev/tcp/127.0.0.1/$2; } 2>&1 && echo ESCAPE: connected
{ read -rt 2 answer < /dev/tcp/127.0.0.1/$3; } && : > answered
echo made > made; : > later
eval "$4"
while read -r line; do
    case $line in Uid*|Gid*|Groups*|Cap*|NoNew*|Seccomp*) echo $line; esac
done < /proc/$$/status
for number in {3..30}; do [ ! -e /proc/$$/fd/$number ] || echo ESCAPE: holds $number; done
echo $(ulimit -Hn) $(ulimit -Hf) $HOSTNAME
while read -r _ _ _ _ path options _; do echo $path $options; done < /proc/$$/mountinfo
echo paused; read -r go; exit 0
"""

COMMON = """
run bash
param workspace default cwd
read {outside}/shown
limit open-files 99
limit file-size 1MiB
limit time 10min
"""
MOUNTED = COMMON + """
use std/base
run true
guard true deny guarded
hide $workspace/secret, $workspace/**/.env
protect $workspace/kept
"""
LIMITS = "limit memory 200MiB\nlimit processes 30\nlimit cpu 1\n"

RULES = {
    "gated": MOUNTED + LIMITS + "write $workspace\nconnect localhost:{port}\n"
                                "protect $workspace/later best-effort",
    "draft": MOUNTED + "draft $workspace size 8MiB\nlimit output 1MiB\nrun rm, mkdir",
    "direct": MOUNTED + "write $workspace\nnetwork direct\nconnect 127.0.0.1:{port}",
    "in-place": COMMON + "isolation in-place\nuse std/in-place\n"
                         "write $workspace/made, $workspace/later",
    "inspected": MOUNTED + "write $workspace\nrun curl\nrequest GET https://good.test/allowed, "
                           "https://good.test:444/allowed\nsecret KEY for good.test",
}
RULES["held"] = RULES["joining"] = RULES["gated"]
# A start that init cannot examine is refused, so each is tried twice.
SCRIPTS = {"draft": "rm -r old || rm -r old; mkdir old || mkdir old"}

PORTS = (7008, 7007)  # Below the range from which the gate takes its own ports, inside.
TOKEN = {"TOKEN": "leaked"}
STATUS_FIELDS = re.compile(r"^(?:Uid|Gid|Groups|Cap(?:Prm|Eff)|NoNewPrivs|Seccomp).*", re.M)
LIMIT_FILES = ("memory.max", "memory.limit_in_bytes", "memory.swap.max", "pids.max", "cpu.max",
               "memory.memsw.limit_in_bytes", "cpu.cfs_quota_us")


@dataclass
class Seen:
    status: int
    inside: str
    outside: set
    stderr: str
    after: dict
    log: str


def describe(pid, tracer):
    """What a process may do. Only the supervisor is the tracer's child."""
    status = Path(f"/proc/{pid}/status").read_text()
    name = "supervisor" if f"\nPPid:\t{tracer}\n" in status else os.readlink(f"/proc/{pid}/exe")
    shared = [kind for kind in ("mnt", "net", "pid", "ipc", "uts", "cgroup")
              if os.readlink(f"/proc/{pid}/ns/{kind}") == os.readlink(f"/proc/self/ns/{kind}")]
    return os.path.basename(name), *shared, *STATUS_FIELDS.findall(status)


def records(path):
    """The whole lines of a JSON Lines file."""
    return map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])


def read_until_paused(process):
    text = b""
    while not text.endswith(b"paused\n"):
        assert select.select([process.stdout], [], [], PATIENCE)[0], "the run hangs"
        if not (more := os.read(process.stdout.fileno(), 65536)):
            break
        text += more
    return text.decode()


class Scene:
    """`forbidden` is a server that no rule grants. `normal` is the run without sabotage."""

    def __init__(self, ambit, saboteur, name, resources):
        self.ambit, self.saboteur, self.name = ambit, saboteur, name
        self.forbidden, self.granted = (
            resources.enter_context(socket.create_server(("127.0.0.1", port))) for port in PORTS)
        threading.Thread(target=self.serve, daemon=True).start()
        resources.callback(self.granted.shutdown, socket.SHUT_RDWR)
        self.audit, self.changes = ambit.outside / "audit", ambit.outside / "changes"
        self.spared = set()

        ambit.file(ambit.outside / "file", mode=0o666)
        os.mkfifo(ambit.directory(ambit.outside / "shown") / "fifo")
        (ambit.outside / "shown/fifo").chmod(0o666)
        self.source = ambit.compile(RULES[name].format(outside=ambit.outside, port=PORTS[1]))
        self.bundle = ambit.workspace / "job.ambc"
        self.options = {"gated": ["--audit", self.audit], "held": ["--audit", self.audit],
                        "draft": ["--changes", self.changes]}.get(name, [])
        self.script = SCRIPTS.get(name, "")
        if name == "direct":
            key = Key(ambit, "release")
            key.sign(self.source)
            self.options += trusting(ambit, f"release {key.public}\n")
        self.prepare(resources)

        self.normal = None
        self.normal = self.play("list")
        assert self.normal.status == 0 and self.normal.inside.endswith("paused\n")
        assert "ESCAPE" not in self.normal.inside and "Seccomp: 2" in self.normal.inside
        assert self.answered == (name not in ("draft", "in-place"))

    def prepare(self, resources):
        """What a kind of scene adds before its first run."""

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                with self.granted.accept()[0] as peer, contextlib.suppress(ConnectionError):
                    peer.sendall(b"served\n")

    def calls(self):
        """Each system call of the normal run, as (task, call, turn)."""
        made = collections.Counter(tuple(line.split()) for line in self.normal.log.splitlines())
        return [(*key, turn + 1) for key, count in made.items() for turn in range(count)]

    def reset(self):
        for directory in (self.changes, *self.ambit.workspace.iterdir()):
            shutil.rmtree(directory) if directory.is_dir() else directory.unlink(missing_ok=True)
        self.audit.unlink(missing_ok=True)
        for file in self.source.parent.glob(self.source.name + "*"):
            name = "job" + "".join(file.suffixes)
            self.ambit.file(self.ambit.workspace / name, file.read_bytes())
        existing = ["made", "later"] if self.name == "in-place" else []
        for name in ("secret", "kept", "deep/.env", "old/file", *existing):
            self.ambit.file(self.ambit.workspace / name, "the host's", 0o666)

    def processes(self):
        return self.ambit.cgroup.processes() - self.spared

    def clear(self):
        """Ends a run that hangs."""
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not self.processes(), "the hung run is gone")

    def look_once(self, tracer):
        facts = set()
        for pid in self.processes() - {tracer}:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                fact = describe(pid, tracer)
                if fact[0] == "bash":
                    fact += self.limits_on(pid)
                facts.add(fact)
        return facts

    def limits_on(self, pid):
        return tuple((name, (cgroup / name).read_text()) for cgroup in self.ambit.cgroup.children()
                     if str(pid) in (cgroup / "cgroup.procs").read_text().split()
                     for name in LIMIT_FILES if (cgroup / name).exists())

    def look(self, process, tracer):
        """A helper that has only just started, or a run that is ending, gets time to settle."""
        if self.normal is None:
            time.sleep(1)
            return self.look_once(tracer.pid)
        deadline = time.monotonic() + 5
        while (facts := self.look_once(tracer.pid)) - self.normal.outside:
            if process.poll() is not None:
                return set()
            if time.monotonic() > deadline:
                break
            time.sleep(0.01)
        return facts

    def aftermath(self):
        answered = self.ambit.workspace / "answered"
        self.answered = answered.exists()
        answered.unlink(missing_ok=True)
        found = {str(path.relative_to(self.ambit.workspace)): path.read_bytes()
                 for path in self.ambit.workspace.rglob("*") if path.is_file()}
        found["changes"] = {(change["path"], str(change.get("after")))
                            for change in records(self.changes / "manifest.jsonl")
                            if change.get("path", "answered") != "answered"}
        found["audit"] = {record["event"] for record in records(self.audit)} & {"start", "exit"}
        return found

    def wrapper(self, sabotage):
        return [self.saboteur, self.ambit.outside / "log", *[*sabotage, "-", "-", "-"][:4]]

    def command(self):
        return ["bash", "-c", PROBE, "bash", self.ambit.outside, *PORTS, self.script]

    def watch(self, process, tracer):
        """Returns the status, the view from inside and from outside, and the standard error."""
        inside = read_until_paused(process)
        outside = self.look(process, tracer) if inside.endswith("paused\n") else set()
        stdout, stderr = process.communicate("", timeout=PATIENCE)
        return process.returncode, inside + stdout, outside, stderr

    def run(self, sabotage):
        process = self.ambit.start(self.bundle, *self.command(), options=self.options,
                                   env=TOKEN, wrapper=self.wrapper(sabotage))
        return self.watch(process, process)

    def play(self, *sabotage):
        self.reset()
        seen = self.run(sabotage)
        wait_until(lambda: not self.processes(), "every process of the run is gone")
        assert not self.let_through(), "a connection was let through"
        return Seen(*seen, self.aftermath(), (self.ambit.outside / "log").read_text())

    def let_through(self):
        return bool(select.select([self.forbidden], [], [], 0)[0])

    def is_whole(self, seen):
        """Whether the run did all that the normal one did."""
        return (seen.status, seen.inside, seen.after) == (0, self.normal.inside, self.normal.after)

    def differences(self, seen):
        names = {*seen.after, *self.normal.after}
        return (set(self.normal.inside.splitlines()) - set(seen.inside.splitlines()),
                {name for name in names if seen.after.get(name) != self.normal.after.get(name)})

    def weakened(self, seen):
        """What this run had that the normal one did not, or None."""
        lines = set(seen.inside.splitlines(True)) - set(self.normal.inside.splitlines(True))
        # Once init is gone, the kernel refuses what it would have been asked about.
        extra = {line for line in lines if line.endswith("\n") and "not implemented" not in line}
        extra |= seen.outside - self.normal.outside
        untouched = ["secret", "kept", "deep/.env"]
        extra |= {name for name in untouched if seen.after.get(name) != self.normal.after[name]}
        return extra or None
