"""Applies a TextMate grammar with Oniguruma, the engine that editors use for it.

It knows only what ours is made of: `match`, `begin`, `end`, `name`, `patterns` and `include`.
"""

import ctypes
import functools
from ctypes import POINTER, byref, c_int, c_void_p

onig = ctypes.CDLL("libonig.so.5")


class Region(ctypes.Structure):
    _fields_ = [("allocated", c_int), ("count", c_int), ("starts", POINTER(c_int)),
                ("ends", POINTER(c_int))]


onig.onig_region_new.restype = POINTER(Region)
REGION = onig.onig_region_new()
UTF8 = ctypes.pointer(c_int.in_dll(onig, "OnigEncodingUTF8"))
onig.onig_initialize(byref(UTF8), 1)


def bounds(buffer, *offsets):
    return [c_void_p(ctypes.addressof(buffer) + offset) for offset in offsets]


@functools.cache
def compiled(pattern):
    regex, text = c_void_p(), ctypes.create_string_buffer(pattern.encode())
    syntax = c_void_p.in_dll(onig, "OnigDefaultSyntax")
    status = onig.onig_new(byref(regex), *bounds(text, 0, len(text.value)), 0, UTF8, syntax, None)
    assert status == 0, pattern
    return regex


def search(pattern, line, start, anchored):
    """`\\G` holds only just after a `begin`."""
    regex = compiled(pattern if anchored else pattern.replace(r"\G", "(?!)"))
    text = ctypes.create_string_buffer(line.encode())
    if onig.onig_search(regex, *bounds(text, 0, len(line), start, len(line)), REGION, 0) < 0:
        return None
    return REGION.contents.starts[0], REGION.contents.ends[0]


def scopes(grammar, lines):
    """For each line of ASCII, the innermost scope of each character."""
    stack = [grammar]
    for line in (line + "\n" for line in lines):
        found, position, anchored = [], 0, False
        while True:
            rules = [grammar["repository"][rule["include"][1:]] if "include" in rule else rule
                     for rule in stack[-1]["patterns"]]
            tried = [(stack[-1]["end"], None)] if len(stack) > 1 else []
            tried += [(rule.get("match") or rule["begin"], rule) for rule in rules]
            hits = [(span, rule) for pattern, rule in tried
                    if (span := search(pattern, line, position, anchored))]
            (start, end), rule = min(hits, key=lambda hit: hit[0][0], default=((len(line),) * 2, 0))
            outer = stack[-1].get("name", "") if len(stack) > 1 else ""
            found += [outer] * (start - position)
            if not hits:
                break
            found += [(rule or {}).get("name", outer)] * (end - start)
            position, anchored = end, rule is not None and "begin" in rule
            if rule is None:
                stack.pop()
            elif anchored:
                stack.append(rule)
        yield found
