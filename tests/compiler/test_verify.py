"""`ambit verify` against the real ssh-keygen, revocation lists, and `ambit compile --expires`."""

import base64
import datetime
import hashlib
import json
import os
import random
import signal
import struct
import subprocess

import pytest

from .conftest import ROOT


def string(data):
    return struct.pack(">I", len(data)) + data


class Release:
    """The bundle p.ambc, with keys to sign it."""

    def __init__(self, compiler):
        self.compiler = compiler
        self.directory = compiler.directory
        self.data = compiler.bundle("read /a").data
        self.checksum = self.data[8:40].hex()

    def tool(self, *words, check=True, input=None):
        return subprocess.run(words, cwd=self.directory, input=input, capture_output=True,
                              check=check, env={"PATH": os.environ["PATH"]})

    def key(self, name, *options):
        self.tool("ssh-keygen", "-q", "-N", "", "-C", "", "-f", name, *(options or ["-ted25519"]))
        return (self.directory / f"{name}.pub").read_text().strip()

    def sign(self, key):
        made = self.tool("ssh-keygen", "-Y", "sign", "-n", "ambit", "-f", key,
                         input=(self.directory / "p.ambc").read_bytes())
        self.compiler.save(made.stdout, "p.ambc.sig")

    def verify(self, signers, *options):
        self.compiler.save(signers.encode(), "signers")
        return self.compiler("verify", "p.ambc", "--trust", "signers", *options)

    def signer(self, signers):
        """The name under which it is accepted, or None."""
        result = self.verify(signers)
        assert result.returncode in (0, 1), result.stderr
        return result.stdout.splitlines()[0][10:] if result.returncode == 0 else None

    def ssh_keygen_accepts(self, name):
        return self.tool("ssh-keygen", "-Y", "verify", "-n", "ambit", "-I", name, "-f", "signers",
                         "-s", "p.ambc.sig", input=self.data, check=False).returncode == 0


@pytest.fixture
def release(compiler):
    return Release(compiler)


@pytest.fixture
def signers(release):
    line = f"ci@example.com {release.key('ci')}\n"
    release.sign("ci")
    return line


@pytest.mark.parametrize("kind", ["-ted25519", "-tecdsa", "-tecdsa -b521", "-trsa -b2048"])
def test_each_kind_of_key(compiler, release, kind):
    key, other = release.key("key", *kind.split()), release.key("other")
    release.sign("key")
    assert release.signer(f"bob {other}\nann,ci {key}\n") == "ann"
    assert release.signer(f"bob {other}\n") is None
    signature = (compiler.directory / "p.ambc.sig").read_bytes()
    compiler.save(signature.replace(b"\n", b"\r\n"), "p.ambc.sig")
    assert release.signer(f"\ufeffann {key}\r\n") == "ann"
    compiler.bundle("read /b")
    assert release.signer(f"ann {key}\n") is None


