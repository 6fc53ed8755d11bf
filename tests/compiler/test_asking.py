"""`ask` and `connect *`, as the compiler and the review tools see them."""

import json
import random

import pytest

BASE = "use std/base\n"
QUIET = 'limit memory 1GiB\nlimit processes 9\nlimit time 1h\n'


@pytest.mark.parametrize("rules, cause", [
    ("connect * private", "public hosts only"), ("deny connect *", "does not take `*`"),
    ("deny connect a.test ask", "does not take"), ("deny run ls ask", "does not take"),
    ("read /a ask", "does not take"), ("load /a ask", "does not take"),
    ("listen 80 ask", "does not take"), ("connect a.test ask ask", "twice"),
    ("request GET https://*/a ask", "cannot be inspected"), ("secret A for *", "inspected"),
    ("connect *\nnetwork direct", "no names"), ("connect 192.0.2.1 ask\nnetwork direct", "can ask"),
    ("run ls ask\nisolation in-place", "watcher"), ("run any ask\nisolation in-place", "watcher"),
    ("connect * ask\nisolation in-place", "gate"), ("expect ask connect *:443", "one"),
    ("connect a.test ask\nrequest GET https://a.test/", "every request"),
    ("request GET https://a.test/\nrequest PUT https://a.test/ ask private", "asked about or not"),
])
def test_a_mistake_gets_one_error_with_its_cause(compiler, rules, cause):
    result = compiler("compile", compiler.save(rules), "-o", "p.ambc")
    assert (result.returncode, result.stderr.count("error:")) == (2, 1), result.stderr
    assert cause in result.stderr


def test_ask_is_still_a_name(compiler):
    policy = compiler.save("run ask\nrun ls, ask ask\nconnect ask ask\nguard ask ask ask\n"
                           "expect allow run ask\nexpect ask run ls\nexpect ask connect ask:443")
    assert compiler("test", policy).returncode == 0


@pytest.mark.parametrize("rules, warning", [
    ("connect *", "any-host"), ("connect *:22 ask", None), ('connect * because "a crawler"', None),
    ("connect *.amazonaws.com ask", None), ("connect * ask\nconnect a.test", None),
    ("connect *.a.test\nconnect b.a.test ask", "no-effect"),
    ("connect a.test:1-9\nconnect a.test:5-20 ask", None),
    ("connect 192.0.2.0/24\nconnect 192.0.2.1 ask", "no-effect"),
    ("connect 192.0.2.0\nconnect 192.0.2.0/24 ask", None),
    ("request * https://a.test/* ask\nrequest GET https://a.test/a", None),
    ("request * https://a.test/*\nrequest GET https://a.test/a ask", "no-effect"),
    ("request GET https://a.test/ private\nrequest PUT https://a.test/ ask private", None),
    ("request GET https://b.test/\nrequest PUT https://a.test/ ask private", None),
    ("run ls\nrun ls ask", "no-effect"), ("run /opt\nrun /opt/a/b ask", "no-effect"),
    ("run any\nrun ls ask", "no-effect"), ("run any ask\nrun ls", None),
])
def test_warnings(compiler, rules, warning):
    result = compiler("check", "--json", compiler.save(QUIET + rules))
    found = [each["id"] for each in json.loads(result.stdout)["diagnostics"]]
    assert found == [warning] * bool(warning)


POLICY = BASE + """run cat
run any ask
deny run id
connect * ask
connect api.test
connect 192.0.2.0/24:22 ask
deny connect bad.test
request GET https://code.test/*
request POST https://code.test/* ask
guard cat ask -n
"""


@pytest.mark.parametrize("words, verdict", [
    ("run cat", "allow"), ("run ls", "ask"), ("run id", "deny"), ("run cat -n", "deny"),
    ("connect new.test:443", "ask"), ("connect api.test:443", "allow"),
    ("connect bad.test:443", "deny"), ("connect new.test:22", "deny"),
    ("connect intranet:443", "deny"), ("connect localhost:443", "deny"),
    ("connect 192.0.2.1:22", "ask"), ("connect 192.0.2.1:443", "deny"),
    ("request GET https://code.test/a", "allow"), ("request POST https://code.test/a", "ask"),
    ("request PUT https://code.test/a", "deny"), ("request PUT https://new.test/a", "ask"),
])
def test_explain_and_expect(compiler, words, verdict):
    result = compiler("explain", compiler.save(POLICY), "--json", *words.split())
    assert json.loads(result.stdout)["verdict"] == verdict
    assert result.returncode == (verdict != "allow")
    expectations = "".join(f"expect {each} {words}\n" for each in ("allow", "ask", "deny"))
    results = json.loads(compiler("test", "--json", compiler.save(POLICY + expectations)).stdout)
    holding = {each["expected"] for each in results["expectations"] if each["holds"]}
    assert holding == ({"ask", "deny"} if words == "run cat -n" else {verdict})


def test_show_lists_what_asks_apart(compiler):
    text = " ".join(compiler("show", compiler.save(POLICY)).stdout.split())
    asks = text[text.index(" Asks "):text.index(" Loads ")]
    for rule in ("run any", "connect *:443", "connect 192.0.2.0/24:22", "request POST"):
        assert rule in asks
    assert "no boundary" in asks
    assert "api.test" not in asks and "Requires" not in text
    assert "stands in for *\n" in compiler("show", "--egress", "p.ambit").stdout


