"""std/base, std/shell, std/git and std/python, with the real tools."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.checks import BASE, PYTHON, SHELL, WORKSPACE
from harness.checks import assert_ends, assert_outcomes, assert_prints
from harness.machine import USER
from harness.namespaces import MS_BIND, MS_REC, bind, mount


def test_the_base_allows_no_command(ambit):
    assert ambit.run(BASE, "true").returncode == 126
    assert ambit.run(BASE + "run true", "true").returncode == 0


def test_the_base_shows_only_the_harmless_part_of_the_system(ambit):
    absent = ["/etc/shadow", "/etc/sudoers", "/etc/ssl/private", "/run", "/sys", "/var/log"]
    expected = {f"os.stat('{path}')": "ENOENT" for path in absent}
    assert_outcomes(ambit, "", expected | {"read('/etc/os-release')": "ok"})


def test_everyday_shell_tools(ambit):
    result = ambit.run(SHELL, "bash", "-euo", "pipefail", "-c", """
        cd "$(mktemp -d)"
        printf 'b 2\\na 1\\n' > table
        tar czf table.tgz table && rm table && tar xzf table.tgz
        find . -name table | xargs sort | awk '{ print $1 }' | sed s/a/A/ | tr -d '\\n'
        diff <(echo same) <(echo same)
        echo " $(whoami)"
    """)
    assert_prints(result, f"Ab {'nobody' if ambit.mode == 'root' else USER}\n")


@pytest.mark.needs("curl", "strace")
@pytest.mark.parametrize("program", ["curl", "strace", "python3"])
def test_the_shell_module_has_no_network_client_or_debugger(ambit, program):
    assert_ends(ambit.run(SHELL, program, "--version"), 126, program)


@pytest.mark.needs("cc")
def test_the_c_compiler_needs_only_its_own_programs(ambit):
    ambit.file(ambit.workspace / "seven.c", "#include <stdlib.h>\nint main(void) { exit(7); }\n")
    rules = BASE + WORKSPACE + "run cc, as, ld\nrun /usr/lib/gcc, /usr/libexec/gcc optional"
    assert_prints(ambit.run(rules, "cc", "seven.c", "-o", "seven"), "")
    assert ambit.spawn("./seven").finish().returncode == 7


@pytest.mark.needs("git")
def test_git_commits_and_clones(ambit):
    identity = {f"GIT_{role}_{field}": "tester@example.com"
                for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
    result = ambit.sh(BASE + WORKSPACE + "use std/git", """
        set -e
        git init -q . && echo text > file && git add -A && git commit -qm first && git gc -q
        git clone -q "file://$PWD" /tmp/clone && git -C /tmp/clone ls-files
    """, env=identity)
    assert_prints(result, "file\n")
    assert_prints(ambit.spawn("git", "status", "--short").finish(), "")


def test_python_loads_its_native_modules(ambit):
    code = "import bz2, ctypes, decimal, hashlib, lzma, sqlite3, ssl; print('loaded')"
    assert_prints(ambit.python(PYTHON, code), "loaded\n")


def test_python_runs_a_packaged_test_runner(ambit):
    ambit.file(ambit.workspace / "test_sum.py", "def test_sum(tmp_path):\n    assert 1 + 1 == 2\n")
    result = ambit.run(PYTHON + WORKSPACE, "python3", "-m", "pytest", "-q")
    assert (result.returncode, "1 passed" in result.stdout) == (0, True)


@pytest.mark.needs("openssl")
def test_tls_trusts_the_authorities_of_the_system(ambit):
    certificate, key = ambit.workspace / "certificate", ambit.workspace / "key"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -days 1".split()
    assert ambit.spawn(*request, "-keyout", key, "-out", certificate).finish().returncode == 0
    code = """
        import socket, ssl, threading
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.load_cert_chain("certificate", "key")
        near, far = socket.socketpair()
        threading.Thread(target=lambda: server.wrap_socket(far, True).send(b"trusted")).start()
        client = ssl.create_default_context().wrap_socket(near, server_hostname="localhost")
        print(client.recv(7).decode())
    """
    assert_ends(ambit.python(PYTHON + WORKSPACE, code), 1, "CERTIFICATE_VERIFY_FAILED")
    bind(certificate, "/etc/ssl/certs/ca-certificates.crt")
    assert_prints(ambit.python(PYTHON + WORKSPACE, code), "trusted\n")


@pytest.mark.parametrize("target_exists", [True, False])
def test_the_hosts_resolv_conf_may_be_a_link_into_run(ambit, target_exists):
    if target_exists:
        Path("/run/resolv.conf").write_text("nameserver 127.0.0.1\nsearch of-the-host.test\n")
    os.unlink("/etc/resolv.conf")
    os.symlink("../run/resolv.conf", "/etc/resolv.conf")
    result = ambit.run(SHELL, "cat", "/etc/resolv.conf")
    assert (result.returncode, "of-the-host" in result.stdout) == (0, False)


def enter_root_with_bin(directory, bin_is_link):
    """Moves this mount namespace to a root that is like the real one in all but /bin."""
    root = Path("/run/other-root")  # not in the test's directory, whose content gets removed
    root.mkdir()
    mount("tmpfs", root, "tmpfs", options="mode=755")
    (root / "run").mkdir()
    for name in ("dev", "etc", "lib", "lib64", "proc", "sys", "usr", directory.parts[1]):
        source = Path("/", name)
        if source.is_symlink():
            (root / name).symlink_to(os.readlink(source))
        elif source.is_dir() and not (root / name).exists():
            (root / name).mkdir()
            mount(source, root / name, flags=MS_BIND | MS_REC)
    if bin_is_link:
        (root / "bin").symlink_to("usr/bin")
    else:
        (root / "bin").mkdir()
        shutil.copy("/bin/echo", root / "bin/only-in-bin")
    subprocess.run(["pivot_root", root, root / "run"], check=True)
    subprocess.run(["umount", "--lazy", "/run"], check=True, cwd="/")


@pytest.mark.parametrize("bin_is_link, command", [(True, "echo"), (False, "only-in-bin")])
def test_bin_may_be_a_link_or_a_directory(ambit, bin_is_link, command):
    bundle = ambit.compile(SHELL + "run only-in-bin optional")
    enter_root_with_bin(ambit.machine.directory, bin_is_link)
    result = ambit.sh(bundle, f"/bin/{command} works; stat -c %F /bin")
    assert_prints(result, f"works\n{'symbolic link' if bin_is_link else 'directory'}\n")
