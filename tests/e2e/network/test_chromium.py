"""Debian's Chromium loads granted pages under std/chromium, and the gate still checks the name."""

import base64
import json
import ssl
from pathlib import Path

import pytest

from .support.inspected import trust

pytestmark = [pytest.mark.modes("root", "rootless"), pytest.mark.needs("chromium")]

BASE = "use std/base, std/chromium\n"
MANAGED = Path("/etc/chromium/policies/managed")
PAGE = """<body><script>
for (const host of ["good", "evil"]) {
  const request = new XMLHttpRequest();
  request.open("GET", `https://${host}.test/page`, false);
  try { request.send(); document.write(`[${host} ${request.responseText}]`); }
  catch { document.write(`[${host} failed]`); }
}
</script>"""


def browse(ambit, rules, *flags, **keywords):
    page = ambit.file(ambit.outside / "page.html", PAGE)
    flags += ("--headless", "--no-sandbox", "--disable-web-security", "--user-data-dir=/tmp/data")
    command = ["chromium", *flags, "--dump-dom", page.as_uri()]
    result = ambit.run(f"{BASE}read {page}\n{rules}", *command, **keywords)
    return result.stdout.rpartition("</script>")[2].partition("</body>")[0]


def test_a_granted_page_loads_and_another_name_on_its_address_does_not(ambit, network):
    server = network.https()
    flags = ["--ignore-certificate-errors", "--host-resolver-rules=MAP evil.test good.test"]
    assert browse(ambit, "connect good.test", *flags) == "[good hello][evil failed]"
    assert set(server.hellos) == {"good.test"}
    assert not MANAGED.exists()


@pytest.mark.modes("rootless")
def test_its_decoy_passes_under_ech(ambit, network):
    network.https()
    rules = "hide /etc/chromium\nconnect good.test ech\nconnect evil.test"
    assert browse(ambit, rules, "--ignore-certificate-errors") == "[good hello][evil failed]"


def test_an_inspected_host_beside_one_that_the_hosts_own_settings_trust(ambit, network):
    network.https()
    trust(network.certificate)
    der = ssl.PEM_cert_to_DER_cert(network.certificate.read_text())
    MANAGED.mkdir(parents=True)
    settings = {"CACertificates": [base64.b64encode(der).decode()]}
    (MANAGED / "company.json").write_text(json.dumps(settings))
    rules = "request GET https://good.test/page\nconnect evil.test"
    assert browse(ambit, rules) == "[good hello][evil hello]"


@pytest.mark.parametrize("files", [BASE + "use std/shell", "read /\nrun any"])
def test_the_browsers_other_settings_keep_their_rules(ambit, files):
    top = MANAGED.parents[1]
    (top / "secret").write_text("secret")
    (top / "folder").mkdir()
    (top / "folder/file").write_text("kept\n")
    (top / "link").symlink_to("folder/file")
    script = f"""
        cd {top}; cat link secret; touch new folder/new {MANAGED}/new; chmod +w {MANAGED}/*
        ls master_preferences {MANAGED}; grep -c Encrypted {MANAGED}/*
    """
    result = ambit.sh(f"{files}\nhide {top}/secret\nconnect good.test", script)
    listed = ["master_preferences", f"{MANAGED}:", "zz-ambit.json"]
    assert result.stdout.split() == ["kept", *listed, "1"]
    assert result.stderr.count("Read-only file system") == 4
    offline = ambit.run(files, "ls", top)
    assert "policies" not in offline.stdout and "secret" in offline.stdout
