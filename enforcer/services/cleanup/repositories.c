/*
 * This file checks each file of a repository that appeared during the run. Nobody can tell whether
 * the host or the workload made it, so it is held against the rules of the git service. An ordinary
 * clone or worktree passes, and stays untouched.
 */
#include "enforcer/services/cleanup/repositories.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/file_id.h"
#include "enforcer/lib/host/transient_error.h"
#include "enforcer/services/git/checks/contents.h"

/* The id of each `.git` that the run began with. An inode's number would not do: it is reused. */
static LIST(uint64_t) ids_at_launch;

struct inspection {
    struct git_context context;
    const struct wildcard_match *entry;
    const struct wildcard_search *outer;
    repository_fault_handler *handle;
};

static char *fault_of_content(const struct inspection *inspection,
                              const struct wildcard_match *match, struct git_name name)
{
    struct git_file file = {.path = match->path, .name = name};
    CLOSING const int source =
        openat(match->directory, match->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    file.text = source < 0 ? NULL : read_all(source, contents_limit(name.class), &file.size);
    if (file.text == NULL)
        return errno == ENOENT ? NULL : format_text("it cannot be checked: %m");
    char *fault = file.size == 0 ? NULL : contents_check(&inspection->context, &file);
    free(file.text);
    return fault;
}

/* A lock belongs to a git that is still at work, or that will never rename it. */
static bool is_lock(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix != NULL && strcmp(suffix, GIT_LOCK_SUFFIX) == 0;
}

/* Git ignores a name that it does not know, and other tools may have put it there. */
static char *fault_of(const struct inspection *inspection, const struct wildcard_match *match,
                      const struct stat *status, struct git_name name)
{
    if (S_ISLNK(status->st_mode))
        return format_text("git would follow it");
    if (name.class == GIT_HOOK || name.class == GIT_REDIRECTION)
        return format_text("%s", git_class_reason(name.class));
    if (name.class == GIT_UNKNOWN && name.in_submodule && git_could_make_a_repository(name.own))
        return format_text("%s", git_class_reason(GIT_REDIRECTION));
    if (!git_class_is_checked(name.class) || is_lock(match->name))
        return NULL;
    return S_ISREG(status->st_mode) ? fault_of_content(inspection, match, name)
                                    : format_text("it is no regular file");
}

static void inspect(const struct inspection *inspection, const struct wildcard_match *match,
                    const struct stat *status, struct git_name name)
{
    FREEING char *const fault = fault_of(inspection, match, status, name);
    struct wildcard_match file = *match;
    file.wildcard = inspection->entry->wildcard;
    file.kind = S_ISLNK(status->st_mode) ? MATCH_LINK : MATCH_NAME;
    if (fault != NULL)
        inspection->handle(inspection->outer->context, &file, fault);
}

static void on_unreadable(void *context, const struct wildcard *wildcard, const char *path)
{
    const struct inspection *inspection = context;
    (void)wildcard;
    inspection->outer->unreadable(inspection->outer->context, inspection->entry->wildcard, path);
}

/* Returns false if the file has gone, or if it has been reported as one that cannot be checked. */
static bool examine(struct inspection *inspection, const struct wildcard_match *match,
                    struct stat *status)
{
    if (fstatat(match->directory, match->name, status, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    if (errno != ENOENT)
        on_unreadable(inspection, match->wildcard, match->path);
    return false;
}

static void on_file(void *context, const struct wildcard_match *match)
{
    struct inspection *inspection = context;
    struct stat status;
    if (examine(inspection, match, &status))
        inspect(inspection, match, &status,
                git_name_of(match->path + strlen(inspection->context.root) + 1,
                            S_ISDIR(status.st_mode)));
}

static bool may_unlock(void *context, const char *path)
{
    const struct wildcard_search *outer = ((const struct inspection *)context)->outer;
    return outer->may_unlock != NULL && outer->may_unlock(outer->context, path);
}

void repositories_prepare(const struct view *view)
{
    FOR_EACH(tree, view->git.work_trees) {
        if (tree->git_directory == NULL)
            continue;
        CLOSING const int directory = open(tree->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (directory < 0 && is_transient_error(errno))
            fail("cannot open %s: %m", tree->path);
        const uint64_t id = directory < 0 ? 0 : file_id_at(directory, ".git");
        if (id != 0)
            *PUSH(ids_at_launch) = id;
    }
}

/* The host may have moved a repository that the run began with, which was never in reach. */
static bool was_there(const struct wildcard_match *entry)
{
    const uint64_t id = file_id_at(entry->directory, entry->name);
    FOR_EACH(known, ids_at_launch)
        if (*known == id)
            return true;
    return false;
}

void repository_check(const struct view *view, const struct wildcard_match *entry,
                      const struct wildcard_search *search, repository_fault_handler *handle)
{
    FREEING char *const root = format_text("%s", entry->path);
    struct inspection inspection = {{view, root, true}, entry, search, handle};
    struct stat status;
    if (!examine(&inspection, entry, &status) || was_there(entry))
        return;
    if (!S_ISDIR(status.st_mode)) {
        inspect(
            &inspection, entry, &status,
            (struct git_name){.class = GIT_DIRECTORY_LINK, .own = strrchr(entry->path, '/') + 1});
        return;
    }
    const struct wildcard everything = {entry->wildcard->entry, root, "**/*", 0};
    wildcard_find(&everything, 1,
                  &(struct wildcard_search){on_file, on_unreadable, may_unlock, &inspection,
                                            wildcard_enters_all, NULL});
}