def test_fmt_keeps_the_meaning(compiler):
    compiler.save("CONNECT   * ASK\nrun  ask , ls   Ask\nEXPECT ASK run ls")
    assert compiler("fmt", "p.ambit").returncode == 0
    assert (compiler.directory / "p.ambit").read_text() == (
        "ambit 1\nconnect * ask\nrun ask, ls ask\nexpect ask run ls\n")


POST = "request POST https://a.test/v1/*"


@pytest.mark.parametrize("old, new, witness", [
    ("", "connect * ask", "only after a person's yes"),
    ("connect * ask", "connect * ask\nconnect a.test", "without a question"),
    ("connect *", "connect a.test, *.b.test\nconnect * ask", None),
    ("connect * ask", "connect a.test, *.b.test ask", None),
    ("connect *", "connect intranet", "intranet"),
    ("connect *", "connect a.test private", "private"),
    ("connect *.example.com", "connect *", "connect other.example:443"),
    ("connect *\ndeny connect a.test", "connect *", "a.test"),
    ("connect 192.0.2.1 ask", "connect 192.0.2.1", "without a question"),
    ("connect * total 5 ask", "connect * total 6 ask", "total"),
    ("connect a.test total 5", "connect a.test\nconnect * total 5 ask", "total"),
    (f"{POST} ask", POST, "without a question"), (POST, f"{POST} ask", None),
    ("connect a.test ask", f"{POST} ask", None), ("connect a.test ask", POST, "without a question"),
    (f"{POST} ask", "connect a.test ask", "request"),
    (f"{POST} total 5", f"{POST}\n{POST} total 5 ask", "total"),
    ("run ls ask", "run ls", "without a question"), ("run ls", "run ls ask", None),
    ("run any ask", "run any", "without a question"), ("run any", "run any ask", None),
    ("run any ask", "run any ask\nrun ls", "run ls"), ("run any ask", "run /usr/bin/ls ask", None),
    ("run any ask", "run any ask\nload /usr/share", None), ("run ls ask", "run any ask", "run "),
])
def test_diff_and_boundaries(compiler, old, new, witness):
    old, new = compiler.save(BASE + old, "old.ambit"), compiler.save(BASE + new, "new.ambit")
    result = compiler("diff", old, new)
    assert result.returncode == (witness is not None), result.stdout
    assert (witness or "") in result.stdout
    within = compiler("compile", new, "--within", old, "-o", "new.ambc")
    assert (within.returncode == 0) == (witness is None)


RULES = ["connect *", "connect *.a.test", "connect b.a.test", "connect b.a.test:443 tcp",
         "connect 192.0.2.0/24", "connect 192.0.2.1", "request * https://c.a.test/*",
         "request GET https://c.a.test/x", "run any", "run /usr/bin", "run /usr/bin/ls", "run ls",
         "run /opt/a", "run /opt/a/b"]
FIXED = ["deny connect b.a.test", "deny run /usr/bin/ls", "read /opt", "load /opt/a"]
REQUESTS = ["connect z.test:443", "connect z.a.test:443", "connect b.a.test:443 tls",
            "connect b.a.test:443 tcp", "connect 192.0.2.1:443", "connect 192.0.2.2:443",
            "request GET https://c.a.test/x", "request PUT https://c.a.test/y", "run /usr/bin/ls",
            "run /usr/bin/id", "run /opt/a/b", "run /opt/a/c", "run /opt/d"]


def test_what_diff_passes_never_has_a_wider_verdict(compiler):
    chance = random.Random(16)
    order = ["deny", "ask", "allow"]

    def any_rule():
        return chance.choice([*FIXED, *RULES, *(rule + " ask" for rule in RULES * 2)])

    def verdicts(rules, name):
        expectations = [f"expect deny {each}" for each in REQUESTS]
        compiler.save(BASE + "\n".join(rules + expectations), name)
        results = json.loads(compiler("test", "--json", name).stdout)["expectations"]
        return [order.index(each["policy"]["verdict"]) for each in results]

    passed = 0
    for _ in range(120):
        old = [any_rule() for _ in range(5)]
        new = [*old[2:], chance.choice([old[1], old[1].removesuffix(" ask"), any_rule()])]
        before, after = verdicts(old, "old.ambit"), verdicts(new, "new.ambit")
        if compiler("diff", "old.ambit", "new.ambit").returncode == 0:
            passed += 1
            assert all(then >= now for then, now in zip(before, after)), (old, new)
    assert 20 < passed < 110


def export(compiler, rules, *options):
    return compiler("export", compiler.save(BASE + rules), "--to", "kubernetes", "--image", "a",
                    "--accept-loss", "all", *options, "--", "true")


def test_an_export_grants_nothing_that_asks_and_says_so(compiler):
    rules = ["connect *:443 ask", "connect 192.0.2.1:443 ask", "run curl ask", "run any ask"]
    options = ["--cilium", "--ambit-run", "/ambit-run"]
    plain = export(compiler, "run true\nconnect a.test", *options)
    asking = export(compiler, "run true\nconnect a.test\n" + "\n".join(rules), *options)
    assert (asking.returncode, asking.stdout) == (0, plain.stdout)
    assert all(f"`{rule}`" in asking.stderr for rule in rules) and "cannot ask" in asking.stderr


def test_cilium_gets_the_lone_star(compiler):
    result = export(compiler, "run true\nconnect *", "--cilium")
    assert 'matchPattern: "*"' in result.stdout and "cluster's own" in result.stderr
