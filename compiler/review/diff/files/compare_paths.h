/*
 * These functions turn the two sides' decisions on a path into findings, at most one for each rule
 * that is to blame.
 */
#pragma once

#include "compiler/review/diff/files/path_sample.h"

struct path_comparer {
    struct pass *pass;
    struct path_sample *sample;
    bool apart;             /* each root lies in a directory of its own, as at most launches */
    uint8_t *blamed[SIDES]; /* by origin */
    /* By old origin: what the new side puts in a scratch or draft's place. */
    struct size_use *size_uses;
};

struct path_comparer path_comparer_open(struct pass *pass, struct path_sample *sample);
/* After `sample_find_rules`. */
void compare_path(struct path_comparer *comparer);
/* Finds the rules and compares the path, then those beneath that a changed wildcard singles out. */
void compare_with_wildcards(struct path_comparer *comparer);
void path_comparer_close(struct path_comparer *comparer);

/* Whether the home directory is placed where the proof assumes none: among another root's rules. */
bool home_is_unusual(const struct path_sample *sample);

/* For a path with a gain. Returns whether a condition now keeps the roots from lying as they do. */
bool launch_is_ruled_out(const struct path_comparer *comparer, const struct path_decision *old,
                         const struct path_decision *new);

/* Whether this is a `scratch`, `keep` or `draft` tree. It may be NULL. */
bool is_sized(const struct hit *tree);
void sizes_open(struct path_comparer *comparer);
void sizes_count(struct path_comparer *comparer, const struct path_decision *old,
                 const struct path_decision *new);
void sizes_close(struct path_comparer *comparer);
