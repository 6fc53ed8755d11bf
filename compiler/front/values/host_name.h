/*
 * These functions bring a host name from how it was typed to lower-case ASCII with no trailing dot.
 */
#pragma once

#include "compiler/base/diagnostics.h"

/* Returns NULL, or what is wrong. */
const struct problem *host_name_parse(struct arena *arena, const char *text, const char **name);

/* Who can get a name directly beneath this one, by the public suffix list built into libpsl. */
enum suffix_kind {
    SUFFIX_OWNED,  /* one owner: `example.com` */
    SUFFIX_SHARED, /* any customer of one company, such as a hosting service */
    SUFFIX_PUBLIC, /* anybody: `com`, `co.uk` */
};

enum suffix_kind host_name_suffix(const char *name);
