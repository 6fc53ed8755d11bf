"""`image`: system paths and commands are the image's, and none is the host's."""

import fcntl
import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import images
from harness.checks import SHELL, WORKSPACE, assert_ends, assert_prints, assert_refuses_to_start
from harness.images import directory, file, symlink
from harness.stores import StoredImage
from harness.waiting import wait_until

from ..hold.support import Held
from ..network.conftest import network  # noqa: F401
from .test_at import MOVED, once, script, tool

pytestmark = [pytest.mark.modes("root", "rootless"), pytest.mark.needs("busybox")]

BUNDLE = "etc/ssl/certs/ca-certificates.crt"


def busybox(ambit, *entries, **keywords):
    return StoredImage(ambit, images.busybox(), images.layer(*entries), **keywords)


def sh(ambit, image, rules, line, options=(), **keywords):
    options = [*image.options, *options]
    return ambit.sh(image.rule + SHELL + rules, line, options=options, **keywords)


def refuses(ambit, image, rules, *words):
    assert_refuses_to_start(ambit, image.rule + rules, *words, options=image.options)


@functools.cache
def debian(*programs):
    """These programs of the host's, with /bin and /lib as links into /usr, as Debian has them."""
    entries = images.host_programs(*programs)
    for header, _ in entries:
        header.name = "usr/" + header.name.removeprefix("usr/")
    links = (symlink(name, f"usr/{name}") for name in ("bin", "lib", "lib64"))
    return images.layer(*entries, *links)


@pytest.mark.modes("root", "rootless", "sudo")
def test_every_mount_is_the_images_or_the_sandboxs_own(ambit):
    image = busybox(ambit)
    line = "cat /etc/os-release; id -u; ls /usr; cat /proc/self/mountinfo"
    result = sh(ambit, image, MOVED, line)
    release, user, in_usr, *table = result.stdout.splitlines()
    assert (release, in_usr) == ("ID=busybox", "bin") and user != "0"
    of_host = [fields[3:5] for fields in map(str.split, table)
               if fields[-3] not in ("tmpfs", "proc", "devpts", "devtmpfs", "cgroup", "cgroup2")]
    assert "/usr" in [place for _, place in of_host]
    for source, place in of_host:
        assert place.startswith("/dev/") or source.endswith(
            f"{image.hex}/root{place}" if place != "/workspace" else "/work")


def test_programs_of_glibc_use_the_images_libraries(ambit):
    image = StoredImage(ambit, debian("/usr/bin/cat", "/usr/bin/ls"))
    rules = image.rule + "use std/base\nrun cat"
    maps = ambit.run(rules, "cat", "/proc/self/maps", options=image.options).stdout
    mapped = {name: int(inode) for inode, name in re.findall(r" (\d+) +(/\S+)$", maps, re.M)}
    assert any("libc.so" in name for name in mapped)
    assert mapped == {name: (image.root / name[1:]).stat().st_ino for name in mapped}
    assert Path("/etc/ld.so.cache").exists()
    assert ambit.run(rules, "cat", "/etc/ld.so.cache", options=image.options).returncode == 1
    assert_ends(ambit.run(rules, "ls", options=image.options), 126, "`run ls`")
    assert_ends(ambit.run(rules, "perl", options=image.options), 127, "not found")


@once
@pytest.mark.needs("musl-gcc")
@pytest.mark.parametrize("libraries", ["lib", "usr/lib", "usr/local/lib"])
def test_programs_of_musl_find_their_libraries_under_std_base(ambit, tmp_path, libraries):
    (tmp_path / "greet.c").write_text('const char *greeting(void) { return "hello"; }')
    (tmp_path / "main.c").write_text("#include <stdio.h>\nconst char *greeting(void);\n"
                                     "int main(void) { puts(greeting()); }")
    subprocess.run("musl-gcc -shared -fPIC -Wl,-soname,libgreet.so.1 greet.c -o library && "
                   "musl-gcc main.c ./library -o greet", shell=True, cwd=tmp_path, check=True)
    loader = f"lib/ld-musl-{os.uname().machine}.so.1"
    greet, library = ((tmp_path / name).read_bytes() for name in ("greet", "library"))
    image = busybox(ambit, file(loader, Path("/", loader).read_bytes(), 0o755),
                    file(f"{libraries}/libgreet.so.1.0", library, 0o755),
                    symlink(f"{libraries}/libgreet.so.1", "libgreet.so.1.0"),
                    file("usr/bin/greet", greet, 0o755), file("usr/lib/helper", greet, 0o755))
    line = f"greet; /usr/lib/helper || /{loader} /usr/lib/helper || echo refused"
    assert_prints(sh(ambit, image, "run greet", line), "hello\nrefused\n")


