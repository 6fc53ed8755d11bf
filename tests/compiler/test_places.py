"""`image`, `at` and `workdir` in the compiler and the review tools."""

import json

import pytest

HEX = "0123456789abcdef" * 4
IMAGE = f"image registry.example.com/team/job@sha256:{HEX}\n"
OTHER = IMAGE.replace("0123", "3210")
MOVED = "param workspace under /srv/jobs\nwrite $workspace at /workspace\n"


def test_the_bundle_holds_them_in_normal_form(compiler):
    bundle = compiler.bundle(f"""IMAGE Registry.example.com:5000/team/job:V1.2@SHA256:{HEX.upper()}
                                 read /srv//data/ AT "/my data/." optional
                                 draft ~/src size 1MiB at ~/copy
                                 WorkDir ~/copy/""")
    assert bundle.table("images") == [("Registry.example.com:5000/team/job", HEX)]
    assert bundle.table("places") == [("/srv/data", "/my data"), ("~/src", "~/copy")]
    assert bundle.table("workdirs") == [("~/copy",)]


def test_the_new_keywords_stay_usable_as_names(compiler):
    bundle = compiler.bundle("param at\nread $at\nrun at, image, workdir\nguard at deny at")
    assert [path for path, *_ in bundle.table("paths")] == ["$at", "at", "image", "workdir"]


def test_fmt_gives_them_the_standard_case(compiler):
    name = compiler.save(f"Image  a/b@sha256:{HEX}\nREAD /At   AT /Image\nWORKDIR\t/Image")
    assert compiler("fmt", name).returncode == 0
    assert (compiler.directory / name).read_text().splitlines()[1:] == [
        f"image a/b@sha256:{HEX}", "read /At at /Image", "workdir /Image"]


def test_only_a_policy_with_an_image_gets_the_further_libraries(compiler):
    def loads(rules):
        return "/usr/lib/lib*" in [path for path, *_ in compiler.bundle(rules).table("paths")]
    assert [loads(rules) for rules in ("use std/base", IMAGE, IMAGE + "use std/base")] == [
        False, False, True]
    assert loads(IMAGE + "use std/base, std/shared-libraries")


@pytest.mark.parametrize("rules, message, hint", [
    ("image example.com/job:3", "no digest", "docker://example.com/job:3`"),
    ("image job", "no digest", "job@sha256:HEX"),
    (f"image sha256:{HEX}", "no name", "NAME@sha256"),
    (f"image @sha256:{HEX}", "not the name", "lower case"),
    (f"image docker://a/b@sha256:{HEX}", "no `docker://`", "registry"),
    (f"image a/Job@sha256:{HEX}", "not the name", "lower case"),
    (f"image -a@sha256:{HEX}", "not the name", ""),
    (f"image a/../b@sha256:{HEX}", "not the name", ""),
    ("image a@sha256:0123456789ab", "64 hexadecimal", "whole digest"),
    (f"image a@sha512:{HEX}", "64 hexadecimal", ""),
    (IMAGE + OTHER, "one image", ""),
    (IMAGE + "read /", "the root", "/usr"),
    (IMAGE + "use std/base\nwrite /usr/lib", "the host", ""),
    (IMAGE + "use std/base\nread /etc/ssl at /etc/ssl", "from the host", "narrower"),
    ("use std/base\nread /etc at /host", "would move too", "narrower"),
    ("workdir /a\nworkdir /b", "one directory", ""),
    ("workdir /a/*", "wildcard", ""),
    ("workdir $absent", "absent", ""),
    ("read /a, /b at /c", "one path", "each path"),
    ("read /a/* at /c", "wildcard", ""),
    ("read /a at /c at /d", "twice", ""),
    ("read /a at /", "nothing can be placed", "/workspace"),
    ("read /a at ~", "nothing can be placed", ""),
    ("read /a at /dev/a", "nothing can be placed", ""),
    ("param p\nread /a at $p", "parameter", ""),
    ("scratch /a at /b", "does not take `at`", ""),
    ("hide /a at /b", "does not take `at`", ""),
    ("read /a at /b\nwrite /a at /c", "only once", ""),
    ("read /a\nwrite /a/b at /c", "only once", "outer directory"),
    ("read /a\nread /b at /a/b", "would cover", "scratch"),
    ("read /a at /c\nread /b at /c", "lie in, another", ""),
    ("read /a at /c\nread /b at /c/b", "lie in, another", ""),
    ("use std/base\nread /a at /tmp", "no path of another rule", ""),
    (MOVED + "hide /workspace/**/.env", "as the host has it", "$workspace/**/.env"),
    (MOVED + "path /workspace/bin", "as the host has it", "$workspace/bin"),
    (MOVED + "guard /workspace/x deny a", "as the host has it", "$workspace/x"),
    (MOVED + "use std/checkout", "git records absolute paths", "remove the `at`"),
    (IMAGE + "isolation in-place", "needs mounts", ""),
    (MOVED + "isolation in-place", "needs mounts", ""),
])
def test_an_error_names_the_cause_and_the_remedy(compiler, rules, message, hint):
    error = compiler.errors(rules)[0]
    assert message in error["message"] and hint in (error.get("hint") or "")


