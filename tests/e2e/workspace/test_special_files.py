"""`deny run`, `device`, `socket` and `require socket-rules`."""

import os
import shutil
import socket
import stat

import pytest

from harness.checks import SHELL, WORKSPACE
from harness.checks import assert_outcomes, assert_prints, assert_refuses_to_start
from harness.needs import has

SOCKET_RULES = "landlock-9"


def test_deny_run_covers_every_name_of_the_file(ambit):
    tools = ambit.directory(ambit.outside / "tools")
    for name in ("denied", "allowed"):
        shutil.copy("/bin/true", tools / name)
    os.link(tools / "denied", tools / "beside")
    os.link(tools / "denied", ambit.directory(tools / "sub") / "elsewhere")
    (tools / "link").symlink_to("denied")
    expected = {f"start('./{name}')": "EACCES"
                for name in ("denied", "beside", "sub/elsewhere", "link")}
    expected |= {"start('./allowed')": "ok", "read('denied')": "ok"}
    assert_outcomes(ambit, f"run {tools}\ndeny run {tools}/denied", expected, cwd=tools)


def test_a_denied_file_in_a_writable_tree_gets_no_new_name(ambit):
    shutil.copy("/bin/true", ambit.directory(ambit.workspace / "bin") / "tool")
    assert_outcomes(ambit, WORKSPACE + "run any\ndeny run $workspace/bin/tool, id", {
        "os.link('bin/tool', 'other')": "EXDEV",
        "os.rename('bin/tool', 'other')": "EBUSY",
        "os.rename('bin', 'other')": "EBUSY",
        "start('bin/tool')": "EACCES",
        "start('id')": "EACCES",
        "start('true')": "ok",
    })


def make_device(ambit, name):
    path = ambit.outside / name
    os.mknod(path, stat.S_IFCHR, os.stat("/dev/zero").st_rdev)
    path.chmod(0o666)
    return path


def test_a_device_opens_only_with_its_rule(ambit):
    granted, other = make_device(ambit, "granted"), make_device(ambit, "other")
    assert_outcomes(ambit, f"read {ambit.outside}\ndevice {granted}", {
        f"assert open('{granted}', 'rb').read(2) == bytes(2)": "ok",
        f"write('{granted}')": "ok",
        f"os.chmod('{granted}', 0)": "EROFS",
        f"open('{other}')": "EACCES",
    })


@pytest.mark.parametrize("rule, path, words", [
    ("device", "/usr/bin/env", "not a device"),
    ("socket", "/dev/zero", "not a socket"),
    ("read", "/dev/zero", "grant it with `device`"),
])
def test_a_rule_must_fit_its_file(ambit, rule, path, words):
    assert_refuses_to_start(ambit, f"{rule} {path}", words)


@pytest.fixture
def servers(ambit):
    """Two Unix sockets of the launcher's, which no other user may use."""
    with socket.socket(socket.AF_UNIX) as first, socket.socket(socket.AF_UNIX) as second:
        paths = [ambit.outside / "first", ambit.outside / "second"]
        for server, path in zip((first, second), paths):
            server.bind(str(path))
            server.listen()
            os.chown(path, ambit.account.id, ambit.account.id)
            path.chmod(0o600)
        yield paths


def connect(path):
    return f"import socket; socket.socket(socket.AF_UNIX).connect('{path}')"


def test_a_socket_connects_only_with_its_rule(ambit, servers):
    granted, other = servers
    assert_outcomes(ambit, f"socket {granted}", {
        connect(granted): "ok", connect(other): "ENOENT", f"os.unlink('{granted}')": "EROFS"})


def test_a_hidden_socket_does_not_connect(ambit, servers):
    granted, hidden = servers
    rules = f"write {ambit.outside}\nsocket {granted}\nhide {hidden}"
    assert_outcomes(ambit, rules, {connect(granted): "ok", connect(hidden): "EACCES"})


def test_socket_rules_hold_inside_a_tree_or_the_run_is_refused(ambit, servers):
    granted, other = servers
    rules = f"require socket-rules\nwrite {ambit.outside}\nsocket {granted}"
    if not has(SOCKET_RULES):
        assert_refuses_to_start(ambit, rules, "socket-rules", "Linux 7.1")
        return
    own = ambit.outside / "own"
    assert_outcomes(ambit, rules, {
        connect(granted): "ok",
        connect(other): "EACCES",
        f"own = socket.socket(socket.AF_UNIX); own.bind('{own}'); own.listen()": "ok",
        connect(own): "ok",
    })


def test_optional_devices_and_sockets_may_be_missing(ambit):
    rules = f"device {ambit.outside}/a optional\nsocket {ambit.outside}/b optional"
    assert_prints(ambit.run(SHELL + rules, "echo"), "\n")
