"""Loads libambit and declares what sdk/c/ambit.h does. ctypes drops the GIL during each call."""

import ctypes
import functools
import math
import os
from collections.abc import Callable, Iterable
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_ssize_t, c_uint, c_uint64, c_void_p
from typing import Any

from . import _programs
from .errors import LaunchError

SONAME = "libambit.so.0"
FOREVER = -1
LONGEST_WAIT_MS = 2**31 - 1

WARM, ASK, OWN_USER = 1, 2, 4
NO, ONCE, FOR_RUN = 0, 1, 2
INPUT = 1
TIMED_OUT = 1

Word = str | bytes | os.PathLike[str]
Words = POINTER(c_char_p)


class Handle(c_void_p):
    """Owns an object of the library from the moment that a function returns it.

    A KeyboardInterrupt that arrives during a function is raised before its result is stored, so a
    plain number would be lost. A call also keeps its arguments alive, so no thread frees an object
    that another is using just by dropping it.
    """

    @classmethod
    def free_with(cls, free: Callable[["Handle"], object]) -> None:
        """Makes `free(self)` the finalizer, with no Python code around it.

        Such code would run the handler of a signal that came meanwhile, and Python drops whatever
        a finalizer raises.
        """
        setattr(cls, "__del__", property(functools.partial(functools.partial, free)))


class SandboxHandle(Handle):
    pass


class CallHandle(Handle):
    pass


class Launch(ctypes.Structure):
    _fields_ = [("file", c_char_p), ("options", Words), ("variables", Words),
                ("programs", c_char_p), ("flags", c_uint)]


class Command(ctypes.Structure):
    _fields_ = [("arguments", Words), ("variables", Words), ("directory", c_char_p),
                ("flags", c_uint), ("timeout_ms", c_int)]


class Refusal(ctypes.Structure):
    _fields_ = [("text", c_char_p), ("rule", c_char_p)]


class Outcome(ctypes.Structure):
    _fields_ = [("end", c_int), ("status", c_int), ("sandbox_ended", c_int), ("limit", c_char_p),
                ("message", c_char_p), ("refusal_count", c_size_t), ("refusals", POINTER(Refusal))]


# Each function's result, and then its parameters.
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "error": (c_char_p,),
    "hold": (SandboxHandle, POINTER(Launch), c_int),
    "ready": (c_int, c_void_p, c_int),
    "hand_out": (c_int, c_void_p, Words),
    "wait": (c_int, c_void_p, c_int),
    "stop": (c_int, c_void_p),
    "messages": (c_size_t, c_void_p, c_char_p, c_size_t),
    "holder": (c_int, c_void_p),
    "close": (c_int, c_void_p),
    "question": (c_void_p, c_void_p, POINTER(c_uint64), c_int),
    "answer": (c_int, c_void_p, c_uint64, c_int),
    "free": (None, c_void_p),
    "start": (CallHandle, c_void_p, POINTER(Command)),
    "read": (c_ssize_t, c_void_p, POINTER(c_int), c_void_p, c_size_t, c_int),
    "read_descriptor": (c_int, c_void_p),
    "write": (c_ssize_t, c_void_p, c_char_p, c_size_t),
    "write_descriptor": (c_int, c_void_p),
    "end_input": (None, c_void_p),
    "signal": (c_int, c_void_p, c_int),
    "kill": (c_int, c_void_p),
    "outcome": (POINTER(Outcome), c_void_p),
    "explain": (POINTER(Outcome), c_void_p),
    "release": (None, c_void_p),
}


@functools.cache
def load() -> ctypes.CDLL:
    """The library must be of the programs' release, so it is looked for beside them first."""
    programs = _programs.directory()
    places = (programs / SONAME, programs.parent / "lib" / SONAME)
    path = next((str(place) for place in places if place.exists()), SONAME)
    try:
        library = ctypes.CDLL(path, use_errno=True)
    except OSError as error:
        raise LaunchError(f"cannot load the library of {programs}/ambit-run: {error}") from None
    for name, (result, *parameters) in PROTOTYPES.items():
        function = getattr(library, f"ambit_{name}")
        function.restype, function.argtypes = result, parameters
    SandboxHandle.free_with(library.ambit_close)
    CallHandle.free_with(library.ambit_release)
    return library


def text(value: bytes) -> str:
    return value.decode(errors="replace")


def last_error() -> str:
    return text(load().ambit_error())


def encode(word: Word) -> bytes:
    """C would end the text at a NUL, and so run something other than was asked."""
    encoded = os.fsencode(word)
    if b"\0" in encoded:
        raise ValueError(f"a NUL character cannot be passed to a program: {word!r:.80}")
    return encoded


def words(values: Iterable[Word]) -> "ctypes.Array[c_char_p]":
    encoded = [encode(value) for value in values]
    return (c_char_p * (len(encoded) + 1))(*encoded)


def pair(name: str, value: Word) -> bytes:
    if not isinstance(name, str) or not isinstance(value, (str, bytes, os.PathLike)):
        raise TypeError(f"a name and its value must be text, but {name!r} has a value of the type "
                        f"{type(value).__name__}")
    if not name or "=" in name:
        raise ValueError(f"a name must not be empty or hold `=`: {name!r}")
    return encode(name) + b"=" + encode(value)


def check_timeout(seconds: float | None, name: str = "timeout") -> None:
    if isinstance(seconds, (str, bytes)):
        raise TypeError(f"{name} takes a number of seconds, and not text")
    if seconds is not None and not seconds > 0:
        raise ValueError(f"{name} must be more than 0 seconds, or None for no limit")


def milliseconds(seconds: float | None) -> int:
    if seconds is None or seconds * 1000 > LONGEST_WAIT_MS:
        return FOREVER
    return max(math.ceil(seconds * 1000), 0)
