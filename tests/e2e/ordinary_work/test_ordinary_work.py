"""What everyday programs take for granted works inside."""

import os
import subprocess

import pytest

from harness.checks import PYTHON, SHELL, WORKSPACE, assert_outcomes, assert_prints
from harness.namespaces import mount

POOLS = """
import multiprocessing

if __name__ == "__main__":
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(method, pool.map(abs, [-1, -2]))
    with multiprocessing.Manager() as manager:
        print(manager.dict(answer=42)["answer"])
"""


def test_python_process_pools_and_managers_finish(ambit):
    ambit.file(ambit.workspace / "pools.py", POOLS)
    result = ambit.run(PYTHON + WORKSPACE, "python3", "pools.py")
    assert_prints(result, "fork [1, 2]\nspawn [1, 2]\nforkserver [1, 2]\n42\n")


def test_shared_memory_is_private(ambit):
    mount("tmpfs", "/dev/shm", "tmpfs")
    open("/dev/shm/of-the-host", "w").close()
    assert_prints(ambit.sh(SHELL, "touch /dev/shm/inside; ls /dev/shm"), "inside\n")
    assert os.listdir("/dev/shm") == ["of-the-host"]


def test_asyncio_wakes_up_for_a_slow_thread(ambit):
    result = ambit.python(PYTHON, """
        import asyncio, time
        print(asyncio.run(asyncio.to_thread(lambda: time.sleep(0.1) or "awake")))
    """)
    assert_prints(result, "awake\n")


def test_local_sockets_work_with_no_network_rule(ambit):
    result = ambit.python(PYTHON, """
        from socket import *
        for family, address in [(AF_UNIX, "/tmp/socket"), (AF_UNIX, "\\0abstract"),
                                (AF_INET, ("127.0.0.1", 0)), (AF_INET, ("localhost", 0))]:
            server, client = create_server(address, family=family), socket(family)
            client.connect(server.getsockname())
            client.send(b"hello")
            print(server.accept()[0].recv(5).decode())
    """)
    assert_prints(result, "hello\n" * 4)


def test_threads_start(ambit):
    result = ambit.python(PYTHON, """
        from concurrent.futures import ThreadPoolExecutor
        print(sum(ThreadPoolExecutor(8).map(abs, range(100))))
    """)
    assert_prints(result, "4950\n")


def test_asking_whether_a_file_is_executable(ambit):
    script = "test -x /bin/cat && env test -x /bin/cat && ! test -x /etc/passwd && echo right"
    assert_prints(ambit.run(SHELL, "bash", "-c", script), "right\n")


def test_rename_and_link_cross_directories(ambit):
    expected = {}
    for top in (ambit.workspace, "/tmp"):
        expected |= {
            f"os.chdir('{top}'); os.mkdir('a'); os.mkdir('b'); write('a/file')": "ok",
            f"os.rename('{top}/a/file', 'b/file')": "ok",
            f"os.link('{top}/b/file', 'a/link')": "ok",
            f"os.rename('{top}/a', 'b/a')": "ok",
        }
    assert_outcomes(ambit, WORKSPACE, expected)
    assert (ambit.workspace / "b/a/link").samefile(ambit.workspace / "b/file")


def test_standard_streams_open_by_name_on_pipes(ambit):
    script = "cat /dev/stdin > /dev/stdout; echo error > /dev/stderr; echo last > /dev/fd/1"
    process = ambit.start(SHELL, "sh", "-c", "read -r go; " + script)
    if ambit.mode != "root":  # A user can reopen only its own input, outside a sandbox too.
        os.fchown(process.stdin.fileno(), ambit.account.id, -1)
    result = process.finish("go\nfirst\n")
    assert (result.returncode, result.stdout, result.stderr) == (0, "first\nlast\n", "error\n")


def test_standard_output_opens_by_name_on_a_file(ambit):
    log = ambit.file(ambit.outside / "log")
    with log.open("a") as stream:
        result = ambit.sh(SHELL, "echo first; echo second >> /dev/stdout", stdout=stream)
    assert (result.returncode, log.read_text()) == (0, "first\nsecond\n")
    assert log.stat().st_uid == ambit.account.id


def test_one_pipe_for_both_outputs_keeps_their_order(ambit):
    script = "for i in $(seq 100); do echo out; echo error >&2; done"
    assert_prints(ambit.sh(SHELL, script, stderr=subprocess.STDOUT), "out\nerror\n" * 100)


def test_large_binary_streams_pass_unchanged(ambit):
    data = bytes(range(256)) * 8192
    result = ambit.run(SHELL, "cat", input=data, text=False)
    assert (result.returncode, result.stdout == data) == (0, True)


def test_input_that_the_workload_does_not_read_stays_for_the_next_command(ambit):
    prefix = [ambit.programs / "ambit-run", ambit.compile(SHELL), "--"]
    process = ambit.launch("sh", "-c", '"$@" true; cat', "sh", *prefix)
    assert_prints(process.finish("kept\n"), "kept\n")


@pytest.mark.parametrize("closing", ["<&-", "<&- 2>&-"])
def test_a_launcher_with_closed_streams_works(ambit, closing):
    wrapper = ["sh", "-c", f'exec "$@" {closing}', "sh"]
    assert_prints(ambit.run(SHELL, "echo", "fine", wrapper=wrapper), "fine\n")


def test_arguments_arrive_unchanged(ambit):
    words = ["", "two words", "--", "--set", "$HOME", "*", "line\nbreak", "é"]
    assert_prints(ambit.run(SHELL, "printf", "[%s]", *words), "".join(f"[{w}]" for w in words))


def test_the_baseline_devices_work(ambit):
    assert_outcomes(ambit, "", {
        "write('/dev/null')": "ok",
        "write('/dev/full')": "ENOSPC",
        "assert open('/dev/zero', 'rb').read(2) == bytes(2)": "ok",
        "assert len(open('/dev/urandom', 'rb').read(2)) == 2": "ok",
        "master, slave = os.openpty(); assert os.ttyname(slave) == '/dev/pts/0'": "ok",
        "os.stat('/dev/kmsg')": "ENOENT",
        "write('/dev/new')": "EROFS",
    })
