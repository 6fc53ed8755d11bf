"""What rules resolve to."""

import ipaddress

import pytest

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
READ, WRITE, DRAFT, SCRATCH, PROTECT, HIDE, DEVICE, SOCKET, RUN = range(9)
NAME, WILDCARD, ADDRESS, LOCALHOST = range(4)
TCP, TLS, HTTP = 1, 2, 4


@pytest.mark.parametrize("rule, value", [
    *((f"memory {size}", 512 * MIB) for size in ("512m", "512MB", "512 MiB", "512Mi", "0.5G")),
    ("CPU 1.5", 1500), ("cpu 500m", 500), ("cpu 2 cores", 2000), ("time 10 Minutes", 600_000),
    ("cpu-time 1.5h", 5_400_000), ("disk-io 20 mib/s", 20 * MIB), ("open-files 64", 64),
])
def test_units(compiler, rule, value):
    assert compiler.bundle(f"limit {rule}").table("limits")[0][1] == value


@pytest.mark.parametrize("rules, expected", [
    ("read //a/./b/", [("/a/b", READ, 0, 0)]),
    ('param w\nread "${w}/a, #b" optional', [("$w/a, #b", READ, 1, 0)]),
    ("read /a\nwrite /a optional", [("/a", WRITE, 0, 0)]),
    ("scratch /a\ndraft /b", [("/a", SCRATCH, 0, 256 * MIB), ("/b", DRAFT, 0, GIB)]),
    ("scratch /a\nscratch /a size 2G\nscratch /a size 3G", [("/a", SCRATCH, 0, 2 * GIB)]),
    ("write /ab\nprotect /a/**/x", [("/a/**/x", PROTECT, 0, 0), ("/ab", WRITE, 0, 0)]),
    ("hide ~/**/*.pem", [("~/**/*.pem", HIDE, 0, 0)]),
    ('run optional, "any", Env optional',
     [(name, RUN, 1, 0) for name in ("Env", "any", "optional")]),
])
def test_paths(compiler, rules, expected):
    assert compiler.bundle(rules).table("paths") == expected


@pytest.mark.parametrize("target, name, kind, protocol, ports", [
    ("API.Good.Test.", "api.good.test", NAME, TLS, (443, 443)),
    ("STRAẞE.test:80", "strasse.test", NAME, HTTP, (80, 80)),
    ("straße.test:80", "xn--strae-oqa.test", NAME, HTTP, (80, 80)),
    ("BÜCHER.test:80", "xn--bcher-kva.test", NAME, HTTP, (80, 80)),
    ("*.good.test:22", "good.test", WILDCARD, TCP, (22, 22)),
    ("https://good.test:8443/", "good.test", NAME, TLS, (8443, 8443)),
    ("good.test:443 tcp", "good.test", NAME, TCP, (443, 443)),
    ("good.test:400-500", "good.test", NAME, TCP, (400, 500)),
    *((f"{host}:80", "", LOCALHOST, TCP, (80, 80)) for host in ("LocalHost", "127.0.0.1", "[::1]")),
])
def test_targets(compiler, target, name, kind, protocol, ports):
    (host,) = compiler.bundle(f"connect {target}").table("hosts")
    assert (host[0], host[1], host[3], host[6:8]) == (name, kind, protocol, ports)


@pytest.mark.parametrize("target, network", [
    ("192.0.2.0/24:1", "::ffff:192.0.2.0/120"), ("[::ffff:192.0.2.1]:1", "::ffff:192.0.2.1/128"),
    ("[2001:db8::/32]:1", "2001:db8::/32"), ("[2001:db8::]/32:1", "2001:db8::/32"),
])
def test_ranges(compiler, target, network):
    (host,) = compiler.bundle(f"connect {target}").table("hosts")
    assert (host[1], ipaddress.ip_network((host[5], host[4]))) == (
        ADDRESS, ipaddress.ip_network(network))


def test_a_denial_without_a_port_covers_every_port(compiler):
    assert compiler.bundle("deny connect a.test").table("hosts")[0][6:8] == (1, 65535)


def test_each_item_has_its_own_origin_and_budget(compiler):
    bundle = compiler.bundle('connect b.test,\n  a.test rate 5/min UPLOAD 1024k because "why"')
    assert [host[8:] for host in bundle.table("hosts")] == [(MIB, 5, 60, 0)] * 2
    assert bundle.origins() == [
        (0, "p.ambit", "connect b.test:443 upload 1MiB rate 5/min", "why", 2, 9),
        (0, "p.ambit", "connect a.test:443 upload 1MiB rate 5/min", "why", 3, 3)]


def test_the_tightest_limit_holds_and_is_best_effort_only_if_all_are(compiler):
    bundle = compiler.bundle("limit memory 2G\nlimit memory 1G best-effort")
    assert bundle.table("limits") == [(0, GIB, 0)]


def test_values_guards_and_the_search_path(compiler):
    bundle = compiler.bundle('param w under /b, ~/a default CWD\nsetenv A "~/x:$w/$$y 5$"\n'
                             "guard git only log -p, status\npath $w/bin, /opt")
    assert bundle.table("params") == [("w", "/b\n~/a\n", "cwd")]
    assert bundle.table("variables") == [("A", "${~}/x:${w}/$$y 5$$", 1)]
    assert bundle.table("guards") == [("git", "log\n-p\n\nstatus\n", 1, 0, 0)]
    assert [path for path, in bundle.table("search")] == [
        "$w/bin", "/opt", "/usr/local/bin", "/usr/bin", "/bin"]


@pytest.mark.parametrize("rules, merged", [
    (["/b", "~/x", "$w/y", "/a"], "$w/y ~/x /a /b"),
    (["/b, /a", "/c"], "/b /a /c"),
    (["/z, ~/x", "~/x, $w/y", "~/x"], "/z ~/x $w/y"),
])
def test_path_rules_merge_in_any_order(compiler, rules, merged):
    for order in (rules, rules[::-1]):
        bundle = compiler.bundle("param w\n" + "\n".join(f"path {rule}" for rule in order))
        assert [path for path, in bundle.table("search")][:-3] == merged.split()


def test_a_policy_may_set_what_a_module_passes_in(compiler):
    assert ("LANG", "C", 1) in compiler.bundle('use std/base\nsetenv LANG "C"').table("variables")


def test_a_file_is_used_once_and_named_relative_to_the_policy(compiler):
    compiler.save('use "../shared.ambit"', "lib/a.ambit")
    compiler.save("path $w/bin", "shared.ambit")
    origins = compiler.bundle('use "./lib/a.ambit", "shared.ambit"\nparam w').origins()
    assert origins[1][:2] == (1, "lib/a.ambit")
    assert [origin[:2] for origin in origins if origin[2] == "path $w/bin"] == [(2, "shared.ambit")]


def test_expectations_stay_out_of_the_bundle(compiler):
    assert compiler.bundle("run ls\nexpect allow run ls -l").data == compiler.bundle("run ls").data
