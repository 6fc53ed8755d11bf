/*
 * This module reads the refusals that the eBPF programs write to their ring buffer. The monitor
 * calls it, without privilege.
 */
#pragma once

#include <stdatomic.h>

#include "enforcer/services/common/report.h"

struct ring {
    _Atomic uint64_t *consumed; /* NULL if there is no ring */
    const _Atomic uint64_t *produced;
    const uint8_t *records;
    const _Atomic uint64_t *lost;
    uint64_t lost_reported;
    char process[32]; /* of the last report */
};

struct ring ring_open(int refusals, int lost);

/* Gives an EVENT_CONNECT or EVENT_INBOUND with its `process`; or an EVENT_LOST. */
bool ring_next(struct ring *ring, struct report *report);
