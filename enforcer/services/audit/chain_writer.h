/*
 * This module makes whole records of one run: it adds the time, the run's id, the sequence number,
 * the labels and the hash. The audit service calls it with the caller's rights.
 */
#pragma once

#include "enforcer/lib/base/options.h"
#include "enforcer/lib/formats/audit_chain.h"

struct chain_writer {
    char run[17];
    char *labels; /* the member with its leading comma, or "" */
    uint64_t sequence;
    char hash[CHAIN_DIGITS + 1];
    char *lines; /* whole ones; whoever has delivered them sets `size` to 0 */
    size_t size;
};

/* `labels` are KEY=VALUE. It fails on one that is malformed. */
struct chain_writer chain_writer_open(word_list labels);
/* Gives later records these labels instead, which are a JSON object. */
void chain_writer_label(struct chain_writer *writer, const char *object);

/* `members` are the record's own, as JSON without the braces. */
void chain_writer_add(struct chain_writer *writer, const char *members);
