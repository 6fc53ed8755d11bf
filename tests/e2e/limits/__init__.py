"""What runtimes see of their limits, the stand-ins for a cgroup, and the kernel's quotas."""
