"""A command in the background. A thread reads its output, so it never stalls on a full pipe."""

import threading

from . import _cancel
from ._call import Call
from ._input import Feed
from ._output import Output
from .results import Result

WRITE_CHECK_SECONDS = 0.1


class Process:
    """Sandbox.start() makes one. As a context manager, it kills the command on the way out."""

    def __init__(self, call: Call, stdout: Output, stderr: Output) -> None:
        self._call = call
        self._stdout, self._stderr = stdout, stderr
        self._writing = threading.Lock()
        self._changed = threading.Condition()
        self._end: Result | BaseException | None = None
        threading.Thread(target=self._pump, name="ambit-process", daemon=True).start()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._call.holder.is_inherited():
            self.kill()
            self.wait()

    def _pump(self) -> None:
        end: Result | BaseException
        try:
            self._call.pump(self._stdout.write, self._stderr.write)
            end = self._call.result(self._stdout, self._stderr)
        except BaseException as error:
            end = error
        self._call.release()
        with self._changed:
            self._end = end
            self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    @property
    def stdout(self) -> str:
        """The output so far, within `max_output`."""
        return self._stdout.kept().decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.kept().decode(errors="replace")

    def poll(self) -> Result | None:
        """None while the command runs. Raises what a callback raised, which killed the command."""
        if isinstance(self._end, BaseException):
            raise self._end
        return self._end

    def wait(self, timeout: float | None = None) -> Result:
        """Raises TimeoutError after `timeout` seconds, and leaves the command running."""
        if self._end is None:
            self._call.holder.check_owner()
            with _cancel.waking(self._wake), self._changed:
                _cancel.wait_for(self._changed, lambda: self._end is not None,
                                 _cancel.deadline_after(timeout))
        if (result := self.poll()) is None:
            raise TimeoutError(f"the command still runs after {timeout} seconds")
        return result

    def write(self, data: bytes | str) -> None:
        """Waits until the command has room for it all. Raises BrokenPipeError if it never will."""
        self._call.holder.check_owner()
        feed = Feed(data)
        with self._writing:
            while chunk := feed.take():
                while chunk := chunk[self._call.write(chunk):]:
                    self._call.await_room(WRITE_CHECK_SECONDS)
                    _cancel.check()

    def close_stdin(self) -> None:
        self._call.end_input()

    def send_signal(self, number: int) -> None:
        """Signals the command's process group."""
        self._call.signal(number)

    def kill(self) -> None:
        """Kills the command and all that it started."""
        self._call.kill()
