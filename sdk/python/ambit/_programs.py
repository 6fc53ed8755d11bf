"""Finds Ambit's programs. All come from one directory, so that they are of one release."""

import functools
import shutil
from pathlib import Path

from .errors import LaunchError


@functools.cache
def directory() -> Path:
    enforcer = shutil.which("ambit-run")
    if enforcer is None:
        raise LaunchError("ambit-run is not on the PATH; install Ambit, or add its build/ folder")
    return Path(enforcer).resolve().parent


def program(name: str) -> Path:
    return directory() / name
