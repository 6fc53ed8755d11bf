/*
 * This module applies the entries of layers to the directory that becomes an image's root. Names
 * and links are hostile. Each is resolved by the kernel as if that directory were `/`, and the last
 * part of a name is never followed. Only the unpacker calls it.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "compiler/base/arena.h"

enum {
    IMAGE_DEPTH_MAX = 200, /* directories within each other */
    IMAGE_MODE_PLAIN = 0644,
    IMAGE_MODE_EXECUTABLE = 0755 /* of directories too */
};

/* What all layers together may unpack to. */
struct image_limits {
    uint64_t bytes;
    uint64_t files;
};

enum entry_kind {
    ENTRY_FILE,
    ENTRY_DIRECTORY,
    ENTRY_SYMLINK,
    ENTRY_HARD_LINK,
    ENTRY_SPECIAL /* a device or a FIFO, which hides what was there and is not made */
};

struct layer_entry {
    enum entry_kind kind;
    const char *name;
    const char *target; /* of a link */
    bool is_executable;
    uint64_t size;
    struct timespec modified;
};

/* Start with the first three members, and `.entered = -1`. */
struct image_tree {
    struct arena *arena;
    int root;
    struct image_limits limits;
    struct image_limits used;
    uint64_t streamed; /* bytes of tar archives, which layer.c counts */

    json_t *this_layer; /* the set of what this layer has made, which its whiteouts spare */
    json_t *special;    /* the set of names that were left out */

    /* The directory of the last entry stays open, and gets its time back when it is left. */
    int entered;
    char *entered_path;
    struct stat entered_status;
};

/*
 * Returns NULL, or what is wrong, in the arena. `*file` gets a descriptor that the caller fills and
 * closes, or -1 if the entry has no content to write.
 */
const char *image_tree_add(struct image_tree *tree, const struct layer_entry *entry, int *file);

/* Call it after each layer, also after a fault. */
void image_tree_end_layer(struct image_tree *tree);

/* The fault for an image that is larger than `limits.bytes`. */
const char *image_tree_too_large(const struct image_tree *tree);

/* Sets the time of modification of `name` in a directory, or with NULL of the open file itself. */
int set_modified(int directory, const char *name, struct timespec time);
