"""What version 0.1.0 read and wrote, in v1/, must keep its meaning. Never regenerate those files.

The log and the changes are from one run of job.ambit in /srv/project, which held PROJECT.
"""

import json
import os
import platform
import shutil
import socket
from pathlib import Path

import pytest

from e2e.drafts.support import tree
from harness import PATIENCE
from harness.checks import assert_ends
from harness.namespaces import bind

once = pytest.mark.modes("rootless")

PROJECT = {"edited": "one\n", "old/file": "gone\n", "settings": "strict\n", ".env": "hush\n"}
BUNDLE = f"job.{platform.machine()}.ambc"


@pytest.fixture
def kept(ambit):
    """A copy of v1/ that belongs to the launcher."""
    copy = shutil.copytree(Path(__file__).with_name("v1"), ambit.outside / "v1")
    for path in (copy, *copy.rglob("*")):
        os.chown(path, ambit.account.id, ambit.account.id)
    return copy


@pytest.fixture
def project(ambit):
    bind(ambit.directory(ambit.machine.directory / "srv"), "/srv")
    for name, text in PROJECT.items():
        ambit.file(Path("/srv/project", name), text)
    return Path("/srv/project")


def tool(ambit, *arguments, **keywords):
    result = ambit.spawn(ambit.programs / "ambit", *arguments, **keywords).finish()
    assert result.returncode == 0
    return result.stdout


@once
@pytest.mark.parametrize("name, expectations", [("language", 14), ("direct", 1), ("in-place", 2)])
def test_a_policy_compiles_and_keeps_its_verdicts(ambit, kept, project, name, expectations):
    tool(ambit, "compile", kept / f"{name}.ambit", "-o", kept / "new.ambc")
    report = tool(ambit, "test", kept / f"{name}.ambit", cwd=project)
    assert report.endswith(f"{expectations} passed, 0 failed\n")


@once
@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_a_bundle_can_be_reviewed(ambit, kept, architecture):
    shown = tool(ambit, "show", kept / f"job.{architecture}.ambc")
    for text in ("$project/**/.env", "the host reads it", "api.example.com/v1/*", "256MiB"):
        assert text in shown


def test_a_signed_bundle_is_enforced(ambit, delegated, kept, project):
    script = """
    echo $GREETING $(ulimit -Hn) ${API_KEY%-*}
    echo two >> edited && cat edited
    cat .env || touch settings || rm -rf old || /usr/bin/perl -e1 || echo refused
    : < /dev/tcp/127.0.0.1/7008 || echo closed
    curl -so /dev/null -w '%{http_code}\n' https://api.example.com/v2
    echo through > /dev/tcp/127.0.0.1/7007
    """
    before = tree(project)
    with socket.create_server(("127.0.0.1", 7007)) as granted, \
            socket.create_server(("127.0.0.1", 7008)):
        result = ambit.run(kept / BUNDLE, "bash", "-c", script, cwd=project,
                           options=["--trust", kept / "signers"], env={"API_KEY": "sesame"})
        assert result.stdout == "hello 99 ambit-stand-in\none\ntwo\nrefused\nclosed\n403\n"
        granted.settimeout(PATIENCE)
        with granted.accept()[0] as peer:
            assert peer.recv(100) == b"through\n"
    assert tree(project) == before


@once
def test_a_signature_fits_only_its_bundle(ambit, kept):
    (kept / "job.x86_64.ambc.sig").rename(kept / "first")
    (kept / "job.aarch64.ambc.sig").rename(kept / "job.x86_64.ambc.sig")
    (kept / "first").rename(kept / "job.aarch64.ambc.sig")
    result = ambit.run(kept / BUNDLE, "true", options=["--trust", kept / "signers"])
    assert_ends(result, 125, f"{BUNDLE}.sig")


@once
def test_an_audit_log_is_verified_and_summed_up(ambit, kept):
    tool(ambit, "log", kept / "audit.jsonl", "--verify")
    summary = json.loads(tool(ambit, "log", kept / "audit.jsonl", "--json"))
    assert (summary["start"]["schema"], summary["exit"]["status"]) == (1, 3)
    assert summary["commands"]["/usr/bin/ln"] == {"count": 2}
    assert summary["hosts"] == {"127.0.0.1:7007": {"count": 1, "sent": 0, "received": 7}}
    refused = tool(ambit, "log", kept / "audit.jsonl", "--denied")
    for text in ("guard rm deny -rf", "/usr/bin/perl", "api.example.com:443/v2"):
        assert text in refused


@once
def test_changes_are_shown_and_applied(ambit, kept, project):
    assert "\n one\n+two\n" in tool(ambit, "changes", "--patch", kept / "changes")
    tool(ambit, "apply", kept / "changes")
    assert tree(project) == {
        ".env": ("-rw-r--r--", b"hush\n"),
        "settings": ("-rw-r--r--", b"strict\n"),
        "edited": ("-rw-r--r--", b"one\ntwo\n"),
        "link": ("lrwxrwxrwx", "edited"),
        "new": ("drwxr-xr-x", None),
        "new/tool": ("-rwxr-xr-x", b"#!/bin/sh\n"),
        "twin": ("-rwxr-xr-x", b"#!/bin/sh\n"),
    }
    assert (project / "twin").samefile(project / "new/tool")
