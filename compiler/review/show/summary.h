/* A summary is the effective policy in topics, riskiest first. It is made from a bundle alone. */
#pragma once

#include <stdio.h>

#include "compiler/base/arena.h"
#include "enforcer/lib/bundle/rules.h"

enum topic_id {
    /* What the workload may do. */
    TOPIC_ISOLATION,
    TOPIC_OWN_CODE,
    TOPIC_SOCKETS,
    TOPIC_DEVICES,
    TOPIC_SYSCALLS,
    TOPIC_WRITES,
    TOPIC_CHECKOUTS,
    TOPIC_CONNECTS,
    TOPIC_REQUESTS,
    TOPIC_SECRETS,
    TOPIC_LISTENS,
    TOPIC_SENDS,
    TOPIC_PASSES,
    TOPIC_RUNS,
    TOPIC_ASKS,
    TOPIC_LOADS,
    TOPIC_DRAFTS,
    TOPIC_KEEPS,
    TOPIC_READS,
    TOPIC_SCRATCH,
    /* What narrows that. */
    TOPIC_HIDES,
    TOPIC_PROTECTS,
    TOPIC_DENIES,
    TOPIC_LIMITS,
    TOPIC_GUARDS,
    TOPIC_REQUIRES,
    /* The setting. */
    TOPIC_IMAGE,
    TOPIC_WORKDIR,
    TOPIC_STAND_INS,
    TOPIC_PARAMS,
    TOPIC_SEARCH,
    TOPIC_SETS,
    TOPIC_BASELINE,
    TOPIC_DEFAULT_CALLS,
    TOPIC_BOUNDARY,
    TOPIC_EXPIRY,
    TOPIC_CONDITIONS,
    TOPIC_COMPILER,
    TOPICS
};

struct summary_item {
    const char *text; /* may hold any of the user's bytes */
    origin_id origin;
    bool optional;
};

struct topic {
    const char *id; /* stable: tools select on it */
    const char *title;
    const char *remark;               /* what a reviewer must know about the items, or NULL */
    const char *absent;               /* said if there is no item; NULL leaves the topic out then */
    TABLE(struct summary_item) items; /* the policy's own rules, then the library's */
};

struct summary {
    struct arena *arena;
    const struct policy *policy;
    const uint8_t *checksum; /* for the JSON form; NULL unless it is of a stored bundle */
    struct topic topics[TOPICS];
    int64_t most_sent; /* bytes in a run, or -1 if budgets do not bound that */
};

const struct summary *summary_make(struct arena *arena, const struct bundle *bundle);

void summary_print_text(const struct summary *summary, FILE *out);
void summary_print_markdown(const struct summary *summary, FILE *out);
void summary_print_json(const struct summary *summary, FILE *out);
