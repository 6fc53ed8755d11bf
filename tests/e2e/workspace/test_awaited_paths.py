"""An optional `run` or `load` path that appears during the run works at once, and alone."""

import shutil

import pytest

from harness.checks import SHELL, WORKSPACE, assert_ends, assert_outcomes, assert_prints

pytestmark = pytest.mark.modes("root", "rootless")

RULES = SHELL + "param workspace default cwd\nrun $workspace/web/tools optional\n"


@pytest.mark.parametrize("tree", ["write", "draft"])
def test_it_runs_however_it_came_to_be(ambit, tree):
    result = ambit.sh(RULES + f"{tree} $workspace", """
        set -e
        (mkdir -p web/tools && cd web/tools && cp /bin/echo . && ./echo made)
        rm -r web && mkdir web new && cp /bin/echo new && mv new web/tools && web/tools/echo moved
        rm -r web/tools && cp /bin/echo web/tools && web/tools file
    """)
    assert_prints(result, "made\nmoved\nfile\n")


def test_the_host_may_make_it(ambit):
    process = ambit.start(RULES + "write $workspace", "sh", "-c",
                          "echo ready; read _; web/tools/echo ran")
    assert process.read_line() == "ready"
    assert not (ambit.workspace / "web").exists()
    shutil.copy("/bin/echo", ambit.directory(ambit.workspace / "web/tools"))
    assert_prints(process.finish("\n"), "ran\n")


@pytest.mark.parametrize("more", ["", "syscall ptrace"])
def test_the_rest_of_the_tree_neither_runs_nor_loads(ambit, more):
    for name in ("run", "load", "other"):
        shutil.copy("/bin/true", ambit.directory(ambit.workspace / f"{name}.new"))
    ambit.file(ambit.workspace / "script", "#!/bin/sh\n", mode=0o755)
    mapping = "import mmap; mmap.mmap(os.open('{}/true', 0), 0, mmap.MAP_PRIVATE, mmap.PROT_{})"
    rules = WORKSPACE + f"run sh, $workspace/run optional\nload $workspace/load optional\n{more}"
    assert_outcomes(ambit, rules, {
        "[os.rename(f'{name}.new', name) for name in ('run', 'load', 'other')]": "ok",
        "start('run/true')": "ok",
        "start('load/true')": "EACCES",
        "start('other/true')": "EACCES",
        "start('./script')": "EACCES",
        "os.symlink('../other/true', 'run/link'); start('run/link')": "EACCES",
        mapping.format("run", "EXEC"): "ok",
        mapping.format("load", "EXEC"): "ok",
        mapping.format("other", "EXEC"): "EPERM",
        mapping.format("other", "READ"): "ok",
    })


def test_a_refusal_beside_it_names_the_missing_rule(ambit):
    shutil.copy("/bin/true", ambit.workspace)
    assert_ends(ambit.sh(RULES + "write $workspace", "./true"), 126, "run $workspace/true")


@pytest.mark.parametrize("rules", [
    "read $workspace",
    "write $workspace\nprotect $workspace/web",
    "write $workspace\ndeny run $workspace/web",
])
def test_a_path_that_the_workload_cannot_use_leaves_the_mount_alone(ambit, rules):
    ambit.directory(ambit.workspace / "web")
    check = 'grep " $PWD " /proc/self/mountinfo | grep -c noexec'
    assert_prints(ambit.sh(RULES + rules, check), "1\n")
