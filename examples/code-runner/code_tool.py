"""Usage: code_tool.py [AMBIT-RUN-OPTION...]

A "run Python" tool for a model, under policies/code-runner.ambit. Prints what the model would get
back for four snippets, one JSON object a line. Needs ambit and ambit-run on PATH, and a cgroup for
the limits: start it as root, or with `systemd-run --user --scope -p Delegate=yes`.
"""

import json
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
sys.path.append(str(CHECKOUT / "sdk/python"))  # unless the package is installed

from ambit import AmbitError, Pool  # noqa: E402

POLICY = CHECKOUT / "policies/code-runner.ambit"

SNIPPETS = {
    "compute": "import statistics; print(statistics.median([3, 42, 99]))",
    "read a file of the host": f"print(open({str(POLICY)!r}).read())",
    "fill the disk": "open('/tmp/big', 'wb').write(bytes(100 << 20))",
    "use too much memory": "data = b'x' * (1 << 30)",
}


def run_python(pool: Pool, code: str) -> dict[str, object]:
    """Each call gets a new sandbox, so no snippet can leave anything for the next."""
    with pool.sandbox() as box:
        result = box.run(["python3", "-"], stdin=code)
    explanation = "".join(f"{line}\n" for line in result.messages)
    return {"outcome": result.outcome, "status": result.status, "stdout": result.stdout,
            "stderr": result.stderr + explanation}


def main(options: list[str]) -> None:
    with Pool(POLICY, size=2, options=options) as pool:
        for title, code in SNIPPETS.items():
            print(json.dumps({"snippet": title} | run_python(pool, code)))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except AmbitError as error:
        sys.exit(str(error))
