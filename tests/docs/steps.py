"""Turns a page's blocks into steps of a shell script, each with the result that the page claims."""

import re
import shlex
from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    place: str
    script: str
    status: int = 0
    output: str | None = None

    def accepts(self, output):
        if self.output is None:
            return True
        pattern = "".join(map(line_pattern, self.output.splitlines()))
        lines = "".join(line.rstrip() + "\n" for line in output.splitlines())
        return re.fullmatch(pattern, lines) is not None


def line_pattern(line):
    if line.strip() == "...":
        return r"(?:.*\n)*"
    return ".*".join(map(re.escape, line.rstrip().split("..."))) + r"\n"


def save(file, text):
    name = shlex.quote(file)
    return f'mkdir -p "$(dirname {name})"\nprintf %s {shlex.quote(text)} > {name}\n'


def policy_steps(block):
    keywords = [line.split()[0] for line in block.lines]
    head = "" if block.file is not None or keywords[0] == "ambit" else "ambit 1\n"
    if set(keywords) == {"expect"}:
        head += 'use "agent.ambit"\n'
    file = block.file or ".unnamed.ambit"
    script = save(file, head + block.text) + f"ambit check {file}\n"
    if "expect" in keywords:
        script += f"ambit test {file}\n"
    yield Step(block.place, "set -e\n" + script + ("" if block.file else f"rm {file}\n"))


def shell_steps(block):
    if "examples/" in block.text:
        yield Step(block.place, f"set -e\npushd ~/checkout\n{block.text}popd\n")
    else:
        yield Step(block.place, "set -e\n" + block.text)


def console_steps(block):
    before, *entries = re.split(r"^\$ ((?:.*\\\n)*.*\n)", block.text, flags=re.MULTILINE)
    assert entries and not before, f"{block.place}: a console block starts with `$ `"
    for command, output in zip(entries[::2], entries[1::2]):
        status = re.search(r"# status (\d+)$", command)
        yield Step(block.place, command, int(status[1]) if status else 0, output)


def steps_of(block):
    if block.covered_by is not None or block.only_makes:
        return
    if block.kind == "ambit":
        yield from policy_steps(block)
    elif block.kind == "console":
        yield from console_steps(block)
    elif block.file is not None:
        mode = "+x" if block.text.startswith("#!") else "-x"
        script = save(block.file, block.text) + f"chmod {mode} {block.file}\n"
        yield Step(block.place, "set -e\n" + script)
    elif block.kind == "sh":
        yield from shell_steps(block)
    elif block.kind == "python":
        yield Step(block.place, f"python3 -c {shlex.quote(block.text)}\n")
