#include "enforcer/helper/init/spell.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static bool starts_from(const char *path, const struct place *root)
{
    return root->path != NULL && strcmp(root->path, "/") != 0 && path_within(path, root->path);
}

char *spell_path(const struct view *view, const char *path)
{
    const struct roots *roots = &view->roots;
    const struct policy *policy = &roots->launch->bundle.policy;
    for (size_t i = 0; i < policy->params.count; i++)
        if (starts_from(path, &roots->params[i]))
            return format_text("$%s%s", policy_text(policy, policy->params.items[i].name),
                               path + strlen(roots->params[i].path));
    if (starts_from(path, &roots->home))
        return format_text("~%s", path + strlen(roots->home.path));
    return format_text("%s", path);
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

char *spell_command(const struct view *view, const char *file, const char *called)
{
    const char *const names[] = {basename(called), basename(file)};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_found_as(view, file, names[i]))
            return format_text("%s", names[i]);
    if (file[0] != '/')
        return format_text("%s", "");

    /* A file in a scratch tree does not exist at launch, so only the tree can be granted. */
    const struct grant *tree = match_path(&view->grants, file).tree;
    return spell_path(view, tree != NULL && tree->entry.kind == PATH_SCRATCH ? tree->path : file);
}
