"""Bundles with what came after version 0.1.0, in v2/, must keep their meaning. Never regenerate
those files."""

import platform
from pathlib import Path

import pytest

KEPT = Path(__file__).with_name("v2")


@pytest.mark.modes("root", "rootless")
def test_a_bundle_with_ech_and_a_stand_in_range(ambit):
    name = f"network.{platform.machine()}.ambc"
    bundle = ambit.file(ambit.outside / name, (KEPT / name).read_bytes())
    assert ambit.run(bundle, "getent", "hosts", "a.example.com").stdout.startswith("100.64.0.2 ")
    question = ["explain", bundle, "connect", "a.example.com:443", "ech"]
    assert ambit.spawn(ambit.programs / "ambit", *question).finish().stdout.startswith("allow")
