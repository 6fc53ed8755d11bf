"""Mocks of the three vendors' streaming APIs, with as much of each as the agents use.

All are served on one address. A request that offers no tool, such as one for a session's title,
gets a fixed text and leaves the script alone.
"""

import asyncio
import base64
import json
import ssl
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aiohttp import WSMsgType, web

from .model import Edit, Fetch, Model, Read, Shell, Step

Json = dict[str, Any]
SIDE_ANSWER = "A title"
EMAIL = "tester@example.com"

# What the agents ask about their account, by the end of the path.
ACCOUNT: dict[str, Json] = {
    "/oauth/profile": {"account": {"uuid": "account", "email": EMAIL},
                       "organization": {"uuid": "organization", "organization_type": "claude_max"}},
    "/accounts/check": {"accounts": [{"id": "account", "plan_type": "plus",
                                      "workspace_backend_origin": "https://chatgpt.com",
                                      "account_routing_override": "NO_CONSTRAINT"}]},
    "/tokeninfo": {"expires_in": 86400, "scope": "all"},
    "/userinfo": {"email": EMAIL},
    ":loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "mock"},
}


def anthropic_call(step: Step, tools: set[str]) -> tuple[str, Json]:
    """Claude Code and opencode both speak this API, each with tools of its own."""
    is_claude = "Bash" in tools
    match step:
        case Shell(command):
            return "Bash" if is_claude else "bash", {"command": command, "description": "A step"}
        case Read(path):
            return ("Read", {"file_path": path}) if is_claude else ("read", {"filePath": path})
        case Fetch(url) if is_claude:
            return "WebFetch", {"url": url, "prompt": "What is there?"}
        case Fetch(url):
            return "webfetch", {"url": url, "format": "text"}
        case Edit(path, old, new) if is_claude:
            return "Edit", {"file_path": path, "old_string": old, "new_string": new}
    return "edit", {"filePath": step.path, "oldString": step.old, "newString": step.new}


