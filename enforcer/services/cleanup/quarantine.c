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
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/git/directory.h"
#include "enforcer/lib/host/file_id.h"
#include "enforcer/lib/host/file_status.h"
#include "enforcer/services/cleanup/repositories.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/plan/cover_note.h"
#include "enforcer/services/plan/protect_gaps.h"

#define SUFFIX ".quarantined"

/* An index, which git rewrites and so no mount protects, as it was at launch. */
struct first_index {
    char *path;
    struct file_status status;
};

/* What the planner has said of a file or a path. A later note overrules an earlier one. */
struct note {
    struct cover_note about;
    char *path;
};

static LIST(struct first_index) first_indexes;
static LIST(struct note) notes;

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

static uint32_t tree_kind_of(const struct view *view, const char *path)
{
    const struct grant *tree = match_path(&view->grants, path).tree;
    return tree == NULL ? PATH_READ : tree->entry.kind;
}

/* Only in a directory that holds a protected file, since the workload cannot rename that one. */
static void note_indexes(const struct view *view)
{
    FOR_EACH(grant, view->grants) {
        const char *name = strrchr(grant->path, '/') + 1;
        if (grant->entry.kind != PATH_PROTECT || grant->mode == 0 ||
            (strcmp(name, "config") != 0 && strcmp(name, "commondir") != 0))
            continue;
        struct first_index index = {
            .path = format_text("%.*sindex", (int)(name - grant->path), grant->path)};
        if (file_status_at(AT_FDCWD, index.path, &index.status, AT_SYMLINK_NOFOLLOW) == 0)
            *PUSH(first_indexes) = index;
        else
            free(index.path);
    }
}

void quarantine_prepare(const struct view *view)
{
    note_indexes(view);
    repositories_prepare(view);
}

static bool is_about_a_file(const struct cover_note *note)
{
    return note->kind == NOTE_HOSTS_FILE || note->kind == NOTE_WORKLOADS_FILE;
}

static struct note *find_note(const struct cover_note *about, const char *path)
{
    FOR_EACH(note, notes)
        if (is_about_a_file(&note->about) == is_about_a_file(about) &&
            (is_about_a_file(about) ? note->about.file == about->file
                                    : strcmp(note->path, path) == 0))
            return note;
    return NULL;
}

void quarantine_take_notes(const struct view *view, int channel)
{
    static char packet[NOTE_MAX_SIZE + 1];
    struct cover_note about;
    for (ssize_t size; (size = recv(channel, packet, NOTE_MAX_SIZE, 0)) > (ssize_t)sizeof(about);) {
        packet[size] = '\0';
        memcpy(&about, packet, sizeof(about));
        const char *path = packet + sizeof(about);
        if (about.origin >= view->roots.launch->bundle.policy.origins.count ||
            (!is_about_a_file(&about) && path[0] != '/'))
            continue;
        struct note *known = find_note(&about, path);
        if (known != NULL)
            known->about = about;
        else
            *PUSH(notes) = (struct note){about, format_text("%s", path)};
    }
}

/* What matched at launch was mounted read-only, unless the host has taken it away since. */
static bool was_writable(void *context, const char *path)
{
    const struct sweep *sweep = context;
    FOR_EACH(note, notes)
        if (note->about.kind == NOTE_UNCOVERED && path_within(path, note->path) &&
            kind_writes_host(tree_kind_of(sweep->view, path)))
            return true;
    return writes_reach_host(sweep->view, path);
}

/* The workload's files belong to its own user, or on an ID-mapped mount to the tree's owner. */
static bool is_closed_to_workload(const struct view *view, const char *path,
                                  const struct file_status *status)
{
    const struct grant *tree = match_path(&view->grants, path).tree;
    return tree != NULL && status->owner != tree->owner &&
           status->owner != view->roots.launch->workload.uid &&
           (S_ISLNK(status->mode) || !(status->mode & (S_IWGRP | S_IWOTH)));
}

/*
 * Another user's file may still have been moved there by the workload. It has not if it is new, and
 * either has kept its first name or lies in a directory that the workload cannot write.
 */
