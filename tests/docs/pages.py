"""Reads the manual's Markdown, and the examples in its man pages."""

import re
import textwrap
from dataclasses import dataclass

from harness import REPOSITORY

PAGES = sorted(
    str(path.relative_to(REPOSITORY))
    for pattern in ("*.md", "docs/*.md")
    for path in REPOSITORY.glob(pattern)
)
MAN_PAGES = sorted(f"docs/man/{path.name}" for path in REPOSITORY.glob("docs/man/*"))
FENCED = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    place: str
    kind: str
    file: str | None
    covered_by: str | None
    text: str

    @property
    def lines(self):
        """Continued lines are joined, and empty ones and comments left out."""
        lines = (line.strip() for line in self.text.replace("\\\n", " ").splitlines())
        return [line for line in lines if line and not line.startswith("#")]

    @property
    def only_makes(self):
        return self.kind == "sh" and all(line.split()[0] == "make" for line in self.lines)


def blocks(page):
    text = (REPOSITORY / page).read_text()
    for match in FENCED.finditer(text):
        kind, *words = match[2].split() or [""]
        tests = [word.removeprefix("by=") for word in words if word.startswith("by=")]
        files = [word for word in words if not word.startswith("by=")]
        line = text.count("\n", 0, match.start()) + 1
        yield Block(f"{page}:{line}", kind, next(iter(files), None), next(iter(tests), None),
                    textwrap.dedent(match[3]))


def man_examples(page):
    text = (REPOSITORY / page).read_text().replace(r"\(ti", "~")
    for example in re.findall(r"^\.Bd -literal[^\n]*\n(.*?)^\.Ed$", text, re.MULTILINE | re.DOTALL):
        yield Block(page, "ambit" if example.startswith("ambit 1") else "sh", None, None, example)


def prose(page):
    return FENCED.sub("", (REPOSITORY / page).read_text())


def code_spans(page):
    spans = re.findall(r"`([^`]+)`", prose(page))
    return [" ".join(span.replace("\\|", "|").split()) for span in spans]
