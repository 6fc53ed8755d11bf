/* This module gathers what a replay has found, with like findings merged, and prints it. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "compiler/base/text.h"

enum finding_kind {
    FINDING_REFUSED,
    FINDING_ASKED,
    FINDING_ALLOWED, /* it was refused at the time */
    FINDING_UNUSED,
    FINDING_UNKNOWN, /* what the logs could not show */
    FINDING_KINDS
};

struct finding {
    const char *action; /* for FINDING_UNKNOWN a sentence, and for FINDING_UNUSED the rule */
    origin_id origin;   /* the rule that decides, or ORIGIN_BASELINE */
    const char *remedy; /* or NULL */
    const char *run;    /* the first in which it happened, or NULL */
    uint64_t count;
};

/* Start with an arena, and zeros. */
struct findings {
    struct arena *arena;
    struct {
        TABLE(struct finding) list;
        json_t *index;    /* from an action and its rule to their place in the list */
        uint64_t omitted; /* events that came after the list was full */
    } kinds[FINDING_KINDS];
};

/* Copies what it keeps. */
void findings_add(struct findings *findings, enum finding_kind kind, struct finding finding);
/* Puts the most frequent first. Nothing can be added afterwards. */
void findings_close(struct findings *findings);

enum report_format {
    REPORT_TEXT,
    REPORT_MARKDOWN,
    REPORT_JSON
};

struct replay_report {
    const struct findings *findings;
    const struct policy *policy;
    const char *path; /* of the policy */
    uint64_t runs;
    uint64_t records;
    enum report_format format;
    bool all; /* else only the first of each kind are printed, but in JSON */
};

void replay_report_print(const struct replay_report *report, FILE *out);
