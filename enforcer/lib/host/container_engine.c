/* This file recognises a container from inside, and holds each engine's settings. */
#include "enforcer/lib/host/container_engine.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"

/* Podman's default seccomp profile allows namespaces and mounts. Those of the other two do not. */
const struct engine_facts engine_facts[ENGINES] = {
    [ENGINE_PODMAN] = {"podman", "/run/.containerenv", "--security-opt 'unmask=/proc/*'",
                       "--security-opt apparmor=unconfined", "--security-opt label=disable"},
    [ENGINE_DOCKER] = {"Docker", "/.dockerenv",
                       "--security-opt systempaths=unconfined --security-opt seccomp=unconfined",
                       "--security-opt apparmor=unconfined", "--security-opt label=disable"},
    [ENGINE_KUBERNETES] = {"Kubernetes", "/dev/termination-log",
                           "hostUsers: false, procMount: Unmasked, "
                           "seccompProfile: {type: Unconfined}",
                           "appArmorProfile: {type: Unconfined}",
                           "seLinuxOptions: {type: container_engine_t}"},
};

/* A pod may have the mark of its node's engine too, so the last is tried first. */
enum container_engine engine_around(void)
{
    for (int engine = ENGINES - 1; engine >= 0; engine--)
        if (access(engine_facts[engine].mark, F_OK) == 0)
            return (enum container_engine)engine;
    return ENGINE_NONE;
}

/* The kernel lets mounts lie on these two, which are always empty. */
static bool is_meant_for_a_mount(const char *point)
{
    static const char *const points[] = {" /proc/sys/fs/binfmt_misc ", " /proc/fs/nfsd "};
    for (size_t i = 0; i < COUNT_OF(points); i++)
        if (strncmp(point, points[i], strlen(points[i])) == 0)
            return true;
    return false;
}

/* The kernel then refuses to mount a new one. */
static bool proc_is_masked(void)
{
    FREEING char *const mounts = read_text_at(AT_FDCWD, "/proc/self/mounts");
    for (const char *at = mounts; at != NULL && (at = strstr(at, " /proc/")) != NULL; at++)
        if (!is_meant_for_a_mount(at))
            return true;
    return false;
}

bool container_may_hinder(bool privileged)
{
    return proc_is_masked() ||
           (engine_around() != ENGINE_NONE && (privileged || prctl(PR_GET_SECCOMP) > 0));
}
