/* This module gives what the back ends made as files of their own, for auditors and other loaders.
 */
#pragma once

#include "compiler/base/arena.h"
#include "enforcer/lib/bundle/rules.h"

struct emitted_file {
    const char *name;
    const void *bytes;
    size_t size;
};

typedef TABLE(struct emitted_file) emitted_files;

/* docs/formats.md describes the files. They live as long as the arena and the bundle. */
emitted_files emit_files(struct arena *arena, const struct bundle *bundle);
