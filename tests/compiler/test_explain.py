"""`ambit explain` and `ambit test`, on a host that lacks most of what the policy names."""

import json
import os
import shlex

import pytest

SANITIZER_SETTINGS = {name: os.environ[name] for name in os.environ if name.endswith("SAN_OPTIONS")}
RULES = """use std/base, std/shell
param workspace default cwd
param data under /srv
write $workspace
read $data, /no/such/tree
protect $workspace/.git because "hooks run on the host"
protect $workspace/**/*.lock best-effort
hide $workspace/**/.env
run not-installed, $workspace/tools
deny run $workspace/tools/deploy
guard rm deny -rf
guard not-installed ask publish
connect *.example.com, git.example.org:22, 192.0.2.0/24:22, localhost:5432
deny connect up.example.com, 192.0.2.9
listen 8000
env TOKEN
setenv MODE "ci"
syscall ptrace
deny syscall mlock"""


@pytest.fixture
def explain(compiler, tmp_path):
    (tmp_path / "home/.ssh").mkdir(parents=True)
    (tmp_path / "home/.ssh/id").write_text("key")
    (tmp_path / "work/tools").mkdir(parents=True)

    def ask(request, rules=RULES, options=("--json",)):
        result = compiler("explain", tmp_path / compiler.save(rules), *options,
                          *shlex.split(request), cwd=tmp_path / "work",
                          env={"HOME": str(tmp_path / "home")} | SANITIZER_SETTINGS)
        if "--json" not in options:
            return result
        answer = json.loads(result.stdout)
        assert result.returncode == ["allow", "deny", "unknown"].index(answer["verdict"])
        return answer
    return ask


@pytest.mark.parametrize("asked, verdict, rule", [
    ("read ~/.ssh/id", "deny", "scratch ~"),
    ("scratch ~/.ssh/id", "allow", "scratch ~"),
    ("write src/new.c", "allow", "write $workspace"),
    ("write ../work/./x", "allow", "write $workspace"),
    ("read ../home/.ssh/id", "deny", "scratch ~"),
    ("read $data/x", "allow", "read $data"),
    ("write $data/x", "deny", "read $data"),
    ("read /no/such/tree/file", "allow", "read /no/such/tree"),
    ("read /no/such/trees", "deny", None),
    ("read .git/config", "allow", "write $workspace"),
    ("write .git/config", "deny", "protect $workspace/.git"),
    ("write a/b/x.lock", "deny", "protect $workspace/**/*.lock best-effort"),
    ("write a/b/x.locks", "allow", "write $workspace"),
    ("read .env", "deny", "hide $workspace/**/.env"),
    ("read a/.env/b", "deny", "hide $workspace/**/.env"),
    ("read a/.envoy", "allow", "write $workspace"),
    ("read /etc/passwd", "deny", "the baseline"),
    ("read /proc/self/environ", "deny", "the baseline"),
    ("write /dev/null", "allow", "the baseline"),
    ("device /dev/kvm", "deny", None),
    ("load lib.so", "deny", None),
    ("load tools/lib.so", "allow", "run $workspace/tools"),
    ("run other --help", "deny", None),
    ("run rm -r x", "allow", "run rm optional"),
    ("run rm -f -r x", "deny", "guard rm deny -rf"),
    ("run /bin/rm -fr", "deny", "guard rm deny -rf"),
    ("run not-installed --json", "allow", "run not-installed"),
    ("run not-installed publish", "deny", "guard not-installed ask publish"),
    ("run ./tools/build publish", "allow", "run $workspace/tools"),
    ("run tools/deploy", "deny", "deny run $workspace/tools/deploy"),
    ("run other", "deny", None),
    ("connect A.example.com.", "allow", "connect *.example.com:443"),
    ("connect a.example.com tcp", "deny", "connect *.example.com:443"),
    ("connect example.com", "deny", None),
    ("connect up.example.com", "deny", "deny connect up.example.com"),
    ("connect git.example.org:22 tls", "allow", "connect git.example.org:22"),
    ("connect 192.0.2.8:22", "allow", "connect 192.0.2.0/24:22"),
    ("connect 192.0.2.8:22 udp", "deny", None),
    ("connect 192.0.2.9:22", "deny", "deny connect 192.0.2.9"),
    ("connect 127.0.0.1:5432", "allow", "connect localhost:5432"),
    ("connect localhost:5433", "deny", None),
    ("request GET https://a.example.com/x", "allow", "connect *.example.com:443"),
    ("listen 8000", "allow", "listen 8000"),
    ("listen 7999", "deny", None),
    ("env TOKEN", "allow", "env TOKEN"),
    ("env MODE", "deny", 'setenv MODE "ci"'),
    ("syscall ptrace", "allow", "syscall ptrace"),
    ("syscall mlock", "deny", "deny syscall mlock"),
    ("syscall socket", "allow", "the baseline"),
])
def test_the_verdict_and_its_rule(explain, asked, verdict, rule):
    answer = explain(asked)
    assert (answer["verdict"], answer["rule"] and answer["rule"]["text"]) == (verdict, rule)


