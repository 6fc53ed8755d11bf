"""`ambit doctor` tells what ambit-run will do, and the remedy where that is to refuse."""

import re

import pytest

from harness.checks import BASE, WORKSPACE
from harness.namespaces import bind
from harness.needs import landlock_abi


def doctor(ambit, *arguments, wrapper=()):
    command = [*wrapper, ambit.programs / "ambit", "doctor", *ambit.cgroup.run_options()]
    result = ambit.launch(*command, *arguments).finish()
    result.layers = dict(re.findall(r"^  (\S.{21}) (yes|NO|untried|unused) ", result.stdout, re.M))
    result.layers = {name.strip(): answer for name, answer in result.layers.items()}
    return result


def failing(ambit, call, error):
    log = ambit.outside / "strace.log"
    return ["strace", "-f", "-o", log, f"--trace={call}", f"--inject={call}:error={error}"]


@pytest.mark.needs("cgroup-v2")
def test_a_capable_host_is_reported_and_left_as_it_was(ambit, delegated):
    result = doctor(ambit, ambit.policy(BASE + WORKSPACE + "limit memory 1GiB"))
    assert result.returncode == 0
    for layer in ("Landlock", "seccomp", "namespaces", "fresh /proc", "cgroup: memory", "gate"):
        assert result.layers[layer] == "yes"
    assert f"ABI {landlock_abi()})" in result.stdout
    rootless = ambit.mode == "rootless"
    assert result.layers["eBPF"] == ("NO" if rootless else "yes")
    assert ("one layer less" in result.stdout) == rootless
    assert result.layers["ID-mapped mounts"] == ("yes" if ambit.mode == "root" else "unused")
    assert (delegated.processes(), delegated.children()) == (set(), [])
    assert list(ambit.workspace.iterdir()) == []


@pytest.mark.modes("rootless")
def test_every_rule_that_meets_a_gap_is_named(ambit):
    rules = BASE + "limit memory 1GiB\nlimit processes 9 best-effort\nrequire ebpf\nlimit time 1h"
    result = doctor(ambit, ambit.policy(rules))
    assert (result.returncode, result.layers["cgroup: memory"]) == (1, "NO")
    host_part = result.stdout.partition("The policy")[0]
    assert host_part.count("Delegate=yes") == 1
    assert re.search(r"cgroup: pids .*\n .*; the remedy is that for cgroup: memory\n", host_part)
    assert re.search(r"`limit memory 1GiB` \(.*:3\) needs cgroup: memory", result.stdout)
    assert re.search(r"`limit processes 9 best-effort` .* is weaker without", result.stdout)
    assert re.search(r"`require ebpf` .* needs eBPF", result.stdout)
    assert "`limit time" not in result.stdout


@pytest.mark.modes("rootless")
def test_a_bundle_is_tried_with_its_parameters(ambit):
    bundle = ambit.compile(BASE + "param data\nread $data\nlimit memory 1GiB best-effort")
    assert doctor(ambit, bundle, "--set", f"data={ambit.outside}").returncode == 0
    result = doctor(ambit, bundle, "--set", f"data={ambit.outside}/gone")
    assert (result.returncode, "gone does not exist" in result.stdout) == (1, True)


@pytest.mark.modes("rootless")
def test_a_masked_proc_leaves_isolation_in_place(ambit):
    bind("/dev/null", "/proc/version")
    result = doctor(ambit)
    answers = [result.layers[name] for name in ("namespaces", "fresh /proc", "gate")]
    assert (result.returncode, answers) == (1, ["yes", "NO", "untried"])
    assert "Only policies with `isolation in-place`" in result.stdout
    assert doctor(ambit, ambit.policy("isolation in-place")).returncode == 0


@pytest.mark.needs("strace")
@pytest.mark.modes("rootless")
@pytest.mark.parametrize("call, error, layer, remedy", [
    ("landlock_create_ruleset", "EOPNOTSUPP", "Landlock", "lsm="),
    ("seccomp", "EINVAL", "seccomp", "CONFIG_SECCOMP_FILTER"),
    ("unshare", "EPERM", "namespaces", "AppArmor"),
])
def test_a_missing_layer_comes_with_its_remedy(ambit, call, error, layer, remedy):
    result = doctor(ambit, wrapper=failing(ambit, call, error))
    assert (result.returncode, result.layers[layer]) == (1, "NO")
    assert remedy in result.stdout


@pytest.mark.modes("rootless")
def test_bad_input_is_no_answer(ambit):
    options = (["--set", "a=/b"], ["--user", "no-such-user"])
    for arguments in ([ambit.policy("raed /usr")], ["absent"], ["a", "b"], *options):
        result = doctor(ambit, *arguments)
        assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.modes("root", "rootless")
def test_a_policy_with_a_secret_starts_only_with_it(ambit):
    policy = ambit.policy(BASE + "request GET https://good.test/\nsecret KEY for good.test")
    result = doctor(ambit, policy)
    assert (result.returncode, result.layers["inspection"]) == (1, "yes")
    assert "--secret KEY=" in result.stdout
    key = ambit.file(ambit.home / "key", "the-real-value-of-the-key", 0o600)
    result = doctor(ambit, policy, "--secret", f"KEY={key}")
    assert result.returncode == 0 and "real-value" not in result.stdout
