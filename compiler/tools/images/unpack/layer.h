/* This module reads one layer of an image, which is hostile. Only the unpacker calls it. */
#pragma once

#include "compiler/tools/images/unpack/image_tree.h"
#include "compiler/tools/images/unpack/libraries.h"

/*
 * Applies the tar archive in `blob`, which may be compressed with gzip or zstd, to the tree.
 * `*unpacked` gets the digest of the whole archive without compression. Returns NULL, or what is
 * wrong, in the tree's arena.
 */
const char *layer_unpack(struct image_tree *tree, int blob, struct digest *unpacked);
