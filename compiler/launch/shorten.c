#include "compiler/launch/shorten.h"

#include <string.h>

#include "enforcer/lib/base/system.h"

static bool is_deeper_root(const char *root, size_t length, const char *path)
{
    return root[1] != '\0' && strlen(root) >= length && path_within(path, root);
}

const char *path_shortened(struct arena *arena, const struct policy *policy,
                           const struct roots *roots, const char *path)
{
    const char *start = "";
    size_t length = 0;
    if (is_deeper_root(roots->home.path, length, path)) {
        start = "~";
        length = strlen(roots->home.path);
    }
    for (size_t i = 0; i < policy->params.count; i++) {
        if (!is_deeper_root(roots->params[i].path, length, path))
            continue;
        start = arena_format(arena, "$%s", policy_text(policy, policy->params.items[i].name));
        length = strlen(roots->params[i].path);
    }
    return arena_format(arena, "%s%s", start, path + length);
}
