"""Each rule and each option of ambit-run, in each mode: it is enforced, or it is refused.

A row of the table is a function that shows one rule or option at work, beside a permitted
neighbour. `refused` names the modes that must refuse it instead, each with words of the message.
There the row's first launch must not start, so that launch has to use the rule or option.

AMBIT_TEST_MODES   with `all`, tries every way to launch with every combination of the other modes;
                   with `gvisor`, only the modes under `isolation gvisor`, but with every row
"""

import errno
import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, REPOSITORY, guests, images, launcher
from harness.cgroups import PURE_V2, Cgroup
from harness.checks import PYTHON, SHELL, WORKSPACE
from harness.checks import assert_ends, assert_outcomes, assert_prints
from harness.machine import OTHER_USER, OTHER_USER_ID
from harness.needs import need
from harness.stores import StoredImage

from ..conftest import MODE_NEEDS
from ..hold.support import Held
from ..network.support import servers
from ..network.support.inspected import answers, ask, start_tls
from ..network.support.network import OTHER, PUBLIC, SITES, Network
from ..network.support.sandbox import Sandbox
from ..network.test_tls import ech_hello
from ..limits.test_flow_limits import RATE, throttles
from ..limits.test_limits import MANY_SHORT_CHILDREN, MEMORY_HOG
from ..privilege.test_signing import Key

IN_PLACE, HELD, DIRECT, GVISOR = "in-place", "held", "direct", "gvisor"
MODES = [("root",), ("sudo",), ("rootless",), ("rootless", IN_PLACE), ("rootless", HELD),
         ("root", DIRECT)]
if os.environ.get("AMBIT_TEST_MODES") == "all":
    MODES = [(way, *held, *kind) for way in launcher.MODES for held in ((), (HELD,))
             for kind in ((), (IN_PLACE,), (DIRECT,), (GVISOR,))
             if (way, *kind) != ("rootless", DIRECT)]
elif os.environ.get("AMBIT_TEST_MODES") == GVISOR:
    MODES = [("root", GVISOR), ("sudo", GVISOR), ("rootless", GVISOR), ("rootless", HELD, GVISOR)]
# A launch under gVisor is slow, so by default it gets these rows, and those that it must refuse.
QUICK_IN_GVISOR = ("hide", "draft", "load", "secret", "listen", "connect ask", "limit memory",
                   "limit processes", "deny syscall", "--audit", "--hold", "at")

NOT_IN_GVISOR = {GVISOR: "isolation gvisor"}
NEEDS_MOUNTS = {IN_PLACE: "needs mounts"}
NEEDS_WATCHER = {IN_PLACE: "needs a watcher"} | NOT_IN_GVISOR
NEEDS_NETWORK = {IN_PLACE: "needs the gate"}
NEEDS_GATE = NEEDS_NETWORK | {DIRECT: "network direct"}
NEEDS_CGROUP = {IN_PLACE: "needs a cgroup"}
NEEDS_EBPF = {IN_PLACE: "needs eBPF", "rootless": "launch through sudo"}

ROWS = {}


def row(*names, refused={}, needs=()):
    """The first name is the row's. It and the others say which keywords and options it covers."""

    def add(check):
        ROWS[names[0]] = (names, check, refused, needs)
        return check

    return add


class Refused(Exception):
    """The policy did not compile, or the launch ended with 125 before the command ran."""


class ModeLauncher(launcher.Launcher):
    """Launches in one mode what a row writes for a plain run."""

    def __init__(self, modes, machine, programs):
        need(*MODE_NEEDS[modes[0]], *["runsc"] * (GVISOR in modes))
        super().__init__(modes[0], machine, programs, Cgroup())
        self.modes = modes
        self.expects_refusal = False
        self.holders = []
        self.world = None
        # In place, nothing maps the workspace to the user that root's workload runs as.
        self.workspace.chmod(0o777)

    @property
    def network(self):
        if self.world is None:
            need("ip")
            self.world = Network(self.machine.directory / "network")
            for name in SITES:
                self.world.name(name, PUBLIC)
        return self.world

    def delegate(self):
        need("cgroup-controllers")
        self.cgroup.delegate(self.account.id)

    def adapt(self, rules):
        if IN_PLACE in self.modes or "isolation in-place" in rules:
            rules = rules.replace("std/base", "std/in-place")
        if IN_PLACE in self.modes and "isolation in-place" not in rules:
            rules += "\nisolation in-place"
        if GVISOR in self.modes and "isolation gvisor" not in rules:
            rules += "\nisolation gvisor"
        return rules + "\nnetwork direct" * (DIRECT in self.modes)

    def compile(self, rules):
        source = self.policy(self.adapt(rules))
        bundle = source.with_suffix(".ambc")
        if not bundle.exists():
            command = [self.programs / "ambit", "compile", source, "-o", bundle]
            result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
            if result.returncode != 0:
                assert result.returncode == 2 and not bundle.exists()
                raise Refused(result.stderr)
        return bundle

    def start(self, policy, *command, options=(), **keywords):
        if self.expects_refusal:
            self.launch_in_vain(policy, options, **keywords)
        if HELD not in self.modes:
            return super().start(policy, *command, options=options, **keywords)
        return self.hold(policy, options, **keywords).ready().start(*command)

    def hold(self, policy, options, **keywords):
        place = self.outside / f"{len(self.holders)}.sock"
        self.holders.append(Held(self, policy, place, options, **keywords))
        return self.holders[-1]

    def launch_in_vain(self, policy, options, **keywords):
        policy += "\nrun echo"
        process = (self.hold(policy, options, **keywords).process if HELD in self.modes else
                   super().start(policy, "echo", "started", options=options, **keywords))
        result = process.finish()
        assert (result.returncode, result.stdout) == (125, "")
        raise Refused(result.stderr)

    def run(self, policy, *command, **keywords):
        """A holder is ended too, and its messages are added to the joiner's."""
        result = super().run(policy, *command, **keywords)
        if HELD in self.modes:
            holder = self.holders[-1]
            stands = holder.socket.exists() and holder.process.poll() is None
            result.stderr += (holder.end() if stands else holder.process.finish()).stderr
        return result

    def close(self):
        if self.world is not None:
            self.world.resources.close()
        super().close()


