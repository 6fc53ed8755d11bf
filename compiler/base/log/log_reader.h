/*
 * This module cuts audit logs into records. The bytes may come in any pieces, and may be anything.
 */
#pragma once

#include <jansson.h>

#include "compiler/base/arena.h"
#include "compiler/base/log/log_value.h"
#include "enforcer/lib/bundle/policy.h"

enum {
    RUN_DIGITS = 16
};

/* One line. All of it is borrowed. */
struct entry {
    const char *file; /* NULL if there is only one */
    uint64_t line;
    const char *text;
    size_t size;
    const struct value *record; /* has `time`, `run`, `seq` and `event`; or NULL, */
    const char *problem;        /* and then this says why */
};

struct log_reader {
    void (*take)(void *context, const struct entry *entry);
    void *context;
    const char *file;
    bool skips_repeats; /* of records that an earlier file had, as a rotation can leave them */

    /* The rest is the reader's own. */
    uint64_t files;
    uint64_t lines;
    char *held; /* the start of a line whose end has not come */
    size_t size;
    bool too_long;
    struct value_parser parser;
    json_t *seen; /* for each run, the index of its latest span */
    TABLE(struct record_span) spans;
    struct arena arena;
};

void log_reader_feed(struct log_reader *reader, const char *bytes, size_t size);
/* Reports a problem of the present line. */
void log_reader_complain(const struct log_reader *reader, const char *problem);
/* Reports a last line that has no end. What is fed next is another file. */
void log_reader_end_file(struct log_reader *reader);
/* The same, and frees all. */
void log_reader_end(struct log_reader *reader);

/* `line N`, with the file before it if there are several. It is printable. */
const char *entry_place(struct arena *arena, const struct entry *entry);