def test_show_lists_them(compiler):
    name = compiler.save(IMAGE + MOVED + "read /opt\nworkdir /workspace")
    shown = compiler("show", name).stdout
    assert "$workspace at /workspace" in shown and IMAGE.split()[1] in shown
    assert "Starts in     /workspace" in shown
    mounts = compiler("show", "--mounts", name).stdout
    assert "/opt from the image" in mounts and "$workspace at /workspace  #" in mounts


def test_expectations_are_judged_without_the_image(compiler):
    name = compiler.save(IMAGE + MOVED + """
        use std/base, std/python
        hide $workspace/.env, /usr/**/*.key
        expect allow run python3
        expect deny run perl
        expect allow read /usr/share/doc
        expect deny read /usr/share/a.key
        expect deny write /usr/share/doc
        expect allow write /workspace/a
        expect deny read /workspace/.env
        expect allow scratch /tmp/a""")
    result = compiler("test", name, "--store", "empty")
    assert "8 passed, 0 failed" in result.stdout and "not in the store" in result.stdout
    answer = compiler("explain", name, "write", "/usr/share/doc").stdout
    assert "the image's file" in answer and "to allow" not in answer
    assert "in the image" not in answer + compiler("explain", name, "run", "python3").stdout


@pytest.mark.parametrize("old, new, answer", [
    (IMAGE, IMAGE.replace("team/job", "mirror/job"), "no-wider"),
    (IMAGE, OTHER, "wider"),
    (IMAGE, "", "wider"),
    ("", IMAGE, "wider"),
    ("read /a", "read /a at /b\nworkdir /b", "no-wider"),
    ("read /a at /b", "write /a at /b", "wider"),
    ("read /a at /b\nhide /a/key", "read /a at /b", "wider"),
    (IMAGE + "read /a", IMAGE + "read /a at /a", "wider"),
    (IMAGE + "read /a at /a", IMAGE + "read /a", "wider"),
    (IMAGE + "read /a at /a", IMAGE + "read /a/b at /c", "no-wider"),
    (IMAGE + "read /srv", IMAGE + "param p under /srv\nread $p", "wider"),
    (IMAGE + "write /a\nread /a/b", IMAGE + "read /a/b", "wider"),
    (IMAGE + "read /a\nhide /a/key", IMAGE + "read /a", "wider"),
    (IMAGE + "read /a", IMAGE + "read /a/b", "no-wider"),
    (IMAGE + "run x ask", IMAGE + "run x", "wider"),
    (IMAGE + "path /a\nrun x\nread /a at /a", IMAGE + "path /a\nrun x", "wider"),
])
def test_diff(compiler, old, new, answer):
    result = compiler("diff", "--json", compiler.save(old, "old.ambit"), compiler.save(new))
    assert json.loads(result.stdout)["answer"] == answer


def test_diff_lists_a_command_once_and_a_new_place_as_a_change(compiler):
    rules = IMAGE + "param workspace\npath $workspace/bin\nwrite $workspace"
    new = compiler.save(rules + " at /workspace\nrun curl")
    found = json.loads(compiler("diff", "--json", compiler.save(rules, "old.ambit"), new).stdout)
    assert [each["subject"] for each in found["wider"]] == ["run curl"]
    assert [each["subject"] for each in found["other"]] == ["where $workspace appears"]


@pytest.mark.parametrize("policy, status", [
    (IMAGE + MOVED, 0), (IMAGE, 0), (OTHER + MOVED, 1), (MOVED, 1),
    (IMAGE + "read /usr/share/dict at /dict", 1),
])
def test_a_boundary_demands_its_image(compiler, policy, status):
    boundary = compiler.save(IMAGE + "param workspace under /srv/jobs\nwrite $workspace\n"
                             "use std/base\nexpect deny read /etc/shadow", "boundary.ambit")
    name = compiler.save(policy + "\nuse std/base")
    assert compiler("compile", name, "-o", "p.ambc", "--within", boundary).returncode == status


def test_learn_refuses_to_start_from_them(compiler):
    result = compiler("learn", "-o", "new", "--from", compiler.save(IMAGE), "--", "touch", "ran")
    assert result.returncode != 0 and "without its `image` and `at`" in result.stderr
    assert not (compiler.directory / "ran").exists()
