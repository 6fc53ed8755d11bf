"""The exported Jobs on a real kubelet. No network plugin here enforces a NetworkPolicy."""

import pytest

from e2e.network.support.network import PUBLIC, Network
from harness.machine import private_machine

from ..support import AWKWARD, BASE, CLAIM
from .cluster import running_cluster
from .conftest import FULL, IN_PLACE, TRY, serve_sites
from .node import running_node


@pytest.fixture(scope="class")
def machine():
    """The tests of a class share one, with its cluster."""
    with private_machine() as private:
        yield private


@pytest.fixture(scope="class")
def cluster(machine):
    (machine.directory / "cluster").mkdir()
    with running_cluster(machine.directory / "cluster") as running:
        yield running


@pytest.fixture(scope="class")
def sites(machine):
    outside = Network(machine.directory / "network")
    with outside.resources:
        yield serve_sites(outside)


@pytest.fixture(scope="class")
def node(request, machine, cluster, sites, image):
    with running_node(cluster, machine.directory / "node", request.cls.suite, image) as running:
        yield running


def assert_outcomes(node, namespace, export, rules, outcomes, options):
    made = export("kubernetes", rules, "sh", "-c", TRY, "sh", *outcomes, options=options)
    result = node.run(namespace, made)
    assert dict(zip(outcomes, result.stdout.split())) == outcomes, result.report
    return made


class TestDebian12:
    """Its containerd 1.6 gives pods no user namespaces."""

    suite = "bookworm"

    @pytest.mark.parametrize("options", [[], IN_PLACE], ids=["plain", "in-place"])
    def test_file_rules_hold_in_a_restricted_pod(self, node, export, options):
        namespace = node.namespace("restricted")
        work = node.claim(namespace, "work", {".git/config": "old"})
        behind = "no" if options else "yes"
        assert_outcomes(node, namespace, export, BASE + "protect $workspace/.git", {
            "touch made": "yes", "touch .git/made": "no", "cat .git/config": "yes",
            "touch /tmp/a ~/a": "yes", "touch /usr/a": "no", "ls /var/run/secrets": "no",
            "cat /etc/image-note": behind, "git --version": behind,
        }, [*CLAIM, *options])
        assert node.host.check("stat", "-c%u", f"{work}/made") == "65534\n"

    def test_text_variables_and_status_pass_unchanged(self, node, export):
        namespace = node.namespace("restricted")
        work = node.claim(namespace, "work")
        script = 'printf "%s\\0" "$TOKEN" "$@" > said; exit 7'
        made = export("kubernetes", BASE + "env TOKEN", "sh", "-c", script, "sh", *AWKWARD,
                      "$(HOME)", options=CLAIM)
        node.create(namespace, "Secret", f"{made.name}-env", stringData={"TOKEN": "given"})
        assert node.run(namespace, made).status == 7
        said = bytes.fromhex(node.host.check("od", "-vAn", "-tx1", f"{work}/said")).decode()
        assert said.split("\0")[:-1] == ["given", *AWKWARD, "$(HOME)"]

    @pytest.mark.parametrize("rule, script, reason", [
        ("limit memory 32MiB", 'text=a; for i in $(printf "1 %.0s" 1 2 3 4 5 6 7 8 9); do '
         'text=$text$text$text$text$text$text$text$text; done', "OOMKilled"),
        ("limit time 15s", "sleep 50", "DeadlineExceeded")], ids=["memory", "time"])
    def test_a_limit_ends_the_pod(self, node, export, rule, script, reason):
        made = export("kubernetes", "use std/base, std/shell\n" + rule, "sh", "-c",
                      f"echo began; {script}; echo ended")
        result = node.run(node.namespace("restricted"), made)
        assert (result.status, result.stdout) == (137, "began") and reason in result.report

    def test_a_launch_in_an_ordinary_pod_names_the_settings(self, node, export):
        script = "echo ambit 1 > /tmp/p; ambit run /tmp/p -- true 2>&1; ambit doctor"
        made = export("kubernetes", "use std/base", "sh", "-c", script)
        result = node.run(node.namespace("restricted"), made)
        assert "give Kubernetes `hostUsers: false, procMount: Unmasked" in result.stdout
        assert "Kubernetes (this one)" in result.stdout and result.status == 1

    def test_a_full_sandbox_never_starts_without_user_namespaces(self, node, export):
        made = export("kubernetes", "use std/base, std/shell", "echo", "ran", options=FULL)
        result = node.run(node.namespace("privileged"), made)
        assert result.status is None and "user namespaces" in result.report


class TestDebian14:
    """Its containerd 2 does."""

    suite = "forky"

    def test_the_gate_lets_only_allowed_hosts_through(self, node, export, sites):
        namespace = node.namespace("privileged")
        node.claim(namespace, "work", {"site.pem": sites.certificate.read_text()})
        rules = BASE + "run curl\nconnect good.test:443\nlimit memory 256MiB\nlimit time 1min"
        fetch = "curl -fsS -m20 --cacert site.pem"
        made = assert_outcomes(node, namespace, export, rules, {
            f"{fetch} https://good.test/page": "yes", f"{fetch} https://evil.test/page": "no",
            f"{fetch} http://good.test/page": "no", f"{fetch} -k https://{PUBLIC}/page": "no",
        }, [*CLAIM, *FULL])
        assert made.losses == set() and sites.secure.hellos == ["good.test"]
        assert "evil.test" not in sites.names_asked()

    def test_a_full_sandbox_keeps_what_no_pod_can(self, node, export):
        namespace = node.namespace("privileged")
        work = node.claim(namespace, "work", {"a/.env": "secret", "a/notes": "", "draft/old": ""})
        node.claim(namespace, "state")
        rules = BASE + ("hide $workspace/**/.env\ndraft $workspace/draft\nkeep ~/history\n"
                        "guard rm deny -r")
        options = [*CLAIM, "--claim", "/.ambit-state=state", *FULL]
        made = assert_outcomes(node, namespace, export, rules, {
            "cat a/.env": "no", "cat a/notes": "yes", "rm draft/old": "yes", "rm -r a": "no",
            "cat ~/history/line": "no", "touch ~/history/line": "yes", "cat /etc/image-note": "no",
        }, options)
        assert made.losses == set() and node.host.check("ls", f"{work}/draft") == "old\n"
        assert_outcomes(node, namespace, export, rules, {"cat ~/history/line": "yes"}, options)

    def test_a_restricted_namespace_refuses_a_full_sandbox(self, node, export):
        made = export("kubernetes", "use std/base, std/shell", "echo", "ran", options=FULL)
        result = node.run(node.namespace("restricted"), made)
        assert result.status is None and "violates PodSecurity" in result.report
        assert "`privileged` Pod Security level" in made.report
