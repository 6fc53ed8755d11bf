/*
 * A source is the text of one policy file, and a span is a place in it. Everything here lives as
 * long as the arena.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct source {
    const char *path; /* as the user would open it; for messages, never for the bundle */
    const char *name; /* relative to the top policy's directory, or `std/NAME` */
    const char *text; /* followed by a NUL */
    size_t size;
    size_t order; /* in which the files were loaded */
    bool built_in;
};

/* Lines and columns count from 1, and columns count characters. Line 0 is the whole file. */
struct span {
    const struct source *source;
    uint32_t offset;
    uint32_t length; /* in bytes */
    uint32_t line;
    uint32_t column;
};

static inline bool starts_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}
