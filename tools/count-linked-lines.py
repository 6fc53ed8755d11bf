"""Usage, from the project's root: count-linked-lines.py MAP [MOST]

Counts the project's lines of code in a program: those that are neither blank nor comment, in each
source file that the linker's MAP names and in each header that those were compiled with. Prints the
count for each folder and the total, and fails if the total is above MOST."""

import re
import sys
from collections import Counter
from pathlib import Path

# A comment's opening marks mean nothing inside a string or a character constant.
TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?P<comment>/\*.*?\*/|//[^\n]*)""", re.S)


def linked_files(link_map: Path) -> set[Path]:
    """Beside each of the project's objects, the compiler has listed the files that it read."""
    files: set[Path] = set()
    for stem in set(re.findall(r"([^\s()]+)\.o\b", link_map.read_text())):
        listing = Path(f"{stem}.d")
        if listing.is_file():
            files.update(Path(word) for word in listing.read_text().split()
                         if word.endswith((".c", ".h")))
    return files


def count_code(source: Path) -> int:
    code = TOKEN.sub(lambda token: "\n" * token[0].count("\n") if token["comment"] else token[0],
                     source.read_text())
    return sum(bool(line.strip()) for line in code.split("\n"))


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    folders: Counter[Path] = Counter()
    for source in linked_files(Path(sys.argv[1])):
        folders[source.parent] += count_code(source)
    total = sum(folders.values())
    if total == 0:
        sys.exit(f"{sys.argv[1]} names none of the project's objects; run this where make ran")

    for folder, lines in sorted(folders.items()):
        print(f"{lines:7} {folder}")
    print(f"{total:7} in all")
    if len(sys.argv) == 3 and total > int(sys.argv[2]):
        sys.exit(f"The program links {total} lines of code, and may link at most {sys.argv[2]}.")


if __name__ == "__main__":
    main()
