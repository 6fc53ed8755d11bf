"""Usage: tool_loop.py [AMBIT-RUN-OPTION...]

An agent's tool loop on one held sandbox. CALLS stands in for the model. Prints what the model would
get back for each call, one JSON object a line. Needs ambit and ambit-run on PATH.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sandbox import Result, Sandbox, SandboxEnded, held

HERE = Path(__file__).resolve().parent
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


def perform(sandbox: Sandbox, call: RunPython | ReadFile) -> Result:
    if isinstance(call, ReadFile):
        return sandbox.read(call.path)
    return sandbox.run(["python3", "-"], call.code.encode(), call.timeout)


def for_the_model(result: Result) -> str:
    return json.dumps({
        "outcome": result.outcome,
        "status": result.status,
        "stdout": result.stdout[-MOST_SHOWN:].decode(errors="replace"),
        "stderr": result.stderr[-MOST_SHOWN:].decode(errors="replace"),
    })


def main(options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        bundle = Path(directory) / "tools.ambc"
        subprocess.run(["ambit", "compile", HERE / "tools.ambit", "-o", bundle], check=True)
        try:
            with held(bundle, INPUTS, [*options, "--set", f"inputs={INPUTS}"]) as sandbox:
                for call in CALLS:
                    print(for_the_model(perform(sandbox, call)))
        except SandboxEnded as error:
            sys.exit(f"the sandbox has ended: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