@once
def test_the_images_links_stay_in_the_image(ambit):
    secret = ambit.file(ambit.outside / "secret", "the host's\n")
    image = busybox(ambit, file(str(secret)[1:], "the image's\n"),
                    symlink("opt/absolute", str(secret)),
                    symlink("opt/climbing", "../" * 20 + str(secret)[1:]),
                    symlink("opt/dangling", "/etc/shadow"),
                    symlink("opt/mounts", "/proc/self/mounts"), file("proc/self/mounts", "made up"))
    line = "cd /opt; cat absolute climbing; cat dangling || grep -c ' /proc proc ' mounts"
    assert_prints(sh(ambit, image, "read /opt/*", line), "the image's\nthe image's\n1\n")


@once
def test_a_link_in_the_workspace_leads_to_the_images_command(ambit):
    image = busybox(ambit, file("usr/bin/job", "#!/bin/sh\necho ran\n", 0o755))
    (ambit.workspace / "link").symlink_to("/usr/bin/job")
    rules = MOVED + "run job, $workspace/link\n"
    assert_prints(sh(ambit, image, rules, "./link"), "ran\n")
    for restriction in ("deny run $workspace/link", "guard $workspace/link deny -f"):
        rules = f"{MOVED}run job\n{restriction}"
        assert sh(ambit, image, rules, "/usr/bin/job -f").returncode == 126
    refuses(ambit, image, MOVED + "run $workspace/link", "leads outside")


@once
def test_whose_file_a_path_names(ambit):
    names = ("read", "written/part", "placed", "home", "param")
    for name in names:
        ambit.file(ambit.outside / name / "whose", "host\n")
    ambit.file(ambit.home / "note", "host\n")
    top = ambit.outside
    image = busybox(ambit, *(file(f"{top}/{name}/whose"[1:], "image\n") for name in names))
    rules = f"""param given default {top}/param
                read {top}/read, ~/note, $given
                write {top}/written
                read {top}/written/part
                read {top}/placed at {top}/placed"""
    line = f"cd {top}; cat read/whose written/part/whose placed/whose ~/note param/whose"
    assert_prints(sh(ambit, image, rules, line), "image\n" + "host\n" * 4)


@once
def test_a_denial_of_an_absolute_path_covers_both(ambit):
    for name in ("key.pem", "secret", "open"):
        ambit.file(ambit.workspace / name, f"{name}\n")
    image = busybox(ambit, file("usr/share/a.pem"), file("usr/share/b", "b\n"), file("usr/share/c"))
    rules = MOVED + f"hide {ambit.workspace}/secret, {ambit.workspace}/*.pem, /usr/**/*.pem, "
    result = sh(ambit, image, rules + "/usr/share/c", "cat /workspace/* /usr/share/*")
    assert (result.stdout, result.stderr.count("Permission denied")) == ("open\nb\n", 4)


@once
def test_the_generated_files_cover_the_images(ambit):
    image = busybox(ambit, file("etc/resolv.conf", "nameserver 192.0.2.1\n"),
                    file("etc/own", "x\n"))
    result = sh(ambit, image, "read /etc", "cat /etc/own /etc/resolv.conf; id -un")
    assert_prints(result, f"x\nnameserver 127.0.0.1\n{ambit.account.name}\n")


@once
def test_scratch_space_and_kept_paths_in_the_image(ambit):
    image = busybox(ambit, file("usr/cache/old"), directory("usr/kept"))
    rules = "scratch /usr/cache\nkeep /usr/kept, /var/state\n"
    line = "cd /usr; ls cache; echo x >> kept/f; echo y >> /var/state/f; cat kept/f /var/state/f"
    assert [sh(ambit, image, rules, line).stdout for _ in range(2)] == ["x\ny\n", "x\nx\ny\ny\n"]
    refuses(ambit, image, "scratch /usr/absent", "the image has no /usr/absent")


