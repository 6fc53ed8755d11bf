"""Docker's real client reads the line. A stand-in for the engine records what it is asked for."""

import http.server
import json
import socketserver
import threading

import pytest

from harness import SYSTEM_PATH

from ..support import AWKWARD, BASE, IMAGE
from . import PEERS


class Recorder(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Api-Version", "1.47")
        self.send_header("Ostype", "linux")
        self.end_headers()

    do_GET = do_HEAD

    def do_POST(self):
        self.server.asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_error(500)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def create(ambit):
    """Runs a line, and returns the container that the client asked for."""
    path = ambit.outside / "engine"
    with socketserver.UnixStreamServer(str(path), Recorder) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def run(made, **env):
            env |= {"PATH": f"{PEERS}/docker/bin:{SYSTEM_PATH}", "DOCKER_HOST": f"unix://{path}"}
            result = ambit.spawn("sh", "-c", made.text, env=env).finish()
            assert server.asked, result.stderr
            return server.asked.pop()

        yield run
        server.shutdown()


def test_the_container_that_the_line_asks_for(ambit, export, create):
    export.file(".git/config")
    export.file(".env")
    rules = BASE + """
protect $workspace/.git
hide $workspace/.env
scratch /tmp size 1MiB
device /dev/zero
env TOKEN
limit memory 1GiB
limit cpu 1.5
limit processes 9
limit open-files 64
limit file-size 1MiB
"""
    made = export("docker", rules, "ls", "-l")
    asked = create(made, TOKEN="given later", OTHER="no")
    host = asked["HostConfig"]
    wanted = {"ReadonlyRootfs": True, "Privileged": False, "CapDrop": ["ALL"], "CapAdd": None,
              "NetworkMode": "none", "IpcMode": "none", "CgroupnsMode": "private",
              "Memory": 1 << 30, "MemorySwap": 1 << 30, "NanoCpus": 1_500_000_000, "PidsLimit": 9,
              "Devices": [{"PathOnHost": "/dev/zero", "PathInContainer": "/dev/zero",
                           "CgroupPermissions": "rw"}]}
    assert {key: host[key] for key in wanted} == wanted
    assert {limit["Name"]: limit["Hard"] for limit in host["Ulimits"]} == {
        "core": 0, "nofile": 64, "fsize": 1 << 20}
    assert host["SecurityOpt"][0] == "no-new-privileges"
    assert json.loads(host["SecurityOpt"][1].removeprefix("seccomp=")) == made.json("seccomp.json")
    assert host["Tmpfs"]["/tmp"].startswith("rw,noexec,size=1048576,")
    work = str(ambit.workspace)
    assert [(m["Source"], m["Target"], m.get("ReadOnly", False)) for m in host["Mounts"]] == [
        (work, work, False), (f"{made.directory}/masks/file", f"{work}/.env", True),
        (f"{work}/.git", f"{work}/.git", True)]
    assert (asked["Image"], asked["Entrypoint"], asked["Cmd"]) == (IMAGE, ["ls"], ["-l"])
    assert asked["User"] == f"{export.workload}:{export.workload}"
    assert "TOKEN=given later" in asked["Env"] and "OTHER=no" not in asked["Env"]


def test_text_reaches_the_engine_as_it_was(ambit, export, create):
    place = export.give(ambit.directory(ambit.outside / "a,source=/,\"c\" 'd' $(e):\x1b"))
    made = export("docker", BASE, "echo", *AWKWARD, cwd=place, directory=ambit.outside / "o,u=t'")
    asked = create(made)
    assert asked["Cmd"] == AWKWARD and asked["WorkingDir"] == str(place)
    assert asked["HostConfig"]["Mounts"] == [
        {"Type": "bind", "Source": str(place), "Target": str(place)}]


def test_a_network_and_a_port(export, create):
    host = create(export("docker", BASE + "listen 8000", options=["--network", "agents"]))
    assert host["HostConfig"]["NetworkMode"] == "agents"
    assert host["HostConfig"]["PortBindings"] == {
        "8000/tcp": [{"HostIp": "127.0.0.1", "HostPort": "8000"}]}
