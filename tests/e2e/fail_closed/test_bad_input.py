"""A bad policy, bundle or command line starts nothing."""

import platform
import random

import pytest

from harness.checks import SHELL, assert_ends, assert_prints, assert_refuses_to_start


@pytest.mark.parametrize("text, words", [
    ("ambit 1\nuse std/base, std/shell\nwirte /tmp\n", ["job.ambit:3:1: error", "write"]),
    ("", ["job.ambit:1:1: error", "ambit 1"]),
    (None, ["job.ambit", "no such file"]),
], ids=["misspelt", "empty", "missing"])
def test_a_bad_policy_starts_nothing(ambit, text, words):
    if text is not None:
        ambit.file(ambit.workspace / "job.ambit", text)
    command = [ambit.programs / "ambit", "run", "job.ambit", "--", "echo", "started"]
    result = ambit.launch(*command).finish()
    assert result.stdout == ""
    assert_ends(result, 125, *words)


DAMAGE = {
    "empty": lambda data: b"",
    "header-only": lambda data: data[:16],
    "half": lambda data: data[:len(data) // 2],
    "last-byte-lost": lambda data: data[:-1],
    "byte-added": lambda data: data + b"\0",
    "path-edited": lambda data: data.replace(b"/usr", b"/var"),
    "line-ends-converted": lambda data: data.replace(b"\n", b"\r\n"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_bundle_is_refused(ambit, damage):
    intact = ambit.compile(SHELL).read_bytes()
    bundle = ambit.file(ambit.outside / "job.ambc", DAMAGE[damage](intact))
    assert_refuses_to_start(ambit, bundle, "job.ambc", "bundle")


@pytest.mark.modes("root")
def test_any_flipped_bit_is_noticed(ambit):
    intact = ambit.compile(SHELL).read_bytes()
    bundle = ambit.file(ambit.outside / "job.ambc", intact)
    assert_prints(ambit.run(bundle, "echo", "started"), "started\n")
    for place in [*range(0, 64, 4), *random.Random(1).sample(range(len(intact)), 16)]:
        bundle.write_bytes(intact[:place] + bytes([intact[place] ^ 1]) + intact[place + 1:])
        assert_refuses_to_start(ambit, bundle, "bundle")


def test_a_policy_in_place_of_a_bundle_gets_the_remedy(ambit):
    assert_refuses_to_start(ambit, ambit.policy(SHELL), "ambit compile")


@pytest.mark.parametrize("name", ["missing", ".", "/dev/zero"])
def test_what_is_no_file_is_refused(ambit, name):
    assert_refuses_to_start(ambit, ambit.outside / name, ambit.outside / name)


def test_a_bundle_for_another_architecture_is_refused(ambit):
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    bundle = ambit.outside / "job.ambc"
    command = [ambit.programs / "ambit", "compile", ambit.policy(SHELL), "--arch", other]
    assert ambit.spawn(*command, "-o", bundle).finish().returncode == 0
    assert_refuses_to_start(ambit, bundle, other)


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("words", ["", "{}", "{} --", "--no-such-option {} -- echo", "--set"])
def test_bad_usage_gives_125(ambit, words):
    arguments = words.format(ambit.compile(SHELL)).split()
    result = ambit.launch(ambit.programs / "ambit-run", *arguments).finish()
    assert result.stdout == ""
    assert_ends(result, 125, "ambit-run")
