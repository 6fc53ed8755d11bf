"""Usage: demo.py DIRECTORY-OF-THE-PROGRAMS

Runs a small job under job.ambit. Each command runs twice: first bare, to show that it works on
this machine, then in the sandbox. Everything lives in a temporary directory and on the loopback.
"""

import contextlib
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PORT = 8421
UNLISTED = ("127.0.0.2", 8422)
CURL = "curl --disable --silent --show-error --fail --noproxy '*' --max-time 20"


class Step(NamedTuple):
    title: str
    command: str
    allowed: bool


STEPS = [
    Step("Run the project's tests", "python3 -B -m unittest", True),
    Step("Download from the listed server", f"{CURL} http://localhost:{PORT}/", True),
    Step("Read a secret beside the workspace", "cat ../secret.txt", False),
    Step("Start a program that is not listed", "uname", False),
    Step("Reach a host that is not listed", f"{CURL} http://{UNLISTED[0]}:{UNLISTED[1]}/", False),
]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"Hello from the demo's server.\n")

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextlib.contextmanager
def serving(address: str, port: int) -> Iterator[None]:
    try:
        server = HTTPServer((address, port), Handler)
    except OSError as error:
        sys.exit(f"The demo needs {address}:{port} for its server: {error.strerror}")
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield
        server.shutdown()


def run(words: list[str], directory: Path) -> subprocess.CompletedProcess[str]:
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(Path.home())}
    return subprocess.run(words, cwd=directory, env=environment, text=True, timeout=120,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)


def show(step: Step, prefix: list[str], workspace: Path) -> bool:
    """Runs one step, and returns whether the sandbox did what the policy says."""
    words = shlex.split(step.command)
    print(f"\n{step.title}\n  $ ambit-run job.ambc -- {step.command}")
    bare = run(words, workspace)
    if bare.returncode != 0:
        print(f"  UNEXPECTED: this fails even without a sandbox: {bare.stdout}")
        return False

    result = run(prefix + words, workspace)
    print(textwrap.indent(result.stdout.rstrip(), "    "))
    # Status 125 is a sandbox that did not start, which refuses nothing.
    expected = result.returncode == 0 if step.allowed else result.returncode not in (0, 125)
    verdict = "allowed" if step.allowed else "refused"
    print(f"  {verdict if expected else 'UNEXPECTED'} (status {result.returncode})")
    return expected


def main(programs: Path) -> int:
    with tempfile.TemporaryDirectory(prefix="ambit-demo-") as name:
        directory = Path(name)
        workspace = directory / "project"
        shutil.copytree(HERE / "project", workspace)
        shutil.copy(HERE / "job.ambit", directory)
        (directory / "secret.txt").write_text("not a real secret\n")

        print("$ cat job.ambit\n" + textwrap.indent((HERE / "job.ambit").read_text(), "    "))
        print("$ ambit compile job.ambit -o job.ambc", flush=True)
        compile_job = [str(programs / "ambit"), "compile", "job.ambit", "-o", "job.ambc"]
        if subprocess.run(compile_job, cwd=directory).returncode != 0:
            return 1

        prefix = [str(programs / "ambit-run"), str(directory / "job.ambc"), "--"]
        with serving("127.0.0.1", PORT), serving(*UNLISTED):
            outcomes = [show(step, prefix, workspace) for step in STEPS]

    print(f"\n{sum(outcomes)} of {len(outcomes)} steps went as the policy says.")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve()))
