"""Prints what each of many calls gives when signals arrive that should change nothing.

The kernel drops an ignored signal unless the process is traced, and reports stops and deaths to a
tracer before the parent. Other projects' suites hardly look at either, so these cases do. Python
repeats an interrupted call, so each call is made through ctypes. The arguments name the cases.
"""

import contextlib
import ctypes
import errno
import os
import pty
import select
import signal
import socket
import struct
import sys
import termios
import threading
import time
import tty

libc = ctypes.CDLL(None, use_errno=True)
SIZE = 1 << 20
PAUSE = 0.1
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def call(name, *arguments):
    function = getattr(libc, name)
    result = function(*(ctypes.c_long(each) if isinstance(each, int) else each
                        for each in arguments))
    return errno.errorcode[ctypes.get_errno()] if result == -1 else result


def child(work):
    pid = os.fork()
    if pid == 0:
        try:
            work()
        finally:
            os._exit(0)
    return pid


def state_of(pid):
    with open(f"/proc/{pid}/stat") as file:
        return file.read().rpartition(")")[2].split()[0]


def disturbed(name, *arguments, then=lambda: None):
    """Makes the call. Once it waits, a child sends an ignored signal, and later calls `then`."""
    parent = os.getpid()

    def disturb():
        for _ in range(500):
            time.sleep(0.01)
            if state_of(parent) == "S":
                break
        os.kill(parent, signal.SIGWINCH)
        time.sleep(PAUSE)
        then()
        time.sleep(60)

    pid = child(disturb)
    try:
        return call(name, *arguments)
    finally:
        os.kill(pid, signal.SIGKILL)


def drain(descriptor):
    def read_all():
        while os.read(descriptor, SIZE):
            pass

    return read_all


def space(size=SIZE):
    return ctypes.create_string_buffer(size)


def vector(*buffers):
    return b"".join(struct.pack("PN", ctypes.addressof(each), len(each)) for each in buffers)


def timed_pair():
    """With a timeout, the kernel does not start an interrupted call again."""
    near, far = socket.socketpair()
    for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
        near.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", 30, 0))
    return near, far


def tcp_pair():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        near = socket.create_connection(server.getsockname())
        near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        return near, server.accept()[0]


def filled_file():
    descriptor = os.open("/tmp", os.O_TMPFILE | os.O_RDWR)
    os.pwrite(descriptor, bytes(SIZE), 0)
    return descriptor


@case
def write_to_pipe():
    far, near = os.pipe()
    return disturbed("write", near, space(), SIZE, then=drain(far))


@case
def write_to_terminal():
    far, near = pty.openpty()
    return disturbed("write", near, space(), SIZE, then=drain(far))


@case
def writev_to_pipe():
    (far, near), pieces = os.pipe(), (space(), space())
    return disturbed("writev", near, vector(*pieces), 2, then=drain(far))


@case
def pwritev2_to_pipe():
    (far, near), pieces = os.pipe(), (space(), space())
    return disturbed("pwritev2", near, vector(*pieces), 2, -1, 0, then=drain(far))


@case
def send_over_tcp():
    near, far = tcp_pair()
    return disturbed("send", near.fileno(), space(), SIZE, 0, then=drain(far.fileno()))


@case
def sendfile_over_tcp():
    near, far = tcp_pair()
    return disturbed("sendfile", near.fileno(), filled_file(), None, SIZE, then=drain(far.fileno()))


@case
def recv_with_timeout():
    near, far = timed_pair()
    return disturbed("recv", near.fileno(), space(), 9, 0, then=lambda: far.send(b"x"))


@case
def recv_all():
    near, far = tcp_pair()
    far.send(b"x")
    taken = space(2)
    return disturbed("recv", near.fileno(), taken, 2, socket.MSG_WAITALL,
                     then=lambda: far.send(b"y")), taken.raw


@case
def recv_all_until_the_end():
    near, far = tcp_pair()
    far.send(b"x")
    return disturbed("recv", near.fileno(), space(), 9, socket.MSG_WAITALL,
                     then=lambda: far.shutdown(socket.SHUT_WR))