def shared_file(ambit, path):
    """Its mode lets every user read and write it, so a refusal can only be Ambit's."""
    return ambit.file(path, "original", 0o666)


def program(ambit, path, source="/usr/bin/true"):
    return ambit.file(path, Path(source).read_bytes(), 0o755)


def unseen(ambit):
    """The error for a path that no rule grants."""
    return "EACCES" if IN_PLACE in ambit.modes else "ENOENT"


def read_only(ambit):
    return "EACCES" if IN_PLACE in ambit.modes else "EROFS"


def statuses(ambit, rules, *commands, **keywords):
    script = "".join(f"{command} > /dev/null; echo $?\n" for command in commands)
    return [int(word) for word in ambit.sh(SHELL + rules, script, **keywords).stdout.split()]


# Files and parameters


@row("read")
def read(ambit):
    note, other = (shared_file(ambit, ambit.outside / name) for name in ("note", "other"))
    assert_outcomes(ambit, f"read {note}", {
        f"read('{note}')": "ok",
        f"write('{note}')": read_only(ambit),
        f"read('{other}')": unseen(ambit),
    })


@row("read beneath write", refused=NEEDS_MOUNTS)
def read_beneath_write(ambit):
    shared_file(ambit, ambit.workspace / "fixed/note")
    assert_outcomes(ambit, WORKSPACE + "read $workspace/fixed",
                    {"write('made')": "ok", "write('fixed/note')": "EROFS"})


@row("write")
def write(ambit):
    other = shared_file(ambit, ambit.outside / "other")
    assert_outcomes(ambit, WORKSPACE, {"write('made')": "ok", f"write('{other}')": unseen(ambit)})
    assert (ambit.workspace / "made").read_text() == "written"


@row("optional")
def optional(ambit):
    assert_prints(ambit.sh(SHELL + f"read {ambit.outside}/absent optional", "echo ran"), "ran\n")
    with pytest.raises(Refused, match="optional"):
        ambit.launch_in_vain(SHELL + f"read {ambit.outside}/absent", ())


@row("at", refused=NEEDS_MOUNTS)
def at(ambit):
    for name in ("note", "secret"):
        shared_file(ambit, ambit.workspace / name)
    rules = "param workspace default cwd\nwrite $workspace at /workspace\nhide $workspace/secret"
    assert_outcomes(ambit, rules, {
        "write('/workspace/note')": "ok",
        "read('/workspace/secret')": "EACCES",
        f"read('{ambit.workspace}/note')": "ENOENT",
    })
    assert (ambit.workspace / "note").read_text() == "written"


@row("workdir")
def workdir(ambit):
    inner = ambit.directory(ambit.workspace / "inner")
    assert_prints(ambit.run(SHELL + WORKSPACE + "workdir $workspace/inner", "pwd"), f"{inner}\n")
    assert ambit.run(SHELL + WORKSPACE + "workdir $workspace/absent", "pwd").returncode == 125


@row("image", "--store", refused=NEEDS_MOUNTS, needs=["busybox"])
def image(ambit):
    stored = StoredImage(ambit, images.busybox())
    script = "cat /etc/os-release; test -e /usr/bin/perl || echo absent"
    result = ambit.sh(SHELL + stored.rule, script, options=stored.options)
    assert_prints(result, "ID=busybox\nabsent\n")
    with pytest.raises(Refused, match="ambit pull"):
        ambit.launch_in_vain(SHELL + stored.rule, ())


@row("draft", "draft size", refused=NEEDS_MOUNTS)
def draft(ambit):
    note = shared_file(ambit, ambit.workspace / "note")
    assert_outcomes(ambit, "param workspace default cwd\ndraft $workspace size 1MiB", {
        "write('note'); assert read('note') == b'written'": "ok",
        "write('large', bytes(2 << 20))": "ENOSPC",
    })
    assert list(ambit.workspace.iterdir()) == [note] and note.read_text() == "original"


@row("scratch", "scratch size", refused=NEEDS_MOUNTS)
def scratch(ambit):
    place = shared_file(ambit, ambit.outside / "place/note").parent
    assert_outcomes(ambit, f"scratch {place} size 1MiB", {
        f"read('{place}/note')": "ENOENT",
        f"write('{place}/made')": "ok",
        f"write('{place}/large', bytes(2 << 20))": "ENOSPC",
    })
    assert os.listdir(place) == ["note"]


@row("keep", "keep directory", "keep file", "keep size", "--state", refused=NEEDS_MOUNTS)
def keep(ambit):
    rules = "keep ~/a.json directory\nkeep ~/b file\nkeep ~/c size 1MiB"
    options = ["--state", ambit.outside / "state"]
    places = [f"'{ambit.home}/{name}'" for name in ("a.json/note", "b", "c/note")]
    assert_outcomes(ambit, rules, {
        **{f"write({place})": "ok" for place in places},
        f"write('{ambit.home}/c/large', bytes(2 << 20))": "ENOSPC",
    }, options=options)
    assert_outcomes(ambit, rules, {f"read({place})": "ok" for place in places}, options=options)
    assert_outcomes(ambit, rules, {f"read({place})": "ENOENT" for place in places})


@row("protect", refused=NEEDS_MOUNTS)
def protect(ambit, rules="protect $workspace/kept", options=()):
    kept = shared_file(ambit, ambit.workspace / "kept")
    assert_outcomes(ambit, WORKSPACE + rules, {
        "write('made')": "ok",
        "read('kept')": "ok",
        "write('kept')": "EROFS",
        "os.rename('made', 'kept')": "EBUSY",
    }, options=options)
    assert kept.read_text() == "original"


@row("protect best-effort", refused=NEEDS_MOUNTS)
def protect_by_wildcard(ambit):
    protect(ambit, "protect $workspace/kep* best-effort")


