"""The user's settings and the repository's hooks apply inside, and no credential does."""

import pytest

from e2e.checkout.support import FALLBACK, Checkout, in_one_mode, with_fuse
from harness.checks import SHELL, WORKSPACE, assert_ends, assert_prints

REFUSING_HOOK = "#!/bin/sh\necho refused by the hook; exit 1\n"
OLDER = SHELL + WORKSPACE + "use std/git-commit\n"


@pytest.fixture
def anyhow(ambit):
    """A checkout that falls back where the launcher has no FUSE."""
    checkout = Checkout(ambit)
    checkout.rules = FALLBACK
    return checkout


def test_identity_ignore_lists_attributes_and_filters(anyhow):
    home = anyhow.ambit.home
    anyhow.ambit.file(home / ".config/git/ignore", "notes\n")
    anyhow.ambit.file(home / ".config/git/attributes", "*.up filter=upper\n")
    anyhow.ambit.file(home / ".config/git/config", "[core]\nautocrlf = input\n")
    anyhow.ambit.file(home / "at work", '[user]\nname = "Ä \\"B\\" C"\n')
    anyhow.ambit.file(home / "elsewhere", "[user]\nname = Wrong\n")
    anyhow.host("""git config --global filter.upper.clean 'tr a-z A-Z'
                   git config --global includeIf.gitdir:./work/.path 'at work'
                   git config --global includeIf.gitdir:~/other/.path ~/elsewhere""")
    result = anyhow.inside(r"""
        touch notes; printf 'a\r\n' > text; echo a > b.up; git add -A; git commit -qm second
        git ls-files; git show :text :b.up; env -i git log -1 --format=%an; env -i git status -s
    """)
    assert_prints(result, 'b.up\nfile\ntext\na\nA\nÄ "B" C\n')


def test_nothing_that_could_hold_a_secret_comes_along(anyhow):
    anyhow.ambit.file(anyhow.ambit.home / "included", "[github]\ntoken = SECRET\n")
    anyhow.host("""for key in credential.helper http.extraHeader alias.x user.signingKey \
                       sendemail.smtpPass core.sshCommand http.proxy; do
                       git config --global $key SECRET; done
                   git config --global url.https://SECRET@example.com/.insteadOf x:
                   git config --global include.path included""")
    result = anyhow.inside("git config --list; cat /dev/ambit/git/*")
    assert "tester@example.com" in result.stdout
    assert "SECRET" not in result.stdout


@pytest.mark.modes("rootless")
def test_a_link_in_the_workspace_cannot_bring_another_file_in(anyhow):
    secret = anyhow.ambit.file(anyhow.ambit.outside / "key", "SECRET\n")
    anyhow.host('ln -s "$1" list; git config --global core.excludesFile "$PWD/list"', secret)
    assert "SECRET" not in anyhow.inside("cat /dev/ambit/git/*").stdout


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("start, end", [("\ufeff", "\n"), ("", "\r\n")], ids=["bom", "crlf"])
def test_settings_as_other_systems_save_them(anyhow, start, end):
    text = f"{start}[user]{end}name = A  B ; note{end}"
    anyhow.ambit.file(anyhow.ambit.home / ".gitconfig", text)
    assert_prints(anyhow.inside("git config user.name"), anyhow.host("git config user.name"))


@pytest.mark.parametrize("hook, preparation", [
    (".git/hooks/pre-commit", ""),
    ("scripts/check", "ln -s ../../scripts/check .git/hooks/pre-commit"),
    (".githooks/pre-commit", "git config core.hooksPath .githooks"),
    ("global/pre-commit", "git config --global core.hooksPath global"),
    (".husky/pre-commit", """mkdir .husky/_; git config core.hooksPath .husky/_
        printf '#!/bin/sh\\nsh .husky/pre-commit' > .husky/_/pre-commit; chmod +x .husky/_/*"""),
], ids=["own", "linked", "configured", "global", "husky"])
def test_hooks_run_and_cannot_be_changed(anyhow, hook, preparation):
    anyhow.ambit.file(anyhow.ambit.workspace / hook, REFUSING_HOOK, 0o755)
    anyhow.host(preparation)
    result = anyhow.inside("""
        fails git commit --allow-empty -m x 2>&1; fails sh -c ': > "$0"' "$1"; fails rm "$1"
        fails mv "${1%/*}" moved; git commit -q --no-verify --allow-empty -m x
    """, hook)
    assert_prints(result, "refused by the hook\n")


