"""Budgets count across all of a run's connections, and a spent one shows as a reset."""

import time

import pytest

from .support import servers
from .support.messages import hello, request
from .support.network import PUBLIC

pytestmark = pytest.mark.modes("root", "rootless")


def test_upload_is_shared_and_exact(sandbox, network):
    server = network.serve(PUBLIC, 7, servers.count)
    network.serve(PUBLIC, 8, servers.count)
    box = sandbox("connect good.test:7 upload 10KiB", "connect good.test:8")
    assert box.upload("good.test", 7, 6000) == b"6000"
    assert box.upload("good.test", 7, 4240) == b"4240"
    assert box.upload("good.test", 7, 1) == "ECONNRESET"
    assert box.upload("good.test", 8, 50000) == b"50000"
    assert sum(map(len, server.received())) == 10240
    assert box.end().count("upload 10KiB") >= 1


@pytest.mark.parametrize("protocol", ["tcp", "tls", "http"])
def test_an_upload_is_cut_at_the_budget(sandbox, network, protocol):
    server = network.serve(PUBLIC, 7, servers.says(b"not a retry"))
    post = request("Content-Length: 100000", line="POST / HTTP/1.1")
    start = {"tcp": b"", "tls": hello(b"good.test"), "http": post}[protocol]
    box = sandbox(f"connect good.test:7 {protocol} upload 10KiB")
    assert box.talk("good.test", 7, start + bytes(100000)) == "ECONNRESET"
    assert len(server.received()[0]) <= 10240


def test_downloads_are_not_charged_as_upload(sandbox, network):
    network.serve(PUBLIC, 7, servers.says(bytes(1 << 20)))
    assert sandbox("connect good.test:7 upload 1KiB").download("good.test", 7) == 1 << 20


@pytest.mark.parametrize("budget", ["total 3", "rate 3/min"])
def test_connections_are_counted(sandbox, network, budget):
    server = network.serve(PUBLIC, 7)
    box = sandbox(f"connect good.test:7 {budget}", "connect evil.test:7")
    assert [box.talk("good.test", 7, b"x") for _ in range(5)] == [b"x"] * 3 + ["ECONNRESET"] * 2
    assert box.talk("evil.test", 7, b"y") == b"y"
    assert server.received() == [b"x"] * 3 + [b"y"]
    assert budget in box.end()


def test_every_matching_grant_is_charged(sandbox, network):
    network.name("a.good.test b.good.test", PUBLIC)
    network.serve(PUBLIC, 7)
    box = sandbox("connect *.good.test:7 total 3", "connect a.good.test:7 total 2")
    outcomes = [box.talk(f"{label}.good.test", 7, b"x") for label in "aaabb"]
    assert outcomes == [b"x", b"x", "ECONNRESET", b"x", "ECONNRESET"]


def test_bandwidth_is_shared_by_connections_and_directions(sandbox, network):
    size = 256 << 10
    network.serve(PUBLIC, 7, servers.count)
    network.serve(PUBLIC, 8, servers.says(bytes(size)))
    box = sandbox("connect good.test:7-8", "limit bandwidth 1MiB/s")
    box.lookup("good.test")
    started = time.monotonic()
    for _ in range(2):
        assert box.upload("good.test", 7, size) == b"%d" % size
        assert box.download("good.test", 8) == size
    # Only a lower bound, which a slow machine cannot break. A tenth of a second may burst.
    assert time.monotonic() - started >= 0.89