@once
def test_a_rule_on_scratch_space_does_not_reach_a_workspace_in_it(ambit):
    script(ambit, ambit.workspace / "tool")
    rules = WORKSPACE + f"scratch {ambit.home.parent}\nrun {ambit.home.parent}"
    line = f"./tool || echo refused; cp tool {ambit.home.parent}; {ambit.home.parent}/tool"
    assert_prints(sh(ambit, busybox(ambit), rules, line), "refused\nran\n")


@once
def test_what_the_image_lacks_is_named_as_the_images(ambit):
    image = busybox(ambit, file("usr/bin/job", "#!/usr/bin/perl\n", 0o755))
    refuses(ambit, image, "run perl", "the image has no perl")
    refuses(ambit, image, f"read {ambit.outside}", f"the image has no {ambit.outside}", "at PLACE")
    refuses(ambit, image, "param data default /usr/share\nread $data", "another name with `at`")
    result = ambit.run(image.rule + SHELL + "run job", "job", options=image.options)
    assert_ends(result, 126, "/usr/bin/perl is not in the image")


@once
def test_a_trace_suggests_what_the_image_has(ambit):
    image = busybox(ambit, file("opt/data", "found\n"))
    result = sh(ambit, image, "", "cat /opt/data /etc/shadow; echo > /usr/new", ["--trace"])
    assert re.findall(r"`((?:read|write) .*?)`", result.stderr) == ["read /opt/data"]


@once
def test_a_joiner_runs_on_the_image(ambit):
    image = busybox(ambit)
    holder = Held(ambit, image.rule + SHELL + MOVED, options=image.options).ready()
    assert_prints(holder.sh("pwd; cat /etc/os-release"), "/workspace\nID=busybox\n")
    assert_prints(holder.run("pwd", cwd="/usr/bin"), f"{ambit.home}\n")


@once
@pytest.mark.needs("git", "fuse")
def test_a_checkout_works_with_the_images_git(ambit):
    image = StoredImage(ambit, debian("/usr/bin/git", "/usr/bin/sh"))
    assert ambit.spawn("git", "init", "-q").finish().returncode == 0
    rules = image.rule + WORKSPACE + "use std/base\nuse std/checkout best-effort"
    line = "git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m made"
    assert ambit.sh(rules, line, options=image.options).returncode == 0
    assert ambit.spawn("git", "log", "--format=%s").finish().stdout == "made\n"


@once
@pytest.mark.needs("curl", "openssl")
def test_the_trust_stores_are_the_images_and_the_runs(ambit, network):  # noqa: F811
    network.https()
    own = re.search(r"-----BEGIN.*?END CERTIFICATE-----\n", Path("/", BUNDLE).read_text(), re.S)[0]
    image = StoredImage(ambit, debian("/usr/bin/curl", "/usr/bin/sh", "/usr/bin/grep"),
                        images.layer(file(BUNDLE, own)))
    rules = "run curl\nrequest GET https://good.test/page\nconnect evil.test\n"
    line = f"""grep -ch BEGIN /{BUNDLE} $SSL_CERT_FILE
               for at in good evil; do curl -s https://$at.test/page || echo -n no; echo; done"""
    env = {"SSL_CERT_FILE": network.certificate}
    assert_prints(sh(ambit, image, rules, line, env=env), "2\n2\nhello\nno\n")
    passed = sh(ambit, image, rules + "env SSL_CERT_FILE", line, env=env)
    assert_prints(passed, "3\n3\nhello\nhello\n")


@pytest.mark.modes("root", "rootless", "sudo")
def test_a_missing_image_gives_the_command_to_run(ambit):
    image = busybox(ambit, store=ambit.machine.directory / "it's here")
    shutil.rmtree(image.root.parent)
    rules = image.rule + SHELL
    sudo = "sudo " * (ambit.mode == "sudo")
    store = f"--store '{ambit.machine.directory}/it'\\''s here'`"
    refuses(ambit, image, "", "fetches nothing", f"`{sudo}ambit pull /", store)
    result = ambit.launch(ambit.programs / "ambit", "run", ambit.policy(rules), "--", "true")
    assert_ends(result.finish(), 125, f"`{sudo}ambit pull {ambit.policy(rules)}`")
    assert os.listdir(image.store / "sha256") == []


