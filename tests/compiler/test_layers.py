"""The check behind `make layers` passes code that follows the arrows, and fails any other."""

import subprocess
import sys

import pytest

from .conftest import ROOT

TABLE = "base:\nleft: base\nright: base\ntop: left right\n"
SOURCES = {
    "base/base.h": "int base(void);",
    "base/base.c": "int base(void) { return 1; }",
    "left/left.h": "int left(void);",
    "left/left.c": '#include "base/base.h"\nint left(void) { return base(); }',
    "right/right.c": "int right(void) { return 2; }",
    "top/main.c": '#include "base/base.h"\n#include "left/left.h"\n'
                  "int main(void) { return base() + left(); }",
}


def check(directory, table=TABLE, changes=None):
    sources = SOURCES | (changes or {})
    (directory / "table").write_text(table)
    for name, text in sources.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text + "\n")
    for name in sources:
        if name.endswith(".c"):
            subprocess.run(["cc", "-I.", "-c", name, "-o", name[:-1] + "o"], cwd=directory,
                           check=True)
    folders = {name.split("/")[0] for name in sources}
    return subprocess.run([sys.executable, ROOT / "tools/check-layers.py", "table", ".", *folders],
                          cwd=directory, capture_output=True, text=True)


def test_code_that_follows_the_arrows_passes(tmp_path):
    result = check(tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name, text, message", [
    ("base/more.h", '#include "left/left.h"', "it includes left/left.h, but base may not use left"),
    ("base/more.h", '#include "../left/left.h"', "but base may not use left"),
    ("base/more.h", "# include <left/left.h>", "but base may not use left"),
    ("right/more.y", '#include "left/left.h"', "but right may not use left"),
    ("base/more.c", "int left(void);\nint more(void) { return left(); }",
     "it needs left from left/left.c, but base may not use left"),
    ("right/twin.c", "int left(void) { return 3; }", "it defines left, and so does left/left.c"),
    ("stray/more.h", "", "it is in no layer"),
])
def test_a_wrong_arrow_fails(tmp_path, name, text, message):
    result = check(tmp_path, changes={name: text})
    assert result.returncode == 1
    assert result.stderr.startswith(f"{name}: ") and message in result.stderr


def test_a_module_can_be_a_layer_of_its_own(tmp_path):
    table = "base:\nleft/left: base\nright: left/left\ntop: right\n"
    assert check(tmp_path, table, {"right/more.h": '#include "left/left.h"'}).returncode == 0


@pytest.mark.parametrize("table, message", [
    (TABLE.replace("base:", "base: top"), "table:1: top is not a layer above this line"),
    (TABLE + "base: top\n", "table:5: expected a new layer"),
    (TABLE + "gone: base\n", "gone: this layer has no file"),
])
def test_a_table_with_a_cycle_or_a_stale_line_fails(tmp_path, table, message):
    result = check(tmp_path, table)
    assert result.returncode == 1 and message in result.stderr
