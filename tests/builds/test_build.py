"""What depends most on the C library and on the other libraries that a build was made with."""

import os
import shutil
from pathlib import Path

import pytest

from compiler.bundle import Bundle
from harness import REPOSITORY
from harness.checks import assert_ends, assert_prints

# These hold what the build's own clang made of the eBPF programs.
EBPF_SECTIONS = (24, 25)


def sections(path):
    return {number: data for number, data in Bundle(path.read_bytes()).sections.items()
            if number not in EBPF_SECTIONS}


@pytest.mark.modes("root", "rootless")
@pytest.mark.parametrize("rules", ["use std/base", "isolation in-place\nuse std/in-place"],
                         ids=["contained", "in-place"])
def test_a_lone_core_runs_the_services_that_it_carries(ambit, rules):
    lone = shutil.copy(ambit.programs / "ambit-run", ambit.directory(ambit.outside / "lone"))
    note, secret = (ambit.file(ambit.outside / name, name) for name in ("note", "secret"))
    bundle = ambit.compile(f"{rules}\nrun cat\nread {note}")
    assert_prints(ambit.launch(lone, bundle, "--", "cat", note).finish(), "note")
    assert_ends(ambit.launch(lone, bundle, "--", "cat", secret).finish(), 1, str(secret))


@pytest.mark.modes("root")
@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_the_compiler_makes_the_same_bundles_as_the_ordinary_build(ambit, arch):
    expected = sorted(Path(os.environ["AMBIT_TEST_BUNDLES"]).glob(f"*.{arch}"))
    assert expected
    for bundle in expected:
        (policy,) = [*REPOSITORY.glob(f"policies/{bundle.stem}.ambit"),
                     *REPOSITORY.glob(f"tests/builds/{bundle.stem}.ambit")]
        made = ambit.outside / bundle.name
        command = ["compile", policy.relative_to(REPOSITORY), "--arch", arch, "-o", made]
        assert ambit.spawn(ambit.programs / "ambit", *command,
                           cwd=REPOSITORY).finish().returncode == 0
        assert sections(made) == sections(bundle), bundle.name
