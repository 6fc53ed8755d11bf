#pragma once

#include "enforcer/lib/match/path.h"

/* Whose files lie at a path inside the sandbox. */
enum backing {
    BACKING_NONE,
    BACKING_SCRATCH,
    BACKING_HOST,
    BACKING_DRAFT,
    BACKING_BASELINE
};

static inline enum backing backing_of(const struct path_verdict *verdict)
{
    const uint32_t kind = verdict->tree == NULL ? MOUNT_EMPTY : verdict->tree->entry.kind;
    if (kind == MOUNT_EMPTY)
        return BACKING_NONE;
    if (kind == PATH_SCRATCH)
        return BACKING_SCRATCH;
    if (kind == PATH_DRAFT)
        return BACKING_DRAFT;
    return kind < PATH_KINDS ? BACKING_HOST : BACKING_BASELINE;
}

/* Whether the files are the host's, so that nothing may be made among them. */
static inline bool shows_host(const struct path_verdict *verdict)
{
    return backing_of(verdict) == BACKING_HOST || backing_of(verdict) == BACKING_DRAFT;
}
