"""What `compile --within` admits beyond `ambit diff`, and the conditions that it records."""

import json

import pytest

from .conftest import ROOT

BASE = "use std/base\n"
JOB = "param w under /srv/jobs; write $w; "
CEILING = BASE + JOB + "protect $w/.git; "
READY = sorted(path for path in (ROOT / "policies").glob("*.ambit") if path.stem != "ceiling")


def within(compiler, boundary, policy, name="boundary.ambit"):
    if boundary is not None:
        compiler.save(boundary.replace("; ", "\n"), name)
    (compiler.directory / "p.ambc").unlink(missing_ok=True)
    result = compiler("compile", compiler.save(policy.replace("; ", "\n")), "-o", "p.ambc",
                      "--within", name)
    assert (compiler.directory / "p.ambc").exists() == (result.returncode == 0)
    return result


def conditions(compiler):
    topic = json.loads(compiler("show", "p.ambc", "--json").stdout)["conditions"]
    return [item["text"] for item in topic["items"]]


@pytest.mark.parametrize("boundary, policy, expected", [
    (CEILING, CEILING, []),
    (CEILING, BASE, ["~ lies in /srv/jobs/**/.git"]),
    (CEILING + "write ~/.cache", "write ~/.cache", ["~ lies in /srv/jobs"]),
    (JOB + "scratch ~; hide ~/.ssh", JOB + "scratch ~", ["$w lies in ~/.ssh"]),
    (JOB + "hide ~/.config/gh", JOB, ["~ lies in $w", "~/.config/gh lies in $w"]),
    (JOB + "checkout $w optional", JOB, []),
    (JOB + "checkout $w optional", JOB + "checkout $w", []),
    ("read /opt; hide ~/.ssh", "read /opt", ["~ lies in /opt"]),
    ("param w; write $w; read /opt/data", "param w; write $w", ["/opt/data lies beneath $w"]),
    (JOB + "param in; read $in", JOB, []),
    ("path /opt/a, /opt/b; run make", "path /opt/b; run make", []),
    ("path /opt/a, /opt/b; run make", "path /opt/b, /opt/a; run make", []),
    ("path /opt/a; run make, git; guard git deny push", "run git; guard git deny push", []),
    ("use std/nvm", "use std/node", []),
    ("connect *.a.test upload 1MiB", "request POST https://b.a.test/v1 upload 1MiB", []),
])
def test_a_harmless_policy_passes(compiler, boundary, policy, expected):
    result = within(compiler, boundary, policy)
    assert result.returncode == 0, result.stderr
    found = conditions(compiler)
    assert set(expected) <= set(found) and bool(expected) == bool(found)
    assert ("refuse to start" in result.stderr) == bool(found)


@pytest.mark.parametrize("boundary, policy, finding", [
    (CEILING, BASE + JOB, "write $w/.git"),
    (CEILING + "write /srv/jobs", BASE + "param v under /srv/jobs; write $v", "write /srv/jobs/"),
    (CEILING + "write /srv/jobs", "write /srv/jobs", "write /srv/jobs/"),
    ("param w; write $w; hide ~/.ssh", "param w; write $w", "write /"),
    ("read ~; hide ~/.ssh", "read ~", "read ~/.ssh"),
    ("read /home; hide ~/.ssh", "read /home", "read ~/.ssh"),
    ("read /root; hide ~/.ssh", "read /root", "read /root"),
    ("param k; scratch ~; hide $k", "scratch ~", "scratch /"),
    (JOB + "hide /srv/jobs/a/key", JOB, "write /srv/jobs/a/key"),
    (JOB + "read $w/a", JOB, "write $w/a"),
    ("write /srv; read /srv/a", "write /srv", "write /srv/a"),
    (JOB + "checkout $w", "param w under /srv/jobs; draft $w", "the protection of git"),
    (JOB + "checkout $w", JOB + "checkout $w optional", "the protection of git"),
    ("path /opt/a", "path /opt/b", "the search directory /opt/b"),
    ("path /opt/a; run /opt/a; deny run x", "run /opt/a; deny run x", "run /opt/a/x"),
    ("path /opt/a; run /opt/a; guard x deny -f", "run /opt/a; guard x deny -f", "run /opt/a/x"),
    ("path /opt/a; run x ask", "run x", "run x"),
])
def test_a_policy_cannot_shed_a_rule(compiler, boundary, policy, finding):
    result = within(compiler, boundary, policy)
    assert result.returncode == 1 and f"+ {finding}" in result.stderr, result.stderr


