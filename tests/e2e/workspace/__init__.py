"""What a workload may do to a workspace, and what the host finds there afterwards."""
