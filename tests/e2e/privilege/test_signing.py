"""Signed bundles, with the real ssh-keygen and the real sudo."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from harness.checks import BASE, SHELL, WORKSPACE
from harness.checks import assert_ends, assert_prints, assert_refuses_to_start
from harness.machine import OTHER_USER, USER_ID
from harness.namespaces import bind

ECHO = BASE + "run echo"
MACHINE_SIGNERS = Path("/etc/ambit/trusted-signers")


class Key:
    def __init__(self, ambit, name, kind="ed25519"):
        self.path = ambit.machine.directory / name
        subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", self.path], check=True)
        self.public = self.path.with_suffix(".pub").read_text().strip()

    def sign(self, bundle, *options, namespace="ambit"):
        command = ["ssh-keygen", "-q", "-Y", "sign", "-n", namespace, "-f", self.path, *options]
        made = subprocess.run(command, input=bundle.read_bytes(), capture_output=True, check=True)
        signature_of(bundle).write_bytes(made.stdout)
        return bundle


def signature_of(bundle):
    return Path(f"{bundle}.sig")


def trusting(ambit, text):
    return ["--trust", ambit.file(ambit.outside / "signers", text)]


def assert_starts(ambit, bundle, **keywords):
    assert_prints(ambit.run(bundle, "echo", "started", **keywords), "started\n")


@pytest.fixture
def key(ambit):
    return Key(ambit, "release")


@pytest.fixture
def signed(ambit, key):
    return key.sign(ambit.compile(ECHO))


@pytest.fixture
def trust(ambit, key):
    return trusting(ambit, f"ci@example.com {key.public}\n")


@pytest.fixture
def machine_signers(key):
    MACHINE_SIGNERS.parent.mkdir(exist_ok=True)
    MACHINE_SIGNERS.write_text(f"ci@example.com {key.public}\n")
    return MACHINE_SIGNERS


def test_only_the_signed_bytes_run(ambit, signed, trust):
    assert_starts(ambit, signed, options=trust)
    signed.write_bytes(ambit.compile(ECHO + "\nread /etc").read_bytes())
    assert_refuses_to_start(ambit, signed, "does not match", options=trust)
    assert_starts(ambit, signed)
    signed.write_bytes(b"not parsed before it is verified")
    assert_refuses_to_start(ambit, signed, "does not match", options=trust)


@pytest.mark.modes("rootless")
def test_each_bad_signature_is_named(ambit, key, signed, trust):
    assert_starts(ambit, key.sign(signed, "-O", "hashalg=sha256"), options=trust)
    whole = signature_of(signed).read_bytes()
    signature_of(signed).write_bytes(whole.replace(b"\n", b"\r\n"))
    assert_starts(ambit, signed, options=trust)
    for damaged in (b"", whole[:100], whole[:60] + whole[64:], whole.replace(b"END", b"DNE")):
        signature_of(signed).write_bytes(damaged)
        assert_refuses_to_start(ambit, signed, "not a signature", options=trust)
    assert_refuses_to_start(ambit, key.sign(signed, namespace="git"), "-n ambit", options=trust)
    assert_refuses_to_start(ambit, Key(ambit, "other").sign(signed), "not listed", options=trust)
    assert_refuses_to_start(ambit, Key(ambit, "p256", "ecdsa").sign(signed), "no line trusts",
                            options=trust)
    signature_of(signed).unlink()
    assert_refuses_to_start(ambit, signed, "ssh-keygen -Y sign", options=trust)
    assert_refuses_to_start(ambit, signed, "no such file", options=["--trust", "missing"])


OPTIONS = {
    'namespaces="ambit"': None,
    'NameSpaces="git,a?b*"': None,
    'namespaces="git"': "namespaces",
    'namespaces="*,!ambit"': "namespaces",
    'namespaces="[a]mbit"': "namespaces",
    'namespaces=""': "namespaces",
    'valid-after="20200101",valid-before="20991231235959Z"': None,
    'valid-after="209901010000"': "not valid yet",
    'valid-before="20200101Z",namespaces="ambit"': "expired",
    "cert-authority": "cert-authority",
    'valid-before="2099"': "malformed",
    'valid-before="20991301"': "malformed",
    "namespaces=ambit": "malformed",
    "no-touch-required": "unknown",
}


@pytest.mark.modes("rootless")
def test_options_mean_what_they_mean_to_ssh_keygen(ambit, key, signed):
    for options, fault in OPTIONS.items():
        trust = trusting(ambit, f"# team\nci {options} {key.public}\n")
        command = ["ssh-keygen", "-Y", "verify", "-n", "ambit", "-I", "ci", "-f", trust[1],
                   "-s", signature_of(signed)]
        theirs = subprocess.run(command, input=signed.read_bytes(), capture_output=True)
        assert (theirs.returncode == 0) == (fault is None), options
        if fault is None:
            assert_starts(ambit, signed, options=trust)
        else:
            assert_refuses_to_start(ambit, signed, "signers:2:", fault, options=trust)


@pytest.mark.modes("rootless")
def test_a_shared_file_works_and_a_malformed_line_trusts_nobody(ambit, key, signed):
    shared = (f'\ufeff# a "comment\r\n\r\nold {Key(ambit, "p256", "ecdsa").public}\r\n'
              f'ci valid-before="20200101" {key.public}\r\n  "C I"\t{key.public}')
    assert_starts(ambit, signed, options=trusting(ambit, shared))
    for line in (key.public, "ci ssh-ed25519 AAAA", "ci", "\0", f"# a\rci {key.public}"):
        assert_starts(ambit, signed, options=trusting(ambit, f"{line}\n{shared}"))
        assert_refuses_to_start(ambit, signed, "signers:2:", options=trusting(ambit, f"\n{line}"))
    assert_refuses_to_start(ambit, signed, "not listed", options=trusting(ambit, ""))


def test_ssh_keygen_judges_a_certificate_and_the_log_names_its_owner(ambit):
    authority, key = Key(ambit, "authority"), Key(ambit, "personal", "ecdsa")
    subprocess.run(["ssh-keygen", "-q", "-s", authority.path, "-I", "one", "-n", "ann@example.com",
                    f"{key.path}.pub"], check=True)
    bundle, log = ambit.compile(ECHO), ambit.outside / "log"
    trust = trusting(ambit, f"*@example.com cert-authority {authority.public}\n")
    assert_refuses_to_start(ambit, key.sign(bundle), "no line trusts", options=trust)
    key.path = Path(f"{key.path}-cert.pub")
    assert_starts(ambit, key.sign(bundle), options=[*trust, "--audit", log])
    assert json.loads(log.read_text().splitlines()[0])["signer"] == "ann@example.com"
    bundle.write_bytes(ambit.compile(ECHO + "\nread /etc").read_bytes())
    assert_refuses_to_start(ambit, bundle, "incorrect signature", options=trust)


@pytest.mark.modes("root")
def test_only_ed25519_is_verified_without_ssh_keygen(ambit, key, signed):
    other = Key(ambit, "p256", "ecdsa")
    theirs = other.sign(ambit.compile(ECHO + "\nread /etc"))
    trust = trusting(ambit, f"ci {key.public}\nann {other.public}\n")
    assert_starts(ambit, theirs, options=trust)
    bind(ambit.file(ambit.outside / "nothing"), "/usr/bin/ssh-keygen")
    assert_starts(ambit, signed, options=trust)
    assert_refuses_to_start(ambit, theirs, "needs /usr/bin/ssh-keygen", "Ed25519", options=trust)
    assert_refuses_to_start(ambit, signed, "not listed", options=trusting(ambit, ""))


@pytest.mark.modes("sudo")
@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
def test_the_callers_time_zone_does_not_revive_a_key(ambit, machine_signers, kind):
    key = Key(ambit, kind, kind)
    signed = key.sign(ambit.compile(ECHO))
    for hours in (2, -2):
        end = time.strftime("%Y%m%d%H%M", time.localtime(time.time() + hours * 3600))
        machine_signers.write_text(f'ci valid-before="{end}" {key.public}\n')
        result = ambit.run(signed, "echo", env={"TZ": "WEST+23"})
        assert result.returncode == (0 if hours > 0 else 125)


def test_the_workload_cannot_change_the_signature_or_the_signers(ambit, key):
    bundle = key.sign(ambit.compile(SHELL + WORKSPACE).rename(ambit.workspace / "job.ambc"))
    os.chown(signature_of(bundle), ambit.account.id, ambit.account.id)
    ambit.file(ambit.workspace / "signers", f"ci {key.public}\n")
    script = "for f in signers job.ambc.sig other; do (echo >> $f) 2> /dev/null && echo $f; done"
    assert_prints(ambit.sh(bundle, script, options=["--trust", "signers"]), "other\n")


@pytest.mark.modes("sudo")
def test_the_signers_given_are_read_with_the_callers_rights(ambit, signed, trust):
    os.chown(trust[1], 0, 0)
    trust[1].chmod(0o600)
    assert_refuses_to_start(ambit, signed, "permission denied", options=trust)


@pytest.mark.modes("sudo")
def test_through_sudo_only_the_machines_signers_count(ambit, signed, trust, machine_signers):
    machine_signers.chmod(0o600)
    assert_starts(ambit, signed)
    for options in (trust, ["--user", OTHER_USER], ["--cgroup", ambit.outside],
                    ["--store", ambit.outside], ["--kernel", ambit.outside], ["--emulate"]):
        assert_refuses_to_start(ambit, signed, options[0], machine_signers, options=options)
    assert_refuses_to_start(ambit, "read /etc", machine_signers, "signature")
    assert_refuses_to_start(ambit, Key(ambit, "own").sign(signed), "not listed")
    result = ambit.launch(ambit.programs / "ambit", "run", ambit.policy(ECHO), "--", "echo")
    assert_ends(result.finish(), 125, machine_signers)


@pytest.mark.modes("root", "rootless")
def test_the_machines_signers_bind_only_sudo(ambit, machine_signers):
    assert_starts(ambit, ambit.compile(ECHO))


@pytest.mark.modes("sudo")
def test_signers_that_a_user_could_change_stop_every_launch(ambit, signed, machine_signers):
    for path in (machine_signers, machine_signers.parent):
        mode = path.stat().st_mode
        for owner, extra in ((USER_ID, 0), (0, 0o020), (0, 0o002)):
            os.chown(path, owner, 0)
            path.chmod(mode | extra)
            assert_refuses_to_start(ambit, signed, f"{path} must be")
        path.chmod(mode)
    assert_starts(ambit, signed)
    machine_signers.unlink()
    machine_signers.symlink_to("missing")
    assert_refuses_to_start(ambit, signed, "symlink")
    machine_signers.unlink()
    assert_starts(ambit, ambit.compile(ECHO + "\nread /etc"))
