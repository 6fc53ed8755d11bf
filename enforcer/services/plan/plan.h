/*
 * A plan is all of a launch that depends on the host's files. The planner calls it with the
 * caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/lib/host/stream_modes.h"
#include "enforcer/services/plan/cores.h"
#include "enforcer/services/plan/host_command.h"
#include "enforcer/services/plan/kept.h"
#include "enforcer/services/plan/layout.h"

/* It lives in the pool, as does all that it points to outside the launch. */
struct plan {
    struct view view;   /* as the host names the files; but init and the keeper receive `inside` */
    struct view inside; /* as the workload names them: see places.h */
    struct layout layout;
    kept_items kept;
    struct host_command command;
    struct stream_modes streams;
    const struct cores *cores; /* the workload's, or NULL for all of the launcher's */
    const char *const *environment;
    const char *directory; /* that of `workdir`; or the caller's if it is visible; else NULL */
};

/* Fills in both views, `cores` and `layout`. It needs an open pool. */
void plan_make(const struct launch *launch, struct plan *plan);
/* Adds `command`, `environment` and `directory`, which only init needs. */
void plan_add_command(const struct launch *launch, struct plan *plan);
