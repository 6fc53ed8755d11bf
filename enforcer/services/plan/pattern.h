/*
 * This module matches a wildcard's pattern one name at a time. It never looks at a file. The
 * planner, the clean-up and `ambit` call it, with the caller's rights over files.
 */
#pragma once

#include "enforcer/lib/base/system.h"
#include "enforcer/services/plan/wildcard.h"

/* The part of a pattern that applies to the entries of one directory. */
struct pattern {
    const struct wildcard *wildcard;
    const char *name; /* `length` bytes */
    size_t length;
    const char *star; /* within `name`, or NULL */
    const char *rest; /* what applies beneath a directory of that name; NULL at the last name */
    bool any_depth;   /* this part also applies in every directory beneath */
    bool any_link;
};

typedef LIST(struct pattern) pattern_list;

/* `at` points into the wildcard's pattern, at the start of a name. */
struct pattern pattern_at(const struct wildcard *wildcard, const char *at);

/* `type` is a `d_type`. */
enum match_kind pattern_match(const struct pattern *pattern, const char *name, unsigned char type);

/* The name by which other programs open a match, on the heap. The pattern must have no `*`. */
char *pattern_opened_name(const struct pattern *pattern);

/*
 * Whether a directory that ignores letter case might give this file for that name. It is false for
 * a pattern with a `*`, since programs find such files in a listing.
 */
bool pattern_resembles(const struct pattern *pattern, const char *name);

/* These two read a relative path or pattern in place: a name ends at a slash, or with the text. */
const char *after_first_name(const char *path);
bool pattern_matches_first_name(const char *pattern, const char *path);
