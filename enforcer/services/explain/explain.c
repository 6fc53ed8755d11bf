/*
 * This file is the service that words a failure of the core's. The core has cleaned up and dropped
 * its privilege, and has become this service. It adds the remedy for a host that refuses
 * namespaces, or for a spent quota.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"

#define OTHER_WAYS "launch through sudo, or use a policy with `isolation in-place`"
#define STARTING_INIT "cannot start init in new namespaces: "

enum {
    FREEING_US = 100000 /* the kernel takes a moment to free the namespace of a failed `clone` */
};

static const char *const namespace_actions[] = {
    STARTING_INIT,
    "cannot set the user namespace up: ",
    "cannot make the mount namespace: ",
    "cannot make the IPC namespace: ",
    "cannot make the UTS namespace: ",
    "cannot make the cgroup namespace: ",
    "cannot make the mounts private: ",
};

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

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_about_namespaces(int error, const char *message)
{
    if (error != EPERM && error != EACCES && error != ENOSPC && error != ENOSYS && error != EINVAL)
        return false;
    for (size_t i = 0; i < COUNT_OF(namespace_actions); i++)
        if (begins_with(message, namespace_actions[i]))
            return true;
    return false;
}

/* Rootless, one call asks for a user namespace and a pid namespace, so a child tries the first. */
static bool lacks_user_namespaces(void)
{
    usleep(FREEING_US);
    const pid_t child = fork();
    if (child == 0)
        _exit(unshare(CLONE_NEWUSER) < 0);
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status != 0;
}

static const char *remedy_for_namespaces(bool privileged, int error, const char *message)
{
    for (size_t i = 0; i < COUNT_OF(restrictions) && !privileged; i++) {
        FREEING char *const value = read_text_at(AT_FDCWD, restrictions[i].file);
        if (value != NULL && strcmp(value, restrictions[i].value) == 0)
            return restrictions[i].remedy;
    }
    if (error == ENOSPC && !privileged && begins_with(message, STARTING_INIT) &&
        lacks_user_namespaces())
        return "; this user may make no more user namespaces; raise the sysctl "
               "user.max_user_namespaces, unless they are nested 32 deep";
    if (error == ENOSPC) /* common/quotas.c knows the other kinds */
        return "";
    if (privileged)
        return "; this looks like a container or another sandbox, so use a policy with "
               "`isolation in-place` here";
    return "; something refuses user namespaces or their rights; in a container or another "
           "sandbox, use a policy with `isolation in-place`; under AppArmor, give ambit-run a "
           "profile that says `userns,`";
}

/* The core's two usual reasons have a narrower meaning here than the C library's words give. */
static void explain_missing_cgroup(int error, const char *message)
{
    static const char words[] = " cannot give one: ";
    const char *reason = strerror(error);
    const size_t length = strlen(message) - strlen(reason);
    if (strlen(message) < strlen(words) + strlen(reason) ||
        !begins_with(message + length - strlen(words), words))
        return;
    if (error == EBUSY || error == ENOENT)
        reason =
            error == EBUSY ? "it holds other processes" : "the controller is not available there";
    fail("%.*s%s; launch in a delegated cgroup (`systemd-run --user --scope -p Delegate=yes`, or "
         "--cgroup DIR), or add `best-effort` to the rule",
         (int)length, message, reason);
}

void explain_serve(bool privileged, int error, const char *message)
{
    service_confine(SERVICE_EXPLAIN);
    explain_missing_cgroup(error, message);
    if (error == EPERM && strstr(message, "cannot make a file system for /proc: ") != NULL)
        fail("cannot mount a new /proc, because parts of the present one are masked, as in a "
             "container; use a policy with `isolation in-place` there");
    fail("%s%s", message,
         is_about_namespaces(error, message) ? remedy_for_namespaces(privileged, error, message)
                                             : "");
}
