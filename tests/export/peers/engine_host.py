"""Namespaces in which a container engine takes the test's cgroups for the whole machine's.

An engine makes cgroups at the top of every hierarchy, keeps state in fixed places, and sets
sysctls. Here the top is a new cgroup beneath the test's own, those places are empty and in memory,
and only the sysctls of the test's network namespace can be written.
"""

import contextlib
import os
import subprocess
from pathlib import Path

from harness import PATIENCE, SYSTEM_PATH
from harness.cgroups import MOUNTS, PURE_V2, Cgroup, current_directories
from harness.launcher import JOIN_CGROUPS, Process
from harness.waiting import wait_until

PRIVATE_PLACES = ("/dev/shm", "/opt", "/run", "/var/cache", "/var/lib", "/var/log")

# As the real root, Docker and the kubelet would raise the host's limits on keys, among others.
SEAL_SYSCTLS = """
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
"""


def version_1_hierarchies():
    """Maps the name of each one's directory to its mount option and this process's cgroup."""
    rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return {option.removeprefix("name="): (option, path) for _, option, path in rows if option}


class WholeCgroup(Cgroup):
    """A cgroup in every hierarchy, and not only in those that Ambit uses."""

    def __init__(self):
        super().__init__()
        name = self.directories[0].name
        for hierarchy, (_, path) in version_1_hierarchies().items():
            directory = MOUNTS / hierarchy / path[1:] / name
            if directory not in self.directories:
                directory.mkdir()
                self.directories.append(directory)
                self.entries.append(directory)
            for setting in directory.parent.glob("cpuset.[cm][pe][um]s"):
                (directory / setting.name).write_text(setting.read_text())

    def give(self, owner):
        for top in self.directories:
            for path in (top, *top.rglob("*")):
                os.chown(path, owner, owner)


def mount_cgroups():
    if PURE_V2:
        return f"umount {MOUNTS}\nmount -t cgroup2 cgroup2 {MOUNTS}\n"
    script = f"mount -t tmpfs -o mode=755 tmpfs {MOUNTS}\ncd {MOUNTS}\n"
    for name, (option, _) in version_1_hierarchies().items():
        script += f"mkdir {name}\nmount -t cgroup -o {option} cgroup {name}\n"
    if "unified" in current_directories():
        script += "mkdir unified\nmount -t cgroup2 cgroup2 unified\n"
    return script


class EngineHost:
    """With `first_id`, its root is that user of the host, and it has a network of its own too."""

    def __init__(self, directory, path, seals_sysctls=True, first_id=None):
        self.directory = directory
        self.env = {"PATH": ":".join((*map(str, path), SYSTEM_PATH)), "HOME": str(directory),
                    "TMPDIR": str(directory)}
        self.cgroup = WholeCgroup()
        self.started = []
        self.kinds = ["--mount", "--cgroup"] + (["--user", "--net"] if first_id else [])
        # The holder waits for the end of its input. Its cgroup is the top of the new namespace.
        self.holder = self.start_in(self.cgroup.directories, "unshare", *self.kinds, "sh", "-c",
                                    "echo; read -r _")
        self.holder.read_line()
        if PURE_V2:
            (self.cgroup.entries[0] / "cgroup.procs").write_text(str(self.holder.pid))
        if first_id:
            self.cgroup.give(first_id)
            count = 2**32 - 1 - first_id  # a kubelet picks a pod's users from all that there are
            for name in ("uid_map", "gid_map"):
                Path(f"/proc/{self.holder.pid}/{name}").write_text(f"0 {first_id} {count}")
        script = "".join(f"mount -t tmpfs tmpfs {place}\n" for place in PRIVATE_PLACES)
        self.check("sh", "-ec", script + mount_cgroups() + (SEAL_SYSCTLS if seals_sysctls else ""))

    def start_in(self, cgroups, *command, env=None, **popen):
        words = [str(word) for word in ("sh", "-c", JOIN_CGROUPS, "sh", *cgroups, "--", *command)]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.started.append(Process(words, env=self.env | (env or {}), text=True,
                                    start_new_session=True, **(streams | popen)))
        return self.started[-1]

    def start(self, *command, **keywords):
        return self.start_in(self.cgroup.entries, "nsenter", f"--target={self.holder.pid}",
                             *self.kinds, "--", *command, **keywords)

    def check(self, *command, input=None, **keywords):
        result = self.start(*command, **keywords).finish(input)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def serve(self, *command, ready):
        """Starts a daemon, and waits until `ready()`."""
        log = self.directory / f"{Path(command[0]).name}.log"
        with open(log, "w") as output:
            process = self.start(*command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        wait_until(lambda: process.poll() is not None or ready(), f"{command[0]} is ready")
        assert process.poll() is None, log.read_text()[-3000:]

    def close(self):
        self.cgroup.remove()
        for process in self.started:
            with process:
                process.wait(PATIENCE)


@contextlib.contextmanager
def engine_host(*arguments, **keywords):
    host = EngineHost(*arguments, **keywords)
    try:
        yield host
    finally:
        host.close()
