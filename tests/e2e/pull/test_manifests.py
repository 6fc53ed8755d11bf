"""The chain of digests, the choice of a platform, and the forms that an image may take."""

import json
import os

import pytest

from harness.images import (ARCHITECTURE, COMPRESSORS, DOCKER, OCI, Image, Layout, digest_of, file,
                            layer, write_layout)
from harness.pulling import contents

pytestmark = pytest.mark.modes("rootless")
LAYER = layer(file("a", "text"))


def entry_for(layout, architecture, system="linux", **variant):
    """An entry of an index, for an image that says in its one file which entry it is."""
    text = "/".join([system, architecture, *variant.values()])
    manifest = layout.add_manifest([layer(file("a", text))], architecture=architecture, os=system)
    return manifest | {"platform": {"os": system, "architecture": architecture, **variant}}


@pytest.mark.needs("zstd")
def test_every_media_type(puller):
    for types in (OCI, DOCKER):
        for compression in types.keys() & COMPRESSORS.keys():
            image = write_layout(puller.new_layout(), [LAYER], types=types, compression=compression)
            assert contents(puller.pull(image)) == {"a": b"text"}


@pytest.mark.parametrize("types", [OCI, DOCKER], ids=["oci", "docker"])
def test_the_entry_for_this_machine_is_taken(puller, types):
    layout = Layout(puller.new_layout(), types)
    others = [entry_for(layout, "s390x"), entry_for(layout, ARCHITECTURE, "windows"),
              entry_for(layout, "unknown", "unknown"),
              entry_for(layout, ARCHITECTURE, variant="v9")]
    for other in others:
        layout.blob(other["digest"]).unlink()
    ours = entry_for(layout, ARCHITECTURE)
    index = layout.add_index([*others, ours])
    for top in (index, layout.add_index([index])):
        assert contents(puller.pull(layout.finish(top))) == {"a": f"linux/{ARCHITECTURE}".encode()}
    assert {image["manifest"] for image in puller.listed()} == {ours["digest"]}

    message = puller.refusal(layout.finish(layout.add_index(others)))
    assert f"no image for linux/{ARCHITECTURE}, only for linux/s390x, windows/" in message
    lying = entry_for(layout, "riscv64") | {"platform": ours["platform"]}
    assert "is for linux/riscv64" in puller.refusal(layout.finish(layout.add_index([lying])))


def test_every_blob_is_checked(puller):
    layout = Layout(puller.new_layout())
    image = layout.finish(layout.add_index([entry_for(layout, ARCHITECTURE)]))
    blobs = list(layout.path.glob("blobs/sha256/*"))
    assert len(blobs) == 4
    for blob in blobs:
        good = blob.read_bytes()
        blob.write_bytes(good[:5] + bytes([good[5] ^ 1]) + good[6:])
        assert f"sha256:{blob.name} does not match its digest" in puller.refusal(image)
        blob.write_bytes(good + b"\n")
        assert f"sha256:{blob.name}" in puller.refusal(image)
        blob.unlink()
        assert f"lacks sha256:{blob.name}" in puller.refusal(image)
        os.mkfifo(blob)
        assert "not a regular file" in puller.refusal(image)
        blob.unlink()
        blob.write_bytes(good)
    puller.pull(image)


def test_the_digests_in_the_configuration_are_checked(puller):
    for digests, complaint in [([digest_of(b"other")], "layer 1 unpacks to other bytes"),
                               ([], "lists 0 layers, and the manifest 1")]:
        image = write_layout(puller.new_layout(), [LAYER], rootfs={"diff_ids": digests})
        assert complaint in puller.refusal(image)


def test_a_bad_manifest_is_refused_with_its_fault(puller):
    layout = Layout(puller.new_layout())
    good = json.loads(layout.blob(layout.add_manifest([LAYER])["digest"]).read_text())

    def with_layer(**fields):
        return good | {"layers": [good["layers"][0] | fields]}

    nested = layout.add("manifest", good)
    for _ in range(5):
        nested = layout.add_index([nested])
    for document, complaint in [
        (b"{", "not valid JSON"),
        (b'{"layers": [], "layers": []}', "duplicate"),
        (b" " * (9 << 20), "File too large"),
        (good | {"schemaVersion": 1}, "schema version 2"),
        (good | {"manifests": []}, "both an index and a manifest"),
        (good | {"config": good["config"] | {"mediaType": "chart\x1b"}}, r"type `chart\x1b`"),
        (with_layer(mediaType=OCI["gzip"] + "+encrypted"), "layer 1 has the media type"),
        (with_layer(urls=["https://elsewhere.test/"]), "outside the registry"),
        (with_layer(digest="sha256:../../../../etc/passwd"), "is not a SHA-256 digest"),
        (with_layer(size=-1), "no valid size"),
        (with_layer(size=1 << 62), "larger than 32GiB"),
        (layout.blob(nested["digest"]).read_bytes(), "indexes within each other"),
    ]:
        assert complaint in puller.refusal(layout.finish(layout.add("manifest", document)))


def test_a_wrong_source_is_named(ambit, puller):
    digest = digest_of(b"")
    assert "is not an OCI layout" in puller.refusal(Image(ambit.outside, digest))
    assert "No such file" in puller.refusal(Image(ambit.outside / "missing", digest))
    assert "leave any tag out" in puller.refusal(Image(ambit.outside / "layout:latest", digest))
    result = puller.start(Image(ambit.outside, digest), "--from", ambit.outside).finish()
    assert result.returncode == 2 and "oci:DIRECTORY" in result.stderr
    result = ambit.spawn(ambit.programs / "ambit", "pull", ambit.policy("use std/base")).finish()
    assert result.returncode == 2 and "has no `image` rule" in result.stderr
