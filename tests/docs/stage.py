"""Where the pages run: the machine of a reader who has just installed Ambit.

The reader is an ordinary user with sudo and a delegated cgroup, whose home shows as /home/me.
~/project, the working directory, is examples/demo/project as a git repository, with a README and
this folder's agent.ambit. /tmp and /srv are empty and the reader's. The names in SITES lead to a
server that answers `ok` to any request, on ports 80 and 443, with a certificate that the host
trusts. Before a page's first block, its script in setup/ runs, if it has one.
"""

import contextlib
import http.server
import ssl
import subprocess
from pathlib import Path

from e2e.library.support import copy_tree
from e2e.network.support.network import PUBLIC, Network, tool
from harness import REPOSITORY, SYSTEM_PATH
from harness.cgroups import PURE_V2
from harness.namespaces import bind, check, libc

HERE = Path(__file__).parent
SITES = [f"{name}.example.com" for name in ("api", "packages", "docs")] + ["paste.example.org"]
MNT_DETACH = 2
READER = {
    "LANG": "C.UTF-8",
    **{f"GIT_{role}_NAME": "me" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "me@example.com" for role in ("AUTHOR", "COMMITTER")},
}
FIRST_COMMIT = "git init -q -b main && git add . && git commit -q -m 'Count words' || exit\n"
ALONE = """#!/bin/sh
mkdir {top}/$$ && echo $$ > {top}/$$/cgroup.procs && exec /usr/local/bin/{name} "$@"
"""


class AnswerOk(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", "3")
        self.end_headers()
        self.wfile.write(b"ok\n")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


def trusted_context(directory):
    key, certificate = directory / "key.pem", directory / "certificate.pem"
    names = ",".join(f"DNS:{name}" for name in SITES)
    tool("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=example", "-addext", f"subjectAltName={names}",
         "-keyout", key, "-out", certificate, capture_output=True)
    Path("/etc/ssl/certs/ca-certificates.crt").write_text(certificate.read_text())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


@contextlib.contextmanager
def serving_sites(directory):
    network = Network(directory)
    context = trusted_context(directory)

    def serve_tls(peer):
        with context.wrap_socket(peer.socket, server_side=True) as handle:
            AnswerOk(handle, ("", 0), None)

    with network.resources:
        network.serve(PUBLIC, 80, lambda peer: AnswerOk(peer.socket, ("", 0), None))
        network.serve(PUBLIC, 443, serve_tls)
        for name in SITES:
            network.name(name, PUBLIC)
        yield


@contextlib.contextmanager
def covered(covers):
    """The checkout may lie beneath a cover, so each is removed before pytest reads a source."""
    with contextlib.ExitStack() as stack:
        for target, source in covers.items():
            bind(source, target)
            stack.callback(lambda at: check(libc.umount2(at.encode(), MNT_DETACH), at), target)
        yield


def programs_for(ambit):
    """On pure cgroup v2, each start gets a cgroup to itself, as systemd would give it."""
    if not PURE_V2:
        return Path("/usr/local/bin")
    top = ambit.cgroup.by_controller["unified"]
    available = (top / "cgroup.controllers").read_text().split()
    (top / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available))
    for name in ("ambit", "ambit-run"):
        ambit.file(ambit.outside / "bin" / name, ALONE.format(top=top, name=name), mode=0o755)
    return ambit.outside / "bin"


def furnish(ambit, programs):
    project, checkout = ambit.home / "project", ambit.home / "checkout"
    for name in ("wordcount.py", "test_wordcount.py"):
        ambit.file(project / name, (REPOSITORY / "examples/demo/project" / name).read_text())
    ambit.file(project / "README", "Counts words.\n")
    ambit.file(project / ".gitignore", "__pycache__/\n.pytest_cache/\n.env\n")
    ambit.file(project / "agent.ambit", (HERE / "agent.ambit").read_text())
    for name in ("examples", "policies", "sdk/python"):
        copy_tree(ambit, REPOSITORY / name, checkout / name)
    (checkout / "build").symlink_to(programs)
    return project


def perform(ambit, steps):
    """Returns each step's status and output, up to the one that ended the script."""
    programs = programs_for(ambit)
    project = furnish(ambit, programs)
    variables = READER | {"PATH": f"{programs}:{SYSTEM_PATH}",
                          "PYTHONPATH": ambit.home / "checkout/sdk/python"}
    results = ambit.directory(ambit.outside / "results")
    script = FIRST_COMMIT + "".join(
        f"{{\n{step.script}}} >> {results}/{number} 2>&1\n"
        f"echo $? > {results}/{number}.status; set +e\n"
        for number, step in enumerate(steps)
    )
    file = ambit.file(ambit.outside / "page.sh", script)
    covers = {name: ambit.directory(ambit.outside / name[1:]) for name in ("/tmp", "/srv")}
    with serving_sites(ambit.outside / "sites"), \
            covered({"/usr/local/bin": ambit.programs, **covers}):
        ending = ambit.spawn("bash", file, cwd=project, env=variables, stdin=subprocess.DEVNULL)
        status = ending.finish().returncode

    outcomes = []
    while (output := results / str(len(outcomes))).exists():
        ended = output.with_suffix(".status")
        text = output.read_text(errors="replace").replace(str(ambit.home), "/home/me")
        outcomes.append((int(ended.read_text()) if ended.exists() else status, text))
    return outcomes
