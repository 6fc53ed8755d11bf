"""The audit log, explained refusals and --trace."""
