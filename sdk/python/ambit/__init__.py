"""Runs an agent's commands and code in Ambit sandboxes. docs/sdk.md is the manual.

    with Sandbox("job.ambit") as box:
        print(box.run(["echo", "hello"]).stdout)

`ambit.aio` has the asyncio form.
"""

from ._archive import Download
from .asking import Answer, Question
from .changes import Change, Changes
from .errors import (AmbitError, ChangesRefused, LaunchError, PoolBusy, PoolClosed, SandboxEnded,
                     TransferError)
from .files import Files
from .pool import Pool, PoolStats
from .process import Process
from .results import CodeError, CodeResult, Outcome, Refusal, Result
from .sandbox import Sandbox

__all__ = [
    "AmbitError", "Answer", "Change", "Changes", "ChangesRefused", "CodeError", "CodeResult",
    "Download", "Files", "LaunchError", "Outcome", "Pool", "PoolBusy", "PoolClosed", "PoolStats",
    "Process", "Question", "Refusal", "Result", "Sandbox", "SandboxEnded", "TransferError",
]
