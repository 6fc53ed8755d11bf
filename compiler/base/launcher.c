/*
 * This file finds out who would start `ambit-run` from here, and writes a host's path from that
 * user's home directory or from a parameter.
 */
#include "compiler/base/launcher.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

static uid_t launching_user(void)
{
    const char *invoker = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    return invoker != NULL ? (uid_t)strtoul(invoker, NULL, 10) : geteuid();
}

enum launch_mode launch_mode(void)
{
    if (geteuid() != 0)
        return MODE_ROOTLESS;
    return launching_user() != 0 ? MODE_SUDO : MODE_ROOT;
}

const char *launcher_home(struct arena *arena)
{
    const char *home = launch_mode() != MODE_SUDO ? getenv("HOME") : NULL;
    if (home != NULL && home[0] == '/')
        return home;
    const struct passwd *entry = getpwuid(launching_user());
    if (entry == NULL)
        fail("user %u is not in the user database, and has no HOME", launching_user());
    return arena_format(arena, "%s", entry->pw_dir);
}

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
