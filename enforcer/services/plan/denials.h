/*
 * Mounts cover what matches at launch. This module gives the rules themselves, for those who must
 * match the files that appear later. The planner and the services that get its plan call it.
 */
#pragma once

#include "enforcer/services/plan/view.h"

typedef LIST(struct wildcard) wildcard_list;

/*
 * Each `hide` and `deny run` rule that names a path, with its parameter or `~` filled in; and with
 * privilege each gap of a `protect` rule. The list is on the heap. It needs no pool.
 */
wildcard_list denials_list(const struct view *view);

/* Where a denial's matches can lie. */
struct denial_reach {
    const char *start; /* the last directory that it names, with symlinks followed; in the pool */
    bool is_deep;      /* it has a `**` */
};

struct denial_reach denial_reach_of(const struct wildcard *denial);
/* Whether it could match anything in this directory. */
bool denial_may_match_in(struct denial_reach reach, const char *tree);

/* Whether a `hide` rule names this absolute path or a directory above it. It follows no symlink. */
bool denials_hide(const struct view *view, const char *path);
