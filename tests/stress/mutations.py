"""How to take each enforcement layer out of the source, and which test must then fail.

test_missing_layers.py builds and runs each mutation. e2e/suite/test_mutations.py is quick, and
checks only that they still apply."""

CORE, SERVICES, GATE = "enforcer/core/", "enforcer/services/", "enforcer/services/gate/"
CONFINE, BUILD_FILES = SERVICES + "init/confine.c", CORE + "mounts.c"
FILTER = SERVICES + "init/intercept/filter.c"
RESTRICT = "builder->step->attributes | MOUNT_ATTR_NOSUID"
MOUNTS = "default_deny/test_layers.py::test_mounts_refuse_what_landlock_does_not_govern[root]"
PRIVILEGE = "privilege/test_identity.py::test_the_workload_is_never_root_and_holds_no_privilege"
NAMESPACES = "default_deny/test_isolation.py::test_every_namespace_is_new[root]"
PLAN_CHECK, PLAN_TEST = "enforcer/lib/plan/check.c", "plan_check_test.c::"
INTERCEPTION = "interception/"
LONE_GATE = "network/test_gate_alone.py::"

# The file, the text that is the layer, what replaces it, and a test that must then fail. The text
# occurs once in its file. The test is in tests/e2e, or in tests/unit if it is written in C. It runs
# with the layer missing, so it must be harmless without it.
LAYERS = {
    "landlock": (
        CONFINE, "syscall(SYS_landlock_restrict_self, sandbox->ruleset, 0)", "0",
        "default_deny/test_layers.py::"
        "test_landlock_refuses_what_a_read_only_mount_lets_through[root]"),
    "noexec": (BUILD_FILES, RESTRICT, f"({RESTRICT}) & ~MOUNT_ATTR_NOEXEC", MOUNTS),
    "read-only": (BUILD_FILES, RESTRICT, f"({RESTRICT}) & ~MOUNT_ATTR_RDONLY", MOUNTS),
    # Leaving the mask out would not do: the planner would notice, and lay it before the start.
    "hide": (
        SERVICES + "plan/step_list.c", "step_list_stage(list, type, S_ISREG",
        "step_list_stage(list, type | 0644, S_ISREG",
        "workspace/test_hide_and_protect.py::test_a_hidden_file_does_not_open_or_move[root]"),
    "host-changes": (
        SERVICES + "covers/covers.c", "if (directory == NULL)", "if (true)",
        "workspace/test_host_changes.py::test_reading_in_the_gap_is_never_unnoticed"),
    "quarantine": (
        SERVICES + "cleanup/cleanup.c", "quarantine(&plan.view)", "true",
        "workspace/test_quarantine.py::test_after_the_time_limit[root]"),
    "changed-directories": (
        SERVICES + "plan/index_walk.c", "else if (!index_is_unchanged(directory, &status))",
        "else if (false)",
        "workspace/test_large_trees.py::test_no_change_hides_a_new_match[root-in-a-leaf]"),
    "symlink-bounds": (
        SERVICES + "plan/bounds.c", "return link;", "return NULL;",
        "default_deny/test_parameters.py::test_a_path_below_a_parameter_never_resolves_outside_it"),
    "guards": (
        SERVICES + "plan/guards.c", "return is_file(&guards->files[index], program) ||",
        "return false; return", "workspace/test_guards.py::test_only[root]"),
    "seccomp": (
        FILTER, "if (with_allowlist) {", "if (false) {",
        "default_deny/test_syscall_rules.py::test_calls_that_programs_probe_look_absent[root]"),
    "setid-filter": (
        FILTER, "sandbox->plan->layout.writes_as_another", "false",
        "privilege/test_identity.py::test_no_setuid_file_is_made_through_a_mapped_mount"),
    "setid-answer": (
        SERVICES + "init/intercept/setid.c", "if (*harmful)", "if (false)",
        INTERCEPTION + "test_modes_and_openat2.py::"
        "test_only_directories_and_scratch_files_get_such_a_mode[root-traced]"),
    "own-listener": (
        FILTER, "        add_no_listener(filter);", "{}",
        INTERCEPTION + "test_other_watchers.py::"
        "test_the_workloads_own_filter_cannot_take_an_exec_from_the_guards[root]"),
    "rlimits": (
        SERVICES + "init/process_limits.c", "setrlimit(resource, &limit)", "0",
        "limits/test_limits.py::test_open_files[root]"),
    "cgroup-limits": (
        CORE + "cgroups.c", "limits_write(cgroups, launch);", "",
        "limits/test_limits.py::test_processes_counts_threads[root]"),
    "capabilities": (
        CORE + "identity.c", 'syscall(SYS_capset, &header, sets), "drop', '0, "drop',
        "default_deny/test_isolation.py::test_init_holds_no_privilege[rootless]"),
    "bounding-set": (
        CORE + "sandbox.c", "empty_bounding_set(kept);", "{}", PRIVILEGE + "[root]"),
    "user": (
        CORE + "identity.c", "caller->user.uid == 0 ? accounts[AS_NOBODY] : *caller", "*caller",
        PRIVILEGE + "[root]"),
    "network-namespace": (
        CORE + "sandbox.c", "network_make(launch, channel);", "{}", NAMESPACES),
    "ipc-namespace": (CORE + "sandbox.c", "CLONE_NEWIPC", "0", NAMESPACES),
    "descriptors": (
        "enforcer/lib/base/system.c", "if (next > from)", "if (false)",
        "default_deny/test_isolation.py::test_only_the_standard_descriptors_arrive[root]"),
    "command-line": (
        SERVICES + "init/init.c", "explicit_bzero(*word, strlen(*word))", "(void)0",
        "default_deny/test_isolation.py::"
        "test_the_launchers_options_are_not_in_inits_command_line[root]"),
    "sweep": (
        CORE + "cgroups.c", "sweep_parent(cgroups->parents[first]);", "{}",
        "cleanup/test_cleanup.py::"
        "test_a_killed_launcher_takes_the_run_along_and_the_next_run_sweeps"),
    "signature": (
        CORE + "load.c", "check_signature(run);", "",
        "privilege/test_signing.py::test_only_the_signed_bytes_run[root]"),
    "plan-writable-bind": (
        PLAN_CHECK, "lies_in(trees, step, PATH_WRITE)", "true",
        PLAN_TEST + "only_a_write_tree_is_bound_writable"),
    "plan-draft": (
        PLAN_CHECK, "lies_in(trees, step, PATH_DRAFT)", "true",
        PLAN_TEST + "a_draft_keeps_to_its_tree_and_its_size"),
    "plan-paths": (
        PLAN_CHECK, "!is_normal(step->path)", "false", PLAN_TEST + "a_path_must_be_in_normal_form"),
    "plan-mapping": (
        PLAN_CHECK, "step->mapped && !may_map(launch, step)", "false",
        PLAN_TEST + "sudo_maps_only_the_invoking_user"),
    "plan-owner": (
        "enforcer/lib/plan/trees.c", "status.st_uid == step->owner", "true",
        PLAN_TEST + "a_mapped_path_must_have_its_stated_owner"),
    "plan-restrictions": (
        PLAN_CHECK, "(required_attributes[step->kind] & ~step->attributes)", "false",
        PLAN_TEST + "a_mount_must_carry_the_restrictions_of_its_kind"),
    "plan-setid": (
        PLAN_CHECK, "(step->mode & ~(mode_t)KNOWN_MODE)", "false",
        PLAN_TEST + "no_node_is_setuid_or_a_device"),
    "ebpf-filter": (
        CORE + "ebpf.c", "steering = loaded;\n        else", "steering = loaded; else if (false)",
        "network/test_direct.py::test_tcp_with_no_gate[root]"),
    "gate-tables": (
        GATE + "decide/site.c", "verdict.protocols &= ~PROTOCOL_UDP;",
        "verdict.protocols = PROTOCOL_TCP;", LONE_GATE + "test_it_checks_the_tables_again"),
    "gate-tls-name": (
        GATE + "inspect/tls.c", "if (!inspector_check_claim(",
        "if (false && !inspector_check_claim(",
        "network/test_tls.py::test_of_two_sites_on_one_address_only_the_allowed_one_answers"),
    "gate-seccomp": (
        GATE + "main.c", "gate_confine_calls(true);", "", LONE_GATE + "test_it_is_confined"),
    "gate-landlock": (
        GATE + "main.c", "gate_confine_files();", "",
        LONE_GATE + "test_it_reads_no_file_outside_the_resolvers_places"),
}


def is_unit_test(test):
    return test.partition("::")[0].endswith(".c")
