"""A std/nested bundle that version 0.1.0 compiled names only `ambit` and `ambit-run`. Its workload
must still be able to start a sandbox, although it may not run ambit-services."""

import platform
import shutil
from pathlib import Path

import pytest

from harness.checks import assert_prints
from harness.namespaces import bind

STORED = Path(__file__).with_name("v1") / f"nested.{platform.machine()}.ambc"
INNER = "ambit 1\nisolation in-place\nuse std/in-place, std/shell\nwrite /srv/project/job\n"


@pytest.mark.parametrize("services", ["bin", "libexec/ambit"])
def test_its_workload_starts_a_narrower_sandbox(ambit, services):
    bundle = ambit.file(ambit.outside / STORED.name, STORED.read_bytes())  # before /srv is covered
    bind(ambit.directory(ambit.machine.directory / "srv"), "/srv")
    for program in ambit.programs.iterdir():
        directory = Path("/srv", "bin" if program.name in ("ambit", "ambit-run") else services)
        directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(program, directory)
    ambit.programs = Path("/srv/bin")
    job = ambit.directory(Path("/srv/project/job"))
    ambit.file(job.parent / "inner.ambit", INNER)

    inner = "echo done > job/result; echo x > beside || echo refused"
    script = f"""/srv/{services}/ambit-services --version || echo not granted
                 ambit run inner.ambit -- sh -c '{inner}'"""
    assert_prints(ambit.sh(bundle, script, cwd=job.parent), "not granted\nrefused\n")
    assert (job / "result").read_text() == "done\n"
