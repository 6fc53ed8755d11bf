"""An ordinary user clones the repository and follows docs/install.md. What that installs works."""

import re
import shutil
from pathlib import Path

import pytest

from docs.pages import blocks
from harness import REPOSITORY, SYSTEM_PATH
from harness.cgroups import Cgroup
from harness.launcher import MODES, Launcher
from harness.namespaces import mount

from .other_libraries import (assert_all_programs_run_on_older_glibc,
                              assert_static_programs_run_anywhere, glibc_files)
from .support import files_in, tool

pytestmark = pytest.mark.modes("rootless")

AS_PACKAGE, AS_RPM, FROM_SOURCE, FOR_ONE_USER = (
    block.text for block in blocks("docs/install.md") if block.covered_by
)
DRAFT_JOB = """
printf 'ambit 1\\nuse std/base, std/shell\\nparam w default cwd\\ndraft $w size 2GiB' > ../p.ambit
echo old > note
$SUDO "$BIN/ambit" run ../p.ambit --changes ../changes -- sh -c 'echo new > note'
"$BIN/ambit" changes --patch ../changes
"""


def shell(ambit, script, cwd, **variables):
    result = ambit.spawn("bash", "-ec", script, cwd=cwd, env=variables).finish()
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result


@pytest.fixture
def clone(ambit, overlaid):
    """The checkout itself is then covered, so that nothing installed can lean on it."""
    settings = ambit.file(ambit.outside / "gitconfig", "[safe]\ndirectory = *\n")
    target = ambit.home / "ambit"
    environment = {"PATH": SYSTEM_PATH, "GIT_CONFIG_GLOBAL": str(settings)}
    assert tool("git", "clone", "-q", REPOSITORY.as_uri(), target, env=environment).returncode == 0
    tool("chown", "-R", f"{ambit.account.id}:{ambit.account.id}", target)
    glibc_files()
    mount("tmpfs", REPOSITORY, "tmpfs")
    return target


def assert_runs_the_main_job(machine, prefix, modes=MODES):
    programs, manual = prefix / "bin", prefix / "share/doc/ambit"
    for mode in modes:
        user = Launcher(mode, machine, programs, Cgroup())
        try:
            demo = user.launch("python3", manual / "examples/demo/demo.py", programs).finish()
            assert demo.returncode == 0 and "5 of 5 steps" in demo.stdout

            job = user.directory(user.home / "job/project")
            draft = shell(user, DRAFT_JOB, job, BIN=programs, SUDO="sudo" * (mode == "sudo"))
            assert draft.stdout.endswith("-old\n+new\n") and draft.stderr == ""
            shutil.rmtree(job.parent)
        finally:
            user.close()


def assert_the_system_finds_the_extras(ambit, prefix):
    pages = shell(ambit, "man -w ambit ambit-run ambit-policy", ambit.home).stdout.split()
    assert len(pages) == 3 and all(page.startswith(f"{prefix}/") for page in pages)
    bash = ". /usr/share/bash-completion/bash_completion; __load_completion ambit-run; complete -p"
    assert "-F _ambit ambit-run" in ambit.spawn("bash", "-c", bash).finish().stdout
    zsh = "autoload compinit; compinit -D -u; print $_comps[ambit]"
    assert ambit.spawn("zsh", "-fc", zsh).finish().stdout == "_ambit\n"


def needed_by(directory):
    """The system programs that the sources start, and the libraries that they open."""
    sources = (path.read_text() for name in ("compiler", "enforcer")
               for path in (directory / name).rglob("*.c"))
    return set(re.findall(r'"((?:/usr)?/s?bin/[\w.-]+|lib\w+\.so\.)"', "".join(sources)))


def assert_dependencies_are_declared(needs):
    fields = "${Depends}, ${Suggests}"
    declared = re.findall(r"[\w.+-]+", tool("dpkg-query", "-Wf", fields, "ambit").stdout)
    assert {"/sbin/mke2fs", "/usr/bin/diff", "libssl.so."} <= needs
    for need in needs:
        names = {need, need.removeprefix("/usr")}
        owner = tool("dpkg-query", "--search", *names).stdout.split(":")[0]
        essential = tool("dpkg-query", "-Wf", "${Essential}", owner).stdout == "yes"
        assert owner in ("ambit", *declared) or essential, need