def test_a_caller_that_ignores_its_children_gets_the_same_answers(compiler, release):
    key, other = release.key("key", "-tecdsa"), release.key("other")
    release.sign("key")
    for listed, status in ((key, 0), (other, 1)):
        result = compiler("verify", "p.ambc", "--trust", compiler.save(f"ann {listed}".encode()),
                          preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
        assert result.returncode == status, result.stderr


def test_a_hardware_key(compiler, release):
    """OpenSSL stands in for the token, and signs as OpenSSH's PROTOCOL.u2f says that one does."""
    kind, application = b"sk-ssh-ed25519@openssh.com", b"ssh:"
    release.tool("openssl", "genpkey", "-algorithm", "ed25519", "-out", "token")
    point = release.tool("openssl", "pkey", "-in", "token", "-pubout", "-outform", "DER").stdout
    key = string(kind) + string(point[-32:]) + string(application)
    fields = string(b"ambit") + string(b"") + string(b"sha512")
    message = b"SSHSIG" + fields + string(hashlib.sha512(release.data).digest())
    touched = struct.pack(">BI", 1, 7)
    compiler.save(hashlib.sha256(application).digest() + touched + hashlib.sha256(message).digest(),
                  "challenge")
    raw = release.tool("openssl", "pkeyutl", "-sign", "-rawin", "-inkey", "token", "-in",
                       "challenge").stdout
    for state, name in ((touched, "ann"), (struct.pack(">BI", 1, 8), None)):
        blob = b"SSHSIG\0\0\0\1" + string(key) + fields + string(string(kind) + string(raw) + state)
        compiler.save(b"-----BEGIN SSH SIGNATURE-----\n" + base64.encodebytes(blob)
                      + b"-----END SSH SIGNATURE-----\n", "p.ambc.sig")
        assert release.signer(f"ann {kind.decode()} {base64.b64encode(key).decode()}\n") == name


def test_a_certificate(release):
    authority, key = release.key("authority"), release.key("key")
    line = f"*@example.com,!bob@* cert-authority {authority}\n"

    def signer_with(names, validity="always:forever", signers=line):
        release.tool("ssh-keygen", "-s", "authority", "-I", "one", "-n", names, "-V", validity,
                     "key.pub")
        release.sign("key-cert.pub")
        return release.signer(signers)

    assert signer_with("root,bob@example.com,ann@example.com") == "ann@example.com"
    assert signer_with("bob@example.com") is None
    assert signer_with("ann@example.org") is None
    assert signer_with("ann@example.com", "20200101:20200102") is None
    assert signer_with("ann", signers=f"ann {authority}\n") is None
    release.sign("authority")
    assert release.signer(line) is None
    release.sign("key")
    assert release.signer(line) is None and release.signer(f"ann {key}\n") == "ann"


NAMES = ["ann", "bob", "ann,bob", "*", "!ann", "!ann,*", "a?n", '"ann"', '"ann"x', "ann,!ann",
         "#ann", '""', "[a]nn"]
OPTIONS = ["", "", "", 'namespaces="ambit"', 'namespaces="git"', 'NAMESPACES="a*,!git"',
           'namespaces="ambit",', 'namespaces="ambit",namespaces="ambit"', "namespaces=ambit",
           'namespaces="ambit,a\\"', 'valid-after="20200101"', 'valid-after="19700101Z"',
           'valid-before="20200101Z"', 'valid-before="20990231"', 'valid-before="20990101UTC"',
           "cert-authority", "no-such-option"]


@pytest.mark.parametrize("kind", ["-ted25519", "-tecdsa"])
def test_a_signers_file_is_judged_as_by_ssh_keygen(release, kind):
    key = release.key("key", kind)
    keys = [key] * 5 + [release.key("other"), key[:-9], key.replace(" ", "\r"), key + " note"]
    release.sign("key")
    chance = random.Random(17)
    files = [f"ann {options} {key}\n" for options in OPTIONS[3:]]
    files += [f"{names} {key}\n" for names in NAMES]
    files += [f'ann namespaces="git" {key}\n!ann {key}\nbob {key}\n']
    files += ["".join(" ".join(map(chance.choice, (NAMES, OPTIONS, keys))) + "\n" for _ in range(3))
              for _ in range(12)]
    for text in files:
        name = release.signer(text)
        if name is not None:
            assert release.ssh_keygen_accepts(name), text
        else:
            assert not any(map(release.ssh_keygen_accepts, ("ann", "bob"))), text


def test_what_it_prints_and_each_status(compiler, release, signers):
    result = release.verify(signers)
    assert (result.returncode, result.stdout) == (0, (
        f"Signer    ci@example.com\nChecksum  {release.checksum}\nExpires   never\n"
        "Revoked   not checked, without --revoked\n"))
    assert "\x1b" not in release.verify("\x1b[2J" + signers).stdout
    for words in (["p.ambc"], ["absent", "--trust", "signers"], ["p.ambc", "--trust", "absent"],
                  ["p.ambc", "--trust", "signers", "--revoked", "absent"],
                  ["p.ambc", "--trust", "signers", "--revoked", "/dev/null"],
                  ["p.ambc", "--trust", "signers", "--trust", "signers"]):
        assert compiler("verify", *words).returncode == 2, words
    (compiler.directory / "p.ambc.sig").unlink()
    result = release.verify(signers)
    assert result.returncode == 1 and "ssh-keygen -Y sign" in result.stderr


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_a_signature_of_the_first_release(compiler, architecture):
    stored = ROOT / "tests/compat/v1"
    result = compiler("verify", stored / f"job.{architecture}.ambc", "--trust", stored / "signers")
    assert result.returncode == 0, result.stderr


def test_revocation_lists_as_people_write_them(compiler, release, signers):
    own, other = json.loads(compiler("show", "p.ambc", "--json").stdout)["checksum"], "0" * 64
    assert "checksum" not in json.loads(compiler("show", "p.ambit", "--json").stdout)

    def with_list(text, encoding="utf-8"):
        result = release.verify(signers, "--revoked", compiler.save(text.encode(encoding), "list"))
        return result.returncode, result.stderr.strip().rpartition("list:")[2]

    for text in ("", "\n", f"{other}\n", f"# {own}\n{other} # {own}"):
        assert with_list(text) == (0, "")
    for line in (own, own.upper(), f'"{own}"', f" \t{own}\t ", f"\ufeff{own}", f"{own}#"):
        for end in ("\n", "\r\n", "\r"):
            assert with_list(f"\ufeff# old{end}{end}{line}{end}{other}") == (1, "3")
    assert with_list(f"{own}  # it leaks \x1b") == (1, "1: it leaks \\x1b")
    for line in (own[:-1], own + "0", f"{other} {own}", f"{own}  p.ambc", f'"{own}', "g" * 64):
        status, message = with_list(f"{own}\n{line}\n")
        assert status == 2 and message.startswith("2: expected the 64 hexadecimal digits")
    assert with_list(own, "utf-16") == (2, " it is not text; save it as UTF-8")


def expiring(compiler, date, **options):
    result = compiler("compile", compiler.save("read /a"), "-o", "p.ambc", "--expires", date,
                      **options)
    return result, (compiler.directory / "p.ambc").read_bytes() if result.returncode == 0 else None


def test_one_moment_gives_the_same_bytes_in_any_spelling_and_zone(compiler):
    spellings = ["2091-07-01", "2091-07-01T00:00", "2091-07-01 00:00:00", "2091-07-01t00:00z",
                 "2091-07-01 UTC", "2091-07-01T05:30+05:30", "2091-06-30 19:00:00 -05:00"]
    made = {expiring(compiler, date, env={"TZ": zone})[1] for date in spellings
            for zone in ("UTC", "EAST-13", "CET-1CEST,M3.5.0,M10.5.0")}
    moment = datetime.datetime(2091, 7, 1, tzinfo=datetime.timezone.utc).timestamp()
    assert [data[-8:] for data in made] == [struct.pack("<Q", int(moment))]
    shown = compiler("show", "p.ambc", env={"TZ": "EAST-13"}).stdout
    assert "\nExpires       2091-07-01T00:00:00Z\n" in shown


def test_a_date_that_is_doubtful_or_depends_on_the_clock_is_refused(compiler):
    for date in ("", "30d", "tomorrow", "01/02/2091", "91-07-01", "2091-02-29", "2091-13-01",
                 "2091-07-01T24:00", "2091-07-01T10:60", "2091-07-01T10:00:60", "2091-07-01T10",
                 "2091-07-01 10:00 CET", "2091-07-01T10:00+1", "1969-12-31",
                 "9999-12-31T23:59-01:00"):
        result, _ = expiring(compiler, date)
        assert result.returncode == 2 and "such as 2031-01-31" in result.stderr, date
    result, _ = expiring(compiler, "2092-02-29")
    assert result.returncode == 0 and "--expires" not in result.stderr
    result = compiler("compile", "p.ambit", "--emit", "out", "--expires", "2091-07-01")
    assert result.returncode == 2 and "cannot expire" in result.stderr
    result = compiler("export", "p.ambc", "--to", "oci", "-o", "out", "--", "true")
    assert result.returncode == 2 and "no export keeps" in result.stderr


def test_a_bundle_past_its_date(compiler, release, signers):
    assert expiring(compiler, "9999-12-31T23:59:59")[0].returncode == 0
    release.sign("ci")
    assert "Expires   9999-12-31T23:59:59Z\n" in release.verify(signers).stdout
    result, _ = expiring(compiler, "2020-01-31")
    assert result.returncode == 0 and "has passed" in result.stderr
    release.sign("ci")
    result = release.verify(signers)
    assert result.returncode == 1 and "expired at 2020-01-31T00:00:00Z" in result.stderr


def test_the_reader_refuses_a_date_beyond_the_calendar(compiler):
    data = bytearray(expiring(compiler, "2091-07-01")[1])
    data[-1] = 0x80
    data[8:40] = hashlib.blake2b(data[40:], digest_size=32).digest()
    assert "date of expiry is malformed" in compiler("show", compiler.save(bytes(data))).stderr
