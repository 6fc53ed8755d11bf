"""`request` and `secret` rules in the review tools. test_diff.py compares them."""

import json
import shlex

import pytest

RULES = """request POST https://api.test/v1/messages rate 10/min because "the model"
request * https://api.test/files/* total 5
request GET https://git.example.com/ours/*
connect *.example.com tcp
connect pay.test
deny connect closed.example.com
secret KEY for api.test, pay.test, nowhere.test
env TOKEN"""
MESSAGES = "request POST https://api.test/v1/messages rate 10/min"
FILES = "request * https://api.test/files/* total 5"


def explain(compiler, request, rules=RULES):
    result = compiler("explain", "--json", compiler.save(rules), *shlex.split(request))
    answer = json.loads(result.stdout)
    assert result.returncode == ["allow", "deny"].index(answer["verdict"])
    return answer


@pytest.mark.parametrize("asked, verdict, rule, note", [
    ("request post https://API.test/v1/messages", "allow", MESSAGES, "counts against"),
    ("request POST https://api.test/v1/%6dessages?beta=1#top", "allow", MESSAGES, "secret KEY"),
    ("request GET https://api.test/v1/messages", "deny", None, ""),
    ("request POST https://api.test/v1/messages/", "deny", None, ""),
    ("request POST https://api.test:8443/v1/messages", "deny", None, ""),
    ("request POST http://api.test:443/v1/messages", "deny", MESSAGES, "only HTTP over TLS"),
    ("request DELETE https://api.test/files/a/b", "allow", FILES, ""),
    ("request WEBSOCKET https://api.test/files/a", "deny", None, ""),
    ("request GET https://api.test/files/../admin", "deny", None, "dot segment"),
    ("request GET https://api.test/files/a%2Fb", "allow", FILES, ""),
    ("request GET https://api.test/files%2Fb", "deny", None, "encoded separator"),
    ("request TRACE https://api.test/files/a", "deny", None, "send the secret back"),
    ("request GET https://git.example.com/theirs", "deny", None, ""),
    ("request GET https://www.example.com/theirs", "allow", "connect *.example.com:443 tcp", ""),
    ("request GET https://closed.example.com/", "deny", "deny connect closed.example.com", ""),
    ("request PUT https://pay.test?a=/b", "allow", "connect pay.test:443", "secret KEY"),
    ("connect git.example.com", "allow", "request GET https://git.example.com/ours/*", "inspects"),
    ("connect git.example.com tcp", "deny", "request GET https://git.example.com/ours/*", ""),
    ("env KEY", "deny", "secret KEY for api.test", "stand-in"),
    ("secret KEY for pay.test", "allow", "secret KEY for pay.test", ""),
    ("secret KEY for www.example.com", "deny", None, ""),
    ("secret KEY for nowhere.test", "deny", "secret KEY for nowhere.test", "grants nothing"),
    ("secret TOKEN for www.example.com", "allow", "connect *.example.com:443 tcp", "env TOKEN"),
    ("secret TOKEN for nowhere.test", "deny", None, "env TOKEN"),
])
def test_the_verdict_and_its_rule(compiler, asked, verdict, rule, note):
    answer = explain(compiler, asked)
    assert (answer["verdict"], answer["rule"] and answer["rule"]["text"]) == (verdict, rule)
    assert note in "\n".join(answer["notes"])


@pytest.mark.parametrize("asked, remedy", [
    ("request GET https://api.test/v1/models?all", "request GET https://api.test/v1/models"),
    ("request GET https://api.test/a*,b", 'request GET "https://api.test/a%2A,b"'),
    ("request PUT https://new.test:8443", "request PUT https://new.test:8443/"),
    ("request GET http://new.test/a", "connect new.test:80 http"),
    ("secret OTHER for pay.test", "secret OTHER for pay.test:443"),
])
def test_the_proposed_rule_allows_the_request(compiler, asked, remedy):
    assert explain(compiler, asked)["remedy"] == remedy
    assert explain(compiler, asked, f"{RULES}\n{remedy}")["verdict"] == "allow"


