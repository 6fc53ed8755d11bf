"""Held sandboxes: `ambit-run --hold` and `ambit-run --join`."""
