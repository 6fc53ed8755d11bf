/* These types describe how the sections of a bundle are stored, for its reader and its writer. */
#pragma once

#include "enforcer/lib/bundle/bundle.h"

enum field_type {
    FIELD_ANY,
    FIELD_ORIGIN,
    FIELD_TEXT,
    FIELD_AT_MOST, /* a number up to `known` */
    FIELD_KIND,    /* the position of a bit that is set in `known` */
    FIELD_FLAGS,   /* no bit outside `known` */
};

/* How one section is stored. Its id is its index in a table of these. */
struct section_format {
    size_t table;       /* the offset of its table in `struct bundle` */
    size_t record_size; /* 0 if the table leaves this section to another */
    struct field_format {
        enum field_type type;
        uint32_t known;
    } fields[12]; /* one for each 32 bits from the start of a record */
};

extern const struct section_format core_sections[SECTION_IDS];

/* Reads the sections that `formats` describes, from bytes whose header has been checked. */
const char *sections_read(const uint8_t *bytes, size_t size, const struct section_format *formats,
                          struct bundle *bundle);
