/*
 * This file searches the writable trees for new files that a `protect` rule names, and renames or
 * removes them. The clean-up calls it with the caller's rights over files.
 */
#include "enforcer/services/cleanup/quarantine.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/git/directory.h"
#include "enforcer/services/cleanup/repositories.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/plan/protect_gaps.h"

#define SUFFIX ".quarantined"

struct sweep {
    const struct view *view;
    const struct wildcard_search *search;
    LIST(char *) reports; /* said at the end: a reader that stalls must not hold the work up */
    bool complete;
};

/* Takes over `what`. */
static void report(struct sweep *sweep, const struct wildcard *wildcard, char *what)
{
    char rule[512];
    policy_cite(&sweep->view->roots.launch->bundle.policy, wildcard->entry.origin, rule,
                sizeof(rule));
    *PUSH(sweep->reports) = format_text("%s: %s", rule, what);
    free(what);
}

/* What matched at launch was mounted read-only, so only what is new passes this test. */
static bool was_writable(void *context, const char *path)
{
    const struct sweep *sweep = context;
    return writes_reach_host(sweep->view, path);
}

/* Network file systems lack RENAME_NOREPLACE. The workload is gone, so looking first is enough. */
static int rename_to_new(int directory, const char *name, const char *aside)
{
    const int result =
        (int)syscall(SYS_renameat2, directory, name, directory, aside, RENAME_NOREPLACE);
    if (result == 0 || errno != EINVAL)
        return result;
    if (faccessat(directory, aside, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        errno = EEXIST;
    return errno == ENOENT ? renameat(directory, name, directory, aside) : -1;
}

/* Nothing is overwritten: the workload may have taken the usual name, and those after it. */
static char *rename_aside(const struct wildcard_match *match)
{
    const int kept = NAME_MAX - (int)sizeof(".4294967295" SUFFIX);
    char aside[NAME_MAX + 1];
    (void)snprintf(aside, sizeof(aside), "%.*s" SUFFIX, kept, match->name);
    for (unsigned next = 2; rename_to_new(match->directory, match->name, aside) < 0; next++) {
        if (errno != EEXIST)
            return NULL;
        (void)snprintf(aside, sizeof(aside), "%.*s.%u" SUFFIX, kept, match->name, next);
    }
    if (match->kind == MATCH_GIT_INDEX)
        return format_text(
            "%s may list a path outside the work tree and is now %s; `git reset` makes a new one",
            match->path, aside);
    return format_text("%s appeared during the run and is now %s", match->path, aside);
}

/* Under any other name it would still be a link. The report keeps all that it held. */
static char *remove_link(const struct wildcard_match *match)
{
    char target[PATH_MAX] = "";
    if (readlinkat(match->directory, match->name, target, sizeof(target) - 1) < 0 ||
        unlinkat(match->directory, match->name, 0) < 0)
        return NULL;
    return format_text("the symlink %s appeared during the run and was removed; it led to %s",
                       match->path, target);
}

static bool may_stay(const struct sweep *sweep, const struct wildcard_match *match)
{
    const char *suffix = strrchr(match->name, '.');
    if (match->kind != MATCH_LINK && suffix != NULL && strcmp(suffix, SUFFIX) == 0)
        return true;
    return match->kind == MATCH_GIT_INDEX &&
           !git_index_leads_away(&sweep->view->grants, match->directory, match->name, match->path);
}

/* `reason` is NULL where the rule says all. */
static void take_away(void *context, const struct wildcard_match *match, const char *reason)
{
    struct sweep *sweep = context;
    if (may_stay(sweep, match))
        return;
    FREEING char *const done = match->kind == MATCH_LINK ? remove_link(match) : rename_aside(match);
    if (done != NULL) {
        report(
            sweep, match->wildcard,
            format_text("%s%s%s", done, reason != NULL ? ": " : "", reason != NULL ? reason : ""));
    } else if (errno != ENOENT) { /* another rule has dealt with it */
        sweep->complete = false;
        report(
            sweep, match->wildcard,
            format_text("%s appeared during the run and cannot be quarantined: %m", match->path));
    }
}

/* The git service has checked each change in the directories that it served. */
static void on_match(void *context, const struct wildcard_match *match)
{
    struct sweep *sweep = context;
    if (!was_writable(sweep, match->path))
        return;
    if (match->wildcard->entry.kind != PATH_CHECKOUT)
        take_away(sweep, match, NULL);
    else if (match_path(&sweep->view->grants, match->path).tree->served == SERVED_NOT)
        repository_check(sweep->view, match, sweep->search, take_away);
}

/*
 * The user's own directories are unlocked, so one that stays shut was shut to the workload. Root
 * unlocks none, and a file server may still shut it out of one that the workload has locked.
 */
static bool was_shut(const struct sweep *sweep, const char *path)
{
    struct stat status;
    return access(path, X_OK) < 0 && !(service_passes_modes() && lstat(path, &status) == 0 &&
                                       status.st_uid == sweep->view->roots.launch->workload.uid);
}

static void on_unreadable(void *context, const struct wildcard *wildcard, const char *path)
{
    struct sweep *sweep = context;
    const int error = errno;
    if (!was_writable(sweep, path) || (error == EACCES && was_shut(sweep, path)))
        return;
    sweep->complete = false;
    report(sweep, wildcard, format_text("cannot search (%s) %s", strerror(error), path));
}

bool quarantine(const struct view *view)
{
    struct sweep sweep = {.view = view, .complete = true};
    const struct wildcard_search search = {
        on_match, on_unreadable, service_passes_modes() ? NULL : was_writable, &sweep, true};
    sweep.search = &search;
    wildcard_find(view->protect_gaps.items, view->protect_gaps.count, &search);
    FOR_EACH(line, sweep.reports) {
        notice("%s", *line);
        free(*line);
    }
    free(sweep.reports.items);
    return sweep.complete;
}
