"""`ambit diff` and `compile --within`. tests/unit/diff_test.c holds them against brute force."""

import json
import os
import random

import pytest

from .bundle import Bundle

MODULES = "use std/base, std/shell, std/git, std/python\n"
JOB = MODULES + "param w under /srv/jobs, ~/work default cwd\n"
ANYWHERE = MODULES + "param w default cwd\n"
UNPROVEN = "cannot-prove"

# What both sides have; the old rules; the new rules; how the first widening starts, or None.
FILES = [
    (ANYWHERE, "write $w", "write $w/", None),
    (ANYWHERE, "write $w", "draft $w", None),
    (ANYWHERE, "write $w", "write $w/out/logs; read $w", None),
    (ANYWHERE, "write $w; run make", "write $w; hide $w/**/.env; protect $w/.git", None),
    (ANYWHERE, "draft $w", "write $w", "changing the host's file"),
    (ANYWHERE, "write $w; hide ~/.ssh", "write $w", "scratch ~/.ssh"),
    (JOB + "write $w", "read /opt/data; read ~/.gitconfig; run /opt/tool", "", None),
    (JOB + "write $w", "read /opt; run any", "read /opt/a/b; run make, /usr/bin/cc", None),
    (JOB + "write $w", "", "read ~/.gitconfig", "read ~/.gitconfig"),
    (JOB + "write $w", "protect $w/.git", "", "write $w/.git"),
    (JOB + "write $w", "protect $w/.git", "protect $w/.git best-effort", "creating"),
    (JOB + "draft $w", "protect $w/.git", "protect $w/.git best-effort", "the protection"),
    (JOB + "write $w", "protect $w/a/b", "read $w/a/b", "creating or replacing $w/a/b"),
    (JOB + "write $w", "protect $w/a best-effort", "hide $w/a", "creating"),
    (JOB + "write $w", "read $w/a", "read $w/a optional", "creating"),
    (JOB + "write $w", "read $w/a", "", "write $w/a"),
    (JOB + "write $w", "scratch $w/a", "", "write $w/a"),
    (JOB + "write $w", "hide $w/**/.env", "hide $w/.env", "write $w/xyz/.env"),
    (JOB + "write $w", "hide $w/.env, $w/a/*.key", "hide $w/**/.env, $w/**/*key", None),
    (JOB + "write $w", "hide /srv/jobs/a/key", "", "write /srv/jobs/a/key"),
    ("param w under /srv/jobs; write $w", "hide /srv/other/key", "", None),
    (ANYWHERE + "write $w", "read /opt/data", "", "write /opt/data"),
    (MODULES, "read /home", "read /home/alice/.ssh", "read /home/alice/.ssh"),
    ("", "write /srv", "param w under /srv/jobs; write $w", None),
    ("", "write /srv", "param w under /srv/jobs, /opt; write $w", "write /opt"),
    ("", "read /a; hide /a/b", "", None),
    ("", "read /a/b*; hide /a/*bc", "read /a/b*; hide /a/b*bc", "read /a/bc"),
    ("", "read /a", "read /a; scratch /a/b", "scratch /a/b"),
    ("", "read /a", "socket /a/b", "socket /a/b"),
    ("", "", "device /dev/kvm", "device /dev/kvm"),
    ("", "read /a", "load /a", "load /a"),
    ("", "scratch /a size 1GiB", "scratch /a, /a/b size 512MiB", None),
    ("", "scratch /a size 1GiB", "scratch /a, /a/b size 513MiB", "the space in /a"),
    ("", "write /a; draft /b size 1MiB", "param w under /a, /b; draft $w", "the space in /b"),
    (ANYWHERE, "write $w; scratch /tmp size 9MiB", "draft $w; scratch /tmp size 1MiB", None),
    (ANYWHERE, "draft $w size 2GiB", "draft $w; scratch $w/build", None),
    ("", "draft /a size 1GiB", "draft /a size 2GiB", "the space in /a"),
    ("param w under /s", "write /s; scratch /s/a size 2MiB; scratch /s/b size 1MiB",
     "scratch $w/x size 2MiB", "the space in /s/b"),
    ("param w under /s", "write /s; scratch /s/a, /s/b size 2MiB", "scratch $w/x size 2MiB", None),
    ("param p default cwd; keep /a, /b; run $p/bin", "deny run /b", "", "run /b/bin"),
]
COMMANDS = [
    (MODULES, "", "run curl", "run curl"),
    (MODULES, "run curl", "run /usr/bin/curl", UNPROVEN),
    (MODULES, "run /usr/bin", "run curl", UNPROVEN),
    (MODULES, "run /usr/bin, /usr/local/bin, /bin", "run curl", None),
    (MODULES, "run any; deny run curl", "run make", None),
    (MODULES, "run any; deny run curl", "run curl", "run curl"),
    (MODULES, "run any; deny run curl", "run any", "run "),
    (MODULES, "", "run any", "run "),
    (MODULES, "", "path /opt/bin", "the search path"),
    (MODULES, "guard rm deny -rf", "", "run rm -rf"),
    (MODULES, "guard rm deny -rf", "guard rm deny -r", None),
    (MODULES, "guard rm deny -rf", "guard rm deny -rf*", "run rm -Qr -Qf"),
    (MODULES, "guard find deny -delete", "guard find deny -del*", None),
    (MODULES, "guard rm deny -rf", "guard rm ask -rf", "the guard on rm"),
    (MODULES, "guard rm ask *", "guard rm deny *", "run rm"),
    (MODULES, "guard git only status, log", "guard git only log -p", None),
    (MODULES, "guard git only status", "guard git only status, push", "run git push"),
    (MODULES, "guard git rate 60/min", "guard git rate 1/s", None),
    (MODULES, "guard git rate 1/s", "guard git rate 60/min", "the guard on git"),
    (MODULES, "guard git total 5", "guard git total 6", "the guard on git"),
]
NETWORK = [
    ("", "connect *.a.test", "connect b.a.test, *.c.a.test", None),
    ("", "connect *.a.test", "connect a.test", "connect a.test:443 tls"),
    ("", "connect a.test", "connect a.test tcp", "connect a.test:443 tcp"),
    ("", "connect a.test", "connect a.test private", "private addresses"),
    ("", "connect 192.0.2.0/25:22, 192.0.2.128/25:22", "connect 192.0.2.0/24:22", None),
    ("", "connect a.test:1-9", "connect a.test:1-10", "connect a.test:10"),
    ("", "connect 0.0.0.0/0:22", "connect localhost:22", "connect localhost:22"),
    ("connect a.test", "deny connect 192.0.2.0/24", "", "names that resolve to 192.0.2.0"),
    ("network direct", "connect 192.0.2.1:53", "connect 192.0.2.1:53 udp", "connect 192"),
    ("", "", "listen 8000", "listen 8000"),
    ("", "connect a.test upload 1MiB", "connect a.test", "the budget"),
    ("", "connect *.a.test total 10", "connect b.a.test, c.a.test total 5", None),
    ("", "connect *.a.test total 10", "connect b.a.test, c.a.test total 6", "the total"),
    ("connect *.a.test total 10", "", "connect b.a.test total 9", None),
    ("", "connect a.test rate 60/min", "connect a.test rate 1/s", None),
    ("", "connect a.test rate 1/s", "connect a.test rate 60/min", "the rate"),
]
GET = "request GET https://a.test"
POST = "request POST https://a.test"
POST_X = "request POST https://a.x.test"
ANY = "request * https://a.test"
SECRET = "secret KEY for a.test"
REQUESTS = [
    ("", "", f"{GET}/v1", f"{GET}/v1"),
    ("", f"{GET}/v1/*", f"{GET}/v1/a, https://a.test/v1/b/*; {GET}/%761/", None),
    ("", f"{GET}/v1/*", f"{GET}/v1*", f"{GET}/v1other"),
    ("", f"{GET}/v1/*", f"{GET}/v1", f"{GET}/v1"),
    ("", f"{GET}/v1; {GET}/v1o*", f"{GET}/v1*", f"{GET}/v1x"),
    ("", f"{GET}/v1", f"{GET}:8443/v1", f"{GET}:8443/v1"),
    ("", f"{GET}/*", f"{POST}/a", f"{POST}/a"),
    ("", f"{GET}/*; {POST}/*", f"{ANY}/*", "request PUT"),
    ("", f"{ANY}/*", f"{GET}/a; {POST}/*", None),
    ("", f"{ANY}/*", "request websocket https://a.test/a", "request WEBSOCKET"),
    ("", f"{GET}/a", f"{GET}/a private", "private addresses"),
    ("", "connect a.test", f"{ANY}/*", None),
    ("", "connect a.test http", f"{GET}/", f"{GET}/"),
    ("", "connect a.test upload 1MiB", f"{GET}/", "the budget of bytes"),
    ("", "connect a.test upload 1MiB", f"{POST}/a upload 1MiB", None),
    ("", "connect *.x.test upload 1MiB", f"{POST_X}/a upload 2MiB", "the budget of bytes"),
    ("", "connect *.x.test upload 2MiB", f"{POST_X}/a, https://b.x.test/ upload 1MiB", None),
    ("", "connect a.test upload 1MiB", f"{POST}/a upload 1MiB; {GET}/", "the budget of bytes"),
    ("", "connect a.test upload 1MiB", f"{POST}/a, https://a.test/b upload 1MiB", "the budget"),
    ("", "connect a.test upload 1MiB", f"{ANY}/* upload 1MiB; {POST}/a", None),
    ("", "connect a.test upload 1MiB", f"{ANY}/* upload 1MiB ask; {POST}/a", "the budget"),
    ("", f"{POST}/a upload 1MiB", f"{POST}/a total 1", "the budget of bytes"),
    ("connect *.x.test upload 1MiB", f"{POST_X}/a upload 1MiB", f"{POST_X}/a", None),
    ("", "connect a.test total 5", f"{GET}/ total 5", "the total of connections"),
    ("", f"{GET}/a", "connect a.test", "request POST"),
    ("", f"{ANY}/*; request WEBSOCKET https://a.test/*", "connect a.test", "request CONNECT"),
    ("connect *.x.test", "request GET https://a.x.test/*", "", "request POST"),
    ("connect *.x.test tcp private", "", "request GET https://a.x.test/*", None),
    ("connect *.x.test private", "request GET https://a.x.test/", "", "request POST"),
    (f"{GET}/a", "deny connect a.test", "", f"{GET}/a"),
    ("", f"{POST}/a total 5", f"{POST}/a total 6", "the total of requests"),
    ("", f"{POST}/a total 5", f"{POST}/a rate 1/h", "the total of requests"),
    ("", f"{POST}/a rate 1/s", f"{POST}/a rate 60/min", "the rate of requests"),
    ("", f"{POST}/a rate 60/min", f"{POST}/a rate 1/s", None),
    ("", f"{ANY}/* total 10", f"{GET}/a total 5; {POST}/a total 5", None),
    ("", f"{ANY}/* total 10", f"{GET}/a total 5; {POST}/a total 6", "the total of requests"),
    (f"{ANY}/*", f"{POST}/pay total 1", "", "the total of requests"),
    (f"{ANY}/* total 9", "", f"{POST}/pay total 99", None),
    ("connect a.test", "", SECRET, "secret KEY for a.test:443"),
    ("connect a.test, b.test", SECRET, f"{SECRET}, b.test", "secret KEY for b.test:443"),
    ("connect a.test", SECRET, "secret OTHER for a.test", "secret OTHER"),
    ("connect a.test", "env KEY", SECRET, None),
    (f"{GET}/", SECRET, "env KEY", "env KEY"),
    (f"{GET}/", SECRET, "", None),
    ("connect a.test", SECRET, "", "request TRACE"),
    ("connect a.test http", SECRET, "", "connect a.test:443 http"),
    (SECRET, f"{ANY}/*; request WEBSOCKET https://a.test/*", "connect a.test", f"{GET}/.."),
    ("", "", SECRET, None),
    ("", "isolation in-place shared-network", f"{GET}/; {SECRET}", "secret KEY"),
    ("", "isolation in-place shared-network; env KEY", f"{GET}/; {SECRET}", "the arguments"),
]
SETTINGS = [
    ("", "limit memory 2GiB", "limit memory 1GiB; limit time 1s", None),
    ("", "limit memory 1GiB", "limit memory 2GiB", "the limit on memory"),
    ("", "limit memory 1GiB", "limit memory 1GiB best-effort", "the limit on memory"),
    ("", "limit time 1s", "", "the limit on time"),
    ("", "require ebpf", "", "starting without eBPF"),
    ("", "", "network direct", "sharing"),
    ("", "", "isolation in-place", "running without"),
    ("", "isolation gvisor", "", "running on the host's kernel"),
    ("", "isolation vm", "", "running on the host's kernel"),
    ("", "isolation vm", "isolation gvisor", "running outside a virtual machine"),
    ("", "isolation gvisor", "isolation vm", None),
    ("", "", "isolation gvisor", None),
    ("", "", "env TOKEN", "env TOKEN"),
    ("", "env A", 'setenv A "1"; setenv B "2"', None),
    ("", "param w under /a", "param w under /a/b default cwd", None),
    ("", "param w under /a", "param w under /a, /b", "where $w"),
    ("", "param w under ~", "param w", "where $w"),
    ("", "param w default /a", "param w default /b", "the default"),
    ("", "syscall @debug", "syscall ptrace", None),
    ("", "syscall ptrace", "syscall @debug", "syscall kcmp"),
    ("", "deny syscall @ipc", "", "syscall mq_"),
    ("isolation in-place", "", "syscall openat2", "the arguments of openat2"),
    ("isolation in-place", "syscall openat2", "", None),
]


