"""A secret goes into request headers to its host, and is nowhere that the workload can look."""

import base64
import contextlib
import os
import re
import urllib.parse
from pathlib import Path

import pytest

from .support.inspected import answers, ask, request, start_tls
from .support.sandbox import Sandbox

pytestmark = pytest.mark.modes("rootless")
every_mode = pytest.mark.modes("root", "rootless", "sudo")

VALUE = "sk-7f3a9c1e/5b2d+8e4f6a0c=real"
RULES = "secret KEY for good.test\nconnect good.test, evil.test"
SHELL = f"use std/base, std/shell\n{RULES}"


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


@pytest.fixture
def key(ambit):
    return ambit.file(ambit.outside / "key", VALUE + "\n", 0o600)


@every_mode
@pytest.mark.parametrize("source", ["file", "variable"])
def test_the_value_goes_only_into_headers_to_its_host(ambit, network, key, source):
    server = start_tls(network, answers())
    given = {"options": ["--secret", f"KEY={key}"]} if source == "file" else {"env": {"KEY": VALUE}}
    rules = "secret KEY for good.test\nrequest * https://good.test/*, https://evil.test/*"
    box = Sandbox(ambit, rules + ", https://good.test:444/*", **given)
    other_port = start_tls(network, answers(), port=444)
    stand_in = box.variable("KEY")
    assert re.fullmatch("ambit-stand-in-[0-9a-f]{32}", stand_in)

    def headers(secret):
        return [f"X-Key: {secret},{secret}", f"Authorization: {basic('me:' + secret)}"]

    sent = [f"POST /{stand_in}?{stand_in}", *headers(stand_in), f"Content-Length: {len(stand_in)}"]
    for place in ({}, {"host": "evil.test"}, {"port": 444}):
        assert ask(box, *sent, body=stand_in, **place).status == 200
    assert ask(box, "TRACE /").status == 403
    box.end()
    own, foreign = (data.decode().split("\r\n") for data in server.received(2))
    assert own[2:4] == headers(VALUE)
    assert (own[0], own[-1]) == (f"{sent[0]} HTTP/1.1", stand_in)
    assert foreign[2:4] == other_port.received()[0].decode().split("\r\n")[2:4] == headers(stand_in)


def test_the_value_is_taken_out_of_responses(ambit, network):
    def reflect(head):
        token = re.search(rb"Authorization: (.*)\r", head)[1].decode()
        lines = [f"HTTP/1.1 401 {VALUE}", f"X-Seen: <{token}>", "Transfer-Encoding: chunked"]
        lines += [f"Location: /?key={urllib.parse.quote(VALUE, safe='')}", ""]
        lines += [part for letter in f"bad {VALUE}, {token}" for part in (f"1;{VALUE[:7]}", letter)]
        return "\r\n".join([*lines, "0", f"X-Late: {VALUE}", "", ""]).encode()

    server = start_tls(network, answers(reflect))
    box = Sandbox(ambit, RULES, env={"KEY": VALUE})
    stand_in = box.variable("KEY")
    for token, real in ((stand_in, VALUE), (basic(f"{stand_in}:"), basic(f"{VALUE}:"))):
        reply = ask(box, "GET /", f"Authorization: {token}", "Accept-Encoding: gzip")
        assert reply.headers["X-Seen"] == f"<{token}>"
        assert reply.headers["Location"] == f"/?key={stand_in}"
        masked = real.replace(real.split()[-1], "*" * len(real.split()[-1]))
        assert reply.body == f"bad {'*' * len(VALUE)}, {masked}"

    box.connect_inspected("raw", "good.test")
    box.send("raw", request("GET /", f"Authorization: {stand_in}"))
    assert VALUE[:7].encode() not in box.receive_until("raw", b"\r\n0\r\n\r\n")
    ask(box, "GET /", "Authorization: none", "Accept-Encoding: gzip")
    box.end()
    assert [b"gzip" in data for data in server.received(4)] == [False, False, False, True]


@pytest.mark.parametrize("chunk", [1, 1000])
@pytest.mark.parametrize("part", [VALUE[:12], VALUE[6:18]])
def test_a_secret_that_holds_another_is_masked_whole(ambit, network, part, chunk):
    text = f"<{VALUE}> <{part}> <{VALUE[:7]}> {part}"
    pieces = re.findall(f".{{1,{chunk}}}", text)
    body = "".join(f"{len(piece):x}\r\n{piece}\r\n" for piece in [*pieces, ""])
    response = f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{body}".encode()
    start_tls(network, answers(lambda head: response))
    box = Sandbox(ambit, f"secret ID for good.test\n{RULES}", env={"ID": part, "KEY": VALUE})
    reply = ask(box, "GET /", f"X-Key: {box.variable('KEY')}")
    assert reply.body == f"<{'*' * len(VALUE)}> <{'*' * 12}> <{VALUE[:7]}> {'*' * 12}"


def test_an_unverified_server_gets_nothing(ambit, network):
    server = start_tls(network, answers(), trusted=False)
    box = Sandbox(ambit, RULES, env={"KEY": VALUE})
    assert ask(box, "GET /", f"X-Key: {box.variable('KEY')}").status == 502
    assert server.received() == [b""]
    box = Sandbox(ambit, RULES, env={"KEY": VALUE, "SSL_CERT_FILE": network.certificate})
    assert ask(box, "GET /", f"X-Key: {box.variable('KEY')}").status == 200


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(each for child in children for each in family(int(child)))]


