"""What a user types to drive each agent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Agent:
    """Each command continues the one that `ambit init` prints. A prompt follows the headless ones.

    dialogs   text on the screen, and the keys that answer it
    ready     text on the screen once it takes a prompt
    own_hosts hosts that it may ask for unprompted, and does without
    """

    name: str
    key_variable: str
    headless: list[str]
    headless_resume: list[str]
    interactive: list[str]
    interactive_resume: list[str]
    dialogs: dict[str, list[str]]
    ready: str
    quit: str
    own_hosts: tuple[str, ...] = ()


AGENTS = {agent.name: agent for agent in [
    Agent(
        name="claude-code",
        key_variable="ANTHROPIC_API_KEY",
        headless=["--allowedTools=Bash,Edit,WebFetch", "--print"],
        headless_resume=["--continue", "--print"],
        interactive=["--permission-mode=default", "--allowedTools=Bash,Edit"],
        interactive_resume=["--continue"],
        dialogs={
            "Choose the text style": ["Enter"],
            "Do you want to use this API key?": ["Up", "Enter"],
            "Security notes:": ["Enter"],
            "Yes, I trust this folder": ["Down", "Enter"],
        },
        ready="for agents",
        quit="/exit",
    ),
    Agent(
        name="codex",
        key_variable="OPENAI_API_KEY",
        headless=["exec"],
        headless_resume=["exec", "resume", "--last"],
        interactive=[],
        interactive_resume=["resume", "--last"],
        dialogs={"Trust and continue": ["Enter"]},
        ready="Ask Codex to do anything",
        quit="/quit",
    ),
    Agent(
        name="gemini",
        key_variable="GEMINI_API_KEY",
        headless=["--yolo", "--skip-trust", "--prompt"],
        headless_resume=["--skip-trust", "--resume=latest", "--prompt"],
        interactive=["--yolo", "--skip-trust"],
        interactive_resume=["--skip-trust", "--resume=latest"],
        dialogs={"Use Gemini API Key": ["Enter"], "Enter Gemini API Key": ["Enter"]},
        ready="Type your message",
        quit="/quit",
    ),
    Agent(
        name="opencode",
        key_variable="ANTHROPIC_API_KEY",
        headless=["run"],
        headless_resume=["run", "--continue"],
        interactive=[],
        interactive_resume=["--continue"],
        dialogs={},
        ready="ctrl+p commands",
        quit="/exit",
        own_hosts=("github.com", "raw.githubusercontent.com"),  # for syntax colours
    ),
]}
