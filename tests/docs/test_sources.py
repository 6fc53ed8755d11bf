"""Each of Ambit's C files says what it is for, and the makefiles keep their names apart."""

import re
from collections import Counter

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


def test_no_two_makefiles_define_one_variable():
    """All are read into one make, where the later definition would replace the earlier."""
    names = Counter(name for path in [REPOSITORY / "Makefile", *REPOSITORY.glob("mk/*.mk")]
                    for name in set(re.findall(r"^(\w+) *[:?]?=", path.read_text(), re.MULTILINE)))
    assert names["BUILD"] == 1
    assert [name for name, count in names.items() if count > 1] == []
