/*
 * This file searches the host for the launch's command, and works out the rule that would grant it.
 * The planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/host_command.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/services/plan/pool.h"

const char *host_command_directory(const struct roots *roots, const char *name)
{
    const char *path = getenv("PATH");
    char *rest = path == NULL || roots_image(roots) != NULL ? NULL : pool_text(path);
    for (const char *entry; (entry = strsep(&rest, ":")) != NULL;) {
        if (entry[0] != '/' && roots->cwd == NULL)
            continue;
        const struct resolved_path directory =
            roots_walk_argument(roots, *entry == '\0' ? "." : entry);
        const struct resolved_path program = walk(&directory, name);
        if (is_program(&program))
            return directory.path;
    }
    return NULL;
}

static bool is_granted_by_name(const struct view *view, const char *name)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    FOR_EACH(grant, view->grants)
        if (grant->entry.kind == PATH_RUN &&
            strcmp(policy_text(policy, grant->entry.path), name) == 0)
            return true;
    return false;
}

/*
 * A rule recreates the links on its path, so it should name the first of them. But a link in a
 * parameter or a writable tree carries no grant out of it, so the rule must start behind that link.
 */
static const char *path_to_grant(const struct view *view, const struct resolved_path *program,
                                 const char *as_called)
{
    for (const struct followed_link *link = program->links; link != NULL; link = link->earlier) {
        const struct grant *tree = match_path(&view->grants, link->path).tree;
        if (tree != NULL && tree->personal && !kind_is_scratch(tree->entry.kind) &&
            !path_within(program->path, tree->path)) {
            as_called = link->target[0] == '/' ? link->target : program->path;
            break;
        }
    }
    return as_called != NULL && strstr(as_called, "/..") != NULL ? program->path : as_called;
}

static struct host_command find_by_path(const struct view *view, const char *start,
                                        const char *path)
{
    start = start != NULL ? start : view->roots.cwd;
    if (path[0] != '/' && start == NULL)
        return (struct host_command){0};
    while (strncmp(path, "./", 2) == 0)
        path += 1 + strspn(path + 1, "/");
    path = path[0] == '/' ? pool_text(path) : pool_join(start, path, strlen(path));
    const struct resolved_path program = roots_walk_inside(&view->roots, path);
    if (!is_program(&program))
        return (struct host_command){0};
    return (struct host_command){program.path, path_to_grant(view, &program, path), NULL};
}

static struct host_command find(const struct view *view, const char *start, const char *name)
{
    if (strchr(name, '/') != NULL)
        return find_by_path(view, start, name);
    if (is_granted_by_name(view, name))
        return (struct host_command){0};
    FOR_EACH(directory, view->search) {
        const struct resolved_path program = walk(directory, name);
        if (is_program(&program))
            return (struct host_command){program.path, path_to_grant(view, &program, NULL), NULL};
    }
    const char *directory = host_command_directory(&view->roots, name);
    if (directory == NULL)
        return (struct host_command){0};
    const struct resolved_path program = walk(NULL, pool_join(directory, name, strlen(name)));
    return (struct host_command){program.path, path_to_grant(view, &program, NULL), directory};
}

static const char *place_of(const struct view *view, const char *path)
{
    FREEING char *const place = path == NULL ? NULL : roots_place(&view->roots, path);
    return place == NULL ? NULL : pool_text(place);
}

struct host_command host_command_find(const struct view *view, const char *start, const char *name)
{
    const struct host_command found = find(view, start, name);
    return (struct host_command){place_of(view, found.file), place_of(view, found.grant),
                                 found.directory};
}
