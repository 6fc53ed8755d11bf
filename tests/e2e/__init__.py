"""End-to-end tests: the real programs on the real kernel."""
