"""A real kubelet and containerd, with the scheduler and the controllers that a Job needs.

The node lives in a user namespace whose root is nobody on the host, since a kubelet that is the
real root sets host-wide sysctls. A veth pair joins its network to the test's.
"""

import contextlib
import json
import os
import re
import shutil
import uuid
from dataclasses import dataclass

from e2e.network.support.network import tool
from harness.waiting import wait_until

from ..support import IMAGE
from . import PEERS
from .cluster import FOR_NODES, HOST, PORT, PROGRAMS, serving
from .engine_host import engine_host
from .engines import bridge

FIRST_ID = 1_000_000
ADDRESS, PODS = "10.77.0.2", "10.78.0.0/24"
SOCKET = "/run/containerd/containerd.sock"

# The image's own entry point sleeps, so it serves as the pause image too.
CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "{directory}/networks"
"""

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "featureGates": {"KubeletInUserNamespace": True},
    "containerRuntimeEndpoint": f"unix://{SOCKET}", "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False, "enforceNodeAllocatable": [], "failSwapOn": False,
    "failCgroupV1": False, "makeIPTablesUtilChains": False, "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "1Mi"}, "nodeStatusUpdateFrequency": "2s",
}


@dataclass(frozen=True)
class Outcome:
    """`status` is None for a pod whose container was never started."""

    status: int | None
    stdout: str
    report: str


class Node:
    """The `node` fixture."""

    def __init__(self, cluster, host):
        self.cluster, self.host = cluster, host

    def create(self, namespace, kind, name, **fields):
        document = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}
        status, answer, _ = self.cluster.create(namespace, kind, document)
        assert status == 201, answer

    def namespace(self, level):
        return self.cluster.namespace(f"test-{uuid.uuid4().hex[:8]}", level)

    def claim(self, namespace, name, files=None):
        """Makes a claim of user 65534 that holds these files. Returns its path on the node."""
        path = f"/var/lib/claims/{namespace}-{name}"
        self.host.check("mkdir", "-p", path)
        for file, text in (files or {}).items():
            self.host.check("install", "-D", "-m644", "/dev/null", f"{path}/{file}")
            self.host.check("tee", f"{path}/{file}", input=text)
        self.host.check("chown", "-R", "65534:65534", path)
        common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        self.create("", "PersistentVolume", f"{namespace}-{name}", spec={
            **common, "capacity": {"storage": "1Gi"}, "hostPath": {"path": path}})
        self.create(namespace, "PersistentVolumeClaim", name, spec={
            **common, "volumeName": f"{namespace}-{name}",
            "resources": {"requests": {"storage": "1Gi"}}})
        return path

    def outcome(self, namespace, name):
        """Returns None while the Job's pod may still run."""
        events = self.cluster.items(f"/api/v1/namespaces/{namespace}/events")
        refusals = [event["message"] for event in events
                    if event["reason"] in ("FailedCreate", "FailedCreatePodSandBox", "Failed")]
        if refusals:
            return Outcome(None, "", "\n".join(refusals))
        for pod in self.cluster.items(f"/api/v1/namespaces/{namespace}/pods"):
            if pod["metadata"]["labels"]["job-name"] != name:
                continue
            for container in pod["status"].get("containerStatuses", []):
                if end := container["state"].get("terminated"):
                    place = f"/var/log/pods/{namespace}_{pod['metadata']['name']}_*"
                    log = self.host.check("sh", "-c", f"cat {place}/workload/0.log")
                    output = "\n".join(re.findall(r"^\S+ stdout \w (.*)", log, re.M))
                    return Outcome(end["exitCode"], output, f"{log}\n{pod['status']}")
        return None

    def run(self, namespace, export):
        """Applies an export as it was written, and waits for the end of its pod."""
        for text, kind in zip(re.split(r"^---\n", export.text.removeprefix("---\n"), flags=re.M),
                              export.objects):
            status, answer, _ = self.cluster.create(namespace, kind, text)
            assert status == 201, answer
        wait_until(lambda: self.outcome(namespace, export.name), "the pod ends")
        return self.outcome(namespace, export.name)

    def is_ready(self):
        return any(not node["spec"].get("taints") for node in self.cluster.items("/api/v1/nodes"))


def write_kubeconfig(path, cluster, address):
    server = {"server": f"https://{address}:{PORT}",
              "certificate-authority": str(cluster.directory / "certificate.pem")}
    path.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": cluster.token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
    return f"--kubeconfig={path}"


def stage_programs(directory, suite):
    """Copies them, since the checkout may be closed to the node's root."""
    directory.mkdir()
    unpacked = PEERS / suite / "usr"
    shutil.copy(PROGRAMS / "kubelet", directory)
    for name in ("containerd", "containerd-shim-runc-v2", "ctr"):
        shutil.copy(unpacked / "bin" / name, directory)
    if (unpacked / "bin/runc").exists():  # it needs its own release's C library
        shutil.copy(unpacked / "bin/runc", directory)
        for pattern in ("ld-linux*", "libc.so.6", "libseccomp.so.2"):
            shutil.copy(next(unpacked.glob(f"lib/*/{pattern}")), directory)
        tool("patchelf", "--set-interpreter", next(directory.glob("ld-linux*")), "--set-rpath",
             directory, directory / "runc")
    return directory


def connect(host):
    tool("ip", "-batch", "-", input=f"""
link add node type veth peer name eth0 netns {host.holder.pid}
address add {FOR_NODES}/24 dev node
link set node up
route add {PODS} via {ADDRESS}
""")
    host.check("ip", "-batch", "-", input=f"""
link set lo up
address add {ADDRESS}/24 dev eth0
link set eth0 up
route add default via {FOR_NODES}
""")


@contextlib.contextmanager
def running_node(cluster, directory, suite, image):
    """`suite` is the Debian release whose containerd it uses."""
    (directory / "networks").mkdir(parents=True)
    os.chown(directory, FIRST_ID, FIRST_ID)
    (directory / "networks/pods.conflist").write_text(bridge("pods", PODS))
    (directory / "containerd.toml").write_text(CONTAINERD.format(image=IMAGE, directory=directory))
    (directory / "kubelet.json").write_text(json.dumps(KUBELET))
    controlling = [write_kubeconfig(directory / "control.json", cluster, HOST),
                   "--leader-elect=false", "--secure-port=0"]
    controllers = "job,persistentvolume-binder,nodelifecycle"
    path = [stage_programs(directory / "bin", suite)]
    with serving(directory, "kube-scheduler", *controlling), \
            serving(directory, "kube-controller-manager", *controlling,
                    f"--controllers={controllers}", "--pvclaimbinder-sync-period=1s"), \
            engine_host(directory, path, seals_sysctls=False, first_id=FIRST_ID) as host:
        node = Node(cluster, host)
        connect(host)
        host.serve("containerd", "--config", directory / "containerd.toml",
                   ready=lambda: os.path.exists(f"/proc/{host.holder.pid}/root{SOCKET}"))
        host.check("ctr", "--namespace", "k8s.io", "images", "import", image)
        host.serve("kubelet", "--config", directory / "kubelet.json", "--hostname-override=node",
                   write_kubeconfig(directory / "node.json", cluster, FOR_NODES),
                   ready=node.is_ready)
        yield node
