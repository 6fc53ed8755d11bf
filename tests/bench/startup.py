"""Start to exit of /bin/true, beside bubblewrap with the same five namespaces."""

import os

from support import call_as, private_bench, report, time_commands

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "300"))
BASE = "use std/base\nrun /bin/true"
MODULES = "use std/base, std/shell, std/git, std/python\nrun /bin/true"


def bubblewrap():
    """A usual minimal sandbox: far fewer mounts than std/base, no seccomp and no Landlock."""
    words = ["/usr/bin/bwrap", "--die-with-parent", "--ro-bind", "/usr", "/usr"]
    words += [f"--unshare-{name}" for name in ("pid", "net", "ipc", "uts", "cgroup")]
    for path in ("/bin", "/lib", "/lib64"):
        if os.path.islink(path):
            words += ["--symlink", os.readlink(path), path]
        elif os.path.exists(path):
            words += ["--ro-bind", path, path]
    return [*words, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]


def main():
    with private_bench() as bench:
        prefixes = {
            "no sandbox": [],
            "bubblewrap": bubblewrap(),
            "ambit-run, std/base": bench.prefix("base", BASE),
            "ambit-run, with shell, git and python": bench.prefix("modules", MODULES),
        }
        commands = {name: [*prefix, "/bin/true"] for name, prefix in prefixes.items()}
        for mode, account in (("as root", bench.machine.root), ("rootless", bench.machine.user)):
            samples = call_as(account, time_commands, commands, ROUNDS)
            report(f"/bin/true, start to exit, {mode}", samples, "bubblewrap")


if __name__ == "__main__":
    main()
