"""Writes audit logs as the enforcer does, for the tests of the commands that read them."""

import hashlib
import json
import re


def run_lines(number, *records, time="2030-01-31T09:00:00.000Z", labels=None, ends=True, **start):
    """The lines of one whole run. `start` adds to the members of its first record."""
    first = {"event": "start", "command": ["job"], "directory": "/srv/jobs/1", "set": [],
             "home": "/home/other", "host": "h.example.com", "caller_uid": 1000} | start
    last = {"event": "exit", "cause": "command", "status": 0, "usage": {"wall_ms": 5000}}
    lines, digest = [], ""
    for seq, record in enumerate([first, *records, *[last] * ends]):
        members = {"time": time, "run": f"{number:08x}" * 2, "seq": seq} | record
        body = json.dumps(members | ({"labels": labels} if labels else {}), separators=(",", ":"))
        digest = hashlib.sha256((digest + body[:-1]).encode()).hexdigest()
        lines.append(f'{body[:-1]},"hash":"{digest}"}}\n')
    return lines


def allowed(event, rule, **members):
    return {"event": event, "verdict": "allow", **members, "rule": {"text": rule}}


def refused(event, **members):
    return {"event": event, "verdict": "deny", "cause": "no-rule", **members, "rule": None}


def command(file, *arguments, rule=None):
    name = re.sub(".*/", "", file)
    return allowed("run", rule or f"run {name}", file=file, arguments=[name, *arguments])


def connection(name, protocol="tls", port=443):
    return allowed("connect", f"connect {name}:{port}", name=name, port=port, protocol=protocol)
