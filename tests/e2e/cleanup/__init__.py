"""However a run ends, nothing of it survives, and its status says how it ended."""
