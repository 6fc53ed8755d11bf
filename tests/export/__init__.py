"""`ambit export`: what it reports and writes, and how its exports hold on real runtimes."""
