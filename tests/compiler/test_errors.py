"""Bad input gets a located error that names the cause."""

import os

import pytest

IN_PLACE = "isolation in-place\n"


@pytest.mark.parametrize("rules, cause", [
    ("raed /a", "did you mean `read`"), ("read /a optinal", "did you mean `optional`"),
    ("limit memroy 1G", "did you mean `memory`"), ("use std/bsae", "did you mean `std/base`"),
    ("param work\nread $wrok", "did you mean `work`"), ("read $HOME/a", "`~`"),
    ("deny syscall ptarce", "did you mean `ptrace`"), ("syscall @nothing", "@nothing"),
    ("deny read /a", "`hide PATH`"), ("run a b", "commas"), ("read", "ends too early"),
    ("read /a,", "nothing follows"), ("hide /a optional", "does not take `optional`"),
    ("read “/a b”", "curly quote"), ("read '/a'", "single quotes"), ('read "/a', "never closed"),
    ("read /a#b", "comment"), ("hide /a;", "`;`"), ("guard rm deny –rf", "dash"),
    ("read /a # \u202e", "bidirectional"), ("read /a\u200bb", "invisible"),
    ("read\u00a0/a", "space"), ("# a\rrun any", "carriage return"), ("read /\x1b[2J", "control"),
    ("read /a because it is", "double quotes"), ("ambit 1", "comes once"),
    ("limit memory 1,5GiB", "ambiguous"), ("limit memory 1.500MB", "ambiguous"),
    ("limit processes 1,000", "ambiguous"), ("limit memory 512", "no unit"),
    ("limit time 0s", "more than zero"), ("limit memory 99999999999T", "largest"),
    ("limit bandwidth 5Mbps", "/s"), ("connect a.test rate 5", "not a rate"),
    ("read /a/../b", "`..`"), ("read a/b", "absolute"), ("read ~root", "must follow"),
    ("param w\nread /a/$w", "only start"), ("read /a/*/b", "last component"),
    ("read /a/**/b", "only `hide`"), ("hide /a/id_?sa", "no wildcard"), ("read /proc/1", "/proc"),
    ("param w under $x", "parameter cannot"), ("write /a\nprotect /a/*.sh", "best-effort"),
    ("read /a\nwrite /a/out\nprotect /a/**/.git", "best-effort"),
    ("connect *.com", "public suffix"), ("connect *.CO.uk.", "public suffix"),
    ("connect a*.test", "whole first label"), ("connect 010.0.0.1", "neither an address"),
    ("connect 2130706433", "neither an address"), ("connect 10.0.0.1/8", "10.0.0.0/8"),
    ("connect 2001:db8::1:443", "ambiguous"), ("connect a.test:65536", "not a port"),
    ("connect https://a.test@b.test", "user name"), ("connect https://a.test/x", "whole host"),
    ("connect g\u043eod.test", "Cyrillic"), ("connect 192.0.2.1 tls", "address has none"),
    ("connect 192.0.2.1 private", "private"), ("connect 127.0.0.2:80", "loopback"),
    ("connect 192.0.2.1:53 udp", "network direct"), ("connect 198.19.0.1", "stands in"),
    ("network direct\nconnect a.test", "no names"), ("listen 80\nconnect localhost:1-99", "in and"),
    ("network direct\nconnect 192.0.2.1 total 1", "budgets"),
    ("network direct\nlimit bandwidth 1M/s", "bandwidth"),
    ("read /a\nscratch /a", "cannot be both"), ("path /a, /b\npath /b, /a", "opposite orders"),
    pytest.param("\n".join(f"path /{n}" for n in range(257)), "at most 256", id="257 paths"),
    ("param w default env:", "name"),
    ('setenv A "1"\nsetenv A "2"', "two values"), ('env A\nsetenv A "2"', "two values"),
    ("param w\nparam w default cwd", "two ways"), ("env PATH", "search path"),
    ('use "/etc/a.ambit"', "relative"), ('use "p.ambit"', "loop"), ('use "no.ambit"', "No such"),
    ("expect allow raed /a", "did you mean `read`"), ("expect deny connect *.a.test", "one host"),
    (IN_PLACE + "hide /a", "mounts"), (IN_PLACE + "write /a\nread /a/b", "mounts"),
    (IN_PLACE + "connect a.test", "gate"), (IN_PLACE + "limit memory 1G", "cgroup"),
])
def test_one_mistake_gives_one_error_on_its_line(compiler, rules, cause):
    (error,) = compiler.errors(rules)
    assert cause in f"{error['message']}; {error['hint']}"
    assert error["line"] == rules.count("\n") + 2


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"), (b"# nothing\n", "empty"), (b"read /a\n", "must start"),
    (b"ambit 2\n", "version"), ("ambit 1\n".encode("utf-16"), "UTF-16"), (b"ambit 1\n\0", "NUL"),
    (b"ambit 1\nread /caf\xe9\n", "UTF-8"), (b"ambit 1\nguard a only b,\nrun any\n", "this comma"),
])
def test_bad_files(compiler, content, cause):
    (error,) = compiler.errors(content)
    assert cause in error["message"]


def test_all_errors_come_at_once_in_order_with_a_caret(compiler):
    result = compiler("check", compiler.save("read /é,\ta/b\nraed /a\nlimit time 5"))
    lines = result.stderr.splitlines()
    assert lines[:3] == ["p.ambit:2:10: error: `a/b` is not an absolute path",
                         "    2 | read /é, a/b", "      |          ^~~"]
    assert [line.split()[0] for line in lines if ": error: " in line] == [
        "p.ambit:2:10:", "p.ambit:3:1:", "p.ambit:4:12:"]


def test_messages_carry_no_terminal_controls(compiler):
    result = compiler("check", compiler.save("read /\x1b[2J\u202e", "\x1b.ambit"))
    assert "\\x1b" in result.stderr and not {"\x1b", "\u202e"} & set(result.stderr)


def test_a_fault_in_a_module_points_at_its_use(compiler):
    errors = compiler.errors(IN_PLACE + "use std/base")
    assert {(error["file"], error["line"]) for error in errors} == {("p.ambit", 3)}


@pytest.mark.parametrize("name", ["/dev/zero", "fifo", "."])
def test_only_regular_files_are_read(compiler, name):
    os.mkfifo(compiler.directory / "fifo")
    os.symlink(name, compiler.directory / "link")
    result = compiler("check", name)
    assert result.returncode == 2 and "cannot read the policy: it is" in result.stderr
    assert "cannot read `link`: it is" in compiler.errors('use "link"')[0]["message"]


def test_a_loop_through_a_symlink(compiler):
    os.symlink(".", compiler.directory / "again")
    assert "loop" in compiler.errors('use "again/p.ambit"')[0]["message"]


def test_limits_on_depth_size_and_rules(compiler):
    for depth in range(1, 33):
        compiler.save(f'use "{depth + 1}.ambit"', f"{depth}.ambit")
    compiler.save("run deepest", "33.ambit")
    assert compiler.bundle('use "2.ambit"').table("paths")[0][0] == "deepest"
    assert "limit of 32" in compiler.errors('use "1.ambit"')[0]["message"]
    assert "limit of 4 MiB" in compiler.errors("#" * (4 << 20))[0]["message"]
    assert "limit of 50000" in compiler.errors("run a" + ",a" * 50_000)[0]["message"]


def test_ten_thousand_rules_compile(compiler):
    bundle = compiler.bundle("\n".join(f"read /d/{n}\nconnect h{n}.test" for n in range(5000)))
    assert len(bundle.table("paths")) == len(bundle.table("hosts")) == 5000