@case
def recvmsg_all():
    (near, far), pieces = socket.socketpair(), (space(1), space(1))
    far.send(b"x")
    list_ = ctypes.create_string_buffer(vector(*pieces))
    message = ctypes.create_string_buffer(
        struct.pack("PIPNPNi", 0, 0, ctypes.addressof(list_), 2, 0, 0, 0), 56)
    return disturbed("recvmsg", near.fileno(), message, socket.MSG_WAITALL,
                     then=lambda: far.send(b"y")), [piece.raw for piece in pieces]


@case
def read_to_low_water_mark():
    near, far = socket.socketpair()
    near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 2)
    far.send(b"x")
    return disturbed("read", near.fileno(), space(), 9, then=lambda: far.send(b"y"))


@case
def read_terminal_minimum():
    far, near = pty.openpty()
    tty.setraw(near)
    settings = termios.tcgetattr(near)
    settings[-1][termios.VMIN] = 2
    termios.tcsetattr(near, termios.TCSANOW, settings)
    os.write(far, b"x")
    return disturbed("read", near, space(), 9, then=lambda: os.write(far, b"y"))


def under_signals(work, rounds):
    """The distinct results of work that never sleeps, under a stream of ignored signals."""
    parent = os.getpid()

    def disturb():
        for _ in range(5000):
            os.kill(parent, signal.SIGWINCH)
            time.sleep(0.0005)

    pid = child(disturb)
    results = {work() for _ in range(rounds)}
    os.kill(pid, signal.SIGKILL)
    return sorted(results)


def whole_under_signals(name, *arguments):
    return under_signals(lambda: call(name, *arguments), 8)


def short_under_signals(kind, name, *flags):
    """A read that is rightly short must stay so: nothing more will come."""
    (near, far), taken = socket.socketpair(type=kind), space(9)
    return under_signals(
        lambda: far.send(b"x") and call(name, near.fileno(), taken, 9, *flags), 20000)


@case
def short_read():
    return short_under_signals(socket.SOCK_STREAM, "read")


@case
def short_datagram():
    return short_under_signals(socket.SOCK_DGRAM, "recv", socket.MSG_WAITALL)


@case
def read_random_device():
    return whole_under_signals("read", os.open("/dev/urandom", 0), space(8 * SIZE), 8 * SIZE)


@case
def read_zero_device():
    return whole_under_signals("read", os.open("/dev/zero", 0), space(8 * SIZE), 8 * SIZE)


@case
def getrandom():
    return whole_under_signals("getrandom", space(8 * SIZE), 8 * SIZE, 0)


@case
def accept_with_timeout():
    server = socket.create_server(("127.0.0.1", 0))
    server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 30, 0))
    result = disturbed("accept", server.fileno(), None, None,
                       then=lambda: socket.create_connection(server.getsockname()))
    return isinstance(result, int) or result


def epoll(name, timeout, *mask):
    (near, far), waiter = os.pipe(), select.epoll()
    waiter.register(near, select.EPOLLIN)
    return disturbed(name, waiter.fileno(), space(), 1, timeout, *mask,
                     then=lambda: os.write(far, b"x"))


@case
def epoll_wait_for_ever():
    return epoll("epoll_wait", -1)


@case
def epoll_wait_with_timeout():
    return epoll("epoll_wait", 30000)


@case
def epoll_wait_with_timeout_and_handler():
    signal.signal(signal.SIGTERM, print)
    return epoll("epoll_wait", 30000)


@case
def epoll_pwait_for_ever():
    return epoll("epoll_pwait", -1, space(128))


@case
def epoll_pwait_with_timeout():
    return epoll("epoll_pwait", 30000, space(128))


def wait_for_signal(timeout):
    parent = os.getpid()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    wanted = struct.pack("Q120x", 1 << (signal.SIGUSR1 - 1))
    return disturbed("sigtimedwait", wanted, None, timeout,
                     then=lambda: os.kill(parent, signal.SIGUSR1))


@case
def sigtimedwait_for_ever():
    return wait_for_signal(None)


@case
def sigtimedwait_with_timeout_and_handler():
    signal.signal(signal.SIGTERM, print)
    return wait_for_signal(struct.pack("ll", 30, 0))


@case
def semop():
    semaphore = call("semget", 0, 1, 0o600)
    try:
        return disturbed("semop", semaphore, struct.pack("Hhh", 0, -1, 0), 1,
                         then=lambda: call("semop", semaphore, struct.pack("Hhh", 0, 1, 0), 1))
    finally:
        call("semctl", semaphore, 0, 0)


