"""Each runtime sees 256 MiB and one core, with a cgroup of the run's own and without one.

AMBIT_TEST_RUNTIMES names the conda-forge prefix that holds them.
"""

import os
import subprocess
from pathlib import Path

import pytest

from harness.checks import BASE
from harness.limits import GO_REPORT, JAVA_CHURN, NODE_REPORT, every_holder, run_limited
from harness.machine import public_directory

pytestmark = [pytest.mark.modes("root", "rootless"), every_holder]

PREFIX = Path(os.environ["AMBIT_TEST_RUNTIMES"])
DOTNET = PREFIX / "lib/dotnet"

# The same work as JAVA_CHURN.
DOTNET_CHURN = """
long memory = System.GC.GetGCMemoryInfo().TotalAvailableMemoryBytes;
System.Console.WriteLine((memory >> 20) + " " + System.Environment.ProcessorCount);
var live = new byte[640][];
for (int i = 0; i < int.Parse(args[0]); i++)
    live[i % live.Length] = new byte[64 << 10];
"""


@pytest.fixture(scope="module")
def place():
    with public_directory() as directory:
        yield directory


def build(place, name, source, *command):
    (place / name).write_text(source)
    environment = {"HOME": place, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "CGO_ENABLED": "0"}
    subprocess.run(command, cwd=place, env=environment, check=True, umask=0o022)


@pytest.fixture(scope="module")
def dotnet_churn(place):
    """Calls the compiler itself: `dotnet build` would ask a package registry first."""
    compiler, = DOTNET.glob("sdk/*/Roslyn/bincore/csc.dll")
    library, = DOTNET.glob("shared/Microsoft.NETCore.App/*")
    references = [f"-r:{library}/System.{name}.dll"
                  for name in ("Private.CoreLib", "Runtime", "Console")]
    build(place, "churn.cs", DOTNET_CHURN, DOTNET / "dotnet", compiler, *references, "churn.cs")
    (place / "churn.runtimeconfig.json").write_text(f"""{{"runtimeOptions": {{
        "framework": {{"name": "Microsoft.NETCore.App", "version": "{library.name}"}},
        "configProperties": {{"System.Globalization.Invariant": true}}}}}}""")
    return place / "churn.exe"


@pytest.fixture(scope="module")
def java_churn(place):
    build(place, "Churn.java", JAVA_CHURN, PREFIX / "bin/javac", "Churn.java")
    return place


@pytest.fixture(scope="module")
def go_report(place):
    build(place, "report.go", GO_REPORT, PREFIX / "bin/go", "build", "report.go")
    return place / "report"


@pytest.fixture
def rules(ambit, place):
    """The prefix may lie in a private checkout, so it is mounted where every user can reach it."""
    prefix = ambit.directory(ambit.outside / "runtimes")
    subprocess.run(["mount", "--bind", PREFIX, prefix], check=True)
    return BASE + f"run {prefix}, {place}\npath {prefix}/bin, {prefix}/lib/dotnet"


def test_dotnet(ambit, holder, rules, dotnet_churn):
    memory, cores = run_limited(ambit, holder, rules, "dotnet", dotnet_churn, 32768)
    assert (memory, cores) == (192, 1)  # it keeps its heap to three quarters


def test_java(ambit, holder, rules, java_churn):
    heap, cores = run_limited(ambit, holder, rules, "java", "-cp", java_churn, "Churn", 32768)
    assert 60 <= heap <= 128 and cores == 1


def test_node(ambit, holder, rules):
    memory, cores, heap = run_limited(ambit, holder, rules, "node", "-p", NODE_REPORT)
    assert (memory, cores) == (256, 1) and heap < 300


def test_go(ambit, holder, rules, go_report):
    assert run_limited(ambit, holder, rules, go_report) == [1, 1]
