"""`--audit` to a pipe, a socket, rsyslog and the journal. Each daemon is the test's own."""

import json
import os
import socket
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import PATIENCE
from harness.checks import SHELL, assert_ends, assert_prints, assert_refuses_to_start
from harness.namespaces import bind, mount
from harness.waiting import wait_until

pytestmark = pytest.mark.modes("rootless")

LONG = "x" * 12000  # more than a pipe keeps apart


def assert_whole(log, text, runs=1):
    log.path.write_text(text)
    verdict = log.read("--verify")
    assert (verdict.returncode, verdict.stdout.count("intact")) == (0, runs), verdict.stdout


def listening(path, kind):
    server = socket.socket(socket.AF_UNIX, kind)
    server.settimeout(PATIENCE)
    server.bind(str(path))
    path.chmod(0o666)
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server


def receive_until(server, event):
    lines = []
    while not lines or json.loads(lines[-1])["event"] != event:
        lines.append(server.recv(1 << 20).decode())
    return "".join(lines)


@pytest.fixture
def daemon():
    started = []
    yield lambda *words: started.append(subprocess.Popen(words, env={}))
    for process in started:
        process.terminate()
        process.wait(PATIENCE)


def test_runs_share_a_named_pipe(ambit, log):
    pipe = ambit.outside / "pipe"
    os.mkfifo(pipe)
    pipe.chmod(0o666)
    options = ["--audit", f"pipe:{pipe}"]
    assert_refuses_to_start(ambit, "", "nobody reads it", options=options)
    assert_refuses_to_start(ambit, "", "put `pipe:` before it", options=["--audit", pipe])
    with open(os.open(pipe, os.O_RDWR)) as reader:
        script = f"for i in 1 2 3 4 5 6; do cat {LONG} 2>&-; done; :"
        runs = [ambit.start(SHELL, "sh", "-c", script, options=options) for _ in range(3)]
        text = "".join(reader.readline() for _ in range(3 * 9))
        assert [run.finish().returncode for run in runs] == [0] * 3
        assert_whole(log, text, runs=3)
        assert_refuses_to_start(ambit, f"read {ambit.outside}", "could reach", options=options)
        hidden = SHELL + f"read {ambit.outside}\nhide {pipe}"
        assert_prints(ambit.sh(hidden, "echo ran", options=options), "ran\n")


def test_a_pipe_from_the_shell(ambit, log):
    wrapper = ["bash", "-c", '"$1" --audit >(cat > "$0") "${@:2}"; wait $!', log.path]
    assert_prints(ambit.sh(SHELL, "ls /proc/self/fd | wc -l", wrapper=wrapper), "4\n")
    assert log.is_intact()
    for number, reason in ((1, "standard stream"), (4, "no such"), (99, "no such")):
        assert_refuses_to_start(ambit, "", reason, options=["--audit", f"/dev/fd/{number}"])


@pytest.mark.modes("root", "sudo")
def test_a_stream_socket_and_a_reader_that_leaves(ambit, log):
    path = ambit.outside / "socket"
    options = ["--audit", f"unix:{path}"]
    assert_refuses_to_start(ambit, "", "No such file", options=options)
    with listening(path, socket.SOCK_STREAM) as server:
        assert ambit.sh(SHELL, "exit 3", options=options).returncode == 3
        with server.accept()[0] as connection:
            assert_whole(log, connection.makefile().read())
        run = ambit.start(SHELL, "sh", "-c", "echo up; read x; cat; echo done", options=options)
        assert run.read_line() == "up"
        server.accept()[0].close()
        run.stdin.write("\n")
        run.stdin.flush()
        run.wait(PATIENCE)
        assert_ends(run.finish(), 125, "cannot write the audit log")


def test_a_datagram_socket_whose_daemon_restarts(ambit, log):
    path = ambit.outside / "socket"
    with listening(path, socket.SOCK_DGRAM) as server:
        run = ambit.start(SHELL, "sh", "-c", "read x; cat", options=["--audit", f"unix:{path}"])
        before = receive_until(server, "run")
    path.unlink()
    with listening(path, socket.SOCK_DGRAM) as server:
        assert run.finish("\n").returncode == 0
        assert_whole(log, before + receive_until(server, "exit"))


def test_rsyslog(ambit, log, daemon):
    path, kept = ambit.outside / "syslog.sock", ambit.outside / "syslog"
    settings = ambit.file(ambit.outside / "rsyslog.conf", f"""
        global(maxMessageSize="256k")
        module(load="imuxsock" SysSock.Use="off")
        input(type="imuxsock" Socket="{path}")
        if $programname == "ambit" then action(type="omfile" file="{kept}")
    """)
    daemon("/usr/sbin/rsyslogd", "-n", "-iNONE", "-f", settings)
    wait_until(path.is_socket, "rsyslog listens")
    options = ["--audit", f"syslog:{path}", "--label", "time=é\n"]
    assert ambit.sh(SHELL, f": {LONG}", options=options).returncode == 0
    wait_until(lambda: kept.exists() and '"exit"' in kept.read_text(), "rsyslog has the end")
    assert " ambit: {" in kept.read_text()
    assert_whole(log, kept.read_text())


def test_the_journal(ambit, log, daemon):
    # An instance for a journal namespace leaves the kernel's log and its auditing alone.
    mount("tmpfs", "/var/log", "tmpfs")
    Path("/etc/machine-id").write_text(uuid.uuid4().hex + "\n")
    Path("/etc/systemd/journald@test.conf").write_text("[Journal]\nStorage=volatile\n")
    assert_refuses_to_start(ambit, "", "--audit journal:", options=["--audit", "journal:"])
    daemon("/lib/systemd/systemd-journald", "test")
    own = Path("/run/systemd/journal.test")
    native = own / "socket"
    wait_until(lambda: native.exists() and native.stat().st_mode & 2, "the journal listens")
    Path("/run/systemd/journal").mkdir()
    bind(own, "/run/systemd/journal")
    assert ambit.sh(SHELL, f": {LONG}", options=["--audit", "journal:"]).returncode == 0

    def journal():
        words = ["journalctl", "--namespace=test", "-t", "ambit", "-o", "cat", "--all"]
        return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE).stdout

    wait_until(lambda: '"exit"' in journal(), "the journal has the end")
    assert_whole(log, journal())