@row("checkout", refused=NEEDS_MOUNTS, needs=("git",))
def checkout(ambit):
    assert ambit.spawn("git", "init", "-q").finish().returncode == 0
    assert_outcomes(ambit, WORKSPACE + "checkout $workspace best-effort", {
        "write('.git/COMMIT_EDITMSG')": "ok",
        "write('.git/hooks/pre-commit')": "EROFS",
    })


@row("hide", refused=NEEDS_MOUNTS)
def hide(ambit):
    for name in ("deep/.env", "deep/other"):
        shared_file(ambit, ambit.workspace / name)
    result = ambit.sh(SHELL + WORKSPACE + "hide $workspace/**/.env", "cat deep/other deep/.env")
    assert (result.returncode, result.stdout) == (1, "original")


@row("device", refused=NOT_IN_GVISOR)
def device(ambit):
    granted, other = ambit.outside / "granted", ambit.outside / "other"
    for node in (granted, other):
        os.mknod(node, 0o20000, os.stat("/dev/zero").st_rdev)
        node.chmod(0o666)
    assert_outcomes(ambit, f"device {granted}", {
        f"assert open('{granted}', 'rb').read(1) == bytes(1)": "ok",
        f"open('{other}', 'rb')": unseen(ambit),
    })


def reach_sockets(ambit, rules, outcome):
    """Two of the host's sockets lie in one directory, and the policy grants one."""
    places = {ambit.directory(ambit.outside / "sockets") / "granted": "ok",
              ambit.outside / "sockets/other": outcome}
    with socket.socket(socket.AF_UNIX) as first, socket.socket(socket.AF_UNIX) as second:
        for server, place in zip((first, second), places):
            server.bind(str(place))
            server.listen()
            place.chmod(0o777)
        assert_outcomes(ambit, f"socket {ambit.outside}/sockets/granted\n{rules}", {
            f"import socket; socket.socket(socket.AF_UNIX).connect('{place}')": expected
            for place, expected in places.items()})


@row("socket", refused=NEEDS_MOUNTS | NOT_IN_GVISOR, needs=["landlock-6"])
def unix_socket(ambit):
    reach_sockets(ambit, "", "ENOENT")


@row("require socket-rules", refused=NEEDS_MOUNTS, needs=["landlock-9"])
def require_socket_rules(ambit):
    if GVISOR in ambit.modes:  # where no `socket` rule can make a permitted neighbour
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(str(ambit.workspace / "hosts"))
            server.listen()
            connect = "import socket; socket.socket(socket.AF_UNIX).connect('%s')"
            own = "import socket; s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen(); "
            return assert_outcomes(ambit, WORKSPACE + "require socket-rules", {
                own + connect % "own": "ok", connect % "hosts": "EPERM"})
    reach_sockets(ambit, f"require socket-rules\nread {ambit.outside}/sockets", "EACCES")


@row("param", "param default", "param under", "--set")
def parameter(ambit):
    usual, chosen = (shared_file(ambit, ambit.outside / name / "note") for name in "ab")
    rules = f"param data under {ambit.outside} default {usual.parent}\nread $data"
    reads = [f"read('{usual}')", f"read('{chosen}')"]
    assert_outcomes(ambit, rules, dict(zip(reads, ["ok", unseen(ambit)])))
    assert_outcomes(ambit, rules, dict(zip(reads, [unseen(ambit), "ok"])),
                    options=["--set", f"data={chosen.parent}"])
    with pytest.raises(Refused, match="under"):
        ambit.launch_in_vain(SHELL + rules, ["--set", f"data={ambit.workspace}"])


@row("use")
def use(ambit):
    note, other = (shared_file(ambit, ambit.outside / name) for name in ("note", "other"))
    module = ambit.policy(f"read {note}")
    assert_outcomes(ambit, f'use "{module.name}"',
                    {f"read('{note}')": "ok", f"read('{other}')": unseen(ambit)})


@row("expect", "expect allow")
def expect(ambit):
    note, other = (shared_file(ambit, ambit.outside / name) for name in ("note", "other"))
    assert_outcomes(ambit, f"read {note}\nexpect allow read {other}",
                    {f"read('{note}')": "ok", f"read('{other}')": unseen(ambit)})


# Commands


@row("run")
def run(ambit):
    allowed, other = (program(ambit, ambit.outside / name) for name in ("allowed", "other"))
    assert statuses(ambit, f"read {ambit.outside}\nrun {allowed}", allowed, other) == [0, 126]


@row("run any")
def run_any(ambit):
    visible, other = (program(ambit, ambit.outside / name / "tool") for name in "ab")
    assert_outcomes(ambit, f"run any\nread {visible.parent}",
                    {f"start('{visible}')": "ok", f"start('{other}')": unseen(ambit)})


@row("deny run", refused=NEEDS_MOUNTS)
def deny_run(ambit):
    allowed, denied = (program(ambit, ambit.outside / "bin" / name) for name in "ab")
    assert statuses(ambit, f"run {allowed.parent}\ndeny run {denied}", allowed, denied) == [0, 126]


@row("load")
def load(ambit):
    """In place nothing is `noexec`, as the manual says, so the neighbour must be unreadable."""
    library = next(Path("/usr/lib").glob("*/libz.so.1"))
    allowed, other = (program(ambit, ambit.outside / name / "libz.so", library) for name in "ab")
    rules = f"load {allowed.parent}\n" + f"read {other.parent}" * (IN_PLACE not in ambit.modes)
    code = "import ctypes, sys\nfor path in sys.argv[1:]: ctypes.CDLL(path); print(path)"
    result = ambit.python(PYTHON + rules, code, allowed, other)
    assert (result.returncode, result.stdout) == (1, f"{allowed}\n")


@row("path")
def path(ambit):
    program(ambit, ambit.outside / "first/tool", "/usr/bin/echo")
    program(ambit, ambit.outside / "other/tool", "/usr/bin/false")
    rules = f"path {ambit.outside}/first\nrun tool\nread {ambit.outside}/other"
    assert statuses(ambit, rules, "tool", ambit.outside / "other/tool") == [0, 126]


@row("guard deny", refused=NEEDS_WATCHER)
def guard_deny(ambit):
    assert statuses(ambit, "guard seq deny 2", "seq 1", "seq 2") == [0, 126]


