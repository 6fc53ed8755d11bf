"""Inside, a client trusts the run's authority for inspected hosts, and for others what it would
trust outside. good.test is inspected and evil.test is not; one company certificate serves both."""

import os
import shutil
from pathlib import Path

import pytest

from harness.namespaces import mount

from .support.inspected import trust
from .support.network import tool

pytestmark = [pytest.mark.modes("root", "rootless"), pytest.mark.needs("curl", "node", "openssl")]

BASE = "use std/base, std/shell, std/python\nrun curl, node\n"
RULES = BASE + "request GET https://good.test/page\nconnect evil.test\n"
SYSTEM_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
FETCH = {
    "curl": "curl -sS $url",
    "python": "python3 -c 'import sys, urllib.request as r; "
    "print(r.urlopen(sys.argv[1]).read().decode(), end=\"\")' $url",
    "node": "node -e 'fetch(process.argv[1]).then(r => r.text())"
    ".then(text => process.stdout.write(text))' $url",
}


def fetch(ambit, rules, *clients, hosts="good evil", **keywords):
    """Gives each page, or `failed`, in the order of the hosts and then of the clients."""
    steps = "".join(f"{FETCH[client]} || printf failed; echo; " for client in clients)
    script = f"for host in {hosts}; do url=https://$host.test/page; {steps} done"
    return ambit.sh(rules, script, **keywords).stdout.split()


@pytest.fixture
def company(network):
    network.https()
    return network.certificate


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
def test_the_launchers_authority_serves_both_kinds_of_host(ambit, company, variable):
    assert fetch(ambit, RULES, *FETCH, env={variable: company}) == ["hello"] * 6


def test_without_it_neither_is_trusted(ambit, company):
    others = {"CURL_CA_BUNDLE": company}
    *answer, last = fetch(ambit, RULES, "curl", env=others)
    assert "verified" in " ".join(answer) and last == "failed"


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
def test_a_variable_that_the_policy_passes_in(ambit, company, variable):
    rules = RULES + f"env {variable}\nread {company}"
    assert fetch(ambit, rules, "curl", env={variable: company}) == ["hello"] * 2


def test_a_variable_that_the_policy_sets(ambit, company):
    rules = RULES + f'setenv CURL_CA_BUNDLE "{company}"\nread {company}'
    trusting = {"SSL_CERT_FILE": company}
    assert fetch(ambit, rules, "curl", env=trusting) == ["hello"] * 2
    assert "verified" in " ".join(fetch(ambit, rules, "curl", hosts="good"))
    count = ambit.sh(rules, 'grep -c BEGIN "$CURL_CA_BUNDLE"', env=trusting)
    assert count.stdout == "2\n"
    unseen = RULES + f'setenv CURL_CA_BUNDLE "{company}"'
    assert ambit.sh(unseen, "echo $CURL_CA_BUNDLE").stdout == f"{company}\n"


def test_a_policy_that_inspects_nothing(ambit, company):
    rules = BASE + "connect evil.test\n"
    assert fetch(ambit, rules, "python", hosts="evil") == ["failed"]
    env = {"SSL_CERT_FILE": company, "NODE_EXTRA_CA_CERTS": company}
    assert fetch(ambit, rules, "python", "node", hosts="evil", env=env) == ["hello"] * 2
    assert fetch(ambit, rules + f"hide {company}", "python", hosts="evil", env=env) == ["failed"]
    show = 'echo "$SSL_CERT_FILE,$GIT_SSL_CAINFO"'
    assert ambit.sh(BASE, show, env=env).stdout == ",\n"
    assert ambit.sh(rules, show, env={"SSL_CERT_FILE": SYSTEM_BUNDLE}).stdout == ",\n"
    passed = rules + f"env SSL_CERT_FILE\nread {company}"
    assert ambit.sh(passed, show, env=env).stdout == f"{company},\n"


def test_node_gets_its_authority_even_if_the_system_has_it(ambit, company):
    trust(company)
    result = ambit.sh(BASE + "connect evil.test", 'grep -c BEGIN "$NODE_EXTRA_CA_CERTS"',
                      env={"NODE_EXTRA_CA_CERTS": company})
    assert result.stdout == "1\n"


def test_a_file_as_people_save_it_and_no_key_gets_in(ambit, network, company):
    key = (network.directory / "key.pem").read_text()
    damaged = "-----BEGIN CERTIFICATE-----\nnot base64!\n-----END CERTIFICATE-----\n"
    indented = "".join("  " + line for line in company.read_text().splitlines(True))
    text = f"\ufeff{damaged}# the company's\n{key}{indented}".rstrip().replace("\n", "\r\n")
    ambit.file(ambit.workspace / "my ca.pem", text)
    env = {"SSL_CERT_FILE": "my ca.pem"}
    assert fetch(ambit, RULES, "curl", env=env) == ["hello"] * 2
    inside = ambit.sh(RULES, f"cat /dev/ambit/*.pem {SYSTEM_BUNDLE} | grep -c PRIVATE", env=env)
    assert inside.stdout == "0\n"


