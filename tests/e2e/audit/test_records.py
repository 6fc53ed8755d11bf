"""What the log says about a run."""

import os
import signal

import pytest

from harness.checks import BASE, PYTHON, SHELL, assert_ends
from harness.waiting import wait_until

from ..network.support import servers
from ..network.support.network import OTHER, PUBLIC

SPIN = "while :; do :; done"


def test_a_run_from_start_to_exit(ambit, log):
    script = "/usr/bin/true 'a b' ''; python3 -V; exit 3"
    bundle = ambit.compile(SHELL + "run true\nlimit time 1min")
    result = ambit.sh(bundle, script, options=log.options)
    assert result.returncode == 3
    start, shell, allowed, *refused, end = log.records()
    assert start["command"] == ["sh", "-c", script, "sh"]
    assert (start["mode"], start["directory"]) == (ambit.mode, str(ambit.workspace))
    assert start["layers"]["namespaces"] and start["layers"]["landlock"] >= 2
    assert start["bundle"] == bundle.read_bytes()[8:40].hex()
    assert (shell["verdict"], shell["arguments"]) == ("allow", start["command"])
    assert (allowed["file"], allowed["arguments"][1:]) == ("/usr/bin/true", ["a b", ""])
    assert allowed["rule"]["text"] == "run true"
    assert {(each["verdict"], each["cause"], each["arguments"][1]) for each in refused} == {
        ("deny", "no-rule", "-V")
    }
    assert (end["event"], end["cause"], end["status"]) == ("exit", "command", 3)
    assert end["limits"]["time"]["limit"] == 60000 > end["limits"]["time"]["used"]
    assert log.is_intact()
    assert (log.path.stat().st_uid, log.path.stat().st_mode & 0o777) == (ambit.account.id, 0o600)


def test_use_is_measured_without_a_cgroup(ambit, log):
    code = """
        import os, time
        held = b"x" * (48 << 20)
        with open("file", "wb") as file:
            file.write(held[: 2 << 20])
            os.fsync(file.fileno())
        while time.process_time() < 0.15:
            pass
    """
    rules = PYTHON + f"write {ambit.workspace}"
    assert ambit.python(rules, code, options=log.options).returncode == 0
    usage = log.only("exit")["usage"]
    assert 140 <= usage["cpu_ms"] <= usage["wall_ms"] * os.cpu_count() + 100
    assert 48 << 20 <= usage["peak_memory"] < 96 << 20
    assert usage["peak_memory_of"] == "largest-process"
    assert usage["disk_written"] >= 2 << 20


def test_use_is_measured_against_limits(ambit, delegated, log):
    rules = PYTHON + "limit memory 128MiB\nlimit processes 20\nlimit output 1KiB"
    ambit.python(rules, "held = b'x' * (32 << 20); print('four')", options=log.options)
    end = log.only("exit")
    assert end["usage"]["peak_memory_of"] == "cgroup" and log.only("start")["layers"]["cgroups"]
    assert 32 << 20 <= end["limits"]["memory"]["used"] < 128 << 20
    assert end["limits"]["processes"]["used"] == 2
    assert end["limits"]["output"] == {"limit": 1024, "approximated": False, "used": 5}


@pytest.mark.parametrize(
    "limit, script, status",
    [
        ("time 200ms", "sleep 30", 124),
        ("cpu-time 100ms", SPIN, 137),
        ("output 10B", "echo more than ten bytes", 137),
        ("memory 16MiB", "head -c 64M /dev/zero > /tmp/file", 137),
    ],
)
def test_a_limit_that_ends_the_run(ambit, delegated, log, limit, script, status):
    assert ambit.sh(SHELL + f"limit {limit}", script, options=log.options).returncode == status
    end = log.only("exit")
    assert (end["cause"], end["limit"], end["status"]) == ("limit", limit.split()[0], status)
    assert log.only("limit")["rule"]["text"] == f"limit {limit}"
    assert log.is_intact()


def test_refused_processes_are_a_limit_hit(ambit, delegated, log):
    ambit.sh(SHELL + "limit processes 3", "sleep 9 & sleep 9 & sleep 9 &", options=log.options)
    assert log.only("limit", limit="processes")["count"] >= 1


@pytest.mark.modes("rootless")
def test_an_approximated_limit_is_named_and_measured(ambit, log):
    rules = SHELL + "limit cpu-time 100ms best-effort"
    assert ambit.sh(rules, SPIN, options=log.options).returncode == 137
    start = log.only("start")
    assert start["limits"]["cpu-time"]["approximated"] and not start["layers"]["cgroups"]
    assert "limit cpu-time" in start["notes"][0]
    assert log.only("exit")["limits"]["cpu-time"]["used"] >= 100


def test_lookups_connections_and_their_bytes(ambit, network, sandbox, log):
    network.serve(PUBLIC, 7)
    box = sandbox("connect good.test:7, *.wild.test:7", options=log.options)
    box.talk("good.test", 7, b"hello")
    for host, port in (("evil.test", 7), (OTHER, 7), ("good.test", 8)):
        box.talk(host, port, b"hello")
    box.lookup("a.wild.test")
    wait_until(lambda: log.records("lookup", name="a.wild.test"), "the lookup is recorded")
    box.talk("a.wild.test", 8, b"hello")
    box.end()

    allowed, closed = log.only("connect", verdict="allow"), log.only("close")
    assert (allowed["name"], allowed["address"], allowed["port"]) == ("good.test", PUBLIC, 7)
    assert allowed["rule"]["text"] == "connect good.test:7"
    assert (closed["sent"], closed["received"], log.only("exit")["usage"]["sent"]) == (5, 5, 5)
    assert {each["name"] for each in log.records("lookup", verdict="deny")} == {"evil.test"}
    refused = log.records("connect", verdict="deny")
    targets = {(each.get("name") or each["address"], each["port"]) for each in refused}
    assert targets == {(OTHER, 7), ("good.test", 8), ("a.wild.test", 8)}
    start = log.only("start")
    assert start["layers"]["ebpf"] == (ambit.mode != "rootless")
    if ambit.mode == "rootless":
        assert "no eBPF" in start["notes"][0] and refused[0]["pid"] == log.only("run")["pid"]
    else:
        assert refused[0]["process"] == "python3" and refused[0]["host_pid"] > 2
    assert "good.test:7  sent 5B, received 5B" in log.read().stdout


