"""`--full-sandbox`, and a launch in a container. runc stands in for the engines in peers/."""

import json

import pytest

from harness import REPOSITORY
from harness.namespaces import bind

from .runtimes import docker_options
from .support import BASE, CLAIM

FULL = ["--full-sandbox", "--ambit-run", "/opt/bin/ambit-run"]
SCRIPT = 'for each; do if (eval "$each") > /dev/null; then echo yes; else echo no; fi; done'


def assert_outcomes(export, runtimes, rules, outcomes, **keywords):
    made = export("docker", rules, "sh", "-c", SCRIPT, "sh", *outcomes, options=FULL, **keywords)
    assert dict(zip(outcomes, runtimes.run_docker_line(made).stdout.split())) == outcomes
    return made


def test_the_launch_inside_holds_the_rules(export, runtimes):
    rules = BASE + "hide $workspace/**/.env\nguard rm deny -r\ndeny syscall mkdir, mkdirat\n"
    export.file("a/.env")
    made = assert_outcomes(export, runtimes, rules + "run unshare\nconnect 192.0.2.1:1-999", {
        "cat a/.env": "no", "touch a/b": "yes", "rm -r a/b": "no", "rm a/b": "yes",
        "mkdir c": "no", "unshare -U true": "no", "perl -v": "no",
        "cat /etc/image-note": "no"})
    assert made.losses == set()


def test_the_ready_policy_for_agents_commits_in_a_linked_worktree(ambit, export, runtimes):
    git = "git -c user.name=a -c user.email=a@example.com"
    main = ambit.directory(ambit.outside / "main")
    script = f"git init -q; {git} commit -qm one --allow-empty; git worktree add {ambit.workspace}"
    assert ambit.spawn("sh", "-ec", script, cwd=main).finish().returncode == 0
    for path in (main, *main.rglob("*"), *ambit.workspace.rglob("*")):
        export.give(path)
    export.file(".env")
    export.file("hooks/pre-push")
    ambit.file(ambit.home / ".gitconfig", "[core]\nhooksPath = hooks\n")
    ready = REPOSITORY / "policies/coding-agent.ambit"
    rule = f'write "{main}/.git"'
    assert rule in export("docker", ready, options=FULL).report
    rules = ready.read_text().removeprefix("ambit 1") + rule
    made = assert_outcomes(export, runtimes, rules, {
        f"{git} commit -m two --allow-empty": "yes", "git reset --hard": "no", "cat .env": "no",
        f"touch {main}/.git/hooks/pre-commit": "no", f"touch {main}/.git/config": "no",
        "touch hooks/pre-push": "no", "python3 -V": "yes"})
    assert {kind for _, kind, _ in made.losses} == {"checkout"}


def test_the_export_may_lie_in_a_draft_but_no_run_can_change_it(ambit, export, runtimes):
    outcomes = {"touch made": "yes", "touch box/made": "no"}
    assert_outcomes(export, runtimes, BASE, outcomes, directory=ambit.workspace / "box")
    made = assert_outcomes(export, runtimes, BASE.replace("write", "draft"), {"rm made": "yes"},
                           directory=ambit.workspace / "other")
    assert (ambit.workspace / "made").exists() and made.losses == set()


@pytest.mark.parametrize("rule, effects", [
    ("hide ~/link/present", set()), ("hide ~/link/absent", {"wider"}),
    ("hide ~/link/p*", {"wider"}), ("scratch ~/link", {"wider", "narrower"}),
    ("hide $workspace/keys/absent", set())])
def test_a_rule_through_a_missing_symlink_is_kept_or_reported(ambit, export, rule, effects):
    (ambit.home / "link").symlink_to(export.file("keys/present").parent)
    made = export("docker", BASE + rule, options=FULL)
    assert made.effects(rule) == effects
    is_covered = any("keys/present" in text for text in docker_options(ambit, made)[0]["--mount"])
    assert is_covered == rule.startswith("hide ~/link/p")


def test_a_refused_sethostname_is_said_and_the_kept_name_resolves(export, runtimes):
    made = export("docker", BASE + "run getent", "sh", "-c", 'getent hosts "$(uname -n)"',
                  options=FULL)
    named = runtimes.run_docker_line(made)
    assert named.stdout.split()[-1] == "ambit" and named.stderr == ""
    profile = made.json("seccomp.json")
    profile["syscalls"][0]["names"].remove("sethostname")
    profile["syscalls"][1]["names"].append("sethostname")
    (made.directory / "seccomp.json").write_text(json.dumps(profile))
    kept = runtimes.run_docker_line(made)
    address, name = kept.stdout.split()
    assert address == "127.0.0.1" and f"keeps the host name {name};" in kept.stderr


@pytest.mark.parametrize("rules, network", [
    ("", ["none"]), ("deny connect 192.0.2.1", ["none"]), ("connect good.test", None)])
def test_the_container_has_a_network_only_for_the_gate(ambit, export, rules, network):
    made = export("docker", BASE + rules, options=FULL)
    assert docker_options(ambit, made)[0].get("--network") == network


def test_the_hosts_network_keeps_the_rules_on_loopback(export):
    rules = BASE + "listen 8000\nconnect localhost:5432"
    assert export("podman", rules, options=[*FULL, "--network", "host"]).losses == set()


@pytest.mark.parametrize("rules, ports", [
    ("connect localhost:80", None),
    ("connect 192.0.2.1:20-22", [{"protocol": "TCP", "port": 20, "endPort": 22}]),
    ("connect a.test\nrequest GET https://b.test/", [
        {"protocol": "TCP", "port": 443}, {"protocol": "UDP", "port": 53},
        {"protocol": "TCP", "port": 53}])])
def test_the_network_policy_opens_only_the_gates_ports(export, rules, ports):
    made = export("kubernetes", BASE + rules, options=[*CLAIM, *FULL])
    assert made.objects["NetworkPolicy"]["spec"]["egress"] == ([{"ports": ports}] if ports else [])


@pytest.mark.parametrize("is_masked", [True, False])
@pytest.mark.parametrize("mode", ["rootless"])
def test_doctor_names_each_engines_settings_only_where_they_help(ambit, is_masked):
    if is_masked:
        bind("/dev/null", "/proc/version")
    report = ambit.spawn(ambit.programs / "ambit", "doctor").finish().stdout
    settings = ("unmask=/proc/*", "systempaths=unconfined", "procMount: Unmasked")
    assert [setting in report for setting in settings] == [is_masked] * 3
