"""The harness launches as it claims to: otherwise three modes would test one thing."""

import os
import socket

from harness.machine import USER_ID


def test_each_mode_launches_with_its_own_identity(ambit):
    result = ambit.launch("sh", "-c", 'echo "$(id -u) ${SUDO_UID-none} $X"', env={"X": 1}).finish()
    expected = {"root": "0 none", "rootless": f"{USER_ID} none", "sudo": f"0 {USER_ID}"}
    assert (result.stdout, result.stderr) == (expected[ambit.mode] + " 1\n", "")


def test_a_launcher_starts_in_the_cgroup_of_its_test(ambit, delegated):
    process = ambit.launch("sh", "-c", "echo $$; read line")
    assert int(process.read_line()) in delegated.processes()
    for directory in delegated.directories:
        assert ambit.spawn("mkdir", directory / "child").finish().returncode == 0


def test_a_test_has_its_own_network_and_mounts():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("lo", "e"))] == ["lo"]
    parent = f"/proc/{os.getppid()}/ns/mnt"
    assert os.readlink("/proc/thread-self/ns/mnt") != os.readlink(parent)
