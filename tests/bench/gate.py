"""The gate beside a direct connection and socat: throughput, time to connect, and memory.

This file is also the server and the client, so that all rivals run the same code. Clients look the
name up once; the gate's own lookup for each connection, in /etc/hosts, counts against the gate.
"""

import contextlib
import os
import resource
import socket
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

ROUNDS = int(os.environ.get("AMBIT_BENCH_ROUNDS", "15"))
SERVER, SOCAT = "192.0.2.10", "192.0.2.20"
SINK_PORT, SOURCE_PORT, PING_PORT, HOLD_PORT = PORTS = range(7001, 7005)
TRANSFER_SIZE = 256 << 20
BLOCK_SIZE = 256 << 10
CONNECTIONS_PER_ROUND = 200
OPEN_CONNECTIONS = 5000


def pour(handle):
    block = bytes(BLOCK_SIZE)
    for _ in range(TRANSFER_SIZE // BLOCK_SIZE):
        handle.sendall(block)
    handle.shutdown(socket.SHUT_WR)


def drain(handle):
    block = bytearray(BLOCK_SIZE)
    if sum(iter(lambda: handle.recv_into(block), 0)) != TRANSFER_SIZE:
        raise RuntimeError("bytes were lost")


def pong(handle):
    handle.sendall(handle.recv(1))


def ping(address, port):
    handle = socket.socket()
    handle.connect((address, port))
    handle.sendall(b"x")
    if handle.recv(1) != b"x":
        raise RuntimeError("no answer")
    return handle


def serve_port(listener, attend, kept):
    while True:
        handle = listener.accept()[0]
        attend(handle)
        handle.close() if kept is None else kept.append(handle)


def serve():
    """Serves until its input ends."""
    for port, attend in zip(PORTS, (drain, pour, pong, pong)):
        listener = socket.create_server((SERVER, port), backlog=4096)
        arguments = (listener, attend, [] if port == HOLD_PORT else None)
        threading.Thread(target=serve_port, args=arguments, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


def transfer(address, port):
    """Megabytes a second."""
    started = time.perf_counter()
    with socket.create_connection((address, port)) as handle:
        pour(handle) if port == SINK_PORT else drain(handle)
        handle.recv(1)
    return TRANSFER_SIZE / (time.perf_counter() - started) / 1e6


def connect(address):
    """Milliseconds to connect, and to get one byte there and back."""
    times = []
    for _ in range(CONNECTIONS_PER_ROUND):
        started = time.perf_counter()
        with ping(address, PING_PORT):
            times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def be_client(host):
    address = socket.gethostbyname(host)
    held = []
    jobs = {
        "upload": lambda: transfer(address, SINK_PORT),
        "download": lambda: transfer(address, SOURCE_PORT),
        "connect": lambda: connect(address),
        "hold": lambda: held.extend(ping(address, HOLD_PORT) for _ in range(OPEN_CONNECTIONS)),
    }
    for line in sys.stdin:
        print(jobs[line.strip()]() or 0, flush=True)


def start_self(stack, *arguments, prefix=(), **identity):
    command = [*prefix, "/usr/bin/python3", "-c", Path(__file__).read_text(), *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return stack.enter_context(subprocess.Popen(command, cwd="/", **pipes, **identity))


def ask(client, job):
    print(job, file=client.stdin, flush=True)
    return float(client.stdout.readline())


def start_servers(stack):
    for address in (SERVER, SOCAT):
        subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"{SERVER} server.test\n")
    for port in PORTS:
        ends = [f"TCP-LISTEN:{port},bind={SOCAT},fork,nodelay", f"TCP:{SERVER}:{port},nodelay"]
        socat = stack.enter_context(subprocess.Popen(["socat", "-b", str(BLOCK_SIZE), *ends]))
        stack.callback(socat.terminate)
    start_self(stack, "serve").stdout.readline()


def gate_memory(supervisor):
    """The peak resident size of the supervisor's gate, in MiB."""
    for pid in Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split():
        status = Path(f"/proc/{pid}/status").read_text()
        if status.startswith("Name:\tambit-gate"):
            return int(status.partition("VmHWM:")[2].split()[0]) / 1024
    raise RuntimeError("the run has no gate")


def compare(clients):
    from support import interleave, report

    for job, unit in (("upload", "MB/s"), ("download", "MB/s"), ("connect", "ms")):
        measures = {name: lambda each=each: ask(each, job) for name, each in clients.items()}
        samples = interleave(measures, ROUNDS, warm_up=1)
        report(f"One connection: {job}", samples, "direct", unit)
    for name in list(clients)[1:]:
        added = statistics.median(samples[name]) - statistics.median(samples["direct"])
        print(f"  {name} adds {added:.3f} ms")


def main():
    from support import private_bench

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with private_bench() as bench, contextlib.ExitStack() as stack:
        start_servers(stack)
        rules = f"use std/base, std/python\nconnect server.test:{PORTS[0]}-{PORTS[-1]}"
        prefix = bench.prefix("gate", rules)
        user = {"user": bench.machine.user.id, "group": bench.machine.user.id, "extra_groups": []}
        clients = {
            "direct": start_self(stack, SERVER),
            "socat": start_self(stack, SOCAT),
            "gate, as root": start_self(stack, "server.test", prefix=prefix),
            "gate, rootless": start_self(stack, "server.test", prefix=prefix, **user),
        }
        compare(clients)
        ask(clients["gate, as root"], "hold")
        memory = gate_memory(clients["gate, as root"].pid)
        print(f"\n{OPEN_CONNECTIONS} open connections: the gate's peak is {memory:.1f} MiB")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    elif sys.argv[1] == "serve":
        serve()
    else:
        be_client(sys.argv[1])
