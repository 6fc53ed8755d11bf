"""The numbers that bundles store, and the reader's refusal of all that it does not know."""

import hashlib
import json
import struct

import pytest

from .conftest import ROOT

RULES = """read /a
guard ls deny -R
connect a.test
request GET https://r.test/*
env A
syscall @debug
limit memory 1GiB
require ebpf"""

KIND = "it has a kind of rule unknown to this release"
FLAG = "it has a flag unknown to this release"
BOUNDS = "a record is out of bounds"


def offset_of(bundle, section):
    before = (len(data) + 7 & ~7 for other, data in bundle.sections.items() if other < section)
    return 56 + 8 * len(bundle.sections) + sum(before)


def show_with(compiler, bundle, offset, patch):
    """Shows the bundle with other bytes at `offset`, and a checksum that fits them."""
    data = bytearray(bundle.data)
    data[offset:offset + len(patch)] = patch
    data[8:40] = hashlib.blake2b(data[40:], digest_size=32).digest()
    return compiler("show", compiler.save(bytes(data), "changed.ambc"))


# The section, the index of a 32-bit field in its first record, a known value, and an unknown one.
@pytest.mark.parametrize("section, field, known, unknown, message", [
    (3, 1, 3, 31, KIND), (5, 2, 10, 31, KIND), (5, 2, 10, 32, KIND), (7, 3, 2, 31, KIND),
    (5, 2, 10, 11, KIND), (5, 2, 10, 16, KIND),  # only the baseline has these
    (8, 2, 1, 31, KIND), (12, 3, 1, 31, KIND), (15, 3, 16, 31, KIND), (16, 3, 2, 31, KIND),
    (16, 5, 0, 31, KIND), (22, 1, 1, 2, KIND), (29, 1, 1, 31, KIND),
    (5, 3, 1, 4, FLAG), (5, 3, 2, 1 << 31, FLAG), (8, 3, 8, 1, FLAG), (8, 3, 8, 1 << 31, FLAG),
    (8, 4, 8, 32, FLAG), (13, 2, 4, 1, FLAG), (14, 4, 2, 1, FLAG), (15, 4, 1, 1 << 31, FLAG),
    (15, 5, 1 << 16, 1 << 31, FLAG), (16, 4, 8, 1 << 31, FLAG),
    (10, 5, 0, 1, FLAG),  # reserved
    (14, 5, 0, (1 << 32) - 1, BOUNDS),  # a grace
    (5, 0, 0, 1 << 20, BOUNDS), (5, 1, 1, 1 << 20, BOUNDS), (8, 5, 128, 129, BOUNDS),
    (8, 11, 65535, 65536, BOUNDS), (10, 4, 65535, 65536, BOUNDS),
])
def test_a_field_takes_only_known_values(compiler, section, field, known, unknown, message):
    bundle = compiler.bundle(RULES)
    offset = offset_of(bundle, section) + 4 * field
    assert show_with(compiler, bundle, offset, struct.pack("<I", known)).returncode == 0
    refused = show_with(compiler, bundle, offset, struct.pack("<I", unknown))
    assert refused.returncode == 2 and message in refused.stderr


@pytest.mark.parametrize("section", [0, 1000])
def test_an_unknown_section_is_refused(compiler, section):
    bundle = compiler.bundle(RULES)
    entry = 56 + 8 * (len(bundle.sections) - 1 if section else 0)
    refused = show_with(compiler, bundle, entry, struct.pack("<I", section))
    assert refused.returncode == 2 and "it has a section unknown to this release" in refused.stderr


def test_padding_is_zero(compiler):
    bundle = compiler.bundle(RULES)
    padding = offset_of(bundle, 13) + 12
    assert show_with(compiler, bundle, padding, b"\0").returncode == 0
    assert "not padded with zeros" in show_with(compiler, bundle, padding, b"\1").stderr


def test_each_path_rule_keeps_its_number(compiler):
    words = ["read", "write", "draft", "scratch", "protect", "hide", "device", "socket", "run",
             "deny run", "load"]
    bundle = compiler.bundle("\n".join(f"{word} /{number}" for number, word in enumerate(words)))
    assert {path: kind for path, kind, *_ in bundle.table("paths")} == {
        f"/{number}": number for number in range(len(words))}


def compiled_by(compiler, path):
    document = json.loads(compiler("show", "--json", path).stdout)
    return [item["text"] for item in document["compiler"]["items"]]


def test_a_bundle_names_its_compiler(compiler):
    version = compiler("--version").stdout.strip()
    bundle = compiler.bundle("")
    assert bundle.text(struct.unpack_from("<I", bundle.sections[2], 8)[0]) == version
    assert compiled_by(compiler, "p.ambc") == [version]
    assert f"\nCompiled by   {version}\n" in compiler("show", "p.ambc").stdout


def test_a_bundle_of_the_first_release_names_none(compiler):
    stored = ROOT / "tests/compat/v1/job.x86_64.ambc"
    assert compiled_by(compiler, stored) == []
    assert "\nCompiled by   not recorded\n" in compiler("show", stored).stdout