@once
def test_doctor_tries_the_policy_with_its_store(ambit):
    image = busybox(ambit)
    policy = ambit.policy(image.rule + SHELL)
    assert tool(ambit, "doctor", policy, *image.options).returncode == 0
    without = tool(ambit, "doctor", policy)
    assert without.returncode == 1 and "ambit pull" in without.stdout


@pytest.mark.modes("root", "sudo")
def test_root_uses_only_a_store_of_roots(ambit):
    image = busybox(ambit)
    assert_prints(sh(ambit, image, "", "echo ran"), "ran\n")
    os.chown(image.store, ambit.machine.user.id, -1)
    refuses(ambit, image, "", "only an image store that root owns")


@pytest.mark.modes("root", "rootless", "sudo")
def test_a_launch_mounts_only_the_image_that_it_has_checked(ambit):
    image = busybox(ambit)
    link = ambit.machine.directory / "link"
    link.symlink_to(image.store)
    assert_prints(ambit.sh(image.rule + SHELL, "echo ran", options=["--store", link]), "ran\n")
    elsewhere = image.root.rename(ambit.machine.directory / "elsewhere")
    image.root.symlink_to(elsewhere)
    refuses(ambit, image, SHELL, f"its name leads to {elsewhere}")


@once
def test_no_workload_can_write_a_store(ambit):
    usual = ambit.directory(ambit.home / ".local/share/ambit") / "images"
    image = busybox(ambit, file("usr/a.pem", "kept\n"), store=usual)
    rules = "write ~/.local\nrun ~/.local\nhide ~/.local/**/*.pem\n"
    line = f"""touch {image.root}/bin/new || touch {usual}/new || mv {usual} ~/.local/x ||
               mv ~/.local/share ~/.local/x || (touch {usual.parent}/other && echo refused)"""
    assert_prints(ambit.sh(SHELL + rules, line), "refused\n")
    on_image = ambit.sh(image.rule + SHELL + rules, line + "; cat /usr/a.pem")
    assert_prints(on_image, "refused\nkept\n")
    assert sorted(os.listdir(image.store)) == ["sha256", "version"]
    for other in (f"write {image.root}/bin", image.rule + f"write {image.root}/tmp at /out"):
        assert_refuses_to_start(ambit, other, "could change the image store")


@once
@pytest.mark.parametrize("rules", ["", MOVED + "hide $workspace/.env"], ids=["idle", "watching"])
def test_a_run_holds_the_lock_on_its_image(ambit, rules):
    image = busybox(ambit)
    lock = os.open(image.root.parent, os.O_RDONLY)

    def is_free():
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    process = ambit.start(image.rule + SHELL + rules, "sh", "-c", "sleep 0.1; echo up; cat",
                          options=image.options)
    assert process.read_line() == "up" and not is_free()
    assert process.finish().returncode == 0
    wait_until(is_free, "the lock is released")
    os.close(lock)


@once
def test_the_kernel_confirms_what_explain_says(ambit):
    image = busybox(ambit, file("opt/data"), file("opt/other"),
                    file("usr/bin/job", "#!/bin/sh", 0o755))
    policy = ambit.policy(image.rule + SHELL + MOVED + """
        read /opt/data
        expect allow read /opt/data
        expect deny read /opt/other
        expect deny write /bin/busybox
        expect allow run sh
        expect deny run job
        expect allow scratch /tmp
        expect allow write /workspace""")
    assert "the kernel confirmed 7" in tool(ambit, "test", policy, "--live", *image.options).stdout
    said = tool(ambit, "explain", policy, "--json", *image.options, "run", "cat")
    answer = json.loads(said.stdout)
    assert (answer["verdict"], answer["file"], answer["missing"]) == ("allow", "/bin/busybox", [])


@once
def test_a_replay_reads_the_images_paths_in_a_log(ambit):
    image = busybox(ambit, file("opt/data"))
    log = ambit.outside / "log"
    assert_prints(sh(ambit, image, "read /opt", "cat /opt/data", ["--audit", log, "--trace"]), "")
    rules = image.rule + SHELL + "read /opt\n"
    assert tool(ambit, "replay", ambit.policy(rules), log).returncode == 0
    narrower = tool(ambit, "replay", ambit.policy(rules + "hide /opt/data"), log)
    assert narrower.returncode == 1 and "read /opt/data" in narrower.stdout
