/*
 * This module decides the paths in a log, which may come from other hosts and whose files may be
 * gone. The policy is resolved once, with a directory that does not exist for each parameter. A
 * recorded path is then decided as it stands, and also as it lies beneath each of its run's roots.
 */
#pragma once

#include <jansson.h>

#include "compiler/review/explain/host_view.h"
#include "enforcer/services/plan/protected_changes.h"

/* The home directory or a parameter: where it was in one run, and where the view has it. */
struct run_root {
    char *recorded; /* on the heap */
    const char *in_view;
    const char *param; /* its name, or NULL for the home directory */
};

struct run_roots {
    LIST(struct run_root) list;
    bool lacks_home;
    bool lacks_param;
};

struct wildcard_rule {
    struct protected_pattern pattern;
    const struct mount_entry *entry;
};

struct recorded_paths {
    struct host_view *host_view;
    struct grants grants;
    TABLE(struct wildcard_rule) wildcards;
    json_t *index; /* from a path to its place in `known` */
    TABLE(struct known_path) known;
    struct arena cache;
};

/* Gives each parameter its directory in the view, and resolves that. */
struct recorded_paths recorded_paths_open(struct host_view *host_view);
/* Bounds the memory. No earlier result may be in use. */
void recorded_paths_trim(struct recorded_paths *paths);
void recorded_paths_close(struct recorded_paths *paths);

/* `path` is absolute, or else ignored. `param` is NULL for the home directory. */
void run_roots_add(struct run_roots *roots, const struct recorded_paths *paths,
                   const struct param *param, const char *path);
void run_roots_free(struct run_roots *roots);

/* The path as the view has it beneath this root, or NULL if it does not lie there. */
const char *path_in_view(struct arena *arena, const struct run_root *root, const char *path);
/* The path as a policy would name it, from the deepest root. */
const char *path_from_root(struct arena *arena, const struct run_roots *roots, const char *path);

/* A log has the names that the workload saw. This gives the view's path for one of them. */
const char *recorded_source(const struct recorded_paths *paths, struct arena *arena,
                            const char *path);

struct path_verdict recorded_verdict(struct recorded_paths *paths, struct arena *arena,
                                     const struct run_roots *roots, const char *path);

/* If this host has a script at the path, its interpreter, free of symlinks. Else NULL. */
const char *recorded_interpreter(struct recorded_paths *paths, const char *path);
