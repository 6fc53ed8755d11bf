"""The sample AppArmor profile, in the kernel. This changes the machine: it is for guests only.

Only Ubuntu's kernels have `kernel.apparmor_restrict_unprivileged_userns`. A profile without a
`userns` rule, around the launcher, takes its place here: the kernel then refuses a user namespace
to every program that has no profile of its own.
"""

import subprocess
from pathlib import Path

import pytest

from e2e.conftest import ambit, machine, programs, pytest_generate_tests  # noqa: F401
from harness import REPOSITORY
from harness.apparmor import parser
from harness.checks import SHELL, assert_ends, assert_prints

pytestmark = [pytest.mark.modes("rootless"), pytest.mark.needs("x86_64", "apparmor-userns"),
              pytest.mark.skipif(not Path("/etc/systemd/system/guest.service").exists(),
                                 reason="runs only in a guest of tests/kernels/boot")]

RESTRICTION = """
abi <abi/4.0>,
profile restricted flags=(attach_disconnected) {
  capability, network, unix, signal, ptrace, mount, umount, pivot_root,
  /{,**} rwlkm,
  /** pix,
}
"""
# `env` enters that profile, so that the command is started from within it.
RESTRICTED = ["sh", "-ec", 'echo exec restricted > /proc/self/attr/apparmor/exec; exec env "$@"',
              "sh"]
RULES = SHELL + "run unshare\nconnect example.com:443\n"


@pytest.fixture
def load():
    loaded = []

    def load_profile(text):
        subprocess.run([*parser(), "--replace"], input=text, text=True, check=True)
        loaded.append(text)

    load_profile(RESTRICTION)
    yield load_profile
    for text in loaded:
        subprocess.run([*parser(), "--remove"], input=text, text=True, check=True)


@pytest.fixture
def sample(ambit):  # noqa: F811
    text = (REPOSITORY / "packaging/samples/apparmor").read_text()
    return text.replace("/usr/bin/ambit", f"{ambit.programs}/ambit")


def test_without_the_profile_the_refusal_names_apparmor(ambit, load):  # noqa: F811
    assert_ends(ambit.run(RULES, "true", wrapper=RESTRICTED), 125, "user namespace", "AppArmor")


def test_under_the_profile_a_run_starts_and_its_rules_hold(ambit, load, sample):  # noqa: F811
    load(sample)
    note, secret = (ambit.file(ambit.outside / name, name) for name in ("note", "secret"))
    script = f"""cat /proc/self/attr/apparmor/current {note}
        ! cat {secret} 2> /dev/null && ! unshare --user true 2> /dev/null"""
    assert_prints(ambit.sh(RULES + f"read {note}", script, wrapper=RESTRICTED, options=["--quiet"]),
                  "ambit-run (unconfined)\nnote")
    assert ambit.spawn(*RESTRICTED, "unshare", "--user", "true").finish().returncode == 1


def test_doctor_and_learn_work_under_the_profile(ambit, load, sample):  # noqa: F811
    def tool(*words):
        return ambit.spawn(*RESTRICTED, ambit.programs / "ambit", *words).finish()

    policy = ambit.policy(RULES)
    refused = tool("doctor", policy)
    assert refused.returncode == 1 and "AppArmor" in refused.stdout
    load(sample)
    assert tool("doctor", policy).returncode == 0
    assert tool("learn", "-o", ambit.outside / "learned.ambit", "--", "true").returncode == 0


def test_a_policy_can_pass_the_right_on_as_the_sample_warns(ambit, load, sample):  # noqa: F811
    load(sample)
    assert_prints(ambit.run(RULES + "syscall @namespaces", "unshare", "--user", "true",
                            wrapper=RESTRICTED), "")
