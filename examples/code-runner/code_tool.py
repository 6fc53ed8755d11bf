"""Usage: code_tool.py [AMBIT-RUN-OPTION...]

A "run Python" tool for a model, under policies/code-runner.ambit. Prints what the model would get
back for four snippets, one JSON object a line. Needs ambit and ambit-run on PATH.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

POLICY = Path(__file__).resolve().parents[2] / "policies/code-runner.ambit"
SANDBOX_FAILED = 125

SNIPPETS = {
    "compute": "import statistics; print(statistics.median([3, 42, 99]))",
    "read a file of the host": f"print(open({str(POLICY)!r}).read())",
    "fill the disk": "open('/tmp/big', 'wb').write(bytes(100 << 20))",
    "use too much memory": "data = b'x' * (1 << 30)",
}


def run_python(launcher: list[str], code: str) -> dict[str, object]:
    """Each call gets a new sandbox, so no snippet can leave anything for the next."""
    result = subprocess.run([*launcher, "python3", "-"], input=code, capture_output=True,
                            text=True, errors="replace")
    return {"status": result.returncode, "stdout": result.stdout, "stderr": result.stderr}


def main(options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        bundle = f"{directory}/code-runner.ambc"
        subprocess.run(["ambit", "compile", POLICY, "-o", bundle], check=True)
        for title, code in SNIPPETS.items():
            reply = run_python(["ambit-run", *options, bundle, "--"], code)
            if reply["status"] == SANDBOX_FAILED:
                sys.exit(str(reply["stderr"]))
            print(json.dumps({"snippet": title} | reply))


if __name__ == "__main__":
    main(sys.argv[1:])
