import subprocess
from pathlib import Path

import pytest

from harness.machine import public_directory

from ..audit.conftest import log  # noqa: F401
from ..hold.conftest import hold  # noqa: F401


@pytest.fixture(scope="session")
def built():
    """Builds one of the C files in programs/, once, and returns the static program."""
    def build(name):
        program = directory / name
        source = Path(__file__).parent / "programs" / f"{name}.c"
        if not program.exists():
            subprocess.run(["cc", "-D_GNU_SOURCE", "-static", source, "-o", program], check=True)
        return program
    with public_directory() as directory:
        yield build
