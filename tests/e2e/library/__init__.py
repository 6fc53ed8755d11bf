"""The standard library and the ready policies, with real tools on small real projects."""
