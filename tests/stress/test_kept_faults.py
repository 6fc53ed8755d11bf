"""Each system call of a launch with `keep` fails in turn, and nothing that was kept is lost."""

import collections
import errno
import shutil

import pytest

from harness.checks import BASE
from harness.waiting import wait_until

from .test_faults import INFALLIBLE

RULES = BASE + "run bash\nkeep ~/.tool, ~/.tool.json\nkeep ~/.copy size 1MiB"
NOTES = (".tool/note", ".tool.json", ".copy/note")
SCRIPT = 'cd; for note; do read -r old < $note; echo "$old,new" > $note; done'


@pytest.mark.modes("root", "rootless")
def test_no_failed_call_loses_kept_state_in_silence(ambit, saboteur):
    state, log = ambit.outside / "state", ambit.outside / "log"

    def play(*sabotage):
        """Returns the result, and what each note holds afterwards."""
        for note in state.glob("kept/*/files/home"):
            shutil.rmtree(note)
            for name in NOTES:
                ambit.file(note / name, "old\n")
        result = ambit.run(RULES, "bash", "-c", SCRIPT, "bash", *NOTES, options=["--state", state],
                           wrapper=[saboteur, log, *[*sabotage, "-", "-", "-"][:4]])
        wait_until(lambda: not ambit.cgroup.processes(), "every process of the run is gone")
        (home,) = state.glob("kept/*/files/home")
        return result, {(home / name).read_text() for name in NOTES}

    play("list")
    assert play("list")[1] == {"old,new\n"}
    made = collections.Counter(tuple(line.split()) for line in log.read_text().splitlines())
    wrong, hit = [], 0
    for (task, call), count in made.items():
        for turn in range(1, count + 1 if call not in INFALLIBLE else 0):
            result, notes = play(errno.EIO, task, call, turn)
            hit += log.read_text() == "hit\n"
            is_whole = (result.returncode, notes) == (0, {"old,new\n"})
            has_stopped = result.returncode in (125, 126) and "ambit" in result.stderr
            if not is_whole and not (has_stopped and notes <= {"old\n", "old,new\n"}):
                wrong.append(f"{task} {call} {turn}: {result.returncode} {notes} {result.stderr!r}")
    assert not wrong, "\n".join(wrong)
    assert hit > 100