@row("guard only", refused=NEEDS_WATCHER)
def guard_only(ambit):
    assert statuses(ambit, "guard seq only 1", "seq 1", "seq 2") == [0, 126]


@row("guard ask", refused=NEEDS_WATCHER)
def guard_ask(ambit):
    assert statuses(ambit, "guard seq ask 2", "seq 1", "seq 2") == [0, 126]


@row("guard rate", refused=NEEDS_WATCHER)
def guard_rate(ambit):
    assert statuses(ambit, "guard seq rate 1/h", "seq 1", "seq 1") == [0, 126]


@row("guard total", refused=NEEDS_WATCHER)
def guard_total(ambit):
    assert statuses(ambit, "guard seq total 1", "seq 1", "seq 1") == [0, 126]


# The network


@row("connect", "connect tcp", refused=NEEDS_NETWORK)
def connect(ambit, rules=""):
    server = ambit.network.serve("0.0.0.0", 7)
    box = Sandbox(ambit, f"connect {PUBLIC}:7 tcp\n{rules}")
    assert box.talk(PUBLIC, 7, b"x") == b"x"
    assert box.talk(OTHER, 7) == box.talk(PUBLIC, 8) == "EPERM"
    assert server.received() == [b"x"]


@row("connect localhost", refused=NEEDS_NETWORK)
def connect_localhost(ambit):
    granted, other = (ambit.network.serve("127.0.0.1", port) for port in (7, 8))
    box = Sandbox(ambit, "connect localhost:7")
    assert box.talk("127.0.0.1", 7, b"x") == b"x"
    assert box.talk("127.0.0.1", 8) in ("ECONNREFUSED", "EPERM")
    assert (granted.received(), other.peers) == ([b"x"], [])


@row("deny connect", refused=NEEDS_NETWORK)
def deny_connect(ambit):
    ambit.network.serve("0.0.0.0", 7)
    box = Sandbox(ambit, f"connect {PUBLIC}:7, 198.51.100.0/24:7\ndeny connect {OTHER}")
    assert (box.talk(PUBLIC, 7, b"x"), box.talk(OTHER, 7)) == (b"x", "EPERM")


@row("connect udp", refused=NEEDS_NETWORK | {DIRECT: None, "": "network direct"})
def connect_udp(ambit):
    mock = ambit.network.datagram_socket(PUBLIC, 7)
    mock.settimeout(PATIENCE)
    box = Sandbox(ambit, f"connect {PUBLIC}:7 udp")
    assert (box.datagrams(PUBLIC, 7, b"x"), box.datagrams(PUBLIC, 8, b"y")) == (None, "EPERM")
    assert mock.recv(9) == b"x"


@row("connect tls", refused=NEEDS_GATE)
def connect_tls(ambit):
    server, authority = ambit.network.https(), str(ambit.network.certificate)
    box = Sandbox(ambit, f"connect good.test:443 tls\nread {authority}")
    assert box.https("good.test", "good.test", authority) == b"hello"
    assert box.https("good.test", "evil.test", authority) == "ECONNRESET"
    assert server.hellos == ["good.test"]


@row("connect ech", refused=NEEDS_GATE)
def connect_ech(ambit):
    ambit.network.serve(PUBLIC, 443)
    box = Sandbox(ambit, "connect good.test ech\nconnect evil.test")
    found = [box.talk(host, 443, ech_hello(host.encode())) for host in SITES]
    assert found == [ech_hello(b"good.test"), "ECONNRESET"]


@row("connect http", refused=NEEDS_GATE)
def connect_http(ambit):
    ambit.network.serve(PUBLIC, 80, servers.website(ambit.network.site))
    box = Sandbox(ambit, "connect good.test:80 http")
    request = b"GET /page HTTP/1.1\r\nHost: %s\r\n\r\n"
    assert box.talk("good.test", 80, request % b"good.test").endswith(b"hello")
    assert box.talk("good.test", 80, request % b"evil.test") == "ECONNRESET"


@row("connect private", refused=NEEDS_GATE)
def connect_private(ambit):
    ambit.network.add_addresses("10.1.2.3")
    ambit.network.name("wiki.test", "10.1.2.3")
    for port in (7, 8):
        ambit.network.serve("10.1.2.3", port)
    box = Sandbox(ambit, "connect wiki.test:7 private\nconnect wiki.test:8")
    assert (box.talk("wiki.test", 7, b"x"), box.talk("wiki.test", 8, b"x")) == (b"x", "ECONNRESET")


def spend(ambit, budget):
    """The budget covers one connection that sends ten bytes."""
    ambit.network.serve(PUBLIC, 7)
    box = Sandbox(ambit, f"connect {PUBLIC}:7 {budget}")
    assert [box.upload(PUBLIC, 7, 10) for _ in range(2)] == [bytes(10), "ECONNRESET"]


@row("connect upload", refused=NEEDS_GATE)
def connect_upload(ambit):
    spend(ambit, "upload 15B")


@row("connect rate", refused=NEEDS_GATE)
def connect_rate(ambit):
    spend(ambit, "rate 1/h")


@row("connect total", refused=NEEDS_GATE)
def connect_total(ambit):
    spend(ambit, "total 1")


@row("request", "request total", "request rate", refused=NEEDS_GATE)
def request(ambit):
    start_tls(ambit.network, answers())
    box = Sandbox(ambit, "request GET https://good.test/a total 1\n"
                         "request GET https://good.test/b rate 1/h")
    sent = ("POST /a", "GET /c", "GET /a", "GET /a", "GET /b", "GET /b")
    assert [ask(box, start).status for start in sent] == [403, 403, 200, 429, 200, 429]


@row("secret", "secret for", refused=NEEDS_GATE)
def secret(ambit, **given):
    server = start_tls(ambit.network, answers())
    rules = "secret KEY for good.test\nrequest GET https://good.test/, https://evil.test/"
    box = Sandbox(ambit, rules, **(given or {"env": {"KEY": "made-up-value"}}))
    stand_in = box.variable("KEY")
    assert "made-up-value" not in stand_in
    for host in SITES:
        assert ask(box, "GET /", f"X-Key: {stand_in}", host=host).status == 200
    assert [b"made-up-value" in peer.data for peer in server.peers] == [True, False]


