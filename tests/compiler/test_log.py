"""`ambit log` on many files, with labels and dates, and as OCSF."""

import bz2
import gzip
import json
import lzma
import random
import subprocess
from datetime import datetime, timedelta, timezone

import pytest

from .logs import allowed, command, connection, refused, run_lines

TRUE = command("/usr/bin/true")


def save(compiler, name, lines, compress=bytes):
    (compiler.directory / name).write_bytes(compress("".join(lines).encode()))
    return name


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


def test_files_are_read_oldest_first_and_repeats_once(compiler):
    lines = run_lines(1, *(TRUE | {"time": f"2030-01-31T09:01:{n:02}.000Z"} for n in range(8)))
    kinds = [gzip.compress, lzma.compress, bz2.compress, zstd, bytes]
    names = [save(compiler, f"log.{9 - n}", lines[2 * n:2 * n + 3], compress)
             for n, compress in enumerate(kinds)]
    assert "intact, 10 records" in compiler("log", "--verify", *sorted(names)).stdout
    (summary,) = objects(compiler("log", "--json", "--last", *sorted(names)))
    assert summary["commands"] == {"/usr/bin/true": {"count": 8}}
    broken = compiler("log", "--verify", names[0], *names[2:])
    assert broken.returncode == 1 and "log.7: line 1: " in broken.stdout


def test_damage_hides_no_later_run(compiler):
    cut = save(compiler, "a.gz", run_lines(1, *[TRUE] * 50), lambda x: gzip.compress(x)[:-200])
    glued = [run_lines(2)[0][:70], "\0" * 9, *run_lines(3, time="2030-02-01T00:00:00.000Z")]
    result = compiler("log", "--json", cut, save(compiler, "b", glued))
    assert result.returncode == 2 and "a.gz" in result.stderr and "b: line 1" in result.stderr
    assert [each["run"][7] for each in objects(result) if each["start"] and each["exit"]] == ["3"]
    assert "needs the program gzip" in compiler("log", cut, env={"PATH": "/absent"}).stderr


def test_summaries_do_not_wait_for_a_run_that_never_ends(compiler):
    lines = run_lines(0, ends=False) + [line for n in range(1, 600) for line in run_lines(n, TRUE)]
    runs = [int(each["run"][:8], 16) for each in objects(
        compiler("log", "--json", save(compiler, "log", lines)))]
    assert runs == [*range(1, 515), 0, *range(515, 600)]


def test_what_did_this_agent_do_yesterday(compiler):
    def run(number, agent, days):
        time = datetime.now(timezone.utc) - timedelta(days=days)
        return run_lines(number, labels={"agent": agent}, time=f"{time:%FT%T}.000Z")

    log = save(compiler, "log", run(1, "a", 2) + run(2, "a", 1) + run(3, "b", 1) + run(4, "a", 0))

    def runs(*options):
        summaries = objects(compiler("log", log, "--json", *options))
        return "".join(each["run"][-1] for each in summaries)

    assert runs("--label", "agent=a", "--since", "yesterday", "--until", "today") == "2"
    assert runs("--label", "agent=b", "--last") == "3" and runs("--label", "agent=c") == ""
    assert runs("--since", "36 hours ago") == "234" and runs("--until", "12h ago") == "123"
    assert runs("--since", "last week", "--until", "now") == "1234"
    weekday = f"{datetime.now(timezone.utc) - timedelta(days=1):%A}"
    assert runs("--since", weekday) == runs("--since", f"last {weekday[:3]} 0:00") == "234"
    assert compiler("log", log, "--label", "agent").returncode == 2


