"""Runs `ambit export` as the test's launcher, and reads what it reports."""

import itertools
import json
import os
import re
import uuid
from dataclasses import dataclass
from pathlib import Path

import yaml

from harness.machine import NOBODY_ID

BASE = "use std/base, std/shell\nparam workspace default cwd\nwrite $workspace\n"
IMAGE = "images.example.com/agent:1"
CLAIM = ("--claim", "$workspace=work")

# Every character that means something to a shell, to CSV, to YAML or to the kubelet.
AWKWARD = [
    "", " ", "a b", "'", '"', "\\", "$HOME", "$(touch made)", "`touch made`", "$$", "*", "a;b",
    "#", "~", "-x", "=ls", "!", "one\ntwo\n", "\r", "\t", "\x1b[2J", "\x7f", "\u0085", "\u2028",
    "\u202e", "\ufeff", "é😀", "no", "null", "0x10", "1e3", "a: b", "- c", "\n---\nkind: Pod",
    "&a", "!!binary", "{a}", "%s\\n",
]


@dataclass(frozen=True)
class Export:
    status: int
    text: str
    report: str
    directory: Path
    name: str

    @property
    def losses(self):
        """(effect, kind, rule) for each; the rule is None for what the baseline refuses."""
        found = set()
        for match in re.finditer(r"^(wider|narrower) \[(.*?)\].*\n((?:    .*\n)*)", self.report,
                                 re.MULTILINE):
            rules = re.findall(r"`(.*)` \(", match[3]) or [None]
            found |= {(match[1], match[2], rule) for rule in rules}
        return found

    def effects(self, rule):
        return {effect for effect, _, lost in self.losses if lost == rule}

    @property
    def objects(self):
        return {document["kind"]: document for document in yaml.safe_load_all(self.text)}

    @property
    def pod(self):
        return self.objects["Job"]["spec"]["template"]["spec"]

    def json(self, name):
        return json.loads((self.directory / name).read_text())


class Exporter:
    """The `export` fixture. The workspace belongs to the user whom the workload runs as."""

    def __init__(self, ambit):
        self.ambit = ambit
        self.numbers = itertools.count()
        self.workload = ambit.account.id or NOBODY_ID
        self.give(ambit.workspace)

    def give(self, path):
        os.chown(path, self.workload, self.workload, follow_symlinks=False)
        return path

    def file(self, name, content="", mode=0o644):
        """Makes a file in the workspace."""
        path = self.ambit.file(self.ambit.workspace / name, content, mode)
        for part in (Path(name), *Path(name).parents):
            self.give(self.ambit.workspace / part)
        return path

    def raw(self, *arguments, **keywords):
        return self.ambit.spawn(self.ambit.programs / "ambit", "export", *arguments,
                                **keywords).finish()

    def attempt(self, target, rules, *command, options=(), directory=None, **keywords):
        """`rules` may also be a policy's or a bundle's file."""
        directory = directory or self.ambit.outside / f"export-{next(self.numbers)}"
        name = f"test-{uuid.uuid4().hex[:12]}"
        needed = [*(["-o", directory] if target != "kubernetes" else []),
                  *(["--image", IMAGE] if target != "oci" else [])]
        policy = rules if isinstance(rules, Path) else self.ambit.policy(rules)
        result = self.raw(policy, "--to", target, "--name", name, *needed, *options, "--",
                          *(command or ["true"]), **keywords)
        return Export(result.returncode, result.stdout, result.stderr, directory, name)

    def __call__(self, target, rules, *command, options=(), **keywords):
        made = self.attempt(target, rules, *command, options=["--accept-loss", "all", *options],
                            **keywords)
        assert made.status == 0, made.report
        return made


def words_of(ambit, line):
    """The arguments that a real shell gives the line's program, which is never started."""
    script = "".join(f"{program}() {{ printf '%s\\0' \"$@\"; }}\n"
                     for program in ("docker", "podman", "runc")) + line
    result = ambit.spawn("sh", "-c", script, text=False).finish()
    assert (result.returncode, result.stderr) == (0, b"")
    return [os.fsdecode(word) for word in result.stdout.split(b"\0")[:-1]]
