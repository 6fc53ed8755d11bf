"""A scripted model: it asks for a fixed list of tool calls, and records what comes back."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Edit:
    """Replaces one whole line."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Fetch:
    url: str


Step = Shell | Read | Edit | Fetch


@dataclass
class Turn:
    """What the model does when the user types `prompt`. Each step has a name."""

    prompt: str
    steps: dict[str, Step]
    answer: str
    results: dict[str, str] = field(default_factory=dict)
    first_request: str = ""


class Model:
    def __init__(self) -> None:
        self.turn = Turn("", {}, "")

    def begin(self, prompt: str, answer: str, **steps: Step) -> Turn:
        self.turn = Turn(prompt, steps, answer)
        return self.turn

    def reply(self, request: str, results: dict[str, str]) -> tuple[str, Step] | str:
        """The next call with its id, or a text. `results` maps the ids of calls to their output."""
        turn = self.turn
        if not turn.first_request and turn.prompt not in request:
            return "ready"
        turn.first_request = turn.first_request or request
        for name, step in turn.steps.items():
            call = f"call_{name}"
            for given, output in results.items():
                if given.endswith(call):  # Gemini CLI puts the tool's name in front
                    turn.results.setdefault(name, output)
            if name not in turn.results:
                return call, step
        return turn.answer
