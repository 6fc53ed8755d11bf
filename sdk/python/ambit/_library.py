"""Loads libambit and declares what sdk/c/ambit.h does. ctypes drops the GIL during each call."""

import ctypes
import functools
import math
import os
from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_ssize_t, c_uint, c_uint64, c_void_p
from typing import Any

from . import _programs
from .errors import LaunchError

SONAME = "libambit.so.0"
FOREVER = -1
LONGEST_WAIT_MS = 2**31 - 1

WARM, ASK, OWN_USER = 1, 2, 4
INPUT = 1
TIMED_OUT = 1

Word = str | bytes | os.PathLike[str]
Words = POINTER(c_char_p)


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
    "hold": (c_void_p, c_char_p, Words, c_char_p, c_uint, c_int),
    "hand_out": (c_int, c_void_p, Words),
    "wait": (c_int, c_void_p, c_int),
    "stop": (c_int, c_void_p),
    "messages": (c_size_t, c_void_p, c_char_p, c_size_t),
    "holder": (c_int, c_void_p),
    "close": (c_int, c_void_p),
    "question": (c_void_p, c_void_p, POINTER(c_uint64), c_int),
    "answer": (c_int, c_void_p, c_uint64, c_int),
    "free": (None, c_void_p),
    "start": (c_void_p, c_void_p, POINTER(Command)),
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
    if not name or "=" in name:
        raise ValueError(f"a name must not be empty or hold `=`: {name!r}")
    return encode(name) + b"=" + encode(value)


def milliseconds(seconds: float | None) -> int:
    if seconds is None or seconds * 1000 > LONGEST_WAIT_MS:
        return FOREVER
    return max(math.ceil(seconds * 1000), 0)
