/*
 * This module keeps a workload from filling the disk with records. Each kind of event has an
 * allowance of bytes for what was allowed, and another for what was refused, so that a flood of one
 * hides no other. Beyond its allowance, like records are merged into one with a `count`. The
 * monitor calls it, without privilege.
 */
#pragma once

#include "enforcer/lib/formats/event.h"
#include "enforcer/services/monitor/audit/log_writer.h"

struct allowance {
    int64_t spent; /* bytes, less those that time has given back */
    int64_t refilled_ms;
    json_t *merged; /* records, by their own text; NULL while there is no flood */
};

struct log_throttle {
    struct allowance allowances[EVENT_KINDS][2];
    int64_t due_ms; /* when merged records are written; 0 if there are none */
};

/* Gives `record` to the log writer, now or merged. */
void log_throttle_add(struct log_throttle *throttle, struct log_writer *writer,
                      enum event_kind kind, bool refused, json_t *record);

/* Gives the log writer all merged records. */
void log_throttle_release(struct log_throttle *throttle, struct log_writer *writer);
