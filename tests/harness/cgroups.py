"""A cgroup for one test, made beneath the current one in each hierarchy that Ambit uses.

On pure cgroup v2, a cgroup that holds processes cannot give controllers to its children. There,
run the tests from the root cgroup, or name an empty delegated cgroup in AMBIT_TEST_CGROUP.
"""

import contextlib
import errno
import os
import signal
import uuid
from pathlib import Path

from harness.waiting import wait_until

MOUNTS = Path("/sys/fs/cgroup")
PURE_V2 = (MOUNTS / "cgroup.controllers").exists()
V1_CONTROLLERS = {"memory", "cpu", "cpuacct", "pids", "blkio"}


def current_directories():
    """Maps each v1 controller, and "unified", to this process's cgroup."""
    found = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            found["unified"] = (MOUNTS if PURE_V2 else MOUNTS / "unified") / path[1:]
        for controller in V1_CONTROLLERS.intersection(controllers.split(",")):
            found[controller] = MOUNTS / controllers / path[1:]
    if "AMBIT_TEST_CGROUP" in os.environ:
        found["unified"] = Path(os.environ["AMBIT_TEST_CGROUP"])
    return {name: path for name, path in found.items() if path.is_dir()}


def has_controllers():
    """Whether a new cgroup can limit memory, processor time and processes."""
    directories = current_directories()
    if PURE_V2:
        available = (directories["unified"] / "cgroup.subtree_control").read_text().split()
    else:
        available = directories
    return {"memory", "cpu", "pids"}.issubset(available)


def tree(directory):
    """The cgroup and those beneath it, deepest first. Others may remove some meanwhile."""
    return [Path(path) for path, _, _ in os.walk(directory, topdown=False)]


def members(directory):
    try:
        return {int(pid) for pid in (directory / "cgroup.procs").read_text().split()}
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENODEV):
            raise
        return set()


class Cgroup:
    """Every launcher of a test starts in here, so all that the test leaves can be found."""

    def __init__(self):
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.by_controller = {key: path / name for key, path in current_directories().items()}
        self.directories = sorted(set(self.by_controller.values()))
        self.entries = [top / "launcher" if PURE_V2 else top for top in self.directories]
        self.delegated = False
        for entry in self.entries:
            entry.mkdir(parents=True)

    def delegate(self, owner):
        """Hands the cgroup to a user, as systemd's Delegate=yes does."""
        self.delegated = True
        for directory in {*self.directories, *self.entries}:
            for name in (".", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads", "tasks"):
                if (directory / name).exists():
                    os.chown(directory / name, owner, owner)

    def run_options(self):
        """What ambit-run must be told in order to make its cgroups in this one."""
        return ["--cgroup", self.by_controller["unified"]] if PURE_V2 and self.delegated else []

    def limit_memory(self, size):
        if PURE_V2:
            directory = self.by_controller["unified"]
            limit, swap = ("memory.max", size), ("memory.swap.max", 0)
        else:
            directory = self.by_controller["memory"]
            limit, swap = ("memory.limit_in_bytes", size), ("memory.memsw.limit_in_bytes", size)
        (directory / limit[0]).write_text(str(limit[1]))
        if (directory / swap[0]).exists():
            (directory / swap[0]).write_text(str(swap[1]))

    def processes(self):
        return {pid for top in self.directories for path in tree(top) for pid in members(path)}

    def children(self):
        """The cgroups that Ambit has made in this one."""
        ours = {*self.directories, *self.entries}
        return [path for top in self.directories for path in tree(top) if path not in ours]

    def remove(self):
        wait_until(self.try_to_remove, "the test's cgroups are empty")

    def try_to_remove(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for top in self.directories:
            for path in tree(top):
                with contextlib.suppress(OSError):
                    path.rmdir()
        return not any(top.exists() for top in self.directories)
