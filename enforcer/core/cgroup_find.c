/*
 * Finds, for each controller, the cgroup beneath which the run's own is made. That is the
 * launcher's own or the one that `--cgroup` names, so a run never escapes its launcher's limits.
 * Where the launcher's cannot be divided, systemd is asked for a scope with the same limits.
 */
#include "enforcer/core/core.h"

const char *const controller_names[CONTROLLER_KINDS] = {"", "memory", "cpu", "pids", "io"};
static const char *const v1_names[CONTROLLER_KINDS] = {"", "memory", "cpu", "pids", "blkio"};

struct mounted {
    const char *own;   /* the caller's cgroup */
    const char *root;  /* the cgroup that is mounted */
    const char *point; /* and where */
};

bool has_word(const char *list, const char *word)
{
    for (size_t length = 0; list != NULL && *list != '\0';
         list += length + (list[length] != '\0')) {
        length = strcspn(list, " ,\n");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return true;
    }
    return false;
}

/* Each line is `ID:CONTROLLERS:PATH`, with no controllers for version 2. */
static void read_own(char *text, struct mounted *mounts)
{
    for (char *line; (line = strsep(&text, "\n")) != NULL;) {
        strsep(&line, ":");
        const char *names = strsep(&line, ":");
        for (size_t i = 0; i < CONTROLLER_KINDS && line != NULL; i++)
            if (i == CONTROLLER_UNIFIED ? *names == '\0' : has_word(names, v1_names[i]))
                mounts[i].own = line;
    }
}

/* Each line is `ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS`. */
static void read_mounts(char *text, struct mounted *mounts)
{
    for (char *line; (line = strsep(&text, "\n")) != NULL;) {
        const char *type = strstr(line, " - cgroup");
        const char *fields[5] = {0};
        for (size_t i = 0; i < COUNT_OF(fields) && type != NULL; i++)
            fields[i] = strsep(&line, " ");
        for (size_t i = 0; i < CONTROLLER_KINDS && fields[4] != NULL; i++) {
            const bool matches = i == CONTROLLER_UNIFIED
                                     ? has_word(type, "cgroup2")
                                     : has_word(strrchr(type, ' '), v1_names[i]);
            if (matches && mounts[i].own != NULL && path_within(mounts[i].own, fields[3]) &&
                (mounts[i].point == NULL || path_within(fields[4], "/sys/fs/cgroup")))
                mounts[i] = (struct mounted){mounts[i].own, fields[3], fields[4]};
        }
    }
}

static const char *below(const char *path, const char *tree)
{
    const char *rest = strcmp(tree, "/") == 0 ? path : path + strlen(tree);
    return strcmp(rest, "/") == 0 ? "" : rest;
}

/* The path of `--cgroup` within its hierarchy. */
static char *chosen_path(const char *chosen, const struct mounted *mounts)
{
    FREEING char *const real = realpath(chosen, NULL);
    if (real == NULL || eaccess(real, W_OK) < 0)
        fail("--cgroup %s: %m", chosen);
    for (size_t i = 0; i < CONTROLLER_KINDS; i++)
        if (mounts[i].point != NULL && path_within(real, mounts[i].point))
            return format_text("%s", below(real, mounts[i].point));
    fail("--cgroup %s: it is not a cgroup", chosen);
}

static const char *parent_in(const struct mounted *mount, const char *chosen)
{
    char *namesake = chosen == NULL ? NULL : format_text("%s%s", mount->point, chosen);
    if (namesake != NULL && access(namesake, F_OK) == 0)
        return namesake;
    free(namesake);
    return format_text("%s%s", mount->point, below(mount->own, mount->root));
}

/* Through sudo, `--cgroup` must name a cgroup that the invoking user may write. */
void cgroups_locate(struct cgroups *cgroups, const struct launch *launch)
{
    struct mounted mounts[CONTROLLER_KINDS] = {0};
    FREEING char *const own = read_text_at(AT_FDCWD, "/proc/self/cgroup");
    FREEING char *const table = read_text_at(AT_FDCWD, "/proc/self/mountinfo");
    if ((own == NULL || table == NULL) && (errno == EMFILE || errno == ENFILE))
        fail("cannot look for the launcher's cgroups: %m");
    read_own(own, mounts);
    read_mounts(table, mounts);
    identity_set_effective(launch, AS_CALLER);
    const char *chosen = launch->options.cgroup;
    FREEING char *const path = chosen == NULL ? NULL : chosen_path(chosen, mounts);
    const char **parents = cgroups->parents;
    for (size_t i = 0; i < CONTROLLER_KINDS; i++) {
        /* A controller that no version 1 hierarchy has belongs to version 2. */
        parents[i] = mounts[i].own == NULL && i > 0 ? parents[CONTROLLER_UNIFIED] : NULL;
        for (size_t earlier = 0; earlier < i && mounts[i].point != NULL; earlier++)
            if (mounts[earlier].point == mounts[i].point)
                parents[i] = parents[earlier];
        if (parents[i] == NULL && mounts[i].own != NULL && mounts[i].point != NULL)
            parents[i] = parent_in(&mounts[i], path);
    }
    identity_set_effective(launch, AS_ROOT);
    cgroups->located = true;
}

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

/* systemd knows root by its uid, so `busctl` keeps that, but no capability. */
static bool start_scope(const struct launch *launch, const char *own, const char *scope)
{
    enum {
        PATIENCE_MS = 10000,
        PAUSE_US = 1000
    };
    FREEING char *const pid = format_text("%d", getpid());
    FREEING char *const slice = slice_of(own, launch->privileged);
    /* clang-format off */
    const char *const words[] = {
        "/usr/bin/busctl", launch->privileged ? "--system" : "--user", "call",
        "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
        "StartTransientUnit", "ssa(sv)a(sa(sv))", scope, "fail", "4",
        "PIDs", "au", "1", pid,
        "Delegate", "b", "true",
        "Slice", "s", slice,
        "CollectMode", "s", "inactive-or-failed",
        "0", NULL};
    /* clang-format on */
    FREEING char *const answer = identity_run(launch, AS_ROOT, words, -1);
    const int64_t deadline = now_ms() + PATIENCE_MS;
    for (; answer != NULL && now_ms() < deadline; usleep(PAUSE_US)) {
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

bool cgroups_ask_systemd(struct cgroups *cgroups, const struct launch *launch)
{
    const char *own = cgroups->parents[CONTROLLER_UNIFIED];
    FREEING char *const scope = format_text("ambit-%d-%ld.scope", getpid(), (long)now_ms());
    /* A user whom a service confines, by more than can be compared here, must not leave it. */
    if (launch->privileged && launch->caller.uid != 0 && strstr(own, "/user.slice/") == NULL)
        return false;
    if (access("/run/systemd/system", F_OK) < 0 || !start_scope(launch, own, scope))
        return false;
    cgroups_remove(cgroups);
    cgroups_locate(cgroups, launch);
    const char *moved = cgroups->parents[CONTROLLER_UNIFIED];
    check_nothing_left(own, moved == NULL ? "" : moved);
    return true;
}
