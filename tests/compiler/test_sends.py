"""`ambit show` says how many bytes a run can send, or which rules leave that unbounded."""

import json
import random

import pytest

KIB = 1 << 10
POST = "request POST https://a.test"


def sends(compiler, rules):
    result = compiler("show", compiler.save(rules.replace("; ", "\n")), "--json")
    assert result.returncode == 0, result.stderr
    topic = json.loads(result.stdout)["sends"]
    return topic["bytes"], [item["text"] for item in topic["items"]]


@pytest.mark.parametrize("rules, kibibytes", [
    ("", 0),
    ("deny connect a.test", 0),
    ("connect a.test, b.test upload 2KiB; connect localhost:80 upload 1KiB", 5),
    ("connect a.test upload 2KiB; connect a.test upload 3KiB; connect a.test tcp", 2),
    ("connect 192.0.2.0/24:1-9 upload 2KiB; connect 192.0.2.1:7; connect [::/0]:7 upload 1KiB", 3),
    (f"{POST}/a upload 2KiB; {POST}/b upload 1KiB", 3),
    (f"request * https://a.test/v1/* upload 2KiB; {POST}/v1/a; {POST}/v1/b* upload 9KiB", 2),
    ("connect * upload 2KiB ask; connect a.test upload 1KiB", 3),
])
def test_the_bound(compiler, rules, kibibytes):
    texts = [f"at most {kibibytes}KiB in all"] if kibibytes else []
    assert sends(compiler, rules) == (kibibytes * KIB, texts)


@pytest.mark.parametrize("rules, texts", [
    ("connect a.test; connect b.test upload 1KiB",
     ["at most 1KiB under budgets", "unbounded through `connect a.test:443`"]),
    (f"{POST}/a total 1", [f"unbounded through `{POST}/a total 1`"]),
    ("request * https://a.test/* upload 1KiB; request WEBSOCKET https://a.test/s",
     ["at most 1KiB under budgets", "unbounded through `request WEBSOCKET https://a.test/s`"]),
    (f"{POST}/* upload 1KiB ask; {POST}/a",
     ["at most 1KiB under budgets", f"unbounded through `{POST}/a`"]),
    ("connect *.x.test upload 1KiB; request POST https://a.x.test/a",
     ["at most 1KiB under budgets",
      "unbounded DNS names through `connect *.x.test:443 upload 1KiB`"]),
    ("connect * upload 1KiB total 5",
     ["at most 1KiB under budgets", "5 DNS names through `connect *:443 upload 1KiB total 5`"]),
    ("connect * ask", ["unbounded after a yes through `connect *:443 ask`"]),
    ("listen 80-82", ["unbounded through `listen 80-82`"]),
    ("socket /run/a; device /dev/ttyS0",
     ["unbounded through `device /dev/ttyS0`", "unbounded through `socket /run/a`"]),
    ("network direct; connect 192.0.2.1:7", ["unbounded through `connect 192.0.2.1:7`"]),
    ("isolation in-place shared-network",
     ["unbounded through `isolation in-place shared-network`"]),
])
def test_what_leaves_it_unbounded(compiler, rules, texts):
    assert sends(compiler, rules) == (None, texts)


def test_the_text(compiler):
    assert "\nSends         nothing\n" in compiler("show", compiler.save("")).stdout
    shown = compiler("show", compiler.save(f"{POST}/a upload 1MiB")).stdout
    assert "\nSends         at most 1MiB in all\n" in shown


def test_no_spending_of_random_budgets_passes_the_bound(compiler):
    chance = random.Random(1)
    requests = [(method, path) for method in ("GET", "POST", "PUT")
                for path in ("/", "/a", "/ab", "/a/b", "/a/c", "/c")]
    seen = set()
    for _ in range(60):
        rules = list({(chance.choice(["GET", "POST", "*"]),
                       chance.choice(["/*", "/a", "/a*", "/a/*", "/a/b"]),
                       chance.choice([0, 1, 2, 3])): 0 for _ in range(3)})
        bound, _ = sends(compiler, "; ".join(
            f"request {method} https://a.test{path}" + (f" upload {size}KiB" if size else "")
            for method, path, size in rules))
        left = {rule: rule[2] or float("inf") for rule in rules}
        sent = 0
        for method, path in chance.sample(requests, len(requests)):
            charged = [rule for rule in rules if rule[0] in (method, "*") and (
                path.startswith(rule[1][:-1]) if rule[1].endswith("*") else path == rule[1])]
            size = min((left[rule] for rule in charged), default=0)
            sent += size
            left |= {rule: left[rule] - size for rule in charged if rule[2]}
        assert (bound is None) == (sent == float("inf")), rules
        assert bound is None or sent * KIB <= bound, rules
        seen.add(bound is None)
    assert seen == {False, True}
