"""An export names each rule that it loses, and writes nothing until that is accepted."""

import os
import re
import stat

import pytest

from .support import BASE, CLAIM

W, N, KEPT = {"wider"}, {"narrower"}, set()
WAYS = {
    "runc": ("oci", []),
    "runsc": ("oci", ["--runtime", "runsc"]),
    "docker": ("docker", []),
    "docker-network": ("docker", ["--network", "agents"]),
    "pod": ("kubernetes", CLAIM),
    "pod-in-full": ("kubernetes", [*CLAIM, "--cilium", "--ambit-run", "/usr/bin/ambit-run"]),
}
# One rule of each kind, and its fate in each of the ways above.
RULES = {
    "read $workspace/docs": (KEPT,) * 6,
    "read $workspace/*.lock": (W,) * 6,
    "scratch /tmp size 1MiB": (KEPT,) * 6,
    "draft $workspace/draft size 1MiB": (KEPT, N, N, N, N, N),
    "protect $workspace/.git": (KEPT,) * 6,
    "protect $workspace/missing best-effort": (W,) * 6,
    "protect $workspace/link": (W, W, W, W, KEPT, KEPT),
    "hide $workspace/.env": (KEPT, KEPT, KEPT, KEPT, W, W),
    "hide $workspace/**/*.pem": (W,) * 6,
    "hide $workspace/absent": (W,) * 6,
    "hide /usr/share/doc": (KEPT, KEPT, W, W, W, W),
    "device $workspace/zero": (KEPT, N, KEPT, KEPT, N, N),
    "run perl": (KEPT,) * 6,
    "deny run seq": (KEPT, W, W, W, W, W),
    "load /usr/share": (W, W, KEPT, KEPT, KEPT, KEPT),
    "guard rm deny -rf": (W,) * 6,
    "guard rm total 3": (W,) * 6,
    "connect api.example.com:443": (N, N, N, W, N, W),
    "connect *.cdn.example.com:443": (N, N, N, W, N, W | N),
    "deny connect up.cdn.example.com": (KEPT, KEPT, KEPT, W, KEPT, W),
    "connect 192.0.2.0/24:22": (N, N, N, W, KEPT, KEPT),
    "connect 192.0.2.1:80 upload 1MiB": (N, N, N, W, W, W),
    "deny connect 192.0.2.9": (KEPT, KEPT, KEPT, W, KEPT, KEPT),
    "connect localhost:5432": (N,) * 6,
    "listen 8000": (N, N, N, W, N, N),
    "request GET https://docs.example.com/*": (N, N, N, W, N, N),
    "request GET https://one.cdn.example.com/*": (N, N, N, W, N, W),
    "secret TOKEN for docs.example.com": (N,) * 6,
    "env PASSED": (KEPT,) * 6,
    "syscall ptrace": (KEPT, W, KEPT, KEPT, N, N),
    "deny syscall chmod": (KEPT, KEPT, KEPT, KEPT, W, KEPT),
    "require ebpf": (W,) * 6,
    "require socket-rules": (W,) * 6,
    "limit memory 1GiB": (KEPT,) * 6,
    "limit cpu 2": (KEPT,) * 6,
    "limit processes 50": (KEPT, W, KEPT, KEPT, W, W),
    "limit time 1min": (W, W, W, W, KEPT, KEPT),
    "limit cpu-time 1min best-effort": (W, W, W, W, W, KEPT),
    "limit disk-io 1MiB/s": (W,) * 6,
    "limit bandwidth 1MiB/s": (KEPT, KEPT, KEPT, W, W, W),
    "limit output 1MiB": (W, W, W, W, W, KEPT),
    "limit open-files 64": (KEPT, KEPT, KEPT, KEPT, W, KEPT),
    "limit file-size 1MiB": (KEPT, KEPT, KEPT, KEPT, W, KEPT),
}
# A full sandbox keeps the rest. The first fate is on an engine's line, and the second in a pod.
LOST_BY_A_FULL_SANDBOX = {
    "device $workspace/zero": (KEPT, N),
    "connect localhost:5432": (N, N),
    "listen 8000": (N, N),
    "require ebpf": (W, W),
    "limit processes 50": (KEPT, W),
    "limit disk-io 1MiB/s": (W, W),
}


def comparable(rule):
    """The compiler spells the default port out."""
    return rule and rule.replace(":443", "")


@pytest.fixture
def rules(ambit, export):
    for name in ("docs/a", "a.lock", "draft/a", ".git/a", ".env", "target"):
        export.file(name)
    (ambit.workspace / "link").symlink_to("target")
    os.mknod(ambit.workspace / "zero", stat.S_IFCHR, os.makedev(1, 5))
    return BASE + "\n".join(RULES)


def test_podman_loses_what_docker_does(export, rules):
    assert export("podman", rules).losses == export("docker", rules).losses


