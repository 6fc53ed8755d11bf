"""What a fleet's log needs: labels, the policy's name, refused launches, statuses and replay."""

import json
import subprocess

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends, assert_refuses_to_start

from ..hold.support import Held
from ..network.support.inspected import answers, ask, start_tls

pytestmark = pytest.mark.modes("rootless")


def replay(ambit, log, rules):
    words = [log.program, "replay", "--json", ambit.policy(rules), log.path]
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def test_labels_are_in_every_record(ambit, log):
    for agent in ("a\\7\x1b", "other"):
        options = [*log.options, "--label", f"agent={agent}", "--label", "team=x=y"]
        assert ambit.sh(SHELL, "cat /dev/null", options=options).returncode == 0
    assert [each["labels"] for each in log.records()[:4]] == [
        {"agent": "a\\\\7\\x1b", "team": "x=y"}] * 4
    assert log.is_intact()
    chosen = log.read("--label", "agent=a\\7\x1b", "--label", "team=x=y", "--records")
    assert len(chosen.stdout.splitlines()) == 4
    bad = {"KEY=VALUE": ["a b=c"], "two values": ["a=1", "a=2"], "longer": ["a=" + "x" * 256]}
    for reason, labels in bad.items():
        options = [*log.options, *(f"--label={each}" for each in labels)]
        assert_refuses_to_start(ambit, "", reason, options=options)
    assert_refuses_to_start(ambit, "", "needs --audit", options=["--label", "a=1"])


def test_start_names_the_policy_and_its_boundary(ambit, log):
    policy, boundary = ambit.policy(SHELL), ambit.compile(SHELL + "run seq")
    bundle = ambit.outside / "within.ambc"
    subprocess.run([log.program, "compile", policy, "--within", boundary, "-o", bundle], check=True)
    for each in (boundary, bundle):
        assert ambit.sh(each, ":", options=log.options).returncode == 0
    outer, inner = log.records("start")
    assert (inner["policy"], inner["boundary"]) == (policy.name, outer["bundle"])
    assert outer["boundary"] is None and inner["home"] == str(ambit.home)


@pytest.mark.modes("root", "rootless", "sudo")
def test_a_refused_launch_is_recorded_with_its_reason(ambit, log):
    signers = ambit.file(ambit.outside / "signers")
    launches = [
        (ambit.outside / "absent.ambc", [], "No such file"),
        (ambit.file(ambit.outside / "junk.ambc", "junk"), [], "cannot use the bundle"),
        (ambit.compile(SHELL), ["--trust", signers], "demands a signature"),
        (ambit.compile(SHELL), ["--approver", "/absent"], "--approver /absent"),
        (ambit.compile(SHELL + "read /absent"), [], "read /absent"),
    ]
    for bundle, options, reason in launches:
        options = [*log.options, "--label", "agent=a", *options]
        assert_ends(ambit.run(bundle, "echo", "hush", options=options), 125, reason)
        record = log.records()[-1]
        assert reason in record["reason"] and record["labels"] == {"agent": "a"}
        assert (record["bundle_file"], record["program"]) == (str(bundle), "echo")
    assert [each["event"] for each in log.records()] == ["refused"] * len(launches)
    assert log.is_intact() and "hush" not in log.path.read_text()
    assert "  refused   `read /absent`" in log.read("--last").stdout
    assert len(log.read("--denied").stdout.splitlines()) == len(launches)


def test_each_joined_command_has_its_status(ambit, log):
    held = Held(ambit, SHELL, options=log.options).ready()
    statuses = [held.sh(script).returncode for script in (":", "exit 3", "kill -9 $$")]
    held.end()
    assert [each["status"] for each in log.records("joined")] == statuses == [0, 3, 137]
    assert [each["pid"] for each in log.records("joined")] == [
        each["pid"] for each in log.records("run")]
    assert "1  status 3" in log.read().stdout


def test_each_response_has_its_status_and_requests_replay(ambit, sandbox, network, log):
    start_tls(network, answers())
    box = sandbox("request GET https://good.test/docs/*", options=log.options)
    assert [ask(box, f"GET {path}").status for path in ("/docs/a?hush", "/other")] == [200, 403]
    box.end()
    response = log.only("response")
    assert [response[key] for key in ("method", "path", "status")] == ["GET", "/docs/a", 200]
    assert "1  GET good.test:443/docs/a, answered 200" in log.read().stdout

    report = replay(ambit, log, "use std/base, std/python\nrequest GET https://good.test/other")
    assert [each["action"] for each in report["refused"] if "good" in each["action"]] == [
        "request GET https://good.test/docs/a"]
    assert [each["action"] for each in report["allowed"]] == ["request GET https://good.test/other"]


def test_a_cut_line_does_not_spoil_the_next_run(ambit, log):
    ambit.sh(SHELL, ":", options=log.options)
    log.path.write_bytes(log.path.read_bytes()[:-30])
    ambit.sh(SHELL, "exit 4", options=log.options)
    assert json.loads(log.path.read_text().splitlines()[3])["event"] == "start"
    result = log.read("--last")
    assert "status 4" in result.stdout and "line 3: a record is cut short" in result.stderr


def test_replay_agrees_with_the_enforcer(ambit, log):
    """For each narrower policy, replay finds a refusal if and only if the job then fails."""
    ambit.file(ambit.workspace / "data/in", "x")
    ambit.file(ambit.workspace / "tool", "#!/usr/bin/perl\n", 0o755)
    note = ambit.file(ambit.home / "note")
    job = "set -e; cat data/in ~/note; echo > out; ./tool; seq 1; seq 2; rm out; echo > /tmp/x"
    whole = SHELL + WORKSPACE + "read ~/note\nrun seq, perl, $workspace/tool\n"
    assert ambit.sh(whole, job, options=[*log.options, "--trace"]).returncode == 0
    policies = {
        whole: True,
        whole + "hide $workspace/*.key\nguard seq deny 3\nguard seq total 2": True,
        whole + f"hide {note}": False,
        whole + "hide $workspace/**/in": False,
        whole + "guard seq deny 2": False,
        whole + "guard seq total 1": False,
        whole + "deny run cat": False,
        whole.replace("read ~/note\n", ""): False,
        whole.replace("perl, ", ""): False,
        whole.replace(", $workspace/tool", ""): False,
        whole.replace("write $workspace", "read $workspace"): False,
    }
    for rules, works in policies.items():
        refused = replay(ambit, log, rules)["refused"]
        assert (ambit.sh(rules, job).returncode == 0, not refused) == (works, works), rules
