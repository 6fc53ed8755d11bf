"""`make install` and `make uninstall` with unusual variables, and the samples that they install."""

import os
import re

import pytest

from harness import BUILD, apparmor

from .support import files_in, make, tool


@pytest.fixture
def samples(overlaid, machine):
    prefix = machine.directory / "prefix"
    assert make("install", f"PREFIX={prefix}").returncode == 0
    for name in ("sudoers", "apparmor", "ambit-job@.service"):
        assert f" {prefix}/bin/ambit-run" in (prefix / "share/ambit" / name).read_text().replace(
            "=", " ")
    return prefix / "share/ambit"


@pytest.mark.parametrize("name", ["plain", "a b", "it's;`id`&|\"*"])
def test_destdir_holds_everything_and_uninstall_spares_strangers(overlaid, machine, name):
    stage = machine.directory / name
    variables = [f"DESTDIR={stage}", f"PREFIX=/usr/{name}"]
    os.umask(0o077)
    assert make("install", *variables).returncode == 0
    assert files_in(overlaid) == set()
    assert {path.stat().st_mode & 0o7777 for path in stage.rglob("*")} == {0o644, 0o755}
    assert tool(stage / "usr" / name / "bin/ambit-run", "--version").returncode == 0
    assert str(stage) not in (stage / "usr" / name / "share/ambit/sudoers").read_text()

    strangers = {f"usr/{name}/bin/other", f"usr/{name}/share/doc/ambit/policies/mine.ambit"}
    for stranger in strangers:
        (stage / stranger).touch()
    assert make("uninstall", *variables).returncode == 0
    assert files_in(stage) == strangers


@pytest.mark.parametrize("bindir, programs, services", [
    ("bin", "bin", "libexec/ambit"), ("bin/", "bin", "libexec/ambit"), ("tools", "tools", "tools"),
    ("link-to-bin", "bin", "libexec/ambit"), ("linked/bin", "tools", "tools"),
])
def test_services_go_where_the_core_looks(overlaid, machine, bindir, programs, services):
    prefix = machine.directory / "prefix"
    for name in ("bin", "tools", "linked"):
        (prefix / name).mkdir(parents=True)
    (prefix / "link-to-bin").symlink_to("bin")
    (prefix / "linked/bin").symlink_to("../tools")
    (prefix / programs / "ambit-gate").write_text("of an earlier release")
    variables = [f"PREFIX={prefix}", f"BINDIR={prefix}/{bindir}"]

    def installed():
        return {name for name in files_in(prefix)
                if not name.startswith(("share/", "lib/", "include/"))}

    assert make("install", *variables).returncode == 0
    assert installed() == {f"{programs}/ambit", f"{programs}/ambit-run",
                           f"{services}/ambit-services", f"{services}/ambit-gate"}
    assert make("uninstall", *variables).returncode == 0
    assert installed() == set() and not (prefix / "libexec/ambit").exists()


@pytest.mark.parametrize("prefix", ["~/.local", "local"])
def test_a_relative_prefix_is_refused(overlaid, machine, prefix):
    result = make("install", f"DESTDIR={machine.directory}/stage/", f"PREFIX={prefix}")
    assert result.returncode != 0 and "not an absolute path" in result.stderr
    assert not (machine.directory / "stage").exists()


@pytest.mark.parametrize("name", ["plain", "a b"])
def test_the_man_pages_program_builds_with_pkg_config_and_runs(overlaid, machine, name):
    prefix = machine.directory / name
    assert make("install", f"PREFIX={prefix}").returncode == 0
    page = (prefix / "share/man/man3/libambit.3").read_text()
    source = page.partition(".Bd -unfilled\n")[2].partition(".Ed\n")[0].replace("\\e", "\\")
    (prefix / "hello.c").write_text(source)
    (prefix / "job.ambit").write_text("ambit 1\nuse std/base\nrun /usr/bin/echo\n")
    result = tool("sh", "-ec", """
        cd "$1"; export PATH="$1/bin:$PATH" PKG_CONFIG_PATH="$1/lib/pkgconfig"
        eval "cc -Wall -Werror hello.c $(pkg-config --cflags --libs libambit) -o shared"
        eval "cc -static hello.c $(pkg-config --static --cflags --libs libambit) -o static"
        LD_LIBRARY_PATH=lib ./shared; ./static""", "sh", prefix)
    assert (result.returncode, result.stdout) == (0, "hello\nhello\n"), result.stderr


def test_the_python_package_is_installed_and_removed(overlaid, machine):
    stage = machine.directory / "stage"
    assert make("install", f"DESTDIR={stage}", "PREFIX=/usr/local").returncode == 0
    searched = tool("python3", "-c", "import site; print(*site.getsitepackages())").stdout.split()
    (site,) = [place for place in searched if (stage / place[1:] / "ambit/py.typed").exists()]
    (machine.directory / "job.ambit").write_text("ambit 1\nuse std/base, std/python\n")
    program = "import ambit; print(ambit.Sandbox('job.ambit').run_code('6 * 7').value)"
    result = tool("env", f"PYTHONPATH={stage}{site}", f"PATH={stage}/usr/local/bin",
                  "/usr/bin/python3", "-c", program, cwd=machine.directory)
    assert (result.stdout, result.stderr) == ("42\n", "")
    assert make("uninstall", f"DESTDIR={stage}", "PREFIX=/usr/local").returncode == 0
    assert not files_in(stage)


def test_the_installed_manual_keeps_its_links(samples):
    manual = samples.parent / "doc/ambit"
    links = [(page, link) for page in manual.rglob("*.md")
             for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text())]
    assert links and not [link for page, link in links if not (page.parent / link).exists()]


def test_sudo_accepts_its_sample(samples):
    assert tool("visudo", "-c", "-f", samples / "sudoers").returncode == 0


def test_systemd_accepts_its_sample(samples):
    unit = samples / "ambit-job@.service"
    result = tool("systemd-analyze", "verify", "--man=no", f"{unit}:ambit-job@one.service")
    assert (result.returncode, result.stderr) == (0, "")


def test_the_sample_service_names_the_lists_that_root_does_not_read_unasked(samples):
    unit = (samples / "ambit-job@.service").read_text()
    options = unit.partition("\nExecStart=")[2].partition(" -- ")[0]
    assert "--trust /etc/ambit/trusted-signers " in options
    assert "--revoked /etc/ambit/revoked " in options


def test_apparmor_compiles_its_sample(samples):
    """The parser is told to leave the kernel alone. tests/kernels loads the profile."""
    parser = [*apparmor.parser(), "--skip-kernel-load", "--kernel-features",
              BUILD / "apparmor/etc/apparmor.d/abi/4.0"]
    profile = samples / "apparmor"
    assert tool(*parser, "--warn=rule-not-enforced", "--Werror", profile).returncode == 0
    assert tool(*parser, input=profile.read_text().replace("userns,", "usernz,")).returncode != 0
