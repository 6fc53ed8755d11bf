"""`ech` and `network stand-ins`, as the compiler and the review tools see them."""

import json

import pytest

RANGE = "network stand-ins 100.64.0.0/15"


@pytest.mark.parametrize("rules, cause", [
    ("connect a.test:8443 ech", "tls ech"), ("connect a.test tcp ech", "no such check"),
    ("connect 192.0.2.1 ech", "no such check"), ("deny connect a.test ech", "does not take"),
    ("request GET https://a.test/ ech", "does not take"),
    ("network stand-ins", "needs a range"), ("network standins 11.0.0.0/8", "stand-ins RANGE"),
    ("network direct 11.0.0.0/8", "unexpected"), ("network stand-ins a.test", "IPv4 range"),
    ("network stand-ins 11.0.0.0/25", "/24"), ("network stand-ins 10.0.0.0/7", "/8"),
    ("network stand-ins [2001:db8::/112]", "IPv4"), ("network stand-ins 11.0.0.0/8:80", "IPv4"),
    ("network stand-ins 11.0.0.1/16", "11.0.0.0/16"), ("network stand-ins 127.1.0.0/16", "127."),
    ("network stand-ins 169.0.0.0/8", "169.254"), ("network stand-ins 198.0.0.0/8", "own address"),
    (RANGE + "\nnetwork stand-ins 11.0.0.0/8", "one range"), (RANGE + "\nnetwork direct", "gate"),
    (RANGE + "\nisolation in-place", "gate"), (RANGE + "\nconnect 100.65.0.1", "stand in for"),
    (RANGE + "\nconnect 198.18.0.1", "own address"),
    pytest.param("network stand-ins 11.0.0.0/24\nconnect " +
                 ", ".join(f"h{n}.test" for n in range(255)), "widen it", id="too many names"),
])
def test_a_mistake_gets_one_error_with_its_cause(compiler, rules, cause):
    result = compiler("compile", compiler.save(rules), "-o", "p.ambc")
    assert (result.returncode, result.stderr.count("error:")) == (2, 1), result.stderr
    assert cause in result.stderr


def test_the_new_words_are_still_names(compiler):
    compiler.bundle("run ech, stand-ins\nguard ech deny ech\nenv ech\nparam ech\nread $ech")


@pytest.mark.parametrize("old, new, witness", [
    ("connect a.test", "connect a.test ech", "connect a.test:443 ech"),
    ("connect *.a.test", "connect *.a.test ECH\nconnect b.a.test", "*.a.test:443 ech"),
    ("connect a.test ech", "connect a.test", None),
    ("connect a.test tcp", "connect a.test ech", None),
    ("connect a.test ech\nconnect a.test private", "connect a.test ech private", "private"),
    ("connect a.test", f"connect a.test\n{RANGE}", None),
    ("connect 198.16.0.0/14", f"connect 198.16.0.0/14\n{RANGE}", "connect 198.18.0."),
    (f"connect 100.64.0.0/10\n{RANGE}", "connect 100.64.0.0/10", "connect 100.64.0."),
])
def test_diff_and_boundaries(compiler, old, new, witness):
    old, new = compiler.save(old, "old.ambit"), compiler.save(new, "new.ambit")
    result = compiler("diff", old, new)
    assert result.returncode == (witness is not None), result.stdout
    assert (witness or "") in result.stdout
    within = compiler("compile", new, "--within", old, "-o", "p.ambc")
    assert (within.returncode != 0) == (witness is not None)


def test_diff_mentions_a_moved_range(compiler):
    old = compiler.save("connect a.test", "old.ambit")
    result = compiler("diff", old, compiler.save(f"connect a.test\n{RANGE}"))
    assert "the range of stand-in addresses" in result.stdout


def test_show_has_both_from_a_bundle(compiler):
    compiler.bundle(f"connect a.test, b.test ech\n{RANGE}")
    shown = compiler("show", "p.ambc").stdout
    assert "a.test:443 ech, b.test:443 ech" in shown and "stand-ins 100.64.0.0/15" in shown
    assert "100.64.0.2" in compiler("show", "--egress", "p.ambc").stdout


def test_explain_and_its_remedy(compiler):
    def ask(rules, *words):
        return json.loads(compiler("explain", "--json", compiler.save(rules), *words).stdout)

    question = ["connect", "a.test:8443", "ech"]
    refused = ask("connect a.test:8443 tls", *question)
    assert refused["verdict"] == "deny"
    assert ask(refused["remedy"], *question)["verdict"] == "allow"
    assert ask("connect a.test:8443 tcp", *question)["verdict"] == "allow"
    assert ask(refused["remedy"] + "\ndeny connect a.test", *question)["verdict"] == "deny"
    shadowed = ask(f"connect a.test\n{RANGE}", "connect", "100.65.0.9:443")
    assert (shadowed["verdict"], shadowed["remedy"]) == ("deny", None)


def test_exports(compiler):
    def losses(rules):
        words = ["--to", "kubernetes", "--image", "example.com/a", "--cilium", "--", "true"]
        return compiler("export", compiler.save(rules), *words).stderr

    assert "as if the rule said `ech`" in losses("connect a.test")
    chosen = losses(f"connect a.test ech\n{RANGE}")
    assert "a.test:443 ech" in chosen and "as if" not in chosen and "stand-ins" not in chosen
