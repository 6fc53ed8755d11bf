/*
 * This module reads the lines of an HTTP head that a reader has accepted, so that each ends in CR
 * LF. The gate calls it on hostile bytes, without privilege.
 */
#pragma once

#include "enforcer/services/gate/wire/request.h"

struct header {
    struct span line; /* with its CR LF */
    struct span name;
    struct span value; /* without the white space around it */
};

/* Takes the next line off `rest`. The result has its CR LF. */
struct span head_take_line(struct span *rest);
/* The same for a header. Returns false at the empty line that ends the head. */
bool head_take_header(struct span *rest, struct header *header);

/* In any letter case, and with `_` for `-`, as CGI and its heirs read a header's name. */
bool header_is(const struct header *header, const char *name);
/* Whether a value that is a list has this item, compared as names are. */
bool header_lists(const struct header *header, const char *item);

struct span span_of(const char *text);
struct span span_trim(struct span span);
struct span span_after(struct span span, size_t size);
/* Takes what comes before `separator`, or else everything, and drops the separator. */
struct span span_take_until(struct span *rest, char separator);
