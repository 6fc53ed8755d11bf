/* This file keeps a map as a sorted array. */
#include "compiler/tools/changes/git/text_map.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/order.h"

void text_map_add(struct arena *arena, text_map *map, const char *name, const char *value)
{
    const size_t order = map->count;
    *APPEND(arena, *map) = (struct text_pair){name, value, order};
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct text_pair *)left)->name, ((const struct text_pair *)right)->name);
}

static int compare_pairs(const void *left, const void *right)
{
    const struct text_pair *a = left;
    const struct text_pair *b = right;
    return FIRST_ORDER(compare_names(a, b), ORDER(a->order, b->order));
}

void text_map_sort(text_map *map)
{
    if (map->count > 0)
        qsort(map->items, map->count, sizeof(*map->items), compare_pairs);
    size_t kept = 0;
    for (size_t i = 0; i < map->count; i++) {
        const struct text_pair *pair = &map->items[i];
        if (pair->value != NULL && (i + 1 == map->count || compare_names(pair, pair + 1) != 0))
            map->items[kept++] = *pair;
    }
    map->count = kept;
}

const char *text_map_get(const text_map *map, const char *name)
{
    if (map->count == 0)
        return NULL;
    const struct text_pair *pair = bsearch(&(struct text_pair){.name = name}, map->items,
                                           map->count, sizeof(*pair), compare_names);
    return pair == NULL ? NULL : pair->value;
}

text_map text_map_compare(struct arena *arena, const text_map *old, const text_map *new)
{
    text_map differences = {0};
    FOR_EACH(pair, *old)
        if (text_map_get(new, pair->name) == NULL)
            text_map_add(arena, &differences, pair->name, NULL);
    FOR_EACH(pair, *new)
        if (!same_text(text_map_get(old, pair->name), pair->value))
            text_map_add(arena, &differences, pair->name, pair->value);
    return differences;
}

bool same_text(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

char *take_field(char **cursor, const char *end, char separator)
{
    char *field = *cursor;
    if (field == NULL || field >= end)
        return NULL;
    char *stop = memchr(field, separator, (size_t)(end - field));
    *cursor = stop == NULL ? NULL : stop + 1;
    if (stop != NULL)
        *stop = '\0';
    return field;
}
