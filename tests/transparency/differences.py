"""The rows of docs/differences.md, each with an example and the suites' tests that it explains."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    """One row of the manual's list.

    title     the row's first cell
    example   a Python expression whose value or error differs inside
    rules     added to a policy, they make the example and the tests end as they do outside
    tests     patterns for the start of a test's name
    modes     the launch modes that have the difference
    """

    title: str
    example: str
    rules: str = ""
    tests: tuple = ()
    modes: tuple = ("root", "rootless")

    def covers(self, name, mode):
        return mode in self.modes and any(re.match(pattern, name) for pattern in self.tests)


DIFFERENCES = [
    Difference("Other files", "open('/etc/debian_version').read()", "read /etc/debian_version"),
    Difference("Other commands", "shutil.which('nohup')", "run hostname, nohup, zip optional", (
        r"os TestHostname$",
        r"os/signal Test(Detect)?Nohup",
        r"test_shutil\.TestArchives\.test_zipfile_vs_zip$",
    )),
    Difference("New programs", "os.access(shutil.copy('/bin/true', '/tmp'), os.X_OK)",
               "run /tmp, $workspace", (
                   r"os TestExecutableDeleted$",
                   r"os/exec TestExtraFiles$",
                   r"test_httpservers\.CGIHTTPServerTestCase\.",
                   r"test_mmap\.MmapTests\.test_access_parameter$",
                   r"test_shutil\.TestWhich(Bytes)?\.",
                   r"test_subprocess\.POSIXProcessTestCase\.test_(args|call)_string$",
               )),
    Difference("Files in memory", "os.memfd_create('name')", "syscall memfd_create",
               (r"test_os\.MemfdCreateTests\.",)),
    Difference("Rare system calls", "ctypes.CDLL(None).unshare(0)", "syscall @namespaces"),
    Difference("Being traced", "'TracerPid:\\t0' in open('/proc/self/status').read()",
               "syscall ptrace", (
                   r"signals (read_to_low_water_mark|read_terminal_minimum)$",
                   r"signals (epoll_pwait_with_timeout|\w+_with_timeout_and_handler)$",
                   r"signals (state_while_stopped|pidfd_\w+|exec_in_an_untraced_child)$",
               )),
    Difference("Setuid files", "os.chmod(shutil.copy('/bin/true', '.'), 0o4755)", modes=("root",)),
    Difference("Other users", "os.stat('/usr').st_uid", modes=("rootless",), tests=(
        r"test_os\.ChownFileTests\.test_chown_without_permission$",
        r"test_subprocess\.POSIXProcessTestCase\.test_(user|group|extra_groups)$",
        r"t1304-default-acl ",
    )),
    # The tests show it only on a kernel that has these protocols.
    Difference("Rare sockets", "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 15).type", tests=(
        r"test_socket\.\w*(UDPLITE|SCTP|CAN|ISOTP|J1939|RDS|VSOCK|TIPC|QIPCRTR|Bluetooth)\w*\.",
        r"test_socket\.LinuxKernelCryptoAPI\.",
    )),
    Difference("Privilege and core dumps", "resource.getrlimit(resource.RLIMIT_CORE)"),
]
