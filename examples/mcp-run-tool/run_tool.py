"""Usage: run_tool.py POLICY [AMBIT-RUN-OPTION...]

An MCP server on standard input and output that gives any agent one tool, `run`. A conversation's
calls share a sandbox under POLICY. If a limit ends it, the next call gets a new one. Needs ambit
and ambit-run on PATH.
"""

import asyncio
import base64
import json
import signal
import sys
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[2] / "sdk/python"))  # unless it is installed

from ambit import AmbitError, CodeResult, Result  # noqa: E402
from ambit.aio import AsyncSandbox  # noqa: E402

VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18")
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
MOST_SHOWN = 16_000
DEFAULT_TIMEOUT = 60

TOOL = {
    "name": "run",
    "description": "Runs shell or Python code in a sandbox. Files, background processes and "
                   "Python's variables last from call to call. Figures of matplotlib come back "
                   "as images.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "code": {"type": "string"},
            "language": {"enum": ["shell", "python"], "default": "shell"},
            "timeout": {"type": "number", "description": "In seconds.", "default": DEFAULT_TIMEOUT},
        },
        "required": ["code"],
    },
}

Json = dict[str, Any]


def content_of(result: Result) -> list[Json]:
    report: Json = {"outcome": result.outcome, "status": result.status, "stdout": result.stdout,
                    "stderr": result.stderr, "sandbox": list(result.messages)}
    images: tuple[bytes, ...] = ()
    if isinstance(result, CodeResult):
        report["value"] = result.value and result.value[:MOST_SHOWN]
        report["exception"] = result.error and result.error.traceback[-MOST_SHOWN:]
        report["variables_lost"] = result.state_lost
        images = result.images
    return [{"type": "text", "text": json.dumps(report, ensure_ascii=False)},
            *({"type": "image", "mimeType": "image/png", "data": base64.b64encode(image).decode()}
              for image in images)]


class Server:
    def __init__(self, policy: str, options: list[str]) -> None:
        self.policy, self.options = policy, options
        self.box: AsyncSandbox | None = None
        self.opening = asyncio.Lock()
        self.calls: dict[str, asyncio.Task[None]] = {}

    async def sandbox(self, notes: list[Json]) -> AsyncSandbox:
        async with self.opening:
            if self.box is None or not self.box.alive:
                if self.box is not None:
                    notes.append({"type": "text", "text": "The last sandbox had ended, so this "
                                  "ran in a new one, without its files and variables."})
                    await self.box.close()
                self.box = await AsyncSandbox.open(self.policy, options=self.options)
            return self.box

    async def run(self, code: str, language: str = "shell",
                  timeout: float = DEFAULT_TIMEOUT) -> Json:
        if not isinstance(code, str) or language not in ("shell", "python"):
            raise ValueError("`code` must be text, and `language` shell or python")
        if not isinstance(timeout, (int, float)):
            raise ValueError("`timeout` must be a number of seconds")
        notes: list[Json] = []
        box = await self.sandbox(notes)
        result = await (box.run(code, timeout=timeout, max_output=MOST_SHOWN) if language == "shell"
                        else box.run_code(code, timeout=timeout, max_output=MOST_SHOWN))
        return {"content": content_of(result) + notes, "isError": not result.ok}

    async def answer(self, method: object, params: Json) -> Json:
        if method == "initialize":
            asked = params.get("protocolVersion")
            return {"result": {"protocolVersion": asked if asked in VERSIONS else VERSIONS[-1],
                               "capabilities": {"tools": {}},
                               "serverInfo": {"name": "ambit-run-tool", "version": "1"}}}
        if method == "ping":
            return {"result": {}}
        if method == "tools/list":
            return {"result": {"tools": [TOOL]}}
        if method != "tools/call":
            return fault(METHOD_NOT_FOUND, "no such method")
        if params.get("name") != TOOL["name"]:
            return fault(INVALID_PARAMS, "no such tool")
        try:
            return {"result": await self.run(**params.get("arguments", {}))}
        except (AmbitError, TypeError, ValueError) as error:
            return {"result": {"content": [{"type": "text", "text": str(error)}], "isError": True}}

    async def reply(self, message: Json) -> None:
        send(message["id"], await self.answer(message.get("method"), message.get("params", {})))

    def receive(self, line: bytes) -> None:
        """Calls run side by side, so that a long one can be cancelled."""
        try:
            message = json.loads(line)
        except ValueError:
            return send(None, fault(PARSE_ERROR, "a line must be JSON"))
        if not isinstance(message, dict) or not isinstance(message.get("params", {}), dict):
            return send(None, fault(INVALID_REQUEST, "a message and its params must be objects"))
        if "id" in message:
            key = json.dumps(message["id"])
            self.calls[key] = asyncio.create_task(self.reply(message))
            self.calls[key].add_done_callback(lambda _: self.calls.pop(key, None))
        elif message.get("method") == "notifications/cancelled":
            if call := self.calls.get(json.dumps(message.get("params", {}).get("requestId"))):
                call.cancel()

    async def serve(self) -> None:
        """Closing the input ends the server, and with it the sandbox."""
        await self.sandbox([])
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            if line.strip():
                self.receive(line)
        await asyncio.gather(*self.calls.values(), return_exceptions=True)
        if self.box is not None:
            await self.box.close()


def fault(code: int, text: str) -> Json:
    return {"error": {"code": code, "message": text}}


def send(number: object, reply: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0", "id": number} | reply), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The sandbox ends with this process.
    try:
        asyncio.run(Server(sys.argv[1], sys.argv[2:]).serve())
    except AmbitError as failure:
        sys.exit(str(failure))
