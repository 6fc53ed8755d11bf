"""`ambit learn`: files, commands, system calls, limits and the command line."""

import re
import signal
import socket

import pytest

from harness.cgroups import PURE_V2
from harness.checks import BASE, WORKSPACE, assert_ends
from harness.learning import Learned
from harness.waiting import wait_until

pytestmark = pytest.mark.modes("rootless")

FILE_RULES = ("read", "write", "scratch", "device", "socket", "hide", "protect")


def learn_sh(ambit, script, *arguments, **keywords):
    return Learned(ambit, "sh", "-c", script, "sh", *arguments, **keywords)


def learn_python(ambit, code, *arguments, **keywords):
    return Learned(ambit, "python3", "-ISc", code, *arguments, **keywords)


def learn(ambit, *arguments):
    return ambit.spawn(ambit.programs / "ambit", "learn", *arguments)


def test_a_small_job_gets_a_small_formatted_policy(ambit, delegated):
    ambit.file(ambit.workspace / "note", "hello")
    learned = learn_sh(ambit, "cat note; echo token=hunter2 > /dev/null")
    assert "NOT confined" in learned.result.stderr
    assert "hunter2" not in learned.text
    weaker = " best-effort" if PURE_V2 else ""  # There it takes systemd, which tests cannot reach.
    assert learned.rules == [
        "ambit 1", "use std/base", "param workspace default cwd", "read $workspace", "run sh",
        "run cat", "limit memory 512MiB" + weaker, "limit processes 64" + weaker, "limit time 5min",
    ]
    for check in (["fmt", "--check"], ["check", "--strict"]):
        assert ambit.spawn(ambit.programs / "ambit", *check, learned.path).finish().returncode == 0
    learned.assert_reruns()


def test_limits_follow_the_whole_tree_and_what_the_host_can_enforce(ambit):
    code = """
import os, threading, time
for _ in range(40):
    threading.Thread(target=time.sleep, args=(0.5,)).start()
child = os.fork()
data = b"x" * (150 << 20)
os.read(ready[0], 1) if child == 0 else os.write(ready[1], b"x")
os.write(back[1], b"x") if child == 0 else os.read(back[0], 1)
time.sleep(0.5)
os._exit(0) if child == 0 else os.wait()
"""
    learned = learn_python(ambit, "import os; ready, back = os.pipe(), os.pipe()" + code)
    assert learned.starting("limit")[0] == "limit memory 1GiB best-effort"
    assert re.fullmatch("limit processes (64|128|256) best-effort", learned.starting("limit")[1])
    learned.assert_reruns()


def test_directories_stand_for_lists_but_never_for_secrets(ambit):
    used = [ambit.home / "data" / name for name in "abc"] + [ambit.home / "notes/one"]
    used += [ambit.home / "app" / name for name in "abc"] + [ambit.home / ".ssh/config"]
    unused = [ambit.home / name for name in ("notes/two", "app/.env", ".ssh/id_ed25519")]
    for path in used + unused:
        ambit.file(path, path.name)
    learned = learn_sh(ambit, 'cat "$@"; ls ~ > /dev/null', *used)
    expected = ["$workspace", "~/.ssh/config", "~/app/a", "~/app/b", "~/app/c", "~/data"]
    assert sorted(learned.starting("read")) == [f"read {p}" for p in expected + ["~/notes/one"]]
    assert "credentials" in learned.comment_on("read ~/.ssh/config")
    learned.assert_reruns()
    for path in unused:
        assert_ends(learned.run("cat", path), 1, "no such file")


