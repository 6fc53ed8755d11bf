"""Dynamic loaders, files that programs check the owner of, and why a command does not start."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.checks import BASE, SHELL, WORKSPACE, assert_ends, assert_prints
from harness.namespaces import mount

from ..audit.test_suggestions import SCRIPT, mend

pytestmark = pytest.mark.modes("root", "rootless")
MUSL = Path(f"/lib/ld-musl-{platform.machine()}.so.1")
IN_PLACE = "isolation in-place\nuse std/in-place\n"


def build(ambit, compiler, *flags):
    program = ambit.outside / "hello"
    source = 'int puts(const char *); int main(void) { puts("hello"); }'
    subprocess.run([compiler, "-xc", "-", "-o", program, *flags], input=source, text=True,
                   check=True)
    return program


@pytest.fixture(params=["linked", "directly in /lib"])
def musl_program(ambit, request):
    """Debian links the loader to a directory of its own. Alpine has the file itself in /lib."""
    program = build(ambit, "musl-gcc")
    if request.param != "linked":
        layer, libraries = ambit.directory(ambit.outside / "layer"), MUSL.parent.resolve()
        shutil.copy(MUSL, layer / MUSL.name)
        mount("overlay", libraries, "overlay", options=f"lowerdir={layer}:{libraries}")
    return program


def test_a_musl_program_starts(ambit, musl_program):
    for base in (BASE, IN_PLACE):
        assert_prints(ambit.run(base + f"run {musl_program}", musl_program), "hello\n")
    rules = SHELL + f"run {musl_program}\nguard rm deny -rf"
    assert_prints(ambit.sh(rules, '"$1"', musl_program), "hello\n")


def test_its_loader_starts_nothing_else(ambit, musl_program):
    assert_prints(ambit.run(BASE + f"run {musl_program}", MUSL, musl_program), "hello\n")
    for rule in ("read", "load"):
        result = ambit.run(BASE + f"{rule} {musl_program}", MUSL, musl_program)
        assert result.returncode == 126 and result.stdout == ""
    denied = ambit.run(BASE + f"run {musl_program}\ndeny run {MUSL}", musl_program)
    assert_ends(denied, 126, "loader", "deny run")


def test_another_loader_is_named_with_its_rule(ambit):
    loader = ambit.directory(ambit.outside / "lib") / "loader"
    program = build(ambit, "musl-gcc", f"-Wl,--dynamic-linker={loader}")
    shutil.copy(MUSL, loader)
    for extra in ("", f"read {loader}"):
        assert mend(ambit, BASE + f"run {program}\n{extra}", program)[0] == [f"run {loader}"]
    loader.unlink()
    result = ambit.run(BASE + f"run {program}\nread {loader.parent}", program)
    assert_ends(result, 126, loader, "not on this host")


@pytest.mark.parametrize("rules", ["run true", "run true\nread /usr\nread /lib, /lib64 optional"])
def test_a_policy_without_libraries(ambit, rules):
    assert mend(ambit, rules, "true")[0] == ["use std/base"]


@pytest.mark.parametrize("content, permissions, cause", [
    (SCRIPT.replace("\n", "\r\n"), 0o755, "carriage return"),
    ("\ufeff" + SCRIPT, 0o755, "byte order mark"),
    ("echo ran\n", 0o755, "no #! line"),
    ("#!\n", 0o755, "names no interpreter"),
    ("#!/usr/bin/absent\n", 0o755, "not on this host"),
    ("#!/usr/bin\n", 0o755, "not a file"),
    (b"\x7fELF\2\1\1" + bytes(9) + b"\2\0\x16\0" + bytes(99), 0o755, "another architecture"),
    (SCRIPT, 0o644, "chmod +x"),
    (SCRIPT, 0o010, "workload's user"),
], ids=lambda value: value if isinstance(value, str) and "\n" not in value else "")
def test_the_cause_lies_in_the_file(ambit, content, permissions, cause):
    rules = SHELL + f"run {ambit.outside}"
    script = ambit.file(ambit.outside / "script", content, permissions)
    result = ambit.run(rules, script)
    assert_ends(result, 126, cause)
    assert "the rule `" not in result.stderr
    assert_prints(ambit.run(rules, ambit.file(script, SCRIPT, 0o755)), "ran\n")


def test_the_cause_lies_on_the_way_to_the_file(ambit):
    tools = ambit.directory(ambit.outside / "tools")
    rules = SHELL + f"run {ambit.outside}\n"
    script = ambit.file(tools / "script", SCRIPT, 0o755)
    assert_ends(ambit.run(rules + f"hide {tools}", script), 126, f"hide {tools}")
    os.chown(tools, 1, 1)
    tools.chmod(0o700)
    assert_ends(ambit.run(rules, script), 126, "may not enter")
    mount("tmpfs", tools, "tmpfs", options="mode=755")
    subprocess.run(["mount", "-o", "remount,noexec", tools], check=True)
    assert_ends(ambit.run(rules, ambit.file(script, SCRIPT, 0o755)), 126, "noexec")


def test_a_rule_names_a_file_that_is_not_executable(ambit):
    tool = ambit.file(ambit.outside / "tool", SCRIPT)
    rules = SHELL + f"path {ambit.outside}\nrun tool"
    assert_ends(ambit.run(rules, "tool"), 125, tool, "chmod +x")
    tool.chmod(0o755)
    assert_prints(ambit.run(rules, "tool"), "ran\n")


@pytest.fixture
def drop_in():
    """As on Fedora, the drop-in includes a further file."""
    os.makedirs("/etc/ssh/ssh_config.d", exist_ok=True)
    Path("/etc/ssh/ssh_config").write_text("Include /etc/ssh/ssh_config.d/*.conf\n")
    Path("/etc/ssh/further").write_text("Port 2200\n")
    path = Path("/etc/ssh/ssh_config.d/site.conf")
    path.write_text("User builder\ninclude = further\n")
    return path


@pytest.mark.parametrize("grants", ["run ssh\nread /etc/ssh", "run any\nread /etc"])
def test_ssh_reads_its_drop_ins(ambit, drop_in, grants):
    result = ambit.run(BASE + grants, "ssh", "-G", "host.test")
    assert result.returncode == 0 and {"user builder", "port 2200"} <= {*result.stdout.split("\n")}


def test_the_copies_for_ssh_grant_nothing(ambit, drop_in):
    rules = SHELL + WORKSPACE + "run ssh\nread /etc/ssh\n"
    assert ambit.sh(rules, f"chmod 666 {drop_in} || echo >> {drop_in}").returncode != 0
    assert ambit.run(rules + f"hide {drop_in}", "cat", drop_in).stdout == ""
    assert ambit.run(SHELL + "read /etc/ssh/ssh_config", "cat", drop_in).stdout == ""
    drop_in.chmod(0o666)
    assert_ends(ambit.run(rules, "ssh", "-G", "host.test"), 255, "bad owner or permissions")


def test_each_refusal_to_start_has_a_remedy_that_works(ambit):
    """Each row: the rules, the options, words of the remedy, and then the two after applying it."""
    out, missing = ambit.outside, ambit.outside / "missing"
    (ambit.workspace / "link").symlink_to(ambit.file(out / "target"))
    param = f"param data under {out}\nread $data"
    for rules, options, remedy, mended, mended_options in [
        (f"read {missing}", [], "`optional`", f"read {missing} optional", []),
        (f"write {missing}", [], "`optional`", f"write {missing} optional", []),
        (f"read {out}/*.none", [], "`optional`", f"read {out}/*.none optional", []),
        ("run absent", [], "`optional`", "run absent optional", []),
        ("read /dev/zero", [], "`device`", "device /dev/zero", []),
        (WORKSPACE + "read $workspace/link", [], "name its target",
         WORKSPACE + f"read {out}/target", []),
        (WORKSPACE + "protect $workspace/new", [], "`best-effort`",
         WORKSPACE + "protect $workspace/new best-effort", []),
        (param, [], "--set data=", param, ["--set", f"data={out}"]),
        (param, ["--set", "data=/usr"], "--set data=", param, ["--set", f"data={out}"]),
        ("", ["--approver", out], "path of a program", "", ["--approver", "/usr/bin/true"]),
    ]:
        assert_ends(ambit.run(SHELL + rules, "echo", options=options), 125, remedy)
        assert_prints(ambit.run(SHELL + mended, "echo", options=mended_options), "\n")
    rules = SHELL + f"read {out}\nscratch {missing}"
    assert_ends(ambit.run(rules, "echo"), 125, "create it first")
    ambit.directory(missing)
    assert_prints(ambit.run(rules, "echo"), "\n")
