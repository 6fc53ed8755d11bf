#include "enforcer/helper/remedy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "enforcer/base/system.h"

static const struct {
    const char *file;
    const char *value;
    const char *remedy;
} restrictions[] = {
    {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n",
     "; kernel.apparmor_restrict_unprivileged_userns is set, so give ambit-run an AppArmor profile "
     "that says `userns,`, or launch through sudo"},
    {"/proc/sys/kernel/unprivileged_userns_clone", "0\n",
     "; kernel.unprivileged_userns_clone is 0, so launch through sudo, or use a policy with "
     "`isolation in-place`"},
    {"/proc/sys/user/max_user_namespaces", "0\n",
     "; user.max_user_namespaces is 0, so launch through sudo, or use a policy with "
     "`isolation in-place`"},
};

const char *remedy_for_namespaces(bool privileged, int error)
{
    if (error != EPERM && error != EACCES && error != ENOSPC && error != ENOSYS && error != EINVAL)
        return "";
    for (size_t i = 0; i < COUNT_OF(restrictions) && !privileged; i++) {
        FREEING char *const value = read_text_at(AT_FDCWD, restrictions[i].file);
        if (value != NULL && strcmp(value, restrictions[i].value) == 0)
            return restrictions[i].remedy;
    }
    if (error == ENOSPC)
        return "; user.max_user_namespaces, or one of the limits beside it, is used up";
    return "; this looks like a container or another sandbox, so use a policy with "
           "`isolation in-place` here";
}
