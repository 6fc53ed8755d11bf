"""Compiles policies and launches commands under them, in one of the three launch modes."""

import hashlib
import os
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

from harness import PATIENCE, SYSTEM_PATH
from harness.isolation import CHOSEN
from harness.waiting import wait_until

MODES = ("root", "rootless", "sudo")

# Joins the cgroups named before `--`, then becomes the command after it.
JOIN_CGROUPS = """
while [ "$1" != -- ]; do echo 0 > "$1/cgroup.procs" || exit 99; shift; done
shift; exec "$@"
"""


class Process(subprocess.Popen):
    """A started command, with its three streams on text pipes unless the test chose others."""

    def finish(self, input=None):
        """Waits for the end, and returns a subprocess.CompletedProcess."""
        stdout, stderr = self.communicate(input, timeout=PATIENCE)
        print(f"status {self.returncode}\nstdout: {stdout!s:.2000}\nstderr: {stderr!s:.2000}")
        return subprocess.CompletedProcess(self.args, self.returncode, stdout, stderr)

    def read_line(self):
        """The next line of output, without its end. Reads no further, so finish() gets the rest."""
        line = bytearray()
        descriptor = self.stdout.fileno()

        def has_line():
            while not line.endswith(b"\n"):
                try:
                    byte = os.read(descriptor, 1)
                except BlockingIOError:
                    return False
                assert byte, f"the output ended early: {self.finish().stderr}"
                line.extend(byte)
            return True

        os.set_blocking(descriptor, False)
        wait_until(has_line, "the command prints a line")
        os.set_blocking(descriptor, True)
        return line[:-1].decode()

    def supervisor(self):
        """The pid of ambit-run, or of the joiner that it became. Under sudo that is a child."""
        pid = self.pid
        while Path(f"/proc/{pid}/exe").resolve().name not in ("ambit-run", "ambit-services"):
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
        return pid


class Launcher:
    """The `ambit` fixture.

    mode        "root", "rootless" or "sudo"
    isolation   None, or "gvisor" or "vm", which then ends every policy that names no isolation
    account     who launches: name, id and home
    workspace   the working directory of each launch, in the home directory
    outside     another directory of the launcher's, for what a policy does not grant
    """

    isolation_options = ()  # see guests.py

    def __init__(self, mode, machine, programs, cgroup, isolation=None):
        self.mode = mode
        self.isolation = isolation
        self.machine = machine
        self.programs = programs
        self.cgroup = cgroup
        self.account = machine.root if mode == "root" else machine.user
        self.home = self.account.home
        self.workspace = self.directory(self.home / "work")
        self.outside = self.directory(machine.directory / "outside")
        self.started = []

    def directory(self, path):
        """Makes a directory, and its parents, that the launcher owns."""
        if not path.exists():
            self.directory(path.parent)
            path.mkdir()
            os.chown(path, self.account.id, self.account.id)
        return path

    def file(self, path, content="", mode=0o644):
        """Makes a file that the launcher owns, from text or bytes."""
        self.directory(path.parent)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.chown(path, self.account.id, self.account.id)
        path.chmod(mode)
        return path

    def policy(self, rules):
        """Saves the rules after a line `ambit 1`, and returns the file."""
        text = "ambit 1\n" + rules + "\n"
        if self.isolation and not re.search(r"^\s*(isolation |use std/in-place)", text, re.M):
            text += f"isolation {self.isolation}\n"
        name = hashlib.sha256(text.encode()).hexdigest()[:12]
        return self.file(self.machine.directory / "policies" / f"{name}.ambit", text)

    def compile(self, rules):
        """Returns the bundle for these rules, which must compile."""
        source = self.policy(rules)
        bundle = source.with_suffix(".ambc")
        if not bundle.exists():
            command = [self.programs / "ambit", "compile", source, "-o", bundle]
            result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
            if "conflicts with" in result.stderr and f"isolation {CHOSEN}" in result.stderr:
                pytest.skip("the compiler refuses this policy under this isolation")
            assert result.returncode == 0, result.stderr
            os.chown(bundle, self.account.id, self.account.id)
        return bundle

    def spawn(self, *command, env=None, sudo=False, **popen):
        """Starts any command as the launcher, outside a sandbox. `env` adds variables."""
        env = {name: str(value) for name, value in (env or {}).items()}
        prefix = ["sh", "-c", JOIN_CGROUPS, "sh", *self.cgroup.entries, "--"]
        prefix += ["env", "--default-signal"]
        if self.mode != "root":
            number = self.account.id
            prefix += ["setpriv", f"--reuid={number}", f"--regid={number}", "--init-groups"]
        if sudo:
            prefix += ["sudo", "--non-interactive", "--close-from=1024"]
            prefix += [f"--preserve-env={name}" for name in env]
        login = {"PATH": SYSTEM_PATH, "HOME": str(self.home), "USER": self.account.name}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        defaults = {"cwd": self.workspace, "text": True, "start_new_session": True, **streams}
        words = [str(word) for word in (*prefix, *command)]
        self.started.append(Process(words, env=login | env, **(defaults | popen)))
        return self.started[-1]

    def launch(self, *command, **keywords):
        """Like spawn(), but through sudo in that mode."""
        return self.spawn(*command, sudo=self.mode == "sudo", **keywords)

    def start(self, policy, *command, options=(), wrapper=(), **keywords):
        """Starts `WRAPPER ambit-run OPTIONS BUNDLE -- COMMAND`. `policy` is rules, or a bundle."""
        bundle = policy if isinstance(policy, Path) else self.compile(policy)
        enforcer = [self.programs / "ambit-run", *self.cgroup.run_options(), *options]
        return self.launch(*wrapper, *enforcer, bundle, "--", *command, **keywords)

    def run(self, policy, *command, input=None, **keywords):
        """Like start(), but waits, and returns a subprocess.CompletedProcess."""
        return self.start(policy, *command, **keywords).finish(input)

    def sh(self, policy, script, *arguments, **keywords):
        return self.run(policy, "sh", "-c", script, "sh", *arguments, **keywords)

    def python(self, policy, code, *arguments, **keywords):
        return self.run(policy, "python3", "-c", textwrap.dedent(code), *arguments, **keywords)

    def close(self):
        self.cgroup.remove()
        for process in self.started:
            with process:
                process.kill()
