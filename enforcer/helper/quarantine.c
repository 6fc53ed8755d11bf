#include "enforcer/helper/quarantine.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "enforcer/base/fail.h"
#include "enforcer/helper/plan/wildcard.h"

#define SUFFIX ".quarantined"

struct sweep {
    const struct grants *grants;
    char rule[512];
    bool complete;
};

/* What matched at launch was mounted read-only, so only what is new passes this test. */
static bool was_writable(const struct sweep *sweep, const char *path)
{
    const struct path_verdict verdict = match_path(sweep->grants, path);
    return verdict.writable && verdict.tree->entry.kind == PATH_WRITE;
}

/* Nothing is overwritten: the workload may have taken the usual name, and those after it. */
static char *rename_aside(int directory, const char *name)
{
    const int kept = NAME_MAX - (int)sizeof(".4294967295" SUFFIX);
    for (unsigned attempt = 1;; attempt++) {
        char *aside = attempt == 1 ? format_text("%.*s" SUFFIX, kept, name)
                                   : format_text("%.*s.%u" SUFFIX, kept, name, attempt);
        if (renameat2(directory, name, directory, aside, RENAME_NOREPLACE) == 0)
            return aside;
        const int error = errno;
        free_owned(&aside);
        errno = error;
        if (error != EEXIST)
            return NULL;
    }
}

static void on_match(void *context, const struct wildcard_match *match)
{
    struct sweep *sweep = context;
    const char *suffix = strrchr(match->name, '.');
    if (!was_writable(sweep, match->path) || (suffix != NULL && strcmp(suffix, SUFFIX) == 0))
        return;
    FREEING char *const aside = rename_aside(match->directory, match->name);
    if (aside != NULL) {
        notice("%s appeared during the run and is now %s, because of %s", match->path, aside,
               sweep->rule);
    } else if (errno != ENOENT) {
        notice("%s appeared during the run, against %s, and cannot be quarantined: %m", match->path,
               sweep->rule);
        sweep->complete = false;
    }
}

static void on_unreadable(void *context, const char *path)
{
    struct sweep *sweep = context;
    /* The sweep unlocks the user's own directories, so these are ones the workload never had. */
    if (errno == EACCES || !was_writable(sweep, path))
        return;
    notice("cannot search %s for what %s protects: %m", path, sweep->rule);
    sweep->complete = false;
}

/* The workload may have replaced any directory but its writable tree, so the search starts there.
 */
static void sweep_opening(struct sweep *sweep, const struct opening *opening)
{
    const struct grant *tree = match_path(sweep->grants, opening->directory).tree;
    const bool in_tree = tree != NULL && tree->entry.kind == PATH_WRITE;
    const char *root = in_tree ? tree->path : opening->directory;
    FREEING char *const pattern =
        format_text("%s/%s", opening->directory + strlen(root), opening->pattern);
    const struct wildcard_search search = {on_match, on_unreadable, sweep, true};
    wildcard_find(root, pattern + (pattern[0] == '/'), &search);
}

bool quarantine(const struct view *view)
{
    struct sweep sweep = {.grants = &view->grants, .complete = true};
    FOR_EACH(opening, view->openings) {
        policy_cite(&view->roots.launch->bundle.policy, opening->entry.origin, sweep.rule,
                    sizeof(sweep.rule));
        sweep_opening(&sweep, opening);
    }
    return sweep.complete;
}
