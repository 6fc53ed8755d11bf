"""`connect *`, and `ask` on `connect` and `request`."""

import json

import pytest

from harness.waiting import wait_until

from ..network.support.inspected import OK, answers, ask, request, start_tls
from ..network.support.network import OTHER, PUBLIC
from .support import NAMED, approver, printed_rule

rootless = pytest.mark.modes("rootless")


def talk(box, person, answer, host="good.test", port=7):
    box.begin("talk", host, port, b"x")
    printed = person.answer(answer)
    return box.result(), printed


def test_once_no_and_for_this_run(sandbox, network, person, log):
    server = network.serve(PUBLIC, 7)
    box = sandbox('connect *:7 ask because "new hosts"', options=[*NAMED, *log.options])
    outcome, printed = talk(box, person, "once")
    assert outcome == b"x" and "connect good.test:7" in printed and "new hosts" in printed
    outcome, printed = talk(box, person, "no")
    assert (outcome, printed_rule(printed)) == ("ECONNRESET", "deny connect good.test:7")
    assert talk(box, person, "run")[0] == box.talk("good.test", 7, b"x") == b"x"
    assert talk(box, person, "no", "evil.test")[0] == "ECONNRESET"
    assert box.talk("good.test", 8) == "EPERM"
    assert server.received(3) == [b"x"] * 3
    errors = box.end()
    assert "ambit approve job" in errors and "evil.test:7 was refused: the answer was no" in errors

    verdicts = [(each["verdict"], each.get("cause")) for each in log.records("connect", port=7)]
    asked, allowed, declined = ("ask", None), ("allow", None), ("deny", "declined")
    assert verdicts == [asked, allowed, asked, declined, asked, allowed, allowed, asked, declined]
    by = f"uid {person.ambit.account.id}"
    assert [(each["question"], each["answer"], each["by"]) for each in log.records("answer")] == [
        (1, "once", by), (2, "no", by), (3, "run", by), (4, "no", by)]
    summary = json.loads(person.do("log", log.path, "--json").stdout)
    assert summary["answers"][f"good.test:7 (run, by {by})"]["count"] == 1
    assert summary["hosts"]["good.test:7"]["count"] == 3
    assert person.do("log", log.path, "--verify").returncode == 0


@pytest.mark.modes("root", "rootless")
def test_no_name_leaves_before_a_yes(sandbox, network, person):
    network.dns(f"--address=/far.test/{PUBLIC}")
    network.serve(PUBLIC, 7)
    box = sandbox("connect *:7 ask")
    assert box.lookup("looked.far.test")[0].startswith("198.18.")
    assert talk(box, person, "no", "refused.far.test")[0] == "ECONNRESET"
    box.begin("talk", "allowed.far.test", 7, b"x")
    person.questions()
    assert network.names_asked() == set()
    person.answer("once")
    assert box.result() == b"x"
    assert network.names_asked() == {"allowed.far.test"}


@rootless
def test_a_plain_grant_and_a_denial_need_no_question(sandbox, network, log):
    network.serve(PUBLIC, 7)
    box = sandbox("connect *:7 total 1 ask", "connect good.test:7", "deny connect evil.test",
                  options=log.options)
    assert [box.talk("good.test", 7, b"x") for _ in range(2)] == [b"x"] * 2
    assert box.talk("evil.test", 7) == box.lookup("evil.test") != b""
    box.end()
    assert log.records(verdict="ask") == []


