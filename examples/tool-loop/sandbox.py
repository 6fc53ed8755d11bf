"""A held sandbox as a Python object. Needs ambit-run on PATH."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Outcome = Literal["ok", "failed", "timeout"]


class SandboxEnded(Exception):
    """The sandbox is gone, as after one of the policy's limits. No later call can work."""


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    status: int | None  # None after a timeout
    stdout: bytes
    stderr: bytes


@dataclass(frozen=True)
class Sandbox:
    socket: Path
    directory: Path

    def run(self, command: Sequence[str], stdin: bytes = b"", timeout: float = 60) -> Result:
        """Killing the joiner at the timeout kills its command, and leaves the sandbox as it is."""
        # Files, since a server left in the background would keep a pipe from ending.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            status = None
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = subprocess.run(
                    ["ambit-run", "--join", str(self.socket), "--", *command], cwd=self.directory,
                    input=stdin, stdout=stdout, stderr=stderr, timeout=timeout).returncode
            stdout.seek(0)
            stderr.seek(0)
            outcome: Outcome = "timeout" if status is None else "failed" if status else "ok"
            result = Result(outcome, status, stdout.read(), stderr.read())
        # Any command can exit with 124 or 125, but none can remove the socket.
        if outcome != "ok" and not self.socket.exists():
            raise SandboxEnded(result.stderr.decode(errors="replace"))
        return result

    def read(self, path: str) -> Result:
        """Reads from inside, so a symlink that the model made leads nowhere new."""
        return self.run(["cat", "--", path])


@contextlib.contextmanager
def held(bundle: Path, directory: Path, options: Sequence[str]) -> Iterator[Sandbox]:
    """Commands start in `directory`. At the end every process, scratch file and draft is gone."""
    with tempfile.TemporaryDirectory() as private:
        socket = Path(private) / "socket"
        words = ["ambit-run", *options, "--hold", str(socket), str(bundle)]
        with subprocess.Popen(words, stdin=subprocess.DEVNULL) as holder:
            try:
                while not socket.exists():
                    if holder.poll() is not None:
                        raise SandboxEnded(f"ambit-run exited with status {holder.returncode}")
                    time.sleep(0.005)
                yield Sandbox(socket, directory)
            finally:
                holder.terminate()
