"""`ambit show` lists all that a policy allows, and `ambit init` writes a sound one."""

import json
import re
import os
from pathlib import Path

import pytest

READY = sorted((Path(__file__).parents[2] / "policies").glob("*.ambit"))
RULES = """use std/base
param w under /srv default cwd
write $w
run $w/bin, zsh optional
scratch /tmp size 1MiB
socket /run/engine.sock because "builds images"
syscall @debug
deny syscall mlock
connect api.example.com upload 1MiB
deny connect 192.0.2.0/24
guard zsh deny -i
limit time 1h
limit time 5min"""


def topics(compiler, rules):
    document = json.loads(compiler("show", "--json", compiler.save(rules)).stdout)
    return {name: [item["text"] for item in topic["items"]] for name, topic in document.items()}


def test_the_effective_policy_has_the_library_and_the_baseline(compiler):
    found = topics(compiler, RULES)
    assert found["own-code"] == ["$w/bin"]
    assert found["connects"] == ["api.example.com:443 upload 1MiB"]
    assert found["denies"] == ["connect 192.0.2.0/24", "syscall mlock"]
    assert found["limits"] == ["time 5min"]
    assert "/tmp size 1MiB" in found["scratch"] and "/usr" in found["reads"]
    assert {"own /proc", "/dev/null", "own loopback"} <= set(found["baseline"])
    assert "own limits in /sys" in found["baseline"]
    assert "@files" in found["default-syscalls"] and "@debug" not in found["default-syscalls"]
    assert found["syscalls"] == ["@debug"] and found["boundary"] == []


def test_what_a_setting_implies_is_shown(compiler):
    found = topics(compiler, "run any\nscratch /tmp\nread /usr\nnetwork direct")
    assert (found["own-code"], found["isolation"]) == (["/tmp"], ["network direct"])
    assert "@memfd" in found["default-syscalls"] and "own loopback" not in found["baseline"]
    text = compiler("show", compiler.save("isolation in-place shared-network")).stdout
    assert "Connects      anywhere" in text


def test_the_riskiest_comes_first_and_the_caveats_are_there(compiler):
    text = compiler("show", compiler.save(RULES)).stdout
    marks = ["Own code", "/run/engine.sock (builds images)", "Writes", "Connects", "Runs",
             "`load` is a code grant", "Reads", "no limit on memory, processes",
             "guards are no boundary", "Baseline"]
    places = [text.index(mark) for mark in marks]
    assert places == sorted(places)


@pytest.mark.parametrize("options", [[], ["--json"], ["--markdown"]])
def test_a_bundle_alone_shows_the_same(compiler, options):
    compiler.bundle(RULES)
    expected = compiler("show", "p.ambit", *options).stdout
    (compiler.directory / "p.ambit").unlink()
    shown = compiler("show", "p.ambc", *options).stdout
    assert re.sub(r'  "checksum": .*\n', "", shown) == expected != ""


def test_markdown_keeps_a_policys_text_inside_code_spans(compiler):
    rules = 'write "/a`` <b>" because "`[x](y) @all"'
    text = compiler("show", "--markdown", compiler.save(rules)).stdout
    assert '- **Writes:** ``` "/a`` <b>" ``` because `` `[x](y) @all ``\n' in text


@pytest.mark.parametrize("policy", READY, ids=lambda path: path.stem)
def test_a_ready_policy_fits_one_screen(compiler, policy):
    assert 10 < len(compiler("show", policy).stdout.splitlines()) <= 60


def test_a_terminal_gets_the_number_of_paths_that_a_module_protects(compiler):
    rules = "use std/git-commit\nparam workspace\nwrite $workspace\nprotect $workspace/own"
    listed = topics(compiler, rules)["protects"]
    assert (f"Protects      $workspace/own, {len(listed) - 1} paths of std/git-commit\n"
            in compiler("show", compiler.save(rules)).stdout)


@pytest.mark.parametrize("files, modules", [
    ([], []), (["a.py", ".git"], ["checkout", "python"]), (["package.json"], ["node"]),
    (["Cargo.toml", "go.mod", "pom.xml", "a.c", "Makefile"], ["rust", "go", "c"]),
    (["configure.ac", "a.c"], ["autotools"]),
])
def test_init_writes_a_policy_that_passes_review(compiler, files, modules):
    """The tools here name no registry, so nothing is looked up. Java is not installed."""
    for name in files:
        (compiler.directory / name).touch()
    tools = compiler.directory / "tools"
    tools.mkdir()
    for name in ("python3", "node", "rustc", "go", "cc"):
        (tools / name).touch(0o755)
    assert compiler("init", env=os.environ | {"PATH": str(tools)}).returncode == 0
    lines = (compiler.directory / "agent.ambit").read_text().splitlines()
    used = [line.split()[1] for line in lines if line.startswith("use ")]
    assert used[1:] == [f"std/{name}" for name in modules]
    for words in (["fmt", "--check"], ["check", "--strict"], ["test"]):
        result = compiler(*words, "agent.ambit")
        assert result.returncode == 0, result.stdout + result.stderr


def test_init_replaces_nothing(compiler):
    (compiler.directory / "agent.ambit").write_text("mine")
    (compiler.directory / "link").symlink_to("target")
    for words in ([], ["-o", "link"]):
        result = compiler("init", *words)
        assert result.returncode == 2 and "it exists" in result.stderr
    assert (compiler.directory / "agent.ambit").read_text() == "mine"
    assert not (compiler.directory / "target").exists()
    assert compiler("init", "-o", "other.ambit").returncode == 0


def test_a_file_in_a_folder_called_std_does_not_pass_for_the_library(compiler):
    compiler.save('read /srv because "our own"', "std/more.ambit")
    result = compiler("show", compiler.save('use std/base, "std/more.ambit"'))
    assert "Reads         /srv (our own), " in result.stdout
