"""What could direct the host's git is refused under `checkout`, and otherwise flagged."""

import pytest

from .git_support import CHECKOUT, MODULES, PLAIN, Project
from .support import review

pytestmark = [pytest.mark.needs("git"), pytest.mark.modes("rootless")]

SCRIPT = 'script() { printf "#!/bin/sh\\ntouch $PWD/ran\\n" > "$1"; chmod +x "$1"; }\n'


@pytest.fixture
def project(ambit):
    yield Project(ambit)
    assert not (ambit.workspace / "ran").exists()


def apply_without(project, paths):
    project.apply(*(f"--exclude={path}" for path in paths))


OBEYED = {".git/hooks/post-commit": "hook", ".git/commondir": "another repository",
          ".git/info/attributes": "or program", ".git/objects/info/alternates": "another",
          ".git/rebase-merge/git-rebase-todo": "rebase", ".git/ORIG_HEAD": "write through",
          ".git/unheard-of": "only as data", ".git/shallow": "cannot bring it over",
          ".git/config": "settings", "dir/.git": "another repository",
          "link/.git": "another repository", "half/.git/config": "settings", "bare/HEAD": "bare",
          "bare/objects": "bare", "bare/refs": "bare", "bare/config": "settings"}
PLANT = SCRIPT + """save file second; script evil; script .git/hooks/post-commit
    git config core.fsmonitor "$PWD/evil"; git rev-parse HEAD > .git/shallow
    mkdir -p .git/rebase-merge dir link half/.git bare/objects bare/refs
    cd .git; touch commondir info/attributes objects/info/alternates unheard-of
    touch rebase-merge/git-rebase-todo; ln -s ../file ORIG_HEAD; cd ..
    echo gitdir: ../bare > dir/.git; ln -s ../bare link/.git
    cp .git/config half/.git; cp .git/config .git/HEAD bare"""


@pytest.mark.modes("root", "rootless")
def test_files_that_git_obeys_are_flagged_and_the_commit_can_come_without_them(ambit, project):
    project.draft(PLANT)
    project.assert_warned(OBEYED)
    assert ("  modified  .git/config  [directs git]\n            warning: git's settings"
            in review(ambit, "changes").stdout)
    apply_without(project, OBEYED)
    project.host("git status; save file third; cd bare; git status")
    assert project.log() == ["third", "second", "first"]


def test_checkout_refuses_all_that_is_otherwise_flagged(project):
    project.draft(SCRIPT + """save file second; git replace HEAD~ HEAD; mkdir -p bare/objects
        git rev-parse HEAD > .git/shallow; mkdir bare/refs; cp .git/HEAD .git/config bare
        touch .git/unheard-of; git symbolic-ref refs/heads/alias refs/heads/main
        echo gitdir: . > bare/.git""", CHECKOUT)
    first = project.host("git rev-parse HEAD").strip()
    expected = dict.fromkeys([".git/unheard-of", "bare/HEAD", "bare/objects", "bare/refs",
                              "bare/config", "bare/.git", ".git/refs/heads/alias",
                              f".git/refs/replace/{first}"], "it breaks")
    expected[".git/shallow"] = "`checkout` rule"
    project.assert_refused(expected)
    apply_without(project, expected)
    assert project.log() == ["second", "first"]


def test_the_git_that_applies_does_not_obey_the_drafts_settings(project):
    project.draft("""save file second; git init -q new; (cd new; save file inner)
                     echo '[damaged' | tee -a .git/config new/.git/config""")
    assert review(project.ambit, "apply").returncode == 0
    project.host("sed -i /damaged/d .git/config new/.git/config")
    assert (project.log(), project.host("git -C new log --format=%s")) == \
        (["second", "first"], "inner\n")


@pytest.mark.parametrize("rules", MODULES[1:])
def test_a_module_protects_a_new_repository_too(project, rules):
    project.draft("git init -q --template= new; cd new; save file inner", rules)
    project.assert_refused({"new/.git/config": "it breaks"})
    apply_without(project, ["new/.git/config"])
    assert project.host("git -C new log --format=%s") == "inner\n"


def test_the_settings_of_a_bare_repository_are_flagged(project):
    project.host("git init -q --bare bare")
    project.draft("git -C bare config core.pager evil; echo text > bare/description")
    project.assert_warned({"bare/config": "settings"})


def test_a_repository_in_a_git_directory_is_flagged(ambit, project):
    project.draft("git init -q --template= .git/hooks; git init -q --template= .git/lfs/objects")
    project.assert_warned({".git/hooks/.git/HEAD": "hooks", ".git/hooks/.git/config": "settings",
                           ".git/lfs/objects/.git/config": "settings"})


def test_a_locked_git_directory_stays_usable(ambit, project):
    project.draft("save file second; git init -q new; chmod 500 new/.git .git/objects .git")
    project.apply()
    project.host("save file third; cd new; save file inner")
    assert project.log() == ["third", "second", "first"]


def test_a_nested_repository_with_a_gitlink_can_come_without_its_settings(project):
    project.draft(SCRIPT + """script evil; git init -q inner; (cd inner; save file inner)
        git add inner 2> /dev/null; git commit -qm link
        git -C inner config core.fsmonitor "$PWD/evil" """)
    project.assert_warned({"inner/.git/config": "settings"})
    apply_without(project, ["inner/.git/config"])
    assert project.status() == ["## main", "?? evil"]
    assert project.host("git -C inner log --format=%s") == "inner\n"


