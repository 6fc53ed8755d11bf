"""The ways in which a run's memory and cores can be held, and programs that report them."""

import os

import pytest

from harness.cgroups import PURE_V2

MIB = 1 << 20
CORES = sorted(os.sched_getaffinity(0))

# Leaves root no way to make a cgroup, as a container does.
WITHHOLD = "mount -o remount,bind,ro" if PURE_V2 else "umount --lazy"
WITHOUT_CGROUPS = ["unshare", "--mount", "sh", "-c", f'{WITHHOLD} /sys/fs/cgroup && exec "$@"', "-"]

# Runs a test with a cgroup of the run's own and without one, as root and rootless.
every_holder = pytest.mark.parametrize("holder", ["cgroup", "no-cgroup"])

# Prints its largest heap in MiB and its cores. Then it allocates 2 GiB, of which 40 MiB stay live.
JAVA_CHURN = """
class Churn {
    public static void main(String[] arguments) {
        Runtime runtime = Runtime.getRuntime();
        System.out.println((runtime.maxMemory() >> 20) + " " + runtime.availableProcessors());
        byte[][] live = new byte[640][];
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++)
            live[i % live.length] = new byte[64 << 10];
    }
}
"""

NODE_REPORT = """[process.constrainedMemory() / 2 ** 20, require("os").availableParallelism(),
                 Math.round(require("v8").getHeapStatistics().heap_size_limit / 2 ** 20)].join(" ")
"""

GO_REPORT = """
package main
import ("fmt"; "runtime")
func main() { fmt.Println(runtime.NumCPU(), runtime.GOMAXPROCS(0)) }
"""


def run_limited(ambit, holder, rules, *command, **keywords):
    """Runs under 256 MiB and one core, and returns the numbers that the command prints."""
    suffix = "" if holder == "cgroup" else " best-effort"
    if holder == "cgroup":
        ambit.cgroup.delegate(ambit.account.id)
    elif ambit.mode != "rootless":
        keywords["wrapper"] = WITHOUT_CGROUPS
    if PURE_V2:  # so that the launcher's cgroup has a memory.max, as that of a login session does
        (ambit.cgroup.by_controller["unified"] / "cgroup.subtree_control").write_text("+memory")
    limits = f"\nlimit memory 256MiB{suffix}\nlimit cpu 1{suffix}"
    result = ambit.run(rules + limits, *command, **keywords)
    assert result.returncode == 0, result.stderr
    assert ("no cgroup holds" in result.stderr) == (holder != "cgroup")
    return [int(word) for word in result.stdout.split()]
