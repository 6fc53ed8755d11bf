/* A draft is an overlay: the host's directory below, and above it a store of a fixed size. */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/lib/plan/steps.h"

struct draft {
    int overlay; /* a mount that is not attached anywhere yet */
    int upper;   /* the directory that receives the changes */
};

/*
 * `lower` is a detached copy of the host's directory, and stays the caller's. The layers are
 * mounted on `place` while the overlay is made, and are gone from there afterwards.
 */
struct draft draft_make(const struct launch *launch, const struct step *step, int lower, int place);
