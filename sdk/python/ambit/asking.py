"""Puts the questions of a policy's `ask` rules to a callback, in a thread of its own."""

import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from . import _library
from ._holder import Holder
from .errors import AmbitError, SandboxEnded

ANSWERS = {"no": _library.NO, "once": _library.ONCE, "run": _library.FOR_RUN}

log = logging.getLogger("ambit")


@dataclass(frozen=True)
class Question:
    """`details` is an approver's input (docs/formats.md). The workload chose much of its text."""

    kind: Literal["connect", "request", "run", "guard"]
    allow_rule: str | None
    details: Mapping[str, Any]
    labels: Mapping[str, str]


Answer = bool | Literal["once", "run", "no"]
AskCallback = Callable[[Question], Answer]


def decide(callback: AskCallback, question: Question) -> int:
    """Anything but a clear yes is a no."""
    try:
        answer = callback(question)
        return ANSWERS["once" if answer is True else answer or "no"]
    except BaseException:
        log.exception("The ask callback failed or gave no valid answer, so the answer is no")
        return ANSWERS["no"]


def start_answering(holder: Holder, callback: AskCallback, labels: Mapping[str, str]) -> None:
    """Closing the sandbox does not wait for a callback, which may be waiting for a person."""
    def serve() -> None:
        while True:
            try:
                number, details = holder.next_question()
                question = Question(details.get("kind", "guard"), details.get("allow_rule"),
                                    details, labels)
                holder.answer(number, decide(callback, question))
            except SandboxEnded:
                return
            except AmbitError as error:
                log.error("%s, so the answer is no", error)

    threading.Thread(target=serve, name="ambit-ask", daemon=True).start()
