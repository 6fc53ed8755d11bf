/*
 * These functions read git's files of refs, which a workload may have written. They make no system
 * call. A ref's value is an object's name in lower case, or "ref: " and the name of another ref.
 */
#pragma once

#include "compiler/tools/changes/git/text_map.h"

/* The value of a ref whose file holds neither. */
#define REF_DAMAGED "?"

enum {
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64
};

bool is_object_name(const char *text);

/* Whether git accepts this as the name of a ref beneath `refs/`. */
bool is_ref_name(const char *name);

/* The ref that a symbolic value names; or NULL, also for NULL. */
const char *ref_target(const char *value);

/* The value in the text of a loose ref or of HEAD. */
const char *ref_parse_loose(struct arena *arena, const char *text);

/* Adds the refs in the text of `packed-refs`. Returns false if it is damaged. */
bool ref_parse_packed(struct arena *arena, const char *text, text_map *refs);

/*
 * The objects that a reflog's lines lead to, oldest first, as the names of a map that is unsorted.
 */
text_map ref_parse_log(struct arena *arena, const char *text);