@row("listen", refused=NEEDS_NETWORK)
def listen(ambit):
    box = Sandbox(ambit, "listen 8000")
    assert box.listen("granted", "127.0.0.1", 8000) is None
    with socket.create_connection(("127.0.0.1", 8000), PATIENCE) as client:
        client.sendall(b"x")
        box.accept("peer", "granted")
        assert box.receive("peer", 1) == b"x"
    box.listen("other", "127.0.0.1", 8001)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", 8001), PATIENCE)


@row("--port", refused=NEEDS_GATE)
def port(ambit):
    box = Sandbox(ambit, "listen 8000-8001", options=["--port", "8001=9000"])
    assert box.listen("granted", "127.0.0.1", 8001) is None
    with socket.create_connection(("127.0.0.1", 9000), PATIENCE) as client:
        client.sendall(b"x")
        box.accept("peer", "granted")
        assert box.receive("peer", 1) == b"x"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", 8001), PATIENCE)


@row("network direct", refused=NOT_IN_GVISOR | NEEDS_EBPF)
def network_direct(ambit):
    result = ambit.run(SHELL + "network direct", "readlink", "/proc/self/ns/net")
    assert_prints(result, os.readlink("/proc/thread-self/ns/net") + "\n")
    connect(ambit, "network direct")


@row("network stand-ins", refused=NEEDS_GATE)
def stand_ins(ambit):
    ambit.network.serve(PUBLIC, 7)
    box = Sandbox(ambit, "network stand-ins 100.64.0.0/16\nconnect good.test:7")
    (address,) = box.lookup("good.test")
    assert address.startswith("100.64.")
    assert (box.talk(address, 7, b"x"), box.talk(address, 8)) == (b"x", "EPERM")


@row("require ebpf", refused=NEEDS_EBPF)
def require_ebpf(ambit):
    log = ambit.outside / "audit"
    rules = f"require ebpf\nconnect {PUBLIC}:7"
    assert statuses(ambit, rules, "true", options=["--audit", log]) == [0]
    assert "ebpf" in json.dumps(records(log, "start")[0]["layers"])
    connect(ambit, "require ebpf")


@row("isolation in-place", refused={DIRECT: "needs eBPF"} | NOT_IN_GVISOR)
def isolation(ambit):
    server = ambit.network.serve(PUBLIC, 7)
    other = shared_file(ambit, ambit.outside / "other")
    assert_outcomes(ambit, "isolation in-place\n" + WORKSPACE, {
        "write('made')": "ok",
        f"read('{other}')": "EACCES",
        f"import socket; socket.create_connection(('{PUBLIC}', 7))": "EPERM",
    })
    assert server.peers == []


@row("isolation gvisor", refused={IN_PLACE: "one isolation", DIRECT: "network direct"},
     needs=["runsc"])
def isolation_gvisor(ambit):
    result = ambit.sh(SHELL + "isolation gvisor", "uname -r; /usr/bin/perl -e1")
    assert result.returncode == 126 and result.stdout not in ("", os.uname().release + "\n")


@row("isolation vm", "--emulate", "--kernel", needs=["x86_64", "qemu-system-x86_64"],
     refused={IN_PLACE: "one isolation", DIRECT: "network direct"} | NOT_IN_GVISOR)
def isolation_vm(ambit):
    result = ambit.sh(SHELL + "isolation vm", "uname -r; /usr/bin/perl -e1",
                      options=guests.launch_options(ambit.machine))
    assert result.returncode == 126 and result.stdout not in ("", os.uname().release + "\n")


@row("isolation shared-network", refused={DIRECT: "needs eBPF"} | NOT_IN_GVISOR)
def shared_network(ambit):
    ambit.network.serve(PUBLIC, 7)
    box = Sandbox(ambit, "isolation in-place shared-network")
    assert (box.talk(PUBLIC, 7, b"x"), box.unix_listen("own", "\0name")) == (b"x", "EPERM")


# The environment, system calls and limits


@row("env")
def env(ambit):
    result = ambit.sh(SHELL + "env ONE", 'echo "$ONE,$TWO"', env={"ONE": "1", "TWO": "2"})
    assert_prints(result, "1,\n")


@row("setenv")
def setenv(ambit):
    result = ambit.sh(SHELL + 'setenv ONE "set"', 'echo "$ONE,$TWO"', env={"ONE": "1", "TWO": "2"})
    assert_prints(result, "set,\n")


@row("syscall")
def syscall(ambit):
    assert_outcomes(ambit, "syscall memfd_create",
                    {"os.memfd_create('name')": "ok", "call('unshare', 0)": "EPERM"})


@row("deny syscall")
def deny_syscall(ambit):
    assert_outcomes(ambit, "deny syscall getpriority",
                    {"os.getpriority(os.PRIO_PROCESS, 0)": "EPERM", "os.times()": "ok"})


def limit_rows(kind, refused=NEEDS_CGROUP):
    """A row for the limit in a delegated cgroup, and one for `best-effort` with none delegated."""

    def add(check):
        def strict(ambit):
            ambit.delegate()
            check(ambit, "")

        row(f"limit {kind}", refused=refused)(strict)
        row(f"limit {kind} best-effort")(lambda ambit: check(ambit, "best-effort"))
        return check

    return add


@limit_rows("memory")
def limit_memory(ambit, option):
    hog = MEMORY_HOG + "import time; time.sleep(30)"
    result = ambit.python(PYTHON + f"limit memory 48MiB {option}", hog, 96)
    assert_ends(result, 137, "limit memory")
    assert result.stdout.startswith("8\n")


@limit_rows("cpu")
def limit_cpu(ambit, option):
    process = ambit.start(SHELL + f"limit cpu 1 {option}", "sh", "-c", "nproc; read -r go")
    cores = int(process.read_line())
    names = ("cpu.max", "cpu.cfs_quota_us")
    quotas = [file.read_text().split()[0] for child in ambit.cgroup.children() for name in names
              if (file := child / name).exists()]
    assert "100000" in quotas or (option and cores == 1)