def anthropic_events(model: Model, body: Json) -> Iterator[Json]:
    tools = {tool["name"] for tool in body.get("tools", [])}
    results = {part["tool_use_id"]: json.dumps(part.get("content"))
               for message in body["messages"] if isinstance(message["content"], list)
               for part in message["content"] if part["type"] == "tool_result"}
    reply = model.reply(json.dumps(body["messages"]), results) if tools else SIDE_ANSWER
    if isinstance(reply, str):
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": reply}
    else:
        name, arguments = anthropic_call(reply[1], tools)
        block = {"type": "tool_use", "id": reply[0], "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": 10, "output_tokens": 10}
    yield {"type": "message_start",
           "message": {"id": f"msg_{len(body['messages'])}", "type": "message", "role": "assistant",
                       "model": body["model"], "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "usage": usage,
           "delta": {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use"}}
    yield {"type": "message_stop"}


def openai_call(call: str, step: Step) -> Json:
    if isinstance(step, Edit):
        patch = (f"*** Begin Patch\n*** Update File: {step.path}\n"
                 f"@@\n-{step.old}\n+{step.new}\n*** End Patch\n")
        return {"type": "custom_tool_call", "call_id": call, "name": "apply_patch", "input": patch}
    command = step.command if isinstance(step, Shell) else f"cat {step.path}"
    return {"type": "function_call", "call_id": call, "name": "exec_command",
            "arguments": json.dumps({"cmd": command, "yield_time_ms": 30000})}


def openai_events(model: Model, body: Json) -> Iterator[Json]:
    response = {"id": "resp_1", "created_at": 1, "model": body["model"]}
    yield {"type": "response.created", "response": response}
    if body.get("generate", True):  # Codex warms its connection up with a request for nothing
        results = {item["call_id"]: json.dumps(item["output"])
                   for item in body["input"] if "output" in item}
        wants_title = "format" in body.get("text", {})
        reply = SIDE_ANSWER if wants_title else model.reply(json.dumps(body["input"]), results)
        if isinstance(reply, str):
            item: Json = {"type": "message", "role": "assistant", "id": "msg_1", "content": []}
            yield {"type": "response.output_item.added", "output_index": 0, "item": item}
            yield {"type": "response.output_text.delta", "item_id": "msg_1", "delta": reply}
            item = item | {"content": [{"type": "output_text", "text": reply}]}
        else:
            item = openai_call(*reply)
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def gemini_call(step: Step) -> Json:
    match step:
        case Shell(command):
            return {"name": "run_shell_command", "args": {"command": command}}
        case Read(path):
            return {"name": "read_file", "args": {"file_path": path}}
    return {"name": "replace", "args": {"file_path": step.path, "instruction": "Mend it",
                                        "old_string": step.old, "new_string": step.new}}


def gemini_answer(model: Model, body: Json) -> Json:
    results = {part["functionResponse"]["id"]: json.dumps(part["functionResponse"]["response"])
               for content in body["contents"] for part in content["parts"]
               if "functionResponse" in part}
    if body.get("tools"):
        reply = model.reply(json.dumps(body["contents"]), results)
    else:  # it asks which model suits the task
        reply = json.dumps({"complexity_reasoning": "easy", "complexity_score": 1})
    part = {"text": reply} if isinstance(reply, str) else {
        "functionCall": {"id": reply[0], **gemini_call(reply[1])}}
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 10, "totalTokenCount": 20}}


def tokens(key: str) -> Json:
    """An OAuth server's answer. Each token is a JWT whose signature is the key."""
    account = {"chatgpt_account_id": "account", "chatgpt_plan_type": "plus"}
    claims = {"email": EMAIL, "exp": 1 << 32, "https://api.openai.com/auth": account}
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    token = f"e30.{payload}.{key}"
    return {"access_token": token, "id_token": token, "refresh_token": "unused",
            "expires_in": 86400, "token_type": "Bearer", "scope": "user:inference user:profile"}


def event_stream(events: Iterator[Json]) -> web.Response:
    text = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return web.Response(text=text, content_type="text/event-stream")


class Apis:
    """Serves on port 443 until close(). Only a request with `key` in a header reaches the model.

    seen      "METHOD HOST/PATH" of each request
    bodies    all that the agents have sent to the model
    """

    def __init__(self, address: str, certificate: Path, private_key: Path, key: str) -> None:
        self.model = Model()
        self.key = key
        self.seen: list[str] = []
        self.bodies: list[str] = []
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, private_key)
        application = web.Application(client_max_size=64 << 20)
        application.router.add_route("*", "/{path:.*}", self.handle)
        self.loop = asyncio.new_event_loop()
        self.runner = web.AppRunner(application)
        self.loop.run_until_complete(self.runner.setup())
        site = web.TCPSite(self.runner, address, 443, ssl_context=context, shutdown_timeout=0.1)
        self.loop.run_until_complete(site.start())
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self.runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    def parse(self, text: str) -> Json:
        self.bodies.append(text)
        body: Json = json.loads(text)
        return body

    async def converse(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for message in socket:
            if message.type == WSMsgType.TEXT:
                for event in openai_events(self.model, self.parse(message.data)):
                    await socket.send_json(event)
        return socket

    def answer_gemini(self, path: str, body: Json) -> web.Response:
        """The API for subscribers wraps the same request and the same answer."""
        answer = gemini_answer(self.model, body.get("request", body))
        text = json.dumps({"response": answer} if "request" in body else answer)
        if ":stream" in path:
            return web.Response(text=f"data: {text}\r\n\r\n", content_type="text/event-stream")
        return web.Response(text=text, content_type="application/json")

    async def handle(self, request: web.Request) -> web.StreamResponse:
        path = request.path
        self.seen.append(f"{request.method} {request.host}{path}")
        if request.host == "packages.test":
            return web.json_response({"error": "no such package"}, status=404)
        if path.endswith("/hello"):
            return web.json_response({"message": f"hello from {request.host}"})
        if path.endswith("/domain_info"):
            return web.json_response({"can_fetch": True})
        if path.endswith("/token"):
            return web.json_response(tokens(self.key))
        if not any(value.endswith(self.key) for value in request.headers.values()):
            return web.json_response({"error": {"message": "wrong key"}}, status=401)
        if path.endswith("/responses") and request.method == "GET":
            return await self.converse(request)
        if path.endswith("/responses"):
            return event_stream(openai_events(self.model, self.parse(await request.text())))
        if path.endswith("/v1/messages"):
            return event_stream(anthropic_events(self.model, self.parse(await request.text())))
        if path.lower().endswith("generatecontent"):
            return self.answer_gemini(path, self.parse(await request.text()))
        for ending, answer in ACCOUNT.items():
            if path.endswith(ending):
                return web.json_response(answer)
        return web.json_response({"error": {"message": "not mocked"}}, status=404)