def test_diff_assumes_nothing_that_no_bundle_would_enforce(compiler):
    assert within(compiler, CEILING, BASE).returncode == 0
    assert compiler("diff", "boundary.ambit", "p.ambit").returncode == 1


def test_a_boundary_passes_its_own_conditions_on(compiler):
    team = BASE + "read /opt"
    assert within(compiler, CEILING + "read /opt", team).returncode == 0
    inherited = conditions(compiler)
    (compiler.directory / "p.ambc").rename(compiler.directory / "team.ambc")
    assert within(compiler, None, BASE, "team.ambc").returncode == 0
    assert conditions(compiler) == inherited != []


@pytest.mark.parametrize("policy, failure", [
    ("read /opt/a; connect a.x.test", None),
    (JOB + "protect $w/.git; connect a.x.test", None),
    ("read /opt; connect a.x.test", "expect deny read /opt/keys"),
    ("connect *.x.test", "expect deny connect paste.x.test:443"),
    ("", "expect allow connect a.x.test:443"),
    (JOB + "connect a.x.test", "expect deny write $w/.git/config"),
])
def test_a_boundarys_expectations_are_put_to_the_policy(compiler, policy, failure):
    compiler.save("expect deny connect paste.x.test:443", "house.ambit")
    boundary = (JOB + 'read /opt; connect *.x.test; use "house.ambit"; '
                'expect deny read /opt/keys because "house rule"; '
                "expect allow connect a.x.test:443; expect deny write $w/.git/config")
    result = within(compiler, boundary, policy.replace("/srv/jobs", "/srv/jobs default cwd"))
    failures = [line.split(": ", 1)[1] for line in result.stderr.splitlines() if "FAIL" in line]
    assert (result.returncode, failures) == ((1, [failure]) if failure else (0, [])), result.stderr


@pytest.mark.parametrize("policy", READY, ids=lambda path: path.stem)
def test_every_ready_policy_passes_the_shipped_ceiling(compiler, policy):
    ceiling = ROOT / "policies/ceiling.ambit"
    result = compiler("compile", policy, "-o", "p.ambc", "--within", ceiling)
    assert result.returncode == 0, result.stderr
    for rule in ("read ~/.aws", "connect paste.example.net", "syscall ptrace"):
        wider = compiler.save(f"{policy.read_text()}{rule}\n".encode())
        assert compiler("compile", wider, "-o", "p.ambc", "--within", ceiling).returncode == 1


def test_the_shipped_ceiling_is_in_order(compiler):
    for command in (["check", "--strict"], ["fmt", "--check"], ["test"]):
        assert compiler(*command, ROOT / "policies/ceiling.ambit").returncode == 0


def test_code_runner_passes_the_examples_boundary(compiler):
    assert compiler("compile", ROOT / "policies/code-runner.ambit", "-o", "p.ambc", "--within",
                    ROOT / "examples/review/project/policy/boundary.ambit").returncode == 0


@pytest.mark.parametrize("name, word", [
    ("LD_PRELOAD", "code"), ("PYTHONPATH", "code"), ("NODE_OPTIONS", "code"),
    ("https_proxy", "proxy"), ("NO_PROXY", "proxy"), ("PIP_EXTRA_INDEX_URL", "packages"),
    ("npm_config_registry", "packages"), ("GOPROXY", "packages"), ("SSL_CERT_FILE", "trusted"),
    ("EDITOR", None), ("OLD_VALUE", None),
])
def test_a_change_to_a_steering_variable_is_flagged(compiler, name, word):
    one, two = (f'setenv {name} "{value}"' for value in "12")
    for old, new in [("", one), (one, two), (one, ""), (f"env {name}", one), (one, one)]:
        result = compiler("diff", compiler.save(old, "old"), compiler.save(new, "new"), "--json")
        report = json.loads(result.stdout)
        assert result.returncode == 0
        assert [word in each["note"] for each in report["flagged"]] == (
            [True] if word and old != new else [])
        assert all(each in report["other"] for each in report["flagged"])
    result = within(compiler, "", one)
    assert (result.returncode, f"! the value of {name}" in result.stderr) == (0, bool(word))