@pytest.mark.parametrize("target", ["docker", "podman", "kubernetes"])
def test_a_full_sandbox_loses_little(export, rules, target):
    in_pod = target == "kubernetes"
    made = export(target, rules, options=["--full-sandbox", *(CLAIM if in_pod else ())])
    assert {rule: made.effects(rule) for _, _, rule in made.losses} == {
        rule: fates[in_pod] for rule, fates in LOST_BY_A_FULL_SANDBOX.items() if fates[in_pod]}


@pytest.mark.parametrize("way", WAYS)
def test_every_kind_of_rule_is_judged(export, rules, way):
    target, options = WAYS[way]
    refused = export.attempt(target, rules, options=options)
    assert (refused.status, refused.text) == (1, "") and not refused.directory.exists()

    column = list(WAYS).index(way)
    got = {rule: {effect for effect, _, lost in refused.losses
                  if comparable(lost) == comparable(rule)} for rule in RULES}
    assert got == {rule: fates[column] for rule, fates in RULES.items()}
    assert "nothing like it" not in refused.report

    kinds = re.search(r"--accept-loss (\S+)\n$", refused.report)[1]
    assert set(kinds.split(",")) == {kind for _, kind, _ in refused.losses}
    accepted = export.attempt(target, rules, options=[*options, "--accept-loss", kinds])
    assert (accepted.status, accepted.losses) == (0, refused.losses)


@pytest.mark.parametrize("way, kinds", [
    ("runc", set()), ("runsc", {"loader"}), ("docker", {"image", "run"}),
    ("docker-network", {"image", "run", "network"}), ("pod", {"image", "run", "syscall", "node"}),
    ("pod-in-full", {"loader", "node"}),
])
def test_what_no_rule_grants_is_judged_too(export, way, kinds):
    target, options = WAYS[way]
    losses = export(target, BASE, options=options).losses
    assert {kind for _, kind, rule in losses if rule is None} == kinds


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kernel", ["gvisor", "vm"])
def test_a_kernel_of_its_own_is_kept_only_by_gvisor_under_runsc(export, way, kernel):
    target, options = WAYS[way]
    losses = export(target, f"{BASE}isolation {kernel}", options=options).losses
    lost = [(effect, rule) for effect, kind, rule in losses if kind == "isolation"]
    is_kept = (way, kernel) == ("runsc", "gvisor")
    assert lost == ([] if is_kept else [("wider", f"isolation {kernel}")])


def test_accepting_one_kind_leaves_the_others(export):
    rules = BASE + "run any\nlimit time 1min\nguard rm deny -rf"
    refused = export.attempt("oci", rules, options=["--accept-loss", "time"])
    assert refused.status == 1 and refused.report.endswith("--accept-loss guard\n")
    both = ["--accept-loss", "time", "--accept-loss", "GUARD"]
    assert export.attempt("oci", rules, options=both).status == 0


def test_no_loss_needs_no_flag(export):
    made = export.attempt("oci", BASE + "run any\nlimit memory 1GiB")
    assert (made.status, made.losses) == (0, set())


def test_a_bundle_loses_what_its_policy_does(ambit, export):
    rules = BASE + "guard rm deny -rf\nconnect api.example.com"
    assert export("oci", ambit.compile(rules)).losses == export("oci", rules).losses != set()


def test_a_tree_that_the_workload_cannot_write(ambit, export):
    rule = f"write {ambit.directory(ambit.outside / 'roots')}"
    assert export("oci", BASE + rule).effects(rule) == N
    assert export("oci", BASE + rule).effects("write $workspace") == KEPT
    assert export("oci", BASE, options=["--user", "1234"]).effects("write $workspace") == N


@pytest.mark.parametrize("mode", ["rootless"])
def test_rootless_runc_has_no_best_effort(export):
    made = export("oci", BASE + "limit memory 1GiB best-effort\nlimit processes 50")
    assert made.effects("limit memory 1GiB best-effort") == W
    assert made.json("config.json")["linux"]["resources"] == {"pids": {"limit": 50}}


def test_an_image_path_in_a_writable_volume(ambit, export):
    rules = "param place\nwrite $place\nread /etc/ssl, /usr"
    made = export("docker", rules, options=["--set", "place=/etc"])
    assert (made.effects("read /etc/ssl"), made.effects("read /usr")) == (W, KEPT)


@pytest.mark.parametrize("target", ["docker", "kubernetes"])
def test_an_image_path_under_scratch_space(export, target):
    made = export(target, "scratch /opt\nread /opt/tool, /usr")
    assert (made.effects("read /opt/tool"), made.effects("read /usr")) == (N, KEPT)


@pytest.mark.parametrize("target, fate", [("oci", KEPT), ("docker", N)])
def test_a_tree_behind_a_symlink(ambit, export, target, fate):
    (ambit.outside / "link").symlink_to(ambit.workspace)
    rule = f"read {ambit.outside}/link"
    assert export(target, rule).effects(rule) == fate
