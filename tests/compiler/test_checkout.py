"""`checkout` and std/checkout, as the compiler and the review tools see them."""

import re
import subprocess

import pytest

from harness import REPOSITORY

WORKSPACE = "param workspace default cwd\nwrite $workspace\n"
STRICT = WORKSPACE + "use std/checkout\n"
LENIENT = WORKSPACE + "use std/checkout best-effort\n"


@pytest.mark.parametrize("rules, cause", [
    ("use std/git best-effort", "only std/checkout"),
    (WORKSPACE + "use std/base, std/checkout best-effort", "a rule of its own"),
    ("checkout /srv/*", "*"),
    ("checkout /srv/a size 1MiB", "does not take"),
    ("checkout /srv/a\nisolation in-place", "needs mounts"),
])
def test_a_mistake_gets_one_error_with_its_cause(compiler, rules, cause):
    result = compiler("compile", compiler.save(rules), "-o", "p.ambc")
    assert (result.returncode, result.stderr.count("error:")) == (2, 1), result.stderr
    assert cause in result.stderr


def test_the_word_is_still_a_name(compiler):
    compiler.bundle("run checkout\nguard git deny checkout\nparam checkout\nread $checkout")


@pytest.mark.parametrize("rules, lenient", [
    (STRICT, False), (LENIENT, True), (LENIENT + "use std/checkout", False),
    (STRICT + "use std/checkout best-effort", False), (LENIENT + "checkout $workspace", False),
])
def test_the_fallback_needs_the_consent_of_every_rule(compiler, rules, lenient):
    shown = compiler("show", compiler.save(rules)).stdout
    assert re.search(r"Git +\$workspace" + " best-effort" * lenient + r"(?! best)", shown), shown


@pytest.mark.parametrize("old, new, widening", [
    (STRICT, STRICT, None),
    (LENIENT, STRICT, None),
    (STRICT, LENIENT, "the protection of git in $workspace"),
    (STRICT, WORKSPACE + "use std/git", "the protection of git in $workspace"),
    (STRICT, "param workspace default cwd\nread $workspace", None),
    (WORKSPACE + "use std/git", WORKSPACE + "use std/git\ncheckout $workspace", "hooks of"),
])
def test_diff_and_boundaries(compiler, old, new, widening):
    old, new = compiler.save(old, "old.ambit"), compiler.save(new, "new.ambit")
    result = compiler("diff", old, new)
    assert result.returncode == (widening is not None), result.stdout
    assert (widening or "") in result.stdout
    within = compiler("compile", new, "--within", old, "-o", "p.ambc")
    assert (within.returncode != 0) == (widening is not None)


@pytest.mark.parametrize("has_repository", [True, False])
def test_expect_knows_gits_files(compiler, has_repository):
    policy = compiler.save(STRICT + """
        expect allow write $workspace/.git/refs/heads/topic
        expect allow write $workspace/.git/rebase-merge/git-rebase-todo
    """ + has_repository * """
        expect deny write $workspace/.git/hooks/pre-commit
        expect deny write $workspace/.git/config
        expect deny write $workspace/.git/modules/lib/commondir
    """)
    if has_repository:
        subprocess.run(["git", "init", "-q", compiler.directory], check=True)
    result = compiler("test", policy)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_fallback_protects_what_the_older_modules_protect():
    source = (REPOSITORY / "enforcer/services/plan/git/older_modules.c").read_text()
    tables = re.findall(r"protections\[\] = \{(.*?)\};", source, re.DOTALL)
    for table, (module, root) in zip(tables, [("git-commit", "workspace"), ("git-worktree", "git")],
                                     strict=True):
        text = (REPOSITORY / f"policies/std/{module}.ambit").read_text()
        protected = re.findall(rf"\${root}/([^\s,]+)", text[text.index("\nprotect"):])
        assert set(re.findall(r'"(.*?)"', table)) == set(protected)
