"""`--help`, the man pages and the manual name every command, option and keyword, and no others."""

import re
import subprocess

import pytest

from harness import BUILD, REPOSITORY

from .pages import MAN_PAGES, PAGES, code_spans, prose
from .vocabulary import KEYWORDS, OPTION, PROGRAM_LINES, REQUESTS, RULES, found_in, help_of, options

OWN_OPTIONS = [line for line in PROGRAM_LINES if line != "ambit run"]


def man_sections(page, macro):
    _, *parts = re.split(rf"^\.{macro} (.*)\n", (REPOSITORY / "docs/man" / page).read_text(),
                         flags=re.MULTILINE)
    return {title: text.split("\n.Sh ")[0] for title, text in zip(parts[::2], parts[1::2])}


def man_options(text):
    lines = re.findall(r"^\..*\bFl\b.*", text, re.MULTILINE)
    return {f"-{name}" for name in re.findall(r" (-[a-z][a-z-]*)", " ".join(lines))}


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("line", OWN_OPTIONS)
def test_help_names_each_option(line):
    assert options(line) - {"--help"} <= set(OPTION.findall(help_of(line)))


@pytest.mark.parametrize("page", MAN_PAGES)
def test_a_man_page_is_well_formed(page):
    result = subprocess.run(["mandoc", "-Tlint", "-Wwarning", REPOSITORY / page], text=True,
                            capture_output=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_the_man_pages_have_each_command_and_option():
    texts = {f"ambit {name}": text for name, text in man_sections("ambit.1", "Ss").items()}
    texts["ambit-run"] = man_sections("ambit-run.1", "Sh")["OPTIONS"]
    assert set(texts) == set(PROGRAM_LINES)
    for line in OWN_OPTIONS:
        assert man_options(texts[line]) | {"--help"} == options(line), line


def test_the_language_is_described_in_full():
    text = man_sections("ambit-policy.5", "Sh")["DESCRIPTION"]
    assert set(re.findall(r"^\.(?:It )?.*?\bIc (\w+)", text, re.MULTILINE)) <= RULES
    marked = " ".join(re.findall(r"\b(?:Ic|Cm) (.*)", text))
    assert KEYWORDS <= set(marked.split())
    assert REQUESTS <= set(text.partition("A request is one of")[2].split())
    assert RULES <= set(re.findall(r"[a-z][a-z-]*", " ".join(code_spans("docs/language.md"))))


def table_rows(page, heading):
    """Maps the code in each row's first cell to the last cell, under this heading."""
    section = prose(page).partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return dict(re.findall(r"^\| `([^`]+)` \|(?:.*\|)?(.*)\|$", section, re.MULTILINE))


def listed_after(page, words):
    """The code spans from these words to the end of their sentence."""
    sentence = " ".join(prose(page).split()).partition(words)[2].partition(".")[0]
    return set(re.findall(r"`([^`]+)`", sentence))


def test_the_list_of_warnings_is_whole():
    warnings = found_in("compiler/front/lint/lint.c", r'\[WARNING_\w+\] = \{"([a-z-]+)"')
    assert listed_after("docs/language.md", "Their ids are") == warnings


def test_the_tables_of_modules_and_ready_policies_are_whole():
    for heading, pattern, spell in (("Modules", "std/*.ambit", "std/{0.stem}"),
                                    ("Ready policies", "*.ambit", "{0.name}")):
        files = {spell.format(path) for path in (REPOSITORY / "policies").glob(pattern)}
        assert set(table_rows("docs/library.md", heading)) == files


def test_the_table_of_causes_is_whole():
    (source,) = REPOSITORY.glob("enforcer/**/record_event.c")
    table = prose("docs/formats.md").partition("\n### Causes\n")[2].partition("\n#")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE))
    assert (set(re.findall(r"[a-z-]+", first_cells))
            == found_in(source, r'\[CAUSE_\w+\] = "([a-z-]+)"'))


def test_show_lists_the_members_of_each_group():
    words = [BUILD / "ambit", "show", REPOSITORY / "tests/docs/agent.ambit", "--seccomp"]
    shown = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    listed = re.findall(r"^# The group (@\w+).*\n((?:#   .*\n)+)", shown, re.MULTILINE)
    groups = found_in("compiler/front/syscalls/groups.c", r'\{"(@\w+)",[^{}]*?CALLS\(([^)]*)\)')
    assert ({name: re.findall(r"\w+", calls) for name, calls in listed}
            == {name: re.findall(r"\w+", calls) for name, calls in groups})


def test_the_groups_of_system_calls_are_the_compilers():
    groups = found_in("compiler/front/syscalls/groups.c", r'\{"(@\w+)", "[^"]*",\s+(\w+)')
    on_request = {name for name, flag in groups if flag != "GROUP_DEFAULT"}
    assert listed_after("docs/syscalls.md", "These groups need a rule:") == on_request


@pytest.mark.parametrize("page", PAGES)
def test_links_and_paths_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
        target = (REPOSITORY / page).parent / file if file else REPOSITORY / page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    folders = "bpf|compiler|docs|enforcer|examples|grammar|mk|packaging|policies|tests|tools"
    for span in code_spans(page):
        if re.fullmatch(rf"({folders})/[a-z0-9_./@-]*", span):
            assert any((REPOSITORY / top / span).exists() for top in (".", "tests")), span


def test_the_readme_lists_each_page():
    index = prose("README.md").partition("\n## The manual\n")[2]
    listed = set(re.findall(r"\]\(([\w./-]+)", index))
    assert set(PAGES) - listed == {"README.md"}
