/* A quantity is a number with a unit. It is read as people type it, and written in only one way. */
#pragma once

#include "compiler/base/diagnostics.h"

enum quantity_kind {
    QUANTITY_BYTES,
    QUANTITY_BYTE_RATE, /* bytes a second */
    QUANTITY_DURATION,  /* milliseconds */
    QUANTITY_CORES,     /* thousandths */
    QUANTITY_COUNT,
};

/* These return NULL, or what is wrong. A value is never zero. */
const struct problem *quantity_parse(struct arena *arena, enum quantity_kind kind, const char *text,
                                     uint64_t *value);
/* `N/min` and the like. The period is in seconds. */
const struct problem *rate_parse(struct arena *arena, const char *text, uint32_t *count,
                                 uint32_t *period);

const char *quantity_format(struct arena *arena, enum quantity_kind kind, uint64_t value);
const char *rate_format(struct arena *arena, uint32_t count, uint32_t period);

struct limit_format {
    const char *name;
    enum quantity_kind quantity;
    uint64_t least;
    uint64_t most;
};

extern const struct limit_format limit_formats[LIMIT_KINDS];

/* A limit's value, with its `kill-largest` or `grace`. */
const char *limit_spelling(struct arena *arena, const struct limit *limit);