def test_a_file_of_no_use_is_named_and_the_run_goes_on(ambit):
    os.mkfifo(ambit.outside / "pipe")
    ambit.file(ambit.outside / "binary", b"\x30\x82\x00\x01")
    causes = {"missing": "No such file", "pipe": "not a regular file", "binary": "no certificate"}
    for name, cause in causes.items():
        result = ambit.run(RULES, "true", env={"NODE_EXTRA_CA_CERTS": ambit.outside / name})
        assert result.returncode == 0
        assert "NODE_EXTRA_CA_CERTS" in result.stderr and cause in result.stderr


@pytest.mark.parametrize("place", ["/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                   "/etc/ca-certificates/extracted/tls-ca-bundle.pem", "hashed"])
def test_the_hosts_authorities_wherever_it_keeps_them(ambit, company, place):
    mount("tmpfs", "/etc/ssl/certs", "tmpfs", options="mode=755")
    SYSTEM_BUNDLE.touch()
    if place == "hashed":
        trust(company)
    else:
        Path(place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(company, place)
        assert ambit.run(RULES, "grep", "-c", "BEGIN", place).stdout == "2\n"
    assert ambit.sh(RULES, "grep -c BEGIN $SSL_CERT_FILE").stdout == "2\n"
    assert fetch(ambit, RULES, "curl") == ["hello"] * 2


JAVA_STORE = Path("/etc/ssl/certs/java/cacerts")
JAVA_RULES = RULES + "use std/java\n"
FETCH_CLASS = """
public class Fetch {
    public static void main(String[] hosts) throws Exception {
        for (String host : hosts) {
            var page = java.net.URI.create("https://" + host + "/page").toURL().openStream();
            System.out.println(new String(page.readAllBytes()));
        }
    }
}
"""


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("java")
    (directory / "Fetch.java").write_text(FETCH_CLASS)
    tool("javac", directory / "Fetch.java")
    return directory


@pytest.fixture
def java(ambit, classes):
    program = ambit.file(ambit.outside / "Fetch.class", (classes / "Fetch.class").read_bytes())

    def run(*options, rules="", **keywords):
        command = ["java", "-XX:TieredStopAtLevel=1", *options, "-cp", ambit.outside, "Fetch"]
        policy = f"{JAVA_RULES}read {program}\n{rules}"
        return ambit.run(policy, *command, "good.test", "evil.test", **keywords)

    return run


def make_java_store(certificate, kind, password="changeit"):
    """Replaces the host's, which is the test's own."""
    JAVA_STORE.unlink()
    unprotected = ["certProtectionAlgorithm", "macAlgorithm"]
    options = [f"-J-Dkeystore.pkcs12.{name}=NONE" for name in unprotected]
    options += ["-storetype", kind, "-keystore", JAVA_STORE, "-storepass", password]
    tool("keytool", "-importcert", "-noprompt", "-file", certificate, *options, capture_output=True)


@pytest.mark.needs("java", "javac")
def test_java_with_the_launchers_authority(java, company):
    before = JAVA_STORE.read_bytes()
    result = java("-Djavax.net.ssl.trustStorePassword=changeit", env={"SSL_CERT_FILE": company})
    assert (result.stdout, result.stderr) == ("hello\nhello\n", "")
    assert JAVA_STORE.read_bytes() == before


@pytest.mark.modes("rootless")
@pytest.mark.needs("java", "javac")
@pytest.mark.parametrize("kind", ["JKS", "PKCS12"])
def test_java_keeps_what_its_own_store_trusts(java, company, kind):
    trust(company)
    make_java_store(company, kind)
    assert java().stdout == "hello\nhello\n"


@pytest.mark.modes("rootless")
@pytest.mark.needs("java", "javac")
def test_the_remedy_for_a_java_store_that_cannot_be_extended(java, company):
    make_java_store(company, "JKS", password="another")
    env = {"SSL_CERT_FILE": company}
    refused = java(env=env)
    (remedy,) = [word for word in refused.stderr.split() if word.startswith("-Djavax")]
    assert "PKIX" in refused.stderr
    assert java(remedy, env=env).stdout == "hello\nhello\n"


@pytest.mark.modes("rootless")
def test_a_runtime_outside_the_systems_directory(ambit):
    home = ambit.outside / "jdk"
    ambit.file(home / "bin/java", mode=0o755)
    store = ambit.file(home / "lib/security/cacerts", JAVA_STORE.read_bytes())
    for rules, extended in ((f"run {home}", True), (f"read {home}", False)):
        result = ambit.run(RULES + rules, "grep", "-ac", "Ambit run", store)
        assert (result.stdout != "0\n", result.stderr) == (extended, "")
