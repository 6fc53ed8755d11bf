"""Builds Ambit against other C libraries, and tests each build: `make test-builds`."""
