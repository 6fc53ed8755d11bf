"""A holder, and the commands that join it."""

import contextlib
import os
import shlex
import signal
import textwrap
from pathlib import Path

from harness.waiting import wait_until

IN_PLACE = "isolation in-place\nuse std/in-place, std/shell, std/python\n"
TOOLS = "use std/base, std/shell, std/python\n"


def names(ambit):
    """Those of the test's living processes."""
    found = []
    for pid in ambit.cgroup.processes():
        with contextlib.suppress(OSError):
            found.append(Path(f"/proc/{pid}/comm").read_text().strip())
    return found


class Held:
    def __init__(self, ambit, rules, socket=None, options=(), wrapper=(), **keywords):
        self.ambit = ambit
        self.enforcer = ambit.programs / "ambit-run"
        self.socket = socket or ambit.outside / "held.sock"
        words = [*wrapper, self.enforcer, *ambit.cgroup.run_options(), *options]
        self.process = ambit.launch(*words, "--hold", self.socket, ambit.compile(rules), **keywords)

    def ready(self):
        wait_until(lambda: self.socket.is_socket() or self.process.poll() is not None,
                   "the socket appears")
        assert self.process.poll() is None, self.process.finish().stderr
        return self

    def words(self, *command, options=()):
        return [self.enforcer, *options, "--join", self.socket, "--", *command]

    def command_line(self, *command):
        """What a user would type."""
        sudo = ["sudo"] if self.ambit.mode == "sudo" else []
        return shlex.join(map(str, [*sudo, *self.words(*command)]))

    def start(self, *command, options=(), wrapper=(), **keywords):
        return self.ambit.launch(*wrapper, *self.words(*command, options=options), **keywords)

    def run(self, *command, input=None, **keywords):
        return self.start(*command, **keywords).finish(input)

    def sh(self, script, *arguments, **keywords):
        return self.run("sh", "-c", script, "sh", *arguments, **keywords)

    def python(self, code, *arguments, **keywords):
        return self.run("python3", "-c", textwrap.dedent(code), *arguments, **keywords)

    def running(self, script):
        """Starts a script, and returns once it has printed `up`."""
        joiner = self.start("sh", "-c", script)
        assert joiner.read_line() == "up"
        return joiner

    def end(self, number=signal.SIGTERM):
        os.kill(self.process.supervisor(), number)
        return self.process.finish()
