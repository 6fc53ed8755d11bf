"""libambit, used from C. Each test sets the stage for a scenario of calls.c or owners.c."""

import json
import os
import random
import re
import shutil
import subprocess
import time

import pytest

from harness import BUILD, REPOSITORY, images
from harness.checks import PYTHON, SHELL, WORKSPACE, assert_ends
from harness.stores import StoredImage
from harness.waiting import wait_until

from ..audit.conftest import log  # noqa: F401
from ..hold.support import Held

pytestmark = pytest.mark.modes("root", "rootless")


def start(ambit, name, policy, *options, **keywords):
    """`policy` is rules, or a file."""
    program = ambit.machine.directory / "scenarios"
    if not program.exists():
        shutil.copyfile(BUILD / "tests/e2e/libambit/scenarios", program)
        program.chmod(0o755)
    bundle = ambit.compile(policy) if isinstance(policy, str) else policy
    return ambit.launch(program, name, ambit.programs, bundle, *ambit.cgroup.run_options(),
                        *ambit.isolation_options, *options, **keywords)


def assert_passes(process):
    result = process.finish()
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def play(ambit, *arguments, **keywords):
    assert_passes(start(ambit, *arguments, **keywords))
    assert ambit.cgroup.processes() == set() and ambit.cgroup.children() == []


def look(process, action):
    assert process.read_line() == "look"
    action()
    process.stdin.write("\n")
    process.stdin.flush()


@pytest.mark.parametrize("name", ["streams", "background", "threads", "few_descriptors", "forks",
                                  "unusual_process"])
def test_a_scenario_that_needs_no_stage(ambit, name):
    play(ambit, name, SHELL)


@pytest.mark.modes("sudo")
def test_a_program_that_sudo_started_is_root(ambit):
    """It cannot be the invoking user, who could then choose when the clocks start."""
    play(ambit, "streams", SHELL)
    result = ambit.launch(ambit.programs / "ambit-run", ambit.compile(SHELL), "--hold=owned",
                          "--owner=3 3 3 3 1").finish()
    assert_ends(result, 125, "never through sudo")


def test_a_policy_is_compiled_and_output_is_counted(ambit):
    play(ambit, "streams", ambit.policy(SHELL + "limit output 10MiB"))


@pytest.mark.needs("busybox")
def test_on_an_image(ambit):
    image = StoredImage(ambit, images.busybox())
    play(ambit, "streams", image.rule + "use std/base\nrun any", *image.options)


@pytest.mark.modes("rootless")
@pytest.mark.isolation("gvisor")
@pytest.mark.needs("runsc")
def test_under_gvisor(ambit):
    play(ambit, "streams", SHELL)


@pytest.mark.modes("root")
@pytest.mark.isolation("vm")
@pytest.mark.needs("x86_64", "qemu-system-x86_64")
def test_the_boot_of_a_guest_is_not_charged_to_its_user(ambit, delegated):
    """An emulated boot takes longer than the limit."""
    play(ambit, "cpu_time", SHELL + "limit cpu-time 2s")


def test_a_kill_ends_one_call_with_its_descendants(ambit):
    play(ambit, "killing", SHELL + PYTHON)


def test_a_refusal_carries_the_rule_that_would_allow_it(ambit):
    play(ambit, "refusals", SHELL + "run curl\nconnect old.test\nguard rm deny -r", "--quiet")


def test_all_calls_draw_on_one_limit_of_output(ambit):
    play(ambit, "output_limit", SHELL + "limit output 100KiB")


def test_a_call_that_runs_out_of_memory_leaves_the_sandbox(ambit, delegated):
    play(ambit, "kill_largest", SHELL + "limit memory 32MiB kill-largest")


def test_bad_input(ambit):
    os.mkfifo(ambit.workspace / "fifo", 0o644)
    play(ambit, "bad_input", SHELL)


def test_attaching_to_a_holder(ambit):
    held = Held(ambit, SHELL).ready()
    assert_passes(start(ambit, "attached", held.socket))
    assert held.run("cat", "/tmp/file").stdout == "joined\n"


@pytest.mark.parametrize("rules", [SHELL + "limit processes 64", "use std/in-place, std/shell"],
                         ids=["namespaces", "in-place"])
@pytest.mark.parametrize("name", ["killed", "executes"])
def test_a_sandbox_ends_with_its_owner(ambit, delegated, name, rules):
    """What is left is the killed owner's child, or the program that the owner has become."""
    owner = start(ambit, name, rules)
    assert owner.read_line() == "look"
    if name == "killed":
        assert len(ambit.cgroup.processes()) > 2
        owner.kill()
    wait_until(lambda: len(ambit.cgroup.processes()) == 1, "the sandboxes have ended")
    assert ambit.cgroup.children() == []


