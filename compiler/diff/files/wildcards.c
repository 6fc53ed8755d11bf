/*
 * The index has a general match of each wildcard. That leaves paths which are special for two
 * reasons at once: a `**` that reaches into another rule's tree, and a name that fits two `*`.
 */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "compiler/base/buffer.h"
#include "compiler/diff/files/judge.h"
#include "enforcer/lib/base/system.h"

enum {
    NAME_ROOM = 2 * NAME_MAX + 16
};

/* The open wildcards, copied, since each look replaces them. */
static struct hit *copy_open(const struct probe *probe)
{
    const size_t size = probe->open_count * sizeof(struct hit);
    return memcpy(allocate(size + 1), probe->open, size);
}

static const char *last_name(const struct entry *entry)
{
    return entry->pattern.items[entry->pattern.count - 1];
}

static void judge_child(struct judge *judge, const char *name)
{
    struct probe *probe = judge->probe;
    probe->names[probe->depth++] = name;
    probe_look(probe);
    judge_path(judge);
    probe->depth--;
}

/* What fits both has the longer head and the longer tail, either apart or overlapping. */
static void judge_common_names(struct judge *judge, const char *a, const char *b)
{
    const char *a_tail = strchr(a, '*') + 1;
    const char *b_tail = strchr(b, '*') + 1;
    const char *head = a_tail - a > b_tail - b ? a : b;
    const char *tail = strlen(a_tail) > strlen(b_tail) ? a_tail : b_tail;
    const int length = (int)strcspn(head, "*");
    char name[NAME_ROOM];
    judge->probe->steps++;
    (void)snprintf(name, sizeof(name), "%.*s%s%s", length, head, judge->probe->index.other, tail);
    if (!name_fits(a, name) || !name_fits(b, name))
        return;
    judge_child(judge, name);
    for (int kept = length - 1; kept >= 0; kept--) {
        (void)snprintf(name, sizeof(name), "%.*s%s", kept, head, tail);
        if (name_fits(a, name) && name_fits(b, name) && strspn(name, ".") < strlen(name))
            judge_child(judge, name);
    }
}

static void judge_last_name(struct judge *judge, const char *pattern)
{
    struct probe *probe = judge->probe;
    if (strchr(pattern, '*') == NULL) {
        judge_child(judge, pattern);
        return;
    }
    judge_common_names(judge, pattern, pattern);
    probe_look(probe);
    const size_t count = probe->open_count;
    FREEING struct hit *const open = copy_open(probe);
    for (size_t i = 0; i < count; i++)
        if (strchr(last_name(open[i].entry), '*') != NULL && last_name(open[i].entry) != pattern)
            judge_common_names(judge, pattern, last_name(open[i].entry));
}

/* Adds the pattern's names from `first` on; the path may already end in those before. */
static void complete(struct judge *judge, const struct entry *entry, size_t first)
{
    struct probe *probe = judge->probe;
    const size_t depth = probe->depth;
    for (size_t i = first; i + 1 < entry->pattern.count; i++)
        probe->names[probe->depth++] = entry->pattern.items[i];
    judge_last_name(judge, last_name(entry));
    probe->depth = depth;
}

static void follow(struct judge *judge, const struct entry *entry)
{
    struct probe *probe = judge->probe;
    for (size_t first = 0; first < entry->pattern.count; first++)
        complete(judge, entry, first);
    if (!entry->deep)
        return;
    probe->names[probe->depth++] = probe->index.other;
    complete(judge, entry, 0);
    probe->depth--;
}

void judge_with_wildcards(struct judge *judge)
{
    struct probe *probe = judge->probe;
    probe_look(probe);
    judge_path(judge);
    const size_t count = probe->open_count;
    if (count == 0 || probe->impossible)
        return;
    FREEING struct hit *const open = copy_open(probe);
    for (size_t i = 0; i < count && probe->steps <= MOST_STEPS; i++) {
        const struct entry *entry = open[i].entry;
        const bool may_lapse = entry->rule.flags & RULE_BEST_EFFORT;
        if (entry->changed &&
            (entry->side == OLD || !is_denial_kind(entry->rule.kind) || may_lapse))
            follow(judge, entry);
    }
}
