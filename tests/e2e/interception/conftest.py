import subprocess
from pathlib import Path

import pytest

from ..audit.conftest import log  # noqa: F401
from ..hold.conftest import hold  # noqa: F401


@pytest.fixture(scope="session")
def built(programs):
    """Builds one of the C files in programs/, once, and returns the static program."""
    def build(name):
        program = programs / f"test-{name}"
        source = Path(__file__).parent / "programs" / f"{name}.c"
        if not program.exists():
            subprocess.run(["cc", "-D_GNU_SOURCE", "-static", source, "-o", program], check=True)
        return program
    return build
