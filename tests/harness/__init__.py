"""What the end-to-end tests and the benchmarks share. tests/e2e/conftest.py is the way in."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = REPOSITORY / os.environ.get("AMBIT_BUILD", "build")

# Debian's programs only, whatever else the caller has installed.
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

# How many seconds anything may take before it counts as hung. Raise it under emulation.
PATIENCE = float(os.environ.get("AMBIT_TEST_PATIENCE", "60"))
