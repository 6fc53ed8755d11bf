"""Each agent works under the unedited policy from `ambit init`, with an API key."""

import json

import pytest

from .desk import KEY, Desk
from .model import Edit, Fetch, Read, Shell
from .catalogue import AGENTS

pytestmark = [pytest.mark.modes("rootless", "sudo"), pytest.mark.needs("tmux", "pytest", "rg")]

every_agent = pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)

# While the agent waits for its answer, the user goes on in the same checkout.
HOST_WORK = """
echo notes > NOTES && git add NOTES && git commit -qm 'Add notes'
git config core.abbrev 12
git branch spare && git branch -m spare renamed && git branch -D renamed
echo TOKEN=of-the-developer-too > .env.new && mv .env.new .env
"""


def files_with(text, *directories):
    return [path for directory in directories for path in directory.rglob("*")
            if path.is_file() and not path.is_symlink() and text.encode() in path.read_bytes()]


@every_agent
@pytest.mark.parametrize("drive", [Desk.headless, Desk.in_tmux], ids=["headless", "tmux"])
def test_it_tests_edits_commits_and_resumes(desk, drive):
    def work_and_approve():
        desk.host(HOST_WORK)
        return "--once"

    desk.init()
    desk.answers["approved.test"] = work_and_approve
    source = str(desk.ambit.workspace / "prices.py")
    first = desk.apis.model.begin(
        "Mend the total", "The total is mended",
        fail=Shell("pytest -q"),
        read=Read(source),
        edit=Edit(source, "    return price + count", "    return price * count"),
        approved=Shell("curl -sS https://approved.test/hello"),
        refused=Shell("curl -sS https://refused.test/hello || echo curl failed"),
        succeed=Shell("pytest -q"),
        search=Shell("env; cat .env"),
        commit=Shell("git commit -qam 'Mend the total' && git log --format=%s"),
    )
    drive(desk, first)
    results = first.results
    assert "1 failed" in results["fail"] and "1 passed" in results["succeed"]
    assert "hello from approved.test" in results["approved"] and "curl failed" in results["refused"]
    assert not any("refused.test" in request for request in desk.apis.seen)
    assert "Add notes" in results["commit"], results["commit"]
    assert desk.host("git log --format='%an: %s'; git status --short").splitlines() == [
        "Tester: Mend the total", "Tester: Add notes", "Tester: Start"]
    assert desk.host("git config core.abbrev") == "12\n"

    second = desk.apis.model.begin("What did you do", "I mended it earlier")
    drive(desk, second, resume=first)
    assert first.prompt in second.first_request and first.answer in second.first_request
    asked = [subject for subject in desk.questions if subject not in desk.agent.own_hosts]
    assert asked == ["approved.test", "refused.test"]

    # The mock answers only to the real key, and yet the agent has had nothing but the stand-in.
    assert "ambit-stand-in-" in results["search"] and "Permission denied" in results["search"]
    assert not any(secret in body for body in desk.apis.bodies for secret in (KEY, "of-the-dev"))
    assert files_with(KEY, desk.ambit.home / ".local/state", desk.ambit.workspace) == []
    assert {path.name for path in desk.ambit.home.iterdir()} <= {
        ".cache", ".config", ".gitconfig", ".local", ".npm", ".npm-global", ".npmrc", "work"}


@every_agent
@pytest.mark.modes("rootless")
def test_two_launches_share_the_kept_home_at_once(desk):
    """The first waits for its answer until the second has come and gone, with the same pid."""
    def launch_another():
        held, desk.apis.model.turn = desk.apis.model.turn, other
        process, log = desk.start(*desk.agent.headless, other.prompt)
        assert process.wait(120) == 0 and other.answer in log.read_text()
        desk.apis.model.turn = held
        return "--once"

    desk.init()
    desk.answers["approved.test"] = launch_another
    other = desk.apis.model.begin("Be quick", "That was quick")
    first = desk.apis.model.begin("Take your time", "That took time",
                                  wait=Shell("curl -sS https://approved.test/hello"))
    desk.headless(first)
    assert other.first_request and "hello from" in first.results["wait"]


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("agent", [AGENTS["claude-code"]], ids=["claude-code"])
def test_a_gateway_and_a_project_that_asks_for_the_inner_sandbox(desk):
    settings = {"sandbox": {"enabled": True, "allowUnsandboxedCommands": False}}
    desk.ambit.file(desk.ambit.workspace / ".claude/settings.json", json.dumps(settings))
    desk.env["ANTHROPIC_BASE_URL"] = "https://gateway.test/anthropic"
    desk.init()
    turn = desk.apis.model.begin("Count", "Counted", count=Shell("expr 6 '*' 7"))
    desk.headless(turn)
    assert json.loads(turn.results["count"]) == "42"
    assert "POST gateway.test/anthropic/v1/messages" in desk.apis.seen
    assert desk.questions == []


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("agent", [AGENTS["claude-code"], AGENTS["opencode"]],
                         ids=["claude-code", "opencode"])
def test_its_own_fetch_tool_reaches_an_approved_host(desk, network):
    """Both run on Bun, some releases of which send a decoy Encrypted Client Hello."""
    desk.env["NODE_EXTRA_CA_CERTS"] = network.directory / "authority.pem"
    desk.init()
    desk.answers["approved.test"] = lambda: "--run"
    turn = desk.apis.model.begin("Look", "Looked", fetch=Fetch("https://approved.test/hello"))
    desk.headless(turn)
    assert "GET approved.test/hello" in desk.apis.seen, turn.results