@limit_rows("cpu-time")
def limit_cpu_time(ambit, option):
    """gVisor's own start counts too."""
    most = "2s" if GVISOR in ambit.modes else "100ms"
    result = ambit.sh(SHELL + f"limit cpu-time {most} {option}", "echo up" + MANY_SHORT_CHILDREN)
    assert_ends(result, 137, "limit cpu-time")
    assert result.stdout == "up\n"


@limit_rows("processes")
def limit_processes(ambit, option):
    """Where the count is only sampled, the run ends instead."""
    script = "sleep 30 & echo one; for n in $(seq 30); do sleep 30 & done; sleep 30; echo all"
    result = ambit.sh(SHELL + f"limit processes 12 {option}", script)
    assert result.stdout == "one\n"
    assert "fork" in result.stderr or result.returncode == 137
    assert "limit processes" in result.stderr


@limit_rows("disk-io", NEEDS_CGROUP | ({} if PURE_V2 else {"": "buffered"}))
def limit_disk_io(ambit, option):
    rules = SHELL + f"run ionice\nlimit disk-io 20MiB/s {option}"
    priority = ambit.start(rules, "sh", "-c", "ionice || echo; read -r go").read_line()
    if GVISOR in ambit.modes:  # which has no priorities, so runsc has the workload's
        (runsc,) = (str(pid) for pid in ambit.cgroup.processes()
                    if Path(f"/proc/{pid}/comm").read_text() == "runsc\n")
        priority = subprocess.check_output(["ionice", "-p", runsc], text=True).strip()
    rates = list(throttles(ambit).values())
    assert [RATE, RATE] in rates or (option and priority in ("idle", "best-effort: prio 7"))


def open_network(ambit):
    """In place, the only way to the network is `shared-network`."""
    in_place = IN_PLACE in ambit.modes
    return "isolation in-place shared-network\n" if in_place else f"connect {PUBLIC}:7\n"


@row("limit bandwidth", refused=NEEDS_GATE)
def limit_bandwidth(ambit, option=""):
    """A byte passes, but what takes 100 seconds at this rate is still on its way."""
    server = ambit.network.serve(PUBLIC, 7)
    box = Sandbox(ambit, open_network(ambit) + f"limit bandwidth 1KiB/s {option}")
    assert box.upload(PUBLIC, 7, 1) == bytes(1)
    box.begin("upload", PUBLIC, 7, 100 << 10)
    with pytest.raises(subprocess.TimeoutExpired):
        box.process.wait(0.3)
    assert sum(len(peer.data) for peer in server.peers) < 100 << 10


@row("limit bandwidth best-effort", refused={DIRECT: "network direct"})
def limit_bandwidth_at_best(ambit):
    """In place there is no weaker mechanism to fall back on, and the launch must say so."""
    if IN_PLACE not in ambit.modes:
        return limit_bandwidth(ambit, "best-effort")
    rules = SHELL + open_network(ambit) + "limit bandwidth 1KiB/s best-effort"
    assert_ends(ambit.run(rules, "true"), 0, "limit bandwidth", "nothing holds")


@row("limit time")
def limit_time(ambit):
    assert_prints(ambit.sh(SHELL + "limit time 10min", "echo ran"), "ran\n")
    if HELD in ambit.modes:
        assert_ends(ambit.hold(SHELL + "limit time 100ms", ()).process.finish(), 124, "limit time")
    else:
        assert_ends(ambit.run(SHELL + "limit time 100ms", "sleep", "50"), 124, "limit time")


@row("limit time grace")
def limit_grace(ambit):
    result = ambit.sh(SHELL + "limit time 50s grace 48s", "trap 'echo saved; exit' TERM; sleep 60")
    assert result.stdout == "saved\n"


@row("limit memory kill-largest", refused=NEEDS_CGROUP | NOT_IN_GVISOR)
def limit_kill_largest(ambit, weaker=""):
    if not weaker:
        ambit.delegate()
    rules = PYTHON + "run sh\nlimit memory 64MiB kill-largest" + weaker
    hog = MEMORY_HOG + "import time; time.sleep(30 * (total > 64))"
    script = 'for size in 256 16; do python3 -c "$1" $size > /dev/null; echo $?; done'
    result = ambit.sh(rules, script, hog)
    assert result.stdout == "137\n0\n"
    assert_ends(result, 0, "largest process was killed")


@row("limit memory kill-largest best-effort", refused=NOT_IN_GVISOR)
def limit_kill_largest_without_a_cgroup(ambit):
    limit_kill_largest(ambit, " best-effort")


@row("limit output")
def limit_output(ambit):
    result = ambit.sh(SHELL + "limit output 1KiB", "printf %02000d 0; sleep 30")
    assert result.stdout == "0" * 1024
    assert_ends(result, 137, "limit output")


@row("limit open-files")
def limit_open_files(ambit):
    assert_outcomes(ambit, "limit open-files 32",
                    {"os.dup2(0, 31)": "ok",
                     "os.dup2(0, 32)": "EMFILE" if GVISOR in ambit.modes else "EBADF"})


@row("limit file-size")
def limit_file_size(ambit):
    assert_outcomes(ambit, WORKSPACE + "limit file-size 1MiB", {
        "write('fits', bytes(1 << 20))": "ok",
        "write('too-large', bytes(2 << 20))": "EFBIG",
    })


# Options


def records(log, event):
    return [entry for entry in map(json.loads, log.read_text().splitlines())
            if entry["event"] == event]


@row("--user", refused={"rootless": "only root"})
def user(ambit):
    result = ambit.run(SHELL, "id", "-u", options=["--user", OTHER_USER])
    assert_prints(result, f"{OTHER_USER_ID}\n")
    with pytest.raises(Refused, match="never runs as root"):
        ambit.launch_in_vain(SHELL, ["--user", "root"])


