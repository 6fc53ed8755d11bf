/* The output is what an export makes. It is held in memory until it may be written. */
#pragma once

#include <sys/types.h>

#include "compiler/base/text.h"

struct output_node {
    const char *path; /* relative to the directory */
    mode_t mode;      /* a directory, a file, a link to `bytes`, or a socket node */
    const char *bytes;
    size_t size;
    bool given; /* it must belong to the workload */
};

struct output {
    struct arena *arena;
    TABLE(struct output_node) nodes; /* each after its parent; a repeated directory is made once */
    const char *text;                /* the manifests, or the command that starts the container */
};

void output_add(struct output *output, struct output_node node);
void output_add_text(struct output *output, const char *path, const char *text);

/* Makes `directory`, which must be new. Returns NULL; or why it failed, and leaves nothing. */
const char *output_write(const struct output *output, const char *directory, uid_t owner,
                         gid_t group);
