"""Real clients reach real servers by an allowed name, with no proxy variables, and no others."""

import shutil

import pytest

from .support import servers
from .support.network import OTHER, PUBLIC, tool

pytestmark = pytest.mark.modes("root", "rootless")

FETCH = "fetch(process.argv[1]).then(reply => reply.text()).then(text => console.log(text))"
URLOPEN = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
CLIENTS = {
    "curl": ["curl", "-sS"],
    "node": ["node", "-e", FETCH],
    "python3": ["python3", "-c", URLOPEN],
}


def trusting(network):
    names = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO")
    settings = [f'setenv {name} "{network.certificate}"' for name in names]
    return "\n".join([f"read {network.certificate}", *settings])


@pytest.mark.parametrize("client", [pytest.param(c, marks=pytest.mark.needs(c)) for c in CLIENTS])
def test_web_clients(sandbox, network, client):
    secure = network.https()
    network.serve(PUBLIC, 80, servers.website(network.site))
    box = sandbox(f"run {client}", trusting(network), "connect good.test:443, good.test:80")
    for scheme in ("https", "http"):
        status, output, errors = box.run(*CLIENTS[client], f"{scheme}://good.test/page")
        assert (status, output.strip()) == (0, "hello"), errors
    assert box.run(*CLIENTS[client], "https://evil.test/page")[0] != 0
    assert secure.hellos == ["good.test"]


@pytest.mark.modes("root", "rootless", "sudo")
@pytest.mark.needs("curl")
def test_curl_cannot_borrow_an_allowed_address(sandbox, network):
    secure = network.https()
    box = sandbox("run curl", trusting(network), "connect good.test")
    curl = ["curl", "-sS", "--connect-to", "::good.test:"]
    assert box.run(*curl, "https://good.test/page")[:2] == (0, "hello")
    assert box.run(*curl, "https://evil.test/page")[:2] == (35, "")
    assert secure.hellos == ["good.test"]


def make_repository(path):
    git = ["git", "-C", path, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    tool("git", "init", "-q", "-b", "main", path)
    (path / "note").write_text("cloned")
    tool(*git, "add", "note")
    tool(*git, "commit", "-qm", "Add a note")
    tool(*git, "update-server-info")


@pytest.mark.needs("git")
def test_git_over_https(sandbox, network):
    network.https()
    make_repository(network.site / "project")
    box = sandbox("use std/git", "run cat", trusting(network), "connect good.test")
    status, _, errors = box.run("git", "clone", "https://good.test/project/.git", "/tmp/copy")
    assert status == 0, errors
    assert box.run("cat", "/tmp/copy/note")[1] == "cloned"
    assert box.run("git", "clone", "https://evil.test/project/.git", "/tmp/other")[0] == 128


def start_sshd(network, keys):
    """Returns a client's options. The client's key may do nothing but fetch one repository."""
    for name in ("host", "client"):
        tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", network.directory / name)
    shutil.copyfile(network.directory / "client", keys / "client")
    (keys / "known").write_text("* " + (network.directory / "host.pub").read_text())
    with open("/etc/passwd", "a") as passwd:
        passwd.write("sshd:x:61299:65534::/run/sshd:/usr/sbin/nologin\n")
    tool("mkdir", "/run/sshd")
    settings = {
        "ListenAddress": PUBLIC,
        "HostKey": network.directory / "host",
        "AuthorizedKeysFile": network.directory / "client.pub",
        "ForceCommand": f"git upload-pack {network.site}/project",
        "StrictModes": "no",
        "PidFile": "none",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    network.daemon(22, "/usr/sbin/sshd", "-D", "-e", "-f", "/dev/null", *options)
    return f"-i /tmp/client -oUserKnownHostsFile={keys}/known -oBatchMode=yes"


@pytest.mark.needs("git", "ssh", "sshd")
def test_git_over_ssh(ambit, sandbox, network):
    make_repository(network.site / "project")
    keys = ambit.directory(ambit.outside / "keys")
    options = start_sshd(network, keys)
    box = sandbox("use std/git", "run ssh, cat, install", f"read {keys}", "connect good.test:22")
    assert box.run("install", "-m600", f"{keys}/client", "/tmp/client")[0] == 0
    clone = ["git", "-c", f"core.sshCommand=ssh {options}", "clone"]
    status, _, errors = box.run(*clone, "root@good.test:project", "/tmp/copy")
    assert status == 0, errors
    assert box.run("cat", "/tmp/copy/note")[1] == "cloned"
    for host in ("evil.test", PUBLIC, OTHER):
        assert box.run(*clone, f"root@{host}:project", "/tmp/other")[0] == 128
