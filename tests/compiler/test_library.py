"""What holds for every toolchain module and ready policy, without running anything."""

import subprocess

import pytest

from harness import BUILD, REPOSITORY

POLICIES = REPOSITORY / "policies"
READY = sorted(POLICIES.glob("*.ambit"))
TOOLCHAINS = ["c", "chromium", "go", "java", "node", "python", "redis", "rust"]


def assert_accepts(*arguments):
    result = subprocess.run([BUILD / "ambit", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("policy", READY, ids=lambda path: path.stem)
def test_a_ready_policy_is_clean_and_meets_its_expectations(policy):
    assert_accepts("check", "--strict", policy)
    assert_accepts("fmt", "--check", policy)
    assert_accepts("test", policy)


@pytest.mark.parametrize("name", TOOLCHAINS)
def test_a_toolchain_only_shows_and_runs_files_of_the_system(name):
    lines = (POLICIES / f"std/{name}.ambit").read_text().splitlines()
    rules = [line.split() for line in lines[1:] if line and not line.startswith("#")]
    assert {words[0] for words in rules} <= {"read", "run", "load"}
    for word in (word for words in rules for word in words[1:]):
        assert word.startswith(("/usr/", "/etc/")) or (word[0].isalpha() and word != "any")


def test_all_modules_for_tools_fit_in_one_policy_without_a_warning(compiler):
    others = ["autotools", "nvm", "postgresql", "rustup", "ssh", "tools", "venv"]
    rules = [f"use std/{name}" for name in ["base", *TOOLCHAINS, *others]]
    rules += ["param workspace", "read $workspace"]
    rules += ["limit memory 1GiB", "limit processes 9", "limit time 1h"]
    assert compiler.findings("\n".join(rules), 0) == []
