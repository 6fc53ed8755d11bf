"""Puts an image into a store as docs/formats.md describes one, without `ambit pull`."""

import hashlib
import io
import os
import tarfile
from pathlib import Path

from harness import images


class StoredImage:
    """`rule` names the image, and `options` tell a launch or a review where the store is."""

    def __init__(self, ambit, *layers, store=None, digest=None):
        owner = ambit.account.id if ambit.mode == "rootless" else 0
        self.store = store or ambit.machine.directory / "images"
        self.hex = digest or hashlib.sha256(b"".join(layers)).hexdigest()
        self.root = self.store / "sha256" / self.hex / "root"
        self.rule = f"image {images.NAME}@sha256:{self.hex}\n"
        self.options = ["--store", self.store]
        self.root.mkdir(parents=True)
        (self.store / "version").write_text("ambit-images 1\n")
        for layer in layers:
            with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
                archive.extractall(self.root)
        for parent, directories, files in os.walk(self.store):
            for name in (".", *directories, *files):
                os.chown(Path(parent, name), owner, owner, follow_symlinks=False)
