/*
 * This module sends events to the monitor without ever waiting for it. They go out when the loop is
 * about to sleep. What overflows a bounded queue is counted, and reported as EVENT_LOST. It runs in
 * the gate, which has no privilege.
 */
#pragma once

#include "enforcer/lib/formats/event.h"

void report_start(int channel);

/* The strings are copied. `claimed` is NULL for the kinds of event that have only one. */
void report(const struct event *event, const char *name, const char *claimed);

/* The same for any number of strings. NULL ends them. */
void report_strings(const struct event *event, const char *const *strings);

/* The same with a descriptor, which is closed once it has been sent or dropped. */
void report_with_descriptor(const struct event *event, const char *const *strings, int descriptor);

/* Sends EVENT_LIMIT, unless `*reported` shows that this limit's was sent before. */
void report_limit_once(origin_id origin, bool *reported);

/* Gives the monitor a bounded time to take what is still queued. */
void report_finish(void);
