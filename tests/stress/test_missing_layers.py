"""Takes each enforcement layer out of a scratch copy, and checks that the tests notice."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, REPOSITORY
from harness.machine import public_directory

RUN, HELPER, GATE = "enforcer/run/", "enforcer/services/", "enforcer/services/gate/"
CONFINE, BUILD_FILES = HELPER + "init/confine.c", RUN + "files/build.c"
FILTER = HELPER + "init/intercept/filter.c"
RESTRICT = "builder->step->attributes | MOUNT_ATTR_NOSUID"
MOUNTS = "test_layers.py::test_mounts_refuse_what_landlock_does_not_govern[root]"
PRIVILEGE = "test_identity.py::test_the_workload_is_never_root_and_holds_no_privilege"
NAMESPACES = "test_isolation.py::test_every_namespace_is_new[root]"
INTERCEPTION = "interception/"
LONE_GATE = "network/test_gate_alone.py::"

# The file, the text that is the layer, what replaces it, and a test that must then fail. That test
# runs with the layer missing, so it must be harmless without it.
LAYERS = {
    "landlock": (
        CONFINE, "syscall(SYS_landlock_restrict_self, sandbox->ruleset, 0)", "0",
        "test_layers.py::test_landlock_refuses_what_a_read_only_mount_lets_through[root]"),
    "noexec": (BUILD_FILES, RESTRICT, f"({RESTRICT}) & ~MOUNT_ATTR_NOEXEC", MOUNTS),
    "read-only": (BUILD_FILES, RESTRICT, f"({RESTRICT}) & ~MOUNT_ATTR_RDONLY", MOUNTS),
    "hide": (
        HELPER + "plan/layout.c", "if (spot->here.hide != NULL) {", "if (false) {",
        "workspace/test_hide_and_protect.py::test_a_hidden_file_does_not_open_or_move[root]"),
    "host-changes": (
        HELPER + "init/covers.c", "if (is_in_place(cover))", "if (true)",
        "workspace/test_host_changes.py::test_replacing_a_parent_ends_the_run"),
    "quarantine": (
        RUN + "settler.c", "quarantine(&run->plan->view)", "true",
        "workspace/test_quarantine.py::test_after_the_time_limit[root]"),
    "symlink-bounds": (
        HELPER + "plan/bounds.c", "return link;", "return NULL;",
        "test_parameters.py::test_a_path_below_a_parameter_never_resolves_outside_it"),
    "guards": (
        HELPER + "plan/guards.c", "return is_file(&guards->files[index], program) ||",
        "return false; return", "workspace/test_guards.py::test_only[root]"),
    "seccomp": (
        FILTER, "if (with_allowlist) {", "if (false) {",
        "test_syscall_rules.py::test_calls_that_programs_probe_look_absent[root]"),
    "setid-filter": (
        FILTER, "sandbox->plan->layout.writes_as_another", "false",
        "test_identity.py::test_no_setuid_file_is_made_through_a_mapped_mount"),
    "setid-answer": (
        HELPER + "init/intercept/setid.c", "if (*harmful)", "if (false)",
        INTERCEPTION + "test_modes_and_openat2.py::"
        "test_only_directories_and_scratch_files_get_such_a_mode[root-traced]"),
    "own-listener": (
        FILTER, "        add_no_listener(filter);", "{}",
        INTERCEPTION + "test_other_watchers.py::"
        "test_the_workloads_own_filter_cannot_take_an_exec_from_the_guards[root]"),
    "rlimits": (
        HELPER + "init/process_limits.c", "setrlimit(resource, &limit)", "0",
        "test_limits.py::test_open_files[root]"),
    "cgroup-limits": (
        RUN + "cgroup/cgroup.c", "limits_write(cgroups, launch);", "",
        "test_limits.py::test_processes_counts_threads[root]"),
    "capabilities": (
        RUN + "identity.c", "syscall(SYS_capset, &header, sets)", "0",
        "test_isolation.py::test_init_holds_no_privilege[rootless]"),
    "bounding-set": (RUN + "sandbox.c", "empty_bounding_set();", "{}", PRIVILEGE + "[root]"),
    "user": (
        RUN + "identity.c", "launch->workload = launch->caller.uid == 0 ? identity_nobody :",
        "launch->workload =", PRIVILEGE + "[root]"),
    "network-namespace": (
        RUN + "sandbox.c", "network_begin(launch, control);", "{}", NAMESPACES),
    "ipc-namespace": (RUN + "sandbox.c", "CLONE_NEWIPC", "0", NAMESPACES),
    "descriptors": (
        "enforcer/lib/base/system.c", "if (next > from)", "if (false)",
        "test_isolation.py::test_only_the_standard_descriptors_arrive[root]"),
    "command-line": (
        HELPER + "init/init.c", "explicit_bzero(*word, strlen(*word))", "(void)0",
        "test_isolation.py::test_the_launchers_options_are_not_in_inits_command_line[root]"),
    "sweep": (
        RUN + "cgroup/cgroup.c", "owned_sweep(cgroups->found.parents[slot]);", "{}",
        "test_cleanup.py::test_a_killed_launcher_takes_the_run_along_and_the_next_run_sweeps"),
    "signature": (
        RUN + "load.c", "trust_check(launch);", "",
        "test_signing.py::test_only_the_signed_bytes_run[root]"),
    "ebpf-filter": (
        RUN + "network/ebpf.c", "attach(cgroup, loaded, program->attach_type);", "close(loaded);",
        "network/test_direct.py::test_tcp_with_no_gate[root]"),
    "gate-tables": (
        GATE + "decide/site.c", "verdict.protocols &= ~PROTOCOL_UDP;",
        "verdict.protocols = PROTOCOL_TCP;", LONE_GATE + "test_it_checks_the_tables_again"),
    "gate-tls-name": (
        GATE + "inspect/tls.c", "return inspector_check_claim(",
        "return true || inspector_check_claim(",
        "network/test_tls.py::test_of_two_sites_on_one_address_only_the_allowed_one_answers"),
    "gate-seccomp": (GATE + "main.c", "confine_calls();", "", LONE_GATE + "test_it_is_confined"),
    "gate-landlock": (
        GATE + "main.c", "gate_confine_files();", "",
        LONE_GATE + "test_it_reads_no_file_outside_the_resolvers_places"),
}


def build(copy):
    subprocess.run(["make", "-s", "-j2", "CFLAGS=-O1 -w"], cwd=copy, check=True)


@pytest.fixture(scope="module")
def copy():
    """The sources, with what is already built of them."""
    with public_directory() as directory:
        ignored = shutil.ignore_patterns(".git", "build")
        copy = shutil.copytree(REPOSITORY, directory / "copy", ignore=ignored)
        ignored = shutil.ignore_patterns("kernels", "aarch64", "lint", "sanitized", "fuzz")
        if BUILD == REPOSITORY / "build":
            shutil.copytree(BUILD, copy / "build", ignore=ignored)
        yield copy


def status_of(test, programs):
    command = [sys.executable, "-B", "-m", "pytest", "-qx", "--tb=line", f"tests/e2e/{test}"]
    variables = os.environ | {"AMBIT_BUILD": str(programs), "AMBIT_TEST_PATIENCE": "20"}
    result = subprocess.run(command, cwd=REPOSITORY, env=variables, capture_output=True, text=True)
    print(result.stdout[-600:])
    return result.returncode, " 1 failed" in " " + result.stdout.splitlines()[-1]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_missing_layer_is_noticed(copy, layer):
    name, present, absent, test = LAYERS[layer]
    source = (copy / name).read_text()
    assert present in source
    assert status_of(test, BUILD) == (pytest.ExitCode.OK, False)
    (copy / name).write_text(source.replace(present, absent))
    try:
        build(copy)
    finally:
        (copy / name).write_text(source)
    assert status_of(test, copy / "build") == (pytest.ExitCode.TESTS_FAILED, True)
