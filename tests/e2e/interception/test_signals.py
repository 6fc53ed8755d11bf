"""Watching the workload changes the result of none of its calls."""

import os
import signal

import pytest

from harness.checks import PYTHON, SHELL, WORKSPACE, assert_prints
from harness.waiting import wait_until

from ..hold.support import IN_PLACE

BACKGROUND_JOBS = """
failed=0; round=0
while [ $round -lt 150 ]; do
    sh -c '/bin/true & /bin/true & /bin/true & exec /bin/true' || failed=$((failed + 1))
    round=$((round + 1))
done
echo $failed
"""

CONNECTS = """
import signal, socket
server = socket.create_server(("127.0.0.1", 0))
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
connected = 0
for _ in range(2000):
    with socket.create_connection(server.getsockname()) as client:
        connected += client.getpeername() == server.getsockname()
        server.accept()[0].close()
signal.setitimer(signal.ITIMER_REAL, 0)
print(connected)
"""

JOB_CONTROL = """
import os, signal, threading, time
child = os.fork()
if child == 0:
    threading.Thread(target=time.sleep, args=(60,)).start()
    while True:
        signal.pause()
for stop in (signal.SIGSTOP, signal.SIGTSTP):
    os.kill(child, stop)
    print(os.WSTOPSIG(os.waitpid(child, os.WUNTRACED)[1]) == stop)
    os.kill(child, signal.SIGCONT)
    print(os.WIFCONTINUED(os.waitpid(child, os.WCONTINUED)[1]))
os.kill(child, signal.SIGTERM)
print(os.WTERMSIG(os.waitpid(child, 0)[1]))
"""

CALLS = ["epoll_wait", "timed_epoll_wait", "epoll_pwait", "sigwaitinfo", "semop", "recv", "write",
         "send", "writev", "sendmsg"]


@pytest.mark.modes("root", "rootless")
@pytest.mark.parametrize("setting", ["plain", "guard", "audit", "trace"])
def test_an_exec_is_not_interrupted(ambit, log, setting):
    rules = SHELL + ("guard true deny --never" if setting == "guard" else "")
    options = {"audit": log.options, "trace": ["--trace"]}.get(setting, [])
    result = ambit.sh(rules, BACKGROUND_JOBS, options=options)
    assert (result.stdout, result.stderr) == ("0\n", "")


@pytest.mark.modes("root", "rootless")
@pytest.mark.parametrize("rules", [SHELL + "guard true deny --never", IN_PLACE],
                         ids=["contained", "in-place"])
def test_an_exec_is_not_interrupted_in_a_held_sandbox(hold, rules):
    held = hold(rules)
    assert_prints(held.sh(BACKGROUND_JOBS), "0\n")
    assert held.end().stderr == ""


@pytest.mark.modes("root", "rootless")
def test_a_connect_is_not_interrupted(ambit):
    assert_prints(ambit.python(PYTHON, CONNECTS), "2000\n")


@pytest.mark.modes("rootless")
@pytest.mark.needs("cc")
@pytest.mark.parametrize("handled", [[], ["handled"]], ids=["ignored", "then-handled"])
@pytest.mark.parametrize("call", CALLS)
def test_ignored_signals_leave_a_blocked_call_as_they_do_outside(ambit, built, call, handled):
    program = built("interrupted")
    outside = ambit.spawn(program, call, *handled).finish()
    assert ("EINTR" in outside.stdout) <= bool(handled)
    assert_prints(ambit.run(f"run {program}", program, call, *handled), outside.stdout)


@pytest.mark.modes("root", "rootless")
def test_a_parent_sees_its_child_stop_continue_and_end(ambit):
    assert_prints(ambit.python(PYTHON, JOB_CONTROL), "True\n" * 4 + "15\n")


@pytest.mark.modes("rootless")
def test_a_thread_can_exec_and_is_still_guarded(ambit):
    code = """
        import os, sys, threading
        threading.Thread(target=os.execv, args=("/bin/sh", ["sh", "-c", sys.argv[1]])).start()
        threading.Event().wait()
    """
    rules = SHELL + "use std/python\nguard echo deny no"
    assert_prints(ambit.python(rules, code, "env echo no; env echo yes"), "yes\n")


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_a_command_that_waits_for_the_approver(ambit, number):
    asked = ambit.outside / "asked"
    approver = ambit.file(ambit.outside / "approver", f"#!/bin/sh\ntouch {asked}; exec sleep 600\n",
                          0o755)
    process = ambit.start(SHELL + WORKSPACE + "guard touch ask made", "touch", "made",
                          options=["--approver", approver])
    wait_until(asked.exists, "the approver is asked")
    os.kill(process.supervisor(), number)
    assert process.finish().returncode == 128 + number
    assert not (ambit.workspace / "made").exists()


@pytest.mark.modes("rootless")
def test_in_place_a_run_ends_while_threads_of_its_orphans_live(ambit, hold):
    code = """
        import os, threading, time
        reader, writer = os.pipe()
        if os.fork() == 0:
            os.closerange(0, 3)
            threading.Thread(target=time.sleep, args=(600,)).start()
            os.close(writer)
            time.sleep(600)
        os.close(writer)
        os.read(reader, 1)
    """
    assert_prints(ambit.python(IN_PLACE, code), "")
    held = hold(IN_PLACE)
    assert_prints(held.python(code), "")
    running = held.start("python3", "-uc", "import threading, time\n"
                         "threading.Thread(target=time.sleep, args=(600,)).start(); print('up')")
    assert running.read_line() == "up"
    assert held.end().returncode == 0
    assert running.finish().returncode == 125
    assert not ambit.cgroup.processes()


@pytest.mark.modes("rootless")
def test_a_signal_still_interrupts_a_connect_that_has_to_wait(ambit):
    code = """
        import ctypes, errno, signal, socket, struct
        libc = ctypes.CDLL(None, use_errno=True)
        server = socket.create_server(("127.0.0.1", 0), backlog=0)
        address = struct.pack("=H", 2) + struct.pack(">HI8x", server.getsockname()[1], 0x7F000001)
        signal.signal(signal.SIGALRM, lambda *_: None)
        clients = [socket.socket(), socket.socket()]
        print(libc.connect(clients[0].fileno(), address, 16))
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
        print(libc.connect(clients[1].fileno(), address, 16), errno.errorcode[ctypes.get_errno()])
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    assert_prints(ambit.python(PYTHON, code), "0\n-1 EINTR\n")


@pytest.mark.modes("rootless")
def test_a_connect_that_has_completed_succeeds_though_a_signal_waits(ambit):
    """The listener raises SIGIO in the middle of the call."""
    code = """
        import ctypes, fcntl, os, signal, socket, struct
        server = socket.create_server(("127.0.0.1", 0))
        address = struct.pack("=H", 2) + struct.pack(">HI8x", server.getsockname()[1], 0x7F000001)
        signal.signal(signal.SIGIO, lambda *_: print("handled"))
        fcntl.fcntl(server, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(server, fcntl.F_SETFL, os.O_ASYNC)
        client = socket.socket()
        result = ctypes.CDLL(None).connect(client.fileno(), address, 16)
        client.send(b"through")
        print(result, server.accept()[0].recv(9).decode())
    """
    assert_prints(ambit.python(PYTHON, code), "handled\n0 through\n")
