"""Start to exit of /bin/true, of one HTTPS request and of the compiler, beside other sandboxes.

AMBIT_BENCH_PARTS chooses among the names in PARTS, with commas between them.
"""

import contextlib
import os
import subprocess

from e2e.network.support.inspected import start_nginx
from e2e.network.support.network import PUBLIC, Network
from harness import REPOSITORY
from harness.cgroups import Cgroup
from harness.namespaces import mount
from support import call_as, note_lack_of_fuse, private_bench, report, time_commands
from support.peers import bubblewrap, installed_peers

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "300"))
COMMAND = ["/bin/true"]
BASE = "use std/base\nrun /bin/true"
LIMITS = "limit memory 1GiB\nlimit processes 100"
LIMITED = f"{BASE}\nconnect api.example.com:443\n{LIMITS}"
AGENT = REPOSITORY / "policies/coding-agent.ambit"
MOUNTS = 500


def time_in_checkout(commands, rounds):
    """Each user has a checkout of its own, which is empty."""
    subprocess.run(["git", "init", "--quiet", "checkout"], check=True)
    os.chdir("checkout")
    return time_commands(commands, rounds)


@contextlib.contextmanager
def delegated_to(account):
    """Without privilege, limits need a cgroup such as systemd's Delegate=yes gives."""
    cgroup = Cgroup()
    try:
        cgroup.delegate(account.id)
        yield cgroup
    finally:
        cgroup.remove()


def compare(bench, title, rivals, policies, command, rounds):
    """Times `command` after each of the `rivals` and under each policy, as root and rootless."""
    prefixes = {name: bench.prefix(f"policy-{number}", rules)
                for number, (name, rules) in enumerate(policies.items())}

    def commands(options):
        ours = {name: [program, *options, *rest] for name, (program, *rest) in prefixes.items()}
        return {name: [*words, *command] for name, words in (rivals | ours).items()}

    samples = call_as(bench.machine.root, time_in_checkout, commands([]), rounds)
    report(f"{title}, as root", samples, "bubblewrap")
    with delegated_to(bench.machine.user) as cgroup:
        samples = call_as(bench.machine.user, time_in_checkout, commands(cgroup.run_options()),
                          rounds, cgroup=cgroup)
    report(f"{title}, rootless", samples, "bubblewrap")
    if "coding-agent" in policies:
        note_lack_of_fuse(bench.machine.user)


def launches(bench, title="/bin/true, start to exit", rounds=ROUNDS):
    policies = {
        "std/base": BASE,
        "with a host and two limits": LIMITED,
        "coding-agent": AGENT.read_text().removeprefix("ambit 1\n"),
    }
    compare(bench, title, {"no sandbox": [], "bubblewrap": bubblewrap()}, policies, COMMAND, rounds)


def one_request(bench):
    """The gate starts only when it is needed, so /bin/true does not pay for it. This does.

    bubblewrap cannot allow one host, so here it shares the network of the benchmark.
    """
    network = Network(bench.machine.directory / "network")
    certificate = network.certificate
    command = ["/usr/bin/curl", "--fail", "--cacert", certificate, "https://good.test/page"]
    shared = bubblewrap(("pid", "ipc", "uts", "cgroup"))
    shared += ["--ro-bind", "/etc", "/etc", "--ro-bind", certificate, certificate]
    rules = f"use std/base\nrun curl\nread {certificate}\nconnect good.test:443\n{LIMITS}"
    with network.resources:
        network.name("good.test", PUBLIC)
        start_nginx(network)
        compare(bench, "One HTTPS request with curl", {"no sandbox": [], "bubblewrap": shared},
                {"with a host and two limits": rules}, command, ROUNDS // 3 + 2)


def compiles(bench):
    """A `syscall` rule gives the seccomp program more ranges to build and to prove."""
    commands = {"bubblewrap": [*bubblewrap(), *COMMAND]}
    for name, extra in (("coding-agent", ""), ("with-a-syscall-rule", "syscall ptrace\n")):
        source = bench.machine.directory / f"{name}.ambit"
        source.write_text(AGENT.read_text() + extra)
        bundle = source.with_suffix(".ambc")
        commands[name] = [bench.programs / "ambit", "compile", source, "-o", bundle]
    report("ambit compile, to a file", time_commands(commands, ROUNDS), "bubblewrap")


def other_sandboxes(bench):
    print()
    if peers := installed_peers(bench.machine.directory, COMMAND):
        commands = {"no sandbox": COMMAND, "bubblewrap": [*bubblewrap(), *COMMAND],
                    "std/base": [*bench.prefix("base", BASE), *COMMAND], **peers}
        samples = call_as(bench.machine.root, time_commands, commands, ROUNDS // 10 + 2)
        report("/bin/true, start to exit, beside other sandboxes", samples, "bubblewrap")


def many_mounts(bench):
    """As on a host full of containers. They last as long as the benchmark's mount namespace."""
    for number in range(MOUNTS):
        place = bench.machine.directory / "mounts" / str(number)
        place.mkdir(parents=True)
        mount("tmpfs", place, "tmpfs")
    launches(bench, f"/bin/true on a host with {MOUNTS} more mounts", ROUNDS // 3 + 2)


PARTS = {"launch": launches, "request": one_request, "compile": compiles,
         "peers": other_sandboxes, "mounts": many_mounts}


def main():
    chosen = os.environ.get("AMBIT_BENCH_PARTS", ",".join(PARTS)).split(",")
    if unknown := set(chosen) - set(PARTS):
        raise SystemExit(f"AMBIT_BENCH_PARTS: no part is named {', '.join(sorted(unknown))}")
    with private_bench() as bench:
        for name, part in PARTS.items():
            if name in chosen:
                part(bench)


if __name__ == "__main__":
    main()
