"""A launch that the proof of `--within` left out is refused, and its neighbours start."""

import subprocess

import pytest

from harness.checks import SHELL, assert_ends

pytestmark = pytest.mark.modes("rootless")


def compile_within(ambit, boundary, rules):
    bundle = ambit.outside / "within.ambc"
    subprocess.run([ambit.programs / "ambit", "compile", ambit.policy(rules), "-o", bundle,
                    "--within", ambit.policy(boundary)], check=True, capture_output=True)
    return bundle


def start(ambit, policy, home=None, workspace=None):
    return ambit.run(policy, "echo", "ran", env={"HOME": ambit.directory(home or ambit.home)},
                     options=["--set", f"w={workspace}"] if workspace else [])


def test_the_home_stays_out_of_what_the_boundary_protects(ambit):
    jobs = ambit.outside / "jobs"
    boundary = f"{SHELL}param w under {jobs}\nwrite $w\nprotect $w/.git"
    bundle = compile_within(ambit, boundary, SHELL)
    (ambit.outside / "link").symlink_to(ambit.directory(jobs / "a/.git"))
    for home in (jobs / "a/.git", jobs / ".git/x", jobs / "a/b/.git/x/y", ambit.outside / "link"):
        refused = start(ambit, bundle, home)
        assert_ends(refused, 125, "`protect $w/.git`")
        assert "set HOME" in refused.stderr and refused.stdout == ""
        assert start(ambit, SHELL, home).stdout == "ran\n"
    for home in (ambit.home, jobs / "a", jobs / "a/.github", ambit.outside / ".git"):
        assert start(ambit, bundle, home).stdout == "ran\n"


def test_a_workspace_cannot_lie_in_the_keys_that_the_boundary_hides(ambit):
    job = ambit.directory(ambit.outside / "jobs/a")
    rules = f"{SHELL}param w under {job.parent}\nwrite $w"
    bundle = compile_within(ambit, rules + "\nhide ~/.ssh", rules)
    assert_ends(start(ambit, bundle, job, ambit.directory(job / ".ssh")), 125, "`hide ~/.ssh`")
    assert start(ambit, bundle, job.parent / "home", job).stdout == "ran\n"


@pytest.mark.modes("root", "rootless", "sudo")
def test_a_workspace_cannot_hold_what_the_boundary_only_reads(ambit):
    data = ambit.directory(ambit.outside / "shared/data")
    rules = f"{SHELL}param w\nwrite $w"
    bundle = compile_within(ambit, f"{rules}\nread {data}", rules)
    assert_ends(start(ambit, bundle, workspace=data.parent), 125, f"{data} lies in $w")
    for workspace in (ambit.workspace, data, ambit.directory(data / "part")):
        assert start(ambit, bundle, workspace=workspace).stdout == "ran\n"
    assert start(ambit, rules, workspace=data.parent).stdout == "ran\n"
