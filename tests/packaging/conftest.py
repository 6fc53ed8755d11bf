"""The end-to-end fixtures, on a machine whose system directories may be changed too."""

from pathlib import Path

import pytest

from e2e.conftest import ambit, machine, programs, pytest_generate_tests  # noqa: F401
from harness.namespaces import mount

SYSTEM_DIRECTORIES = ("/usr", "/var/cache", "/var/lib", "/var/log")


@pytest.fixture
def overlaid(machine):  # noqa: F811
    """Returns the directory that holds all that has been written to /usr."""
    layers = machine.directory / "system-layers"
    for directory in SYSTEM_DIRECTORIES:
        upper, work = (layers / name / Path(directory).name for name in ("upper", "work"))
        upper.mkdir(parents=True)
        work.mkdir(parents=True)
        mount("overlay", directory, "overlay",
              options=f"lowerdir={directory},upperdir={upper},workdir={work}")
    # It names groups that the private /etc lacks.
    Path("/var/lib/dpkg/statoverride").write_text("")
    return layers / "upper/usr"
