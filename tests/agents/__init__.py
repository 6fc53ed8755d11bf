"""Real coding agents under the policies that `ambit init --agent` writes: `make test-agents`."""
