"""A hidden path keeps its type, so that programs which walk a tree go on working."""

import os
import socket

import pytest

from harness.checks import PYTHON, SHELL, WORKSPACE, assert_outcomes

HIDE = WORKSPACE + "hide $workspace/**/.env\n"


def test_pytest_collects_beside_a_hidden_file(ambit):
    ambit.file(ambit.workspace / ".env", "TOKEN=1")
    ambit.file(ambit.workspace / "tests/.env", "TOKEN=2")
    ambit.file(ambit.workspace / "tests/test_one.py", "def test_one():\n    pass\n")
    result = ambit.run(PYTHON + HIDE + "run pytest", "pytest", "-q")
    assert result.returncode == 0 and "1 passed" in result.stdout


def test_each_type_is_kept_and_stays_shut(ambit):
    ambit.file(ambit.workspace / "file/.env", "TOKEN=1")
    ambit.file(ambit.workspace / "dir/.env/inner")
    os.mkfifo(ambit.directory(ambit.workspace / "fifo") / ".env", 0o666)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(ambit.directory(ambit.workspace / "sock") / ".env"))
    attempts = {"import stat": "ok", "write('file/other')": "ok"}
    for name, test in (("file", "REG"), ("dir", "DIR"), ("fifo", "FIFO"), ("sock", "SOCK")):
        attempts[f"assert stat.S_IS{test}(os.stat('{name}/.env').st_mode)"] = "ok"
        attempts[f"os.open('{name}/.env', os.O_RDONLY | os.O_NONBLOCK)"] = "EACCES"
        attempts[f"os.chmod('{name}/.env', 0o777)"] = "EROFS"
    assert_outcomes(ambit, HIDE, attempts)


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("command", ["cat .env", "cp .env /tmp", "tar cf /tmp/a .env", ". ./.env"])
def test_no_program_takes_it_for_an_empty_file(ambit, command):
    ambit.file(ambit.workspace / ".env", "TOKEN=1")
    result = ambit.sh(SHELL + HIDE + "run tar", command)
    assert result.returncode != 0 and "Permission denied" in result.stderr


@pytest.mark.modes("rootless")
def test_a_user_namespace_of_the_workload_reveals_nothing(ambit):
    """There the workload has every capability over its own files, and so over the mask."""
    ambit.file(ambit.workspace / ".env", "TOKEN=1")
    rules = SHELL + HIDE + "run unshare\nsyscall @namespaces"
    result = ambit.run(rules, "unshare", "--map-current-user", "--keep-caps", "cat", ".env")
    assert "TOKEN" not in result.stdout and ("hides" in result.stdout or result.returncode != 0)
