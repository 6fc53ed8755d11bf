/*
 * This module answers the calls that gVisor would answer differently from a plain run. It protects
 * nothing: the host's mounts refuse these changes anyway. The inner init calls it.
 */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/services/init/intercept/tracer.h"
#include "enforcer/services/plan/view.h"

enum correction_kind {
    /* gVisor refuses AT_NO_AUTOMOUNT, which `ls` passes. It has no automounts, so the flag can go.
     */
    WITHOUT_AUTOMOUNT,
    /* It reports success when a read-only mount has refused a new size, mode or time. */
    CHANGES_ATTRIBUTES,
    /* It knows nothing of the host's read-only and `noexec` mounts. */
    ASKS_FOR_ACCESS
};

/* Each of the last three is the position of that argument, or -1. */
struct correction {
    int number;
    enum correction_kind kind;
    int directory;
    int path;
    int flags;
};

extern const struct correction corrections[];
extern const size_t correction_count;

/* The call must stop only if it has one of `bits` in the argument at `position`; with 0, always. */
struct stop_condition {
    uint32_t bits;
    int position;
};
struct stop_condition correction_condition(const struct correction *correction);

/* Returns false, and answers nothing, if the call is not in the table. */
bool correction_answer(struct tracer *tracer, const struct view *view,
                       const struct seccomp_notif *call);
