"""Each of Ambit's C files tells a reader what it is for."""

import re

from harness import REPOSITORY

# The C files in examples/ and among the end-to-end tests are workloads, and not Ambit's own.
FOLDERS = ["bpf", "compiler", "enforcer", "grammar", "sdk/c", "tests/fuzz",
           "tests/stress", "tests/unit"]
OPENING_COMMENT = re.compile(r"/\*[\s*]*[^\s*/]")


def test_every_c_file_opens_with_a_comment():
    sources = [path for folder in FOLDERS for path in (REPOSITORY / folder).rglob("*.[chly]")]
    assert REPOSITORY / "enforcer/core/main.c" in sources
    assert [str(path.relative_to(REPOSITORY)) for path in sources
            if not OPENING_COMMENT.match(path.read_text())] == []