@pytest.mark.needs("strace")
@pytest.mark.modes("root")
@pytest.mark.parametrize("call", ["openat", "getdents64"])
def test_hooks_that_cannot_be_listed_stop_the_launch(anyhow, call):
    wrapper = ["strace", "-f", "-o", anyhow.ambit.outside / "calls", "-P", anyhow.git / "hooks",
               f"--trace={call}", f"--inject={call}:error=EIO:when=1"]
    assert_ends(anyhow.inside("true", wrapper=wrapper), 125, "cannot list the hooks")


@with_fuse
def test_the_hooks_of_a_linked_worktree_run(ambit):
    linked = Checkout(ambit, linked=True)
    ambit.file(linked.git / "hooks/pre-commit", REFUSING_HOOK, 0o755)
    assert_ends(linked.inside("git commit --allow-empty -m x"), 1, "refused by the hook")


def test_included_files_in_the_tree_are_protected(anyhow):
    anyhow.host("""printf '[include]\\npath = later\\n' > shared; git config include.path ../shared
                   mv ~/.gitconfig dotfile; ln -s work/dotfile ~/.gitconfig""")
    result = anyhow.inside("fails tee shared < file; fails tee dotfile < file; touch later other")
    assert_ends(result, 0, "later appeared")
    assert (anyhow.ambit.workspace / "other").exists()


@pytest.mark.modes("rootless")
def test_hooks_outside_the_checkout_need_the_rule_that_is_named(anyhow):
    hooks = anyhow.ambit.file(anyhow.ambit.outside / "pre-commit", REFUSING_HOOK, 0o755).parent
    anyhow.host('git config --global core.hooksPath "$1"', hooks)
    assert_ends(anyhow.inside("true"), 0, "git skips the hooks", f'`run "{hooks}"`')
    result = anyhow.inside("git commit --allow-empty -m x", rules=f'run "{hooks}"')
    assert_ends(result, 1, "refused by the hook")
    assert "skips" not in result.stderr


@pytest.mark.modes("rootless")
def test_it_is_said_that_hooks_in_the_users_settings_are_skipped(anyhow):
    anyhow.host("git config --global hook.check.command false")
    assert_ends(anyhow.inside("true"), 0, "hook.NAME.command")


@in_one_mode
def test_it_is_said_that_commits_are_not_signed(checkout):
    checkout.host("git config --global commit.gpgSign true")
    assert checkout.inside("git status").stderr == ""
    assert_ends(checkout.inside("git commit -q --allow-empty -m x"), 0, "not signed")


@pytest.mark.modes("root", "rootless")
def test_the_older_recipe_says_what_git_misses(anyhow):
    anyhow.rules = OLDER
    assert anyhow.inside("true").stderr == ""
    ignore = anyhow.ambit.file(anyhow.ambit.home / ".config/git/ignore", "notes\n")
    hooks = anyhow.ambit.file(anyhow.git / "hooks/pre-commit", REFUSING_HOOK, 0o755).parent
    assert_ends(anyhow.inside("true"), 0, f"does not see {ignore}", f'`run "{hooks}"`')
    result = anyhow.inside("""touch notes; git status -s
        git -c user.name=A -c user.email=a@example.com commit --allow-empty -m x
    """, rules=f'read {ignore}\nrun "{hooks}"')
    assert (result.stdout, result.stderr) == ("", "refused by the hook\n")