static bool is_another_users(const struct view *view, int directory, const char *name,
                             const char *path)
{
    struct file_status status;
    struct file_status parent;
    if (file_status_at(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        file_status_at(directory, "", &parent, AT_EMPTY_PATH) < 0 ||
        !is_closed_to_workload(view, path, &status) ||
        time_is_before(status.born, view->roots.resolved_at))
        return false;
    return !time_is_before(status.modified, status.changed) ||
           is_closed_to_workload(view, path, &parent);
}

static bool is_hosts(const struct sweep *sweep, int directory, const char *name, const char *path)
{
    const struct note *note =
        notes.count == 0
            ? NULL
            : find_note(&(struct cover_note){NOTE_HOSTS_FILE, 0, file_id_at(directory, name)},
                        path);
    return note != NULL ? note->about.kind == NOTE_HOSTS_FILE
                        : is_another_users(sweep->view, directory, name, path);
}

static bool enters_match(void *context, int directory, const char *name, const char *path)
{
    return !is_hosts(context, directory, name, path);
}

static bool is_unchanged_index(const struct wildcard_match *match)
{
    struct file_status now;
    FOR_EACH(index, first_indexes)
        if (strcmp(index->path, match->path) == 0)
            return file_status_at(match->directory, match->name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
                   now.inode == index->status.inode && now.size == index->status.size &&
                   !time_is_before(index->status.changed, now.changed);
    return false;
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
static char *rename_aside(const struct wildcard_match *match, const char *shown)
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
            shown, aside);
    return format_text("%s appeared during the run and is now %s", shown, aside);
}

/* Under any other name it would still be a link. The report keeps all that it held. */
static char *remove_link(const struct wildcard_match *match, const char *shown)
{
    char target[PATH_MAX] = "";
    if (readlinkat(match->directory, match->name, target, sizeof(target) - 1) < 0 ||
        unlinkat(match->directory, match->name, 0) < 0)
        return NULL;
    return format_text("the symlink %s appeared during the run and was removed; it led to %s",
                       shown, target);
}

static bool may_stay(const struct sweep *sweep, const struct wildcard_match *match)
{
    const char *suffix = strrchr(match->name, '.');
    if (match->kind != MATCH_LINK && suffix != NULL && strcmp(suffix, SUFFIX) == 0)
        return true;
    if (is_hosts(sweep, match->directory, match->name, match->path))
        return true;
    return match->kind == MATCH_GIT_INDEX &&
           (is_unchanged_index(match) ||
            !git_index_leads_away(&sweep->view->grants, match->directory, match->name,
                                  match->path));
}

/* `reason` is NULL where the rule says all. */
static void take_away(void *context, const struct wildcard_match *match, const char *reason)
{
    struct sweep *sweep = context;
    if (may_stay(sweep, match))
        return;
    FREEING char *const shown = abridged_path(match->path);
    FREEING char *const done =
        match->kind == MATCH_LINK ? remove_link(match, shown) : rename_aside(match, shown);
    if (done != NULL) {
        report(
            sweep, match->wildcard,
            format_text("%s%s%s", done, reason != NULL ? ": " : "", reason != NULL ? reason : ""));
    } else if (errno != ENOENT) { /* another rule has dealt with it */
        sweep->complete = false;
        report(sweep, match->wildcard,
               format_text("%s appeared during the run and cannot be quarantined: %m", shown));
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
    FREEING char *const shown = abridged_path(path);
    report(sweep, wildcard, format_text("cannot search (%s) %s", strerror(error), shown));
}

/* The search starts at the outermost writable tree, for the reason that protect_gaps.c gives. */
static struct wildcard gap_at(const struct view *view, const struct note *note)
{
    char *root = format_text("%s", note->path);
    for (bool climbs = true; climbs;) {
        char *slash = strrchr(root, '/');
        slash[slash == root] = '\0';
        FREEING char *const above = format_text("%.*s", (int)(strrchr(root, '/') - root), root);
        climbs = root[1] != '\0' && kind_writes_host(tree_kind_of(view, *above ? above : "/"));
    }
    const char *below = note->path + strlen(root) + (root[1] != '\0');
    return (struct wildcard){{.origin = note->about.origin}, root, below, strlen(below)};
}

bool quarantine(const struct view *view)
{
    LIST(struct wildcard) gaps = {0};
    FOR_EACH(gap, view->protect_gaps)
        *PUSH(gaps) = *gap;
    FOR_EACH(note, notes)
        if (note->about.kind == NOTE_UNCOVERED)
            *PUSH(gaps) = gap_at(view, note);
    struct sweep sweep = {.view = view, .complete = true};
    struct directory_indexes indexes = view->indexes;
    const struct wildcard_search search = {.found = on_match,
                                           .unreadable = on_unreadable,
                                           .may_unlock =
                                               service_passes_modes() ? NULL : was_writable,
                                           .context = &sweep,
                                           .enters_match = enters_match,
                                           .indexes = &indexes};
    sweep.search = &search;
    wildcard_find(gaps.items, gaps.count, &search);
    free(gaps.items);
    FOR_EACH(line, sweep.reports) {
        notice("%s", *line);
        free(*line);
    }
    free(sweep.reports.items);
    return sweep.complete;
}
