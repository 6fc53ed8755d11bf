"""The asyncio form. Each call runs the blocking one in a thread of its own.

A shared executor would let long commands hold up short ones. Cancelling a call kills its command,
and returns once that is done. Callbacks run on the event loop, and may be coroutine functions.
"""

import abc
import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from typing import Any, Generic, TypeVar, cast

from . import _cancel
from ._archive import Download
from ._call import Command
from ._input import Input
from ._launch import StrPath
from ._library import Word
from ._output import DEFAULT_MAX_OUTPUT, TextCallback
from .asking import Answer, Question
from .changes import Changes
from .files import DEFAULT_MAX_BYTES, DEFAULT_MAX_FILES, DEFAULT_TIMEOUT, Files
from .pool import Pool, PoolStats
from .process import Process
from .results import CodeResult, Result
from .sandbox import DEFAULT_LAUNCH_TIMEOUT, Sandbox

LOOP_CHECK_SECONDS = 0.1

T = TypeVar("T")
Argument = TypeVar("Argument")
AsyncAskCallback = Callable[[Question], Answer | Awaitable[Answer]]


async def in_thread(function: Callable[[], T], discard: Callable[[T], object] | None = None) -> T:
    """`discard` gets a result that came although the call was cancelled."""
    cancellation = _cancel.Cancellation()
    future: concurrent.futures.Future[T] = concurrent.futures.Future()

    def work() -> None:
        _cancel.current.set(cancellation)
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), name="ambit-async",
                     daemon=True).start()
    done = asyncio.wrap_future(future)
    try:
        return await asyncio.shield(done)
    except asyncio.CancelledError:
        cancellation.request()
        while not done.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([done])
        if done.exception() is None and discard is not None:
            await in_thread(functools.partial(discard, done.result()))
        raise


def on_loop(callback: Callable[[Argument], T | Awaitable[T]] | None,
            ) -> Callable[[Argument], T] | None:
    """The calling thread waits, so a slow callback slows the command and fills no queue."""
    if callback is None:
        return None
    function, loop = callback, asyncio.get_running_loop()

    async def call(argument: Argument) -> T:
        result = function(argument)
        return cast(T, await result if inspect.isawaitable(result) else result)

    def call_and_wait(argument: Argument) -> T:
        future = asyncio.run_coroutine_threadsafe(call(argument), loop)
        try:
            while not concurrent.futures.wait([future], LOOP_CHECK_SECONDS).done:
                _cancel.check()
                if loop.is_closed() or future.cancelled():
                    raise _cancel.Cancelled
            return future.result()
        finally:
            if not loop.is_closed():
                future.cancel()

    return call_and_wait


Resource = TypeVar("Resource", bound="Closable")


class Closable(abc.ABC):
    """What has been awaited can still be used in `async with`."""

    @abc.abstractmethod
    async def close(self) -> None: ...

    async def __aenter__(self: Resource) -> Resource:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class Opening(Generic[Resource]):
    """Await it for an object to close yourself, or use it in `async with`."""

    def __init__(self, make: Callable[[], Awaitable[Resource]]) -> None:
        self._make = make

    def __await__(self) -> Generator[Any, None, Resource]:
        return self._make().__await__()

    async def __aenter__(self) -> Resource:
        self._resource = await self._make()
        return self._resource

    async def __aexit__(self, *exception: object) -> None:
        await self._resource.close()


