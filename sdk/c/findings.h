/* This module keeps what the monitor tells one call: refusals, a limit and other lines. */
#pragma once

#include "sdk/c/ambit.h"
#include "sdk/c/join/message.h"

/* It owns all its texts, each of which may be NULL. */
struct findings {
    struct ambit_refusal *refusals;
    size_t refusal_count;
    char *limit;
    char *message;      /* lines, with a newline between them */
    size_t count;       /* of all that it has been told */
    bool is_incomplete; /* memory ran out */
};

/* Takes a JOIN_LINE, JOIN_REFUSAL or JOIN_LIMIT. */
void findings_add(struct findings *findings, const struct join_message *message);
void findings_free(const struct findings *findings);
