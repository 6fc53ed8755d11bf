"""A real API server takes the manifests, and its Pod Security admission takes the Job's pod."""

import base64
import copy
import re

import pytest

from harness import REPOSITORY
from harness.machine import private_machine

from ..runtimes import expand
from ..support import AWKWARD, BASE, CLAIM
from .cluster import running_cluster

RULES = BASE + """
protect $workspace/deep/.git
read /data
connect api.example.com, 10.0.0.0/8:100-200, [2001:db8::/32]:22
deny connect 10.1.0.0/16:150, 10.1.2.0/24, [2001:db8::1]
env TOKEN
limit memory 1GiB
limit cpu 0.5
limit time 10min
"""
OPTIONS = [*CLAIM, "--claim", "/data=inputs.v2"]
WRAPPED = ["--ambit-run", "/usr/bin/ambit-run"]


@pytest.fixture(scope="module")
def machine():
    """One for all these tests, since the server takes a while to start."""
    with private_machine() as private:
        yield private


@pytest.fixture(scope="module")
def cluster(machine):
    with running_cluster(machine.directory) as running:
        yield running


def apply(cluster, made):
    """Creates each object from the exported text itself, and returns what the server stored."""
    namespace = cluster.namespace(made.name)
    stored = {}
    for text in made.text.removeprefix("---\n").split("\n---\n"):
        kind = re.search(r'^kind: "(\w+)"$', text, re.MULTILINE)[1]
        if kind != "CiliumNetworkPolicy":
            status, stored[kind], warnings = cluster.create(namespace, kind, text)
            assert (status, warnings) == (201, []), stored[kind]
    return stored


def pod_of(job):
    """What the Job's controller would create."""
    template = copy.deepcopy(job["spec"]["template"])
    return {"apiVersion": "v1", "kind": "Pod", "spec": template["spec"],
            "metadata": {"generateName": "pod-", "labels": template["metadata"]["labels"]}}


@pytest.mark.parametrize("options", [[], ["--cilium", "--user", "1000:2000"], WRAPPED])
def test_the_manifests_and_the_pod_are_accepted(cluster, export, options):
    made = export("kubernetes", RULES, options=[*OPTIONS, *options])
    stored = apply(cluster, made)
    status, pod, warnings = cluster.create(made.name, "Pod", pod_of(stored["Job"]))
    assert (status, warnings) == (201, []), pod

    network = stored["NetworkPolicy"]["spec"]
    assert network["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert network["policyTypes"] == ["Ingress", "Egress"] and "ingress" not in network
    assert network["egress"] == made.objects["NetworkPolicy"]["spec"]["egress"]
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {
        "cpu": "500m", "memory": "1073741824"}
    assert not any("projected" in volume for volume in pod["spec"]["volumes"]), "a token is mounted"
    if options == WRAPPED:
        bundle = base64.b64decode(stored["ConfigMap"]["binaryData"]["in-place.ambc"])
        assert bundle.startswith(b"AMBITBC")


def container_security(pod):
    return pod["containers"][0]["securityContext"]


WEAKENINGS = {
    "allowPrivilegeEscalation": lambda pod: container_security(pod).pop("allowPrivilegeEscalation"),
    "unrestricted capabilities": lambda pod: container_security(pod).pop("capabilities"),
    "runAsNonRoot": lambda pod: pod["securityContext"].pop("runAsNonRoot"),
    "runAsUser=0": lambda pod: pod["securityContext"].update(runAsUser=0),
    "seccompProfile": lambda pod: pod["securityContext"].pop("seccompProfile"),
    "host namespaces": lambda pod: pod.update(hostPID=True),
    "volume types": lambda pod: pod["volumes"].append({"name": "x", "hostPath": {"path": "/srv"}}),
}


@pytest.mark.parametrize("fault", WEAKENINGS)
def test_a_weakened_neighbour_is_refused(cluster, export, fault):
    made = export("kubernetes", RULES, options=OPTIONS)
    pod = pod_of(apply(cluster, made)["Job"])
    assert cluster.create(made.name, "Pod", pod)[0] == 201
    WEAKENINGS[fault](pod["spec"])
    status, answer, _ = cluster.create(made.name, "Pod", pod)
    assert status == 403 and "violates PodSecurity" in answer["message"]
    assert fault in answer["message"]


def test_the_server_would_notice_a_misspelt_field(cluster, export):
    made = export("kubernetes", RULES, options=OPTIONS)
    text = made.text.split("---\n")[-1].replace("readOnlyRootFilesystem", "readOnlyRoot")
    status, answer, _ = cluster.create(cluster.namespace(made.name), "Job", text)
    assert status == 400 and "unknown field" in answer["message"]


def test_text_reaches_the_server_as_it_was(cluster, export):
    place = "/a b #c 'd' é😀"
    made = export("kubernetes", BASE, "echo", *AWKWARD,
                  options=[*CLAIM, "--set", f"workspace={place}"])
    (container,) = apply(cluster, made)["Job"]["spec"]["template"]["spec"]["containers"]
    assert [expand(word) for word in container["command"]] == ["echo", *AWKWARD]
    assert container["workingDir"] == place


@pytest.mark.parametrize("name, options", [
    ("coding-agent", CLAIM),
    ("code-runner", []),
    ("data-job", [word for name in ("job", "inputs", "output")
                  for word in (f"--set={name}=/{name}", f"--claim=/{name}={name}")]),
])
def test_the_ready_policies(cluster, export, name, options):
    policy = REPOSITORY / "policies" / f"{name}.ambit"
    made = export("kubernetes", policy, options=[*options, *WRAPPED])
    assert cluster.create(made.name, "Pod", pod_of(apply(cluster, made)["Job"]))[0] == 201
