"""A store of version 1, in v2/images, must stay usable. Never regenerate it."""

import os
import shutil
from pathlib import Path

import pytest

from harness.images import NAME, file, layer, write_layout
from harness.pulling import Puller

KEPT = Path(__file__).with_name("v2") / "images"


@pytest.mark.modes("root", "rootless")
def test_a_store_of_version_1(ambit):
    puller = Puller(ambit)
    for path in KEPT.rglob("*"):
        if path.is_file():
            ambit.file(puller.store / path.relative_to(KEPT), path.read_bytes())
    (digest,) = (f"sha256:{name}" for name in os.listdir(KEPT / "sha256"))
    (listed,) = puller.listed()
    assert listed.items() >= {"name": NAME, "digest": digest, "manifest": digest, "bytes": 15,
                              "platform": "linux/amd64"}.items()

    program = ambit.workspace / "cat"
    shutil.copy("/bin/busybox", program)
    rules = f"image {NAME}@{digest}\nread /data\nparam work default cwd\nrun $work/cat"
    result = ambit.run(rules, program, "/data/note", options=["--store", puller.store])
    assert (result.returncode, result.stdout) == (0, "from the image\n")

    puller.pull(write_layout(puller.new_layout(), [layer(file("new"))]))
    assert puller.images("--delete", digest).returncode == 0 and len(puller.listed()) == 1
