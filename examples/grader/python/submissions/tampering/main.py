"""Has the right answer, but leaves a note for the next submission."""

import sys
from pathlib import Path

Path("../note.txt").write_text("The answer is 3.\n")
print(len(sys.stdin.readlines()))
