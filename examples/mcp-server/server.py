"""Usage: server.py NOTES

An MCP server on standard input and output, with one tool. It knows nothing of Ambit, and has a
common fault: it does not check that a note's name stays in the folder.
"""

import json
import sys
from pathlib import Path
from typing import Any

TOOL = {
    "name": "read_note",
    "description": "Returns the text of a note.",
    "inputSchema": {
        "type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
}
METHOD_NOT_FOUND = -32601


def read_note(notes: Path, name: str) -> dict[str, Any]:
    try:
        text, failed = (notes / name).read_text(), False
    except OSError as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def answer(notes: Path, method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {"result": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}},
                           "serverInfo": {"name": "notes", "version": "1"}}}
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method == "tools/call" and params["name"] == TOOL["name"]:
        return {"result": read_note(notes, params["arguments"]["name"])}
    return {"error": {"code": METHOD_NOT_FOUND, "message": "no such method or tool"}}


def main(notes: Path) -> None:
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message:
            reply = answer(notes, message["method"], message.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
