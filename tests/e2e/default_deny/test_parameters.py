"""`param`, `--set` and the working directory."""

import os

import pytest

from harness.checks import SHELL, WORKSPACE
from harness.checks import assert_outcomes, assert_prints, assert_refuses_to_start

DATA = "param data\nread $data\n"


def setting(name, path):
    return {"options": ["--set", f"{name}={path}"]}


def test_one_bundle_serves_any_value(ambit):
    first, second = (ambit.file(ambit.outside / name / "file") for name in ("a=1", "b 2"))
    for given, other in ((first, second), (second, first)):
        expected = {f"read('{given}')": "ok", f"read('{other}')": "ENOENT"}
        assert_outcomes(ambit, DATA, expected, **setting("data", given.parent))


def test_a_relative_value_starts_at_the_working_directory(ambit):
    file = ambit.file(ambit.home / "data/file", "found")
    assert_prints(ambit.run(SHELL + DATA, "cat", file, **setting("data", "../data/")), "found")


def test_a_default_path_applies_until_it_is_set(ambit):
    ambit.file(ambit.home / "data/default")
    ambit.file(ambit.outside / "given")
    rules = SHELL + 'param data default ~/data\nread $data\nsetenv DATA "$data"'
    assert_prints(ambit.sh(rules, 'ls "$DATA"'), "default\n")
    assert_prints(ambit.sh(rules, 'ls "$DATA"', **setting("data", ambit.outside)), "given\n")


@pytest.mark.parametrize("options, words", [
    ([], ["data", "--set"]),
    (["--set", "data=/usr", "--set", "date=/usr"], ["date"]),
    (["--set", "data"], ["NAME=PATH"]),
    (["--set", "data="], ["data"]),
    (["--set", "data=/no/such/place"], ["/no/such/place"]),
    (["--set", "data=/usr", "--set", "data=/etc"], ["data"]),
], ids=["missing", "unknown", "no-value", "empty", "absent", "twice"])
def test_a_bad_setting_is_refused(ambit, options, words):
    assert_refuses_to_start(ambit, DATA, *words, options=options)


def test_under_bounds_the_resolved_value(ambit):
    jobs = ambit.outside / "jobs"
    file = ambit.file(jobs / "one/file", "found")
    ambit.directory(ambit.outside / "jobs-too")
    (jobs / "link").symlink_to(ambit.workspace)
    rules = f"param data under {jobs}, /usr/share\nread $data"
    assert_prints(ambit.run(SHELL + rules, "cat", file, **setting("data", file.parent)), "found")
    for value in (ambit.outside, f"{jobs}-too", jobs / "link", f"{jobs}/one/../.."):
        assert_refuses_to_start(ambit, rules, "under", **setting("data", value))


@pytest.mark.parametrize("place", ["/", "{}", "{}/.ssh", "{}/.config/tool", "{}/.."])
def test_default_cwd_refuses_places_that_hold_too_much(ambit, place):
    ambit.directory(ambit.home / ".ssh")
    ambit.directory(ambit.home / ".config/tool")
    cwd = place.format(ambit.home)
    assert_refuses_to_start(ambit, WORKSPACE, "working directory", "--set workspace", cwd=cwd)


def test_a_dot_directory_may_be_named_on_purpose(ambit):
    file = ambit.file(ambit.home / ".cache/file", "found")
    result = ambit.run(SHELL + WORKSPACE, "cat", file, **setting("workspace", file.parent))
    assert_prints(result, "found")


@pytest.mark.parametrize("rule", ["write $workspace/out", "read $workspace/out/deeper",
                                  "write $workspace/out optional", "run $workspace/out"])
@pytest.mark.parametrize("relative", [False, True])
def test_a_path_below_a_parameter_never_resolves_outside_it(ambit, rule, relative):
    ambit.directory(ambit.outside / "deeper")
    target = os.path.relpath(ambit.outside, ambit.workspace) if relative else ambit.outside
    (ambit.workspace / "out").symlink_to(target)
    assert_refuses_to_start(ambit, "param workspace default cwd\n" + rule, "link", "out")


def test_a_path_below_a_writable_tree_never_resolves_outside_it(ambit):
    (ambit.workspace / "out").symlink_to(ambit.outside)
    rules = f"write {ambit.workspace}\nread {ambit.workspace}/out"
    assert_refuses_to_start(ambit, rules, "link", "out")


def test_a_link_that_stays_below_its_parameter_is_followed(ambit):
    (ambit.workspace / "out").symlink_to(ambit.directory(ambit.workspace / "real").name)
    rules = "param workspace default cwd\nread $workspace\nwrite $workspace/out"
    assert_outcomes(ambit, rules, {"write('out/new')": "ok", "write('new')": "EROFS"})
    assert os.listdir(ambit.workspace / "real") == ["new"]


def test_the_working_directory_is_kept_where_it_is_visible(ambit):
    below = ambit.directory(ambit.outside / "below")
    assert_prints(ambit.run(SHELL + f"read {ambit.outside}", "pwd", cwd=below), f"{below}\n")


def test_elsewhere_the_working_directory_is_home(ambit):
    ambit.file(ambit.outside / "secret")
    assert_prints(ambit.sh(SHELL, "pwd; ls -A", cwd=ambit.outside), f"{ambit.home}\n")
