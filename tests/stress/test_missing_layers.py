"""Takes each enforcement layer out of a scratch copy, and checks that the tests notice."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import REPOSITORY
from harness.machine import public_directory

RUN, INIT = "enforcer/run/", "enforcer/helper/init/"
RESTRICT = "builder->step->attributes | MOUNT_ATTR_NOSUID"

# The file, the text that is the layer, what replaces it, and the tests that must then fail.
LAYERS = {
    "landlock": (INIT + "confine.c", "syscall(SYS_landlock_restrict_self, sandbox->ruleset, 0)",
                 "0", "test_layers.py"),
    "noexec": (RUN + "files/build.c", RESTRICT, "builder->step->attributes & ~MOUNT_ATTR_NOEXEC",
               "test_layers.py"),
    "read-only": (RUN + "files/build.c", RESTRICT, "builder->step->attributes & ~MOUNT_ATTR_RDONLY",
                  "test_layers.py"),
    "seccomp": (INIT + "confine.c", "return syscall(SYS_seccomp,",
                "return flags == 0 ? 0 : syscall(SYS_seccomp,", "test_syscall_rules.py"),
    "setid-filter": (INIT + "confine.c", "sandbox->plan->layout.writes_as_another", "false",
                     "test_identity.py"),
    "rlimits": (INIT + "confine.c", "setrlimit(resource, &limit)", "0", "test_limits.py"),
    "capabilities": (RUN + "identity.c", "syscall(SYS_capset, &header, sets)", "0",
                     "test_identity.py"),
    "user": (RUN + "identity.c", "launch->workload = launch->caller.uid == 0 ? nobody :",
             "launch->workload =", "test_identity.py"),
    "network-namespace": (RUN + "sandbox.c", "    if (!launch->privileged)\n        map_caller",
                          "    ((struct launch *)launch)->direct = true;\n"
                          "    if (!launch->privileged)\n        map_caller", "test_isolation.py"),
    "ipc-namespace": (RUN + "sandbox.c", "CLONE_NEWIPC", "0", "test_isolation.py"),
    "descriptors": ("enforcer/base/system.c", "if (next > from)", "if (false)",
                    "test_isolation.py"),
    "command-line": (INIT + "init.c", "explicit_bzero(*word, strlen(*word))", "(void)0",
                     "test_isolation.py"),
    "cgroup-limits": (RUN + "cgroup/cgroup.c", "limits_write(cgroups, launch);", "",
                      "test_limits.py"),
    "ebpf-filter": (RUN + "network/ebpf.c", "attach(cgroup, loaded, program->attach_type);",
                    "close(loaded);", "network/test_direct.py"),
    "host-changes": (INIT + "covers.c", "if (is_in_place(cover))", "if (true)",
                     "workspace/test_host_changes.py"),
    "symlink-bounds": ("enforcer/helper/plan/bounds.c", "return link;", "return NULL;",
                       "test_parameters.py"),
}


@pytest.fixture(scope="module")
def copy():
    with public_directory() as directory:
        ignored = shutil.ignore_patterns(".git", "build")
        yield shutil.copytree(REPOSITORY, directory / "copy", ignore=ignored)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_missing_layer_is_noticed(copy, layer):
    name, present, absent, tests = LAYERS[layer]
    source = (REPOSITORY / name).read_text()
    assert present in source
    (copy / name).write_text(source.replace(present, absent))
    try:
        subprocess.run(["make", "-s", "-j2", "CFLAGS=-O1 -w"], cwd=copy, check=True)
        variables = os.environ | {"AMBIT_BUILD": str(copy / "build"), "AMBIT_TEST_PATIENCE": "10"}
        command = [sys.executable, "-m", "pytest", "-qx", "--tb=line", f"tests/e2e/{tests}"]
        result = subprocess.run(command, cwd=copy, env=variables, capture_output=True, text=True)
    finally:
        (copy / name).write_text(source)
    print(result.stdout[-600:])
    assert result.returncode == pytest.ExitCode.TESTS_FAILED