@pytest.mark.modes("root", "rootless")
def test_the_star_covers_only_public_names(sandbox, network):
    network.add_addresses("10.1.2.3", "169.254.7.7")
    server = network.serve("0.0.0.0", 7)
    for name, address in {"in.test": "10.1.2.3", "own.test": "127.0.0.1", "bare": PUBLIC,
                          "near.test": "169.254.7.7"}.items():
        network.name(name, address)
    box = sandbox("connect *:7")
    assert box.talk("good.test", 7, b"x") == b"x"
    assert {box.talk(name, 7) for name in ("in.test", "own.test", "near.test")} == {"ECONNRESET"}
    assert box.talk(PUBLIC, 7) == box.talk("good.test", 8) == "EPERM"
    assert box.lookup("bare") == box.lookup("a.0x7") == box.lookup("not a name")
    assert box.talk("localhost", 7) == "ECONNREFUSED"
    assert server.received() == [b"x"]


@rootless
def test_a_yes_does_not_lift_the_other_checks(sandbox, network, person):
    network.add_addresses("10.1.2.3")
    network.name("in.test", "10.1.2.3")
    server = network.serve("0.0.0.0", 7)
    box = sandbox("connect *:7 total 2 ask")
    assert talk(box, person, "run", "in.test")[0] == "ECONNRESET"
    assert talk(box, person, "run")[0] == b"x"
    assert box.talk("good.test", 7, b"x") == box.talk("evil.test", 7) == "ECONNRESET"
    assert server.received() == [b"x"]


@rootless
@pytest.mark.parametrize("rule, host, port, permanent", [
    ("connect *:80 tcp ask", "good.test", 80, "connect good.test:80 tcp"),
    ("connect *.corp.test:7 private ask", "a.corp.test", 7, "connect a.corp.test:7 private"),
    ("connect 198.51.100.0/24:7 ask", OTHER, 7, f"connect {OTHER}:7"),
    ("connect localhost:7-9 ask", "127.0.0.1", 7, "connect localhost:7"),
])
def test_the_printed_rule_makes_a_yes_permanent(sandbox, network, person, rule, host, port,
                                                permanent):
    network.name("a.corp.test", "127.0.0.1")
    network.serve("0.0.0.0", port)
    box = sandbox(rule)
    outcome, printed = talk(box, person, "once", host, port)
    assert (outcome, printed_rule(printed)) == (b"x", permanent)
    box.end()
    assert sandbox(rule, permanent).talk(host, port, b"x") == b"x"


@rootless
def test_questions_are_merged_and_bounded(sandbox, network, person):
    network.serve(PUBLIC, 7)
    box = sandbox("connect *:7 ask", options=["--quiet"])
    for key in range(5):
        box.connect(key, "good.test", 7)
    for number in range(70):
        box.connect(f"other{number}", f"h{number}.test", 7)
    status = person.status(lambda run: run["refusal_count"] == 7)
    assert [each["name"] for each in status["questions"]] == [
        "good.test", *(f"h{number}.test" for number in range(63))]
    person.answer("once")
    for key in range(5):
        box.send(key, b"x")
        assert box.finish(key) == b"x"
    assert box.end() == ""


@rootless
def test_a_question_times_out_to_no(ambit, sandbox, network, log):
    server = network.serve(PUBLIC, 7)
    for options in ([], approver(ambit, "exec sleep 600")):
        box = sandbox("connect *:7 ask", options=["--ask-timeout=1", *log.options, *options])
        assert box.talk("good.test", 7, b"x") == "ECONNRESET"
        assert "got no answer; the rule `connect good.test:7`" in box.end()
    assert [each["answer"] for each in log.records("answer")] == ["timeout"] * 2
    assert server.peers == []


@rootless
def test_the_end_of_the_run_refuses_what_waits(sandbox, network, person, log):
    server = network.serve(PUBLIC, 7)
    box = sandbox("connect *:7 ask", options=log.options)
    box.connect("a", "good.test", 7)
    box.send("a", b"x")
    person.questions()
    assert "was lost" in box.end()
    assert [each["answer"] for each in log.records("answer")] == ["none"]
    assert server.peers == []