class AsyncFiles:
    def __init__(self, files: Files) -> None:
        self._files = files

    async def read(self, path: StrPath, *, max_bytes: int = DEFAULT_MAX_BYTES,
                   timeout: float | None = DEFAULT_TIMEOUT) -> bytes:
        return await in_thread(lambda: self._files.read(path, max_bytes=max_bytes, timeout=timeout))

    async def write(self, path: StrPath, data: bytes | str, *,
                    timeout: float | None = DEFAULT_TIMEOUT) -> None:
        await in_thread(lambda: self._files.write(path, data, timeout=timeout))

    async def list(self, path: StrPath = ".", *,
                   timeout: float | None = DEFAULT_TIMEOUT) -> list[str]:
        return await in_thread(lambda: self._files.list(path, timeout=timeout))

    async def remove(self, path: StrPath, *, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        await in_thread(lambda: self._files.remove(path, timeout=timeout))

    async def upload(self, source: StrPath, path: StrPath, *,
                     timeout: float | None = DEFAULT_TIMEOUT) -> None:
        await in_thread(lambda: self._files.upload(source, path, timeout=timeout))

    async def download(self, path: StrPath, target: StrPath, *, max_bytes: int = DEFAULT_MAX_BYTES,
                       max_files: int = DEFAULT_MAX_FILES,
                       timeout: float | None = DEFAULT_TIMEOUT) -> Download:
        return await in_thread(lambda: self._files.download(
            path, target, max_bytes=max_bytes, max_files=max_files, timeout=timeout))


class AsyncProcess(Closable):
    def __init__(self, process: Process) -> None:
        self._process = process
        self.poll = process.poll
        self.close_stdin = process.close_stdin
        self.send_signal = process.send_signal
        self.kill = process.kill

    @property
    def stdout(self) -> str:
        return self._process.stdout

    @property
    def stderr(self) -> str:
        return self._process.stderr

    async def wait(self, timeout: float | None = None) -> Result:
        """Cancelling this leaves the command running."""
        return await in_thread(lambda: self._process.wait(timeout))

    async def write(self, data: bytes | str) -> None:
        await in_thread(lambda: self._process.write(data))

    async def close(self) -> None:
        self.kill()
        await self.wait()


class AsyncSandbox(Closable):
    """`async with AsyncSandbox.open(...) as box`. The methods are those of Sandbox."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self.files = AsyncFiles(sandbox.files)
        self.pid = sandbox.pid

    @classmethod
    def open(cls, policy: StrPath, *, params: Mapping[str, StrPath] | None = None,
             env: Mapping[str, Word] | None = None, audit: StrPath | None = None,
             labels: Mapping[str, str] | None = None, changes: bool | StrPath = False,
             ask: AsyncAskCallback | None = None, own_user: bool = False,
             options: Sequence[Word] = (),
             launch_timeout: float | None = DEFAULT_LAUNCH_TIMEOUT) -> Opening["AsyncSandbox"]:
        async def make() -> AsyncSandbox:
            answer: Callable[[Question], Answer] | None = on_loop(ask)
            return cls(await in_thread(lambda: Sandbox(
                policy, params=params, env=env, audit=audit, labels=labels, changes=changes,
                ask=answer, own_user=own_user, options=options, launch_timeout=launch_timeout),
                Sandbox.close))

        return Opening(make)

    @property
    def alive(self) -> bool:
        return self._sandbox.alive

    @property
    def messages(self) -> str:
        return self._sandbox.messages

    async def run(self, command: Command, *, stdin: Input | None = None, cwd: StrPath | None = None,
                  env: Mapping[str, Word] | None = None, timeout: float | None = None,
                  max_output: int = DEFAULT_MAX_OUTPUT, on_stdout: TextCallback | None = None,
                  on_stderr: TextCallback | None = None) -> Result:
        out, err = on_loop(on_stdout), on_loop(on_stderr)
        return await in_thread(lambda: self._sandbox.run(
            command, stdin=stdin, cwd=cwd, env=env, timeout=timeout, max_output=max_output,
            on_stdout=out, on_stderr=err))

    def start(self, command: Command, *, cwd: StrPath | None = None,
              env: Mapping[str, Word] | None = None, timeout: float | None = None,
              max_output: int = DEFAULT_MAX_OUTPUT, on_stdout: TextCallback | None = None,
              on_stderr: TextCallback | None = None) -> Opening[AsyncProcess]:
        async def make() -> AsyncProcess:
            out, err = on_loop(on_stdout), on_loop(on_stderr)
            return AsyncProcess(await in_thread(lambda: self._sandbox.start(
                command, cwd=cwd, env=env, timeout=timeout, max_output=max_output, on_stdout=out,
                on_stderr=err), Process.kill))

        return Opening(make)

    async def run_code(self, code: str, *, timeout: float | None = None,
                       max_output: int = DEFAULT_MAX_OUTPUT, on_stdout: TextCallback | None = None,
                       on_stderr: TextCallback | None = None) -> CodeResult:
        """Cancelling this ends the interpreter, and so loses its variables."""
        out, err = on_loop(on_stdout), on_loop(on_stderr)
        return await in_thread(lambda: self._sandbox.run_code(
            code, timeout=timeout, max_output=max_output, on_stdout=out, on_stderr=err))

    async def reset_code(self) -> None:
        await in_thread(self._sandbox.reset_code)

    async def changes(self) -> Changes:
        """The methods of Changes block; call them through `asyncio.to_thread`."""
        return await in_thread(self._sandbox.changes)

    async def close(self) -> None:
        await in_thread(self._sandbox.close)


class AsyncPool(Closable):
    """`async with AsyncPool.open(...) as pool`. The methods are those of Pool."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    @classmethod
    def open(cls, policy: StrPath, *, size: int = 4, max_waiters: int = 64,
             params: Mapping[str, StrPath] | None = None, env: Mapping[str, Word] | None = None,
             audit: StrPath | None = None, changes: bool = False,
             ask: AsyncAskCallback | None = None, own_user: bool = False,
             options: Sequence[Word] = (),
             launch_timeout: float | None = DEFAULT_LAUNCH_TIMEOUT) -> Opening["AsyncPool"]:
        async def make() -> AsyncPool:
            answer: Callable[[Question], Answer] | None = on_loop(ask)
            return cls(await in_thread(lambda: Pool(
                policy, size=size, max_waiters=max_waiters, params=params, env=env, audit=audit,
                changes=changes, ask=answer, own_user=own_user, options=options,
                launch_timeout=launch_timeout), Pool.close))

        return Opening(make)

    def sandbox(self, *, labels: Mapping[str, str] | None = None,
                timeout: float | None = None) -> Opening[AsyncSandbox]:
        async def make() -> AsyncSandbox:
            return AsyncSandbox(await in_thread(
                lambda: self._pool.sandbox(labels=labels, timeout=timeout), Sandbox.close))

        return Opening(make)

    async def wait_until_full(self, timeout: float | None = None) -> None:
        await in_thread(lambda: self._pool.wait_until_full(timeout))

    def stats(self) -> PoolStats:
        return self._pool.stats()

    async def close(self) -> None:
        await in_thread(self._pool.close)
