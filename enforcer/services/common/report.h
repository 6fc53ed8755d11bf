/*
 * This header defines a report, which is an event with its strings, and the functions that read
 * one. The monitor uses it without privilege.
 */
#pragma once

#include <string.h>

#include "enforcer/lib/formats/event.h"

/* An event as the monitor holds it. `text` is borrowed, and has a NUL at `size`. */
struct report {
    struct event event;
    const char *text;
    size_t size;
    const char *process; /* from eBPF, whose `pid` is the host's, the process's name; else NULL */
};

/* Whether Ambit stopped it. An allowed attempt may have a cause too: the reason why it failed. */
static inline bool is_refusal(const struct event *event)
{
    return event->cause != CAUSE_NONE && event->cause != CAUSE_UNRESOLVED &&
           event->cause != CAUSE_UNREACHABLE && event->cause != CAUSE_TIMEOUT &&
           event->cause != CAUSE_UNSEEN && event->cause != CAUSE_ASKED;
}

static inline bool is_about_a_question(const struct event *event)
{
    return event->cause == CAUSE_ASKED || event->cause == CAUSE_DECLINED ||
           event->cause == CAUSE_UNANSWERED;
}

/* The string after `text` among the report's; at their end, an empty one that stays put. */
static inline const char *report_next(const struct report *report, const char *text)
{
    const char *end = report->text + report->size;
    const char *next = text + strlen(text) + 1;
    return next < end ? next : end;
}

/* What the gate says about a lookup or a connection that failed, with the remedy; or "". */
static inline const char *report_detail(const struct report *report)
{
    const uint32_t kind = report->event.kind;
    const bool has_one = kind == EVENT_LOOKUP || kind == EVENT_CONNECT || kind == EVENT_INBOUND;
    return has_one ? report_next(report, report_next(report, report->text)) : "";
}
