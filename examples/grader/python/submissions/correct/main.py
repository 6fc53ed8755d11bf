"""Counts the lines by way of a temporary file, which lands in /workspace."""

import sys
import tempfile

with tempfile.TemporaryFile("w+") as copy:
    copy.write(sys.stdin.read())
    copy.seek(0)
    print(len(copy.readlines()))