@row("--cgroup", refused={IN_PLACE: "isolation in-place"}, needs=["cgroup-v2"])
def cgroup(ambit):
    ambit.delegate()
    ambit.cgroup.delegated = False  # or the launcher would add a --cgroup of its own
    inner = {top: top / "chosen" for top in ambit.cgroup.directories}
    for directory in inner.values():
        directory.mkdir()
        for entry in (directory, *directory.iterdir()):
            os.chown(entry, ambit.account.id, ambit.account.id)
    place = inner[ambit.cgroup.by_controller["unified"]]
    process = ambit.start(SHELL, "sh", "-c", "echo up; read -r go", options=["--cgroup", place])
    assert process.read_line() == "up"
    members = [pid for procs in place.glob("ambit-*/**/cgroup.procs")
               for pid in procs.read_text().split()]
    name = "runsc\n" if GVISOR in ambit.modes else "sh\n"
    assert name in [Path(f"/proc/{pid}/comm").read_text() for pid in members]


@row("--proxy", refused={IN_PLACE: "isolation in-place", DIRECT: "network direct"})
def proxy(ambit):
    server = ambit.network.serve(PUBLIC, 7)

    def tunnel(peer):
        peer.read_until(b"\r\n\r\n")
        peer.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\nproxied")

    mock = ambit.network.serve(OTHER, 3128, tunnel)
    box = Sandbox(ambit, open_network(ambit), options=["--proxy", f"http://{OTHER}:3128"])
    assert (box.talk(PUBLIC, 7), box.talk(OTHER, 3128)) == (b"proxied", "EPERM")
    assert mock.received()[0].startswith(f"CONNECT {PUBLIC}:7 ".encode()) and server.peers == []


@row("--secret", refused=NEEDS_GATE)
def secret_from_file(ambit):
    key = ambit.file(ambit.outside / "key", "made-up-value\n", 0o600)
    secret(ambit, options=["--secret", f"KEY={key}"])


@row("--approver", refused=NEEDS_WATCHER)
def approver(ambit):
    script = ambit.file(ambit.outside / "approver", "#!/bin/sh\ngrep -q '\"-w\"'\n", 0o755)
    found = statuses(ambit, "guard seq ask 2", "seq -w 2", "seq 2", options=["--approver", script])
    assert found == [0, 126]


def approver_of(ambit, word):
    script = f"#!/bin/sh\ngrep -q '{word}'\n"
    return ["--approver", ambit.file(ambit.outside / "approver", script, 0o755)]


@row("run ask", refused=NEEDS_WATCHER)
def run_ask(ambit, rule="run perl ask"):
    options = approver_of(ambit, "wanted")
    assert statuses(ambit, rule, "perl -e wanted", "perl -e other", options=options) == [0, 126]


@row("run any ask", refused=NEEDS_WATCHER)
def run_any_ask(ambit):
    run_ask(ambit, "run any ask")


@row("connect ask", refused=NEEDS_GATE)
def connect_ask(ambit):
    server = ambit.network.serve("0.0.0.0", 7)
    options = approver_of(ambit, f'"address":"{PUBLIC}"')
    box = Sandbox(ambit, f"connect {PUBLIC}:7, {OTHER}:7 ask", options=options)
    assert (box.talk(PUBLIC, 7, b"x"), box.talk(OTHER, 7, b"y")) == (b"x", "ECONNRESET")
    assert server.received() == [b"x"]


@row("connect *", refused=NEEDS_GATE)
def connect_any(ambit):
    ambit.network.serve(PUBLIC, 7)
    box = Sandbox(ambit, "connect *:7")
    assert (box.talk("good.test", 7, b"x"), box.talk(PUBLIC, 7)) == (b"x", "EPERM")


@row("request ask", refused=NEEDS_GATE)
def request_ask(ambit):
    start_tls(ambit.network, answers())
    options = approver_of(ambit, "wanted")
    box = Sandbox(ambit, "request GET https://good.test/* ask", options=options)
    assert [ask(box, f"GET /{path}").status for path in ("wanted", "other")] == [200, 403]


@row("--ask-timeout", refused=NEEDS_WATCHER)
def ask_timeout(ambit):
    found = statuses(ambit, "run perl ask", "seq 2", "perl -e 1", options=["--ask-timeout", "1"])
    assert found == [0, 126]


@row("--name")
def name_option(ambit):
    process = ambit.start(SHELL, "sh", "-c", "echo up; cat", options=["--name", "job"])
    assert process.read_line() == "up"
    assert ambit.spawn(ambit.programs / "ambit", "stop", "other").finish().returncode == 2
    assert ambit.spawn(ambit.programs / "ambit", "stop", "job").finish().returncode == 0
    assert process.finish().returncode != 0


@row("--protect", refused={IN_PLACE: "in-place"})
def protect_option(ambit):
    protect(ambit, "", ["--protect", ambit.workspace / "kept"])


@row("--changes", refused=NEEDS_MOUNTS)
def changes(ambit):
    kept = ambit.outside / "changes"
    rules = SHELL + "param workspace default cwd\ndraft $workspace"
    assert_prints(ambit.sh(rules, "echo new > made", options=["--changes", kept]), "")
    assert os.listdir(ambit.workspace) == []
    assert ambit.spawn(ambit.programs / "ambit", "apply", kept).finish().returncode == 0
    assert (ambit.workspace / "made").read_text() == "new\n"


@row("--trust", needs=["ssh-keygen"])
def trust(ambit):
    key = Key(ambit, "release")
    options = ["--trust", ambit.file(ambit.outside / "signers", f"ci@example.com {key.public}\n")]
    key.sign(ambit.compile(SHELL))
    assert_prints(ambit.sh(SHELL, "echo ran", options=options), "ran\n")
    with pytest.raises(Refused, match="sign"):
        ambit.launch_in_vain(SHELL + WORKSPACE, options)


@row("--revoked")
def revoked(ambit):
    listed = ambit.compile(SHELL + WORKSPACE + "\nrun echo").read_bytes()[8:40].hex()
    options = ["--revoked", ambit.file(ambit.outside / "list", listed)]
    assert_prints(ambit.sh(SHELL, "echo ran", options=options), "ran\n")
    with pytest.raises(Refused, match="is revoked"):
        ambit.launch_in_vain(SHELL + WORKSPACE, options)


