"""Usage: client.py [AMBIT-RUN-OPTION...]

Starts the notes server as an MCP client would, first bare and then as mcp.json wraps it, and asks
each for a note and for a file outside the notes. Needs ambit and ambit-run on PATH.
"""

import itertools
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
NAMES = ["shopping.txt", "../private.txt"]


class Session:
    def __init__(self, server: "subprocess.Popen[str]") -> None:
        assert server.stdin is not None and server.stdout is not None
        self.requests, self.replies = server.stdin, server.stdout
        self.numbers = itertools.count(1)

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.requests, flush=True)

    def call(self, method: str, **params: Any) -> Any:
        self.send(id=next(self.numbers), method=method, params=params)
        return json.loads(self.replies.readline() or sys.exit("the server has ended"))["result"]


def converse(title: str, command: list[str]) -> None:
    """Closing the server's input ends it, and with it the sandbox."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as server:
        session = Session(server)
        session.call("initialize", protocolVersion="2024-11-05", capabilities={},
                     clientInfo={"name": "example", "version": "1"})
        session.send(method="notifications/initialized")
        (tool,) = session.call("tools/list")["tools"]
        for name in NAMES:
            result = session.call("tools/call", name=tool["name"], arguments={"name": name})
            text = "(refused)" if result["isError"] else result["content"][0]["text"].strip()
            print(f"{title}, {name}: {text}")
    if server.returncode != 0:
        sys.exit(f"the server exited with status {server.returncode}")


def main(options: list[str]) -> None:
    entry = json.loads((HERE / "mcp.json").read_text())["mcpServers"]["notes"]
    words = [entry["command"], *(word.replace("${here}", str(HERE)) for word in entry["args"])]
    split = words.index("--")
    converse("bare", words[split + 1:])
    converse("wrapped", [*words[:split], *options, *words[split:]])


if __name__ == "__main__":
    main(sys.argv[1:])
