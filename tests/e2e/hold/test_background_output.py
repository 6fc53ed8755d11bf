"""Background processes outlive their joiners, and what they write later is not lost."""

import pytest

from harness.checks import WORKSPACE, assert_ends, assert_prints
from harness.waiting import wait_until

from .support import TOOLS

pytestmark = pytest.mark.modes("root", "rootless")


def leave_job(ambit, held, script, name="output"):
    """Both streams go to a file, which a joiner relays. Returns the status and that file."""
    path = ambit.file(ambit.outside / name)
    with open(path, "a") as output, open(ambit.outside / "errors", "a") as errors:
        return held.sh(script, stdout=output, stderr=errors).returncode, path


def test_the_output_of_the_last_of_many_jobs_arrives(ambit, hold):
    held = hold(TOOLS + WORKSPACE, wrapper=["prlimit", "--nofile=1024:4096"])
    many = 'i=0; while [ $i -lt 260 ]; do "$@" > jobs 2>> jobs || exit; i=$((i + 1)); done'
    assert ambit.launch("sh", "-c", many, "sh", *held.words("sh", "-c", "sleep 600 &")
                        ).finish().returncode == 0
    _, output = leave_job(ambit, held, "mkfifo fifo; (read word < fifo; echo $word) &")
    assert_prints(held.sh("echo late > fifo; ulimit -Sn"), "1024\n")
    wait_until(lambda: output.read_text() == "late\n", "the late output arrives")


def test_a_joiner_is_refused_before_a_stream_would_be_lost(ambit, hold):
    held = hold(TOOLS + WORKSPACE, wrapper=["prlimit", "--nofile=128:128"])
    assert_prints(held.run("mkfifo", "fifo"), "")
    script = "(read word < fifo; echo late) &"
    outputs = []
    for number in range(64):
        status, output = leave_job(ambit, held, script, f"output-{number}")
        if status != 0:
            break
        outputs.append(output)
    assert 5 < len(outputs) < 63
    assert_ends(held.run("true"), 125, "background processes", "128", "ulimit -Hn")
    with open(ambit.workspace / "fifo", "w") as fifo:
        fifo.write("go\n" * len(outputs))
        fifo.flush()
        wait_until(lambda: all(each.read_text() == "late\n" for each in outputs), "all arrives")
    wait_until(lambda: held.run("true").returncode == 0, "there is room again")
