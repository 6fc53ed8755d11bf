/* Finds, for each controller, the cgroup beneath which a run's own is made. */
#pragma once

#include "enforcer/lib/base/launch.h"

extern const char *const controller_names[CONTROLLER_KINDS];

struct hierarchies {
    /* Directories, or NULL where none is mounted. Controllers that share one share the pointer. */
    const char *parents[CONTROLLER_KINDS];
};

/* The caller's own cgroups; or `chosen`, and its namesakes in the other hierarchies. */
struct hierarchies hierarchies_find(const char *chosen);

static inline bool is_unified(const struct hierarchies *found, enum controller controller)
{
    return found->parents[controller] == found->parents[CONTROLLER_UNIFIED];
}

/* Whether `word` is among the words of `list`, which spaces, commas or a newline divide. */
bool has_word(const char *list, const char *word);
