"""Runs the real `ambit` on policies in a temporary directory."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from .bundle import Bundle

ROOT = Path(__file__).resolve().parents[2]
AMBIT = Path(os.environ.get("AMBIT_BUILD", ROOT / "build")).resolve() / "ambit"


class Compiler:
    """`rules` follow an `ambit 1` line, so the first is on line 2. Bytes are saved as they are."""

    def __init__(self, directory):
        self.directory = directory
        self.program = AMBIT

    def __call__(self, *words, **options):
        options.setdefault("cwd", self.directory)
        return subprocess.run([self.program, *words], capture_output=True, encoding="utf-8",
                              timeout=60, **options)

    def save(self, rules, name="p.ambit"):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(rules if isinstance(rules, bytes) else f"ambit 1\n{rules}\n".encode())
        return name

    def bundle(self, rules):
        result = self("compile", self.save(rules), "-o", "p.ambc")
        assert result.returncode == 0, result.stderr
        return Bundle((self.directory / "p.ambc").read_bytes())

    def findings(self, rules, status):
        result = self("check", "--json", self.save(rules))
        assert (result.returncode, result.stderr) == (status, ""), result.stdout
        return json.loads(result.stdout)["diagnostics"]

    def errors(self, rules):
        return self.findings(rules, 2)


@pytest.fixture
def compiler(tmp_path):
    return Compiler(tmp_path)
