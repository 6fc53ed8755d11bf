/*
 * This file shortens a path or a command for a suggested rule. Init calls it with the workload's
 * user and no capability.
 */
#include "enforcer/services/init/format_rule.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/host/file_status.h"
#include "enforcer/services/common/suggest.h"
#include "enforcer/services/init/trace/target.h"
#include "enforcer/services/plan/backing.h"

static bool starts_from(const char *path, const struct resolved_path *root)
{
    return root->path != NULL && strcmp(root->path, "/") != 0 && path_within(path, root->path);
}

char *format_path_for_rule(const struct view *view, const char *name)
{
    const struct roots *roots = &view->roots;
    FREEING char *const path = roots_undo_at(roots, name);
    const struct policy *policy = &roots->launch->bundle.policy;
    for (size_t i = 0; i < policy->params.count; i++)
        if (starts_from(path, &roots->params[i]))
            return format_text("$%s%s", policy_text(policy, policy->params.items[i].name),
                               path + strlen(roots->params[i].path));
    if (starts_from(path, &roots->home))
        return format_text("~%s", path + strlen(roots->home.path));
    return format_text("%s", path);
}

char *format_path_rule(const struct view *view, const char *verb, const char *name)
{
    FREEING char *const spelt = format_path_for_rule(view, name);
    return suggest_rule_with(verb, spelt);
}

/* Whether `run NAME` would find this file. */
static bool is_found_as(const struct view *view, const char *file, const char *name)
{
    if (!isalnum((unsigned char)name[0]) || strchr(name, ' ') != NULL)
        return false;
    FOR_EACH(directory, view->search) {
        char real[PATH_MAX];
        FREEING char *const path = format_text("%s/%s", directory->path, name);
        if (realpath(path, real) != NULL)
            return strcmp(real, file) == 0;
    }
    return false;
}

static bool is_made_by_run(const struct view *view, const char *file)
{
    const struct timespec launched = view->roots.resolved_at;
    struct file_status status;
    if (file_status_at(AT_FDCWD, file, &status, 0) < 0)
        return false;
    const struct timespec made = status.born;
    return made.tv_sec != launched.tv_sec ? made.tv_sec > launched.tv_sec
                                          : made.tv_nsec > launched.tv_nsec;
}

char *format_command_for_rule(const struct view *view, const char *file, const char *called)
{
    struct target target;
    if (file[0] != '/' || !target_find(0, AT_FDCWD, file, true, &target))
        return format_text("%s", "");

    /* A rule for a file holds for the one that is there at launch, so a new one needs its tree. */
    const struct path_verdict verdict = match_path(&view->grants, target.path);
    if (target.exists && verdict.writable &&
        (backing_of(&verdict) == BACKING_SCRATCH || is_made_by_run(view, target.path))) {
        FREEING char *const tree = format_path_for_rule(view, verdict.tree->path);
        return format_text("%s/", tree);
    }
    const char *const names[] = {basename(called), basename(file)};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_found_as(view, file, names[i]))
            return format_text("%s", names[i]);
    return format_path_for_rule(view, target.path);
}
