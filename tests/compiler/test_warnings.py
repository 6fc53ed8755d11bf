"""Each warning, beside a policy that is nearly the same and has none."""

import json

import pytest

LIMITS = "\nlimit memory 1G\nlimit time 1h\nlimit processes 100"
CASES = [
    ("no-effect", "read /a\nread /a", "read /a\nread /b"),
    ("no-effect", "write /a\nread /a", "write /a\nread /a/b"),
    ("no-effect", "hide /a\nread /a/b", "hide /a\nread /ab"),
    ("no-effect", "limit time 2h", "limit cpu-time 2h"),
    ("no-effect", "deny connect *.a.test\nconnect b.a.test",
     "deny connect *.a.test\nconnect a.test"),
    ("no-effect", "guard rm deny -rf", "run rm\nguard rm deny -rf"),
    ("no-effect", "request * https://a.test/*\nrequest GET https://a.test/a",
     "request * https://a.test/*\nrequest GET https://a.test/a total 5"),
    ("no-effect", "request GET https://a.test/a*\nrequest GET https://a.test/a/*",
     "request GET https://a.test/a*\nrequest * https://a.test/a/*"),
    ("no-effect", "deny connect a.test\nrequest GET https://a.test/",
     "deny connect b.test\nrequest GET https://a.test/"),
    ("no-effect", "connect a.test\nsecret K for b.test", "connect a.test\nsecret K for a.test"),
    ("no-effect", "connect a.test http\nsecret K for a.test",
     "connect a.test tcp\nsecret K for a.test"),
    ("unknown-method", "request PSOT https://a.test/", "request post https://a.test/"),
    ("futile-syscall", "syscall @namespaces, @mount", "syscall @namespaces\ndeny syscall @mount"),
    ("futile-syscall", "syscall swapon", "syscall bpf"),
    ("bare-command", "run rm\nguard rm deny *", "run rm\nguard rm ask *"),
    ("unused-param", "param w", "param w\nread $w"),
    ("write-and-run", "write /a\nrun /a/bin", "write /a\nprotect /a/bin\nrun /a/bin"),
    ("write-and-run", "run /a\nwrite /a/b", "run /a\nwrite /b"),
    ("write-and-run", "use std/base\nrun any", "read /usr\nrun any"),
    ("deny-run-undone", 'write /a because "b"\nrun any\ndeny run cc', "run any\ndeny run cc"),
    ("writable-search-path", "write /a\npath /a/bin", "read /a\npath /a/bin"),
    ("write-single-file", "write ~/.bashrc", "write ~/.config, ~/src, /a.d"),
    ("link-local-range", "connect 0.0.0.0/0", "connect 0.0.0.0/0\ndeny connect 169.254.0.0/16"),
    ("shared-suffix", "connect *.github.io", "connect *.good.test"),
    ("shared-suffix", "connect *.amazonaws.com", "connect *.mine.s3.amazonaws.com"),
    ("shared-suffix", "connect *.a.compute.amazonaws.com", "connect *.b.a.compute.amazonaws.com"),
    ("literal-name", "connect any", "connect any.test"),
    ("literal-name", "connect ALL:80", "connect db:80"),
    ("literal-name", "connect a.test\ndeny connect any", "connect a.test\ndeny connect b.test"),
    ("literal-name", "connect a.test:8443, tls", "connect a.test:8443 tls"),
    ("literal-name", "request GET https://any/*", "request GET https://a.test/any"),
    ("literal-name", "env all", "env LC_ALL"),
    ("no-effect", "network stand-ins 11.0.0.0/8", "connect a.test\nnetwork stand-ins 11.0.0.0/8"),
]


@pytest.mark.parametrize("warning, risky, neighbour", CASES)
def test_warning(compiler, warning, risky, neighbour):
    assert [found["id"] for found in compiler.findings(risky + LIMITS, 0)] == [warning]
    assert compiler.findings(risky + ' because "it is meant"' + LIMITS, 0) == []
    assert compiler.findings(neighbour + LIMITS, 0) == []


def test_the_standard_library_alone_gives_no_warning(compiler):
    modules = compiler.errors("use std/no-such-module")[0]["hint"].removeprefix("there are ")
    for module in modules.split(", "):
        recipe = ""
        if module.startswith(("std/git-", "std/checkout")):
            recipe = "\nparam workspace\nwrite $workspace"
        elif module in ("std/host-run-files", "std/venv"):
            recipe = '\nparam workspace\nwrite $workspace because "it is no checkout"'
        assert compiler.findings(f"use std/base, {module}{recipe}" + LIMITS, 0) == []


def test_missing_limits_fail_only_a_strict_check(compiler):
    assert [found["id"] for found in compiler.findings("run a", 0)] == ["missing-limit"] * 3
    assert compiler("check", "--strict", "p.ambit").returncode == 1
    assert compiler("check", "--strict", compiler.save(b'ambit 1 because "b"')).returncode == 0


def test_sarif(compiler):
    result = compiler("check", "--sarif", compiler.save("param w" + LIMITS, "a b.ambit"))
    (run,) = json.loads(result.stdout)["runs"]
    (found,) = run["results"]
    assert found["ruleId"] == run["tool"]["driver"]["rules"][0]["id"] == "unused-param"
    assert found["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b.ambit"},
        "region": {"startLine": 2, "startColumn": 7, "endColumn": 8}}
