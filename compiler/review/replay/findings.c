/* This file merges like findings, within a bounded amount of memory. */
#include "compiler/review/replay/findings.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_FINDINGS = 10000, /* of each kind */
    LONGEST_ACTION = 400
};

/* A long action is cut between two characters. */
static size_t kept_length(const char *action)
{
    size_t length = strnlen(action, LONGEST_ACTION);
    while (length > 0 && ((uint8_t)action[length] & 0xc0) == 0x80)
        length--;
    return length;
}

static const char *copy_of(struct arena *arena, const char *text)
{
    return text == NULL ? NULL : arena_copy(arena, text, strlen(text));
}

void findings_add(struct findings *findings, enum finding_kind kind, struct finding finding)
{
    __typeof__(*findings->kinds) *group = &findings->kinds[kind];
    char key[LONGEST_ACTION + sizeof("4294967295 ")];
    const int length = (int)kept_length(finding.action);
    (void)snprintf(key, sizeof(key), "%u %.*s", finding.origin, length, finding.action);
    if (group->index == NULL)
        group->index = json_object();
    const json_t *place = json_object_get(group->index, key);
    if (place != NULL) {
        ((struct finding *)group->list.items)[json_integer_value(place)].count += finding.count;
    } else if (group->list.count == MOST_FINDINGS) {
        group->omitted += finding.count;
    } else {
        json_object_set_new_nocheck(group->index, key, json_integer((json_int_t)group->list.count));
        finding.action = arena_format(findings->arena, "%.*s%s", length, finding.action,
                                      finding.action[length] == '\0' ? "" : "...");
        const bool fits = finding.remedy != NULL && strlen(finding.remedy) <= LONGEST_ACTION;
        finding.remedy = fits ? copy_of(findings->arena, finding.remedy) : NULL;
        finding.run = copy_of(findings->arena, finding.run);
        *APPEND(findings->arena, group->list) = finding;
    }
}

static int most_frequent_first(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (a->origin != b->origin)
        return a->origin < b->origin ? -1 : 1;
    return strcmp(a->action, b->action);
}

void findings_close(struct findings *findings)
{
    for (size_t kind = 0; kind < FINDING_KINDS; kind++) {
        __typeof__(*findings->kinds) *group = &findings->kinds[kind];
        json_decref(group->index);
        if (group->list.count > 0)
            qsort((void *)group->list.items, group->list.count, sizeof(struct finding),
                  most_frequent_first);
    }
}
