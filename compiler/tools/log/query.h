/*
 * A query is one pass over audit logs. It selects records, and prints, sums up or verifies them.
 */
#pragma once

#include "compiler/base/log/log_filter.h"
#include "compiler/tools/log/log_verify.h"
#include "compiler/tools/log/tally.h"

enum query_kind {
    QUERY_SUMMARY,
    QUERY_RECORDS,
    QUERY_VERIFY
};

struct query {
    enum query_kind kind;
    bool json;
    bool ocsf;
    bool all;
    /* Filters; false and NULL select all. */
    bool denied;
    struct log_filter filter;
    const char *run;    /* the start of an id */
    const char *events; /* names, each between two commas */
    const char *match;
    FILE *out;
    FILE *errors;

    /* The rest is the pass's own. */
    struct log_reader reader;
    struct verifier verifier;
    struct log_tally tally;
    json_t *ocsf_runs;
    struct arena scratch;
    uint64_t selected;
    uint64_t unreadable;
};

/* Between these two, feed `query->reader`. The second returns the command's status. */
void query_begin(struct query *query);
int query_end(struct query *query);
