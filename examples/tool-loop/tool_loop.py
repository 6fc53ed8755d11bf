"""Usage: tool_loop.py [AMBIT-RUN-OPTION...]

An agent's tool loop on one sandbox. CALLS stands in for the model. Prints what the model would get
back for each call, one JSON object a line. Needs ambit and ambit-run on PATH, and a cgroup for
the limits: start it as root, or with `systemd-run --user --scope -p Delegate=yes`.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "sdk/python"))  # unless the package is installed

from ambit import AmbitError, Result, Sandbox  # noqa: E402

INPUTS = HERE / "inputs"
MOST_SHOWN = 4000


@dataclass(frozen=True)
class RunPython:
    code: str
    timeout: float = 60


@dataclass(frozen=True)
class ReadFile:
    path: str


ADD_UP = """
import csv, os
total = sum(int(row["amount"]) for row in csv.DictReader(open("sales.csv")))
print(total, file=open("total.txt", "w"))
os.remove("sales.csv")
"""

CALLS: list[RunPython | ReadFile] = [
    RunPython(ADD_UP),
    RunPython("open('sales.csv')"),
    RunPython("import time; time.sleep(600)", timeout=1),
    RunPython("raise SystemExit(124)"),
    ReadFile("total.txt"),
]


def perform(box: Sandbox, call: RunPython | ReadFile) -> Result:
    if isinstance(call, ReadFile):
        return box.run(["cat", "--", call.path], cwd=INPUTS, timeout=60, max_output=MOST_SHOWN)
    return box.run(["python3", "-"], stdin=call.code, cwd=INPUTS, timeout=call.timeout,
                   max_output=MOST_SHOWN)


def for_the_model(result: Result) -> str:
    return json.dumps({
        "outcome": result.outcome,
        "status": result.status,
        "stdout": result.stdout,
        "stderr": result.stderr,
        "refused": [refusal.text for refusal in result.refusals],
    })


def main(options: list[str]) -> None:
    """At the end every process, scratch file and draft is gone."""
    with Sandbox(HERE / "tools.ambit", params={"inputs": INPUTS}, options=options) as box:
        for call in CALLS:
            result = perform(box, call)
            if result.sandbox_ended:
                sys.exit("the sandbox has ended: " + "; ".join(result.messages))
            print(for_the_model(result))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except AmbitError as error:
        sys.exit(str(error))