@pytest.mark.parametrize("text", [
    "2030-01-31T21:00", "2030-01-31 21:00:00", "2030-01-31T21:00:00.000Z", "2030/1/31 9pm",
    "2030-01-31T22:30+01:30", "2030-01-31 16:00 -05", "31 Jan 2030 21:00 UTC",
    "January 31, 2030 at 9:00 PM",
])
def test_spellings_of_one_moment(compiler, text):
    times = ["2030-01-31T20:59:59.999Z", "2030-01-31T21:00:00.000Z"]
    log = save(compiler, "log", run_lines(1, time=times[0]) + run_lines(2, time=times[1]))
    for option, time in zip(("--until", "--since"), times):
        (summary,) = objects(compiler("log", log, "--json", option, text))
        assert summary["first"] == time


def test_what_is_no_moment_is_refused(compiler):
    log = save(compiler, "log", run_lines(1))
    for text in ("", "soon", "2030-02-31", "yesterday at", "3 moons ago", "25:00", "today+1x", "5"):
        assert compiler("log", log, "--since", text).returncode == 2, text


def test_the_parser_agrees_with_python(compiler):
    chance = random.Random(17)
    sample = '{"a":[1,-2.5e+3,true,null,"é\\n\\u00e9\\ud83d\\ude00",{}],"b":"0123456789","c":0}'
    texts = [sample]
    for _ in range(3000):
        at = chance.randrange(len(sample))
        texts.append(sample[:at] + chance.choice('"\\,:[]{}0-.eEua \t\x01é') +
                     sample[at + chance.randrange(2):])
    lines = [f'{{"time":"t","run":"{"0" * 16}","seq":{n},"event":"e","x":{text}}}\n'
             for n, text in enumerate(texts)]

    def without_repeats(pairs):
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    def parsed(line):
        try:
            value = json.loads(line, object_pairs_hook=without_repeats)
            json.dumps(value, ensure_ascii=False).encode()  # which refuses half a surrogate pair
            return value
        except ValueError:
            return None

    printed = objects(compiler("log", "--records", "--json", save(compiler, "log", lines)))
    assert printed == [each for each in map(parsed, lines) if each] and len(printed) > 500


def test_ocsf(compiler):
    request = {"name": "a.test", "port": 443, "method": "POST", "path": "/v1"}
    records = {
        100701: TRUE | {"pid": 4},
        100702: {"event": "joined", "pid": 4, "status": 3},
        100102: allowed("read", "read /usr", path="/usr/x"),
        100103: refused("write", path="/etc/x"),
        100304: refused("syscall", name="mount", number=165),
        400101: connection("a.test"),
        400102: {"event": "close", "name": "a.test", "port": 443, "sent": 1, "received": 2},
        400105: refused("connect", address="192.0.2.1", port=22),
        400301: allowed("lookup", "connect a.test:443", name="a.test"),
        400206: {"event": "response", **request, "status": 201},
        400299: allowed("request", "request", **request | {"method": "PROPFIND"}),
        99: {"event": "lost", "count": 7},
    }
    lines = run_lines(1, *records.values(), labels={"agent": "a"})
    log = save(compiler, "log", lines)
    events = objects(compiler("log", "--ocsf", log))
    assert [each["type_uid"] for each in events] == [100701, *records, 100702]
    required = {0: "message", 1001: "file", 1003: "kernel", 1007: "process", 4001: "dst_endpoint",
                4002: "http_request", 4003: "query"}
    for event, line in zip(events, lines):
        assert event["type_uid"] == 100 * event["class_uid"] + event["activity_id"]
        assert event["category_uid"] == event["class_uid"] // 1000
        assert event[required[event["class_uid"]]] and event["unmapped"] == json.loads(line)
        assert (event["time"], event["metadata"]["labels"]) == (1896080400000, ["agent=a"])
    by_type = {each["type_uid"]: each for each in events}
    assert by_type[400206]["http_response"] == {"code": 201}
    assert by_type[400102]["traffic"] == {"bytes_out": 1, "bytes_in": 2}
    for event in objects(compiler("log", "--ocsf", "--denied", log)):
        assert (event["action_id"], event["disposition_id"], event["severity_id"]) == (2, 2, 2)
        assert (event["device"]["hostname"], event["actor"]["user"]) == (
            "h.example.com", {"uid": "1000"})
