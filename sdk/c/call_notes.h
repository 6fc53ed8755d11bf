/* This module keeps what the monitor tells one call: refusals, a limit and other lines. */
#pragma once

#include "sdk/c/ambit.h"
#include "sdk/c/join/message.h"

/* It owns all its texts, each of which may be NULL. */
struct call_notes {
    struct ambit_refusal *refusals;
    size_t refusal_count;
    char *limit;
    char *message;      /* lines, with a newline between them */
    size_t count;       /* of all that it has been told */
    bool is_incomplete; /* memory ran out */
};

/* Takes a JOIN_LINE, JOIN_REFUSAL or JOIN_LIMIT. */
void call_notes_add(struct call_notes *notes, const struct join_message *message);
void call_notes_free(const struct call_notes *notes);
