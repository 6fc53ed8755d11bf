"""`keep` in the language and in the review tools."""

import json

import pytest

BASE = "use std/base\n"


def keeps(compiler, rules):
    shown = compiler("show", compiler.save(BASE + rules)).stdout
    return shown.split("Keeps", 1)[1].split("Reads")[0]


@pytest.mark.parametrize("rule, is_file", [
    ("~/.claude.json", True), ("~/.npmrc", True), ("~/.bash_history", True),
    ("~/.viminfo file", True), ("~/.env", True), ("~/.java", False), ("~/src", False),
    ("~/.claude", False), ("~", False), ("~/.config", False), ("~/.emacs.d", False),
    ("~/a.db directory", False),
])
def test_the_rule_alone_says_whether_it_is_a_file(compiler, rule, is_file):
    assert (f"{rule.split()[0]} file" in keeps(compiler, f"keep {rule}")) == is_file


@pytest.mark.parametrize("rules, words", [
    ("keep ~/*", "no wildcard"),
    ("keep /", "root cannot be kept"),
    ("keep ~ file", "is a directory"),
    ("keep ~/a file directory", "either"),
    ("keep ~/a file\nkeep ~/a", "both a file and a directory"),
    ("keep ~/a optional", "does not take"),
    ("scratch ~/a file", "does not take"),
    ("keep ~/a\nscratch ~/a", "cannot be both"),
    ("keep ~/a\nwrite ~/a", "cannot be both"),
    ("keep ~/a\nprotect ~/a/hooks", "kept ones"),
    ("keep ~/a\nrun ~/a/bin/*", "by the directory"),
    ("keep ~/a size 1MiB\nrun ~/a/bin", "with a size"),
])
def test_what_cannot_be_enforced_is_an_error(compiler, rules, words):
    (error,) = compiler.errors(BASE + rules)
    assert words in error["message"]


def test_the_keywords_stay_usable_as_names_and_are_formatted(compiler):
    name = compiler.save(BASE + "run keep, file, directory optional\nKEEP   ~/a   FILE")
    assert compiler("fmt", name).returncode == 0
    assert (compiler.directory / name).read_text().split()[-3:] == ["keep", "~/a", "file"]


def test_explain_and_expect(compiler):
    name = compiler.save(BASE + """keep ~/.tool
        expect allow keep ~/.tool/note
        expect deny keep ~/.other
        expect deny read ~/.tool/note
        expect deny write ~/.tool/note""")
    assert compiler("test", name).returncode == 0
    refused = compiler("explain", name, "keep", "~/.other")
    assert refused.returncode == 1 and "keep ~/.other" in refused.stdout


def test_kept_code_gets_a_warning(compiler):
    found = compiler.findings(BASE + "keep ~/.tool\nrun ~/.tool/bin", 0)
    assert {each["id"] for each in found} == {"write-and-run", "missing-limit"}


@pytest.mark.parametrize("narrow, wide", [
    ("", "keep ~/.tool"),
    ("", "keep ~/a.json"),
    ("keep ~/.tool", "keep ~"),
    ("keep ~/.tool size 1MiB", "keep ~/.tool"),
    ("keep ~/.tool size 1MiB", "keep ~/.tool size 2MiB"),
    ("keep ~/a file", "keep ~/a"),
    ("keep ~/.tool", "keep ~/.tool\nrun ~/.tool/bin"),
])
def test_diff_and_within_see_more_kept_as_wider(compiler, narrow, wide):
    old, new = compiler.save(BASE + narrow, "old.ambit"), compiler.save(BASE + wide, "new.ambit")
    assert (compiler("diff", old, new).returncode, compiler("diff", new, old).returncode) == (1, 0)
    assert compiler("compile", new, "--within", old, "-o", "b").returncode != 0
    assert compiler("compile", old, "--within", new, "-o", "b").returncode == 0


@pytest.mark.parametrize("new, status", [
    ("keep ~/a.json directory size 100GiB", 1), ("keep ~/a.json/b size 100GiB", 1),
    ("scratch ~/a.json size 100GiB", 1), ("keep ~/a.json size 1KiB", 0)])
def test_a_kept_file_gives_no_room_to_a_directory(compiler, new, status):
    old = compiler.save(BASE + "keep ~/a.json", "old.ambit")
    assert compiler("diff", old, compiler.save(BASE + new, "new.ambit")).returncode == status


@pytest.mark.parametrize("target", [["oci"], ["docker", "--image=i"], ["kubernetes", "--image=i"]])
def test_an_export_says_that_nothing_is_kept(compiler, target):
    name = compiler.save(BASE + "run true\nkeep /data\nkeep ~/a.json")
    result = compiler("export", name, "--to", *target, "-o", "out", "--accept-loss", "all",
                      "--", "true")
    assert result.returncode == 0, result.stderr
    assert "narrower [keep]" in result.stderr and "`keep ~/a.json`" in result.stderr
    assert "`keep /data`" in result.stderr


def test_a_claim_keeps_a_directory_in_kubernetes(compiler):
    name = compiler.save(BASE + "run true\nkeep /data")
    result = compiler("export", name, "--to", "kubernetes", "--image", "i", "--claim", "/data=mine",
                      "--accept-loss", "all", "--", "true")
    assert result.returncode == 0 and "[keep]" not in result.stderr
    assert "claimName" in result.stdout and "mine" in result.stdout


def test_show_lists_it_as_json(compiler):
    shown = json.loads(compiler("show", "--json", compiler.save("keep ~/a size 1MiB")).stdout)
    assert '"keeps"' in json.dumps(shown) and "~/a size 1MiB" in json.dumps(shown)
