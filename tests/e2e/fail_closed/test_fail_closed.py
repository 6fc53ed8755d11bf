"""When the host denies a layer, the workload never starts."""

import pytest

from harness.checks import BASE, WORKSPACE, assert_ends, assert_prints, assert_refuses_to_start
from harness.namespaces import bind

RULES = BASE + WORKSPACE + "run touch\nlimit memory 256MiB\nlimit open-files 64\n"

# Each step of a launch, with the system calls that can carry it out.
STEPS = {
    "namespaces": "clone,clone3,unshare",
    "cgroups": "?mkdir,mkdirat",
    "new-filesystems": "fsmount",
    "bind-mounts": "open_tree",
    "mount-flags": "mount_setattr",
    "attaching-mounts": "move_mount",
    "new-root": "pivot_root",
    "dropping-the-old-root": "umount2",
    "landlock-ruleset": "landlock_create_ruleset",
    "landlock-rules": "landlock_add_rule",
    "landlock": "landlock_restrict_self",
    "seccomp": "seccomp",
    "process-flags": "prctl",
    "capabilities": "capset",
    "descriptors": "close_range",
    "rlimits": "setrlimit,prlimit64",
}
PRIVILEGED_STEPS = {
    "user": "setuid,setresuid",
    "group": "setgid,setresgid",
    "other-groups": "setgroups",
}


def run_with_failing(ambit, calls, rules=RULES):
    """Returns the result, and whether any call was made to fail."""
    log = ambit.outside / "strace.log"
    wrapper = ["strace", "-f", "-o", log, f"--trace={calls}", f"--inject={calls}:error=EPERM"]
    return ambit.run(rules, "touch", "marker", wrapper=wrapper), "INJECTED" in log.read_text()


def assert_fails_closed(ambit, calls, rules=RULES):
    result, injected = run_with_failing(ambit, calls, rules)
    assert injected, "the launch does not take this step"
    assert not (ambit.workspace / "marker").exists()
    assert_ends(result, 125, "ambit-run")
    assert (ambit.cgroup.processes(), ambit.cgroup.children()) == (set(), [])


@pytest.mark.needs("strace")
def test_the_marker_appears_when_no_step_fails(ambit, delegated):
    result, injected = run_with_failing(ambit, "swapoff")
    assert (result.returncode, injected, (ambit.workspace / "marker").exists()) == (0, False, True)


@pytest.mark.needs("strace")
@pytest.mark.parametrize("step", STEPS)
def test_a_failed_step_stops_the_launch(ambit, delegated, step):
    assert_fails_closed(ambit, STEPS[step])


@pytest.mark.needs("strace")
@pytest.mark.modes("root", "sudo")
@pytest.mark.parametrize("step", PRIVILEGED_STEPS)
def test_a_failed_change_of_identity_stops_the_launch(ambit, delegated, step):
    assert_fails_closed(ambit, PRIVILEGED_STEPS[step])


@pytest.mark.needs("strace", "cgroup-v2")
@pytest.mark.modes("root", "sudo")
def test_a_refused_egress_filter_stops_the_launch(ambit, delegated):
    assert_fails_closed(ambit, "bpf", RULES + "connect allowed.test:443")


@pytest.mark.modes("rootless")
def test_where_user_namespaces_are_off_the_refusal_names_the_setting(ambit):
    # The setting belongs to the user namespace that is made here, and not to the host.
    script = """
        echo "$0" > /proc/sys/user/max_user_namespaces &&
        exec setpriv --inh-caps=-all --ambient-caps=-all "$@"
    """
    wrapper = ["unshare", "--map-current-user", "--keep-caps", "sh", "-c", script]
    assert_prints(ambit.run(BASE + "run echo", "echo", wrapper=[*wrapper, "10"]), "\n")
    words = ["user namespace", "max_user_namespaces"]
    assert_refuses_to_start(ambit, "", *words, wrapper=[*wrapper, "0"])


@pytest.mark.needs("strace")
@pytest.mark.modes("rootless")
def test_where_a_user_namespace_has_no_rights_the_refusal_names_apparmor(ambit):
    calls = "mount,fsopen,open_tree,mount_setattr"
    result, injected = run_with_failing(ambit, calls, BASE + "run touch")
    assert injected
    assert_ends(result, 125, "user namespace", "apparmor")


@pytest.mark.modes("rootless")
def test_where_proc_is_masked_as_in_a_container_the_refusal_names_the_remedy(ambit):
    bind("/dev/null", "/proc/version")
    assert_refuses_to_start(ambit, "", "/proc", "isolation in-place")


@pytest.mark.modes("root")
def test_root_in_an_unprivileged_container_gets_the_remedy(ambit):
    wrapper = ["setpriv", "--bounding-set=-sys_admin,-net_admin"]
    assert_refuses_to_start(ambit, "", "container", "isolation in-place", wrapper=wrapper)