def test_writes_name_what_was_there_before_the_job(ambit):
    ambit.directory(ambit.workspace / ".git")
    ambit.file(ambit.workspace / ".env", "secret")
    ambit.directory(ambit.home / "results")
    ambit.directory(ambit.home / ".cache/tool")
    ambit.file(ambit.home / ".profile")
    learned = learn_sh(ambit, """set -e
        mkdir -p ~/results/new/deep ~/.cache/tool; : > ~/results/new/deep/file; : > here
        : > ~/.cache/tool/$$; : >> ~/.profile; : > ~/report; rm "$(mktemp)"
    """)
    assert sorted(rule.split(" because")[0] for rule in learned.starting(*FILE_RULES)) == [
        "hide $workspace/.env", "protect $workspace/.git",
        "write $workspace", "write ~/.profile", "write ~/results",
    ]
    assert "Sensitive" in learned.comment_on("write ~/.profile")
    assert "Keeping ~/report" in learned.text
    learned.assert_reruns()


def test_a_directory_is_granted_if_it_was_listed_and_not_if_it_was_passed(ambit):
    for name in ("listed/a", "passed/a", "passed/b", "entered/deep/a"):
        ambit.file(ambit.home / name, "hello")
    learned = learn_sh(ambit, "set -e; ls ~/listed; cd ~/passed; cat a; cd ~/entered; cd deep")
    expected = ["$workspace", "~/listed", "~/passed/a", "~/entered/deep"]
    assert learned.starting("read") == [f"read {path}" for path in expected]
    learned.assert_reruns()


def test_a_cache_that_the_job_read_is_granted_whole(ambit):
    ambit.file(ambit.home / ".cache/tool/ab/entry", "cached")
    learned = learn_sh(ambit, "cd ~/.cache/tool; cat ab/entry; : > ab/$$")
    assert "cache" in learned.comment_on("write ~/.cache/tool")
    learned.assert_reruns()


def test_scripts_links_and_the_search_path_are_followed(ambit):
    ambit.file(ambit.home / "tools/v2/greet", "#!/usr/bin/env sh\ncat ~/current/../v2/a\n", 0o755)
    ambit.file(ambit.home / "data/v2/a", "hello")
    (ambit.home / "current").symlink_to("data/v2")
    ambit.file(ambit.home / "data/v2/b", "again")
    path = f"{ambit.home}/tools/v2:{ambit.outside}:/usr/bin"
    learned = learn_sh(ambit, "greet; cat ~/current/b", env={"PATH": path})
    assert learned.starting("path") == ["path ~/tools/v2"]
    assert sorted(learned.starting("run")) == ["run cat", "run env", "run greet", "run sh"]
    learned.assert_reruns()


def test_a_socket_is_granted_with_a_warning(ambit):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(ambit.outside / "service"))
        server.listen()
        (ambit.outside / "service").chmod(0o777)
        code = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
        learned = learn_python(ambit, code, ambit.outside / "service")
        assert "Sensitive" in learned.comment_on(f"socket {ambit.outside}/service")
        learned.assert_reruns()


def test_a_call_outside_the_default_is_granted_only_if_it_worked(ambit):
    code = "import ctypes, os; os.memfd_create('x'); ctypes.CDLL(None).chroot(b'/nowhere')"
    learned = learn_python(ambit, code)
    assert learned.starting("syscall") == ["syscall memfd_create"]
    learned.assert_reruns()


def test_a_program_started_by_a_thread_is_seen(ambit):
    code = "import os, threading; threading.Thread(target=os.execvp, args=('id', ['id', '-u']))"
    learned = learn_python(ambit, code + ".start()")
    assert learned.starting("run") == ["run id"]
    learned.assert_reruns()


@pytest.mark.parametrize("name, spelt", [
    ("a b, #c", '"{}/a b, #c"'),
    ('a" because "\\', r'"{}/a\" because \"\\"'),
    ("[a]?{b};", '"{}/[a]?{{b}};"'),
    ("a\nrun any\n", None),
    ("*", None),
    ("$workspace", None),
    ("a\u202eb", None),
    ("a\u2028run any", None),
    ("a\udcff", None),
])
def test_a_hostile_file_name_stays_one_name(ambit, name, spelt):
    ambit.file(ambit.outside / "neighbour")
    learned = Learned(ambit, "cat", ambit.file(ambit.outside / name, "hello"))
    wanted = [] if spelt is None else ["read " + spelt.format(ambit.outside)]
    assert learned.starting("read", "run") == ["read $workspace", *wanted, "run cat"]
    assert learned.text.isascii() and ("# - Reading" in learned.text) == (spelt is None)
    assert learned.run().returncode == (1 if spelt is None else 0)
    assert_ends(learned.run("cat", ambit.outside / "neighbour"), 1, "no such file")


