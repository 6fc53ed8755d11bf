"""`ambit replay` on logs from other hosts. tests/e2e/audit/ compares it with the enforcer."""

import json

from .logs import allowed, command, connection, refused, run_lines

JOBS = "use std/base\nparam workspace under /srv/jobs default cwd\n"


def replay(compiler, rules, lines, *options):
    (compiler.directory / "log").write_text("".join(lines))
    return compiler("replay", compiler.save(rules), "log", *options)


def findings(compiler, rules, lines, *options):
    result = replay(compiler, rules, lines, "--json", *options)
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["refused"])
    found = {kind: {each["action"]: each["rule"] and each["rule"]["text"] for each in report[kind]}
             for kind in ("refused", "asked", "allowed")}
    found["unused"] = {each["text"] for each in report["unused"]}
    return found | {"unknown": " ".join(each["text"] for each in report["unknown"])}


def test_commands_that_this_host_lacks(compiler):
    lines = run_lines(1, command("/opt/py/python3.99", rule="run python3"),
                      command("/usr/bin/absent", "push", "--force"), command("/usr/bin/gone"),
                      command("/usr/bin/asked"), refused("run", file="/usr/bin/new", arguments=[]))
    rules = "use std/base, std/go\nrun python3, absent, new, idle\nrun asked ask\n"
    found = findings(compiler, rules + "guard absent deny push --force", lines)
    assert found["refused"] == {
        "run /usr/bin/gone": None,
        "run /usr/bin/absent push --force": "guard absent deny push --force",
    }
    assert list(found["asked"]) == ["run /usr/bin/asked"]
    assert list(found["allowed"]) == ["run /usr/bin/new"]
    assert found["unused"] == {"run idle", "use std/go"} and "--trace" in found["unknown"]
    assert not findings(compiler, rules + "run gone", lines)["refused"]


def test_each_run_has_its_own_workspace_and_home(compiler):
    def run(number, root, **start):
        records = [allowed("write", "write $workspace", path=f"{root}/{name}")
                   for name in ("a", "sub/b.pem", ".git/config")]
        home = allowed("read", "read ~/.netrc", path="/home/other/.netrc")
        return run_lines(number, *records, home, trace=True, **start)

    lines = run(1, "/srv/jobs/1") + run(2, "/srv/jobs/2", set=["workspace=../2/."])
    rules = JOBS + "write $workspace\nread /opt/idle\n"
    found = findings(compiler, rules + "read ~/.netrc", lines)
    assert not found["refused"] and found["unused"] >= {"read /opt/idle"}
    found = findings(compiler, rules + "hide $workspace/**/*.pem\nprotect $workspace/.git", lines)
    assert found["refused"] == {"write $workspace/sub/b.pem": "hide $workspace/**/*.pem",
                                "write $workspace/.git/config": "protect $workspace/.git",
                                "read ~/.netrc": None}
    without_start = findings(compiler, rules, lines[1:6])
    assert not without_start["refused"] and "does not locate" in without_start["unknown"]


def test_a_log_in_the_place_of_the_policy_is_one_error(compiler):
    (compiler.directory / "log").write_text("".join(run_lines(1, command("/usr/bin/ls"))))
    result = compiler("replay", "log", compiler.save(JOBS))
    assert result.returncode == 2 and result.stderr.count("error:") == 1
    assert "this is an audit log, not a policy" in result.stderr


def test_a_proposed_rule_compiles(compiler):
    paths = ["/opt/plain", "/opt/it\u2019s", "/opt/soft\u00adhyphen"]
    lines = run_lines(1, *(allowed("read", "read /opt", path=path) for path in paths), trace=True)
    report = json.loads(replay(compiler, JOBS, lines, "--json").stdout)
    remedies = {each["action"]: each["remedy"] for each in report["refused"]}
    assert [remedies[f"read {path}"] for path in paths] == [
        "read /opt/plain", 'read "/opt/it\u2019s"', None]
    mended = findings(compiler, JOBS + "\n".join(filter(None, remedies.values())), lines)
    assert list(mended["refused"]) == [f"read {paths[2]}"]


def test_what_a_checkout_would_do_is_not_guessed(compiler):
    lines = run_lines(1, refused("write", path="/srv/jobs/1/.git/hooks/x"),
                      allowed("write", "write $workspace", path="/srv/jobs/1/.git/index"),
                      trace=True)
    found = findings(compiler, JOBS + "write $workspace\nuse std/checkout", lines)
    assert not found["allowed"] and not found["refused"] and "git directory" in found["unknown"]
    assert "use std/checkout" not in found["unused"]


def test_launches_and_limits(compiler):
    lines = run_lines(1, directory="/home/x") + run_lines(2, set=["old=/x"])
    found = findings(compiler, JOBS + "param data\nlimit time 4s\nlimit processes 9", lines)
    assert set(found["refused"]) == {"launch with workspace=/home/x", "launch with --set old",
                                     "launch without --set data", "go beyond the limit on time"}
    assert "tighter limit" in found["unknown"]
    assert not findings(compiler, JOBS + "limit time 6s", run_lines(1))["refused"]


def test_the_network(compiler):
    close = {"event": "close", "name": "up.test", "port": 443, "sent": 600}
    lines = run_lines(1, *map(connection, ["a.test", "b.test", "up.test", "seen.test"]),
                      connection("raw.test", "tcp"),
                      connection("in.test") | {"address": "10.0.0.1"},
                      connection("twice.test") | {"count": 2}, close, close,
                      allowed("listen", "listen 8000", port=8000), {"event": "lost", "count": 3})
    rules = """connect a.test:443, raw.test:443, idle.test:443, in.test:443
               connect up.test:443 upload 1KiB
               connect twice.test:443 total 1
               request GET https://seen.test/"""
    found = findings(compiler, rules, lines)
    assert set(found["refused"]) == {"connect b.test:443", "connect twice.test:443", "listen 8000",
                                     "send more to up.test:443", "connect in.test:443"}
    assert "connect idle.test:443" in found["unused"]
    assert "request GET https://seen.test/" not in found["unused"]
    assert all(words in found["unknown"] for words in ("not inspected", "`tcp`", "lost"))


def test_selection_and_statuses(compiler):
    lines = run_lines(1, connection("a.test"), labels={"team": "a"}) + run_lines(2) + ['{"time":\n']
    assert replay(compiler, "", lines).returncode == 1
    assert "A line was cut" in findings(compiler, "connect a.test:443", lines)["unknown"]
    for options in (["--label", "team=b"], ["--until", "2030-01-31"], ["--json", "--markdown"]):
        assert replay(compiler, "", lines, *options).returncode == 2
    assert replay(compiler, "nonsense", lines).returncode == 2


def test_text_from_a_log_stays_text(compiler):
    lines = run_lines(1, command("/tmp/``<img>@all\x1b\n# x", rule="run /tmp"))
    markdown = replay(compiler, "run idle", lines, "--markdown").stdout
    assert markdown.startswith("### Replay of 1 run against `p.ambit`: 1 action would now be")
    assert "\n- ``` run /tmp/``<img>@all\\x1b\\x0a# x ```: 1 time" in markdown
    assert "#### Grants that no run used\n\n- `run idle` (`p.ambit:2`)\n" in markdown
    assert replay(compiler, "", lines).stdout.replace("\n", "").isprintable()
