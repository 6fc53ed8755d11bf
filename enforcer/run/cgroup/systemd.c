#include "enforcer/run/cgroup/systemd.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/cgroup/hierarchy.h"

enum {
    PATIENCE_MS = 10000,
    PAUSE_US = 1000
};

/* The scope goes in the launcher's own slice, if the manager that is asked has that slice. */
static char *slice_of(const char *own, bool privileged)
{
    FREEING char *const path = format_text("%s", own);
    const char *slice = privileged ? "system.slice" : "app.slice";
    bool in_user_manager = false;
    for (char *rest = path, *name; (name = strsep(&rest, "/")) != NULL;) {
        const char *type = strrchr(name, '.');
        in_user_manager |= strncmp(name, "user@", strlen("user@")) == 0;
        if (type != NULL && strcmp(type, ".slice") == 0 && in_user_manager != privileged)
            slice = name;
    }
    return format_text("%s", slice);
}

static bool ask(const struct launch *launch, const char *own, const char *scope)
{
    FREEING char *const pid = format_text("%d", getpid());
    FREEING char *const slice = slice_of(own, launch->privileged);
    const pid_t child = must(fork(), "ask systemd for a cgroup");
    if (child == 0) {
        const int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
        for (int stream = 0; stream < 3; stream++)
            dup2(nowhere, stream);
        if (launch->privileged)
            clearenv();
        execl("/usr/bin/busctl", "busctl", launch->privileged ? "--system" : "--user", "call",
              "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
              "org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))", scope,
              "fail", "4", "PIDs", "au", "1", pid, "Delegate", "b", "true", "Slice", "s", slice,
              "CollectMode", "s", "inactive-or-failed", "0", NULL);
        _exit(1);
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && status == 0;
}

static bool await_move(const char *scope)
{
    for (const int64_t deadline = now_ms() + PATIENCE_MS; now_ms() < deadline; usleep(PAUSE_US)) {
        FREEING char *const cgroups = read_text_at(AT_FDCWD, "/proc/self/cgroup");
        if (cgroups != NULL && strstr(cgroups, scope) != NULL)
            return true;
    }
    return false;
}

/* `pids.max` is not compared: systemd sets it on every unit, the new scope included. */
static void check_nothing_left(const char *own, const char *scope)
{
    static const char *const limits[] = {"memory.max", "memory.high", "memory.swap.max",
                                         "cpu.max",    "cpuset.cpus", "io.max"};
    FREEING char *const left = format_text("%s", own);
    for (; *left != '\0' && !path_within(scope, left); *strrchr(left, '/') = '\0')
        for (size_t i = 0; i < COUNT_OF(limits); i++) {
            FREEING char *const file = format_text("%s/%s", left, limits[i]);
            FREEING char *const value = read_text_at(AT_FDCWD, file);
            if (value != NULL && *value != '\0' && *value != '\n' && strncmp(value, "max", 3) != 0)
                fail("a cgroup from systemd would escape the launcher's %s; set Delegate=yes on "
                     "its unit, and pass --cgroup",
                     file);
        }
}

bool systemd_delegate(const struct launch *launch, const char *own)
{
    FREEING char *const scope = format_text("ambit-%d-%ld.scope", getpid(), (long)now_ms());
    /* A user whom a service confines, by more than can be compared here, must not leave it. */
    if (launch->privileged && launch->caller.uid != 0 && strstr(own, "/user.slice/") == NULL)
        return false;
    if (access("/run/systemd/system", F_OK) < 0 || !ask(launch, own, scope) || !await_move(scope))
        return false;
    const char *moved = hierarchies_find(NULL).parents[CONTROLLER_UNIFIED];
    check_nothing_left(own, moved == NULL ? "" : moved);
    return true;
}
