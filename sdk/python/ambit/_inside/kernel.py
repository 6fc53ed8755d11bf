"""The interpreter behind `run_code`.

Each line of its input is a request in JSON. The code's output, and that of its child processes,
goes to the two standard streams as usual. The reply follows on standard output in frames: the
request's marker, two bytes of length, and that much of a JSON object. A frame with a space goes
first, before the code runs, and an empty frame on each stream ends the call. A frame fits one
atomic write, so a thread that prints cannot tear it.
"""

from __future__ import annotations

import sys

# The working directory may hold a json.py or a token.py, which must not stand in for these.
search_path = sys.path[:]
sys.path[:] = [entry for entry in search_path if entry]
try:
    import ast
    import base64
    import contextlib
    import functools
    import io
    import json
    import linecache
    import os
    import signal
    import time
    import traceback
    import types
    import warnings
    from collections.abc import Callable
finally:
    sys.path[:] = search_path

TYPE_CHECKING = False  # Importing `typing` would slow the start.
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

CO_COROUTINE = 0x80
FRAME = 4000
LONGEST_TEXT = 1 << 16


class Interrupts:
    """SIGINT stops the code, and never this program."""

    def __init__(self) -> None:
        self.count = 0
        self.armed = False
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    def handle(self, number: int, frame: object) -> None:
        self.count += 1
        if self.armed:
            self.armed = False
            raise KeyboardInterrupt

    def catch_up(self, sent: int) -> None:
        """A signal that was meant for the last call may still be on its way."""
        signal.signal(signal.SIGINT, self.handle)
        deadline = time.monotonic() + 0.5
        while self.count < sent and time.monotonic() < deadline:
            time.sleep(0.005)
        self.count = sent


def shorten(text: str) -> str:
    omitted = len(text) - LONGEST_TEXT
    half = LONGEST_TEXT // 2
    if omitted <= 0:
        return text
    return f"{text[:half]}\n[{omitted} characters omitted]\n{text[-half:]}"


@functools.lru_cache(None)
def event_loop() -> AbstractEventLoop:
    """One for all calls, since what the code keeps may be bound to it."""
    import asyncio
    return asyncio.new_event_loop()


def execute(tree: ast.Module | ast.Expression, name: str, module: types.ModuleType) -> object:
    mode = "exec" if isinstance(tree, ast.Module) else "eval"
    code = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    value = eval(code, vars(module))
    if not code.co_flags & CO_COROUTINE:
        return value
    task = event_loop().create_task(value)
    try:
        return event_loop().run_until_complete(task)
    finally:
        task.cancel()


def evaluate(code: str, name: str, module: types.ModuleType) -> str | None:
    linecache.cache[name] = (len(code), None, code.splitlines(True), name)
    tree = compile(code, name, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    execute(tree, name, module)
    value = None if last is None else execute(ast.Expression(last.value), name, module)
    return None if value is None else shorten(repr(value))


def take_figures() -> list[str]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot is None:
        return []
    images = []
    try:
        for number in pyplot.get_fignums():
            image = io.BytesIO()
            pyplot.figure(number).savefig(image, format="png")
            images.append(base64.b64encode(image.getvalue()).decode())
    finally:
        pyplot.close("all")
    return images


def describe(error: BaseException) -> list[str]:
    frames = error.__traceback__
    while frames is not None and not frames.tb_frame.f_code.co_filename.startswith("<code "):
        frames = frames.tb_next
    try:
        message = str(error)
    except BaseException:
        message = "(the exception cannot be printed)"
    lines = traceback.format_exception(type(error), error, frames)
    return [type(error).__name__, shorten(message), shorten("".join(lines))]


def perform(code: str, name: str, module: types.ModuleType, interrupts: Interrupts) -> bytes:
    reply: dict[str, object] = {}
    steps: dict[str, Callable[[], object]] = {
        "value": lambda: evaluate(code, name, module), "images": take_figures}
    for field, step in steps.items():
        try:
            try:
                interrupts.armed = True
                reply[field] = step()
            finally:
                interrupts.armed = False
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code not in (None, 0):
                reply.setdefault("error", describe(error))
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    return json.dumps(reply).encode()


def send(stream: int, marker: bytes, part: bytes) -> None:
    """A child process such as Node.js may have left the stream non-blocking."""
    os.set_blocking(stream, True)
    os.write(stream, marker + len(part).to_bytes(2, "big") + part)


def main() -> None:
    requests, output, errors = open(os.dup(0), "rb"), os.dup(1), os.dup(2)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.environ.setdefault("MPLBACKEND", "agg")
    warnings.filterwarnings("ignore", ".*(non-GUI backend|is non-interactive)")
    # pickle and multiprocessing look for the code's functions in __main__.
    sys.modules["_ambit_kernel"] = sys.modules["__main__"]
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    interrupts = Interrupts()
    pid = os.getpid()
    for number, line in enumerate(requests, 1):
        request = json.loads(line)
        interrupts.catch_up(request["interrupts"])
        marker = request["marker"].encode()
        send(output, marker, b" ")
        reply = perform(request["code"], f"<code {number}>", module, interrupts)
        if os.getpid() != pid:
            os._exit(0)
        for start in range(0, len(reply), FRAME):
            send(output, marker, reply[start:start + FRAME])
        for stream in (errors, output):
            send(stream, marker, b"")


if __name__ == "__main__":
    main()