@pytest.mark.parametrize("asked, remedy", [
    ("read ~/.ssh/id", "read ~/.ssh/id"), ("write $data/x", "write $data/x"),
    ("read '/opt/a b'", 'read "/opt/a b"'), ("read /opt/a?", 'read "/opt/a?"'),
    ("read /opt/caf\u00e9", "read /opt/caf\u00e9"), ("run a\u2013b", 'run "a\u2013b"'),
    ("read /opt/it\u2019s", 'read "/opt/it\u2019s"'), ("read /9\u202fAM", 'read "/9\u202fAM"'),
    ("run other -x", "run other"), ("run ./x", "run $workspace/x"),
    ("load x.so", "load $workspace/x.so"), ("socket /run/a.sock", "socket /run/a.sock"),
    ("connect b.test:8443 tls", "connect b.test:8443 tls"),
    ("connect [2001:db8::1]:22", "connect [2001:db8::1]:22"),
    ("connect localhost:1", "connect localhost:1"), ("listen 9", "listen 9"), ("env A", "env A"),
    ("syscall bpf", "syscall bpf"), ("syscall clone3", "syscall clone3, unshare"),
])
def test_the_proposed_rule_allows_the_request(explain, asked, remedy):
    assert explain(asked)["remedy"] == remedy
    assert explain(asked, f"{RULES}\n{remedy}")["verdict"] == "allow"


@pytest.mark.parametrize("asked", [
    "read .env", "run rm -rf", "read ~", "syscall mlock", "syscall mount", "syscall swapon",
    "read /opt/a\x1bb", "read /opt/a\u00adb", "run a\u200bb"])
def test_no_rule_is_proposed_where_none_would_help(explain, asked):
    answer = explain(asked)
    assert (answer["verdict"], answer["remedy"]) == ("deny", None)


def test_the_text_has_the_use_chain_and_each_reason(explain, compiler):
    compiler.save('hide /usr/share because "a \\"secret\\""', "inner.ambit")
    compiler.save('use "inner.ambit" because "house rules"', "outer.ambit")
    result = explain("read /usr/share", 'read /usr\nuse "outer.ambit"', options=())
    assert result.stdout.splitlines()[:7] == [
        "deny read /usr/share",
        "  file     /usr/share",
        "  rule     hide /usr/share  (inner.ambit:2)",
        '  because  a "secret"',
        '  through  use "inner.ambit"  (outer.ambit:2)',
        "  because  house rules",
        '  through  use "outer.ambit"  (p.ambit:3)']


def test_it_says_what_this_host_lacks_and_what_would_happen(explain):
    answer = explain("write new.lock")
    assert "quarantined" in answer["notes"][-1]
    for lack in ("$data has no value", "/no/such/tree", "not-installed", "$workspace/.git"):
        assert lack in " ".join(answer["missing"])
    assert "can make this path" in explain("write .env")["notes"][-1]
    assert "grant its directory" in explain("write $data/new")["notes"][-1]
    assert explain("read /usr", "use std/base")["missing"] == []


