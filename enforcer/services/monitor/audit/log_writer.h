/*
 * This module numbers, chains and appends one run's records. A record that cannot be written ends
 * the run. The monitor calls it, without privilege.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "enforcer/lib/formats/audit_chain.h"

struct log_writer {
    int file; /* -1 once it is closed */
    char run[17];
    uint64_t sequence;
    char hash[CHAIN_DIGITS + 1];
    char *unwritten; /* whole lines */
    size_t size;
};

void log_writer_open(struct log_writer *writer, int file);
/* Releases `record`, and returns the length of its line. */
size_t log_writer_add(struct log_writer *writer, json_t *record);
void log_writer_flush(struct log_writer *writer);
void log_writer_close(struct log_writer *writer);
