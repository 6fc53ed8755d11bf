"""The workload behind a kernel of its own."""