def test_a_command_is_its_file_and_a_script_needs_its_interpreter(explain, tmp_path):
    assert explain("run sh")["file"] == os.path.realpath("/bin/sh")
    script = tmp_path / "work/tools/go"
    script.write_text("#!/usr/bin/make -f\n")
    script.chmod(0o755)
    assert explain("run tools/go")["remedy"] == "run /usr/bin/make"
    assert explain("run tools/go", RULES + "\nrun make")["verdict"] == "allow"
    assert explain("run tools/go", RULES + "\nrun make\nguard make deny -f")["verdict"] == "deny"


def test_a_symlink_is_judged_by_its_target(explain, tmp_path):
    (tmp_path / "work/key").symlink_to(tmp_path / "home/.ssh/id")
    (tmp_path / "home/tools").symlink_to(tmp_path / "work/tools")
    assert explain("read key")["verdict"] == "deny"
    assert explain("read ~/tools")["verdict"] == "allow"


def test_a_denial_covers_a_programs_other_names(explain, tmp_path):
    (tmp_path / "work/tools/deploy").touch(0o755)
    (tmp_path / "work/tools/old").mkdir()
    os.link(tmp_path / "work/tools/deploy", tmp_path / "work/tools/old/ship")
    assert explain("run tools/old/ship")["verdict"] == "deny"


def test_a_name_has_no_verdict_where_addresses_decide(explain):
    rules = "network direct\nconnect 192.0.2.0/24:443"
    assert explain("connect a.test:443", rules)["verdict"] == "unknown"
    assert explain("connect a.test:22", rules)["verdict"] == "deny"


def test_a_bundle_gives_the_same_answer(compiler):
    compiler.bundle(RULES)
    results = [compiler("explain", name, "run", "rm", "-rf") for name in ("p.ambit", "p.ambc")]
    assert results[0].returncode == 1 and results[0].stdout == results[1].stdout


def test_control_characters_stay_text(explain):
    result = explain("run rm '\x1b[2J'", options=())
    assert result.returncode == 0 and "\x1b" not in result.stdout


@pytest.mark.parametrize("asked, cause", [
    ("", "name a policy, then a request"), ("raed /a", "did you mean `read`"),
    ("'read /a'", "leave the quotes out"),
    ("read $nope/a", "no parameter called nope"), ("read a/../b", "`..`"),
    ("read '/a/*'", "wildcard"), ("--set data=/etc read /a", "not under"),
    ("syscall opne", "opne"), ("run -- ls", "not a command"),
    ("connect '*.a.test'", "one host"),
])
def test_a_bad_request_gets_no_verdict(explain, asked, cause):
    result = explain(asked, options=())
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


def test_expectations_hold_or_fail_with_their_cause(compiler):
    holding = RULES + "\nexpect allow run not-installed -q\nexpect deny read ~/.ssh/id_ed25519"
    result = compiler("test", compiler.save(holding))
    assert result.returncode == 0 and result.stdout.endswith("\n2 passed, 0 failed\n")
    assert "`run not-installed` (p.ambit:10): not found on this host" in result.stdout

    compiler.save('expect deny write $workspace/x because "read-only job"', "more.ambit")
    result = compiler("test", compiler.save(holding + '\nuse "more.ambit"'))
    assert result.returncode == 1 and result.stdout.endswith("\n2 passed, 1 failed\n")
    assert ("FAIL more.ambit:2: expect deny write $workspace/x\n  expected read-only job\n"
            "  policy   allow\n") in result.stdout
    assert "write $workspace  (p.ambit:5)" in result.stdout


def test_an_expectation_with_no_verdict_does_not_pass(compiler):
    rules = "network direct\nconnect 192.0.2.0/24:443\nexpect deny connect a.test"
    assert compiler("test", compiler.save(rules)).returncode == 2
    assert "no `expect` rule" in compiler("test", compiler.save("run ls")).stdout
