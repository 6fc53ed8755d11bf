"""Installs Ambit in each documented way, never on the host itself: `make test-packaging`."""
