"""An image with Ambit installed and a few of this host's programs, which every engine can load."""

import hashlib
import io
import json
import os
import re
import subprocess
import tarfile
from pathlib import Path

from harness import BUILD

from ..support import IMAGE

COMMANDS = ("sh cat curl env getent git hostname id ls mkdir nproc printf rm setpriv sleep socat "
            "touch").split()
INSTALLED = {"ambit": "usr/bin", "ambit-run": "usr/bin", "ambit-services": "usr/libexec/ambit",
             "ambit-gate": "usr/libexec/ambit"}
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]

# Neither may reach a workload that is behind ambit-run.
SETTINGS = {"Entrypoint": ["sleep", "600"], "Env": ["PATH=/usr/bin", "FROM_IMAGE=yes"]}


def add(archive, name, content=b"", **fields):
    member = tarfile.TarInfo(name)
    member.size = len(content)
    for field, value in {"mode": 0o755, **fields}.items():
        setattr(member, field, value)
    archive.addfile(member, io.BytesIO(content))


def files():
    """Maps each path in the image to its content."""
    programs = {f"usr/bin/{name}": Path("/usr/bin", name) for name in COMMANDS}
    programs |= {f"{place}/{name}": BUILD / name for name, place in INSTALLED.items()}
    listing = subprocess.run(["ldd", *programs.values()], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", listing):
        programs["usr/" + library.removeprefix("/usr").lstrip("/")] = Path(library)
    return {name: path.read_bytes() for name, path in programs.items()} | {
        "etc/image-note": b"in the image\n", "etc/passwd": b"root:x:0:0::/root:/bin/sh\n",
        "tmp/left-in-image": b""}


def layer():
    content, buffer = files(), io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name in sorted({str(up) for name in content for up in Path(name).parents} - {"."}):
            add(archive, name, type=tarfile.DIRTYPE)
        add(archive, "root", type=tarfile.DIRTYPE, mode=0o700)
        for name in ("bin", "lib", "lib64"):
            add(archive, name, type=tarfile.SYMTYPE, linkname=f"usr/{name}")
        for name, data in content.items():
            add(archive, name, data)
    return buffer.getvalue()


def write_image(path):
    """Writes it as `docker save` would, under the name IMAGE."""
    data = layer()
    config = json.dumps({
        "architecture": ARCHITECTURE, "os": "linux", "config": SETTINGS,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(data).hexdigest()}"]}})
    manifest = json.dumps([{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}])
    with tarfile.open(path, "w") as archive:
        add(archive, "layer.tar", data)
        add(archive, "config.json", config.encode())
        add(archive, "manifest.json", manifest.encode())
    return path
