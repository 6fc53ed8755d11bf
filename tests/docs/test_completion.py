"""Types at real interactive shells, and reads what they offer."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import PATIENCE, REPOSITORY, SYSTEM_PATH

from .vocabulary import COMMANDS, OPTION, PROGRAM_LINES, REQUESTS, options

FILES = REPOSITORY / "packaging/completion"
CTRL_T, CTRL_U = "\x14", "\x15"

# In both, Ctrl-T lists the matches, and then says that it is done.
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"""
        . /usr/share/bash-completion/bash_completion; . {FILES}/ambit.bash
        bind 'set page-completions off'; bind -x '"\\C-y": echo END$((6*7))'
        bind '"\\C-t": "\\e?\\C-y"'
    """),
    "zsh": (["zsh", "-f", "-i"], f"""
        fpath=({FILES} $fpath); autoload compinit; compinit -D -u; zstyle '*' verbose no
        show() {{ zle list-choices; zle -R; echo ' 'END$((6*7)) }}
        zle -N show; bindkey -e; bindkey '^T' show
    """),
}


class Shell:
    def __init__(self, name, directory):
        command, setup = SHELLS[name]
        self.terminal, inner = pty.openpty()
        environment = {"PATH": SYSTEM_PATH, "HOME": str(directory), "TERM": "xterm", "PS1": ""}
        self.process = subprocess.Popen(["setsid", "--ctty", *command], cwd=directory,
                                        env=environment, stdin=inner, stdout=inner, stderr=inner)
        os.close(inner)
        self.type(f"stty rows 200 cols 200; PS1=\n{setup}\necho END$((6*7))\n")

    def type(self, keys):
        """Returns what the screen then shows."""
        os.write(self.terminal, keys.encode())
        screen = b""
        while b"END42" not in screen:
            assert select.select([self.terminal], [], [], PATIENCE)[0], screen
            screen += os.read(self.terminal, 4096)
        return re.sub(r"\x1b\[[0-9;?]*\w|\x1b.|[\x00-\x1f]", " ", screen.decode())

    def offers(self, line):
        return set(self.type(CTRL_U + line + CTRL_T).split())


@pytest.fixture(scope="module", params=SHELLS)
def shell(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("completion")
    for name in ("one.ambit", "one.ambc", "notes.txt", "$(touch planted).ambit"):
        (directory / name).touch()
    shell = Shell(request.param, directory)
    yield shell
    shell.process.kill()
    shell.process.wait()
    os.close(shell.terminal)
    assert not (directory / "planted").exists()


def test_the_commands_and_the_requests(shell):
    assert set(COMMANDS) <= shell.offers("ambit ")
    assert REQUESTS <= shell.offers("ambit explain one.ambit ")


@pytest.mark.parametrize("line", PROGRAM_LINES)
def test_the_options(shell, line):
    assert set(OPTION.findall(" ".join(shell.offers(f"{line} --")))) == options(line)


@pytest.mark.parametrize("line, offered, not_offered", [
    ("ambit check ", "one.ambit", "one.ambc"),
    ("ambit show ", "one.ambc", "notes.txt"),
    ("ambit-run --quiet ", "one.ambc", "one.ambit"),
    ("ambit-run --audit ", "notes.txt", "x86_64"),
    ("ambit-run --set workspace=", "notes.txt", "x86_64"),
    ("ambit-run --set workspace=no", "notes.txt", "one.ambc"),
    ("ambit compile --arch ", "aarch64", "one.ambit"),
    ("ambit compile --arch=a", "aarch64", "x86_64"),
    ("ambit explain one.ambit ", "syscall", "one.ambc"),
    ("ambit explain one.ambit read ", "notes.txt", "syscall"),
    ("ambit-run one.ambc -- unam", "uname", "one.ambc"),
    ("ambit run one.ambit -- cat ", "notes.txt", "--audit"),
])
def test_values_and_operands(shell, line, offered, not_offered):
    words = shell.offers(line)
    assert offered in words and not_offered not in words - set(line.split())