@pytest.mark.parametrize("name", ["any", "optional", "*", "~", "a, id"])
def test_a_hostile_command_name_grants_no_other(ambit, name):
    ambit.file(ambit.home / "bin" / name, "#!/bin/sh\necho ran\n", 0o755)
    ambit.file(ambit.home / "bin/other", "#!/bin/sh\n", 0o755)
    learned = learn_sh(ambit, '"$1"', name, env={"PATH": f"{ambit.home}/bin:/usr/bin"})
    assert (learned.run().stdout == "ran\n") == (name != "*")
    assert learned.run("id").returncode == 126
    assert learned.run("other").returncode in (126, 127)


def test_from_proposes_only_the_additions_and_respects_denials(ambit):
    old = ambit.policy(BASE + WORKSPACE + "run sh, cat\nhide $workspace/key\nlimit time 1h")
    before = old.read_text()
    ambit.file(ambit.workspace / "key")
    ambit.file(ambit.home / "extra", "hello")
    learned = learn_sh(ambit, "cat key; cat ~/extra | wc -c | cat", options=["--from", old])
    assert learned.rules == ["ambit 1", f'use "../policies/{old.name}"', "read ~/extra", "run wc"]
    assert re.search(r"Reading \$workspace/key: `hide \$workspace/key` .* refuses it", learned.text)
    assert old.read_text() == before
    learned.assert_reruns()
    again = Learned(ambit, *learned.job, options=["--from", learned.path])
    assert again.rules == ["ambit 1", f'use "{learned.path.name}"']


def test_the_home_directory_never_becomes_the_workspace(ambit):
    ambit.file(ambit.home / "note", "hello")
    learned = Learned(ambit, "cat", "note", cwd=ambit.home)
    assert learned.starting("param", *FILE_RULES) == ["read ~/note"]
    learned.assert_reruns()


def test_a_failed_job_still_gives_a_policy_that_says_so(ambit):
    assert "status 3" in learn_sh(ambit, "exit 3", status=1).text


def test_stopping_the_run_keeps_what_was_learned_and_leaves_no_process(ambit):
    process = learn(ambit, "-o", "out.ambit", "--", "sh", "-c", "sleep 600 & echo up; wait")
    assert process.read_line() == "up"
    process.send_signal(signal.SIGTERM)
    assert_ends(process.finish(), 1, "status 143")
    assert "run sh" in (ambit.workspace / "out.ambit").read_text()
    wait_until(lambda: not ambit.cgroup.processes(), "the job's processes are gone")


def test_an_output_that_appears_meanwhile_is_kept(ambit):
    result = learn(ambit, "-o", "out", "--", "sh", "-c", "echo mine > out").finish()
    assert_ends(result, 2, "standard output")
    assert ((ambit.workspace / "out").read_text(), "run sh" in result.stdout) == ("mine\n", True)


@pytest.mark.parametrize("arguments, cause", [
    ("-o old -- touch ran", "exists"),
    ("-o gone/new -- touch ran", "gone/new"),
    ("-o new --from old -- touch ran", "error"),
    ("-o new --from absent -- touch ran", "absent"),
    ("-o new --set a=/b -- touch ran", "no parameter"),
    ("-- touch ran", "-o"),
    ("-o new touch ran", "`--`"),
    ("-o new -- no-such-program", "no-such-program"),
])
def test_bad_input_runs_nothing_and_loses_nothing(ambit, arguments, cause):
    old = ambit.file(ambit.workspace / "old", "mine")
    assert_ends(learn(ambit, *arguments.split()).finish(), 2, cause)
    assert (list(ambit.workspace.iterdir()), old.read_text()) == ([old], "mine")
