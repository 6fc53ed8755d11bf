"""`draft`, `--changes`, `ambit changes` and `ambit apply`."""
