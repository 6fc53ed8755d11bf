/*
 * These functions bring a path or a command from how it was typed to the normal form of
 * enforcer/lib/bundle/policy.h.
 */
#pragma once

#include "compiler/base/diagnostics.h"

enum {
    MAX_PATH_DEPTH = 64
};

/* What a path may hold, beyond a `/` or `~` root and plain components. */
enum path_feature {
    MAY_HAVE_PARAM = 1 << 0,
    MAY_HAVE_STAR = 1 << 1,
    MAY_HAVE_DOUBLE_STAR = 1 << 2,
    MAY_BE_NAME = 1 << 3,    /* a command's bare name */
    MAY_HAVE_SHELL = 1 << 4, /* `?`, `[` and `{`, which stand for themselves */
};

/* Returns NULL, or what is wrong. It does not know which parameters are declared. */
const struct problem *path_parse(struct arena *arena, const char *text, unsigned features,
                                 const char **path);

/* The length of the name of a parameter or variable that starts `text`; 0 if there is none. */
size_t identifier_length(const char *text);
/* The same for `$NAME` or `${NAME}`, whose name it gives. */
size_t reference_length(struct arena *arena, const char *text, const char **name);

/* The length of the parent of the first `length` bytes of a path; 0 for a root or a bare name. */
size_t path_parent_length(const char *path, size_t length);
const char *path_last_component(const char *path);
/*
 * Whether a last component is spelt like a file's, as `.bashrc` and `a.json` are. What a `keep`
 * rule means rests on this, so the answer for a name must never change.
 */
bool name_suggests_file(const char *name);
