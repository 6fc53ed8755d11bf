#include "enforcer/services/common/remedy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "enforcer/lib/base/system.h"

#define OTHER_WAYS "launch through sudo, or use a policy with `isolation in-place`"

static const struct {
    const char *file;
    const char *value;
    const char *remedy;
} restrictions[] = {
    {"/proc/sys/user/max_user_namespaces", "0\n",
     "; user namespaces are off, since user.max_user_namespaces is 0; raise it, " OTHER_WAYS},
    {"/proc/sys/kernel/unprivileged_userns_clone", "0\n",
     "; user namespaces are off, since kernel.unprivileged_userns_clone is 0; set it to "
     "1, " OTHER_WAYS},
    {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n",
     "; a user namespace gets no rights, since kernel.apparmor_restrict_unprivileged_userns is "
     "set; give ambit-run an AppArmor profile that says `userns,`, or launch through sudo"},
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
    if (error == ENOSPC) /* quotas.c finds out which kind is used up */
        return "";
    if (privileged)
        return "; this looks like a container or another sandbox, so use a policy with "
               "`isolation in-place` here";
    return "; something refuses user namespaces or their rights; in a container or another "
           "sandbox, use a policy with `isolation in-place`; under AppArmor, give ambit-run a "
           "profile that says `userns,`";
}
