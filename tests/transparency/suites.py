"""The suites: their parts, the policy that a user would write for each, and their results.

A part is what one process runs: a module, a package or a script. Its results map the name of each
test to its outcome, which for other projects' tests is "pass", "fail" or "skip".
"""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

GO_ROOT = Path("/usr/lib/go")

# What a part may add to its plain policy. A rule that names a host starts the gate, and makes every
# connection pass Ambit's filter. With a guard, --audit and --trace, Ambit watches all that it can.
SETTINGS = {"plain": "", "gate": "connect api.example.com\n", "watched": "guard rm deny --never\n"}


@dataclass(frozen=True)
class Part:
    name: str
    quick: bool = False
    setting: str = "plain"

    @property
    def id(self):
        return f"{self.suite}-{self.name.replace('/', '.')}-{self.setting}"

    def policy(self, sides):
        return self.rules(sides) + SETTINGS[self.setting]

    def options(self, sides):
        watched = self.setting == "watched"
        return ["--trace", "--audit", sides.ambit.outside / "audit"] if watched else []


class Python(Part):
    suite = "python"
    script = "run_unittest.py"

    def rules(self, sides):
        return f"use std/python\nread {self.runner(sides)}\n"

    def runner(self, sides):
        source = Path(__file__).with_name(self.script)
        return shutil.copyfile(source, sides.ambit.machine.directory / source.name)

    def command(self, sides, only):
        return ["/usr/bin/python3", "-B", self.runner(sides), self.name, *only]

    def results(self, workspace):
        found = {}
        file = workspace / "results"
        for line in file.read_text().splitlines() if file.exists() else ():
            outcome, name = line.split(" ", 1)
            if found.get(name) != "fail":
                found[name] = outcome
        return found


class Signals(Python):
    """Ambit's own cases. The outcome of each is what its calls returned."""

    suite = "signals"
    script = "signal_cases.py"

    def command(self, sides, only):
        return ["/usr/bin/python3", self.runner(sides), *(name.split()[1] for name in only)]

    def results(self, workspace):
        lines = re.findall(r"^(\w+) = (.*)$", (workspace / "output").read_text(), re.MULTILINE)
        return {f"signals {name}": outcome for name, outcome in lines}


class Go(Part):
    """As `go test` does, this runs the test program in its package's directory."""

    suite = "go"

    def rules(self, sides):
        return f"use std/go\nrun {sides.suites}/go\n"

    def command(self, sides, only):
        # With -test.short, no test tries to reach another machine.
        words = [sides.suites / f"go/{self.name}.test", "-test.v", "-test.short"]
        if only:
            tops = {name.split(" ", 1)[1].split("/")[0] for name in only}
            words.append(f"-test.run=^({'|'.join(sorted(tops))})$")
        return ["env", f"--chdir={(GO_ROOT / 'src' / self.name).resolve()}", *words]

    def results(self, workspace):
        output = (workspace / "output").read_text(errors="replace")
        lines = re.findall(r"^ *--- (PASS|FAIL|SKIP): (\S+) \(", output, re.MULTILINE)
        return {f"{self.name} {name}": outcome.lower() for outcome, name in lines}


class Git(Part):
    """The tests of a script build on each other, so it always runs whole."""

    suite = "git"

    def rules(self, sides):
        return f"use std/git\nrun perl, getfacl, setfacl, {sides.suites}/git, $workspace\n"

    def command(self, sides, only):
        script = 'here=$PWD; cd "$1" && TEST_OUTPUT_DIRECTORY=$here exec sh "./$2.sh"'
        settings = ["GIT_TEST_INSTALLED=/usr/bin", "GIT_TEST_CHAIN_LINT=0"]
        return ["env", *settings, "sh", "-c", script, "sh", sides.suites / "git/t", self.name]

    def results(self, workspace):
        output = (workspace / "output").read_text(errors="replace")
        lines = re.findall(r"^(not ok|ok) (\d+) (# skip)?", output, re.MULTILINE)
        return {f"{self.name} {number}": "skip" if skip else "pass" if word == "ok" else "fail"
                for word, number, skip in lines}


def parts(kind, names, **keywords):
    return [kind(name, **keywords) for name in names.split()]


PARTS = [
    Signals("cases", quick=True),
    Signals("cases", setting="watched"),
    *parts(Go, "os os/exec", quick=True),
    *parts(Go, "os/signal net"),
    *parts(Go, "net", setting="gate"),
    *parts(Go, "os os/exec os/signal", setting="watched"),
    *parts(Python, """
        test_os test_posix test_fcntl test_pty test_resource test_shutil test_tempfile test_thread
    """, quick=True),
    # Processes, signals and threads
    *parts(Python, """
        test_subprocess test_popen test_fork1 test_wait3 test_wait4 test_multiprocessing_fork
        test_signal test_threadsignals _test_eintr test_faulthandler test_threading
        test_threading_local test_openpty test_pwd test_grp
    """),
    # Files
    *parts(Python, """
        test_fileio test_file_eintr test_glob test_mmap test_pathlib test_posixpath test_stat
    """),
    # Sockets and asyncio
    *parts(Python, """
        test_socket test_socketserver test_select test_selectors test_poll test_epoll
        test_httpservers test_asyncio.test_events test_asyncio.test_sendfile
        test_asyncio.test_server test_asyncio.test_sock_lowlevel test_asyncio.test_streams
        test_asyncio.test_subprocess test_asyncio.test_threads test_asyncio.test_unix_events
    """),
    *parts(Python, "test_socket test_asyncio.test_events", setting="gate"),
    *parts(Python, "test_os test_posix test_shutil test_subprocess _test_eintr", setting="watched"),
    # Modes and links, signals, child processes, hooks, locks, sockets, and everyday commands
    *parts(Git, """
        t0001-init t0004-unwritable t0005-signals t0052-simple-ipc t0061-run-command
        t0070-fundamental t0301-credential-cache t1301-shared-repo t1304-default-acl t1800-hook
        t2007-checkout-symlink t2400-worktree-add t3700-add t4129-apply-samemode t5570-git-daemon
        t5601-clone t6500-gc t7006-pager t7300-clean t7503-pre-commit-and-pre-merge-commit-hooks
    """),
    *parts(Git, "t1301-shared-repo t2400-worktree-add", setting="watched"),
]
