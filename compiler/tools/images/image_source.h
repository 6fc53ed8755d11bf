/*
 * This module opens an image's blobs for the unpacker: from an OCI layout, or from a registry by
 * way of skopeo. It runs with the caller's rights, and reads none of them. Its functions fail with
 * a message, or return a descriptor that the caller owns.
 */
#pragma once

#include <stdint.h>

#include "compiler/base/arena.h"

struct image_source {
    struct arena *arena;
    const char *name;   /* as in the policy, without the digest */
    const char *layout; /* the directory, or NULL for the registry */
    int work;           /* the pull's own directory */
    const char *work_path;
    int downloaded; /* where skopeo has put the blobs; start with -1 */
};

int source_open_manifest(struct image_source *source, const char *hex);

/* Makes the blobs of this manifest available. `size` is that of its layers. */
void source_fetch(struct image_source *source, const char *hex, uint64_t size);

int source_open_blob(const struct image_source *source, const char *hex);

/* Deletes the downloads, so that they are never written to the disk. */
void source_close(const struct image_source *source);
