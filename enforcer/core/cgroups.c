/*
 * Makes and removes the run's cgroups: one in each hierarchy that its limits or its eBPF programs
 * need. Each is locked for as long as its supervisor lives, which is how a later run tells what a
 * killed one has left from a run that is only starting. The workload never owns any of them.
 */
#include <dirent.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>

#include "enforcer/core/core.h"

#define PREFIX "ambit-"
enum {
    ID_DIGITS = 16,
    MOST_ATTEMPTS = 100
};

static int lock(int parent, const char *name)
{
    const int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || flock(directory, LOCK_EX | LOCK_NB) == 0)
        return directory;
    close_owned(&directory);
    return -1;
}

static void remove_one(struct cgroup *cgroup)
{
    if (cgroup->path == NULL)
        return;
    if (rmdir(cgroup->path) < 0 && cgroup->directory >= 0 && errno != ENOENT)
        notice("cannot remove the cgroup %s: %m; the next run will", cgroup->path);
    close_owned(&cgroup->directory);
    free(cgroup->path);
    cgroup->path = NULL;
}

/*
 * Another run may sweep the new directory before it is locked. Then a new name is tried. Setting
 * the mode finds that out, and lets the workload read its limits whatever the launcher's umask is.
 */
static int make_one(struct cgroup *cgroup, const char *parent)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        uint64_t id = 0;
        must(getrandom(&id, sizeof(id), GRND_INSECURE), "name a cgroup");
        *cgroup = (struct cgroup){format_text("%s/" PREFIX "%016" PRIx64, parent, id), -1};
        if (mkdir(cgroup->path, 0755) < 0)
            break;
        cgroup->directory = lock(AT_FDCWD, cgroup->path);
        if (cgroup->directory >= 0 && chmod(cgroup->path, 0755) == 0)
            return 0;
        if (errno != ENOENT && errno != EWOULDBLOCK && errno != ENODEV)
            break;
        remove_one(cgroup);
    }
    const int error = errno;
    remove_one(cgroup);
    errno = error;
    return -1;
}

static bool is_ours(const char *name)
{
    const size_t start = strlen(PREFIX);
    return strncmp(name, PREFIX, start) == 0 && strlen(name) == start + ID_DIGITS &&
           strspn(name + start, "0123456789abcdef") == ID_DIGITS;
}

/* The kernel refuses to remove a cgroup that still holds a process. */
static void sweep_parent(const char *parent)
{
    struct stat status; /* two links mean no subdirectory, and to ask is quicker than to list */
    DIR *stream = stat(parent, &status) < 0 || status.st_nlink == 2 ? NULL : opendir(parent);
    if (stream == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(stream)) != NULL;) {
        CLOSING const int leftover =
            is_ours(entry->d_name) ? lock(dirfd(stream), entry->d_name) : -1;
        if (leftover >= 0)
            unlinkat(dirfd(stream), entry->d_name, AT_REMOVEDIR);
    }
    closedir(stream);
}

static const uint32_t cgroup_limits = 1U << LIMIT_MEMORY | 1U << LIMIT_CPU | 1U << LIMIT_CPU_TIME |
                                      1U << LIMIT_PROCESSES | 1U << LIMIT_DISK_IO;

bool cgroups_are_unified(const struct cgroups *cgroups, enum controller controller)
{
    return cgroups->parents[controller] == cgroups->parents[CONTROLLER_UNIFIED];
}

/* The first controller that is in the same hierarchy as this one. */
static size_t first_of(const struct cgroups *cgroups, enum controller controller)
{
    size_t first = 0;
    while (cgroups->parents[first] != cgroups->parents[controller])
        first++;
    return first;
}

int cgroups_directory(const struct cgroups *cgroups, enum controller controller)
{
    const struct cgroup *cgroup = &cgroups->made[first_of(cgroups, controller)];
    return cgroup->path == NULL ? -1 : cgroup->directory;
}

/*
 * On version 2, a cgroup other than the root can give controllers to its children only while it
 * holds no process. If this process is the only one, it steps into a leaf.
 */
static int vacate(struct cgroups *cgroups, int parent)
{
    if (faccessat(parent, "cgroup.type", F_OK, 0) < 0)
        return 0;
    FREEING char *const members = read_text_at(parent, "cgroup.procs");
    FREEING char *const alone = format_text("%d\n", getpid());
    if (members == NULL || *members == '\0')
        return members == NULL ? -1 : 0;
    errno = EBUSY;
    if (strcmp(members, alone) != 0 ||
        make_one(&cgroups->leaf, cgroups->parents[CONTROLLER_UNIFIED]) < 0)
        return -1;
    return write_text_at(cgroups->leaf.directory, "cgroup.procs", "0");
}

/*
 * A controller that another launch is enabling is listed before this run's cgroup has its files. So
 * the request is made even for a listed one, since the kernel then waits for the other to finish.
 */
static int enable(struct cgroups *cgroups, enum controller controller)
{
    CLOSING const int parent = open(cgroups->parents[controller], O_PATH | O_CLOEXEC);
    FREEING char *const enabled = read_text_at(parent, "cgroup.subtree_control");
    FREEING char *const request = format_text("+%s", controller_names[controller]);
    const bool is_listed = has_word(enabled, controller_names[controller]);
    if (!is_listed && vacate(cgroups, parent) < 0)
        return -1;
    return write_text_at(parent, "cgroup.subtree_control", request) < 0 && !is_listed ? -1 : 0;
}

