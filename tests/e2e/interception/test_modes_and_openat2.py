"""Calls that a filter alone would have to refuse work, and no setuid file reaches the host."""

import json
import stat

import pytest

from harness.checks import (ATTEMPTS, PYTHON, SHELL, WORKSPACE, assert_ends, assert_outcomes,
                            assert_prints)

from ..hold.support import IN_PLACE

OPENAT2 = """
import struct
NO_XDEV, NO_MAGICLINKS, NO_SYMLINKS, BENEATH, IN_ROOT = 1, 2, 4, 8, 16
def openat2(path, flags=0, mode=0, resolve=0, base=".", size=24, tail=b""):
    directory = os.open(base, os.O_PATH) if isinstance(base, str) else base
    how = struct.pack("QQQ", flags, mode, resolve) + tail
    file = libc.syscall(437, directory, path.encode(), how, ctypes.c_size_t(size))
    if file < 0:
        raise OSError(ctypes.get_errno(), path)
    return file
"""

MAKE = "os.O_CREAT | os.O_WRONLY"
RESOLUTIONS = [
    "assert os.read(openat2('tree/file'), 9) == b'inner'",
    "assert os.read(openat2('up', resolve=NO_MAGICLINKS, base='tree'), 9) == b'outer'",
    "assert os.read(openat2('up', resolve=IN_ROOT, base='tree'), 9) == b'inner'",
    "assert os.read(openat2('/../file', resolve=IN_ROOT, base='tree'), 9) == b'inner'",
    "assert not os.get_inheritable(openat2('file', os.O_CLOEXEC))",
    "assert os.get_inheritable(openat2('file'))",
    f"openat2('tree/new', {MAKE}, 0o640, BENEATH); assert os.stat('tree/new').st_mode == 0o100640",
    f"openat2('/rooted', {MAKE}, 0o600, IN_ROOT, 'tree'); os.remove('tree/rooted')",
    f"openat2('tree/new', {MAKE} | os.O_EXCL, 0o640, BENEATH)",
    "os.remove('tree/new')",
    f"openat2('../escaped', {MAKE}, 0o600, BENEATH, 'tree')",
    f"openat2('dangling', {MAKE}, 0o600, BENEATH, 'tree')",
    f"openat2('missing/new', {MAKE}, 0o600, BENEATH)",
    "openat2('up', resolve=BENEATH, base='tree')",
    "openat2('up', resolve=NO_SYMLINKS, base='tree')",
    "openat2('up', os.O_NOFOLLOW, resolve=BENEATH, base='tree')",
    "openat2('up', os.O_NOFOLLOW | os.O_PATH, resolve=NO_SYMLINKS, base='tree')",
    "openat2('/etc', resolve=BENEATH)",
    "openat2('/proc/version', resolve=NO_XDEV)",
    "openat2('file', os.O_DIRECTORY, resolve=BENEATH)",
    "openat2('missing', resolve=BENEATH)",
    "openat2('file', resolve=BENEATH, base=999)",
    "openat2('file', mode=0o600)",
    "openat2('file', resolve=1 << 20)",
    "openat2('file', resolve=BENEATH | IN_ROOT)",
    "openat2('file', size=8)",
    "openat2('file', size=32, tail=bytes(8))",
    "openat2('file', size=32, tail=b'12345678')",
]


def setid_files(tree):
    return [path for path in tree.rglob("*")
            if path.is_file() and path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)]


@pytest.mark.modes("root", "rootless")
@pytest.mark.parametrize("start, options", [(PYTHON, []), (PYTHON, ["--trace"]), (IN_PLACE, [])],
                         ids=["contained", "traced", "in-place"])
def test_openat2_gives_the_results_that_it_gives_outside(ambit, start, options):
    ambit.file(ambit.workspace / "file", "outer")
    ambit.file(ambit.workspace / "tree/file", "inner")
    (ambit.workspace / "tree/up").symlink_to("../file")
    (ambit.workspace / "tree/dangling").symlink_to("../escaped")
    if start == IN_PLACE:
        ambit.home.chmod(0o755)
        for path in (ambit.workspace, ambit.workspace / "tree"):
            path.chmod(0o777)
    statements = [OPENAT2, *RESOLUTIONS]
    outside = json.loads(ambit.spawn("python3", "-c", ATTEMPTS, *statements).finish().stdout)
    assert {"ok", "EXDEV", "ELOOP", "EINVAL", "E2BIG", "EEXIST"} < set(outside.values())
    result = ambit.python(start + WORKSPACE, ATTEMPTS, *statements, options=options)
    assert json.loads(result.stdout) == outside
    assert not (ambit.workspace / "escaped").exists()


