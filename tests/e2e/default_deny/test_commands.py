"""`run`, `deny run`, `load` and `path`. `uname` stands for any program that is not listed."""

import ctypes.util
import re
from pathlib import Path

import pytest

from harness.checks import BASE, PYTHON, WORKSPACE
from harness.checks import assert_ends, assert_outcomes, assert_prints, assert_refuses_to_start

UNAME = Path("/usr/bin/uname")


def mapped_file(pattern):
    """A file that this process has mapped."""
    return Path(re.search(rf"/\S*/{pattern}\S*", Path("/proc/self/maps").read_text())[0])


def program(ambit, path):
    return ambit.file(path, UNAME.read_bytes(), mode=0o755)


def assert_never_ran(result):
    assert result.stdout == ""
    assert result.returncode not in (0, 125), result.stderr


@pytest.mark.parametrize("route", ["uname", "sh -c uname", "env uname", f"{UNAME}",
                                   f"ln -s {UNAME} /tmp/env && /tmp/env"])
def test_an_unlisted_program_does_not_start_through_a_listed_one(ambit, route):
    rules = BASE + "run sh, env, ln\n"
    assert_never_ran(ambit.sh(rules, route))
    assert_prints(ambit.sh(rules + "run uname", route), "Linux\n")


def test_the_loader_does_not_start_an_unlisted_program(ambit):
    script = f"{mapped_file('ld-')} {UNAME}"
    assert_never_ran(ambit.sh(BASE + "run sh", script))
    assert_prints(ambit.sh(BASE + "run any", script), "Linux\n")


@pytest.mark.needs("git")
def test_the_loader_does_not_start_a_program_in_usr_lib(ambit):
    script = f"{mapped_file('ld-')} /usr/lib/git-core/git --version"
    assert_never_ran(ambit.sh(BASE + "run sh", script))
    assert ambit.sh(BASE + "run any", script).stdout.startswith("git version")


@pytest.mark.parametrize("place", ["/tmp", "/dev/shm", "$HOME", "$PWD"])
def test_a_copy_does_not_start(ambit, place):
    script = f"cp {UNAME} {place}/copy && echo copied; {place}/copy; $1 {place}/copy"
    result = ambit.sh(BASE + WORKSPACE + "run sh, cp", script, mapped_file("ld-"))
    assert result.stdout == "copied\n"


def test_a_program_in_memory_does_not_start(ambit):
    code = f"""
        import os
        memory = os.memfd_create("copy")
        os.write(memory, open("{UNAME}", "rb").read())
        os.execve(memory, ["uname"], {{}})
    """
    result = ambit.python(PYTHON, code)
    assert_never_ran(result)
    assert "Function not implemented" in result.stderr
    assert_prints(ambit.python(PYTHON + "run any", code), "Linux\n")


def test_a_program_on_standard_input_does_not_start(ambit):
    with UNAME.open("rb") as stream:
        assert_never_ran(ambit.sh(BASE + "run sh", "/proc/self/fd/0", stdin=stream))


def test_a_file_grant_covers_that_file_alone(ambit):
    listed, other = (program(ambit, ambit.outside / name) for name in ("listed", "other"))
    assert_outcomes(ambit, f"read {ambit.outside}\nrun {listed}", {
        f"start('{listed}')": "ok",
        f"start('{other}')": "EACCES",
        f"write('{listed}')": "EROFS",
    })


def test_a_directory_grant_covers_all_beneath_it_but_what_is_denied(ambit):
    listed, denied = (program(ambit, ambit.outside / "sub" / name) for name in ("a", "b"))
    (ambit.outside / "alias").symlink_to(denied)
    rules = f"run {ambit.outside}\ndeny run {denied}\n"
    assert_outcomes(ambit, rules, {
        f"start('{listed}')": "ok",
        f"start('{denied}')": "EACCES",
        f"start('{ambit.outside}/alias')": "EACCES",
    })
    assert_never_ran(ambit.sh(BASE + rules + "run sh", f"{mapped_file('ld-')} {denied}"))


def test_run_any_covers_what_is_visible(ambit):
    unseen = program(ambit, ambit.outside / "unseen")
    assert_outcomes(ambit, WORKSPACE + "run any\ndeny run whoami", {
        "start('uname')": "ok",
        f"start('cp', '{UNAME}', 'copy'); start('./copy')": "ok",
        f"start('cp', '{UNAME}', '/tmp/copy'); start('/tmp/copy')": "ok",
        "start('whoami')": "EACCES",
        "start('/bin/whoami')": "EACCES",
        f"start('{unseen}')": "ENOENT",
    })


def test_deny_run_beats_a_module(ambit):
    rules = BASE + "use std/shell\ndeny run uname"
    assert_ends(ambit.run(rules, "uname"), 126, "uname")
    assert_never_ran(ambit.sh(rules, "uname"))
    assert_prints(ambit.run(rules, "echo"), "\n")


def test_a_writable_and_runnable_tree_runs_what_is_built_there(ambit):
    rules = WORKSPACE + 'run $workspace because "it runs what it builds"'
    assert_outcomes(ambit, rules, {
        f"write('built', read('{UNAME}')); os.chmod('built', 0o755); start('./built')": "ok",
    })


def test_a_script_needs_a_grant_for_its_interpreter(ambit):
    script = ambit.file(ambit.outside / "script", "#!/bin/sh\necho ran\n", mode=0o755)
    assert_ends(ambit.run(BASE + f"run {script}", script), 126, "sh")
    assert_prints(ambit.run(BASE + f"run {script}, sh", script), "ran\n")


def test_libraries_map_only_from_load_directories(ambit):
    ctypes.CDLL(ctypes.util.find_library("z"))
    library = ambit.file(ambit.outside / "libcopy.so", mapped_file("libz.so").read_bytes())
    code = f"import ctypes; ctypes.CDLL('{library}'); print('mapped')"
    assert_ends(ambit.python(PYTHON + f"read {ambit.outside}", code), 1, "failed to map")
    assert_prints(ambit.python(PYTHON + f"load {ambit.outside}", code), "mapped\n")


def test_load_does_not_allow_a_start(ambit):
    tool = program(ambit, ambit.outside / "tool")
    assert_outcomes(ambit, f"load {ambit.outside}", {f"start('{tool}')": "EACCES"})


def test_path_is_searched_first_and_becomes_the_workloads(ambit):
    ambit.file(ambit.workspace / "bin/uname", '#!/bin/sh\necho "$PATH"\n', mode=0o755)
    rules = BASE + "param workspace default cwd\npath $workspace/bin\nrun sh, uname"
    search_path = f"{ambit.workspace}/bin:/usr/local/bin:/usr/bin:/bin"
    assert_prints(ambit.run(rules, "uname"), search_path + "\n")
    assert_never_ran(ambit.sh(rules, str(UNAME)))


def test_the_callers_path_is_never_searched(ambit):
    for name in ("uname", "only-here"):
        ambit.file(ambit.outside / name, "#!/bin/sh\necho wrong\n", mode=0o755)
    wrapper = ["env", f"PATH={ambit.outside}:/usr/bin"]
    assert_prints(ambit.run(BASE + "run sh, uname", "uname", wrapper=wrapper), "Linux\n")
    assert_refuses_to_start(ambit, "run only-here", "only-here", wrapper=wrapper)
