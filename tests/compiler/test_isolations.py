"""`isolation gvisor` and `isolation vm`, in the language and the review tools."""

import json
import os

import pytest

from .test_boundaries import within

KERNELS = ("gvisor", "vm")


@pytest.mark.parametrize("rule, words", [
    ("guard rm deny -rf", "guard or a question"),
    ("run perl ask", "guard or a question"),
    ("run any ask", "guard or a question"),
    ("device /dev/kvm", "none of the host's devices"),
    ("socket /run/a.sock", "the host's sockets"),
    ("network direct", "network namespace"),
    ("limit memory 1GiB kill-largest", "memory is gVisor's"),
    ("syscall @debug", "only one tracer"),
    ("syscall @namespaces", "no Landlock"),
    ("isolation vm", "one isolation"),
    ("isolation in-place", "one isolation"),
])
def test_what_cannot_hold_in_gvisor_is_one_error(compiler, rule, words):
    assert compiler("check", compiler.save(rule)).returncode != 2
    (error,) = compiler.errors(f"isolation gvisor\n{rule}")
    assert words in error["message"] and "isolation" in error["message"]


def test_what_the_gate_asks_about_holds_in_gvisor(compiler):
    compiler.bundle("isolation gvisor\nconnect a.test ask\nrequest GET https://b.test/ ask\n"
                    "syscall @debug\ndeny syscall ptrace")


@pytest.mark.parametrize("kernel", KERNELS)
def test_only_in_place_shares_the_network(compiler, kernel):
    (error,) = compiler.errors(f"isolation {kernel} shared-network")
    assert "only `isolation in-place`" in error["message"]


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_words_stay_usable_as_names(compiler, kernel):
    compiler.bundle(f"run {kernel}\nparam {kernel}\nread ${kernel}\nenv {kernel}")


@pytest.mark.parametrize("kernel", KERNELS)
def test_it_is_shown_formatted_and_emitted(compiler, kernel):
    name = compiler.save(f"ISOLATION   {kernel.upper()}\nisolation {kernel}")
    shown = json.loads(compiler("show", name, "--json").stdout)
    assert [item["text"] for item in shown["isolation"]["items"]] == [f"isolation {kernel}"]
    assert "kernel of its own" in compiler("show", name).stdout
    assert compiler("fmt", name).returncode == 0
    assert (compiler.directory / name).read_text().splitlines()[1] == f"isolation {kernel}"
    assert compiler("compile", name, "--emit", "out").returncode == 0
    assert json.loads((compiler.directory / "out/mounts.json").read_text())["own_kernel"] == kernel


@pytest.mark.parametrize("demanded, admitted", [
    ("", ("", "gvisor", "vm")), ("gvisor", ("gvisor", "vm")), ("vm", ("vm",))])
def test_a_boundary_demands_a_kernel(compiler, demanded, admitted):
    def rules(kernel):
        return "use std/base; " + f"isolation {kernel}" * bool(kernel)

    for kernel in ("", *KERNELS):
        result = within(compiler, rules(demanded), rules(kernel))
        assert (result.returncode == 0) == (kernel in admitted), result.stderr
        assert kernel in admitted or f"isolation {demanded}" in result.stdout + result.stderr


def explained(compiler, rules, *question):
    answer = json.loads(compiler("explain", compiler.save(rules), "--json", *question).stdout)
    return answer["verdict"], answer["remedy"], " ".join(answer["notes"])


@pytest.mark.parametrize("kernel", KERNELS)
def test_explain_proposes_no_rule_that_would_not_compile(compiler, kernel):
    device = compiler.directory / "device"
    device.symlink_to("/dev/ptmx" if not os.path.exists("/dev/fuse") else "/dev/fuse")
    assert explained(compiler, "", "device", device)[1].startswith("device ")
    verdict, remedy, notes = explained(compiler, f"isolation {kernel}", "device", device)
    assert (verdict, remedy) == ("deny", None) and "no rule can allow it" in notes
    for call in ("ptrace", "unshare", "clone3", "memfd_create"):
        remedy = explained(compiler, f"isolation {kernel}", "syscall", call)[1]
        assert (remedy is None) == (kernel == "gvisor" and call != "memfd_create")
        compiler.bundle(f"isolation {kernel}\n{remedy or ''}")


def test_explain_says_whose_kernel_takes_a_call(compiler):
    verdict, _, notes = explained(compiler, "isolation gvisor", "syscall", "getpid")
    assert verdict == "allow" and "own kernel" in notes
