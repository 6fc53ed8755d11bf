"""Start to exit of /bin/true and of the compiler, beside bubblewrap and other sandboxes."""

import os
import subprocess

from harness import REPOSITORY
from support import call_as, private_bench, report, time_commands
from support.peers import bubblewrap, installed_peers

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "300"))
COMMAND = ["/bin/true"]
BASE = "use std/base\nrun /bin/true"
LIMITED = f"{BASE}\nconnect api.example.com:443\nlimit memory 1GiB\nlimit processes 100"
AGENT = REPOSITORY / "policies/coding-agent.ambit"


def time_in(directory, commands, rounds):
    os.chdir(directory)
    return time_commands(commands, rounds)


def compile_commands(bench):
    """A `syscall` rule gives the seccomp program more ranges to build and to prove."""
    commands = {}
    for name, extra in (("coding-agent", ""), ("with-a-syscall-rule", "syscall ptrace\n")):
        source = bench.machine.directory / f"{name}.ambit"
        source.write_text(AGENT.read_text() + extra)
        bundle = source.with_suffix(".ambc")
        commands[name] = [bench.programs / "ambit", "compile", source, "-o", bundle]
    return commands


def main():
    with private_bench() as bench:
        directory = bench.machine.directory
        subprocess.run(["git", "init", "--quiet", directory / "checkout"], check=True)
        agent = AGENT.read_text().removeprefix("ambit 1\n")
        shared = {
            "no sandbox": COMMAND,
            "bubblewrap": [*bubblewrap(), *COMMAND],
            "std/base": [*bench.prefix("base", BASE), *COMMAND],
        }
        as_root = {
            **shared,
            "with a host and two limits": [*bench.prefix("limited", LIMITED), *COMMAND],
            "coding-agent": [*bench.prefix("agent", agent), *COMMAND],
        }
        samples = call_as(bench.machine.root, time_in, directory / "checkout", as_root, ROUNDS)
        report("/bin/true, start to exit, as root", samples, "bubblewrap")

        samples = call_as(bench.machine.user, time_commands, shared, ROUNDS)
        report("/bin/true, start to exit, rootless", samples, "bubblewrap")

        compiles = {"bubblewrap": shared["bubblewrap"], **compile_commands(bench)}
        report("ambit compile, to a file", time_commands(compiles, ROUNDS), "bubblewrap")

        print()
        if peers := installed_peers(directory, COMMAND):
            samples = call_as(bench.machine.root, time_commands, shared | peers, ROUNDS // 10 + 2)
            report("/bin/true, start to exit, beside other sandboxes", samples, "bubblewrap")


if __name__ == "__main__":
    main()
