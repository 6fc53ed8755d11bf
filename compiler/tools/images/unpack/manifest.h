/*
 * This module reads an image's JSON documents, in their OCI and Docker forms. They are hostile, and
 * only the unpacker calls it. Each function returns NULL, or what is wrong, in the arena.
 */
#pragma once

#include "compiler/base/arena.h"
#include "compiler/tools/images/unpack/libraries.h"
#include "enforcer/lib/bundle/policy.h"

#if defined(__x86_64__)
#define HOST_ARCHITECTURE "amd64"
#define BASELINE_VARIANT "v1"
#elif defined(__aarch64__)
#define HOST_ARCHITECTURE "arm64"
#define BASELINE_VARIANT "v8"
#endif
#define HOST_PLATFORM "linux/" HOST_ARCHITECTURE

enum {
    DOCUMENT_SIZE_MAX = 8 << 20,
    IMAGE_LAYERS_MAX = 1000
};

struct blob {
    struct digest digest;
    uint64_t size;
};

struct image_layer {
    struct blob blob;
    struct digest unpacked; /* of the tar archive without compression, from the configuration */
};

struct manifest {
    bool is_index;
    struct blob entry;  /* of an index: the document for this machine */
    struct blob config; /* this and the layers: of an image */
    struct image_layer *layers;
    size_t layer_count;
};

/* Reads an index or an image's manifest. */
const char *manifest_parse(struct arena *arena, const char *text, size_t size,
                           struct manifest *manifest);

/* Checks an image's platform, and fills in the `unpacked` digest of each layer. */
const char *config_parse(struct arena *arena, const char *text, size_t size,
                         struct manifest *manifest);
