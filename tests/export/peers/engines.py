"""Debian's podman and Docker, each with storage of its own and the test's image loaded."""

import contextlib
import json
import shutil
from pathlib import Path

from . import PEERS
from .engine_host import engine_host

SUBORDINATE_IDS = "300000:65536"
PODMAN_SETTINGS = """
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
[network]
network_backend = "cni"
network_config_dir = "{networks}"
"""


def bridge(name, subnet):
    """A CNI network with a route out, and no firewall rule."""
    addresses = {"type": "host-local", "ranges": [[{"subnet": subnet}]],
                 "routes": [{"dst": "0.0.0.0/0"}]}
    plugin = {"type": "bridge", "bridge": f"{name}0", "isGateway": True, "ipam": addresses}
    return json.dumps({"cniVersion": "0.4.0", "name": name, "plugins": [plugin]})


class Engine:
    """The `engine` fixture. With the options in `network`, a container reaches the servers."""

    def __init__(self, name, host, prefix=(), env=None, network=()):
        self.name, self.host, self.prefix, self.env = name, host, prefix, env or {}
        self.network = network

    def start(self, *command, env=None):
        return self.host.start(*self.prefix, *command, env=self.env | (env or {}))

    def __call__(self, *arguments, **keywords):
        return self.start(self.name, *arguments, **keywords).finish()

    def run(self, export, input=None, **keywords):
        """Runs the line that an export printed, as a user's shell would."""
        return self.start("sh", "-c", export.text, **keywords).finish(input)

    def load(self, image):
        result = self("load", "--input", image)
        assert result.returncode == 0, result.stderr
        return self


@contextlib.contextmanager
def podman(ambit, image):
    """As root, or as the launcher. Rootless it has no bridge, and its slirp needs /dev/net/tun."""
    directory, account = ambit.directory(ambit.machine.directory / "podman"), ambit.account
    # The checkout may be closed to the launcher.
    shutil.copy(PEERS / "bookworm/usr/bin/podman", ambit.directory(directory / "bin"))
    networks = ambit.file(directory / "networks/podman.conflist", bridge("podman", "10.88.0.0/24"))
    settings = ambit.file(directory / "containers.conf",
                          PODMAN_SETTINGS.format(networks=networks.parent))
    storage = ambit.file(directory / "storage.conf", f'[storage]\ndriver = "overlay"\n'
                         f'graphroot = "{directory}/storage"\nrunroot = "/run/storage"\n')
    env = {"CONTAINERS_CONF": str(settings), "CONTAINERS_STORAGE_CONF": str(storage)}
    with engine_host(directory, [directory / "bin"], seals_sysctls=account.id == 0) as host:
        if account.id == 0:
            yield Engine("podman", host, env=env).load(image)
            return
        for name in ("subuid", "subgid"):  # /etc is the test's own
            Path("/etc", name).write_text(f"{account.name}:{SUBORDINATE_IDS}\n")
        host.check("install", "-d", "-m700", f"-o{account.id}", "/run/user", "/run/storage")
        become = ["setpriv", f"--reuid={account.id}", f"--regid={account.id}", "--init-groups"]
        env |= {"XDG_RUNTIME_DIR": "/run/user"}
        yield Engine("podman", host, become, env, ["--network", "host"]).load(image)


@contextlib.contextmanager
def docker(ambit, image):
    """Its bridge lies in the test's network namespace, and it makes no firewall rule."""
    directory = ambit.directory(ambit.machine.directory / "docker")
    path = [PEERS / "trixie/usr/bin", PEERS / "trixie/usr/sbin"]
    with engine_host(directory, path) as host:
        engine = Engine("docker", host)
        host.serve("dockerd", "--iptables=false", "--ip6tables=false", "--ip-masq=false",
                   "--config-file", ambit.file(directory / "daemon.json", "{}"),
                   "--exec-opt", "native.cgroupdriver=cgroupfs", "--data-root", directory / "data",
                   ready=lambda: engine("version").returncode == 0)
        yield engine.load(image)
