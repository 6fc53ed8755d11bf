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

/* Compares `path` with the first `length` bytes of `other`. */
static int compare_paths(const char *path, const char *other, size_t length)
{
    size_t i = 0;
    while (i < length && path[i] == other[i])
        i++;
    return rank(path[i]) - (i < length ? rank(other[i]) : 0);
}

int grant_compare(const void *left, const void *right)
{
    const struct grant *a = left;
    const struct grant *b = right;
    const int order = compare_paths(a->path, b->path, strlen(b->path));
    if (order != 0)
        return order;
    if (a->entry.kind != b->entry.kind)
        return kind_compare(a->entry.kind, b->entry.kind);
    return (a->entry.origin > b->entry.origin) - (a->entry.origin < b->entry.origin);
}

static size_t first_at(const struct grants *grants, const char *path, size_t length)
{
    size_t low = 0;
    for (size_t high = grants->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_paths(grants->items[middle].path, path, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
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
    for (size_t length = 1; length <= total; length++) {
        const bool is_root = length == 1 && path[0] == '/';
        if (!is_root && length < total && path[length] != '/')
            continue;
        for (size_t i = first_at(grants, path, length);
             i < grants->count && compare_paths(grants->items[i].path, path, length) == 0; i++)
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
