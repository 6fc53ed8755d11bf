"""The package as its users get it: from a wheel outside the checkout, and behind an MCP server."""

import json
import shutil
import subprocess
import sys

import pytest

from harness import REPOSITORY, SYSTEM_PATH
from harness.checks import assert_prints
from harness.machine import public_directory

from ..library.support import copy_tree

pytestmark = pytest.mark.modes("root", "rootless")

PROGRAM = """
import ambit
from ambit import Pool, Sandbox

with Sandbox("job.ambit", params={"workspace": "/srv/job"}) as box:   # a policy or a bundle
    box.files.write("/tmp/in.csv", b"1,2\\n")
    box.run_code("x = 6")
    assert box.run_code("print(x * 7)").stdout == "42\\n"
    done = box.run(["sleep", "9"], timeout=1)
    data = box.files.read("/tmp/in.csv")

with Pool("job.ambc", size=4) as pool, pool.sandbox() as box:
    assert box.run(["true"]).ok

print(done.timed_out, data, ambit.__file__)
"""


@pytest.fixture(scope="session")
def installed():
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", "--no-cache-dir"]
    with public_directory() as top:
        source = shutil.copytree(REPOSITORY / "sdk/python", top / "source")
        subprocess.run([*pip, "wheel", "--no-index", "--no-build-isolation", "-w", top, source],
                       check=True)
        shutil.rmtree(source)
        (wheel,) = top.glob("*.whl")
        subprocess.run([*pip, "install", "--no-index", "--no-compile", "--target", top / "site",
                        wheel], check=True, umask=0o022)
        yield top / "site"


def test_a_program_on_the_wheel(ambit, installed):
    ambit.file(ambit.workspace / "job.ambit", "ambit 1\nuse std/base, std/shell, std/python\n"
               "param workspace default cwd\nwrite $workspace\n")
    variables = {"PATH": f"{ambit.programs}:{SYSTEM_PATH}", "PYTHONPATH": installed}
    ambit.spawn("ambit", "compile", "job.ambit", "-o", "job.ambc", env=variables).finish()
    result = ambit.spawn("python3", "-X", "dev", "-c",
                         PROGRAM.replace("/srv/job", str(ambit.outside)), env=variables).finish()
    assert_prints(result, f"True b'1,2\\n' {installed}/ambit/__init__.py\n")
    assert (installed / "ambit/py.typed").exists()
    version = ambit.spawn(ambit.programs / "ambit", "--version").finish().stdout.split()[1]
    assert (installed / f"ambit-{version}.dist-info").exists()


@pytest.mark.modes("rootless")
@pytest.mark.usefixtures("delegated")
def test_the_mcp_run_tool(ambit):
    copy_tree(ambit, REPOSITORY / "sdk/python", ambit.outside / "sdk/python")
    folder = copy_tree(ambit, REPOSITORY / "examples/mcp-run-tool", ambit.outside / "examples/mcp")
    with open(folder / "run-tool.ambit", "a") as policy:
        print("limit output 64KiB", file=policy)
    entry = json.loads((folder / "mcp.json").read_text())["mcpServers"]["sandbox"]
    words = [word.replace("${here}", str(folder)) for word in entry["args"]]
    server = ambit.spawn(entry["command"], *words, *ambit.cgroup.run_options(),
                         env={"PATH": f"{ambit.programs}:{SYSTEM_PATH}"})

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    def ask(method, **params):
        send(id=1, method=method, params=params)
        reply = json.loads(server.read_line())
        assert reply["id"] == 1
        return reply.get("result") or reply["error"]

    def run(code, **arguments):
        result = ask("tools/call", name="run", arguments={"code": code, **arguments})
        return json.loads(result["content"][0]["text"]) | {"notes": result["content"][1:]}

    assert ask("initialize", protocolVersion="2024-11-05")["protocolVersion"] == "2024-11-05"
    send(method="notifications/initialized")
    assert [tool["name"] for tool in ask("tools/list")["tools"]] == ["run"]
    send(id="slow", method="tools/call", params={"name": "run", "arguments": {"code": "sleep 600"}})
    assert run("echo 6 > /tmp/x")["outcome"] == "ok"
    send(method="notifications/cancelled", params={"requestId": "slow"})
    assert run("int(open('/tmp/x').read()) * 7", language="python")["value"] == "42"
    assert "`run curl`" in run("curl example.com")["sandbox"][0]
    assert ask("tools/call", name="run", arguments={"code": 5})["isError"]
    assert ask("resources/list")["code"] == -32601
    assert run("yes")["outcome"] == "limit"
    again = run("cat /tmp/x")
    assert (again["outcome"], len(again["notes"])) == ("failed", 1)
    result = server.finish()
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert not ambit.cgroup.processes()