@pytest.mark.modes("rootless")
def test_a_false_host_name_is_recorded(network, sandbox, log):
    network.serve(PUBLIC, 80, servers.echo)
    box = sandbox("connect good.test:80", options=log.options)
    box.talk("good.test", 80, b"GET / HTTP/1.1\r\nHost: evil.test\r\n\r\n")
    box.end()
    assert log.only("connect", cause="wrong-name")["claimed"] == "evil.test"


@pytest.mark.modes("root", "rootless")
def test_a_flood_is_counted_and_hides_nothing_else(ambit, network, log):
    code = f"""
        import os, socket
        handle = socket.socket(type=socket.SOCK_DGRAM)
        for number in range(15000):
            handle.connect_ex(("{OTHER}", 1 + number % 500))
        os.execv("/usr/bin/true", ["true", "afterwards"])
    """
    ambit.python(PYTHON + "run true\nconnect good.test", code, options=log.options)
    counted = log.records("connect") + log.records("lost")
    assert sum(each.get("count", 1) for each in counted) == 15000 > len(counted)
    assert log.records("run", arguments=["true", "afterwards"]) and log.is_intact()


def test_secrets_never_appear(ambit, network, log):
    rules = SHELL + "run true\nenv TOKEN\nconnect good.test"
    script = """
        /usr/bin/true "Bearer $TOKEN" open-sesame
        /usr/bin/true "$(head -c 16340 /dev/zero | tr '\\0' x)$TOKEN"
    """
    options = [*log.options, "--proxy", f"http://user:open-sesame@{PUBLIC}:3128"]
    secrets = {"TOKEN": "hunter2-hunter2-hunter2", "UNUSED": "never-passed"}
    assert ambit.sh(rules, script, secrets["TOKEN"], options=options, env=secrets).returncode == 0
    for secret in ("hunt", "never-passed", "sesame"):
        assert secret not in log.path.read_text()
    whole, cut = log.records("run", file="/usr/bin/true")
    assert whole["arguments"][1:] == ["Bearer [$TOKEN]", "[proxy password]"]
    assert cut["arguments"][1].endswith("x[$TOKEN]") and cut["omitted_bytes"] > 0


@pytest.mark.modes("rootless")
def test_the_workloads_text_stays_text(ambit, log):
    code = r"""
        import os
        words = [b'"}\n{"event":"exit"', b"\x1b[2J\xff\\x1b", "\u202eé".encode()]
        os.execv("/usr/bin/true", [b"true", *words])
    """
    ambit.python(PYTHON + "run true", code, options=log.options)
    assert log.only("run", file="/usr/bin/true")["arguments"][1:] == [
        r'"}\x0a{"event":"exit"',
        r"\x1b[2J\xff\\x1b",
        r"\xe2\x80\xaeé",
    ]
    assert log.is_intact()


def test_concurrent_runs_share_a_file(ambit, log):
    script = "read go; for i in $(seq 25); do /usr/bin/true $i; done"
    command = (SHELL + "run true, seq", "sh", "-c", script)
    runs = [ambit.start(*command, options=log.options) for _ in range(3)]
    for run in runs:
        run.stdin.write("\n")
        run.stdin.flush()
    assert [run.finish().returncode for run in runs] == [0] * 3
    assert len(log.records("run", file="/usr/bin/true")) == 75
    assert log.read("--verify").stdout.count("intact") == 3 and log.is_intact()


def start_waiting(ambit, log):
    process = ambit.start(SHELL, "sh", "-c", "echo ready; read go", options=log.options)
    assert process.read_line() == "ready"
    assert log.records()[0]["event"] == "start"
    return process


def test_a_failure_of_ambits_own_has_an_exit_record(ambit, log):
    process = start_waiting(ambit, log)
    supervisor = process.supervisor()
    children = open(f"/proc/{supervisor}/task/{supervisor}/children").read().split()
    own = os.readlink("/proc/self/ns/pid")
    (init,) = [child for child in children if open(f"/proc/{child}/task/{child}/children").read()]
    assert os.readlink(f"/proc/{init}/ns/pid") != own
    os.kill(int(init), signal.SIGKILL)
    assert_ends(process.finish(), 125, "init")
    end = log.only("exit")
    assert (end["cause"], end["status"]) == ("failure", 125) and log.is_intact()


def test_a_killed_launcher_has_an_exit_record(ambit, log):
    process = start_waiting(ambit, log)
    os.kill(process.supervisor(), signal.SIGKILL)
    (end,) = wait_until(lambda: log.records("exit"), "the monitor closes the log")
    assert (end["cause"], end["status"]) == ("abandoned", None) and log.is_intact()


def test_a_command_that_is_not_found_has_an_exit_record(ambit, log):
    assert ambit.run(BASE, "no-such-command", options=log.options).returncode == 127
    assert [each["event"] for each in log.records()] == ["start", "exit"]
