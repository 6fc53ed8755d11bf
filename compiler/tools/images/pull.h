/* This module puts one image into the store, or fails with a message and leaves nothing of it. */
#pragma once

#include "compiler/tools/images/store.h"
#include "compiler/tools/images/unpack/image_tree.h"

struct pull_order {
    const char *name; /* without the digest */
    const char *hex;
    const char *layout; /* NULL to fetch from the registry */
    struct image_limits limits;
};

/*
 * Returns what it wrote to IMAGE_ABOUT, for the caller to release; or NULL if the image was there.
 */
json_t *pull_image(struct store *store, const struct pull_order *order);
