"""Needs programs from conda-forge: see `make test-kubernetes` and `make test-docker-client`."""

import os
from pathlib import Path

from harness import BUILD

PEERS = Path(os.environ.get("AMBIT_TEST_PEERS", BUILD / "peers"))
