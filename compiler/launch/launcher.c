#include "compiler/launch/launcher.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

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