def diff(compiler, old, new, *options):
    return compiler("diff", compiler.save(old, "old.ambit"), compiler.save(new, "new.ambit"),
                    *options)


def compare(compiler, old, new):
    result = diff(compiler, old, new, "--json")
    assert result.stderr == ""
    report = json.loads(result.stdout)
    assert result.returncode == ["no-wider", "wider", UNPROVEN].index(report["answer"])
    return report


def assert_explain_confirms(compiler, finding):
    environment = os.environ | {"HOME": finding["home"] or "/home/nobody"}
    for name, status in (("old.ambit", 1), ("new.ambit", 0)):
        text = (compiler.directory / name).read_text()
        sets = [f"--set={value}" for value in finding["set"]
                if f"param {value.split('=')[0]} " in text]
        if "param w under /srv" in text and not sets:
            sets = ["--set=w=/srv/jobs/unrelated"]
        result = compiler("explain", name, *sets, *finding["request"], env=environment)
        assert result.returncode == status, (name, text, finding, result.stdout, result.stderr)


@pytest.mark.parametrize("shared, old, new, expected",
                         FILES + COMMANDS + NETWORK + REQUESTS + SETTINGS,
                         ids=lambda value: str(value).splitlines()[-1] if value else "")
def test_the_answer_and_its_witness(compiler, shared, old, new, expected):
    report = compare(compiler, *(f"{shared}\n{rules}".replace("; ", "\n") for rules in (old, new)))
    if expected in (None, UNPROVEN):
        assert report["answer"] == (expected or "no-wider"), report
        return
    assert report["answer"] == "wider"
    first = report["wider"][0]
    assert first["subject"].startswith(expected)
    if first["request"]:
        assert_explain_confirms(compiler, first)


