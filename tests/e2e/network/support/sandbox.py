"""A running sandbox that does what the test asks: `box.talk(...)` runs probe.talk inside."""

import ast
import functools
from pathlib import Path

PROBE = Path(__file__).with_name("probe.py").read_text()
BASE = "use std/base, std/python\n"


class Sandbox:
    def __init__(self, ambit, rules, **keywords):
        command = ["python3", "-I", "-S", "-c", PROBE]
        self.process = ambit.start(BASE + rules, *command, **keywords)

    def begin(self, name, *arguments, **keywords):
        self.process.stdin.write(repr((name, arguments, keywords)) + "\n")
        self.process.stdin.flush()

    def result(self):
        return ast.literal_eval(self.process.read_line())

    def call(self, name, *arguments, **keywords):
        self.begin(name, *arguments, **keywords)
        return self.result()

    def __getattr__(self, name):
        return functools.partial(self.call, name)

    def fail(self):
        """Ends the run with status 1, and returns what Ambit then explains."""
        self.begin("leave", 1)
        result = self.process.finish("")
        assert result.returncode == 1
        return result.stderr

    def end(self):
        """Ends the run, which must have gone well, and returns its standard error."""
        result = self.process.finish("")
        assert result.returncode == 0
        return result.stderr

    def explanations(self):
        """Makes the command fail, since only then are refusals named, and returns its errors."""
        return self.process.finish("not a call\n").stderr