def test_owners_that_are_killed_at_any_moment_leave_nothing(ambit, delegated):
    moments = random.Random(1)
    for _ in range(15):
        owner = start(ambit, "churns", SHELL + WORKSPACE + "limit processes 64")
        assert owner.read_line() == "look"
        time.sleep(moments.uniform(0, 0.03))
        owner.kill()
        assert owner.finish().stderr == ""
    wait_until(lambda: not ambit.cgroup.processes(), "the sandboxes have ended")
    assert ambit.cgroup.children() == []


def test_a_launch_that_is_given_up_leaves_nothing(ambit, delegated):
    play(ambit, "gives_up", SHELL + "limit processes 64")


def test_the_clocks_and_the_labels_start_at_the_hand_out(ambit, log):  # noqa: F811
    play(ambit, "warm_clocks", SHELL + "limit time 1s grace 500ms", *log.options, "--label=pool=p")
    first, *later = log.records()
    assert [each["event"] for each in (first, *later)] == [
        "start", "handed_out", "limit", "limit", "exit"]
    assert first["labels"] == {"pool": "p"} and later[0]["waited_ms"] >= 1200
    assert all(each["labels"] == {"pool": "p", "tenant": '"a"\\x0a'} for each in later)
    assert log.is_intact() and "tenant" in log.read().stdout
    assert "handed_out" in log.read("--event", "handed_out").stdout


def test_cpu_time_is_limited_after_the_hand_out(ambit, delegated):
    play(ambit, "cpu_time", SHELL + "limit cpu-time 200ms")


@pytest.mark.parametrize("rule", ["read {}/*.key", "read {0}\nhide {0}/**/*.key"])
def test_a_warm_sandbox_whose_matches_have_changed_is_not_handed_out(ambit, rule):
    ambit.file(ambit.outside / "old.key")
    owner = start(ambit, "wildcards", SHELL + rule.format(ambit.outside))
    look(owner, lambda: ambit.file(ambit.outside / "other"))
    look(owner, lambda: ambit.file(ambit.outside / "new.key"))
    assert_passes(owner)


def test_only_root_gives_each_sandbox_a_user(ambit):
    play(ambit, "own_users", SHELL + WORKSPACE)
    assert ambit.mode != "root" or (ambit.workspace / "file").stat().st_uid == 0


def test_questions_reach_the_owner(ambit, log):  # noqa: F811
    play(ambit, "questions", SHELL + "guard echo ask delicate", *log.options)
    assert [(each["answer"], each["by"]) for each in log.records("answer")] == [
        ("no", "owner"), ("once", "owner"), ("run", "owner")]


def test_a_revoked_bundle_takes_no_more_calls(ambit):
    revoked = ambit.file(ambit.outside / "revoked")
    shown = ambit.spawn(ambit.programs / "ambit", "show", ambit.compile(SHELL), "--json").finish()
    checksum = json.loads(shown.stdout)["checksum"]
    owner = start(ambit, "revoked", SHELL, "--revoked", revoked)
    look(owner, lambda: revoked.write_text(checksum + "\n"))
    assert_passes(owner)


def symbols(*arguments):
    listing = subprocess.check_output(["nm", "--format=just-symbols", *arguments], text=True)
    return {name.partition("@")[0] for name in listing.split() if not name.endswith(":")}


def test_the_library_exports_what_it_documents_and_cannot_print_or_exit():
    declared = set(re.findall(r"\b(ambit_\w+)\(", (REPOSITORY / "sdk/c/ambit.h").read_text()))
    page = (REPOSITORY / "docs/man/libambit.3").read_text().partition(".Sh DESCRIPTION")[0]
    assert declared == set(re.findall(r"^\.Fn (\w+)", page, re.MULTILINE))
    assert declared == symbols("--dynamic", "--defined-only", BUILD / "libambit.so.0")
    assert declared == symbols("--extern-only", "--defined-only", BUILD / "libambit.a")
    needed = symbols("--dynamic", "--undefined-only", BUILD / "libambit.so.0")
    assert "posix_spawnp" in needed
    forbidden = r"_*(exit|abort|v?[fd]?printf|f?puts|perror|signal|sigaction|pthread_create)(_chk)?"
    assert [name for name in needed if re.fullmatch(forbidden, name)] == []
