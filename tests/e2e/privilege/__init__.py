"""Nobody gains a right through Ambit's own privilege."""
