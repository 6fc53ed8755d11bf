"""The world outside the sandbox: documentation addresses on this namespace's `lo`, and servers."""

import contextlib
import re
import socket
import ssl
import subprocess
from pathlib import Path

from harness import SYSTEM_PATH
from harness.needs import has, need
from harness.waiting import wait_until

from . import servers

PUBLIC = "192.0.2.10"
OTHER = "198.51.100.20"
PUBLIC6 = "2001:db8::10"
PRIVATE6 = "fd00:a::10"
ROTATING = [f"203.0.113.{number}" for number in range(1, 201)]
SITES = ("good.test", "evil.test")


def tool(*command, **keywords):
    words = [str(word) for word in command]
    environment = {"PATH": SYSTEM_PATH}
    return subprocess.run(words, env=environment, check=True, text=True, **keywords)


def is_listening(port):
    tables = "".join(path.read_text() for path in Path("/proc/thread-self/net").glob("tcp*"))
    return re.search(rf":{port:04X} [0-9A-F]+:0000 0A ", tables) is not None


class Network:
    """The `network` fixture."""

    def __init__(self, directory):
        self.directory = directory
        self.resources = contextlib.ExitStack()
        self.site = directory / "site"
        self.site.mkdir(parents=True)
        (self.site / "page").write_text("hello")
        self.certificate = directory / "certificate.pem"
        self.dns_log = directory / "dnsmasq.log"
        self.add_addresses(PUBLIC, OTHER, *([PUBLIC6, PRIVATE6] if has("ipv6") else []))

    def add_addresses(self, *addresses):
        options = {True: " nodad", False: ""}
        lines = [f"address add {each} dev lo{options[':' in each]}\n" for each in addresses]
        tool("ip", "-batch", "-", input="".join(lines))

    def name(self, name, *addresses):
        """Adds to the host's /etc/hosts."""
        with open("/etc/hosts", "a") as hosts:
            hosts.writelines(f"{address} {name}\n" for address in addresses)
        Path("/etc/host.conf").write_text("multi on\n")

    def serve(self, address, port, serve=servers.echo):
        server = servers.Server(address, port, serve)
        self.resources.callback(server.close)
        return server

    def datagram_socket(self, address, port):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        handle = self.resources.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        handle.bind((address, port))
        return handle

    def silence(self, address, port):
        """A listener whose queue is full, so that the kernel ignores further attempts."""
        self.resources.enter_context(socket.create_server((address, port), backlog=0))
        self.resources.enter_context(socket.create_connection((address, port)))

    def daemon(self, port, *command):
        need(Path(command[0]).name)
        words = [str(word) for word in command]
        process = subprocess.Popen(words, env={"PATH": SYSTEM_PATH}, stdin=subprocess.DEVNULL)
        self.resources.enter_context(process)
        self.resources.callback(process.kill)
        wait_until(lambda: is_listening(port) or process.poll() is not None, f"{words[0]} listens")
        assert process.poll() is None
        return process

    def dns(self, *options):
        """Starts the host's DNS server, on 127.0.0.1."""
        fixed = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"]
        fixed += ["--listen-address=127.0.0.1", "--bind-interfaces", "--local=/test/"]
        logging = ["--log-queries", f"--log-facility={self.dns_log}"]
        return self.daemon(53, "dnsmasq", *fixed, *logging, *options)

    def names_asked(self):
        """All names that reached the DNS server. A query of its own shows that the log is whole."""
        with contextlib.suppress(socket.gaierror):
            socket.getaddrinfo("marker.test.", None)
        wait_until(lambda: "marker.test" in self.dns_log.read_text(), "dnsmasq logs a query")
        return set(re.findall(r"query\[\S+ (\S+)", self.dns_log.read_text())) - {"marker.test"}

    def make_certificate(self):
        """For both SITES. Returns the file of its key."""
        key = self.directory / "key.pem"
        names = ",".join(f"DNS:{name}" for name in SITES)
        request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        subject = ["-subj", "/CN=test", "-addext", f"subjectAltName={names}"]
        files = ["-keyout", key, "-out", self.certificate]
        tool("openssl", *request, *subject, *files, capture_output=True)
        return key

    def https(self):
        """Both SITES on one address. The server's `hellos` are the names that it was asked for."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.make_certificate())
        server = self.serve(PUBLIC, 443, servers.website(self.site, context))
        server.hellos = []
        context.sni_callback = lambda handle, name, context: server.hellos.append(name)
        return server