@row("--audit")
def audit(ambit):
    log = ambit.outside / "audit"
    assert statuses(ambit, "", "seq 1", "/usr/bin/perl -e1", options=["--audit", log]) == [0, 126]
    verdicts = {Path(entry["file"]).name: entry["verdict"] for entry in records(log, "run")}
    assert (verdicts["seq"], verdicts["perl"]) == ("allow", "deny")


@row("--label")
def label(ambit):
    log = ambit.outside / "audit"
    assert_prints(ambit.sh(SHELL, "true", options=["--audit", log, "--label", "team=a"]), "")
    assert [entry["labels"] for entry in records(log, "start")] == [{"team": "a"}]


@row("--audit in a writable tree", refused={IN_PLACE: "in-place"})
def audit_within_reach(ambit):
    options = ["--audit", ambit.workspace / "audit"]
    script = "(echo forged >> audit) 2> /dev/null || echo kept > made"
    assert_prints(ambit.sh(SHELL + WORKSPACE, script, options=options), "")
    assert (ambit.workspace / "made").exists() and "\nforged" not in options[1].read_text()


@row("--trace")
def trace(ambit):
    note, other = (shared_file(ambit, ambit.outside / name) for name in ("note", "other"))
    result = ambit.run(SHELL + f"read {note}", "cat", note, other, options=["--trace"])
    assert result.stdout == "original"
    assert_ends(result, 1, f"`read {other}`")


@row("--quiet")
def quiet(ambit):
    said = [ambit.sh(SHELL, "/usr/bin/perl -e1", options=options) for options in (["--quiet"], [])]
    assert [(each.returncode, "`run perl`" in each.stderr) for each in said] == [
        (126, False), (126, True)]


@row("--probe", refused={HELD: "--hold takes no command"} | NOT_IN_GVISOR)
def probe(ambit):
    """The statuses are those of enforcer/services/init/probe/probe.h."""
    found = [ambit.run(SHELL, "run", f"/usr/bin/{name}", options=["--probe"]).returncode
             for name in ("true", "perl")]
    assert found == [128 + signal.SIGSEGV, errno.EACCES]


@row("--hold", "--join")
def hold(ambit):
    holder = ambit.hold(SHELL + WORKSPACE, ()).ready()
    assert_prints(holder.sh("echo kept > note"), "")
    assert_prints(holder.run("cat", "note"), "kept\n")
    assert holder.run("/usr/bin/perl", "-e1").returncode == 126
    assert holder.end(signal.SIGTERM).returncode == 0


@pytest.fixture(params=MODES, ids="-".join)
def ambit(request, machine, programs):
    one = ModeLauncher(request.param, machine, programs)
    yield one
    one.close()


@pytest.mark.parametrize("name", ROWS)
def test_it_is_enforced_or_refused(ambit, name):
    """The first entry of `refused` that names one of the modes decides, and "" names them all."""
    _, check, refused, needs = ROWS[name]
    need(*needs)
    cause = next((words for mode, words in refused.items() if mode in (*ambit.modes, "")), None)
    if cause is None:
        check(ambit)
    else:
        ambit.expects_refusal = True
        with pytest.raises(Refused, match=re.escape(cause)):
            check(ambit)


@pytest.mark.parametrize("ambit", [("sudo", GVISOR)], indirect=True, ids="-".join)
@pytest.mark.parametrize("name", [name for name, (_, _, refused, _) in ROWS.items()
                                  if name in QUICK_IN_GVISOR or GVISOR in refused])
def test_a_sample_is_enforced_or_refused_in_gvisor(ambit, name):
    test_it_is_enforced_or_refused(ambit, name)


def found_in(source, pattern):
    found = set(re.findall(pattern, (REPOSITORY / source).read_text(), re.MULTILINE))
    assert found, f"{source} no longer lists what this test looks for"
    return found


def enforcer_options():
    options = found_in("enforcer/lib/base/options.c", r'\{"(--[a-z-]+)"')
    return options - {"--help", "--version"}


@pytest.mark.parametrize("ambit", [("rootless",)], indirect=True, ids="-".join)
def test_a_joiner_refuses_every_option_that_is_the_holders(ambit):
    holder = ambit.hold(SHELL, ()).ready()
    assert_prints(holder.run("echo", "ran", options=["--quiet"]), "ran\n")
    takes_value = found_in("enforcer/services/explain/help.c", r'"  (--[a-z-]+) [A-Z]')
    for option in sorted(enforcer_options() - {"--quiet", "--join"}):
        result = holder.run("echo", "ran", options=[option, *["a=b"] * (option in takes_value)])
        assert (option, result.returncode, result.stdout) == (option, 125, "")


def test_every_keyword_and_option_has_a_row():
    names = [name for all_names, *_ in ROWS.values() for name in all_names]
    keywords = found_in("grammar/lexer.l", r"^([a-z-]+) +(?:RULE|KEYWORD)\(")
    denials = found_in("grammar/parser.y", r"\| DENY ([A-Z]+) ")
    limits = found_in("compiler/front/values/quantity.c", r'\[LIMIT_\w+\] = \{"([a-z-]+)"')
    settings = found_in("compiler/front/resolve/resolve_process.c",
                        r'\{SYNTAX_(\w+), SETTING_\w+, "([a-z-]+)"')
    terms = found_in("compiler/front/resolve/resolve_network.c",
                     r'token_is\(item->word, "([a-z-]+)"\)')
    wanted = {*keywords, *terms, *enforcer_options(),
              *(f"deny {rule.lower()}" for rule in denials), *(f"limit {kind}" for kind in limits),
              *(f"{rule.lower()} {word}" for rule, word in settings)}
    # The version line and a rule's reason decide nothing.
    wanted -= {"ambit", "because"}
    # Only libambit gives this one, and tests/e2e/libambit puts it against the modes.
    wanted -= {"--owner"}
    missing = {each for each in wanted if not any(f" {each} " in f" {name} " for name in names)}
    assert not missing, "add a row to this file for each of these"
