"""Servers behind an inspected name, with a certificate that the host trusts."""

import collections
import shutil
import ssl
from pathlib import Path

from .network import PUBLIC, tool

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
Reply = collections.namedtuple("Reply", "status headers body")

NGINX = """
daemon off; master_process off; user root; pid {directory}/nginx.pid; error_log stderr crit;
events {{}}
http {{
    log_format brief '$request_method $request_uri $status $remote_user';
    access_log {directory}/access.log brief;
    client_body_temp_path /run/nginx; fastcgi_temp_path /run/nginx; proxy_temp_path /run/nginx;
    scgi_temp_path /run/nginx; uwsgi_temp_path /run/nginx;
    client_max_body_size 0;
    server {{
        listen {address}:443 ssl http2;
        ssl_protocols TLSv1.2 TLSv1.3;
        ssl_certificate {certificate}; ssl_certificate_key {key};
        root {site};
        {locations}
    }}
}}
"""


def trust(certificate):
    """Adds it to the host's hashed directory, which is the test's own."""
    command = ["openssl", "x509", "-hash", "-noout", "-in", certificate]
    name = tool(*command, capture_output=True).stdout.strip()
    shutil.copyfile(certificate, Path("/etc/ssl/certs") / f"{name}.0")


def start_nginx(network, locations=""):
    """Serves `network.site`. Returns a function that gives the lines of its access log."""
    key = network.make_certificate()
    trust(network.certificate)
    settings = network.directory / "nginx.conf"
    places = {"directory": network.directory, "site": network.site, "address": PUBLIC}
    settings.write_text(
        NGINX.format(certificate=network.certificate, key=key, locations=locations, **places)
    )
    network.daemon(443, "nginx", "-e", "stderr", "-c", settings)
    return lambda: (network.directory / "access.log").read_text().splitlines()


def start_tls(network, serve, address=PUBLIC, port=443, trusted=True):
    """A server whose peers hold what arrived inside TLS."""
    key = network.directory / "key.pem"
    if not key.exists():
        network.make_certificate()
    if trusted:
        trust(network.certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(network.certificate, key)

    def attend(peer):
        peer.socket = context.wrap_socket(peer.socket, server_side=True)
        with peer.socket:
            serve(peer)

    return network.serve(address, port, attend)


def answers(answer=lambda head: OK):
    """Calls answer(head) whenever an empty line arrives, and sends what it returns."""

    def serve(peer):
        done = 0
        while peer.read():
            while (end := peer.data.find(b"\r\n\r\n", done)) >= 0:
                peer.socket.sendall(answer(peer.data[done:end + 4]))
                done = end + 4

    return serve


def request(start="GET /", *headers, host="good.test", body=""):
    lines = [f"{start} HTTP/1.1", *([f"Host: {host}"] if host else []), *headers, "", body]
    return "\r\n".join(lines).encode("latin-1")


def ask(box, *arguments, host="good.test", port=443, **keywords):
    """Makes one request on a connection of its own."""
    named = host if port == 443 else f"{host}:{port}"
    return Reply(*box.requests(host, port, request(*arguments, host=named, **keywords))[0])


def statuses(box, *messages):
    return [reply[0] for reply in box.requests("good.test", 443, *messages)]
