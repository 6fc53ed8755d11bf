"""The host's public suffix list decides warnings, and never a bundle."""

import pytest

from harness.namespaces import mount

pytestmark = pytest.mark.modes("rootless")

RULES = "connect *.cloud.test, *.xn--bcher-kva.test, *.own.test\nconnect *.denied.test\n"
RULES += "deny connect *.users.denied.test"
LIST = """\
// ===BEGIN ICANN DOMAINS===\r
cloud.test\r
// own.test\r
!a.own.test\r
*.seiten.bücher.test\r
users.denied.test"""


def test_a_newer_list_warns_and_gives_the_same_bundle(ambit):
    def compiled():
        bundle = ambit.outside / "policy.ambc"
        program = ambit.programs / "ambit"
        assert ambit.spawn(program, "compile", policy, "-o", bundle).finish().returncode == 0
        checked = ambit.spawn(program, "check", policy).finish()
        lines = (checked.stdout + checked.stderr).splitlines()
        return bundle.read_bytes(), [line.split("`")[1] for line in lines if "customer" in line]

    policy = ambit.policy(RULES)
    bundle, suffixes = compiled()
    assert suffixes == []
    mount("tmpfs", "/usr/share/publicsuffix", "tmpfs", options="mode=755")
    assert compiled() == (bundle, [])
    with open("/usr/share/publicsuffix/public_suffix_list.dat", "wb") as file:
        file.write(LIST.encode())
    assert compiled() == (bundle, ["cloud.test", "seiten.xn--bcher-kva.test"])
