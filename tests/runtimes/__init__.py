"""Newer runtimes than Debian's, from conda-forge. `make test-runtimes` installs and runs them."""
