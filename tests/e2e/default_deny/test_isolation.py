"""Nothing of the launcher's arrives inside but what the policy passes."""

import os
import socket
import subprocess

import pytest

from harness.checks import SHELL, WORKSPACE, assert_outcomes, assert_prints
from harness.machine import USER


def environment(result):
    assert result.returncode == 0
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0")[:-1])


def test_only_four_variables_exist_by_default(ambit):
    result = ambit.run(SHELL, "env", "-0", env={"TOKEN": "secret", "TMPDIR": ambit.outside})
    found = environment(result)
    found.pop("TERM", None)  # sudo sets it, and std/base passes it
    assert found == {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "HOME": str(ambit.home),
        "USER": "nobody" if ambit.mode == "root" else USER,
        "TMPDIR": "/tmp",
    }


def test_env_passes_and_setenv_sets(ambit):
    rules = SHELL + WORKSPACE + """
        env PASSED, EMPTY, UNSET
        setenv FIXED "a, b # c"
        setenv OUT "$workspace/out"
    """
    given = {"PASSED": "a=b\n$HOME", "EMPTY": "", "FIXED": "wrong", "PASSED_TOO": "wrong"}
    found = environment(ambit.run(rules, "env", "-0", env=given))
    assert {name: found.get(name) for name in (*given, "UNSET", "OUT")} == {
        "PASSED": "a=b\n$HOME",
        "EMPTY": "",
        "FIXED": "a, b # c",
        "PASSED_TOO": None,
        "UNSET": None,
        "OUT": f"{ambit.workspace}/out",
    }


def test_a_token_of_the_launchers_is_nowhere_in_proc(ambit):
    script = "env; cat /proc/*/environ /proc/*/task/*/environ /proc/*/cmdline"
    result = ambit.sh(SHELL + "env SHOWN", script, env={"TOKEN": "hush", "SHOWN": "visible"})
    assert result.stdout.count("SHOWN=visible") >= 2
    assert "hush" not in result.stdout


def test_only_the_standard_descriptors_arrive(ambit):
    with ambit.file(ambit.outside / "secret").open() as file, socket.socket() as handle:
        directory = os.open(ambit.outside, os.O_RDONLY)
        held = [file.fileno(), handle.fileno(), directory]
        bare = ambit.launch("ls", "/proc/self/fd", pass_fds=held).finish()
        result = ambit.sh(SHELL, "ls /proc/$$/fd; true", pass_fds=held)
        os.close(directory)
    assert set(map(str, held)) < set(bare.stdout.split())
    assert_prints(result, "0\n1\n2\n")


def test_a_directory_on_standard_input_is_no_way_out(ambit):
    ambit.file(ambit.outside / "secret", "hush")
    directory = os.open(ambit.outside, os.O_RDONLY)
    result = ambit.run(SHELL, "cat", "/proc/self/fd/0/secret", stdin=directory)
    os.close(directory)
    assert (result.stdout, result.returncode != 0) == ("", True)


def test_init_gives_nothing_away(ambit):
    assert_outcomes(ambit, "", {
        "read('/proc/1/environ')": "EACCES",
        "read('/proc/1/mem')": "EACCES",
        "os.readlink('/proc/1/fd/0')": "EACCES",
        "read('/proc/self/environ')": "ok",
    })


def test_init_holds_no_privilege(ambit):
    result = ambit.run(SHELL, "grep", "-E", "^(Cap|NoNewPrivs)", "/proc/1/status")
    assert result.stdout.split()[1::2] == ["0" * 16] * 5 + ["1"]


@pytest.mark.parametrize("abstract, error", [(True, "ECONNREFUSED"), (False, "ENOENT")])
def test_a_unix_socket_of_the_host_sees_no_connection(ambit, abstract, error):
    address = "\0of-the-host" if abstract else f"{ambit.outside}/socket"
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
    with socket.create_server(address, family=socket.AF_UNIX) as server:
        server.setblocking(False)
        if not abstract:
            os.chmod(address, 0o777)
        assert_outcomes(ambit, WORKSPACE, {connect: error})
        with pytest.raises(BlockingIOError):
            server.accept()
        assert ambit.spawn("python3", "-c", connect).finish().returncode == 0
        server.accept()[0].close()


def test_every_namespace_is_new(ambit):
    links = [f"ns/{name}" for name in ("mnt", "pid", "net", "ipc", "uts", "cgroup")]
    result = ambit.run(SHELL, "readlink", *(f"/proc/self/{link}" for link in links))
    outside = {os.readlink(f"/proc/thread-self/{link}") for link in links}
    assert len(set(result.stdout.split()) - outside) == len(links)


def test_processes_of_the_host_are_out_of_reach(ambit):
    neighbour = ambit.spawn("cat")
    assert_outcomes(ambit, "", {
        f"os.stat('/proc/{neighbour.pid}')": "ENOENT",
        f"os.kill({neighbour.pid}, 0)": "ESRCH",
        "os.kill(os.getpid(), 0)": "ok",
    })


def test_signalling_the_process_group_spares_the_launch_script(ambit):
    wrapper = ["sh", "-c", '"$@"; echo "survived $?"', "sh"]
    result = ambit.sh(SHELL, "kill -KILL 0", wrapper=wrapper, stdin=subprocess.DEVNULL)
    assert_prints(result, "survived 137\n")


def test_the_launchers_options_are_not_in_inits_command_line(ambit):
    options = ["--proxy", "http://me:sesame@proxy.test:3128"]
    result = ambit.run(SHELL, "cat", "/proc/1/cmdline", options=options)
    assert "ambit-services" in result.stdout and "sesame" not in result.stdout
