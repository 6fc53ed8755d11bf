"""Starts containers under runc and runsc, with their state in the test's own directory."""

import base64
import csv
import json
import re
import shlex
import uuid

from .support import words_of


class Runtimes:
    """The `runtimes` fixture. Cgroups are made beneath the launcher's, which is the test's."""

    def __init__(self, ambit):
        self.ambit = ambit
        self.state = ambit.directory(ambit.outside / "state")
        self.started = []

    def run_line(self, line, name, **keywords):
        program, rest = line.split(" ", 1)
        script = f"exec {program} --root {shlex.quote(str(self.state))} {rest}"
        self.started.append((program, name, self.ambit.spawn("sh", "-c", script, **keywords)))
        return self.started[-1][2].finish()

    def run(self, export, **keywords):
        """Runs the command that an OCI export printed."""
        return self.run_line(export.text, export.name, **keywords)

    def run_image(self, process, mounts, linux):
        """Runs a container whose image is this host's /usr, with ambit-run in /opt/bin."""
        name = f"test-{uuid.uuid4().hex[:12]}"
        bundle = self.ambit.directory(self.ambit.outside / name)
        self.ambit.file(bundle / "rootfs/etc/image-note", "in the image\n")
        for link in ("bin", "lib", "lib64"):
            (bundle / "rootfs" / link).symlink_to(f"usr/{link}")
        system = [{"destination": "/proc", "type": "proc", "source": "proc"},
                  memory("/dev", ["mode=755"]), bind("/usr", "/usr", True),
                  bind("/etc/alternatives", "/etc/alternatives", True),
                  bind(self.ambit.programs, "/opt/bin", True)]
        spaces = [{"type": kind} for kind in ("mount", "pid", "network", "ipc", "uts")]
        config = {"ociVersion": "1.0.2", "root": {"path": "rootfs", "readonly": True},
                  "process": {"noNewPrivileges": True, "capabilities": {}, **process},
                  "mounts": system + mounts, "linux": {"namespaces": spaces, **linux}}
        self.ambit.file(bundle / "config.json", json.dumps(config))
        return self.run_line(f"runc run --bundle {shlex.quote(str(bundle))} {name}", name)

    def run_docker_line(self, export):
        """Stands in for an engine: the line's profile, mounts, user and command, under runc."""
        options, command = docker_options(self.ambit, export)
        mounts = [memory(text.split(":")[0], text.split(":")[1].split(","))
                  for text in options.get("--tmpfs", [])]
        for text in options.get("--mount", []):
            fields = dict(field.partition("=")[::2] for field in next(csv.reader([text])))
            mounts.append(bind(fields["source"], fields["target"], "readonly" in fields))
        uid, gid = map(int, options["--user"][0].split(":"))
        process = {"args": options["--entrypoint"] + command, "cwd": options["--workdir"][0],
                   "env": [text for text in options["--env"] if "=" in text],
                   "user": {"uid": uid, "gid": gid}}
        with open(options["--security-opt"][1].removeprefix("seccomp=")) as profile:
            linux = {"seccomp": json.load(profile)}
        return self.run_image(process, sorted(mounts, key=lambda m: m["destination"]), linux)

    def run_job(self, export, claims):
        """Stands in for a kubelet: the Job's volumes, user and command, under runc."""
        pod, security = export.pod, export.pod["securityContext"]
        (container,) = pod["containers"]
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        mounts = [self.volume_mount(export, volumes[mount["name"]], mount, claims)
                  for mount in container["volumeMounts"]]
        process = {"args": [expand(word) for word in container["command"]],
                   "cwd": container["workingDir"],
                   "env": [f"{item['name']}={expand(item['value'])}" for item in container["env"]
                           if "value" in item],
                   "user": {"uid": security["runAsUser"], "gid": security["runAsGroup"]}}
        return self.run_image(process, mounts, {})

    def volume_mount(self, export, volume, mount, claims):
        if "emptyDir" in volume:
            return memory(mount["mountPath"], [f"size={volume['emptyDir']['sizeLimit']}"])
        if "configMap" in volume:
            source = self.ambit.outside / volume["configMap"]["name"]
            for name, text in export.objects["ConfigMap"]["binaryData"].items():
                self.ambit.file(source / name, base64.b64decode(text))
        else:
            source = claims[volume["persistentVolumeClaim"]["claimName"]] / mount.get("subPath", "")
        return bind(source, mount["mountPath"], mount["readOnly"])

    def close(self):
        for program, name, process in self.started:
            if process.returncode is None:
                self.ambit.spawn(program, "--root", self.state, "delete", "--force", name).finish()


def bind(source, target, read_only):
    return {"destination": str(target), "type": "bind", "source": str(source),
            "options": ["rbind", "ro" if read_only else "rw"]}


def memory(target, options):
    return {"destination": target, "type": "tmpfs", "source": "tmpfs", "options": options}


def expand(text):
    """What the kubelet makes of a word, if every variable that it refers to exists."""
    return re.sub(r"\$\$|\$\(.*?\)", lambda match: "$" if match[0] == "$$" else "FILLED IN", text)


def docker_options(ambit, export):
    """Each option's values, and the words after the image."""
    words, options = words_of(ambit, export.text)[1:], {}
    while (word := words.pop(0)).startswith("--"):
        bare = word in ("--rm", "--interactive", "--read-only", "--no-healthcheck")
        options.setdefault(word, []).append(None if bare else words.pop(0))
    return options, words
