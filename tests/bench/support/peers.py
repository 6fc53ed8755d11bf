"""Other sandboxes, each with the five namespaces that Ambit makes, and a read-only /usr.

None gets a seccomp filter or Landlock rules, and all have far fewer mounts than std/base.
"""

import json
import os
import shutil

LINKS = [path for path in ("/bin", "/lib", "/lib64") if os.path.exists(path)]
NAMESPACES = ("pid", "network", "ipc", "uts", "cgroup", "mount")


def bubblewrap(namespaces=("pid", "net", "ipc", "uts", "cgroup")):
    words = ["/usr/bin/bwrap", "--die-with-parent", "--ro-bind", "/usr", "/usr"]
    words += [f"--unshare-{name}" for name in namespaces]
    for path in LINKS:
        if os.path.islink(path):
            words += ["--symlink", os.readlink(path), path]
        else:
            words += ["--ro-bind", path, path]
    return [*words, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]


def make_root(directory):
    for path in ("/usr", "/proc", "/dev", "/tmp", *LINKS):
        place = directory / "root" / path[1:]
        place.mkdir(parents=True)
    return directory / "root"


def minijail(program, directory, command):
    binds = [word for path in ("/usr", *LINKS, "/proc") for word in ("-b", path)]
    namespaces = ["-p", "-e", "-l", "--uts", "-N", "-v"]
    root = ["-P", make_root(directory), *binds, "-r", "-d", "-t"]
    return [program, "-T", "static", *namespaces, *root, "--", *command]


def nsjail(program, directory, command):
    binds = [word for path in ("/usr", *LINKS) for word in ("-R", path)]
    options = ["-Mo", "--really_quiet", "--disable_clone_newuser", "-T", "/tmp"]
    return [program, *options, *binds, "--", *command]


def container(directory, command):
    """Writes an OCI bundle, and returns the words that run it. Its cgroups lie beneath ours."""
    name = f"bench-{os.getpid()}-{directory.name}"
    mounts = [{"destination": "/proc", "type": "proc", "source": "proc"}]
    mounts += [{"destination": p, "type": "tmpfs", "source": "tmpfs"} for p in ("/dev", "/tmp")]
    mounts += [
        {"destination": path, "type": "bind", "source": path, "options": ["rbind", "ro"]}
        for path in ("/usr", *LINKS)
    ]
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": str(make_root(directory)), "readonly": True},
        "process": {"args": command, "cwd": "/", "user": {"uid": 65534, "gid": 65534}},
        "mounts": mounts,
        "linux": {"namespaces": [{"type": kind} for kind in NAMESPACES], "cgroupsPath": name},
    }
    (directory / "config.json").write_text(json.dumps(config))
    return ["--root", directory / "state", "run", "--bundle", directory, name]


def runc(program, directory, command):
    return [program, *container(directory, command)]


def runsc(program, directory, command):
    return [program, "--ignore-cgroups", "--network=none", *container(directory, command)]


def installed_peers(directory, command):
    """Maps each peer that is on the PATH to the words that run `command` in it, as root."""
    peers = {}
    makers = {"minijail0": minijail, "nsjail": nsjail, "runc": runc, "runsc": runsc}
    for name, make in makers.items():
        if (program := shutil.which(name)) is None:
            print(f"{name} is not on the PATH, so it is left out")
        else:
            peers[name] = make(program, directory / name, command)
    return peers
