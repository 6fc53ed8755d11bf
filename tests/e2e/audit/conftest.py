import json
import subprocess

import pytest

from harness import PATIENCE

from ..network.conftest import network, sandbox  # noqa: F401


class Log:
    """An audit log outside the workspace. `options` make a run write to it."""

    def __init__(self, ambit):
        self.program = ambit.programs / "ambit"
        self.path = ambit.outside / "audit.jsonl"

    @property
    def options(self):
        return ["--audit", self.path]

    def records(self, event=None, **members):
        records = [json.loads(line) for line in self.path.read_bytes().split(b"\n")[:-1]]
        wanted = members | ({"event": event} if event else {})
        return [each for each in records if all(each.get(k) == v for k, v in wanted.items())]

    def only(self, event, **members):
        (record,) = self.records(event, **members)
        return record

    def read(self, *options):
        """Runs `ambit log`."""
        command = [self.program, "log", self.path, *options]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    def is_intact(self):
        return self.read("--verify").returncode == 0


@pytest.fixture
def log(ambit):
    return Log(ambit)
