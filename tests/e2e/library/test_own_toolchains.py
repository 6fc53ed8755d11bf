"""Virtual environments, and toolchains in the home directory, as docs/library.md describes them."""

import shutil
from pathlib import Path

import pytest

from harness import SYSTEM_PATH
from harness.checks import BASE, PYTHON, WORKSPACE, assert_ends, assert_prints

from .support import BUILDS, assert_last_line, use_project

pytestmark = pytest.mark.modes("root", "rootless")

VENV = """
path $workspace/.venv/bin
run $workspace/.venv
protect $workspace/.venv
"""

# As rustup's proxy does, this finds the toolchain in the settings and starts the tool of its name.
RUSTUP_PROXY = """#!/bin/sh
IFS='"' read -r _ toolchain _ < ~/.rustup/settings.toml
exec ~/.rustup/toolchains/"$toolchain/bin/${0##*/}" "$@"
"""


def system_file(command):
    return Path(shutil.which(command, path=SYSTEM_PATH)).resolve()


def install(ambit, source, target):
    return ambit.file(target, source.read_bytes(), mode=0o755)


@pytest.mark.needs("cc")
def test_a_venv_with_a_native_extension(ambit):
    use_project(ambit, "extension")
    assert_prints(ambit.sh(BASE + WORKSPACE + "use std/python, std/c", """
        python3 -m venv --system-site-packages --without-pip .venv &&
        .venv/bin/python -m pip install -q --no-index --no-build-isolation --use-pep517 .
    """), "")

    code = "import answer, sys; print(answer.value, sys.prefix)"
    without = ambit.run(PYTHON + WORKSPACE, ".venv/bin/python", "-c", code)
    assert_ends(without, 1, "failed to map segment")
    rules = PYTHON + WORKSPACE + VENV
    assert_prints(ambit.python(rules, code), f"42 {ambit.workspace}/.venv\n")
    assert_ends(ambit.python(rules, "open('.venv/bin/planted', 'w')"), 1, "Read-only file system")


def install_rustup(ambit):
    """Returns the toolchain's directory."""
    toolchain = ambit.home / ".rustup/toolchains/stable"
    proxy = ambit.file(ambit.home / ".cargo/bin/rustup", RUSTUP_PROXY, mode=0o755)
    for name in ("cargo", "rustc"):
        install(ambit, system_file(name), toolchain / "bin" / name)
        (proxy.parent / name).symlink_to(proxy.name)
    (ambit.directory(toolchain / "lib") / "rustlib").symlink_to("/usr/lib/rustlib")
    ambit.file(ambit.home / ".rustup/settings.toml", 'default_toolchain = "stable"\n')
    return toolchain


def install_nvm(ambit):
    """Returns the directory of the commands."""
    version = ambit.home / ".nvm/versions/node/v1"
    install(ambit, system_file("node"), version / "bin/node")
    ambit.directory(version / "include/node")
    npm = f"#!/usr/bin/env node\nrequire('{system_file('npm')}');\n"
    ambit.file(version / "lib/node_modules/npm/bin/npm-cli.js", npm, mode=0o755)
    (version / "bin/npm").symlink_to("../lib/node_modules/npm/bin/npm-cli.js")
    return version / "bin"


@pytest.mark.needs("cargo")
def test_rust_laid_out_as_by_rustup(ambit):
    use_project(ambit, "rust")
    toolchain = install_rustup(ambit)
    private = ambit.file(ambit.home / ".cargo/credentials.toml", "# stays outside\n")

    rules = BUILDS + "use std/rustup\nrun sh"
    assert_last_line(ambit.run(rules, "cargo", "-q", "--offline", "run"), "answer 42")
    assert_ends(ambit.run(rules, "/usr/bin/rustc", "--version"), 126, "run /usr/bin/rustc")
    assert ambit.sh(rules, 'test -e "$1"', private).returncode == 1
    assert_ends(ambit.sh(rules, ': > "$1"', toolchain / "bin/planted"), 2, "Read-only file system")


@pytest.mark.needs("npm")
def test_node_laid_out_as_by_nvm(ambit):
    commands = install_nvm(ambit)
    package = '{"scripts": {"test": "node -p process.execPath"}}'
    ambit.file(ambit.workspace / "package.json", package)

    rules = BASE + WORKSPACE + "use std/nvm"
    command = ["npm", "--offline", "--no-update-notifier", "test"]
    assert_last_line(ambit.run(rules, *command, env={"NVM_BIN": commands}), f"{commands}/node")
    assert_ends(ambit.run(rules, *command, env={"NVM_BIN": "/usr/bin"}), 125, "is not under")


@pytest.mark.needs("cargo", "npm")
def test_three_toolchain_modules_compose(ambit):
    install_rustup(ambit)
    commands = install_nvm(ambit)
    assert_prints(ambit.spawn("python3", "-m", "venv", "--without-pip", ".venv").finish(), "")
    result = ambit.sh(BASE + WORKSPACE + "use std/rustup, std/venv, std/nvm", """
        cargo --version > /dev/null && command -v cargo && node -p process.execPath &&
        python3 -c 'import sys; print(sys.prefix)'
    """, env={"NVM_BIN": commands})
    assert_prints(result, f"{ambit.home}/.cargo/bin/cargo\n{commands}/node\n"
                          f"{ambit.workspace}/.venv\n")
