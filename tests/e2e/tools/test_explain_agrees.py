"""On random policies and requests, `explain`, the probes and real attempts give one verdict."""

import functools
import json
import os
import random
import shutil
import subprocess

import pytest

from harness.checks import PYTHON

SEEDS = range(int(os.environ.get("AMBIT_TEST_SEEDS", "8")))
PROBED = 8  # of each policy's requests; each costs a launch
DIRECTORIES = ["a", "b", "a/a", "a/b", "b/a", "a/a/a", "a/b/a"]
FILES = [f"{directory}/{name}" for directory in DIRECTORIES for name in ("x.txt", "tool", "go")]
FILE_REQUESTS = [f"{kind} $w/{name}" for kind in ("read", "write", "load") for name in FILES]
NAMES = ["a.test", "x.a.test", "y.x.a.test", "b.test"]
ADDRESSES = ["192.0.2.1", "192.0.2.130"]
PORTS = [21, 22, 23]
# All are harmless with zero for each argument, and none then fails with EPERM of itself.
CALLS = ["getcpu", "mincore", "kcmp", "process_vm_readv", "msgctl", "inotify_init1"]

# Does each thing for real. Nothing is created, so a file that opens is the host's.
ATTEMPT = """
import ctypes, errno, json, mmap, socket, subprocess, sys

def read(path):
    with open(path, "rb") as file:
        return bool(file.read(1))

def write(path):
    with open(path, "r+"):
        return True

def load(path):
    with open(path, "rb") as file:
        mmap.mmap(file.fileno(), 1, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC).close()
        return True

def run(*command):
    return subprocess.run(command).returncode == 0

def connect(target):
    host, port = target.split(":")
    try:
        socket.create_connection((host, int(port)), 30).close()
    except ConnectionResetError:
        pass
    return True

def syscall(number):
    libc = ctypes.CDLL(None, use_errno=True)
    return libc.syscall(int(number), 0, 0, 0, 0, 0) >= 0 or ctypes.get_errno() != errno.EPERM

def attempt(kind, *words):
    try:
        return globals()[kind](*words)
    except OSError:
        return False

print(json.dumps(["allow" if attempt(*words.split()) else "deny" for words in sys.argv[1:]]))
"""


def plant(ambit):
    with open(shutil.which("true", path="/usr/bin:/bin"), "rb") as program:
        contents = {"x.txt": "text", "tool": program.read()}
    contents["go"] = f"#!{ambit.workspace}/a/tool\n"
    for name in FILES:
        ambit.file(ambit.workspace / name, contents[os.path.basename(name)], 0o755)


def random_rules(pick):
    rules = ["param w default cwd", pick.choice(["read $w", "write $w", "draft $w", ""])]
    for directory in pick.sample(DIRECTORIES, 3):
        rules.append(f"{pick.choice(['read', 'write', 'write', 'scratch'])} $w/{directory}")
    places = DIRECTORIES + FILES + ["a/*.txt", "a/b/t*"]
    for kind in pick.choices(["run", "run", "load", "deny run", "hide", "protect"], k=5):
        deep = ["**/x.txt", "a/**/b", "**/a/go"] * 3 if kind in ("hide", "protect") else []
        pool = DIRECTORIES if kind in ("run", "load") and pick.random() < 0.7 else places + deep
        rules.append(f"{kind} $w/{pick.choice(pool)}" + " best-effort" * (kind == "protect"))
    rules += pick.sample(["run any", "run $w/a/tool", "guard $w/a/tool deny -rf",
                          "guard $w/a/a only -x"], 2)
    hosts = NAMES + ADDRESSES + ["*.a.test", "*.x.a.test", "192.0.2.0/25", "192.0.2.0/24"]
    for start in ["connect"] * 4 + ["deny connect"] * 2:
        rules.append(f"{start} {pick.choice(hosts)}:{pick.choice(['21', '22', '21-23'])}")
    rules += [f"{pick.choice(['', 'deny '])}syscall {name}"
              for name in pick.sample(CALLS + ["@debug", "@ipc"], 3)]
    return PYTHON + "\n".join(rules)


def all_requests(workspace, pick):
    files = [f"{workspace}/{name}" for name in FILES]
    requests = [f"{kind} {file}" for kind in ("read", "write", "load") for file in files]
    requests += [f"run {file} {pick.choice(['-x', '-fr', '-r'])}"
                 for file in files if not file.endswith(".txt")]
    requests += [f"connect {host}:{port}" for host in NAMES + ADDRESSES for port in PORTS]
    return requests + [f"syscall {name}" for name in CALLS]


@functools.cache
def numbered(request):
    kind, name = request.split(maxsplit=1)
    if kind != "syscall":
        return request
    source = f"#include <sys/syscall.h>\nSYS_{name}"
    expanded = subprocess.run(["cc", "-E", "-P", "-"], input=source, text=True, capture_output=True)
    return f"syscall {expanded.stdout.split()[-1]}"


def verdicts(ambit, rules, requests, *options):
    policy = ambit.policy(rules + "".join(f"\nexpect allow {request}" for request in requests))
    result = ambit.launch(ambit.programs / "ambit", "test", "--json", *options, policy).finish()
    return json.loads(result.stdout)["expectations"] if result.stdout else None


def launchable_rules(ambit, pick, requests):
    for _ in range(20):
        rules = random_rules(pick)
        found = verdicts(ambit, rules, requests)
        if found is not None:
            print(rules)
            return rules, found
    pytest.fail("no policy could be launched")


def only_in_scratch(answer):
    """Such a verdict is about a file that the workload has yet to write."""
    return any("that is scratch space" in note for note in answer["notes"])


@pytest.mark.needs("cc", "ip")
@pytest.mark.modes("root", "rootless")
@pytest.mark.parametrize("seed", SEEDS)
def test_three_ways_to_one_verdict(ambit, seed):
    for address in ADDRESSES:
        subprocess.run(["ip", "address", "add", f"{address}/32", "dev", "lo"], check=True)
    plant(ambit)
    pick = random.Random(f"{ambit.mode}{seed}")
    requests = all_requests(ambit.workspace, pick)
    rules, found = launchable_rules(ambit, pick, requests)

    answers = [each["policy"] for each in found if not only_in_scratch(each["policy"])]
    explained = {answer["request"]: answer["verdict"] for answer in answers}
    result = ambit.python(rules, ATTEMPT, *map(numbered, explained))
    assert result.returncode == 0, result.stderr
    assert dict(zip(explained, json.loads(result.stdout))) == explained
    assert set(explained.values()) == {"allow", "deny"}

    sample = pick.sample(list(explained), PROBED)
    probed = verdicts(ambit, rules, sample, "--live", *ambit.cgroup.run_options())
    assert {each["policy"]["request"]: each["kernel"]["verdict"] for each in probed} == {
        request: explained[request] for request in sample}


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_missing_file_gets_the_verdict_that_it_would_have(ambit, seed):
    plant(ambit)
    rules, found = launchable_rules(ambit, random.Random(seed), FILE_REQUESTS)
    supposed = verdicts(ambit, rules, FILE_REQUESTS, "--set", f"w={ambit.home}/missing")
    assert [each["holds"] for each in supposed] == [each["holds"] for each in found]