def holds_value(pid):
    """Searches the process's command line, environment and writable memory."""
    found = [Path(f"/proc/{pid}/{name}").read_bytes() for name in ("cmdline", "environ")]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(each, 16) for each in line.split()[0].split("-"))
            with contextlib.suppress(OSError):
                if "w" in line.split()[1]:
                    found.append(os.pread(memory.fileno(), min(end - start, 8 << 20), start))
    return any(VALUE[3:-5].encode() in each for each in found)


@every_mode
@pytest.mark.parametrize("source", ["file", "variable"])
def test_only_the_gate_holds_the_value(ambit, network, key, source):
    start_tls(network, answers())
    log = ambit.outside / "audit.jsonl"
    options = ["--audit", log, *(["--secret", f"KEY={key}"] if source == "file" else [])]
    box = Sandbox(ambit, RULES, options=options, env={"KEY": VALUE} if source == "variable" else {})
    assert ask(box, "GET /", f"X-Key: {box.variable('KEY')}").status == 200
    processes = family(box.process.supervisor())
    holders = [Path(f"/proc/{pid}/comm").read_text() for pid in processes if holds_value(pid)]
    assert len(processes) >= 5 and holders == ["ambit-gate\n"]
    assert VALUE not in box.end() + log.read_text()


@every_mode
def test_the_file_is_hidden_inside(ambit):
    real = ambit.file(ambit.workspace / "keys/real", VALUE)
    ambit.file(ambit.workspace / "keys/other", "other")
    (ambit.workspace / "key").symlink_to("keys/real")
    script = "cat keys/other key keys/real; mv keys moved; ln keys/real copy; cat moved/real copy"
    rules = f"{SHELL}\nwrite {ambit.workspace}"
    assert ambit.sh(rules, script, options=["--secret", "KEY=key"]).stdout == "other"
    assert real.read_text() == VALUE


@pytest.mark.modes("sudo")
def test_the_file_is_read_with_the_invoking_users_rights(ambit, key):
    assert ambit.sh(SHELL, ":", options=["--secret", f"KEY={key}"]).returncode == 0
    os.chown(key, 0, 0)
    result = ambit.sh(SHELL, ":", options=["--secret", f"KEY={key}"])
    assert result.returncode == 125 and "Permission denied" in result.stderr


def test_values_are_taken_as_people_save_them(ambit, network):
    server = start_tls(network, answers())
    saved = ambit.file(ambit.outside / "saved", f"\ufeff {VALUE}\r\n")
    reader, writer = os.pipe()
    os.write(writer, b"from a pipe\n")
    os.close(writer)
    os.fchown(reader, ambit.account.id, ambit.account.id)
    options = ["--secret", f"KEY={saved}", "--secret", f"PIPED=/dev/fd/{reader}"]
    rules = f"{RULES}\nsecret PIPED for good.test, evil.test"
    box = Sandbox(ambit, rules, options=options, env={"KEY": "overruled"}, pass_fds=[reader])
    os.close(reader)
    ask(box, "GET /", f"X: [{box.variable('KEY')}] [{box.variable('PIPED')}]")
    box.end()
    assert f"X: [{VALUE}] [from a pipe]\r\n".encode() in server.received()[0]


def test_a_secret_grants_nothing(ambit):
    box = Sandbox(ambit, "secret KEY for good.test", env={"KEY": VALUE})
    assert box.variable("KEY").startswith("ambit-stand-in-")
    assert box.lookup("good.test").startswith("EAI_")


def test_a_missing_or_unfit_secret_stops_the_start(ambit, key):
    def refusal(*options, rules=SHELL, script="echo ran", **keywords):
        words = [word for option in options for word in ("--secret", option)]
        result = ambit.sh(rules, script, options=words, **keywords)
        assert (result.returncode, result.stdout) == (125, "") and VALUE not in result.stderr
        return result.stderr

    def holding(content):
        return f"KEY={ambit.file(ambit.outside / 'unfit', content)}"

    assert "pass --secret KEY=FILE, or set $KEY" in refusal()
    assert "is empty" in refusal(env={"KEY": ""})
    assert "is empty" in refusal(holding("\n"))
    assert "second line" in refusal(holding(f"{VALUE}\r\nX-Added: 1"))
    assert "control character" in refusal(holding(f"{VALUE}\0"))
    assert "longer than" in refusal("KEY=/dev/zero")
    assert "No such file" in refusal(f"KEY={VALUE}")
    assert "Is a directory" in refusal("KEY=/")
    assert "takes NAME=FILE" in refusal("KEY")
    assert "given twice" in refusal(f"KEY={key}", f"KEY={key}")
    assert "no `secret` of that name" in refusal(f"KEY={key}", rules="use std/base, std/shell")
    assert "command holds" in refusal(f"KEY={key}", script=f"echo {VALUE}")
    assert "$COPY holds" in refusal(f"KEY={key}", rules=f"{SHELL}\nenv COPY", env={"COPY": VALUE})
    assert "SSL_CERT_FILE" in refusal(f"KEY={key}", env={"SSL_CERT_FILE": "/nowhere"})
    with key.open() as opened:
        assert "standard stream" in refusal("KEY=/dev/stdin", stdin=opened)
        assert "own path" in refusal(f"KEY=/dev/fd/{opened.fileno()}", pass_fds=[opened.fileno()])
    assert ambit.sh(SHELL, "echo ran", options=["--secret", f"KEY={key}"]).stdout == "ran\n"
    os.link(key, ambit.outside / "second")
    assert "hard link" in refusal(f"KEY={key}")
