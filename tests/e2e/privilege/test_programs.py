"""How ambit-run finds ambit-services and ambit-gate, and which it refuses."""

import os
import shutil
from pathlib import Path

import pytest

from harness.checks import SHELL, assert_ends, assert_prints, assert_refuses_to_start
from harness.machine import OTHER_USER_ID
from harness.namespaces import MS_BIND, mount

SERVICES = ("ambit-services", "ambit-gate")
NETWORK = "connect a.test\nrun getent"
MS_REC = 1 << 14
each_service = pytest.mark.parametrize("name", SERVICES)


def programs_in_use(ambit, **keywords):
    """The files that the services of a run with a gate were started from."""
    run = ambit.start(SHELL + NETWORK, "sh", "-c", "getent hosts a.test; read line", **keywords)
    assert run.read_line().endswith("a.test")
    files = set()
    for process in (Path(f"/proc/{pid}") for pid in ambit.cgroup.processes()):
        try:
            if (process / "comm").read_text().strip() in ("ambit-init", "ambit-gate"):
                files.add((process / "exe").stat().st_ino)
        except FileNotFoundError:
            pass
    assert run.finish("\n").returncode == 0
    return files


def inodes(directory, *names):
    return {(directory / name).stat().st_ino for name in names}


@pytest.fixture
def libexec(ambit, installed):
    """Rearranges the programs as `make install` does, and returns the services' directory."""
    directory = installed / "libexec/ambit"
    directory.mkdir(parents=True)
    ambit.programs = installed / "bin"
    ambit.programs.mkdir()
    for name in ("ambit", "ambit-run", *SERVICES):
        (installed / name).rename((directory if name in SERVICES else ambit.programs) / name)
    return directory


def test_the_services_are_found_beside_ambit_run(ambit, installed):
    assert programs_in_use(ambit) == inodes(installed, *SERVICES)


def test_the_services_are_found_in_libexec(ambit, libexec):
    assert programs_in_use(ambit) == inodes(libexec, *SERVICES)


def test_without_ambit_services_the_copy_in_ambit_run_serves(ambit, installed):
    (installed / "ambit-services").unlink()
    assert programs_in_use(ambit) == inodes(installed, "ambit-run", "ambit-gate")


def test_no_variable_or_link_names_another_program(ambit, installed):
    decoys = shutil.copytree(installed, ambit.outside / "decoys")
    (decoys / "ambit-run").unlink()
    (decoys / "ambit-run").symlink_to(installed / "ambit-run")
    ambit.programs = decoys
    env = {"PATH": f"{decoys}:/usr/bin:/bin", "AMBIT_BUILD": decoys, "AMBIT_LIBEXEC": decoys,
           "AMBIT_SERVICES": decoys / "ambit-services", "AMBIT_GATE": decoys / "ambit-gate",
           "_": decoys / "ambit-run"}
    assert programs_in_use(ambit, env=env, cwd=decoys) == inodes(installed, *SERVICES)


@pytest.mark.modes("root", "rootless")
def test_no_variable_loads_a_library_into_a_service(ambit):
    loud = ["env", "LD_DEBUG=files", "LD_PRELOAD=/absent.so"]
    assert "absent.so" in ambit.launch(*loud, "true").finish().stderr
    result = ambit.run(SHELL + NETWORK, "getent", "hosts", "a.test", wrapper=loud)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_missing_gate_is_named(ambit, installed):
    (installed / "ambit-gate").unlink()
    assert_refuses_to_start(ambit, NETWORK, "ambit-gate")
    assert_prints(ambit.run(SHELL, "echo", "ran"), "ran\n")


@each_service
def test_a_program_from_another_build_is_named(ambit, installed, name):
    content = bytearray((installed / name).read_bytes())
    note = b"\3\0\0\0GNU\0"
    content[content.index(note) + len(note)] ^= 1
    (installed / name).write_bytes(content)
    assert_refuses_to_start(ambit, NETWORK, installed / name, "same build")


@each_service
def test_a_program_in_both_places_is_refused(ambit, libexec, name):
    shutil.copy(libexec / name, ambit.programs)
    assert_refuses_to_start(ambit, NETWORK, "both", ambit.programs / name)


@each_service
def test_a_program_of_another_user_is_refused(ambit, installed, name):
    os.chown(installed / name, OTHER_USER_ID, -1)
    assert_refuses_to_start(ambit, NETWORK, installed / name, f"user {OTHER_USER_ID}")
    os.chown(installed / "ambit-run", OTHER_USER_ID, -1)
    assert_prints(ambit.run(SHELL + NETWORK, "echo", "ran"), "ran\n")


def test_a_program_that_anyone_may_change_is_refused(ambit, installed):
    (installed / "ambit-services").chmod(0o757)
    assert_refuses_to_start(ambit, "", installed / "ambit-services", "chmod o-w")
    (installed / "ambit-services").chmod(0o755)
    assert_prints(ambit.run(SHELL, "echo", "ran"), "ran\n")


@pytest.mark.modes("root")
def test_programs_that_only_root_may_run_get_one_true_cause(ambit, installed):
    for name in ("ambit-run", "ambit-services"):
        (installed / name).chmod(0o700)
    result = ambit.run(SHELL, "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert len(result.stderr.splitlines()) == 1 and "chmod 755" in result.stderr


def test_a_workload_may_not_be_able_to_add_ambit_services(ambit, installed):
    os.chown(installed, ambit.account.id, ambit.account.id)
    assert_prints(ambit.run(SHELL + f"write {installed}", "echo", "ran"), "ran\n")
    (installed / "ambit-services").unlink()
    assert_refuses_to_start(ambit, f"write {installed}", "ambit-services")
    assert_prints(ambit.run(SHELL + f"read {installed}", "echo", "ran"), "ran\n")


@pytest.mark.modes("root")
@pytest.mark.parametrize("user", ["0:0", "4242:4242"])
def test_an_image_that_holds_only_ambit_run(ambit, user):
    """The runtime adds /proc, /dev and the bundle. The only command there is ambit-run itself."""
    image = ambit.directory(ambit.outside / "image")
    shutil.copy(ambit.programs / "ambit-run", image)
    for name in ("proc", "dev"):
        mount(f"/{name}", ambit.directory(image / name), flags=MS_BIND | MS_REC)

    def launch(rules):
        ambit.file(image / ".ambit/job.ambc", ambit.compile(rules).read_bytes())
        return ambit.launch("chroot", f"--userspec={user}", image, "/ambit-run",
                            "/.ambit/job.ambc", "--", "/ambit-run", "--version").finish()

    allowed = launch("isolation in-place\nrun /ambit-run")
    assert (allowed.returncode, allowed.stdout.split()[0]) == (0, "ambit-run")
    assert_ends(launch("isolation in-place"), 126, "/ambit-run")
