"""What `explain` and `log` say about requests is what the real gate does."""

import json
import os
import random
import subprocess

import pytest

from harness import PATIENCE

from .support.inspected import answers, ask, request, start_tls
from .support.network import PUBLIC

pytestmark = pytest.mark.modes("rootless")

PATTERNS = ["/", "/*", "/a", "/%61*", "/a/*", "/a/b", "/.*", "/b%20c"]
PATHS = ["/", "/a", "/ab", "/%61/b", "/a/c?d", "/a/../b", "/a//b", "/.x", "/b%20c", "/A", "/a%2Fb",
         "/a/b;c", "/a/b%2f.."]


def review(ambit, *words):
    command = [ambit.programs / "ambit", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("seed", range(int(os.environ.get("AMBIT_TEST_SEEDS", "2"))))
def test_explain_agrees_with_the_gate(ambit, sandbox, network, seed):
    chance = random.Random(seed)
    start_tls(network, answers())
    rules = [f"request {chance.choice(['GET', 'PUT', '*'])} https://good.test{pattern}"
             for pattern in chance.sample(PATTERNS, 4)]
    box = sandbox(*rules)
    policy = ambit.policy("\n".join(rules))
    seen = set()
    for method, path in [(method, path) for method in ("GET", "PUT") for path in PATHS]:
        status = review(ambit, "explain", policy, "request", method, f"https://good.test{path}")
        seen.add((status.returncode, ask(box, f"{method} {path}").status))
    assert seen == {(0, 200), (1, 403)}, rules


@pytest.mark.modes("root", "rootless")
def test_explain_agrees_with_the_gate_on_any_method(ambit, sandbox, network):
    server = start_tls(network, answers())
    rules = "request * https://good.test/any\nrequest FROB https://good.test/one"
    box, policy = sandbox(rules), ambit.policy(rules)
    verdicts = {"FROB /any": 0, "QUERY /any": 0, "VERSION-CONTROL /any": 0, "FROB /one": 0,
                "FROBS /one": 1, "POST /one": 1, "CONNECT /any": 1}
    for start, verdict in verdicts.items():
        method, path = start.split()
        status = review(ambit, "explain", policy, "request", method, f"https://good.test{path}")
        assert (status.returncode, ask(box, start).status) == (verdict, [200, 403][verdict]), start
    box.end()
    assert [data.split()[0] for data in server.received(4)] == [
        b"FROB", b"QUERY", b"VERSION-CONTROL", b"FROB"]


@pytest.mark.modes("root", "rootless")
def test_explain_agrees_with_the_gate_on_a_tunnel_in_plain_http(ambit, sandbox, network):
    network.serve(PUBLIC, 80)
    message = request("CONNECT good.test:80")
    question = ["request", "CONNECT", "http://good.test/"]
    strict, remedy = "connect good.test:80", "connect good.test:80 tcp"
    refusal = review(ambit, "explain", ambit.policy(strict), *question)
    assert refusal.returncode == 1 and remedy in refusal.stdout
    assert sandbox(strict).talk("good.test", 80, message) == "ECONNRESET"
    assert review(ambit, "explain", ambit.policy(f"{strict}\n{remedy}"), *question).returncode == 0
    assert sandbox(strict, remedy).talk("good.test", 80, message) == message


def test_the_log_counts_requests_and_says_why_some_were_refused(ambit, sandbox, network):
    start_tls(network, answers())
    log = ambit.outside / "audit.jsonl"
    box = sandbox("request GET https://good.test/a* total 2", options=["--audit", log])
    starts = ["GET /a?x", "GET /a", "PUT /a", "GET /a/../b", "GET /ab"]
    assert [ask(box, start).status for start in starts] == [200, 200, 403, 403, 429]
    box.end()

    summary = json.loads(review(ambit, "log", log, "--json").stdout)
    assert summary["requests"] == {"GET good.test:443/a": {"count": 2}}
    text = review(ambit, "log", log).stdout
    assert "Requests\n        2  GET good.test:443/a\n" in text
    assert "request PUT good.test:443/a (no rule allows it)" in text
    assert "/a/../b (ambiguous: the path has a dot segment" in text
    assert "/ab (budget, `request GET https://good.test/a* total 2` at" in text
