/*
 * This file holds paths against the run's grants, and against the repositories that the planner
 * found. Each question resolves its path anew, since the host goes on working.
 */
#include "enforcer/services/git/checks/paths.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/formats/git/names.h"
#include "enforcer/services/plan/git/locate.h"

static const struct grant *writable_tree(const struct git_context *context, const char *path)
{
    const struct path_verdict verdict = match_path(&context->view->grants, path);
    /* Nothing can be mounted on a missing path, so a denial of one stops no write. */
    const bool covered = (verdict.protect != NULL && verdict.protect->mode != 0) ||
                         (verdict.hide != NULL && verdict.hide->mode != 0);
    return !covered && verdict.tree != NULL && kind_writes_host(verdict.tree->entry.kind)
               ? verdict.tree
               : NULL;
}

static enum served served_at(const struct git_context *context, const char *path)
{
    const struct grant *tree = writable_tree(context, path);
    return tree == NULL ? SERVED_NOT : tree->served;
}

bool workload_can_write(const struct git_context *context, const char *path)
{
    const struct grant *tree = writable_tree(context, path);
    return tree != NULL && tree->served == SERVED_NOT;
}

/*
 * A mount goes when the host removes what it stood on, so the guard lasts as long as that file. In
 * a git directory's folders of data, the workload may give a file any name.
 */
bool dot_git_is_guarded(const struct git_context *context, const char *directory)
{
    FREEING char *const entry = format_text("%s/.git", directory);
    if (served_at(context, directory) == SERVED_GIT_DIRECTORY)
        return false;
    FOR_EACH(tree, context->view->git.work_trees) {
        if (tree->git_directory == NULL && path_within(directory, tree->path))
            return git_work_tree_stands_at(tree, tree->path);
        if (strcmp(directory, tree->path) == 0 && !git_work_tree_stands_at(tree, entry))
            return false;
    }
    return !workload_can_write(context, entry);
}

/* A link in a writable tree may lead elsewhere later, and /proc has links to the reader's own
 * files. */
static bool has_uncertain_link(const struct git_context *context,
                               const struct resolved_path *resolved)
{
    for (const struct followed_link *link = resolved->links; link != NULL; link = link->earlier)
        if (writable_tree(context, link->path) != NULL || path_within(link->path, "/proc"))
            return true;
    return path_within(resolved->path, "/proc");
}

/* The length of `path` up to the end of its first name that is `.git`; 0 if it has none. */
static size_t length_to_dot_git(const char *path)
{
    for (const char *at = path; (at = strstr(at, "/.git")) != NULL;)
        if (*(at += strlen("/.git")) == '/' || *at == '\0')
            return (size_t)(at - path);
    return 0;
}

/* The outermost git directory that holds `path`, if its files are checked; else a length of 0. */
static size_t checked_root_length(const struct git_context *context, const char *path)
{
    FOR_EACH(grant, context->view->grants)
        if (grant->served == SERVED_GIT_DIRECTORY && path_within(path, grant->path))
            return strlen(grant->path);
    return context->after_run ? length_to_dot_git(path) : 0;
}

bool is_safe_git_directory(const struct git_context *context, const char *path)
{
    const struct resolved_path resolved = walk(NULL, path);
    if (has_uncertain_link(context, &resolved))
        return false;
    const size_t length = checked_root_length(context, resolved.path);
    if (length == 0)
        return writable_tree(context, resolved.path) == NULL;
    return resolved.path[length] == '\0' ||
           git_name_on_host(resolved.path, length, true).class == GIT_REPOSITORY;
}

static bool is_missing(struct resolved_path resolved)
{
    return resolved.error == ENOENT && !resolved.dangling;
}

