/*
 * This header tells whose files lie at a path inside the sandbox. The planner, init and `ambit` use
 * it, and it needs no rights.
 */
#pragma once

#include "enforcer/lib/match/path.h"

static inline enum backing backing_of(const struct path_verdict *verdict)
{
    return verdict->tree == NULL ? BACKING_NONE : kind_info(verdict->tree->entry.kind)->backing;
}

/* Whether the files are the host's, so that nothing may be made among them. */
static inline bool shows_host(const struct path_verdict *verdict)
{
    return backing_of(verdict) == BACKING_HOST || backing_of(verdict) == BACKING_DRAFT;
}
