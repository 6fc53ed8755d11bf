"""Each toolchain's module builds and runs a small project, and allows little else."""

import pytest

from harness.checks import BASE, WORKSPACE, assert_ends, assert_outcomes, assert_prints

from .support import BUILDS, assert_last_line, use_project

pytestmark = pytest.mark.modes("root", "rootless")

CHROMIUM = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
            "--disable-background-networking", "--disable-component-update"]


@pytest.mark.needs("make", "g++")
def test_make_builds_a_program_that_runs_only_with_a_grant(ambit):
    use_project(ambit, "c")
    rules = BASE + WORKSPACE + "use std/c"
    assert_ends(ambit.sh(rules, "make -s && ./program"), 126, "`run $workspace`")
    assert_last_line(ambit.run(BUILDS + "use std/c", "./program"), "answer 42")


@pytest.mark.needs("cmake", "ninja", "g++")
def test_cmake_builds_and_tests_a_shared_library(ambit):
    use_project(ambit, "c")
    generator = {"root": "Ninja", "rootless": "Unix Makefiles"}[ambit.mode]
    result = ambit.sh(BUILDS + "use std/c", """
        cmake -G "$1" -B build && cmake --build build && ctest --test-dir build && build/program
    """, generator)
    assert_last_line(result, "answer 42")
    assert "100% tests passed" in result.stdout


@pytest.mark.needs("cc")
def test_the_leak_sanitizer_needs_ptrace(ambit):
    ambit.file(ambit.workspace / "clean.c", "int main(void) { return 0; }\n")
    rules = BUILDS + "use std/c\n"
    assert_ends(ambit.sh(rules, "cc -fsanitize=address clean.c && ./a.out"), 1, "LeakSanitizer")
    assert_prints(ambit.run(rules + "syscall ptrace", "./a.out"), "")


@pytest.mark.needs("npm")
def test_npm_installs_a_package_and_runs_its_command(ambit):
    use_project(ambit, "node")
    rules = BASE + WORKSPACE + "use std/node\nrun $workspace/node_modules optional"
    result = ambit.sh(rules, """
        export npm_config_offline=true npm_config_update_notifier=false
        npm install --install-links --no-audit ./shout && npm test
    """)
    assert_last_line(result, "PASSED")


@pytest.mark.needs("cargo")
def test_cargo_runs_a_build_script_and_tests(ambit):
    use_project(ambit, "rust")
    rules = BUILDS + "use std/rust"
    assert_last_line(ambit.run(rules, "cargo", "-q", "--offline", "run"), "answer 42")
    result = ambit.run(rules, "cargo", "-q", "--offline", "test")
    assert (result.returncode, "1 passed" in result.stdout) == (0, True)


@pytest.mark.needs("go")
def test_go_builds_vets_and_tests(ambit):
    use_project(ambit, "go")
    rules = BUILDS + "use std/go\nrun sh, /tmp\nsetenv GOPROXY off"
    result = ambit.sh(rules, "gofmt -l . && go test && go build && ./answer")
    assert_last_line(result, "answer 42")
    assert result.stdout.startswith("PASS\n")


@pytest.mark.needs("javac")
def test_java_builds_a_jar_that_starts_a_child(ambit):
    use_project(ambit, "java")
    result = ambit.sh(BASE + WORKSPACE + "use std/java\nrun sh, echo", """
        javac -J-XX:TieredStopAtLevel=1 Answer.java && jar cfe answer.jar Answer Answer.class &&
        java -jar answer.jar
    """)
    assert_last_line(result, "answer 42")


@pytest.mark.needs("chromium")
def test_chromium_runs_and_draws_a_local_page(ambit):
    use_project(ambit, "page")
    page = (ambit.workspace / "page.html").as_uri()
    rules = BASE + WORKSPACE + "use std/chromium"
    result = ambit.run(rules, *CHROMIUM, "--dump-dom", "--screenshot=page.png", page)
    assert (result.returncode, ">answer 42 in a font<" in result.stdout) == (0, True)
    assert "/usr/bin/chromium:" not in result.stderr
    assert (ambit.workspace / "page.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.needs("cc", "node", "rustc", "go", "java", "chromium", "curl")
def test_all_modules_together_open_no_workspace_and_no_other_command(ambit):
    note = ambit.file(ambit.workspace / "note")
    rules = "use std/c, std/node, std/rust, std/go, std/java, std/chromium"
    assert_outcomes(ambit, rules, {
        "start('uname')": "ok",
        "start('/usr/bin/curl', '--version')": "EACCES",
        f"read('{note}')": "ENOENT",
        "write('/usr/lib/gcc/planted')": "EROFS",
        "write('/tmp/script', b'#!/bin/sh'); os.chmod('/tmp/script', 0o755)": "ok",
        "start('/tmp/script')": "EACCES",
    })
