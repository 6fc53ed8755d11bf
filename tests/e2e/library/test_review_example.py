"""examples/review releases what was approved, and stops the rest."""

import re
import shutil

import pytest

from harness import REPOSITORY, SYSTEM_PATH

pytestmark = [pytest.mark.needs("git", "ssh-keygen"), pytest.mark.modes("rootless")]


@pytest.fixture
def example(ambit):
    return shutil.copytree(REPOSITORY / "examples/review", ambit.outside / "review")


def shell(ambit, script):
    variables = {"PATH": f"{ambit.programs}:{SYSTEM_PATH}", "OUT": ambit.outside / "out"}
    return ambit.spawn("sh", "-ec", script, env=variables).finish()


def test_six_changes(ambit, example):
    result = shell(ambit, f"{example}/run.sh")
    assert result.returncode == 0
    assert re.findall(r"^#### (released|stopped)$", result.stdout, re.MULTILINE) == [
        "released", "stopped", "released", "stopped", "stopped", "released"]
    assert re.findall(r"^Hello from the sandbox of (.*)", result.stdout, re.MULTILINE) == [
        "snippets", "agent", "reports"]
    assert "PIP_INDEX_URL" in result.stdout
    assert "connect packages.example.com:443" in result.stdout
    assert "api.example.org" in result.stderr


@pytest.fixture
def checkout(ambit, example):
    assert shell(ambit, f"""cp -R {example}/project/policy .; git init -q -b main; git add .
        git -c user.name=ci -c user.email=ci@example.com commit -q -m policy
        {example}/pipeline.sh review""").returncode == 0
    return ambit.workspace


@pytest.mark.parametrize("rule, last_step", [
    ("RUN  make", "format"), ("env any", "check"), ("expect deny run ls", "test"),
    ("connect api.example.org:443", "boundary and compile"),
])
def test_each_step_stops_a_change_and_leaves_no_bundle(ambit, example, checkout, rule, last_step):
    for name in ("teams/reports", "boundary"):
        with open(checkout / f"policy/{name}.ambit", "a") as policy:
            policy.write(rule + "\n")
    result = shell(ambit, f"ACCEPT_WIDER=true {example}/pipeline.sh review")
    assert result.returncode != 0
    assert re.findall(r"^== (.*)", result.stdout, re.MULTILINE)[-1] == last_step
    assert not list(ambit.outside.glob("out/*.ambc"))


def test_the_report_has_the_boundarys_hash(ambit, checkout):
    report = (ambit.outside / "out/report.md").read_text()
    hashes = re.findall(r"^- \*\*Boundary:\*\* `([0-9a-f]{64})`$", report, re.MULTILINE)
    assert len(hashes) == 3 and len(set(hashes)) == 1


def test_a_new_team_needs_a_reviewer(ambit, example, checkout):
    shutil.copy(checkout / "policy/teams/snippets.ambit", checkout / "policy/teams/new.ambit")
    assert shell(ambit, f"{example}/pipeline.sh review").returncode == 1
    assert shell(ambit, f"ACCEPT_WIDER=true {example}/pipeline.sh review").returncode == 0
    assert len(list(ambit.outside.glob("out/*.ambc"))) == 4


def test_the_expectations_hold_on_the_kernel(ambit, checkout):
    result = shell(ambit, "ambit test --live policy/teams/agent.ambit")
    assert result.stdout.endswith("6 passed, 0 failed; the kernel confirmed 6\n")
