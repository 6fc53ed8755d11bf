/*
 * This file expands a rule's path, with its wildcards and links, into candidates for grants. The
 * planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/expand.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/path_kinds.h"
#include "enforcer/services/plan/pattern.h"
#include "enforcer/services/plan/pool.h"

bool is_command_name(const char *path)
{
    return strchr("/~$", path[0]) == NULL;
}

static void add_gap(struct expansion *into, struct wildcard gap)
{
    if (gap.entry.kind == PATH_PROTECT)
        *PUSH(into->protect_gaps) = gap;
}

void expand_resolved(struct expansion *into, const struct mount_entry *entry,
                     struct resolved_path resolved)
{
    *PUSH(into->candidates) = (struct candidate){*entry, resolved};
    const char *name = strrchr(resolved.path, '/') + 1;
    if (resolved.error != 0)
        add_gap(into, (struct wildcard){*entry, parent_of(resolved.path), name, strlen(name)});
}

/* Under `image` or `at`, a link can lead to one file on the host and to another inside. */
void expand_walked(struct expansion *into, const struct mount_entry *entry,
                   const struct resolved_path *start, const char *path)
{
    const struct resolved_path on_host = walk(start, path);
    expand_resolved(into, entry, on_host);
    if (on_host.links == NULL || into->roots->moves.count == 0 || !kind_is_denial(entry->kind))
        return;
    const struct resolved_path inside = roots_follow_inside(into->roots, start, path);
    if (strcmp(inside.path, on_host.path) != 0)
        expand_resolved(into, entry, inside);
}

/* A denial keeps these links as they are, and says nothing of where they lead. */
static void add_links(struct expansion *into, const struct mount_entry *entry,
                      const struct followed_link *links)
{
    if (links != NULL && kind_is_denial(entry->kind))
        *PUSH(into->candidates) = (struct candidate){*entry, {.links = links}};
}

/*
 * A file or a link can stand for a directory, as a `.git` file does, and so lead the host's tools
 * to what the rule meant to cover. `protect` therefore covers it, and any rule looks behind a link.
 */
static void add_substitute(struct expansion *into, const struct mount_entry *entry,
                           struct resolved_path resolved, const char *rest)
{
    if (S_ISDIR(resolved.mode))
        expand_from(into, entry, resolved, rest);
    else if (entry->kind == PATH_PROTECT && (resolved.error == 0 || resolved.dangling))
        expand_resolved(into, entry, resolved);
    else
        add_links(into, entry, resolved.links);
}

/* As in `expand_walked`, where the link stands for one of a pattern's directories. */
static void expand_behind_link(struct expansion *into, const struct mount_entry *entry,
                               const struct resolved_path *start, const char *path,
                               const struct resolved_path *on_host, const char *rest)
{
    if (on_host->links == NULL || into->roots->moves.count == 0 || !kind_is_denial(entry->kind))
        return;
    const struct resolved_path inside = roots_follow_inside(into->roots, start, path);
    if (S_ISDIR(inside.mode) && strcmp(inside.path, on_host->path) != 0)
        expand_from(into, entry, inside, rest);
}

static void on_match(void *context, const struct wildcard_match *match)
{
    const struct mount_entry *entry = &match->wildcard->entry;
    if (match->kind == MATCH_GIT_INDEX)
        return; /* it stays writable, and is checked after the run */
    if (walk_is_in_image(match->path) && !walk_is_in_image(match->wildcard->root))
        return; /* a search of the host has come upon the store */
    if (match->kind == MATCH_LINK) {
        const struct followed_link link = {.path = pool_text(match->path), .target = ""};
        add_links(context, entry, pool_copy(&link, sizeof(link)));
    } else if (match->rest == NULL) {
        expand_walked(context, entry, NULL, match->path);
    } else {
        /* Behind a link the rest is a pattern of its own, in which `@` must keep its meaning. */
        const bool any_link = pattern_at(match->wildcard, match->rest).any_link;
        const char *rest = any_link ? "**/@" : match->rest;
        const struct resolved_path on_host = walk(NULL, match->path);
        add_substitute(context, entry, on_host, rest);
        expand_behind_link(context, entry, NULL, match->path, &on_host, rest);
    }
}

