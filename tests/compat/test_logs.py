"""Audit logs of each format keep their meaning. Never regenerate v2/audit.jsonl."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.modes("root")

HERE = Path(__file__).parent


def test_a_log_with_labels_statuses_and_a_refused_launch(ambit):
    def read(*options):
        words = ["log", HERE / "v2/audit.jsonl", HERE / "v1/audit.jsonl", *options]
        result = ambit.spawn(ambit.programs / "ambit", *words).finish()
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    assert len(read("--verify")) == 4
    asking, held, refused = map(json.loads, read("--json", "--label", "agent=a7"))
    assert asking["responses"] == {"GET good.test:443/docs/a, answered 200": {"count": 1}}
    assert held["joined"] == {"status 3": {"count": 1}} and held["start"]["policy"]
    assert "/absent" in refused["refusal"]["reason"] and refused["start"] is None


def test_a_log_of_version_1_replays_against_its_own_policy(ambit):
    words = ["replay", "--json", HERE / "v1/job.ambit", HERE / "v1/audit.jsonl"]
    report = json.loads(ambit.spawn(ambit.programs / "ambit", *words).finish().stdout)
    assert (report["runs"], report["refused"], report["allowed"]) == (1, [], [])
