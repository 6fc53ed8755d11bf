"""One user's machine: a checkout, an installed agent, and the commands that the user types."""

import json
import os
import shlex
import subprocess
import time

from harness import PATIENCE, SYSTEM_PATH
from harness.namespaces import bind

KEY = "made-up-key-0123456789abcdef"

PROJECT = {
    "prices.py": "def total(price, count):\n    return price + count\n",
    "test_prices.py":
        "import prices\n\n\ndef test_total():\n    assert prices.total(6, 7) == 42\n",
    ".gitignore": ".env\n__pycache__/\n.pytest_cache/\nagent.ambit\n",
    ".env": "TOKEN=of-the-developer\n",
}

SETTINGS = {
    ".gitconfig": "[user]\nname = Tester\nemail = tester@example.com\n",
    ".npmrc": "registry=https://packages.test/\n",
    ".config/pip/pip.conf": "[global]\nindex-url = https://packages.test/simple\n",
}


class Desk:
    """The `desk` fixture. `env` is all that the user has set, beside HOME, USER and PATH."""

    def __init__(self, ambit, apis, agent):
        self.ambit = ambit
        self.apis = apis
        self.agent = agent
        self.env = {"LANG": "C.UTF-8", agent.key_variable: KEY}
        self.command = []
        self.answers = {}
        self.questions = []
        self.prefix = ambit.directory(ambit.home / ".npm-global")
        bind(os.environ["AMBIT_TEST_AGENTS"], self.prefix)
        for name, text in SETTINGS.items():
            ambit.file(ambit.home / name, text)
        for name, text in PROJECT.items():
            ambit.file(ambit.workspace / name, text)
        self.host("git init -qb main && git add -A && git commit -qm Start")

    def host(self, script, **keywords):
        """Runs a script outside the sandbox, and returns its output."""
        path = f"{self.ambit.programs}:{self.prefix}/bin:{SYSTEM_PATH}"
        process = self.ambit.spawn("sh", "-ec", script, env=self.env | {"PATH": path}, **keywords)
        output, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, errors
        return output

    def init(self):
        """Notes the command that `ambit init` says to run."""
        output = self.host(f"ambit init --agent {self.agent.name}")
        line = next(line for line in output.splitlines() if line.startswith("  ambit run "))
        self.command = [self.ambit.programs / "ambit", *shlex.split(line)[1:]]
        self.host("ambit check --strict agent.ambit; ambit fmt --check agent.ambit")
        return output

    def attend(self):
        """Answers what waits, as a person does in another terminal. Only `answers` get a yes."""
        for run in json.loads(self.host("ambit ps --json"))["runs"]:
            for question in run["questions"]:
                subject = question.get("name") or question.get("file") or json.dumps(question)
                self.questions.append(subject)
                answer = self.answers.get(subject, lambda: "--no")()
                self.host(f"ambit approve {run['name']} --id {question['id']} {answer}")

    def wait(self, condition, describe):
        deadline = time.monotonic() + 2 * PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"{describe()}\n{self.questions}\n{self.apis.seen}"
            self.attend()
            time.sleep(0.3)

    def start(self, *arguments):
        """Starts the agent with no terminal. Returns the process, and the file of its output."""
        log = self.ambit.outside / f"output-{len(self.ambit.started)}"
        with log.open("w") as output:
            return self.ambit.launch(*self.command, *arguments, env=self.env, stdout=output,
                                     stderr=output, stdin=subprocess.DEVNULL), log

    def finish(self, process, log):
        self.wait(lambda: process.poll() is not None, log.read_text)
        assert process.returncode == 0, log.read_text()
        return log.read_text()

    def headless(self, turn, resume=None):
        """`resume` is the turn of an earlier launch, whose history this one continues."""
        words = self.agent.headless_resume if resume else self.agent.headless
        output = self.finish(*self.start(*words, turn.prompt))
        assert turn.answer in output, f"{output}\n{turn.results}"

    def in_tmux(self, turn, resume=None):
        agent = self.agent
        terminal = Terminal(self, *(agent.interactive_resume if resume else agent.interactive))
        # What the user has once answered is kept, so a second launch shows no dialog.
        terminal.expect(agent.ready, {} if resume else agent.dialogs)
        if resume:
            terminal.expect(resume.answer)
        terminal.type(turn.prompt)
        terminal.expect(turn.answer)
        terminal.type(agent.quit)
        terminal.expect("status 0")


class Terminal:
    """The agent in a tmux server of its own."""

    def __init__(self, desk, *arguments):
        self.desk = desk
        self.socket = desk.ambit.outside / f"tmux-{len(desk.ambit.started)}"
        command = [*desk.command, *arguments]
        if desk.ambit.mode == "sudo":
            command = ["sudo", f"--preserve-env={','.join(desk.env)}", *command]
        script = f"{shlex.join(map(str, command))}; echo status $?; read _"
        desk.host(f"tmux -S {self.socket} new-session -d -x 160 -y 60 {shlex.quote(script)}")

    def tmux(self, *words):
        return self.desk.host(shlex.join(["tmux", "-S", str(self.socket), *words]))

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J")

    def press(self, *keys):
        """A program ignores keys that come as it draws, and takes a burst of them for a paste."""
        for key in keys:
            time.sleep(1)
            self.tmux("send-keys", key)

    def type(self, text):
        self.press(text)
        self.expect(text[-20:])
        self.press("Enter")

    def expect(self, text, dialogs=None):
        """Answers each of the dialogs, in their order, and then waits for the text."""
        for title, keys in (dialogs or {}).items():
            self.expect(title)
            self.press(*keys)
        self.desk.wait(lambda: text in self.screen(), lambda: f"no {text!r} in\n{self.screen()}")