@case
def poll():
    near, far = os.pipe()
    waited = ctypes.create_string_buffer(struct.pack("ihh", near, select.POLLIN, 0))
    return disturbed("poll", waited, 1, 30000, then=lambda: os.write(far, b"x"))


@case
def nanosleep():
    return disturbed("nanosleep", struct.pack("ll", 0, 200_000_000), None)


def reports(pid, *steps):
    """Sends each signal, and gives what the parent then hears."""
    heard = []
    for number in steps:
        os.kill(pid, number)
        found = os.waitid(os.P_PID, pid, os.WEXITED | os.WSTOPPED | os.WCONTINUED)
        heard.append((found.si_code, found.si_status))
    return heard


def sleeper(threads=0):
    near, far = os.pipe()

    def sleep():
        for _ in range(threads):
            threading.Thread(target=time.sleep, args=(60,)).start()
        os.setpgid(0, 0)
        os.write(far, b"x")
        time.sleep(60)

    pid = child(sleep)
    os.read(near, 1)
    return pid


@case
def stop_and_continue():
    steps = (signal.SIGSTOP, signal.SIGCONT, signal.SIGTSTP, signal.SIGCONT) * 20
    return [reports(sleeper(threads), *steps, signal.SIGTERM) for threads in (0, 4)]


@case
def kill_while_stopped():
    return reports(sleeper(2), signal.SIGSTOP, signal.SIGKILL)


@case
def state_while_stopped():
    pid = sleeper()
    reports(pid, signal.SIGSTOP)
    state = state_of(pid)
    reports(pid, signal.SIGKILL)
    return state


@case
def continue_right_after_stop():
    pid = sleeper(2)
    for _ in range(200):
        os.kill(pid, signal.SIGSTOP)
        os.kill(pid, signal.SIGCONT)
    os.kill(pid, signal.SIGTERM)
    return os.waitpid(pid, 0)[1]


@case
def trap_handler():
    seen = []
    signal.signal(signal.SIGTRAP, lambda number, frame: seen.append(number))
    signal.raise_signal(signal.SIGTRAP)
    return seen, reports(child(lambda: os.execv("/bin/sleep", ["sleep", "9"])), signal.SIGKILL)


@case
def queued_signals_keep_order_and_sender():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
    parent = os.getpid()
    pid = child(lambda: [call("sigqueue", parent, signal.SIGRTMIN, n) for n in range(50)])
    found = [signal.sigwaitinfo([signal.SIGRTMIN]) for _ in range(50)]
    return [(each.si_status, each.si_pid == pid) for each in found]


@case
def ignored_children_leave_no_zombie():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    child(lambda: None)
    return call("wait", None)


@case
def pidfd_is_ready_only_when_the_child_can_be_reaped():
    reaped = set()
    for _ in range(100):
        pid = child(lambda: None)
        handle = os.pidfd_open(pid)
        select.select([handle], [], [])
        reaped.add(os.waitpid(pid, os.WNOHANG)[0] == pid)
        os.close(handle)
    return sorted(reaped)


@case
def exec_from_a_thread():
    def work():
        threading.Thread(target=os.execv, args=("/bin/sh", ["sh", "-c", "exit 7"])).start()
        time.sleep(60)

    return os.waitpid(child(work), 0)[1]


@case
def exec_in_an_untraced_child():
    clone, untraced = {"x86_64": 56, "aarch64": 220}[os.uname().machine], 0x800000
    pid = call("syscall", clone, untraced | signal.SIGCHLD, 0, 0, 0, 0)
    if pid == 0:
        call("execl", b"/bin/true", b"true", None)
        os._exit(ctypes.get_errno())
    return os.waitpid(pid, 0)[1] if isinstance(pid, int) else pid


def outcome(function):
    """Each case gets a process of its own, with no handler."""
    near, far = os.pipe()

    def work():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.alarm(40)
        os.write(far, repr(function()).encode())

    pid = child(work)
    os.close(far)
    status = os.waitpid(pid, 0)[1]
    os.set_blocking(near, False)
    with contextlib.suppress(BlockingIOError):
        if text := os.read(near, SIZE):
            return text.decode()
    sys.exit(f"{function.__name__} gave no result, and ended with status {status}")


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        print(name, "=", outcome(CASES[name]), flush=True)
