"""Builds OCI images for tests, with nothing but Python.

    image = images.write_layout(directory, [images.busybox(), images.layer(images.file("a", "b"))])
    f"image {image.reference}"      # the rule
    image.source                    # for `ambit pull --from`

`images.layer(*images.host_programs("/usr/bin/cat"))` holds programs with their libraries.
"""

import dataclasses
import functools
import gzip
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from harness import BUILD

NAME = "registry.test/tests/image"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
MTIME = 1_700_000_000

OCI = {
    "index": "application/vnd.oci.image.index.v1+json",
    "manifest": "application/vnd.oci.image.manifest.v1+json",
    "config": "application/vnd.oci.image.config.v1+json",
    "none": "application/vnd.oci.image.layer.v1.tar",
    "gzip": "application/vnd.oci.image.layer.v1.tar+gzip",
    "zstd": "application/vnd.oci.image.layer.v1.tar+zstd",
}
DOCKER = {
    "index": "application/vnd.docker.distribution.manifest.list.v2+json",
    "manifest": "application/vnd.docker.distribution.manifest.v2+json",
    "config": "application/vnd.docker.container.image.v1+json",
    "none": "application/vnd.docker.image.rootfs.diff.tar",
    "gzip": "application/vnd.docker.image.rootfs.diff.tar.gzip",
}
COMPRESSORS = {
    "none": bytes,
    "gzip": lambda data: gzip.compress(data, compresslevel=1, mtime=0),
    "zstd": lambda data: subprocess.check_output(["zstd"], input=data),
}


def entry(name, kind, mode, content=b"", **fields):
    """One member of a layer. `fields` are those of tarfile.TarInfo."""
    header = tarfile.TarInfo(name)
    header.type, header.mode, header.size, header.mtime = kind, mode, len(content), MTIME
    for field, value in fields.items():
        setattr(header, field, value)
    return header, content


def file(name, content="", mode=0o644, **fields):
    data = content if isinstance(content, bytes) else content.encode()
    return entry(name, tarfile.REGTYPE, mode, data, **fields)


def directory(name, mode=0o755, **fields):
    return entry(name, tarfile.DIRTYPE, mode, **fields)


def symlink(name, target):
    return entry(name, tarfile.SYMTYPE, 0o777, linkname=target)


def hard_link(name, target):
    return entry(name, tarfile.LNKTYPE, 0o644, linkname=target)


def layer(*entries, format=tarfile.PAX_FORMAT):
    """The bytes of a tar archive."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=format) as archive:
        for header, content in entries:
            archive.addfile(header, io.BytesIO(content))
    return stream.getvalue()


def host_programs(*paths):
    """Entries for these programs of the host and their libraries, each at its path on the host."""
    listed = subprocess.run(["ldd", *paths], capture_output=True, text=True).stdout
    needed = {*map(str, paths), *re.findall(r"(/\S+) \(0x", listed)}
    return [file(path[1:], Path(path).read_bytes(), 0o755) for path in sorted(needed)]


@functools.cache
def busybox():
    """A layer with the host's static busybox, and a link in /bin for each of its commands."""
    program = Path("/bin/busybox")
    commands = subprocess.check_output([program, "--list"], text=True).split()
    return layer(
        *(directory(name) for name in ("bin", "etc", "tmp", "usr", "usr/bin")),
        file("bin/busybox", program.read_bytes(), 0o755),
        *(symlink(f"bin/{name}", "/bin/busybox") for name in commands if name != "busybox"),
        file("etc/os-release", "ID=busybox\n"),
        file("etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"),
        file("etc/group", "root:x:0:\nnogroup:x:65534:\n"),
    )


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


@dataclasses.dataclass
class Image:
    layout: Path
    digest: str
    name: str = NAME

    @property
    def hex(self):
        return self.digest.removeprefix("sha256:")

    @property
    def reference(self):
        return f"{self.name}@{self.digest}"

    @property
    def source(self):
        return f"oci:{self.layout}"


class Layout:
    """An OCI layout in the making. Each `add` method returns a descriptor."""

    def __init__(self, path, types=OCI):
        self.path = Path(path)
        self.types = types
        (self.path / "blobs/sha256").mkdir(parents=True, exist_ok=True)
        (self.path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def blob(self, digest):
        return self.path / "blobs" / digest.replace(":", "/")

    def add(self, kind, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.blob(digest_of(data)).write_bytes(data)
        return {"mediaType": self.types[kind], "digest": digest_of(data), "size": len(data)}

    def add_manifest(self, layers, compression="gzip", architecture=ARCHITECTURE, **config):
        config = {
            "os": "linux",
            "architecture": architecture,
            "rootfs": {"type": "layers", "diff_ids": [digest_of(data) for data in layers]},
            **config,
        }
        return self.add("manifest", {
            "schemaVersion": 2,
            "mediaType": self.types["manifest"],
            "config": self.add("config", config),
            "layers": [self.add(compression, COMPRESSORS[compression](data)) for data in layers],
        })

    def add_index(self, descriptors):
        index = {"schemaVersion": 2, "mediaType": self.types["index"], "manifests": descriptors}
        return self.add("index", index)

    def finish(self, descriptor, name=NAME):
        """Tags the descriptor as `latest`, which skopeo and umoci need."""
        tagged = descriptor | {"annotations": {"org.opencontainers.image.ref.name": "latest"}}
        index = {"schemaVersion": 2, "manifests": [tagged]}
        (self.path / "index.json").write_text(json.dumps(index))
        return Image(self.path, descriptor["digest"], name)


def write_layout(path, layers, name=NAME, types=OCI, **options):
    layout = Layout(path, types)
    return layout.finish(layout.add_manifest(layers, **options), name)


def built(kind, directory, name=NAME):
    """A copy of the layout `debian` or `musl`, which `make images` builds."""
    shutil.copytree(BUILD / "images" / kind, directory)
    index = json.loads((Path(directory) / "index.json").read_text())
    return Image(Path(directory), index["manifests"][0]["digest"], name)
