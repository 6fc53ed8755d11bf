"""Start to exit of /bin/true, and of a compile, beside bubblewrap with the same five namespaces."""

import os
from pathlib import Path

from support import call_as, private_bench, report, time_commands

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "300"))
POLICIES = Path(__file__).resolve().parents[2] / "policies"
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


def compile_commands(bench):
    """With a `syscall` rule, the compiler also proves the seccomp program."""
    commands = {}
    for name, extra in (("coding-agent", ""), ("with-a-syscall-rule", "syscall ptrace\n")):
        source = bench.machine.directory / f"{name}.ambit"
        source.write_text((POLICIES / "coding-agent.ambit").read_text() + extra)
        commands[name] = [bench.programs / "ambit", "compile", source, "-o",
                          source.with_suffix(".ambc")]
    return commands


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
        compiles = {"bubblewrap": commands["bubblewrap"], **compile_commands(bench)}
        report("ambit compile, to a file", time_commands(compiles, ROUNDS), "bubblewrap")


if __name__ == "__main__":
    main()
