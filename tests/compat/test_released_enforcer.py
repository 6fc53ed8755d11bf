"""The enforcer of version 0.1.0, built from git, runs a new bundle as today's does or refuses it.

It overlooks flags that it does not know, so each new rule must show in a section or a kind."""

import fcntl
import re
import shutil
import subprocess

import pytest

from docs.vocabulary import KEYWORDS
from harness import REPOSITORY, SYSTEM_PATH
from harness.checks import SHELL, WORKSPACE, assert_ends
from harness.machine import public_directory

RELEASE = "d9ae283"
PROGRAMS = ("ambit-run", "ambit-gate")
# The release knows llhttp only as the sources that Debian 12 has.
LLHTTP_LIBRARY = ["LLHTTP_OBJECTS=", "LDFLAGS=-Wl,--no-as-needed -lllhttp"]

pytestmark = pytest.mark.modes("rootless")

# For each keyword that the release lacks: rules that use it, and the same rules without it.
NEW_KEYWORDS = {
    "kill-largest": ("limit memory 1GiB kill-largest best-effort", "limit memory 1GiB best-effort"),
    "grace": ("limit time 1h grace 1min", "limit time 1h"),
    "keep": ("keep ~/.tool", "scratch ~/.tool"),
    "file": ("keep ~/.tool file", ""),
    "directory": ("keep ~/.tool.json directory", ""),
    "checkout": (WORKSPACE + "checkout $workspace best-effort", WORKSPACE),
    "at": ("read /var/empty at /empty optional", "read /var/empty optional"),
    "workdir": ("workdir /tmp", ""),
    "ech": ("connect a.test ech", "connect a.test"),
    "gvisor": ("isolation gvisor", ""),
    "stand-ins": ("connect a.test\nnetwork stand-ins 100.64.0.0/16", "connect a.test"),
}
# The same for new uses of released words.
NEW_USES = {
    "connect *": ("connect *", "connect a.test"),
    "connect ask": ("connect a.test ask", "connect a.test"),
    "request ask": ("request GET https://a.test/ ask", "request GET https://a.test/"),
    "request upload": ("request GET https://a.test/ upload 1MiB", "request GET https://a.test/"),
    "run ask": ("run perl ask", "run perl"),
    "run any ask": ("run any ask", "run any"),
}


def from_git(*arguments):
    result = subprocess.run(["git", "-c", f"safe.directory={REPOSITORY}", *arguments],
                            cwd=REPOSITORY, capture_output=True)
    if result.returncode != 0:
        pytest.fail(f"this test needs commit {RELEASE}; in a shallow clone, run `git fetch "
                    f"--unshallow`. git said: {result.stderr.decode().strip()}", pytrace=False)
    return result.stdout