def assert_only_root_can_change(listing):
    """Returns the files among the listed paths, none of which may be setuid or lie in /etc."""
    installed = [Path(line) for line in listing.splitlines()]
    files = [path for path in installed if path.is_file()]
    assert all(path.stat().st_uid == 0 and not path.stat().st_mode & 0o6022 for path in files)
    assert files and not any(path.is_relative_to("/etc") for path in installed)
    return files


def test_the_package(ambit, machine, clone):
    shell(ambit, AS_PACKAGE, clone)
    lintian = "lintian --fail-on error,warning --display-info build/deb/*.changes"
    shell(ambit, lintian, clone)
    assert_dependencies_are_declared(needed_by(clone))
    shutil.rmtree(clone)

    assert_runs_the_main_job(machine, Path("/usr"))
    assert_static_programs_run_anywhere(machine.directory, Path("/usr"))
    assert_the_system_finds_the_extras(ambit, "/usr/share")
    vim = "vim -es -i NONE -c 'syntax on' -c 'edit p.ambit' -c 'put =b:current_syntax | print | q!'"
    assert shell(ambit, vim, ambit.home).stdout == "ambit\n"

    files = assert_only_root_can_change(tool("dpkg", "--listfiles", "ambit").stdout)
    assert tool("dpkg", "--purge", "ambit").returncode == 0
    assert not any(path.exists() for path in files)


def test_the_rpm(ambit, machine, clone):
    shell(ambit, AS_RPM, clone)
    (package,) = clone.glob("build/rpm/*.x86_64.rpm")
    rpm = ["rpm", "--dbpath", machine.directory / "rpm-database"]
    needs = tool(*rpm, "--query", "--requires", "--package", package).stdout.split()
    assert {need.partition("(")[0] for need in needs if need[0].isalpha()} == {
        "ca-certificates", "diffutils", "e2fsprogs", "libarchive.so.13", "libssl.so.3", "libc.so.6",
        "ld-linux-x86-64.so.2", "rpmlib", "rtld"}
    assert tool(*rpm, "--install", "--nodeps", package).returncode == 0
    shutil.rmtree(clone)

    assert_runs_the_main_job(machine, Path("/usr"))
    assert_all_programs_run_on_older_glibc(machine.directory, Path("/usr"))
    assert shell(ambit, "man -w ambit-run", ambit.home).stdout.startswith("/usr/share/")
    files = assert_only_root_can_change(tool(*rpm, "--query", "--list", "ambit").stdout)
    assert Path("/usr/share/ambit/python/ambit/__init__.py") in files
    assert tool(*rpm, "--erase", "ambit").returncode == 0
    assert not any(path.exists() for path in files)


def test_the_source(ambit, machine, overlaid, clone):
    shell(ambit, "make dist; tar -xf build/ambit-*.tar.gz -C ..", clone)
    (unpacked,) = ambit.home.glob("ambit-*")
    shell(ambit, "git init -q; git add -A\n" + FROM_SOURCE + FOR_ONE_USER, unpacked)
    changes = "git ls-files --modified --others --exclude-standard; find . ! -user $USER"
    assert shell(ambit, changes, unpacked).stdout == ""
    aside = unpacked.rename(ambit.home / "aside")

    assert_runs_the_main_job(machine, Path("/usr/local"))
    assert_static_programs_run_anywhere(machine.directory, Path("/usr/local"))
    assert_runs_the_main_job(machine, ambit.home / ".local", ["rootless"])
    assert_the_system_finds_the_extras(ambit, "/usr/local")

    shell(ambit, 'sudo make uninstall; make uninstall PREFIX="$HOME/.local"', aside)
    assert files_in(overlaid) == files_in(ambit.home / ".local") == set()


def test_the_tarball_holds_the_sources_and_makes_itself_again(ambit, clone):
    shell(ambit, "touch stray; make dist; tar -xf build/ambit-*.tar.gz -C ..", clone)
    (unpacked,) = ambit.home.glob("ambit-*")
    assert files_in(unpacked) == set(shell(ambit, "git ls-files", clone).stdout.splitlines())
    shell(ambit, f"umask 077; make dist; make dist; cmp build/*.gz {clone}/build/*.gz", unpacked)