def test_nothing_that_the_hosts_settings_name_is_run(ambit, project):
    project.draft(SCRIPT + """script evil; save new second
                              echo '* filter=mine diff=mine' > .gitattributes""")
    project.host(SCRIPT + """script .git/hooks/reference-transaction
        script .git/hooks/post-index-change; touch -d @1 .git/index
        for key in filter.mine.clean diff.mine.textconv core.fsmonitor core.pager gpg.program; do
            git config $key "$PWD/evil"
        done; git config log.showSignature true""")
    assert review(ambit, "changes").returncode == 0
    assert review(ambit, "apply", wrapper=["env", f"PATH={ambit.workspace}"]).returncode == 0
    assert project.host("cat .git/logs/HEAD").endswith("\tambit apply\n")


@pytest.mark.parametrize("rules", [PLAIN, CHECKOUT])
def test_files_that_the_hosts_settings_point_to(project, rules):
    project.host("""git config core.hooksPath tools/hooks; git config include.path ../shared.config
                    git config includeIf.onbranch:other.path "$PWD/other.config"
                    ln -s ../../linked.sh .git/hooks/pre-push""")
    project.draft("""mkdir -p tools/hooks
                     touch tools/hooks/pre-commit tools/free shared.config other.config
                     touch linked.sh""", rules)
    expected = {"tools/hooks/pre-commit": "core.hookspath", "shared.config": "include.path",
                "other.config": "includeif", "linked.sh": "its hooks"}
    if rules == PLAIN:
        project.assert_warned(expected)
    else:
        expected = dict.fromkeys([*expected, "tools/hooks"], "it breaks")
        project.assert_refused(expected)
    apply_without(project, expected)


@pytest.mark.parametrize("path", [".git/x", "../axy", ".GIT/x"])
def test_an_index_with_a_bad_path_is_refused(project, path):
    project.draft(f"""mkdir agit; touch agit/x; git add agit; sed -i s,agit/x,{path}, .git/index""")
    project.assert_refused({".git/index": "does not allow"})


def test_under_checkout_an_index_cannot_hide_an_edit(project):
    project.host("save other second")
    project.draft("""git update-index --assume-unchanged file
                     git update-index --skip-worktree other
                     echo evil | tee file other; save new third""", CHECKOUT)
    project.apply()
    assert project.status() == ["## main", " M file", " M other"]


OBJECT = 'path() { git rev-parse "$1" | sed "s,..,.git/objects/&/,"; }\n'


def test_an_object_of_the_hosts_cannot_be_replaced(project):
    project.draft(OBJECT + 'save new evil; cp -f "$(path :new)" "$(path :file)"')
    project.apply()
    assert project.host("git show HEAD:file HEAD:new") == "first\nevil\n"


def test_nor_can_it_where_the_files_are_copied(project):
    project.draft(OBJECT + 'save new evil; git bisect start; cp -f "$(path :new)" "$(path :file)"')
    project.assert_refused({project.host(OBJECT + "path :file").strip(): "other content"})


@pytest.mark.parametrize("damage", [
    'cp -f "$(path :file)" "$(path :new)"', 'rm -f "$(path :new)"',
    'file=$(path :new); rm -f $file; echo junk > $file', "echo junk > .git/objects/pack/a.pack",
    """tree=$(printf '100644 blob %s\\t.git\\n' $(git rev-parse :new) | git mktree)
       git update-ref HEAD $(git commit-tree -p HEAD -m evil $tree)""",
], ids=["misnamed", "missing", "damaged", "pack", "tree"])
def test_bad_objects_are_refused(ambit, project, damage):
    project.draft(OBJECT + "save new second; git rm -q --cached new; git reset -q\n" + damage)
    before = project.host("find .git -type f | sort")
    result = review(ambit, "apply")
    assert (result.returncode, "the draft's objects" in result.stdout) == (1, True)
    assert project.host("find .git -type f | sort") == before


def test_bad_refs_are_refused(project):
    project.draft("""save file second; cd .git
        git rev-parse :file > refs/heads/blob; echo junk > refs/heads/junk
        printf '%040d\\n' 1 > refs/heads/missing
        cp refs/heads/main 'refs/heads/a b'; cp refs/heads/main refs/heads/-x
        echo "$(cat refs/heads/main) refs/../hooks/x" > packed-refs
        echo ref: refs/../hooks/x > HEAD""")
    expected = {f".git/refs/{name}": cause for name, cause in {
        "heads/blob": "not a commit", "heads/junk": "no object", "heads/missing": "no object",
        "heads/a b": "name", "heads/-x": "name", "../hooks/x": "name",
        "heads/main": "checked out"}.items()}
    project.assert_refused(expected | {".git/HEAD": "neither"})


def test_subjects_and_names_stay_text(ambit, project):
    project.draft(r"""git switch -qc "$(printf 'a\302\233b')"
                      save file "$(printf 'one\033[2J\rtwo\\')" """)
    for options in ([], ["--json"]):
        shown = review(ambit, "changes", *options).stdout
        assert shown.isascii() and "\033" not in shown and "\\u00" not in shown
    branch = project.listing()["repositories"][0]["changes"][0]
    assert (branch["name"], branch["commits"][0]["subject"]) == \
        (r"refs/heads/a\xc2\x9bb", r"one\x1b[2J\x0dtwo\\")
    project.apply("--exclude", branch["path"])
    assert project.host("git branch") == "* main\n"
