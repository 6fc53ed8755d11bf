/*
 * This module plans the `keep` rules, and hides the state folder from every workload. The planner
 * calls it with the caller's right to read files, and `ambit` with its user's.
 *
 * A kept directory is normally a mount of a directory in the state folder. Two kinds are copied to
 * and from a tmpfs instead: a directory with a `size`, which only a tmpfs can enforce for every
 * user, and a file, since no program could rename another file over a mount.
 */
#pragma once

#include "enforcer/lib/formats/state/folder.h"
#include "enforcer/services/plan/layout.h"

/* Something for the keeper to do in the run's entry of the state folder. */
struct kept_item {
    origin_id origin;
    mode_t type;        /* S_IFDIR, S_IFREG or S_IFLNK */
    const char *path;   /* inside the sandbox */
    const char *stored; /* beneath the entry */
    const char *target; /* of a link */
    const char *tmpfs;  /* the mount that holds a copy; NULL for what only has to exist */
    uint64_t size;      /* the most that a copy may hold */
};

typedef TABLE(struct kept_item) kept_items;

/* The key lives in the pool, but for its list, which is on the heap. */
struct state_key kept_key(const struct roots *roots);

/* Takes the place of `expand_entry` if the entry is about a kept path, and then returns true. */
bool kept_expand(struct expansion *expansion, const struct mount_entry *entry);

/* The state folders that the view would show, as candidates for `hide`. The list is on the heap. */
struct expansion kept_exposed_folders(const struct view *view);

/* The layout has taken each kept path for scratch space. This puts the right steps there. `inside`
 * is the view that was laid out. */
kept_items kept_rewrite(const struct view *view, const struct view *inside, struct layout *layout);
