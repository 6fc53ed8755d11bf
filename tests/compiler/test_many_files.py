"""`check`, `test` and `fmt` on many files, and `check` on modules."""

import json

import pytest

from .conftest import ROOT

LIMITS = "limit memory 1GiB\nlimit processes 9\nlimit time 1h\n"
HOUSE = "protect $w/.git\nguard git deny push\nexpect deny write $w/.git/config"
TEAM = LIMITS + 'use "house.ambit"\nparam w\nwrite $w\nrun git\n'


@pytest.fixture
def teams(compiler):
    return [compiler.save(TEAM, "a.ambit"), compiler.save(HOUSE, "house.ambit"),
            compiler.save(LIMITS + "expect deny read /etc/shadow", "b.ambit")]


def found(compiler, status, *words):
    result = compiler("check", "--strict", "--json", *words)
    report = json.loads(result.stdout)
    assert result.returncode == status, report
    assert report["errors"] + report["warnings"] == len(report["diagnostics"])
    return [(item["file"], item["id"]) for item in report["diagnostics"]]


def test_check_gives_one_report_and_the_worst_status(compiler, teams):
    assert found(compiler, 0, *teams) == []
    loose = compiler.save(LIMITS + "param unused", "loose.ambit")
    assert found(compiler, 1, loose, *teams) == [(loose, "unused-param")]
    assert found(compiler, 2, "missing", loose) == [("missing", "invalid-policy"),
                                                    (loose, "unused-param")]
    sarif = json.loads(compiler("check", "--sarif", "missing", loose).stdout)
    assert [len(run["results"]) for run in sarif["runs"]] == [2]


def test_a_fault_in_a_shared_file_is_reported_once(compiler, teams):
    compiler.save(HOUSE + "\nread relative", "house.ambit")
    assert found(compiler, 2, *teams, compiler.save(TEAM, "c.ambit")) == [
        ("house.ambit", "invalid-policy")]


def test_a_module_may_lean_on_its_user_and_a_policy_may_not(compiler):
    module = compiler.save(HOUSE + '\nsetenv A "${x}/y"\nparam spare', "my rules/house.ambit")
    assert found(compiler, 0, "--module", module) == []
    assert (module, "invalid-policy") in found(compiler, 2, module)


@pytest.mark.parametrize("rules, status, kind", [
    ("raed $w", 2, "invalid-policy"),
    ("read $HOME/a", 2, "invalid-policy"),
    ('use "missing.ambit"', 2, "invalid-policy"),
    ("write $w\nrun $w", 1, "write-and-run"),
    ("read $w\nread $w", 1, "no-effect"),
])
def test_a_modules_own_faults_are_found(compiler, rules, status, kind):
    assert found(compiler, status, "--module", compiler.save(rules)) == [("p.ambit", kind)]


def test_every_standard_module_passes(compiler):
    modules = sorted((ROOT / "policies/std").glob("*.ambit"))
    assert found(compiler, 0, *(f"std/{path.stem}" for path in modules)) == []
    assert compiler("check", "--module", *modules).returncode == 0
    assert "`std/git`" in compiler("check", "std/gti").stderr


def test_files_that_use_each_other_are_an_error(compiler):
    loop = [compiler.save(f'use "{other}"', name) for name, other in ("ab", "ba")]
    assert compiler("check", *loop).returncode == compiler("test", *loop).returncode == 2


def test_test_covers_each_policy(compiler, teams):
    result = compiler("test", *teams, "--set", "w=/srv/job")
    assert result.returncode == 0 and result.stdout.endswith("2 passed, 0 failed\n")
    wrong = compiler.save("expect allow read /etc/shadow", "wrong.ambit")
    result = compiler("test", wrong, *teams, "--json")
    assert result.returncode == 1
    assert [(item["tested"], item["file"], item["holds"])
            for item in json.loads(result.stdout)["expectations"]] == [
        (wrong, wrong, False), ("a.ambit", "house.ambit", True), ("b.ambit", "b.ambit", True)]
    assert "no parameter called v" in compiler("test", *teams, "--set", "v=/a").stderr
    assert compiler("test", *teams, "missing").returncode == 2


def test_fmt_names_each_file_that_would_change(compiler, teams):
    assert compiler("fmt", *teams).returncode == 0
    untidy = [compiler.save("READ   /a", name) for name in ("x.ambit", "y.ambit")]
    result = compiler("fmt", "--check", untidy[0], *teams, untidy[1])
    assert result.returncode == 1
    assert [line.split(":")[0] for line in result.stdout.splitlines()] == untidy