def test_the_approver_answers(ambit, sandbox, network):
    network.serve(PUBLIC, 7)
    asked = ambit.outside / "asked"
    options = [*NAMED, *approver(ambit, f"tee {asked} | grep -q good")]
    box = sandbox("connect *:7 ask", options=options)
    assert (box.talk("evil.test", 7, b"x"), box.talk("good.test", 7, b"x")) == ("ECONNRESET", b"x")
    question = json.loads(asked.read_text())
    assert [question[key] for key in ("kind", "name", "port", "id", "run", "allow_rule")] == [
        "connect", "good.test", 7, 2, "job", "connect good.test:7"]
    assert question["rule"]["text"] == "connect *:7 ask"


@pytest.mark.modes("sudo")
def test_an_approver_can_answer_for_the_run(ambit, sandbox, network):
    network.serve(PUBLIC, 7)
    asked = ambit.outside / "asked"
    script = f"echo >> {asked}; {ambit.programs}/ambit approve job --run --id 1; exit 1"
    box = sandbox("connect *:7 ask", options=[*NAMED, *approver(ambit, script)])
    assert [box.talk("good.test", 7, b"x") for _ in range(3)] == [b"x"] * 3
    assert asked.read_text() == "\n"


@rootless
def test_a_late_yes_of_the_approver_answers_no_other_question(ambit, sandbox, network, person):
    server = network.serve(PUBLIC, 7)
    started = ambit.outside / "started"
    script = f"grep -q good || exit 1; trap 'exit 0' TERM; touch {started}; sleep 600"
    box = sandbox("connect *:7 ask", options=approver(ambit, script))
    box.connect("first", "good.test", 7)
    wait_until(started.exists, "the approver is asked")
    box.begin("talk", "evil.test", 7, b"x")
    person.questions(2)
    person.answer("no")
    assert box.result() == "ECONNRESET" and server.peers == []


REQUESTS = ("request GET https://good.test/*", "request * https://good.test/v1/* ask")


@rootless
def test_a_request_waits_and_others_do_not(sandbox, network, person):
    server = start_tls(network, answers())
    box = sandbox(*REQUESTS)
    assert (ask(box, "GET /v1/a").status, ask(box, "POST /v2/a").status) == (200, 403)
    post = request("POST /v1/a?q=1", "Content-Length: 2", body="hi")
    box.begin("requests", "good.test", 443, post)
    assert "request POST good.test:443/v1/a" in person.answer("no")
    status, _, body = box.result()[0]
    assert status == 403 and "the answer was no" in body
    box.begin("requests", "good.test", 443, post)
    assert printed_rule(person.answer("run")) == "request POST https://good.test/v1/a"
    assert box.result()[0][0] == box.requests("good.test", 443, post)[0][0] == 200
    box.begin("requests", "good.test", 443, request("DELETE /v1/a"))
    person.answer("no")
    assert box.result()[0][0] == 403
    box.end()
    assert server.received(3) == [request("GET /v1/a"), post, post]


@rootless
def test_a_request_outlasts_the_servers_idle_connection(sandbox, network, person):
    server = start_tls(network, answers())
    box = sandbox(*REQUESTS)
    box.connect_inspected("kept", "good.test")
    first, second, third = request("GET /a"), request("PUT /v1/a"), request("PUT /v1/a")
    box.send("kept", first + second + third)
    assert box.receive_until("kept", b"ok") == OK
    person.questions()
    server.peers[0].socket.shutdown(2)
    person.answer("once")
    assert box.receive_until("kept", b"ok") == OK
    person.answer("no")
    assert box.receive_until("kept", None)[0].startswith(b"HTTP/1.1 403")
    assert server.received(2) == [first, second]


@rootless
def test_a_client_that_leaves_withdraws_its_request(sandbox, network, person):
    server = start_tls(network, answers())
    box = sandbox(*REQUESTS)
    box.connect_inspected("gone", "good.test")
    box.send("gone", request("PUT /v1/a"))
    person.questions()
    box.close("gone")
    person.status(lambda run: not run["questions"])
    assert server.peers == []
