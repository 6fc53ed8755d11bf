/*
 * This module turns one entry of the mount plan into the paths on this host that it names. The
 * planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/services/plan/directory_index.h"
#include "enforcer/services/plan/roots.h"

struct candidate {
    struct mount_entry entry;
    struct resolved_path resolved;
};

/* The lists are on the heap; what their records point to is in the pool. */
struct expansion {
    const struct roots *roots;
    LIST(struct candidate) candidates;
    LIST(struct wildcard) protect_gaps; /* where a protected path may still appear */
    LIST(struct wildcard) deep;         /* the patterns that wait for `expand_deep` */
    struct directory_indexes indexes;   /* of the trees that those have searched; in the pool */
};

/* A literal path gives one candidate, whether it exists or not; a wildcard gives its matches. */
void expand_entry(struct expansion *expansion, const struct mount_entry *entry);

/* The same for a pattern that starts at a directory, and for a path that is resolved already. */
void expand_from(struct expansion *into, const struct mount_entry *entry,
                 struct resolved_path directory, const char *pattern);
void expand_resolved(struct expansion *into, const struct mount_entry *entry,
                     struct resolved_path resolved);
/* The same for what `walk` finds. A denial also covers what the workload would find there. */
void expand_walked(struct expansion *into, const struct mount_entry *entry,
                   const struct resolved_path *start, const char *path);

/* Call after the last entry. Denials and patterns with `**` share one pass over their tree. */
void expand_deep(struct expansion *expansion);

/* Whether a rule's path is a bare name, to be looked up on the search path. */
bool is_command_name(const char *path);
