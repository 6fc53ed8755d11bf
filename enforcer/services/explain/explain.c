/*
 * This file is the service that words a failure of the core's. The core has cleaned up and dropped
 * its privilege, and has become this service. It adds the remedy for a host that refuses
 * namespaces, for a container that lacks a setting, or for a spent quota.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/container_engine.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"

#define OTHER_WAYS "launch through sudo, or use a policy with `isolation in-place`"
#define ROOT_LACKS_RIGHTS "; root lacks a capability for that, as in a container"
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

/* The workload never runs as root, and a container's root cannot make namespaces for another. */
static const char *remedy_in_container(bool privileged, const char *cause)
{
    const enum container_engine engine = engine_around();
    const char *as_user = privileged ? "launch as a user other than root and " : "";
    if (engine == ENGINE_NONE)
        return format_text(
            "%s; %sgive the container the settings that `ambit doctor` lists, or use "
            "a policy with `isolation in-place`",
            cause, as_user);
    return format_text("%s; %sgive %s `%s`, and under AppArmor or SELinux what `ambit doctor` "
                       "adds; or use a policy with `isolation in-place`",
                       cause, as_user, engine_facts[engine].name, engine_facts[engine].settings);
}

static const char *remedy_for_namespaces(bool privileged, bool in_container, int error,
                                         const char *message)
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
        return remedy_in_container(true, ROOT_LACKS_RIGHTS);
    if (in_container)
        return remedy_in_container(
            false,
            "; something refuses user namespaces or their rights, most likely this container");
    return "; something refuses user namespaces or their rights; in a container or another "
           "sandbox, use a policy with `isolation in-place`; under AppArmor, give ambit-run a "
           "profile that says `userns,`";
}

/* The core's two usual reasons have a narrower meaning here than the C library's words give. */
static void explain_missing_cgroup(bool in_container, int error, const char *message)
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
         "--cgroup DIR), or add `best-effort` to the rule%s",
         (int)length, message, reason,
         in_container ? " and have the container's engine set the limit" : "");
}

void explain_serve(bool privileged, int error, const char *message)
{
    static const char no_cgroup[] = "cannot make a version 2 cgroup for the eBPF filter";
    const bool lacks_rights = privileged && prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) == 0;
    const bool in_container = container_may_hinder(privileged);
    service_confine(SERVICE_EXPLAIN);
    if (lacks_rights && begins_with(message, no_cgroup))
        fail("%s%s", no_cgroup, remedy_in_container(true, ROOT_LACKS_RIGHTS));
    explain_missing_cgroup(in_container, error, message);
    if (error == EPERM && strstr(message, "cannot make a file system for /proc: ") != NULL)
        fail("%s", remedy_in_container(privileged, "cannot mount a new /proc, because parts of the "
                                                   "present one are masked, as in a container"));
    fail("%s%s", message,
         is_about_namespaces(error, message)
             ? remedy_for_namespaces(privileged, in_container, error, message)
             : "");
}
