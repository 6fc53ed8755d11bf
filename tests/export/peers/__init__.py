"""Tests with real engines and a real cluster. mk/export.mk fetches them, and has the targets."""

import os
from pathlib import Path

from harness import BUILD

PEERS = Path(os.environ.get("AMBIT_TEST_PEERS", BUILD / "peers"))
