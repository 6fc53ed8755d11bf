/* A map from names to texts holds refs, the entries of an index or a tree, or a list of files. */
#pragma once

#include "compiler/base/arena.h"
#include "enforcer/lib/base/system.h"

struct text_pair {
    const char *name;
    const char *value;
    size_t order; /* in which it was added */
};

/* It keeps the texts that it is given, and makes no copies. */
typedef LIST(struct text_pair) text_map;

void text_map_add(struct arena *arena, text_map *map, const char *name, const char *value);

/* Sorts by name. Of several values for one name the last counts, and NULL removes the name. */
void text_map_sort(text_map *map);

/* The value in a sorted map, or NULL. */
const char *text_map_get(const text_map *map, const char *name);

/* The names whose values differ between two sorted maps, each with its value in `new`, or NULL. */
text_map text_map_compare(struct arena *arena, const text_map *old, const text_map *new);

/* Either may be NULL. */
bool same_text(const char *a, const char *b);

/* Ends the text at `*cursor` where `separator` comes, and moves on. Returns NULL at `end`. */
char *take_field(char **cursor, const char *end, char separator);
