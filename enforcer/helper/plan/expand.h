/* Turns one entry of the mount plan into the places on this host that it names. */
#pragma once

#include "enforcer/helper/plan/roots.h"

struct candidate {
    struct mount_entry entry;
    struct place place;
};

/* Where a protected path may still appear: `pattern`, beneath the literal `directory`. */
struct opening {
    struct mount_entry entry;
    const char *directory;
    const char *pattern;
};

/* The lists are on the heap; what their records point to is in the pool. */
struct expansion {
    const struct roots *roots;
    LIST(struct candidate) candidates;
    LIST(struct opening) openings;
};

/* A literal path gives one candidate, whether it exists or not; a wildcard gives its matches. */
void expand_entry(struct expansion *expansion, const struct mount_entry *entry);

/* Whether a rule's path is a bare name, to be looked up on the search path. */
bool is_command_name(const char *path);

static inline bool is_denial(uint32_t kind)
{
    return kind == PATH_PROTECT || kind == PATH_HIDE || kind == PATH_DENY_RUN;
}
