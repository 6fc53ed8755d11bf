/*
 * A buffer is a string that grows in the arena. The other functions here compare and convert
 * strings, and add them to a policy's texts.
 */
#pragma once

#include "compiler/base/arena.h"
#include "enforcer/lib/bundle/rules.h"

typedef TABLE(char *) text_list;

/* Start with `{.arena = arena}`. */
struct buffer {
    struct arena *arena;
    TABLE(char) bytes;
};

void buffer_add_bytes(struct buffer *buffer, const char *bytes, size_t count);
void buffer_add(struct buffer *buffer, const char *text);
/* A copy of what the buffer holds now. */
char *buffer_text(const struct buffer *buffer);

bool has_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
/* For `qsort` and `bsearch` on an array of strings. */
int compare_texts_at(const void *left, const void *right);

/* Copies with all ASCII letters in one case. */
char *lower_case(struct arena *arena, const char *text);
char *upper_case(struct arena *arena, const char *text);
/* A copy that is safe to put on a terminal. */
const char *shown(struct arena *arena, const char *text);

/* The same as a Markdown code span, in which no text becomes a link, a mention or HTML. */
const char *markdown_code(struct arena *arena, const char *text);

/* Copies the texts of a policy that was read from a bundle, so that more can be added. */
void texts_reopen(struct arena *arena, struct policy *policy);
/* Adds a string to the policy's texts. Pointers from `policy_text` stay valid. */
text_id texts_add(struct arena *arena, struct policy *policy, const char *text);
