/*
 * This file walks a path from the root down, takes the grants on each prefix, and concludes what
 * they allow together. The services and the compiler call it; it makes no system call, and needs no
 * rights.
 */
#include "enforcer/lib/match/path.h"

#include <string.h>

static int rank(char character)
{
    return character == '/' ? 1 : (unsigned char)character + (character != '\0');
}

static int compare_paths(const char *path, const char *other)
{
    size_t i = 0;
    while (path[i] != '\0' && path[i] == other[i])
        i++;
    return rank(path[i]) - rank(other[i]);
}

int grant_compare(const void *left, const void *right)
{
    const struct grant *a = left;
    const struct grant *b = right;
    const int order = compare_paths(a->path, b->path);
    if (order != 0)
        return order;
    if (a->entry.kind != b->entry.kind)
        return kind_compare(a->entry.kind, b->entry.kind);
    return (a->entry.origin > b->entry.origin) - (a->entry.origin < b->entry.origin);
}

/* The grants from `low` up to `high`, whose paths all start with `shared` bytes of the one sought.
 */
struct range {
    size_t low;
    size_t high;
    size_t shared;
};

/* 0 if the grant lies in the first `length` bytes of `path`; else on which side of those it sorts.
 */
static int side_of(const struct grant *grant, const char *path, size_t shared, size_t length)
{
    size_t i = shared;
    while (i < length && grant->path[i] == path[i])
        i++;
    if (i < length)
        return rank(grant->path[i]) - rank(path[i]);
    const bool is_root = length == 1 && path[0] == '/';
    return !is_root && rank(grant->path[length]) > rank('/');
}

/* The first grant of the range whose side is at least `side`. */
static size_t first_from(const struct grants *grants, struct range range, const char *path,
                         size_t length, int side)
{
    while (range.low < range.high) {
        const size_t middle = range.low + (range.high - range.low) / 2;
        if (side_of(&grants->items[middle], path, range.shared, length) < side)
            range.low = middle + 1;
        else
            range.high = middle;
    }
    return range.low;
}

/*
 * Keeps the grants that lie in a longer prefix. Those of an image share many directories, for which
 * a look at the two ends is enough.
 */
static void narrow(const struct grants *grants, struct range *range, const char *path,
                   size_t length)
{
    if (side_of(&grants->items[range->low], path, range->shared, length) < 0)
        range->low = first_from(grants, *range, path, length, 0);
    if (side_of(&grants->items[range->high - 1], path, range->shared, length) > 0)
        range->high = first_from(grants, *range, path, length, 1);
    range->shared = length;
}

/*
 * `run` and `load` show the host's files where nothing else does: outside every tree, and beneath
 * (but not on) a scratch or empty directory.
 */
static void grant_code(struct path_verdict *verdict, const struct grant *grant)
{
    const struct grant *tree = verdict->tree;
    if (tree == NULL || tree->entry.kind == MOUNT_EMPTY ||
        (kind_is_scratch(tree->entry.kind) && strcmp(tree->path, grant->path) != 0))
        verdict->tree = grant;
    *(grant->entry.kind == PATH_RUN ? &verdict->run : &verdict->load) = grant;
    if (grant->entry.kind == PATH_RUN && !(grant->entry.flags & RULE_ASK))
        verdict->plain_run = grant;
}

/* Grants arrive from the root down, and on one path `write` after `read`: the last tree wins. */
static void take(struct path_verdict *verdict, const struct grant *grant)
{
    const uint32_t kind = grant->entry.kind;
    const enum path_role role = kind_info(kind)->role;
    if (kind == KIND_FRESH_START)
        *verdict = (struct path_verdict){0};
    else if (role == ROLE_TREE || role == ROLE_NODE || role == ROLE_OWN)
        verdict->tree = grant;
    else if (role == ROLE_CODE)
        grant_code(verdict, grant);
    else if (kind == PATH_DENY_RUN)
        verdict->deny_run = grant;
    else if (kind == PATH_PROTECT)
        verdict->protect = grant;
    else if (role != ROLE_NONE)
        verdict->hide = grant; /* `hide`, and any kind that this function does not know */
}

static void conclude(struct path_verdict *verdict, bool run_any)
{
    if (verdict->tree == NULL || verdict->hide != NULL)
        return;
    const uint32_t kind = verdict->tree->entry.kind;
    const bool holds_code = (kind_is_tree(kind) || kind_is_code(kind)) && verdict->deny_run == NULL;
    verdict->readable = kind_info(kind)->backing != BACKING_NONE;
    verdict->writable = kind_info(kind)->writable && verdict->protect == NULL;
    verdict->runnable = holds_code && (run_any || verdict->run != NULL);
    verdict->mappable = verdict->runnable || (holds_code && verdict->load != NULL);
}

struct path_verdict match_path(const struct grants *grants, const char *path)
{
    struct path_verdict verdict = {0};
    const size_t total = strlen(path);
    struct range range = {.high = grants->count};
    for (size_t length = 1; length <= total && range.low < range.high; length++) {
        const bool is_root = length == 1 && path[0] == '/';
        if (!is_root && length < total && path[length] != '/')
            continue;
        narrow(grants, &range, path, length);
        for (size_t i = range.low; i < range.high && grants->items[i].path[length] == '\0'; i++)
            take(&verdict, &grants->items[i]);
    }
    conclude(&verdict, grants->run_any != NULL);
    return verdict;
}

/* Beside a plain `run any`, the compiler has taken `ask` off every rule. */
origin_id path_run_question(const struct policy *policy, const struct path_verdict *verdict)
{
    const struct setting *any = policy_setting(policy, SETTING_RUN_ANY_ASKS);
    if (verdict->plain_run != NULL)
        return ORIGIN_BASELINE;
    if (verdict->run != NULL)
        return verdict->run->entry.origin;
    return any != NULL ? any->origin : ORIGIN_BASELINE;
}
