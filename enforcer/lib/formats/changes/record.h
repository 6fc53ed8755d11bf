/*
 * This module defines the format of a changes directory, which docs/formats.md describes. The
 * clean-up calls it with the caller's rights over files, and `ambit changes` and `ambit apply` with
 * their user's.
 */
#pragma once

#include <jansson.h>

#include "enforcer/lib/formats/changes/state.h"

#define CHANGES_MANIFEST "manifest.jsonl"
#define CHANGES_CONTENT "content"

enum {
    CHANGES_VERSION_PLAIN = 1,
    CHANGES_VERSION_GIT = 2, /* it adds the records of repositories */
    CHANGES_ID_LENGTH = 16   /* hexadecimal digits */
};

struct change {
    const char *path; /* relative to the draft */
    struct state before;
    struct state after;
    uint64_t inode;        /* shared by the hard links of one draft; else 0 */
    bool stale;            /* the host changed it during the run */
    const char *protector; /* the `protect` or `hide` rule that the change breaks, or NULL */
    const char *fault;     /* why the change could not be kept, or NULL */
};

json_t *record_of_state(const struct state *state);
json_t *record_of_change(const struct change *change);

/* Returns false unless the record is whole and safe to act on. Its texts are put on the heap. */
bool record_to_change(json_t *record, struct change *change);

/* Undoes `json_text`, on the heap. NULL if `text` is NULL, or has an escape that is not valid. */
char *record_unescape(const char *text);

/* Whether a relative path has only names in it: no empty one, no `.` and no `..`. */
bool is_plain_path(const char *path);
bool is_hexadecimal(const char *text, size_t length);
