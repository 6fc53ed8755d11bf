"""A rule that is accepted is enforced, or the run does not start and says why."""
