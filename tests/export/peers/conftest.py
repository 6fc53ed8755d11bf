import pytest

from e2e.network.conftest import network  # noqa: F401
from e2e.network.support.network import PUBLIC
from e2e.network.support.servers import website
from harness.machine import public_directory

from .image import write_image

RESOLVER = "192.0.2.53"
FULL = ["--full-sandbox"]
IN_PLACE = ["--ambit-run", "/usr/bin/ambit-run"]

# Prints `yes` or `no` for each argument, which is a command.
TRY = 'for each; do if (eval "$each") > /dev/null; then echo yes; else echo no; fi; done'


@pytest.fixture(scope="session")
def image():
    with public_directory() as directory:
        yield write_image(directory / "image.tar")


def serve_sites(outside):
    """Both sites answer over HTTP and HTTPS, and a container can look them up."""
    outside.add_addresses(RESOLVER)
    outside.dns(f"--listen-address={RESOLVER}", f"--address=/test/{PUBLIC}")
    with open("/etc/resolv.conf", "w") as settings:
        settings.write(f"nameserver {RESOLVER}\n")
    with open("/etc/hosts", "w") as hosts:  # podman would copy the sites from here
        hosts.write("127.0.0.1 localhost\n")
    outside.plain = outside.serve(PUBLIC, 80, website(outside.site))
    outside.secure = outside.https()
    return outside


@pytest.fixture
def sites(network):  # noqa: F811
    return serve_sites(network)