/* An earlier workload may have left a `.git` that git passes over. */
static bool is_repository(const char *path)
{
    FREEING char *const head = format_text("%s/HEAD", path);
    FREEING char *const objects = format_text("%s/objects/", path);
    FREEING char *const refs = format_text("%s/refs/", path);
    struct stat status;
    return stat(head, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           access(objects, X_OK) == 0 && access(refs, X_OK) == 0;
}

/*
 * Git takes the first repository among `PATH/.git`, `PATH`, `SUFFIXED/.git` and `SUFFIXED`. A
 * `.git` that the workload made may be no repository, or may be about to be quarantined, so it
 * counts only if git would find nothing unchecked after it. Beneath a git directory, a file of data
 * could be read as a `.git` file, so no path there will do.
 */
bool is_safe_remote(const struct git_context *context, const char *path, const char *suffixed)
{
    const struct resolved_path resolved = walk(NULL, path);
    const struct resolved_path entry = walk(&resolved, ".git");
    if (has_uncertain_link(context, &resolved))
        return false;
    if (served_at(context, resolved.path) == SERVED_GIT_DIRECTORY)
        return resolved.path[checked_root_length(context, resolved.path)] == '\0' &&
               is_repository(resolved.path);
    if (entry.error != 0 || served_at(context, entry.path) == SERVED_WORK_TREE)
        return !workload_can_write(context, entry.path) && is_safe_git_directory(context, path) &&
               is_safe_git_directory(context, suffixed);
    const bool is_final =
        (dot_git_is_guarded(context, resolved.path) &&
         (S_ISREG(entry.mode) || is_repository(entry.path))) ||
        (context->after_run && is_missing(walk(&resolved, "HEAD")) &&
         (is_missing(walk(NULL, suffixed)) || is_safe_git_directory(context, suffixed)));
    return is_final && (S_ISREG(entry.mode) || is_safe_git_directory(context, entry.path));
}

static const struct git_work_tree *work_tree_of(const struct git_context *context,
                                                const char *git_directory)
{
    FOR_EACH(tree, context->view->git.work_trees)
        if (tree->git_directory != NULL && strcmp(tree->git_directory, git_directory) == 0)
            return tree;
    return NULL;
}

const char *work_tree_at_launch(const struct git_context *context, const char *git_directory)
{
    const struct git_work_tree *tree = work_tree_of(context, git_directory);
    return tree != NULL ? tree->path : NULL;
}

bool may_be_work_tree(const struct git_context *context, const char *git_directory,
                      const char *directory)
{
    const struct resolved_path resolved = walk(NULL, directory);
    const struct git_work_tree *at_launch = work_tree_of(context, git_directory);
    if (resolved.links != NULL)
        return false;
    if (context->after_run)
        return workload_can_write(context, directory) && length_to_dot_git(directory) == 0;
    if (at_launch != NULL)
        return strcmp(at_launch->path, directory) == 0;
    return S_ISDIR(resolved.mode) && served_at(context, directory) == SERVED_WORK_TREE &&
           dot_git_is_guarded(context, directory);
}

/*
 * `directory` is a git directory in `root`, or lies on the way to some. The workload can make one
 * that may be entered but not listed, so one that cannot be listed counts as naming every path.
 */
static bool names_work_tree_in(const char *root, const char *directory, const char *path)
{
    FREEING char *const work_tree = git_configured_work_tree(directory);
    bool found = work_tree != NULL && path_within(work_tree, path);
    DIR *stream = opendir(directory);
    if (stream == NULL)
        return found || (errno != ENOENT && errno != ENOTDIR);
    for (const struct dirent *item; !found && (errno = 0, item = readdir(stream)) != NULL;) {
        const char *name = item->d_name;
        if ((item->d_type != DT_DIR && item->d_type != DT_UNKNOWN) || strcmp(name, ".") == 0 ||
            strcmp(name, "..") == 0)
            continue;
        FREEING char *const inner = format_text("%s/%s", directory, name);
        if (strcmp(name, "modules") == 0 || strcmp(name, "worktrees") == 0 ||
            git_name_on_host(inner, strlen(root), true).class == GIT_REPOSITORY)
            found = names_work_tree_in(root, inner, path);
    }
    found = found || errno != 0;
    closedir(stream);
    return found;
}

bool leads_to_work_tree(const struct git_context *context, const char *path)
{
    FOR_EACH(grant, context->view->grants)
        if (grant->served == SERVED_GIT_DIRECTORY &&
            names_work_tree_in(grant->path, grant->path, path))
            return true;
    return false;
}

bool is_hosts_worktree(const struct git_context *context, const char *directory)
{
    const struct resolved_path resolved = walk(NULL, directory);
    return resolved.error == 0 && writable_tree(context, resolved.path) == NULL;
}
