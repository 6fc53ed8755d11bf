/*
 * This file keeps the indexes of a run, and answers a scan's questions from them. The planner, the
 * clean-up and `ambit` call it, with the caller's rights over files.
 */
#include "enforcer/services/plan/directory_index.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/services/plan/index_walk.h"
#include "enforcer/services/plan/pool.h"

/* The bit of the pattern's name, or 0 if the index says nothing about the pattern. */
static uint32_t bit_of(const word_list *names, const struct pattern *pattern)
{
    for (size_t i = 0; pattern->any_depth && i < names->count && i < MOST_INDEXED_NAMES; i++)
        if (strncmp(names->items[i], pattern->name, pattern->length) == 0 &&
            names->items[i][pattern->length] == '\0')
            return UINT32_C(1) << i;
    return 0;
}

static struct directory_index *index_at(const struct directory_indexes *indexes, const char *path)
{
    FOR_EACH(index, *indexes)
        if (strcmp(index->top.name, path) == 0)
            return index;
    return NULL;
}

/* The list is in the pool. It is empty if there are more names than an index has bits for. */
static word_list names_at(const char *root, const struct wildcard *wildcards, size_t count)
{
    word_list names = {pool_alloc(MOST_INDEXED_NAMES * sizeof(char *)), 0};
    for (const struct wildcard *wildcard = wildcards; wildcard < wildcards + count; wildcard++) {
        const struct pattern pattern = pattern_at(wildcard, wildcard->pattern);
        if (!pattern.any_depth || strcmp(wildcard->root, root) != 0 ||
            bit_of(&names, &pattern) != 0)
            continue;
        if (names.count == MOST_INDEXED_NAMES)
            return (word_list){0};
        names.items[names.count++] = pool_join("", pattern.name, pattern.length) + 1;
    }
    return names;
}

void indexes_add(struct directory_indexes *indexes, const struct wildcard *wildcards, size_t count)
{
    struct directory_index *items = pool_alloc((indexes->count + count) * sizeof(*items));
    for (size_t i = 0; i < indexes->count; i++)
        items[i] = indexes->items[i];
    indexes->items = items;
    for (const struct wildcard *wildcard = wildcards; wildcard < wildcards + count; wildcard++) {
        if (!pattern_at(wildcard, wildcard->pattern).any_depth ||
            index_at(indexes, wildcard->root) != NULL)
            continue;
        struct directory_index *index = &items[indexes->count++];
        *index = (struct directory_index){.names = names_at(wildcard->root, wildcards, count),
                                          .top = {.name = wildcard->root, .holds = ANY_NAME}};
        if (index->names.count > 0)
            index_walk_fill(index);
    }
}

void indexes_mark_stale(struct directory_indexes *indexes)
{
    FOR_EACH(index, *indexes)
        index->is_stale = true;
}

struct index_place indexes_find(struct directory_indexes *indexes, const char *path,
                                const pattern_list *patterns)
{
    struct directory_index *index = indexes == NULL ? NULL : index_at(indexes, path);
    bool is_of_use = false;
    FOR_EACH(pattern, *patterns)
        is_of_use |= index != NULL && bit_of(&index->names, pattern) != 0;
    if (!is_of_use)
        return (struct index_place){0};
    if (index->is_stale)
        index_walk_compare(index);
    index->is_stale = false;
    return (struct index_place){index, &index->top};
}

struct index_place index_descend(struct index_place parent, const char *name)
{
    const struct indexed_directory *child =
        parent.directory == NULL || parent.directory->children.count == 0
            ? NULL
            : bsearch(&(struct indexed_directory){.name = name}, parent.directory->children.items,
                      parent.directory->children.count, sizeof(*child), index_compare_names);
    return (struct index_place){child == NULL ? NULL : parent.index, child};
}

bool index_rules_out(struct index_place place, const pattern_list *patterns)
{
    if (place.directory == NULL)
        return false;
    FOR_EACH(pattern, *patterns)
        if ((bit_of(&place.index->names, pattern) & ~place.directory->holds) == 0)
            return false;
    return true;
}

bool index_still_holds(struct index_place place, int directory)
{
    struct stat status;
    return place.directory != NULL && fstat(directory, &status) == 0 &&
           index_is_unchanged(place.directory, &status);
}
