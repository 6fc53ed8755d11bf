"""A person and two sandboxes do seeded, random work in one repository.

The same steps are first done with no sandbox, at the same path, and every status and the final
state must match. AMBIT_TEST_STEPS and AMBIT_TEST_SEEDS say how much is done, and
`make test-sharing` sets them high.
"""

import os
import random

import pytest

from e2e.checkout.support import RULES, Checkout, in_one_mode

STEPS = int(os.environ.get("AMBIT_TEST_STEPS", "200"))
SEEDS = range(int(os.environ.get("AMBIT_TEST_SEEDS", "1")))
SECRET = "hidden-bytes"

# Reads one step a line, and prints its status. A fixed date makes the commits' names comparable.
ACTOR = """
export GIT_EDITOR=true GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
echo ready
while read -r step; do (eval "$step") < /dev/null >> "$1" 2>&1; echo $?; done
"""

# Each has a weight. A step that fails must fail without a sandbox too.
EVERYDAY = {
    "mkdir -p {dir}; echo {n} >> {dir}/{file}": 8,
    "mkdir -p {dir}; echo {n} > {dir}/.save; mv {dir}/.save {dir}/{file}": 4,
    "sed -i 1i{n} {dir}/{file}": 3,
    "git rm -qf {dir}/{file}": 1,
    "git mv {dir}/{file} {dir}/{file}x": 1,
    "git add -A": 4,
    "git add -A; git commit -m {n}": 10,
    "git commit -a --amend -m {n}": 2,
    "git status; git diff; git log -3 --stat": 3,
    "git switch -c {branch}": 3,
    "git switch {branch}": 5,
    "git branch -D {branch}": 2,
    "git branch -m {branch}": 1,
    "git merge {branch} || git merge --abort": 2,
    "git rebase {branch}": 2,
    "git add -A; git rebase --continue": 2,
    "git rebase --abort": 2,
    "git cherry-pick {branch} || git cherry-pick --abort": 1,
    "git reset --hard": 1,
    "git stash": 2,
    "git stash pop || git reset --hard": 2,
    "git tag -f v{small}": 1,
    "git push -fu origin HEAD": 3,
    "git fetch --prune origin": 2,
    "git remote add r{small} https://example.com/{n}.git": 1,
    "git remote remove r{small}": 1,
    "git config user.name Name{small}": 1,
    "git worktree add -B tree{small} trees/{small}": 1,
    "cd trees/{small} && echo {n} > {file} && git add -A && git commit -m {n}": 1,
    "git worktree remove --force trees/{small}": 1,
    "git pack-refs --all": 1,
    "git gc --quiet": 0.3,
}
ON_THE_HOST = {
    f"echo {SECRET}{{n}} > .new; mv .new .env": 2,
    f"mkdir -p private/{{n}}; echo {SECRET} > private/{{n}}/.env": 0.5,
    "sed -i s/$/x/ .env": 1,
    "git config core.pager cat{small}": 1,
}
# What this prints is searched for the secret. To open a file in the moment before it is covered
# rightly ends a run, so a sandbox first waits for the cover, which takes no open.
INSIDE = {"""for file in .env private/*/.env; do \
    while [ "$2" = sandboxed ] && [ -r $file ]; do sleep 0.01; done; cat $file; done; true""": 2}

STATE = """
git fsck --no-dangling; git for-each-ref; git stash list; git ls-files -s; git status -s --ignored
git worktree list; git reflog --all | sort; cat .git/config .git/HEAD; ls .git
find . -name .git -prune -o -type f -print | sort | xargs sha256sum
"""


def steps_for(seed):
    chance = random.Random(seed)
    for number in range(STEPS):
        actor = chance.randrange(3)
        choices = EVERYDAY | (INSIDE if actor else ON_THE_HOST)
        (step,) = chance.choices(list(choices), list(choices.values()))
        yield actor, step.format(n=number, small=chance.randrange(3), file=chance.choice("abcd"),
                                 dir=chance.choice([".", "src", "src/deep"]),
                                 branch=chance.choice(["main", "one", "two", "team/three"]))


def play(ambit, seed, sandboxed):
    """Returns each step with its status, the final state, and all that the sandboxes printed."""
    checkout = Checkout(ambit)
    logs = ambit.directory(ambit.outside / "logs")
    rules = RULES + f"hide $workspace/**/.env\nwrite {logs}\n" + checkout.add_remote()
    checkout.host(f"""printf '.env\\ntrees\\n' > .git/info/exclude; echo {SECRET} > .env
        export GIT_COMMITTER_DATE='1700000000 +0000'
        git commit -q --amend --date='1700000000 +0000' -m first; git push -qf origin main
        git reflog expire --expire=now --all""")
    actors = [ambit.start(rules, *words) if sandboxed and number else ambit.spawn(*words)
              for number in range(3)
              for words in [("sh", "-c", ACTOR, "sh", logs / str(number), "sandboxed" * sandboxed)]]
    assert [actor.read_line() for actor in actors] == ["ready"] * 3
    statuses = []
    for number, step in steps_for(seed):
        actors[number].stdin.write(step + "\n")
        actors[number].stdin.flush()
        statuses.append((number, step, actors[number].read_line()))
    for result in [actor.finish() for actor in actors]:
        assert result.returncode == 0
        assert all(".env" in line for line in result.stderr.splitlines())
    printed = (logs / "1").read_text() + (logs / "2").read_text()
    state = checkout.host(STATE)
    checkout.host('find . "$1" -mindepth 1 -delete', ambit.outside)
    return statuses, state, printed


@in_one_mode
@pytest.mark.needs("git", "fuse")
@pytest.mark.parametrize("seed", SEEDS)
def test_the_result_is_that_of_the_same_steps_without_a_sandbox(ambit, seed):
    expected_statuses, expected_state, printed = play(ambit, seed, sandboxed=False)
    assert SECRET in printed
    assert sum(status == "0" for _, _, status in expected_statuses) > STEPS / 2
    statuses, state, printed = play(ambit, seed, sandboxed=True)
    assert SECRET not in printed
    assert statuses == expected_statuses
    assert state == expected_state
