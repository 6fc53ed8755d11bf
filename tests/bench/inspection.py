"""An inspected host beside nginx as a reverse proxy that does the same work.

Both end TLS, check the path, put a key into a header, and keep verified TLS connections to one
server, another nginx. Each has one process. The client is wrk.
"""

import contextlib
import os
import re
import subprocess

from e2e.network.support.inspected import start_nginx
from e2e.network.support.network import OTHER, PUBLIC, Network
from support import interleave, private_bench, report, time_commands

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "7"))
LARGE_SIZE = 16 << 20

PROXY = """
daemon off; master_process off; user root; pid {directory}/proxy.pid; error_log stderr crit;
events {{}}
http {{
    access_log off; keepalive_requests 10000000;
    client_body_temp_path /run/proxy; fastcgi_temp_path /run/proxy; proxy_temp_path /run/proxy;
    scgi_temp_path /run/proxy; uwsgi_temp_path /run/proxy;
    upstream api {{ server {server}:443; keepalive 64; keepalive_requests 10000000; }}
    server {{
        listen {address}:8443 ssl; ssl_protocols TLSv1.3;
        ssl_certificate {certificate}; ssl_certificate_key {directory}/key.pem;
        location /v1/ {{
            proxy_pass https://api; proxy_http_version 1.1; proxy_buffering off;
            proxy_buffer_size 16k; proxy_buffers 8 16k;
            proxy_set_header Connection ""; proxy_set_header Host good.test;
            proxy_set_header Authorization "Bearer the-real-key";
            proxy_ssl_protocols TLSv1.3; proxy_ssl_name good.test;
            proxy_ssl_verify on; proxy_ssl_trusted_certificate {certificate};
        }}
    }}
}}
"""
SERVER = """
access_log off; keepalive_requests 10000000;
if ($http_authorization != "Bearer the-real-key") { return 401; }
"""
RULES = """
use std/base
run sh, wrk, true
request GET https://good.test/v1/* total 1000000000
secret KEY for good.test
"""


def start_servers(network):
    network.name("good.test", PUBLIC)
    (network.site / "v1").mkdir()
    (network.site / "v1/small").write_bytes(b"x" * 1023 + b"\n")
    (network.site / "v1/large").write_bytes(os.urandom(LARGE_SIZE))
    start_nginx(network, SERVER)
    settings = network.directory / "proxy.conf"
    places = {"directory": network.directory, "server": PUBLIC, "address": OTHER}
    settings.write_text(PROXY.format(certificate=network.certificate, **places))
    network.daemon(8443, "nginx", "-e", "stderr", "-c", settings)


def load(prefix, url, connections, scale):
    """A measure: requests a second, times `scale`."""
    script = f'exec wrk -t1 -c{connections} -d2s -H "Authorization: Bearer $KEY" {url}'

    def measure():
        command = [*prefix, "sh", "-c", script]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        if "Non-2xx" in output or re.search(r"(connect|read|write) [1-9]", output):
            raise RuntimeError(output)
        return float(re.search(r"Requests/sec: +(\S+)", output)[1]) * scale

    return measure


def main():
    os.environ["KEY"] = "the-real-key"
    with private_bench() as bench, contextlib.chdir("/"):
        network = Network(bench.machine.directory / "network")
        inspected = bench.prefix("inspected", RULES)
        audit = ["--audit", bench.machine.directory / "audit.jsonl"]
        rivals = {
            "nginx": ([], f"{OTHER}:8443"),
            "gate": (inspected, "good.test"),
            "gate, --audit": ([inspected[0], *audit, *inspected[1:]], "good.test"),
        }
        with network.resources:
            start_servers(network)
            for title, file, connections, scale, unit in (
                ("1 KiB on 16 kept-alive connections", "small", 16, 1, "requests/s"),
                ("1 KiB on one kept-alive connection", "small", 1, 1, "requests/s"),
                ("16 MiB on one connection", "large", 1, LARGE_SIZE / 1e6, "MB/s"),
            ):
                measures = {
                    name: load(prefix, f"https://{host}/v1/{file}", connections, scale)
                    for name, (prefix, host) in rivals.items()
                }
                report(title, interleave(measures, ROUNDS, warm_up=0), "nginx", unit)

        plain = bench.prefix("plain", "use std/base\nrun sh, wrk, true\nconnect good.test")
        starts = {"connect": [*plain, "true"], "request and secret": [*inspected, "true"]}
        report("Start to exit of `true`", time_commands(starts, 10 * ROUNDS), "connect")


if __name__ == "__main__":
    main()
