/*
 * This file lists the denials of a plan as wildcards, and matches a path against them. The planner
 * and the services that get its plan call it, with the caller's rights over files.
 */
#include "enforcer/services/plan/denials.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/services/plan/pattern.h"
#include "enforcer/services/plan/pool.h"

/* Only with privilege can the watcher tell that a new file is the host's, and so protect it. */
wildcard_list denials_list(const struct view *view)
{
    const struct launch *launch = view->roots.launch;
    wildcard_list denials = {0};
    FOR_EACH(entry, launch->bundle.mounts) {
        const char *path = policy_text(&launch->bundle.policy, entry->path);
        if ((entry->kind != PATH_HIDE && entry->kind != PATH_DENY_RUN) || is_command_name(path))
            continue;
        struct wildcard denial = {*entry, "/", path + 1, 0};
        if (path[0] != '/') /* for those, `roots_start` would write to the pool */
            denial.root = roots_start(&view->roots, path, &denial.pattern).path;
        if (denial.root != NULL && *denial.pattern != '\0')
            *PUSH(denials) = denial;
    }
    FOR_EACH(gap, view->protect_gaps)
        if (launch->privileged && gap->entry.kind == PATH_PROTECT &&
            strcmp(strchrnul(gap->pattern + gap->literal, '@'), "@") != 0)
            *PUSH(denials) = *gap;
    return denials;
}

struct denial_reach denial_reach_of(const struct wildcard *denial)
{
    const char *star = strchrnul(denial->pattern + denial->literal, '*');
    const char *slash = memrchr(denial->pattern, '/', (size_t)(star - denial->pattern));
    const char *named =
        slash == NULL ? denial->root
                      : pool_join(denial->root, denial->pattern, (size_t)(slash - denial->pattern));
    return (struct denial_reach){walk(NULL, named).path, strstr(star, "**/") != NULL};
}

bool denial_may_match_in(struct denial_reach reach, const char *tree)
{
    return path_within(reach.start, tree) || (reach.is_deep && path_within(tree, reach.start));
}

/* `path` is relative. The recursion is as deep as the pattern has names. */
static bool matches_from(struct pattern pattern, const char *path)
{
    for (const char *name = path; *name != '\0';) {
        const char *end = strchrnul(name, '/');
        FREEING char *const copy = format_text("%.*s", (int)(end - name), name);
        name = end + (*end == '/');
        if (pattern_match(&pattern, copy, DT_DIR) != MATCH_NONE &&
            (pattern.rest == NULL ||
             matches_from(pattern_at(pattern.wildcard, pattern.rest), name)))
            return true;
        if (!pattern.any_depth)
            break;
    }
    return false;
}

bool denials_hide(const struct view *view, const char *path)
{
    const wildcard_list denials = denials_list(view);
    bool hides = false;
    FOR_EACH(denial, denials) {
        if (hides || denial->entry.kind != PATH_HIDE || !path_within(path, denial->root))
            continue;
        const char *below = path + strlen(denial->root);
        hides = matches_from(pattern_at(denial, denial->pattern), below + (*below == '/'));
    }
    free(denials.items);
    return hides;
}
