"""Builds Ambit against other C libraries and on Debian 13, and tests each: `make test-builds`."""
