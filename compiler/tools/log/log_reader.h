/*
 * This module cuts an audit log into records. The bytes may come in any pieces, and may be
 * anything.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* One line. All of it is borrowed. */
struct entry {
    uint64_t line;
    const char *text;
    size_t size;
    json_t *record;      /* has `time`, `run`, `seq` and `event`; or NULL, */
    const char *problem; /* and then this says why */
};

struct log_reader {
    void (*take)(void *context, const struct entry *entry);
    void *context;
    uint64_t lines;
    char *held; /* the start of a line whose end has not come */
    size_t size;
    bool too_long;
};

void log_reader_feed(struct log_reader *reader, const char *bytes, size_t size);
/* Reports a last line that has no end, and frees what is held. */
void log_reader_end(struct log_reader *reader);

/* A member of any value; "" or 0 if it is missing, or of another type. */
const char *text_in(const json_t *record, const char *key);
uint64_t number_in(const json_t *record, const char *key);
bool has_text(const json_t *record, const char *key, const char *text);