def has_llhttp_library():
    return subprocess.run(["pkg-config", "--exists", "libllhttp"]).returncode == 0


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A directory with the released programs. Tests that run in parallel share one build."""
    archive = from_git("archive", RELEASE, "Makefile", "mk", "enforcer", "bpf")
    tree = tmp_path_factory.getbasetemp().parent / f"release-{RELEASE}"
    tree.mkdir(exist_ok=True)
    with open(tree / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["tar", "-x", "--no-same-owner", "-C", tree], input=archive, check=True)
        for name in PROGRAMS:
            extra = LLHTTP_LIBRARY if name == "ambit-gate" and has_llhttp_library() else []
            subprocess.run(["make", "-s", "-j2", "CFLAGS=-O0", "HARDENING=", *extra,
                            f"build/{name}"], cwd=tree, env={"PATH": SYSTEM_PATH}, check=True)
    with public_directory() as directory:
        for name in PROGRAMS:
            shutil.copy(tree / "build" / name, directory)
            (directory / name).chmod(0o755)
        yield directory


def run_released(ambit, release, rules, script):
    return ambit.launch(release / "ambit-run", *ambit.cgroup.run_options(), ambit.compile(rules),
                        "--", "sh", "-c", script).finish()


def test_every_new_keyword_is_tried():
    manual = from_git("show", f"{RELEASE}:packaging/vim/syntax/ambit.vim").decode()
    manual = re.sub(r'(?m)^".*', "", manual)  # Its comments name no keyword.
    assert KEYWORDS - set(re.findall(r"[a-z-]+", manual)) == {*NEW_KEYWORDS, "image", "vm"}


@pytest.mark.parametrize("keyword", NEW_KEYWORDS | NEW_USES)
def test_a_new_rule_is_refused(ambit, release, keyword):
    new, old = (SHELL + rules for rules in (NEW_KEYWORDS | NEW_USES)[keyword])
    assert ambit.sh(new, "echo ran").stdout == "ran\n"
    assert run_released(ambit, release, old, "echo ran").stdout == "ran\n"
    refused = run_released(ambit, release, new, "echo ran")
    assert_ends(refused, 125, "cannot use")
    assert refused.stdout == ""


def test_a_bundle_with_an_image_is_refused(ambit, release):
    refused = run_released(ambit, release, f"{SHELL}image a.test/b@sha256:{'0' * 64}", "echo ran")
    assert_ends(refused, 125, "a section unknown to this release")
    assert refused.stdout == ""


def test_a_bundle_for_a_virtual_machine_is_refused(ambit, release):
    refused = run_released(ambit, release, f"{SHELL}isolation vm", "echo ran")
    assert_ends(refused, 125, "cannot use the bundle", "a record is out of bounds")
    assert refused.stdout == ""


def test_a_bundle_that_expires_is_refused(ambit, release):
    bundle = ambit.outside / "expiring.ambc"
    ambit.spawn(ambit.programs / "ambit", "compile", ambit.policy(SHELL), "-o", bundle,
                "--expires", "9999-01-01").finish()
    assert ambit.run(bundle, "echo", "ran").stdout == "ran\n"
    refused = ambit.launch(release / "ambit-run", bundle, "--", "echo", "ran").finish()
    assert_ends(refused, 125, "a section unknown to this release")
    assert refused.stdout == ""


@pytest.mark.parametrize("rules, status", [("", 0), ("param w under /srv\nprotect $w/.git", 125)])
def test_only_a_boundarys_conditions_are_refused(ambit, release, rules, status):
    bundle = ambit.outside / "within.ambc"
    ambit.spawn(ambit.programs / "ambit", "compile", ambit.policy(SHELL), "-o", bundle, "--within",
                ambit.policy(SHELL + rules)).finish()
    assert ambit.run(bundle, "true").returncode == 0
    assert ambit.launch(release / "ambit-run", bundle, "--", "true").finish().returncode == status


@pytest.mark.parametrize("rules, script, output", [
    ("hide $workspace/secret\nprotect $workspace/open",
     "cat open secret; echo x > open || echo x > new && cat new", "one\nx\n"),
    ("scratch /work size 1MiB", "head -c 2M /dev/zero > /work/f || wc -c < /work/f", "1048576\n"),
    ("deny run cat\nguard ls deny -l", "cat open || ls -l open || ls open", "open\n"),
    ("setenv A b\nlimit open-files 99", "echo $A $(ulimit -Hn)", "b 99\n"),
    ("deny syscall mkdir, mkdirat", "mkdir d || echo refused", "refused\n"),
    ("connect a.test\nrun getent", "getent hosts b.test || getent hosts a.test | cut -d. -f1-2",
     "198.18\n"),
])
def test_a_bundle_with_nothing_new_runs_the_same(ambit, release, rules, script, output):
    ambit.file(ambit.workspace / "open", "one\n")
    ambit.file(ambit.workspace / "secret", "two\n")
    rules = SHELL + WORKSPACE + rules
    then, now = run_released(ambit, release, rules, script), ambit.sh(rules, script)
    assert (then.returncode, then.stdout) == (now.returncode, now.stdout) == (0, output)
