"""`keep`: private state that lasts between runs."""
