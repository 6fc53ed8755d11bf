"""The count behind `make core-size` takes in what was linked, and nothing else."""

import subprocess
import sys

from .conftest import ROOT

FILES = {
    "main.c": '/* Two lines\n   of comment. */\n#include "used.h"\n\n'
              "int main(void) { return *used; }",
    "used.h": "// A comment.\nextern const char *used; /* Another. */",
    "used.c": '#include "used.h"\nconst char *used = "/*";\nconst char *other = "*/";',
    "unused.c": "int unused;",
}
BUILD = """cc -MMD -c main.c used.c unused.c && ar rcsT library.a used.o unused.o &&
           cc main.o library.a -Wl,-Map=program.map"""


def test_linked_files_and_their_headers_count_once_against_the_limit(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text + "\n")
    subprocess.run(BUILD, shell=True, cwd=tmp_path, check=True)

    def count(most):
        command = [sys.executable, ROOT / "tools/count-linked-lines.py", "program.map", most]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    within, beyond = count("6"), count("5")
    assert (within.returncode, within.stdout.splitlines()[-1].strip()) == (0, "6 in all")
    assert beyond.returncode == 1 and "at most 5" in beyond.stderr
