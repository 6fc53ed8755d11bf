#include "enforcer/helper/plan/expand.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/base/fail.h"
#include "enforcer/helper/plan/pool.h"
#include "enforcer/helper/plan/wildcard.h"

struct expanding {
    struct expansion *into;
    const struct mount_entry *entry;
    const struct place *directory;
};

static void expand_from(struct expansion *into, const struct mount_entry *entry,
                        struct place directory, const char *pattern);

bool is_command_name(const char *path)
{
    return strchr("/~$", path[0]) == NULL;
}

static void add_opening(struct expansion *into, const struct mount_entry *entry,
                        const char *directory, const char *pattern)
{
    if (entry->kind == PATH_PROTECT)
        *PUSH(into->openings) = (struct opening){*entry, directory, pattern};
}

static void add_place(struct expansion *into, const struct mount_entry *entry, struct place place)
{
    *PUSH(into->candidates) = (struct candidate){*entry, place};
    if (place.error != 0)
        add_opening(into, entry, parent_of(place.path), strrchr(place.path, '/') + 1);
}

/*
 * A file or a link can stand for a directory, as a `.git` file does, and so lead the host's tools
 * to what the rule meant to cover. `protect` therefore covers it, and any rule looks behind a link.
 */
static void add_substitute(struct expansion *into, const struct mount_entry *entry,
                           struct place place, const char *rest)
{
    if (S_ISDIR(place.mode))
        expand_from(into, entry, place, rest);
    else if (entry->kind == PATH_PROTECT && (place.error == 0 || place.dangling))
        add_place(into, entry, place);
}

static void on_match(void *context, const struct wildcard_match *match)
{
    const struct expanding *job = context;
    const char *relative = match->path + strlen(job->directory->path);
    const struct place place = walk(job->directory, relative + (*relative == '/'));
    if (match->rest == NULL)
        add_place(job->into, job->entry, place);
    else
        add_substitute(job->into, job->entry, place, match->rest);
}

/* A denial may pass over a directory only if the workload can never get into it either. */
static void on_unreadable(void *context, const char *path)
{
    const struct expanding *job = context;
    const int error = errno;
    struct stat status;
    if (error == EACCES && access(path, X_OK) < 0 &&
        (lstat(path, &status) < 0 || status.st_uid != getuid()))
        return;
    errno = error;
    if (is_denial(job->entry->kind) || !(job->entry->flags & RULE_OPTIONAL))
        fail_rule(&job->into->roots->launch->bundle.policy, job->entry->origin,
                  "cannot search %s: %m", path);
}

static void expand_from(struct expansion *into, const struct mount_entry *entry,
                        struct place directory, const char *pattern)
{
    /* Named directories are walked, links included, for as long as they exist. */
    size_t length = 0;
    while (pattern[length = strcspn(pattern, "/*")] == '/') {
        const struct place next = walk(&directory, pool_join("", pattern, length) + 1);
        if (!S_ISDIR(next.mode)) {
            add_substitute(into, entry, next, pattern + length + 1);
            break;
        }
        directory = next;
        pattern += length + 1;
    }
    if (strchr(pattern, '*') == NULL) {
        add_place(into, entry, walk(&directory, pattern));
        return;
    }
    add_opening(into, entry, directory.path, pattern);
    if (directory.links != NULL && is_denial(entry->kind))
        *PUSH(into->candidates) = (struct candidate){*entry, {.links = directory.links}};

    struct expanding job = {into, entry, &directory};
    const struct wildcard_search search = {on_match, on_unreadable, &job, false};
    wildcard_find(directory.path, pattern, &search);
}

void expand_entry(struct expansion *expansion, const struct mount_entry *entry)
{
    const struct policy *policy = &expansion->roots->launch->bundle.policy;
    const char *path = policy_text(policy, entry->path);
    if (strchr(path, '*') == NULL && entry->kind != PATH_PROTECT) {
        add_place(expansion, entry, roots_walk(expansion->roots, path));
        return;
    }

    const size_t before = expansion->candidates.count;
    const char *pattern = NULL;
    const struct place root = roots_start(expansion->roots, path, &pattern);
    expand_from(expansion, entry, root, pattern);
    if (expansion->candidates.count == before && !is_denial(entry->kind) &&
        !(entry->flags & RULE_OPTIONAL))
        fail_rule(policy, entry->origin, "nothing matches; add `optional` if that may be so");
}
