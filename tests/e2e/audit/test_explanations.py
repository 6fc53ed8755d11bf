"""When a run fails, what was refused is named, with a rule that works when it is pasted."""

import re
import shutil

import pytest

from harness.checks import PYTHON, SHELL, WORKSPACE

from ..network.support.network import OTHER, PUBLIC

START = "import os, sys; os.execv(sys.argv[1], ['program'])"


def rules_in(result):
    return re.findall(r"^ambit-run: refused.*; the rule `(.*)` would allow it", result.stderr, re.M)


def copy_of_true(ambit, name):
    return shutil.copy("/usr/bin/true", ambit.file(ambit.workspace / name, mode=0o755))


def test_a_command_is_suggested_by_the_name_that_was_used(ambit):
    refused = ambit.sh(SHELL, "python3 -V")
    assert rules_in(refused) == ["run python3"]
    assert ambit.sh(SHELL + "run python3", "python3 -V").returncode == 0


@pytest.mark.modes("rootless")
def test_only_a_failed_run_is_explained_and_not_if_quiet(ambit):
    assert "ambit" not in ambit.sh(SHELL, "python3 -V; exit 0").stderr
    assert "ambit" not in ambit.sh(SHELL, "python3 -V", options=["--quiet"]).stderr


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("name", ["tool", "a, bash", 'x" because "y', "a#b;", "b\\[c]?", "é—"])
def test_a_pasted_rule_allows_that_file_and_no_other(ambit, name):
    program, neighbour = copy_of_true(ambit, name), copy_of_true(ambit, "a")
    (rule,) = rules_in(ambit.python(PYTHON + WORKSPACE, START, program))
    assert "$workspace/" in rule
    assert ambit.python(PYTHON + WORKSPACE + rule, START, program).returncode == 0
    assert ambit.python(PYTHON + WORKSPACE + rule, START, neighbour).returncode == 1


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("name", ["*", "a\nrun any", "$workspace", "a` or `run any", "a\xadb"])
def test_a_name_that_could_mean_more_gets_no_rule(ambit, name):
    result = ambit.python(PYTHON + WORKSPACE, START, copy_of_true(ambit, name))
    assert rules_in(result) == [] and "no rule can name it" in result.stderr
    assert "\nrun any" not in result.stderr


@pytest.mark.modes("rootless")
def test_a_file_in_scratch_space_needs_its_tree(ambit):
    script = "cp /usr/bin/true /tmp/made && /tmp/made"
    assert rules_in(ambit.sh(SHELL, script)) == ["run /tmp"]
    assert ambit.sh(SHELL + "run /tmp", script).returncode == 0


@pytest.mark.modes("rootless")
def test_many_refusals_make_few_lines_and_the_last_is_among_them(ambit):
    for number in range(20):
        copy_of_true(ambit, f"p{number:02}")
    result = ambit.sh(SHELL + WORKSPACE, "for each in p*; do ./$each; done 2> /dev/null")
    assert len(rules_in(result)) == 8 and rules_in(result)[-1] == "run $workspace/p19"
    assert "12 more refusals" in result.stderr


def dial(ambit, rules, host, port):
    code = f"import socket; socket.create_connection(({host!r}, {port}))"
    return ambit.python(PYTHON + rules + "\n", code)


def test_network_refusals(ambit, network):
    network.serve(PUBLIC, 443)
    network.serve(PUBLIC, 7)
    network.serve(OTHER, 7)
    policy = "connect good.test\n"
    for host, port, rule in (
        ("evil.test", 443, "connect evil.test"),
        ("good.test", 7, "connect good.test:7"),
        (OTHER, 7, f"connect {OTHER}:7"),
    ):
        assert rules_in(dial(ambit, policy, host, port)) == [rule]
        assert dial(ambit, policy + rule, host, port).returncode == 0


@pytest.mark.modes("rootless")
def test_a_hostile_host_name_gets_no_rule(ambit, network):
    code = r"""
        import socket, sys
        handle = socket.socket(type=socket.SOCK_DGRAM)
        for labels in ([b"*", b"test"], [b"a,evil", b"test"], b"192 0 2 1".split()):
            name = b"".join(bytes([len(label)]) + label for label in labels)
            handle.sendto(b"id\1\0\0\1" + bytes(6) + name + b"\0\0\1\0\1", ("127.0.0.1", 53))
            handle.recv(512)
        sys.exit(1)
    """
    result = ambit.python(PYTHON + "connect good.test", code)
    assert rules_in(result) == [] and result.stderr.count("no rule can name it") == 3


def test_refusals_are_explained_with_no_network_rule_at_all(ambit, network):
    assert rules_in(dial(ambit, "", "good.test", 443)) == ["connect good.test"]
    assert rules_in(dial(ambit, "", OTHER, 7)) == [f"connect {OTHER}:7"]
    assert "ambit" not in dial(ambit, "", "localhost", 7).stderr
    unnamed = ambit.python(PYTHON, "import socket; socket.gethostbyname('good.test')")
    assert "refused a name lookup" in unnamed.stderr
