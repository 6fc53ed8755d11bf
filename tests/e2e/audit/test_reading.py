"""`ambit log`, on what real runs wrote."""

import hashlib
import json
import random

import pytest

from harness.checks import SHELL

pytestmark = pytest.mark.modes("rootless")


@pytest.fixture
def two_runs(ambit, log):
    rules = SHELL + "run true\nlimit time 1min\nguard rm deny -rf"
    ambit.sh(rules, "/usr/bin/true; /usr/bin/true; rm -rf /tmp/x; exit 3", options=log.options)
    ambit.sh(rules, "/usr/bin/true second", options=log.options)
    return [each["run"] for each in log.records("start")]


def test_a_summary_for_each_run(log, two_runs):
    first, second = log.read().stdout.split("Run ")[1:]
    assert first.startswith(two_runs[0]) and second.startswith(two_runs[1])
    for text in ("status 3", "2  /usr/bin/true", "run /usr/bin/rm (guard, `guard rm deny -rf` at"):
        assert text in first and text not in second
    assert "of 1min (" in first
    summary = json.loads(log.read("--json", "--run", two_runs[0][:10]).stdout)
    assert summary["commands"]["/usr/bin/true"] == {"count": 2} and summary["exit"]["status"] == 3


def test_filters(log, two_runs):
    def events(*options):
        lines = log.read("--json", *options).stdout.splitlines()
        return [json.loads(line)["event"] for line in lines]

    assert events("--records", "--last") == ["start", "run", "run", "exit"]
    assert events("--event", "exit,start", "--since", "1h") == ["start", "exit"] * 2
    assert events("--match", "true: /usr/bin/true second") == ["run"]
    assert set(events("--denied")) == {"run"} and events("--denied", "--last") == []
    assert "deny  run     /usr/bin/rm: rm -rf /tmp/x (guard" in log.read("--denied").stdout
    assert log.read("--since", "2999-01-01").returncode == 1
    for bad in (["--event", "runs"], ["--since", "soon"], ["--verify", "--denied"], ["extra"]):
        assert log.read(*bad).returncode == 2


def test_the_chain_is_as_published(log, two_runs):
    last = {}
    for line in log.path.read_bytes().splitlines():
        record = json.loads(line)
        body = line[: line.rindex(b',"hash":')]
        digest = hashlib.sha256(last.get(record["run"], "").encode() + body).hexdigest()
        assert record["hash"] == digest
        last[record["run"]] = digest
    assert all(f"last hash {digest}" in log.read("--verify").stdout for digest in last.values())


def test_verify_names_each_kind_of_damage(log, two_runs):
    lines = log.path.read_text().splitlines(keepends=True)
    damaged = {
        "record 2 was edited": [*lines[:2], lines[2].replace("true", "ture"), *lines[3:]],
        "record 2 is missing": lines[:2] + lines[3:],
        "records 0 to 1 are missing": lines[2:],
        "repeated": lines[:3] + lines[2:],
        "out of order": [lines[0], lines[2], lines[1], *lines[3:]],
        "no exit record": lines[:-1],
        "cut short": [*lines[:-1], lines[-1][:-9]],
        "not an audit record": [*lines, "{}\n"],
        "no record": [],
    }
    for words, content in damaged.items():
        log.path.write_text("".join(content))
        result = log.read("--verify")
        assert (result.returncode, words in result.stdout) == (1, True), words


def test_verify_notices_any_changed_bit(log, two_runs):
    whole = log.path.read_bytes()
    chance = random.Random(6)
    for _ in range(60):
        changed = bytearray(whole)
        changed[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        log.path.write_bytes(changed)
        assert log.read("--verify").returncode == 1


def test_a_hostile_log_cannot_drive_the_terminal(log):
    nasty = "\x1b[2J\x7f\x9b\u202e\nRun 0"
    common = {"time": nasty, "run": "0" * 16, "seq": 0, "hash": nasty}
    rule = {"text": nasty, "file": nasty}
    records = [
        {"event": "start", "command": [nasty], "notes": [nasty], "layers": {nasty: True}},
        {"event": "run", "verdict": "deny", "cause": nasty, "file": nasty, "rule": rule},
        {"event": nasty, "verdict": nasty, "name": nasty, "port": 1},
    ]
    log.path.write_text("".join(json.dumps(common | each) + "\n" for each in records))
    for options in ([], ["--json"], ["--records"], ["--records", "--json"], ["--verify"]):
        text = log.read(*options).stdout
        assert text and text.replace("\n", "").isprintable() and "\nRun 0" not in text


def test_follow_shows_records_as_they_come_and_survives_rotation(ambit, log):
    follower = ambit.spawn(log.program, "log", ambit.file(log.path), "-f", "--event", "exit")
    for status in (3, 4):
        ambit.sh(SHELL, f"exit {status}", options=log.options)
        assert follower.read_line().endswith(f"status {status}")
        log.path.rename(log.path.with_suffix(".old"))
    follower.stdout.close()
    assert follower.wait(timeout=30) == 0
