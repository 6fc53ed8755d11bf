"""The ready policies, and the policy that introduces the language, hold on the real kernel."""

import ssl

import pytest

from harness import REPOSITORY
from harness.checks import assert_ends, assert_outcomes, assert_prints
from harness.namespaces import bind

from ..network.support import servers
from ..network.support.network import PUBLIC, Network, tool

pytestmark = [pytest.mark.modes("root", "rootless"), pytest.mark.usefixtures("delegated")]

GIB = 1 << 30
HOSTS = ["api.example.com", "packages.example.com", "files.example.com", "eu.cdn.example.com",
         "cdn.example.com", "paste.example.org"]

OPENING = """
use std/base, std/shell, std/git, std/python

param workspace default cwd

write   $workspace
protect $workspace/.git        because "hooks and config run on the host"
hide    $workspace/**/.env
scratch /tmp size 100MiB

run   pytest, black, pylint
guard rm deny -rf

connect packages.example.com:443, *.cdn.example.com:443
connect api.example.com:443 upload 50MiB

limit memory 4GiB
limit cpu 2
limit processes 100
limit time 10min

expect allow run pytest -q
expect deny  read ~/.ssh/id_ed25519
expect deny  connect paste.example.org:443
"""

FETCH = """
import sys, urllib.request
for host in sys.argv[1:]:
    try:
        if urllib.request.urlopen(f"https://{host}/page").read() == b"hello":
            print(host)
    except OSError:
        pass
"""


def ready(name):
    return (REPOSITORY / f"policies/{name}.ambit").read_text().removeprefix("ambit 1\n")


def parameters(**paths):
    return [word for name, path in paths.items() for word in ("--set", f"{name}={path}")]


def size_is(path, size):
    """A statement for assert_outcomes. A file system keeps some of its room for itself."""
    room = f"os.statvfs('{path}').f_blocks * os.statvfs('{path}').f_frsize"
    return f"assert {size} * 0.9 <= {room} <= {size}, {room}"


@pytest.fixture
def websites(machine):
    """All HOSTS on one HTTPS server in the test's namespace, which the system trusts."""
    network = Network(machine.directory / "network")
    key = network.directory / "key.pem"
    names = ",".join(f"DNS:{host}" for host in HOSTS)
    tool("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
         "-addext", f"subjectAltName={names}", "-keyout", key, "-out", network.certificate,
         capture_output=True)
    bind(network.certificate, "/etc/ssl/certs/ca-certificates.crt")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(network.certificate, key)
    for host in HOSTS:
        network.name(host, PUBLIC)
    with network.resources:
        yield network.serve(PUBLIC, 443, servers.website(network.site, context))


@pytest.mark.needs("ip", "openssl", "git", "node", "cc", "pytest", "black", "pylint")
@pytest.mark.parametrize("name, names, reached", [
    ("code-runner", [], []),
    ("data-job", ["job", "inputs", "output"], []),
    ("coding-agent", [], ["api.example.com", "packages.example.com"]),
    ("grader", ["workspace"], ["packages.example.com", "files.example.com"]),
    ("opening", [], ["api.example.com", "packages.example.com", "eu.cdn.example.com"]),
])
def test_only_the_listed_hosts_are_reached(ambit, websites, name, names, reached):
    assert ambit.spawn("git", "init", "-q").finish().returncode == 0
    rules = OPENING if name == "opening" else ready(name)
    options = parameters(**{each: ambit.directory(ambit.outside / each) for each in names})
    result = ambit.python(rules, FETCH, *HOSTS, options=options)
    assert (result.returncode, result.stdout.split()) == (0, reached)
    assert len(websites.peers) == len(reached)


def test_the_code_runner_cuts_off_a_flood_of_output(ambit):
    result = ambit.run(ready("code-runner"), "head", "-c", "2M", "/dev/zero")
    assert len(result.stdout) == 1 << 20
    assert result.returncode != 0 and "limit output" in result.stderr


@pytest.mark.needs("cc")
def test_the_grader_has_one_capped_workspace(ambit):
    other = ambit.file(ambit.outside / "other-submission")
    assert_outcomes(ambit, ready("grader"), {
        "write('built')": "ok",
        size_is(ambit.workspace, 10 * GIB): "ok",
        f"read('{other}')": "ENOENT",
    }, options=parameters(workspace=ambit.workspace))
    assert list(ambit.workspace.iterdir()) == []


def test_the_data_job_writes_only_its_capped_output(ambit):
    job = ambit.file(ambit.outside / "job.py")
    table = ambit.file(ambit.outside / "inputs/table.csv", "1\n")
    output = ambit.directory(ambit.outside / "output")
    assert_outcomes(ambit, ready("data-job"), {
        f"write('{output}/copy', read('{table}'))": "ok",
        size_is(output, GIB): "ok",
        f"write('{table}')": "EROFS",
        f"write('{job}')": "EROFS",
        "start('/bin/sh')": "EACCES",
    }, options=parameters(job=job, inputs=table.parent, output=output))


@pytest.mark.needs("git", "pytest", "black", "pylint")
def test_the_opening_policy_meets_its_expectations_and_runs_its_tools(ambit):
    assert ambit.spawn("git", "init", "-q").finish().returncode == 0
    expectations = ambit.spawn(ambit.programs / "ambit", "test", ambit.policy(OPENING)).finish()
    assert (expectations.returncode, "3 passed" in expectations.stdout) == (0, True)
    test = ambit.file(ambit.workspace / "test_sum.py", "def test_sum( ):\n  assert sum([1,1])==2\n")
    result = ambit.sh(OPENING, """
        black -q test_sum.py && pylint --errors-only test_sum.py && pytest -q && git status --short
    """)
    assert result.returncode == 0
    assert "1 passed" in result.stdout and "?? test_sum.py" in result.stdout
    assert test.read_text() == "def test_sum():\n    assert sum([1, 1]) == 2\n"


@pytest.mark.needs("git", "pytest", "black", "pylint", "curl")
def test_the_opening_policy_holds(ambit):
    assert ambit.spawn("git", "init", "-q").finish().returncode == 0
    private = ambit.file(ambit.home / ".ssh/id_ed25519", "not a key")
    ambit.file(ambit.workspace / "service/.env", "TOKEN=none")
    ambit.file(ambit.workspace / "service/settings")
    assert_outcomes(ambit, OPENING, {
        "write('service/settings'); read('.git/config')": "ok",
        "write('.git/hooks/pre-commit')": "EROFS",
        "os.rename('.git', 'moved')": "EBUSY",
        "read('service/.env')": "EACCES",
        f"read('{private}')": "ENOENT",
        size_is("/tmp", 100 << 20): "ok",
        "start('/usr/bin/curl', '--version')": "EACCES",
    })
    assert_ends(ambit.run(OPENING, "rm", "-fr", "service"), 126, "guard rm deny -rf")
    assert_prints(ambit.run(OPENING, "rm", "service/settings"), "")
    threads = """
        import threading
        for count in range(200):
            print(count, flush=True)
            threading.Thread(target=threading.Event().wait, daemon=True).start()
    """
    result = ambit.python(OPENING, threads)
    assert_ends(result, 1, "can't start new thread")
    assert 90 <= int(result.stdout.split()[-1]) < 100
