/*
 * This file compares the paths that only wildcards single out. The index has a general match of
 * each wildcard. That leaves paths which are special for two reasons at once: a `**` that reaches
 * into another rule's tree, and a name that fits two `*`.
 */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "compiler/base/text.h"
#include "compiler/review/diff/files/compare_paths.h"
#include "enforcer/lib/base/system.h"

enum {
    NAME_ROOM = 2 * NAME_MAX + 16
};

/* The open wildcards, copied, since `sample_find_rules` replaces them. */
static struct hit *copy_open(const struct path_sample *sample)
{
    const size_t size = sample->open_count * sizeof(struct hit);
    return memcpy(allocate(size + 1), sample->open, size);
}

static const char *last_name(const struct entry *entry)
{
    return entry->pattern.items[entry->pattern.count - 1];
}

static void compare_child(struct path_comparer *comparer, const char *name)
{
    struct path_sample *sample = comparer->sample;
    sample->names[sample->depth++] = name;
    sample_find_rules(sample);
    compare_path(comparer);
    sample->depth--;
}

/* What fits both has the longer head and the longer tail, either apart or overlapping. */
static void compare_common_names(struct path_comparer *comparer, const char *a, const char *b)
{
    const char *a_tail = strchr(a, '*') + 1;
    const char *b_tail = strchr(b, '*') + 1;
    const char *head = a_tail - a > b_tail - b ? a : b;
    const char *tail = strlen(a_tail) > strlen(b_tail) ? a_tail : b_tail;
    const int length = (int)strcspn(head, "*");
    char name[NAME_ROOM];
    comparer->sample->steps++;
    (void)snprintf(name, sizeof(name), "%.*s%s%s", length, head, comparer->sample->index.other,
                   tail);
    if (!name_fits(a, name) || !name_fits(b, name))
        return;
    compare_child(comparer, name);
    for (int kept = length - 1; kept >= 0; kept--) {
        (void)snprintf(name, sizeof(name), "%.*s%s", kept, head, tail);
        if (name_fits(a, name) && name_fits(b, name) && strspn(name, ".") < strlen(name))
            compare_child(comparer, name);
    }
}

static void compare_last_name(struct path_comparer *comparer, const char *pattern)
{
    struct path_sample *sample = comparer->sample;
    if (strchr(pattern, '*') == NULL) {
        compare_child(comparer, pattern);
        return;
    }
    compare_common_names(comparer, pattern, pattern);
    sample_find_rules(sample);
    const size_t count = sample->open_count;
    FREEING struct hit *const open = copy_open(sample);
    for (size_t i = 0; i < count; i++)
        if (strchr(last_name(open[i].entry), '*') != NULL && last_name(open[i].entry) != pattern)
            compare_common_names(comparer, pattern, last_name(open[i].entry));
}

/* Adds the pattern's names from `first` on; the path may already end in those before. */
static void complete(struct path_comparer *comparer, const struct entry *entry, size_t first)
{
    struct path_sample *sample = comparer->sample;
    const size_t depth = sample->depth;
    for (size_t i = first; i + 1 < entry->pattern.count; i++)
        sample->names[sample->depth++] = entry->pattern.items[i];
    compare_last_name(comparer, last_name(entry));
    sample->depth = depth;
}

static void follow(struct path_comparer *comparer, const struct entry *entry)
{
    struct path_sample *sample = comparer->sample;
    for (size_t first = 0; first < entry->pattern.count; first++)
        complete(comparer, entry, first);
    if (!entry->deep)
        return;
    sample->names[sample->depth++] = sample->index.other;
    complete(comparer, entry, 0);
    sample->depth--;
}

void compare_with_wildcards(struct path_comparer *comparer)
{
    struct path_sample *sample = comparer->sample;
    sample_find_rules(sample);
    compare_path(comparer);
    const size_t count = sample->open_count;
    if (count == 0 || sample->impossible)
        return;
    FREEING struct hit *const open = copy_open(sample);
    for (size_t i = 0; i < count && sample->steps <= MOST_STEPS; i++) {
        const struct entry *entry = open[i].entry;
        const bool may_lapse = entry->rule.flags & RULE_BEST_EFFORT;
        if (entry->changed &&
            (entry->side == OLD || !kind_is_denial(entry->rule.kind) || may_lapse))
            follow(comparer, entry);
    }
}
