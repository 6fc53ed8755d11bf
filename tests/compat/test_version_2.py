"""Bundles with what came after version 0.1.0, in v2/, must keep their meaning. Never regenerate
those files."""

import platform
from pathlib import Path

import pytest

from harness import guests, images
from harness.stores import StoredImage

KEPT = Path(__file__).with_name("v2")


@pytest.mark.modes("root", "rootless")
def test_a_bundle_with_ech_and_a_stand_in_range(ambit):
    name = f"network.{platform.machine()}.ambc"
    bundle = ambit.file(ambit.outside / name, (KEPT / name).read_bytes())
    assert ambit.run(bundle, "getent", "hosts", "a.example.com").stdout.startswith("100.64.0.2 ")
    question = ["explain", bundle, "connect", "a.example.com:443", "ech"]
    assert ambit.spawn(ambit.programs / "ambit", *question).finish().stdout.startswith("allow")


@pytest.mark.modes("root", "rootless")
def test_a_bundle_that_asks(ambit):
    name = f"asking.{platform.machine()}.ambc"
    bundle = ambit.file(ambit.outside / name, (KEPT / name).read_bytes())
    approver = ambit.file(ambit.outside / "approver", "#!/bin/sh\ngrep -q getent\n", 0o755)
    result = ambit.sh(bundle, "getent hosts a.test; seq 1", options=["--approver", approver])
    assert result.returncode == 126 and result.stdout.startswith("198.18.")
    for question in ("connect a.test:443", "request POST https://api.example.com/a"):
        result = ambit.spawn(ambit.programs / "ambit", "explain", bundle, *question.split())
        assert result.finish().stdout.startswith("ask")


@pytest.mark.modes("root", "rootless")
def test_a_state_folder_of_version_1(ambit):
    name = f"kept.{platform.machine()}.ambc"
    bundle = ambit.file(ambit.outside / name, (KEPT / name).read_bytes())
    for path in (KEPT / "state").rglob("*"):
        if path.is_file():
            ambit.file(ambit.outside / path.relative_to(KEPT), path.read_bytes())
    (ambit.outside / "state/kept").chmod(0o700)  # git stores no such mode
    options = ["--state", ambit.outside / "state"]
    script = "cat ~/.tool/note ~/.tool.json ~/.cache/note /data/note && grep -cx $KEY ~/.tool/key"
    result = ambit.sh(bundle, script, options=options, env={"KEY": "another-value"})
    assert (result.returncode, result.stdout) == (0, "directory\nfile\nsized\nabsolute\n1\n")
    listed = ambit.spawn(ambit.programs / "ambit", "kept", *options).finish().stdout
    assert listed.startswith("kept-") and listed.endswith("  workspace=/usr\n")


@pytest.mark.modes("rootless")
def test_a_bundle_with_options_on_its_limits_and_a_range_of_ports(ambit):
    name = f"sparing.{platform.machine()}.ambc"
    bundle = ambit.file(ambit.outside / name, (KEPT / name).read_bytes())
    shown = ambit.spawn(ambit.programs / "ambit", "show", bundle).finish().stdout
    assert "memory 1GiB kill-largest best-effort, time 1h grace 1min" in shown
    result = ambit.run(bundle, "true", options=["--port", "3002=4000"])
    assert result.returncode == 0 and "kills the largest process" in result.stderr


@pytest.mark.modes("rootless")
def test_a_bundle_with_a_condition_and_an_upload_on_a_request(ambit):
    name = f"within.{platform.machine()}.ambc"
    bundle = ambit.file(ambit.outside / name, (KEPT / name).read_bytes())
    assert ambit.run(bundle, "echo", "ran").stdout == "ran\n"
    refused = ambit.run(bundle, "echo", "ran", env={"HOME": "/srv/jobs/a/.git"})
    assert refused.returncode == 125 and "`protect $workspace/.git`" in refused.stderr
    shown = ambit.spawn(ambit.programs / "ambit", "show", bundle).finish().stdout
    assert "at most 1MiB in all" in shown


@pytest.mark.modes("rootless")
@pytest.mark.needs("busybox")
def test_a_bundle_with_an_image_a_place_and_a_workdir(ambit):
    name = f"placed.{platform.machine()}.ambc"
    bundle = ambit.file(ambit.outside / name, (KEPT / name).read_bytes())
    ambit.file(ambit.workspace / "secret")
    ambit.file(ambit.workspace / "inner/note", "note\n")
    image = StoredImage(ambit, images.busybox(), digest="0123456789abcdef" * 4)
    result = ambit.sh(bundle, "pwd; cat note /etc/os-release ../secret", options=image.options)
    assert (result.returncode, result.stdout) == (1, "/workspace/inner\nnote\nID=busybox\n")


@pytest.mark.modes("rootless")
@pytest.mark.needs("runsc")
def test_a_bundle_for_gvisor(ambit):
    name = f"gvisor.{platform.machine()}.ambc"
    bundle = ambit.file(ambit.outside / name, (KEPT / name).read_bytes())
    result = ambit.sh(bundle, "uname -r; /usr/bin/perl -e1")
    assert result.returncode == 126 and result.stdout not in ("", platform.release() + "\n")


@pytest.mark.modes("rootless")
@pytest.mark.needs("x86_64", "qemu-system-x86_64")
def test_a_bundle_for_a_virtual_machine(ambit):
    bundle = ambit.file(ambit.outside / "vm.ambc", (KEPT / "vm.x86_64.ambc").read_bytes())
    result = ambit.sh(bundle, "uname -r; /usr/bin/perl -e1",
                      options=guests.launch_options(ambit.machine))
    assert result.returncode == 126 and result.stdout not in ("", platform.release() + "\n")
