/*
 * This module adds records up into a summary of each run. docs/formats.md describes a summary's
 * members. A summary is handed on once its run is over, so a log of any length fits in memory.
 */
#pragma once

#include "compiler/base/log/log_reader.h"
#include "enforcer/lib/base/system.h"

enum summary_table {
    TABLE_COMMANDS,
    TABLE_HOSTS,
    TABLE_REQUESTS,
    TABLE_READ,
    TABLE_WRITTEN,
    TABLE_REFUSED,
    TABLE_FAILED,
    TABLE_LIMITS_HIT,
    TABLE_ANSWERS,
    TABLE_RESPONSES,
    TABLE_JOINED,
    SUMMARY_TABLES
};

struct summary {
    char run[RUN_DIGITS + 1];
    char first[64];
    char last[64];
    /* The lines of these records, or NULL. */
    char *start;
    char *exit;
    char *refusal;
    uint64_t lost;
    json_t *tables[SUMMARY_TABLES]; /* from a description to its counts; NULL while it is empty */
    size_t size;                    /* about how many bytes the tables take */
    struct summary *next;           /* in the order in which the runs first appeared */
};

struct log_tally {
    void (*take)(void *context, const struct summary *summary);
    void *context;

    /* The rest is the tally's own. */
    json_t *running; /* the addresses of the summaries whose runs are not over, by id */
    struct summary *oldest;
    struct summary *newest;
    size_t waiting; /* summaries that are complete, behind one that is not */
    size_t size;
    struct arena scratch;
};

void tally_record(struct log_tally *tally, const struct entry *entry);
/* Hands on the summaries that are left, and frees all. */
void tally_finish(struct log_tally *tally);

uint64_t count_in(const json_t *counts, const char *key);
