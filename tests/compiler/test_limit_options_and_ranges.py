"""`kill-largest`, `grace` and ranges of `listen` ports, in the language and the review tools."""

import pytest


def shown(compiler, rules):
    return compiler("show", compiler.save(rules)).stdout


def diff(compiler, old, new):
    return compiler("diff", compiler.save(old, "old.ambit"), compiler.save(new, "new.ambit"))


@pytest.mark.parametrize("rules, words", [
    ("limit time 1h kill-largest", "only `limit memory`"),
    ("limit cpu-time 1h grace 1s", "only `limit time`"),
    ("limit time 1min grace 60s", "shorter than the limit"),
    ("limit time 9d grace 2d", "at most 1d"),
    ("limit time 1h grace 5", "unit"),
    ("listen 3001-3000", "empty"),
    ("listen 3000-", "not a port"),
    ("listen 1-4096, 5000-5001", "at most 4096"),
    ("listen 3000-3010\nconnect localhost:3005", "both in and out"),
    ("listen 3000-3010\nisolation in-place", "needs the gate"),
])
def test_what_cannot_hold_is_one_error(compiler, rules, words):
    (error,) = compiler.errors(rules)
    assert words in error["message"]


@pytest.mark.parametrize("one, other, result", [
    ("memory 1GiB kill-largest", "memory 2GiB", "memory 1GiB kill-largest"),
    ("memory 2GiB kill-largest", "memory 1GiB", "memory 1GiB\n"),
    ("memory 1GiB kill-largest", "memory 1GiB", "memory 1GiB kill-largest"),
    ("time 1h grace 1min", "time 1h grace 2min", "time 1h grace 2min"),
])
def test_the_tightest_limit_brings_its_options_in_any_order(compiler, one, other, result):
    for first, second in ((one, other), (other, one)):
        assert result in shown(compiler, f"limit {first}\nlimit {second}")


def test_the_keywords_stay_usable_as_names(compiler):
    assert "grace, kill-largest" in shown(compiler, "run grace, kill-largest")


def test_diff_notes_the_options_and_finds_nothing_wider(compiler):
    result = diff(compiler, "limit memory 1GiB\nlimit time 1h",
                  "limit memory 1GiB kill-largest\nlimit time 1h grace 1min")
    assert result.returncode == 0 and result.stdout.count("what happens at the limit") == 2


def test_a_range_is_reviewed_as_one_rule(compiler):
    rules = "listen 3000-3010, 3005\nexpect allow listen 3010\nexpect deny listen 3011"
    assert shown(compiler, rules).partition("\nSends")[0].count("3000-3010") == 1
    assert compiler("test", compiler.save(rules)).returncode == 0
    (idle,) = (each for each in compiler.findings(rules, 0) if each["id"] == "no-effect")
    assert idle["column"] == len("listen 3000-3010, ") + 1
    wider = diff(compiler, "listen 3000-3005", "listen 3000-3010")
    assert wider.returncode == 1 and "listen 3006" in wider.stdout and "3007" not in wider.stdout
    assert diff(compiler, "listen 3000-3010", "listen 3000, 3002-3004").returncode == 0


def test_an_export_says_which_options_it_loses(compiler):
    name = compiler.save("run true\nlimit memory 1GiB kill-largest\nlimit time 1h grace 1min")
    words = ["--image", "i", "--accept-loss", "all", "--", "true"]
    pod = compiler("export", name, "--to", "kubernetes", *words).stderr
    assert "narrower [memory]" in pod and "narrower [time]" in pod
    assert "[memory]" not in compiler("export", name, "--to", "docker", "-o", "out", *words).stderr
