"""Pulls images as the launcher, and reads what the store then holds."""

import functools
import json
import os
import stat
from pathlib import Path


class Puller:
    """`ambit pull` and `ambit images` on a store of the test's own."""

    def __init__(self, ambit):
        self.ambit = ambit
        parent = ambit.home if ambit.mode == "rootless" else ambit.machine.directory
        self.store = parent / "images"
        self.layouts = 0
        self.policy = functools.cache(ambit.policy)  # a pull may be reading the file

    def new_layout(self):
        """A path for another OCI layout."""
        self.layouts += 1
        return self.ambit.machine.directory / f"layout-{self.layouts}"

    def start(self, image, *options, from_layout=True, **keywords):
        policy = self.policy(f"image {image.reference}")
        source = ["--from", image.source] if from_layout else []
        return self.ambit.launch(self.ambit.programs / "ambit", "pull", policy, *source,
                                 "--store", self.store, *options, **keywords)

    def pull(self, image, *options, **keywords):
        """Pulls the image, which must succeed, and returns its root directory."""
        result = self.start(image, *options, **keywords).finish()
        assert (result.returncode, result.stderr) == (0, ""), result.stderr
        assert self.unfinished() == []
        return self.root(image)

    def refusal(self, image, *options, **keywords):
        """The message of a pull that must fail, and leave nothing."""
        result = self.start(image, *options, **keywords).finish()
        assert (result.returncode, result.stdout) == (2, "")
        assert result.stderr.startswith("ambit pull: ") and result.stderr.count("\n") == 1
        assert not self.root(image).parent.exists() and self.unfinished() == []
        return result.stderr

    def root(self, image):
        return self.store / "sha256" / image.hex / "root"

    def unfinished(self):
        return sorted(self.store.glob("work/*"))

    def images(self, *options):
        command = [self.ambit.programs / "ambit", "images", "--store", self.store, *options]
        return self.ambit.launch(*command).finish()

    def listed(self):
        return json.loads(self.images("--json").stdout)["images"]


def contents(root):
    """Maps each path to a file's bytes, a symlink's "-> TARGET", or None for a directory."""
    found = {}
    for parent, directories, files in os.walk(root):
        for path in (Path(parent, name) for name in directories + files):
            kind = stat.S_IFMT(path.lstat().st_mode)
            if kind == stat.S_IFLNK:
                found[str(path.relative_to(root))] = f"-> {os.readlink(path)}"
            else:
                assert kind in (stat.S_IFREG, stat.S_IFDIR), f"{path} is a special file"
                found[str(path.relative_to(root))] = path.read_bytes() if path.is_file() else None
    return found
