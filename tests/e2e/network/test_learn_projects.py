"""A learned policy is short, reruns its project's job, and refuses what the job did not use."""

import json
import re

import pytest

from harness.learning import Learned

from .support import servers
from .support.network import OTHER, PUBLIC

pytestmark = pytest.mark.modes("root", "rootless")

PYTEST = {
    "fetch.py": """
import sqlite3, sys, urllib.request
def page(host):
    return urllib.request.urlopen(f"http://{host}/page").read().decode()
if __name__ == "__main__":
    print(page(sys.argv[1]) if "/" not in sys.argv[1] else open(sys.argv[1]).read(), end="")
""",
    "test_fetch.py": """
import fetch, tempfile
def test_page():
    with tempfile.NamedTemporaryFile("w") as copy:
        print(fetch.page("used.test"), file=copy, flush=True)
        assert open(copy.name).read().strip() == "hello"
""",
}

NPM = {
    "package.json": json.dumps({
        "name": "job",
        "version": "1.0.0",
        "scripts": {"test": "node fetch.js used.test > result && node fetch.js ./result"},
    }),
    ".npmrc": "update-notifier=false\n",
    "fetch.js": """
const what = process.argv[2];
if (what.includes("/")) process.stdout.write(require("fs").readFileSync(what));
else require("http").get(`http://${what}/page`, (reply) => reply.pipe(process.stdout));
""",
}

C = {
    "Makefile": """
check: clean out/fetch
\tout/fetch used.test
out/fetch: fetch.c
\tmkdir out
\t$(CC) -o $@ $<
clean:
\trm -rf out
""",
    "fetch.c": r"""
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    struct addrinfo *to, hints = {.ai_socktype = SOCK_STREAM};
    int from = open(argv[1], O_RDONLY);
    if (from < 0) {
        if (getaddrinfo(argv[1], "80", &hints, &to) != 0)
            return 1;
        from = socket(to->ai_family, SOCK_STREAM, 0);
        if (connect(from, to->ai_addr, to->ai_addrlen) < 0)
            return 1;
        dprintf(from, "GET /page HTTP/1.0\r\nHost: %s\r\n\r\n", argv[1]);
    }
    char text[1024] = "";
    fread(text, 1, sizeof(text) - 1, fdopen(from, "r"));
    return printf("%s", strstr(text, "hello")) != 5;
}
""",
}


def project(files, job, fetch, module, *needs):
    return pytest.param(files, job, fetch, module, id=module, marks=pytest.mark.needs(*needs))


@pytest.mark.parametrize("files, job, fetch, module", [
    project(PYTEST, "pytest -q", "python3 fetch.py", "python", "pytest"),
    project(NPM, "npm test", "node fetch.js", "node", "npm"),
    project(C, "make -s", "out/fetch", "c", "make", "cc"),
])
def test_a_project_reruns_and_gets_nothing_more(
    ambit, delegated, network, files, job, fetch, module
):
    network.dns(f"--address=/used.test/{PUBLIC}", f"--address=/unused.test/{OTHER}")
    network.serve(PUBLIC, 80, servers.website(network.site))
    unused_host = network.serve(OTHER, 80, servers.website(network.site))
    unused_file = ambit.file(ambit.home / "private/note", "hello")
    ambit.file(ambit.workspace / "note", "hello")
    for name, text in files.items():
        ambit.file(ambit.workspace / name, text)

    learned = Learned(ambit, *job.split())
    assert len(learned.rules) <= 25
    assert f"use std/{module}" in learned.rules
    assert learned.starting("connect") == ["connect used.test:80"]
    assert "not covered by" not in learned.text

    rerun = learned.run()
    assert rerun.returncode == 0, rerun.stderr
    outputs = {re.sub(r" in [\d.]+s", "", each.stdout) for each in (learned.result, rerun)}
    assert len(outputs) == 1

    def fetches(what):
        return learned.run(*fetch.split(), what).stdout == "hello"

    assert (fetches("used.test"), fetches("unused.test"), unused_host.peers) == (True, False, [])
    assert (fetches("./note"), fetches(unused_file)) == (True, False)
    assert learned.run("id").returncode == 126
