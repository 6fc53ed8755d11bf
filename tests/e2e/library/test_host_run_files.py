"""std/host-run-files."""

import pytest

from harness.checks import SHELL, WORKSPACE, assert_outcomes, assert_prints

pytestmark = pytest.mark.modes("root", "rootless")

MODULE = "use std/host-run-files\n"
IDENTITY = "-c user.name=A -c user.email=a@example.com"
PROTECTED = """
    .vscode/tasks.json .vscode/settings.json app.code-workspace .idea/workspace.xml
    .run/app.run.xml app.ipr app.iws .zed/settings.json .helix/languages.toml .exrc .vimrc .gvimrc
    .nvimrc .nvim.lua .dir-locals.el .dir-locals-2.el .devcontainer/devcontainer.json
    .devcontainer.json .envrc mise.toml mise.local.toml .mise.toml .mise.local.toml
    .mise/config.toml mise/config.toml .config/mise.toml .config/mise/conf.d/a.toml
    .pre-commit-config.yaml .husky/pre-commit lefthook.yml lefthook-local.toml .lefthook.json
    .config/lefthook.yml .mcp.json .claude/settings.json .claude/settings.local.json
    .claude/hooks/stop.sh .claude/agents/a.md .claude/commands/a.md .claude/skills/a/SKILL.md
    .gemini/settings.json .gemini/.env .gemini/hooks/a.sh .gemini/commands/a.toml
    .codex/config.toml .cursor/hooks.json .windsurf/hooks.json opencode.json opencode.jsonc
    .opencode/plugins/a.ts
""".split()
FREE = ["main.c", "CLAUDE.md", ".claude/plans/a.md", ".config/other.toml", "promise.toml"]


def test_files_that_exist_are_read_only(ambit):
    for name in PROTECTED + FREE:
        ambit.file(ambit.workspace / name, "")
    assert_outcomes(ambit, WORKSPACE + MODULE, {
        **{f"read('{name}'); write('{name}')": "EROFS" for name in PROTECTED},
        **{f"write('{name}')": "ok" for name in FREE},
        "os.rename('.claude', 'moved')": "EBUSY"})


def test_files_that_the_workload_makes_are_quarantined(ambit):
    script = 'for name; do mkdir -p "$(dirname "$name")"; echo > "$name"; done'
    result = ambit.run(SHELL + WORKSPACE + MODULE, "sh", "-ec", script, "sh", *PROTECTED, *FREE)
    assert result.returncode == 0 and ".envrc appeared during the run" in result.stderr
    assert [name for name in PROTECTED + FREE if (ambit.workspace / name).exists()] == FREE


@pytest.fixture
def checkout(ambit):
    """The branch `other` has another .envrc."""
    for name in (".envrc", ".vscode/tasks.json", ".claude/settings.json"):
        ambit.file(ambit.workspace / name, "main\n")
    assert_prints(ambit.spawn("sh", "-ec", f"""
        git init -qb main; git add -A; git {IDENTITY} commit -qm first
        git switch -qc other; echo other > .envrc; git {IDENTITY} commit -qam second
        git switch -q main""").finish(), "")
    return SHELL + WORKSPACE + MODULE + "use std/git"


@pytest.mark.needs("git")
def test_worktrees_and_clones_get_their_copies(ambit, checkout):
    assert_prints(ambit.sh(checkout, """set -e
        git worktree add -q .claude/worktrees/task other; git clone -q "file://$PWD" copy"""), "")
    for directory in (".claude/worktrees/task", "copy"):
        assert_prints(ambit.spawn("git", "-C", directory, "status", "--short").finish(), "")


@pytest.mark.needs("git")
def test_a_switch_leaves_a_protected_file_as_it_was(ambit, checkout):
    result = ambit.sh(checkout, "git switch -q other; git status --short --branch")
    assert "unable to unlink old '.envrc'" in result.stderr
    assert result.stdout == "## other\n M .envrc\n"
    assert_prints(ambit.spawn("sh", "-ec", "git restore .envrc; cat .envrc").finish(), "other\n")