/* Returns -1 with errno set if the controller cannot be had. */
static int provide(struct cgroups *cgroups, enum controller controller)
{
    const char *parent = cgroups->parents[controller];
    errno = ENOENT;
    if (parent == NULL)
        return -1;
    if (controller != CONTROLLER_UNIFIED && cgroups_are_unified(cgroups, controller) &&
        enable(cgroups, controller) < 0)
        return -1;
    struct cgroup *cgroup = &cgroups->made[first_of(cgroups, controller)];
    return cgroup->path != NULL ? 0 : make_one(cgroup, parent);
}

/* Returns the limits that cannot be had, with the reason for each in `errors`. */
static uint32_t provide_all(struct cgroups *cgroups, const struct policy *policy, int *errors)
{
    uint32_t missing = 0;
    FOR_EACH(limit, policy->limits)
        if ((cgroup_limits & (1U << limit->kind)) && provide(cgroups, controller_of(limit)) < 0) {
            errors[limit->kind] = errno;
            missing |= 1U << limit->kind;
        }
    return missing;
}

static void provide_limits(struct cgroups *cgroups, struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    int errors[LIMIT_KINDS] = {0};
    launch->approximated = provide_all(cgroups, policy, errors);
    const char *own = cgroups->parents[CONTROLLER_UNIFIED];
    if (launch->approximated != 0 && launch->options.cgroup == NULL && own != NULL &&
        cgroups_are_unified(cgroups, CONTROLLER_MEMORY) && cgroups->leaf.path == NULL &&
        cgroups_ask_systemd(cgroups, launch))
        launch->approximated = provide_all(cgroups, policy, errors);
    FOR_EACH(limit, policy->limits) {
        const char *parent = cgroups->parents[controller_of(limit)];
        errno = errors[limit->kind];
        if ((launch->approximated & (1U << limit->kind)) && !(limit->flags & RULE_BEST_EFFORT))
            fail_rule(policy, limit->origin, "it needs a cgroup, and %s cannot give one: %m",
                      parent == NULL ? "this host" : parent);
    }
}

void cgroups_make(struct cgroups *cgroups, struct launch *launch)
{
    uint32_t wanted = 0;
    FOR_EACH(limit, launch->bundle.policy.limits)
        wanted |= cgroup_limits & (1U << limit->kind);
    if (wanted & (1U << LIMIT_CPU)) /* runs spread over the cores by locks on this file */
        launch->descriptors[SLOT_CORE_LOCKS] = open("/dev/zero", O_WRONLY | O_CLOEXEC);
    if (launch->in_place)
        launch->approximated = wanted;
    if (launch->in_place || (wanted == 0 && !launch->ebpf && launch->options.cgroup == NULL))
        return;

    cgroups_locate(cgroups, launch);
    provide_limits(cgroups, launch);
    if ((launch->ebpf || launch->options.cgroup != NULL) &&
        provide(cgroups, CONTROLLER_UNIFIED) < 0 && launch->ebpf)
        fail("cannot make a version 2 cgroup for the eBPF filter: %m; mount cgroup2 writable, or "
             "pass --cgroup DIR");
    limits_write(cgroups, launch);
    for (size_t i = 0; i < CONTROLLER_KINDS; i++)
        launch->cgroups[i] = cgroups->made[first_of(cgroups, i)].path;
}

/* A thread that moves itself through `tasks` takes no host-wide lock, which saves milliseconds. */
void cgroups_join(const struct cgroups *cgroups)
{
    for (size_t first = CONTROLLER_UNIFIED + 1; first < CONTROLLER_KINDS; first++)
        if (cgroups->made[first].path != NULL)
            must(write_text_at(cgroups->made[first].directory, "tasks", "0"),
                 "join the run's cgroup");
}

void cgroups_sweep(struct cgroups *cgroups, const struct launch *launch)
{
    if (launch->in_place)
        return;
    if (!cgroups->located)
        cgroups_locate(cgroups, launch);
    for (size_t first = 0; first < CONTROLLER_KINDS; first++)
        if (cgroups->parents[first] != NULL && first_of(cgroups, first) == first)
            sweep_parent(cgroups->parents[first]);
}

/*
 * A cgroup takes a process back only while it gives its children no controller. It gave none before
 * this run, since it held this process then, so disabling them all restores it.
 */
static void leave_leaf(struct cgroups *cgroups)
{
    CLOSING const int parent = openat(cgroups->leaf.directory, "..", O_PATH | O_CLOEXEC);
    for (size_t i = CONTROLLER_UNIFIED + 1; i < CONTROLLER_KINDS; i++) {
        FREEING char *const request = format_text("-%s", controller_names[i]);
        write_text_at(parent, "cgroup.subtree_control", request);
    }
    write_text_at(parent, "cgroup.procs", "0");
    remove_one(&cgroups->leaf);
}

void cgroups_remove(struct cgroups *cgroups)
{
    for (size_t first = 0; first < CONTROLLER_KINDS; first++)
        remove_one(&cgroups->made[first]);
    if (cgroups->leaf.path != NULL)
        leave_leaf(cgroups);
}