def test_explain_confirms_the_witnesses_of_random_policies(compiler):
    chance = random.Random(1)
    kinds = ["read", "write", "draft", "scratch", "protect", "hide", "run", "deny run", "load"]
    paths = [root + rest for root in ("/absent", "$p", "~") for rest in ("", "/a", "/a/b", "/c")]
    confirmed = 0
    for _ in range(30):
        rules = [f"{chance.choice(kinds)} {path}" for path in chance.sample(paths, 6)]
        old, new = ("\n".join(["param p under /absent", *chance.sample(rules, 5)]) for _ in "12")
        for finding in compare(compiler, old, new)["wider"]:
            if finding["request"] and finding["request"][0] != "scratch":
                assert_explain_confirms(compiler, finding)
                confirmed += 1
    assert confirmed >= 10


def test_every_change_is_listed_with_its_rules(compiler):
    result = diff(compiler, 'read /a\nhide /a/k because "keys"\nenv A\nsetenv B "1"',
                  'read /a\nconnect a.test\nsetenv B "2"')
    assert (result.returncode, result.stdout) == (1, """\
Wider
  + read /a/k
      old: hide /a/k because "keys" (old.ambit:3)
      new: read /a (new.ambit:2)
  + connect a.test:443 tls
      old: no rule
      new: connect a.test:443 (new.ambit:3)

Narrower
  - env A
      old: env A (old.ambit:4)
      new: no rule

Other changes
  ~ the value of B
      old: setenv B "1" (old.ambit:5)
      new: setenv B "2" (new.ambit:4)

Wider: 2 wider, 1 narrower, 1 other.
""")