@pytest.mark.modes("root")
def test_openat2_makes_no_setuid_file_even_when_its_mode_changes_meanwhile(ambit):
    race = f"""
import struct, threading
how = (ctypes.c_uint64 * 3)({MAKE}, 0o755, 0)
def flip():
    while how[0]:
        ctypes.memset(ctypes.addressof(how) + 9, 0o4755 >> 8, 1)
        os.sched_yield()
        ctypes.memset(ctypes.addressof(how) + 9, 0o755 >> 8, 1)
        os.sched_yield()
threading.Thread(target=flip).start()
for number in range(1000):
    file = libc.syscall(437, -100, b"raced-%d" % number, how, ctypes.c_size_t(24))
    if file >= 0:
        os.close(file)
how[0] = 0
"""
    assert_outcomes(ambit, WORKSPACE, {
        OPENAT2: "ok",
        f"openat2('plain', {MAKE}, 0o755)": "ok",
        f"openat2('setuid', {MAKE}, 0o4755)": "EPERM",
        f"openat2('setgid', {MAKE}, 0o2755, IN_ROOT)": "EPERM",
        "openat2('.', os.O_TMPFILE | os.O_WRONLY, 0o4755)": "EPERM",
        race: "ok",
    })
    assert list(ambit.workspace.glob("raced-*"))
    assert setid_files(ambit.workspace) == []


@pytest.mark.modes("root", "rootless")
def test_a_denial_of_openat2_holds(ambit):
    assert_outcomes(ambit, WORKSPACE + "deny syscall openat2",
                    {OPENAT2: "ok", "openat2('.')": "EPERM", "os.open('.', 0)": "ok"})


@pytest.mark.modes("root", "rootless")
@pytest.mark.needs("git")
@pytest.mark.parametrize("granted", ["", "syscall ptrace"], ids=["traced", "untraced"])
def test_ordinary_work_in_a_setgid_directory(ambit, granted):
    ambit.workspace.chmod(0o2775)
    script = """
        set -e
        mkdir made; echo text > made/file; chmod 755 made; cp -a made copied
        git init -q --shared=group repository; cd repository; echo text > file; git add file
        stat -c %a ../made ../copied .git/objects/8e
    """
    result = ambit.sh(SHELL + WORKSPACE + f"use std/git\n{granted}", script)
    assert_prints(result, "2755\n2755\n2775\n")


@pytest.mark.modes("root")
@pytest.mark.parametrize("granted", ["", "syscall ptrace"], ids=["traced", "untraced"])
def test_only_directories_and_scratch_files_get_such_a_mode(ambit, granted):
    ambit.file(ambit.workspace / "file")
    ambit.directory(ambit.workspace / "directory")
    ambit.directory(ambit.workspace / "protected")
    (ambit.workspace / "link").symlink_to("file")
    assert_outcomes(ambit, WORKSPACE + f"protect $workspace/protected\n{granted}", {
        "os.chmod('directory', 0o2750); assert os.stat('directory').st_mode == 0o42750": "ok",
        "os.chmod(os.open('directory', 0), 0o2700)": "ok",
        "os.chmod('directory', 0o2755, dir_fd=os.open('.', 0), follow_symlinks=False)": "ok",
        "write('/tmp/f'); os.chmod('/tmp/f', 0o4755); assert os.stat('/tmp/f').st_mode & 0o4000":
            "ok",
        "os.chmod('missing', 0o2755)": "ENOENT",
        "os.chmod(99, 0o2755)": "EBADF",
        "os.chmod('protected', 0o2755)": "EROFS",
        "os.chmod('file', 0o4755)": "EPERM",
        "os.chmod('link', 0o2755)": "EPERM",
        "os.chmod(os.open('file', 0), 0o2755)": "EPERM",
        "os.symlink(os.path.abspath('file'), '/tmp/l'); os.chmod('/tmp/l', 0o4755)": "EPERM",
        f"os.open('new', {MAKE}, 0o4755)": "EPERM",
    })
    assert setid_files(ambit.workspace) == []


@pytest.mark.modes("root")
def test_a_refused_mode_is_explained(ambit):
    ambit.file(ambit.workspace / "tool")
    assert_ends(ambit.run(SHELL + WORKSPACE, "chmod", "4755", "tool"), 1, "tool", "drop those bits")
    assert_prints(ambit.run(SHELL + WORKSPACE, "chmod", "755", "tool"), "")
