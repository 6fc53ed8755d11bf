"""`make demo` shows what it says, for any user."""

import re
import shutil

from harness import REPOSITORY


def test_the_demo_allows_two_steps_and_refuses_three(ambit):
    demo = shutil.copytree(REPOSITORY / "examples/demo", ambit.outside / "demo")
    for path in (demo, *demo.rglob("*")):
        path.chmod(0o755)
    result = ambit.launch("python3", demo / "demo.py", ambit.programs).finish()
    assert result.returncode == 0
    verdicts = re.findall(r"^  (\w+) \(status", result.stdout, re.MULTILINE)
    assert verdicts == ["allowed"] * 2 + ["refused"] * 3
    assert "Ran 2 tests" in result.stdout and "Hello from" in result.stdout
    assert "not a real secret" not in result.stdout
