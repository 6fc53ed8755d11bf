/*
 * A query is one pass over an audit log. It selects records, and prints, sums up or verifies them.
 */
#pragma once

#include "compiler/tools/log/log_verify.h"

enum query_kind {
    QUERY_SUMMARY,
    QUERY_RECORDS,
    QUERY_VERIFY
};

struct query {
    enum query_kind kind;
    bool json;
    bool all;
    /* Filters; false and NULL select all. */
    bool denied;
    const char *run;    /* the start of an id */
    const char *since;  /* the start of a time as records spell it */
    const char *events; /* names, each between two commas */
    const char *match;
    FILE *out;
    FILE *errors;

    /* The rest is the pass's own. */
    struct log_reader reader;
    struct verifier verifier;
    json_t *summaries;
    uint64_t selected;
    uint64_t unreadable;
};

/* Between these two, feed `query->reader`. The second returns the command's status. */
void query_begin(struct query *query);
int query_end(struct query *query);
