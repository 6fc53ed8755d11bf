"""Beyond the baseline, nothing is allowed unless a rule allows it, for any descendant."""
