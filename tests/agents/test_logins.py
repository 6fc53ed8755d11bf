"""With no key set, each agent logs in to a subscription once, and is still logged in afterwards."""

import re
import urllib.parse

import pytest

from .desk import Terminal
from .catalogue import AGENTS

pytestmark = [pytest.mark.modes("rootless"), pytest.mark.needs("tmux", "curl")]


def return_from_browser(desk, terminal):
    """Makes the request with which the vendor's page sends the user's browser back."""
    terminal.expect("state=")
    url = re.search(r"https://auth\S+", re.sub(r"\n(?=\S*&)", "", terminal.screen()))[0]
    query = urllib.parse.parse_qs(urllib.parse.urlsplit(url).query)
    back = query["redirect_uri"][0]
    assert re.match(r"http://(localhost|127\.0\.0\.1):1455/", back)
    desk.host(f"curl -sSL '{back}?code=made-up&state={query['state'][0]}'")
    terminal.expect("status 0")


def log_in_claude_code(desk):
    terminal = Terminal(desk, "auth", "login")
    terminal.expect("Paste code here")
    terminal.press("made-up#state", "Enter")
    terminal.expect("status 0")


def log_in_codex(desk):
    return_from_browser(desk, Terminal(desk, "login"))


def log_in_gemini(desk):
    terminal = Terminal(desk, "--skip-trust")
    terminal.expect(desk.agent.ready, {"Sign in with Google": ["Enter"],
                                       "Enter the authorization code": ["made-up", "Enter"]})
    terminal.type(desk.agent.quit)
    terminal.expect("status 0")


def log_in_opencode(desk):
    terminal = Terminal(desk, "auth", "login", "--provider", "openai")
    terminal.expect("browser")
    terminal.press("Enter")
    return_from_browser(desk, terminal)


@pytest.mark.parametrize("agent, log_in", [
    (AGENTS["claude-code"], log_in_claude_code), (AGENTS["codex"], log_in_codex),
    (AGENTS["gemini"], log_in_gemini), (AGENTS["opencode"], log_in_opencode),
], ids=AGENTS)
def test_a_login_lasts(desk, log_in):
    del desk.env[desk.agent.key_variable]
    assert "Log in once" in desk.init()
    log_in(desk)
    desk.headless(desk.apis.model.begin("Who is there", "A subscriber"))
    assert desk.questions == []
