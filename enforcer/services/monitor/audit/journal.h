/* Numbers, chains and appends one run's records. A record that cannot be written ends the run. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "enforcer/lib/formats/audit_chain.h"

struct journal {
    int file; /* -1 once it is closed */
    char run[17];
    uint64_t sequence;
    char hash[CHAIN_DIGITS + 1];
    char *unwritten; /* whole lines */
    size_t size;
};

void journal_open(struct journal *journal, int file);
/* Releases `record`, and returns the length of its line. */
size_t journal_add(struct journal *journal, json_t *record);
void journal_flush(struct journal *journal);
void journal_close(struct journal *journal);
