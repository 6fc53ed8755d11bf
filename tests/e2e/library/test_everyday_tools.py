"""std/tools, std/ssh, std/postgresql and std/redis, with the real programs.

std/autotools builds a project in test_init.py.
"""

from pathlib import Path

import pytest

from harness.checks import BASE, SHELL, WORKSPACE, assert_ends, assert_prints
from harness.waiting import wait_until

from ..network.conftest import network  # noqa: F401
from ..network.support.network import PUBLIC, tool


@pytest.mark.needs("rg", "jq", "curl", "less", "file", "perl", "strace")
def test_the_everyday_tools(ambit):
    rules = BASE + WORKSPACE + "use std/tools"
    ambit.file(ambit.workspace / "data.json", '{"answer": 42}\n')
    result = ambit.sh(rules, """
        set -e
        rg --files-with-matches answer . | xargs jq .answer | less
        curl -s "file://$PWD/data.json" | perl -MJSON::PP -ne 'print decode_json($_)->{answer}, $/'
        file --brief --mime-type data.json
    """)
    assert_prints(result, "42\n42\napplication/json\n")
    assert result.stderr == ""
    assert_ends(ambit.run(rules, "strace", "true"), 126, "run strace")


def start_ssh_server(ambit, network):  # noqa: F811
    """It accepts the launcher's key, and only ever prints a greeting. Returns that key's file."""
    key = ambit.directory(ambit.home / ".ssh") / "id_ed25519"
    assert_prints(ambit.spawn("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key).finish(), "")
    host_key = network.directory / "host"
    tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", host_key)
    ambit.file(key.with_name("known_hosts"), "* " + host_key.with_suffix(".pub").read_text())
    ambit.file(key.with_name("config"), "Host forge\nHostName good.test\nIdentitiesOnly yes\n"
               "IdentityFile ~/.ssh/id_ed25519\n", mode=0o600)
    with open("/etc/passwd", "a") as passwd:
        passwd.write("sshd:x:61299:65534::/run/sshd:/usr/sbin/nologin\n")
    Path("/run/sshd").mkdir()
    settings = {"ListenAddress": PUBLIC, "HostKey": host_key, "AuthorizedKeysFile": f"{key}.pub",
                "ForceCommand": "echo welcome", "StrictModes": "no", "PidFile": "none"}
    options = [f"-o{name}={value}" for name, value in settings.items()]
    network.daemon(22, "/usr/sbin/sshd", "-D", "-e", "-f", "/dev/null", *options)
    return key


@pytest.mark.modes("rootless", "sudo")
@pytest.mark.needs("ssh", "sshd", "ssh-agent")
def test_ssh_signs_through_the_agent(ambit, network):  # noqa: F811
    key = start_ssh_server(ambit, network)
    socket = ambit.outside / "agent.sock"
    env = {"SSH_AUTH_SOCK": socket}
    ambit.spawn("ssh-agent", "-D", "-a", socket)
    wait_until(socket.exists, "ssh-agent listens")
    rules = SHELL + "use std/ssh\nconnect good.test:22"
    command = ["ssh", "-oBatchMode=yes", "forge"]

    assert_ends(ambit.run(rules, *command, env=env), 255, "permission denied")
    assert ambit.spawn("ssh-add", key, env=env).finish().returncode == 0
    assert_prints(ambit.run(rules, *command, env=env), "welcome\n")
    assert_prints(ambit.run(rules, *command, options=["--set", f"ssh_agent={socket}"]), "welcome\n")
    assert_prints(ambit.sh(rules, "ls ~/.ssh", env=env), "config\nid_ed25519.pub\nknown_hosts\n")
    assert_ends(ambit.run(rules, "ssh", "evil.test", env=env), 255, "evil.test")
    assert_ends(ambit.run(rules, *command), 125, "$SSH_AUTH_SOCK is not set", "--preserve-env")


def test_a_parameter_from_a_variable_is_bounded_and_can_be_written(ambit):
    rules = SHELL + f"param out under {ambit.outside} default env:OUT\nwrite $out"
    assert_prints(ambit.run(rules, "touch", ambit.outside / "made", env={"OUT": ambit.outside}), "")
    assert (ambit.outside / "made").stat().st_uid == ambit.account.id
    assert_ends(ambit.run(rules, "true", env={"OUT": ambit.home}), 125, "is not under")
    assert_ends(ambit.run(rules, "true", env={"OUT": ""}), 125, "$OUT is not set")


@pytest.mark.modes("root", "rootless")
@pytest.mark.needs("psql")
def test_a_postgresql_server_inside(ambit):
    result = ambit.sh(SHELL + "use std/postgresql", """
        set -e
        server=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1)
        "$server/initdb" --no-sync --auth trust /tmp/data > /dev/null
        "$server/pg_ctl" --silent -D /tmp/data -l /tmp/log start
        /usr/bin/createdb shop
        psql -qAt shop -c "create extension citext" -c "select 'A'::citext = 'a'"
        psql -qAt -h localhost shop -c "select 6 * 7"
    """)
    assert_prints(result, "t\n42\n")


@pytest.mark.modes("root", "rootless")
@pytest.mark.needs("redis-server")
def test_a_redis_server_inside_and_one_on_the_host(ambit, network):  # noqa: F811
    rules = SHELL + "use std/redis\n"
    result = ambit.sh(rules, """
        redis-server --dir /tmp > /dev/null &
        until redis-cli ping > /dev/null 2>&1; do sleep 0.01; done
        redis-cli incrby answer 42 && redis-cli save
    """)
    assert_prints(result, "42\nOK\n")

    network.daemon(6379, "redis-server", "--bind", "127.0.0.1", "--dir", network.directory)
    assert ambit.run(rules, "redis-cli", "ping").returncode == 1
    assert_prints(ambit.run(rules + "connect localhost:6379", "redis-cli", "ping"), "PONG\n")
