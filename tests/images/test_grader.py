"""examples/grader/python, on Debian with Python: the same verdicts behind every kind of kernel."""

import json
import re

import pytest

from e2e.conftest import delegated  # noqa: F401
from e2e.library.support import copy_tree
from e2e.network.conftest import network  # noqa: F401
from e2e.network.support.network import PUBLIC
from harness import REPOSITORY, SYSTEM_PATH, images

VERDICTS = """correct: passed
peeking: failed with status 1
tampering: failed with status 1
wrong: wrong answer
"""
HOSTS = ("packages.example.com", "files.example.com", "paste.example.org")

SURVEY = """
import json, os, ssl, sys, urllib.request

def can_write(directory):
    try:
        open(os.path.join(directory, "made"), "x").close()
    except OSError:
        return False
    return True

def reaches(host):
    context = ssl._create_unverified_context()
    try:
        return urllib.request.urlopen(f"https://{host}/page", context=context).read() == b"hello"
    except OSError:
        return False

tops = ["/" + name for name in os.listdir("/") if name not in ("proc", "sys")]
directories = ["/", *(path for top in tops for path, _, _ in os.walk(top))]
print(json.dumps({
    "root": os.getuid() == 0,
    "writable": [path for path in directories if can_write(path)],
    "hosts": [host for host in sys.argv[1:] if reaches(host)],
    "cores": len(os.sched_getaffinity(0)),
    "python": os.stat(sys.executable).st_size,
    "compiler": os.path.exists("/usr/bin/cc"),
}))
"""

KERNELS = ["host", *(pytest.param(name, marks=pytest.mark.isolation(name))
                     for name in ("gvisor", "vm"))]

pytestmark = [pytest.mark.modes("root", "rootless"), pytest.mark.usefixtures("delegated")]


class Grader:
    """A copy of the example, with the two lines that its user changes."""

    def __init__(self, ambit, puller):
        isolation = ambit.isolation
        image = images.built("debian", puller.new_layout())
        self.root = puller.pull(image)
        copy_tree(ambit, REPOSITORY / "examples/grader", ambit.outside / "grader")
        self.folder = ambit.outside / "grader/python"
        self.policy = self.folder / "grader.ambit"
        text = re.sub(r"(?m)^image .*", f"image {image.reference}", self.policy.read_text())
        self.policy.write_text(text + (f"isolation {isolation}\n" if isolation else ""))
        self.options = ["--store", puller.store, *ambit.cgroup.run_options()]


@pytest.fixture(params=KERNELS)
def grader(request, ambit, puller):
    assert request.param == (ambit.isolation or "host")
    return Grader(ambit, puller)


def test_the_verdicts(ambit, grader):
    before = sorted(grader.folder.rglob("*"))
    options = [*grader.options, *getattr(ambit, "isolation_options", ())]
    result = ambit.spawn(grader.folder / "run.sh", grader.policy, *options,
                         env={"PATH": f"{ambit.programs}:{SYSTEM_PATH}"}).finish()
    assert (result.returncode, result.stdout) == (0, VERDICTS)
    assert "No such file or directory: '../../../expected.txt'" in result.stderr
    assert "Read-only file system: '../note.txt'" in result.stderr
    assert sorted(grader.folder.rglob("*")) == before
    for cheat in ("peeking", "tampering"):
        outside = ambit.spawn("python3", "main.py", cwd=grader.folder / "submissions" / cheat)
        assert outside.finish("a\nb\nc\n").stdout == "3\n"


def test_what_a_submission_finds(ambit, grader, network):  # noqa: F811
    network.https()
    for host in HOSTS:
        network.name(host, PUBLIC)
    tool = [ambit.programs / "ambit"]
    result = ambit.spawn(*tool, "run", grader.policy, *grader.options, "--set", "workspace=.", "--",
                         "python3", "-c", SURVEY, *HOSTS).finish()
    assert json.loads(result.stdout) == {
        "root": False,
        "writable": ["/workspace"],
        "hosts": list(HOSTS[:2]),
        "cores": 2,
        "python": (grader.root / "usr/bin/python3").stat().st_size,
        "compiler": False,
    }
    shown = ambit.spawn(*tool, "show", grader.policy).finish().stdout
    assert "memory 4GiB, cpu 2, time 10min" in shown