/* A denial may pass over a directory only if the workload can never get into it either. */
static void on_unreadable(void *context, const struct wildcard *wildcard, const char *path)
{
    const struct expansion *expansion = context;
    const struct mount_entry *entry = &wildcard->entry;
    const int error = errno;
    if (error == EACCES && is_shut(path))
        return;
    if (kind_is_denial(entry->kind) || !(entry->flags & RULE_OPTIONAL))
        fail_rule(&expansion->roots->launch->bundle.policy, entry->origin, "cannot search %s: %s%s",
                  path, strerror(error),
                  error == EACCES ? "; let the launcher list it, or narrow the pattern" : "");
}

static void search(struct expansion *into, const struct wildcard *wildcards, size_t count)
{
    const struct wildcard_search search = {
        .found = on_match, .unreadable = on_unreadable, .context = into, .indexes = &into->indexes};
    wildcard_find(wildcards, count, &search);
}

/* Each match lies behind the links that led to the directory, as well as behind its own. */
static void search_behind(struct expansion *into, const struct wildcard *wildcard,
                          const struct followed_link *links)
{
    const size_t before = into->candidates.count;
    search(into, wildcard, 1);
    for (size_t i = before; i < into->candidates.count; i++) {
        struct resolved_path *resolved = &into->candidates.items[i].resolved;
        for (const struct followed_link *link = links; link != NULL; link = link->earlier)
            resolved->links = pool_copy(
                &(struct followed_link){link->path, link->target, resolved->links}, sizeof(*link));
    }
}

void expand_from(struct expansion *into, const struct mount_entry *entry,
                 struct resolved_path directory, const char *pattern)
{
    /* Named directories are walked, links included, for as long as they exist. */
    size_t length = 0;
    while (pattern[length = strcspn(pattern, "/*")] == '/') {
        const char *name = pool_join("", pattern, length) + 1;
        const struct resolved_path next = walk(&directory, name);
        expand_behind_link(into, entry, &directory, name, &next, pattern + length + 1);
        if (!S_ISDIR(next.mode)) {
            add_substitute(into, entry, next, pattern + length + 1);
            break;
        }
        directory = next;
        pattern += length + 1;
    }
    if (strchr(pattern, '*') == NULL) {
        expand_walked(into, entry, &directory, pattern);
        return;
    }
    const struct wildcard wildcard = {*entry, directory.path, pattern, 0};
    add_gap(into, wildcard);
    add_links(into, entry, directory.links);
    if (strstr(pattern, "**/") != NULL || (kind_is_denial(entry->kind) && directory.links == NULL))
        *PUSH(into->deep) = wildcard;
    else
        search_behind(into, &wildcard, directory.links);
}

void expand_deep(struct expansion *expansion)
{
    while (expansion->deep.count > 0) { /* a search may add more */
        struct wildcard *waiting = expansion->deep.items;
        const size_t count = expansion->deep.count;
        expansion->deep.items = NULL;
        expansion->deep.count = 0;
        indexes_add(&expansion->indexes, waiting, count);
        search(expansion, waiting, count);
        free(waiting);
    }
}

static void expand_at(struct expansion *expansion, const struct mount_entry *entry,
                      struct resolved_path root, const char *rest)
{
    if (strchr(rest, '*') == NULL && entry->kind != PATH_PROTECT)
        expand_walked(expansion, entry, &root, rest);
    else
        expand_from(expansion, entry, root, rest);
}

/* A denial of an absolute path covers both the host's file and the image's. */
void expand_entry(struct expansion *expansion, const struct mount_entry *entry)
{
    const struct roots *roots = expansion->roots;
    const struct policy *policy = &roots->launch->bundle.policy;
    const char *path = policy_text(policy, entry->path);
    const size_t before = expansion->candidates.count;
    const bool is_denial = kind_is_denial(entry->kind);
    /* Under `network direct` the baseline names the host's resolver. */
    const bool is_hosts =
        is_denial || (entry->origin == ORIGIN_BASELINE && entry->kind == PATH_READ);
    const char *rest = NULL;
    const struct resolved_path root =
        (is_hosts ? roots_start : roots_start_rule)(roots, path, &rest);
    expand_at(expansion, entry, root, rest);
    if (is_denial && path[0] == '/' && roots_image(roots) != NULL)
        expand_at(expansion, entry, roots->image, rest);
    if (expansion->candidates.count == before && !is_denial && !(entry->flags & RULE_OPTIONAL))
        fail_rule(policy, entry->origin, "nothing%s matches; add `optional` if that may be so",
                  walk_is_in_image(root.path) ? " in the image" : "");
}