@pytest.mark.parametrize("asked", ["request GET https://api.test/a/./b", "connect api.test tcp",
                                   "request GET https://closed.example.com/", "env KEY"])
def test_no_rule_is_proposed_where_none_would_help(compiler, asked):
    assert explain(compiler, asked)["remedy"] is None


def test_expectations(compiler):
    good = ("\nexpect allow request GET https://git.example.com/ours/info/refs?service=git-upload"
            "\nexpect deny request POST https://git.example.com/ours/git-receive-pack"
            "\nexpect allow secret KEY for api.test\nexpect deny env KEY")
    assert compiler("test", compiler.save(RULES + good)).stdout.endswith("4 passed, 0 failed\n")
    result = compiler("test", compiler.save(RULES + "\nexpect deny secret KEY for pay.test"))
    assert result.returncode == 1 and "rule     secret KEY for pay.test" in result.stdout


@pytest.mark.parametrize("rules, cause", [
    ("request GET https://a.test/a/../b", "dot segment"),
    ("request GET https://a.test/%2e%2e/*", "dot segment"),
    ("request GET https://a.test/a%2fb", "encoded separator"),
    ("request GET https://a.test/a%2*", "broken escape"),
    ("request GET https://a.test//*", "empty segment"),
    ("request GET https://a.test/bücher", "should be escaped"),
    ("request GET https://a.test/*/b", "only end the path"),
    ('request GET "https://a.test?b"', "never a query"),
    ("request GET http://a.test/", "cannot be inspected"),
    ("request GET https://*.a.test/", "cannot be inspected"),
    ("request CONNECT https://a.test/", "tunnel"),
    ("request GET https://a.test/ size 1MiB", "size"),
    ("request GET https://a.test/\nconnect a.test", "every request through"),
    ("request TRACE https://a.test/\nsecret K for a.test", "send the secret back"),
    ("secret K for a.test\nenv K", "two values"),
    ("secret K for 192.0.2.1", "cannot be inspected"),
    ("expect deny secret K a.test", "goes to a host"),
])
def test_errors(compiler, rules, cause):
    assert cause in compiler.errors(rules)[0]["message"]


def test_one_path_has_one_spelling_in_a_bundle(compiler):
    plain = compiler.bundle("request GET https://a.test/~a/.*").data
    assert compiler.bundle("request get HTTPS://A.test.:443/%7ea/%2E*").data == plain


def test_show_lists_requests_and_secrets_from_a_bundle(compiler):
    compiler.bundle('request POST https://a.test/v1/* total 5 because "it"\nsecret K for a.test')
    text = compiler("show", "p.ambc").stdout
    assert "POST https://a.test/v1/* total 5" in text and "K for a.test" in text
    assert "nowhere" not in text


def test_fmt_keeps_the_meaning(compiler):
    before = compiler.bundle("REQUEST  post https://a.test/A ,https://a.test/b  RATE 1/s\n"
                             "Secret Key FOR a.test")
    assert compiler("fmt", "p.ambit").returncode == 0
    text = (compiler.directory / "p.ambit").read_text()
    assert text.splitlines()[1:] == ["request POST https://a.test/A, https://a.test/b rate 1/s",
                                     "secret Key for a.test"]
    compiler.bundle(text.encode())
    (compiler.directory / "before.ambc").write_bytes(before.data)
    assert "no difference" in compiler("diff", "before.ambc", "p.ambc").stdout


def test_a_boundary_holds_requests_and_secrets(compiler):
    compiler.save("request POST https://a.test/v1/* total 9\nsecret K for a.test", "b.ambit")
    for rules, status in [("request POST https://a.test/v1/a total 9\nsecret K for a.test", 0),
                          ("request POST https://a.test/v1/a", 1), ("connect a.test", 1),
                          ("request POST https://a.test/v1/a total 9\nsecret L for a.test", 1)]:
        result = compiler("compile", compiler.save(rules), "-o", "p.ambc", "--within", "b.ambit")
        assert result.returncode == status, rules
