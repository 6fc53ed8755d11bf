"""The files of `ambit compile --emit`. tests/e2e/tools/test_emit.py has others load them."""

import json
import struct

import pytest

FILES = ["egress.json", "egress.o", "egress.table", "mounts.json", "seccomp.bpf"]
LOAD_CONSTANT = 0x18


def emit(compiler, rules, *options):
    result = compiler("compile", compiler.save(rules), "--emit", "out", *options)
    assert result.returncode == 0, result.stderr
    return {path.name: path.read_bytes() for path in (compiler.directory / "out").iterdir()}


def without_maps(code):
    """The instructions, less the number by which a bundle names a map."""
    steps = list(struct.iter_unpack("<BBhi", code))
    return b"".join(struct.pack("<BBhi", *((op, registers & 15, 0, 0) if op == LOAD_CONSTANT and
                                           registers >> 4 else (op, registers, offset, value)))
                    for op, registers, offset, value in steps)


@pytest.mark.parametrize("rules", ["connect a.test, 192.0.2.0/24:22", "network direct\nlisten 80"])
def test_the_files_hold_what_the_bundle_does(compiler, rules):
    sections = compiler.bundle(rules).sections
    files = emit(compiler, rules)
    assert sorted(files) == FILES and files["seccomp.bpf"] == sections[17]
    entries = [line.split(" hex ") for line in files["egress.table"].decode().splitlines()[1:-1]]
    keys = "".join(key.removesuffix("value") for _, key, _ in entries)
    assert bytes.fromhex(keys) == sections[26]
    assert bytes.fromhex("".join(value for _, _, value in entries)) == sections[27]
    for *_, first, count in struct.iter_unpack("<6I", sections[24]):
        assert without_maps(sections[25][8 * first:8 * (first + count)]) in files["egress.o"]


def test_the_table_is_spelt_out(compiler):
    table = json.loads(emit(compiler, "connect 192.0.2.0/24:4-7, a.test")["egress.json"])
    classes = {entry["addresses"]: entry["class"] for entry in table["ranges"]}
    routes = {(route["class"], *route["ports"]): route for route in table["routes"]}
    route = routes[classes["192.0.2.0/24"], 4, 7]
    assert (route["route"], route["transport"], route["rule"]["line"]) == ("out", "tcp", 2)
    (name,) = table["stand_ins"]
    assert name["name"] == "a.test" and (classes[name["first"] + "/32"], 443, 443) in routes


def test_the_mount_plan_has_exact_paths_and_their_rules(compiler):
    files = emit(compiler, 'param w under /a, /b default cwd\nread "/é \\"x" optional\n'
                           'scratch $w/t size 1MiB because "why"')
    plan = json.loads(files["mounts.json"].decode("ascii"))
    assert plan["parameters"] == [{"name": "w", "under": ["/a", "/b"], "default": "cwd"}]
    mounts = {entry["path"]: entry for entry in plan["mounts"]}
    assert mounts['/é "x']["optional"] and mounts['/é "x']["landlock"] == ["read_file", "read_dir"]
    assert (mounts["$w/t"]["size"], mounts["$w/t"]["rule"]["reason"]) == (1 << 20, "why")
    assert (mounts["/dev/fd"]["detail"], mounts["/dev/fd"]["rule"]) == ("/proc/self/fd", None)


def test_the_files_follow_the_architecture_and_nothing_else(compiler):
    x86, arm = (emit(compiler, "connect a.test", "--arch", arch) for arch in ("x86_64", "aarch64"))
    assert {name for name in FILES if x86[name] != arm[name]} == {"seccomp.bpf", "mounts.json"}
    assert emit(compiler, "connect a.test", "--arch", "x86_64", "-o", "p.ambc") == x86
    assert (compiler.directory / "p.ambc").exists()


def test_nothing_is_written_for_a_policy_that_is_refused(compiler):
    boundary = compiler.save("", "boundary.ambit")
    assert compiler("compile", compiler.save("raed /a"), "--emit", "out").returncode == 2
    assert compiler("compile", compiler.save("read /a"), "--emit", "out", "--within",
                    boundary).returncode == 1
    assert not (compiler.directory / "out").exists()
    for directory in (boundary, "missing/out"):
        result = compiler("compile", "p.ambit", "--emit", directory)
        assert result.returncode == 2 and directory in result.stderr