def test_a_policy_cannot_write_markdown(compiler):
    result = diff(compiler, "", 'read "/a|b`<img>" because "` | @all [x](y)"', "--markdown")
    row = result.stdout.splitlines()[-1]
    assert (result.returncode, row.count("|"), row.count("`")) == (1, 4, 6)
    assert "".join(row.split("`")[::2]) == "|  | no rule |  () |"


def test_bundles_are_compared_like_their_policies(compiler):
    compiler.bundle(JOB + "write $w")
    assert compiler("diff", "p.ambc", "p.ambit").stdout == "No wider: no difference was found.\n"
    assert compiler("diff", compiler.save(JOB, "less.ambit"), "p.ambc").returncode == 1


def test_bad_input_is_no_answer(compiler):
    good = compiler.save("")
    for words in ([good], [good, "missing"], [compiler.save("raed /a", "bad"), good],
                  [good, good, good], [good, good, "--json", "--markdown"]):
        result = compiler("diff", *words)
        assert (result.returncode, result.stdout) == (2, "") and result.stderr


def test_a_bundle_is_written_only_within_its_boundary(compiler):
    ceiling = compiler.bundle(JOB + "write $w\nrun /usr/bin\nconnect *.a.test\nlimit time 1h")
    output = compiler.directory / "out.ambc"

    def compile_within(rules, boundary="p.ambit", to=output):
        policy = compiler.save(JOB + rules, "job.ambit")
        return compiler("compile", policy, "-o", to, "--within", boundary)

    assert compile_within("draft $w\nconnect b.a.test\nlimit time 1min").returncode == 0
    written = output.read_bytes()
    assert Bundle(written).sections[28] == ceiling.data[8:40]
    assert compile_within("draft $w\nconnect b.a.test\nlimit time 1min", "p.ambc").returncode == 0
    for rules, boundary, status, words in [
        ("connect b.test\nlimit time 1min", "p.ambit", 1, "+ connect b.test:443"),
        ("", "p.ambit", 1, "boundary: limit time 1h"),
        ("run make\nlimit time 1min", "p.ambit", 2, "not proved"),
        ("", "missing", 2, "missing"),
    ]:
        result = compile_within(rules, boundary)
        assert result.returncode == status and words in result.stderr
    assert output.read_bytes() == written
    for boundary in ("p.ambit", "p.ambc"):
        assert "overwrite" in compile_within("limit time 1s", boundary, to=boundary).stderr
