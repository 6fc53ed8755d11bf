"""A real kube-apiserver and etcd. They check and store objects; node.py adds what runs them."""

import contextlib
import http.client
import json
import secrets
import socket
import ssl
import subprocess

from harness import PATIENCE
from harness.waiting import wait_until

from . import PEERS

PROGRAMS = PEERS / "kubernetes/bin"
HOST, PORT, STORE = "127.0.0.1", 6443, "http://127.0.0.1:2379"
FOR_NODES = "10.77.0.1"
COLLECTIONS = {
    "Namespace": "/api/v1/namespaces",
    "Pod": "/api/v1/namespaces/{}/pods",
    "ConfigMap": "/api/v1/namespaces/{}/configmaps",
    "ServiceAccount": "/api/v1/namespaces/{}/serviceaccounts",
    "Secret": "/api/v1/namespaces/{}/secrets",
    "PersistentVolume": "/api/v1/persistentvolumes",
    "PersistentVolumeClaim": "/api/v1/namespaces/{}/persistentvolumeclaims",
    "Job": "/apis/batch/v1/namespaces/{}/jobs",
    "NetworkPolicy": "/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies",
}


class Cluster:
    def __init__(self, directory):
        self.directory = directory
        self.token = secrets.token_hex(16)

    def request(self, method, path, body=None):
        """Returns the status, the answer and the server's warnings."""
        context = ssl.create_default_context(cafile=self.directory / "certificate.pem")
        connection = http.client.HTTPSConnection(HOST, PORT, context=context, timeout=PATIENCE)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/yaml"}
        with contextlib.closing(connection):
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read(), response.headers.get_all("Warning", [])

    def create(self, namespace, kind, document):
        """Takes YAML, which only the server reads, or a value. An unknown field is an error."""
        body = document if isinstance(document, str) else json.dumps(document)
        path = COLLECTIONS[kind].format(namespace) + "?fieldValidation=Strict"
        status, answer, warnings = self.request("POST", path, body.encode())
        return status, json.loads(answer), warnings

    def items(self, path):
        return json.loads(self.request("GET", path)[1])["items"]

    def namespace(self, name, level="restricted"):
        labels = {f"pod-security.kubernetes.io/{mode}": level for mode in ("enforce", "warn")}
        for kind, metadata in [("Namespace", {"name": name, "labels": labels}),
                               ("ServiceAccount", {"name": "default"})]:
            document = {"apiVersion": "v1", "kind": kind, "metadata": metadata}
            assert self.create(name, kind, document)[0] == 201
        return name

    def is_ready(self):
        with contextlib.suppress(OSError):
            return self.request("GET", "/readyz")[0] == 200


@contextlib.contextmanager
def serving(directory, name, *arguments):
    with open(directory / f"{name}.log", "w") as log, \
            subprocess.Popen([PROGRAMS / name, *arguments], env={}, stdin=subprocess.DEVNULL,
                             stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def running_cluster(directory):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "it needs a namespace of its own"
    cluster = Cluster(directory)
    key, certificate = directory / "key.pem", directory / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
                    "-addext", f"subjectAltName=IP:{HOST},IP:{FOR_NODES}", "-keyout", key,
                    "-out", certificate], check=True, capture_output=True)
    (directory / "tokens").write_text(f"{cluster.token},tester,1,system:masters\n")
    store = serving(directory, "etcd", f"--data-dir={directory}/store",
                    f"--listen-client-urls={STORE}", f"--advertise-client-urls={STORE}",
                    f"--listen-peer-urls=http://{HOST}:2380")
    server = serving(
        directory, "kube-apiserver", f"--etcd-servers={STORE}", "--bind-address=0.0.0.0",
        f"--secure-port={PORT}", f"--advertise-address={HOST}", "--endpoint-reconciler-type=none",
        f"--cert-dir={directory}", f"--tls-cert-file={certificate}",
        f"--tls-private-key-file={key}", f"--token-auth-file={directory}/tokens",
        f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
        "--service-account-issuer=https://cluster.test", "--service-cluster-ip-range=10.96.0.0/24")
    with store, server as process:
        wait_until(lambda: process.poll() is not None or cluster.is_ready(), "the server is ready")
        assert process.poll() is None, (directory / "kube-apiserver.log").read_text()[-2000:]
        yield cluster
