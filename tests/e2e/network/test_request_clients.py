"""Real clients trust an inspected host as they are, and a real nginx sees only what is allowed."""

import hashlib
import random
import subprocess

import pytest

from .support.inspected import start_nginx
from .support.network import tool
from .test_clients import CLIENTS, make_repository

pytestmark = [pytest.mark.modes("rootless"), pytest.mark.needs("nginx")]

REQUESTS = "import sys, requests; print(requests.get(sys.argv[1]).text)"
GIT_BACKEND = """
location /git/ {{
    auth_basic git; auth_basic_user_file {directory}/users;
    include /etc/nginx/fastcgi_params;
    fastcgi_param SCRIPT_FILENAME /usr/lib/git-core/git-http-backend;
    fastcgi_param GIT_PROJECT_ROOT {site}; fastcgi_param GIT_HTTP_EXPORT_ALL "";
    fastcgi_param PATH_INFO $uri;
    fastcgi_pass 127.0.0.1:9000;
}}
"""


@pytest.mark.modes("root", "rootless")
@pytest.mark.needs("curl", "node")
def test_web_clients(sandbox, network):
    (network.site / "private").write_text("private")
    access_log = start_nginx(network)
    box = sandbox("run curl, node, env", "request GET https://good.test/page")
    clients = [*CLIENTS.values(), ["python3", "-c", REQUESTS], ["env", "-i", "curl", "-sS"]]
    for client in clients:
        status, output, errors = box.run(*client, "https://good.test/page")
        assert (status, output.strip()) == (0, "hello"), errors
    assert "no rule allows" in box.run("curl", "-sS", "https://good.test/private")[1]
    assert access_log() == ["GET /page 200 -"] * len(clients)


@pytest.mark.needs("curl")
def test_only_named_hosts_are_inspected(sandbox, network):
    start_nginx(network)
    rules = ["request GET https://good.test/page", "connect evil.test"]
    box = sandbox("run curl", f"read {network.certificate}", *rules)
    curl = ["curl", "-s", "--http2", "-w", " %{http_version}"]
    real_only = ["--cacert", str(network.certificate), "--capath", "/tmp"]
    assert box.run(*curl, "https://good.test/page")[1] == "hello 1.1"
    assert box.run(*curl, "--tls-max", "1.2", "https://good.test/page")[1] == "hello 1.1"
    assert box.run(*curl, *real_only, "https://evil.test/page")[1] == "hello 2"
    assert box.run(*curl, *real_only, "https://good.test/page")[0] == 60


@pytest.mark.needs("openssl")
def test_each_run_has_its_own_authority_for_its_names_alone(ambit, network):
    urls = "https://good.test/, https://b.test/a, https://b.test/b"
    rules = f"use std/base\nrun cat\nrequest GET {urls}"
    first, second = (ambit.run(rules, "cat", "/dev/ambit/ca.pem").stdout for _ in range(2))
    assert first != second and "PRIVATE" not in first
    text = tool("openssl", "x509", "-text", input=first, capture_output=True).stdout
    assert "Name Constraints: critical Permitted: DNS:b.test DNS:good.test Sig" in " ".join(
        text.split()
    )
    assert "pathlen:0" in text
    plain = ambit.run("use std/base\nrun cat\nconnect good.test", "cat", "/dev/ambit/ca.pem")
    assert "No such file" in plain.stderr


@pytest.mark.modes("root", "rootless")
@pytest.mark.parametrize("files", ["use std/base", "read /"])
def test_the_system_bundle_gains_the_authority_inside_only(ambit, files):
    path = "/etc/ssl/certs/ca-certificates.crt"
    before = open(path).read()
    result = ambit.run(
        f"{files}\nrun any\nrequest GET https://good.test/", "cat", "/dev/ambit/ca.pem", path
    )
    authority = result.stdout.partition("-----END CERTIFICATE-----\n")
    assert authority[2] == authority[0] + authority[1] + before
    assert open(path).read() == before


@pytest.mark.modes("root", "rootless")
@pytest.mark.needs("git", "fcgiwrap")
def test_git_may_clone_and_not_push(ambit, sandbox, network):
    project = network.site / "git/project"
    make_repository(project)
    (network.directory / "users").write_text("agent:{PLAIN}the-real-token\n")
    network.daemon(9000, "fcgiwrap", "-s", "tcp:127.0.0.1:9000")
    access_log = start_nginx(
        network, GIT_BACKEND.format(directory=network.directory, site=network.site)
    )
    url = "good.test/git/project/.git"
    rules = ["use std/git", "secret TOKEN for good.test", f"request GET https://{url}/info/refs"]
    rules += [f"request POST https://{url}/git-upload-pack"]
    options = ["--secret", f"TOKEN={ambit.file(ambit.outside / 'token', 'the-real-token')}"]
    script = f"""
        git clone -q https://agent:$TOKEN@{url} /tmp/copy && cd /tmp/copy && git show HEAD:note &&
        git push -q origin HEAD:refs/heads/pushed
    """

    def branches():
        return tool("git", "-C", project, "branch", stdout=subprocess.PIPE).stdout

    status, output, errors = sandbox(*rules, options=options).run("sh", "-c", script)
    assert (status != 0, output) == (True, "cloned") and "403" in errors, errors
    assert "pushed" not in branches()
    assert not any(line.startswith("POST") and "receive" in line for line in access_log())

    pushing = sandbox(*rules, f"request POST https://{url}/git-receive-pack", options=options)
    assert pushing.run("sh", "-c", script)[:2] == (0, "cloned")
    assert "pushed" in branches()


def gate_peak(box):
    """In MiB."""
    supervisor = box.process.supervisor()
    for pid in open(f"/proc/{supervisor}/task/{supervisor}/children").read().split():
        status = open(f"/proc/{pid}/status").read()
        if status.startswith("Name:\tambit-gate"):
            return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@pytest.mark.needs("curl")
def test_large_bodies_pass_whole_in_constant_memory(ambit, sandbox, network):
    content = random.Random(1).randbytes(1 << 20) * 40
    large = ambit.file(ambit.outside / "large", content)
    start_nginx(network, "dav_methods PUT;")
    token = ambit.file(ambit.outside / "token", "the-real-token")
    rules = ["request * https://good.test/*", "secret TOKEN for good.test", f"read {large}"]
    box = sandbox("run curl, sh, sha256sum", *rules, options=["--secret", f"TOKEN={token}"])
    assert box.run("curl", "-sS", "https://good.test/page")[1] == "hello"
    before = gate_peak(box)
    script = f"""
        curl -fsS -T {large} https://good.test/sized
        curl -fsS -T - https://good.test/chunked < {large}
        curl -fsS https://good.test/sized | sha256sum
        curl -fsS -H "X-Key: $TOKEN" https://good.test/chunked | sha256sum
    """
    digest = hashlib.sha256(content).hexdigest()
    assert box.run("sh", "-c", script)[1:] == (f"{digest}  -\n" * 2, "")
    assert gate_peak(box) < before + 2
