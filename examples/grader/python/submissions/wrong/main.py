"""Counts words in place of lines."""

import sys

print(len(sys.stdin.read().split()))
