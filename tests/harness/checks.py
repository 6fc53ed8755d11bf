"""Assertions that many end-to-end tests share."""

import json

BASE = "use std/base\n"
SHELL = "use std/base, std/shell\n"
PYTHON = "use std/base, std/python\n"
WORKSPACE = "param workspace default cwd\nwrite $workspace\n"

ATTEMPTS = """
import ctypes, errno, json, os, sys
libc = ctypes.CDLL(None, use_errno=True)

def call(function, *arguments):
    wide = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    if getattr(libc, function)(*wide) == -1:
        raise OSError(ctypes.get_errno(), function)

def read(path):
    with open(path, "rb") as file:
        return file.read()

def write(path, data=b"written"):
    with open(path, "wb") as file:
        file.write(data)

def start(*command):
    import subprocess
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

outcomes = {}
for statement in sys.argv[1:]:
    try:
        exec(statement)
        outcomes[statement] = "ok"
    except OSError as error:
        outcomes[statement] = errno.errorcode.get(error.errno, str(error))
print(json.dumps(outcomes))
"""


def assert_outcomes(ambit, rules, expected, **keywords):
    """Runs Python statements in order, in one sandbox that has std/python and these rules.

    `expected` maps each statement to "ok" or the name of an errno. Statements may use `os`, and
    call(), read(), write() and start() from ATTEMPTS.
    """
    result = ambit.python(PYTHON + rules, ATTEMPTS, *expected, **keywords)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == expected


def assert_prints(result, text):
    assert (result.returncode, result.stdout) == (0, text), result.stderr


def assert_ends(result, status, *words):
    """The run ended with this status, and its message has all these words, in any case."""
    assert result.returncode == status, result.stderr
    for word in words:
        assert str(word).lower() in result.stderr.lower()


def assert_refuses_to_start(ambit, policy, *words, **keywords):
    """`policy` is a bundle, or rules to add to std/base. Either way, `echo` must never run."""
    if isinstance(policy, str):
        policy = BASE + "run echo\n" + policy
    result = ambit.run(policy, "echo", "started", **keywords)
    assert result.stdout == ""
    assert_ends(result, 125, "ambit", *words)
