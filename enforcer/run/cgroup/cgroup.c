#include "enforcer/run/cgroup/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/cgroup/limits.h"
#include "enforcer/run/cgroup/systemd.h"
#include "enforcer/run/identity.h"

static const uint32_t cgroup_limits = 1U << LIMIT_MEMORY | 1U << LIMIT_CPU | 1U << LIMIT_CPU_TIME |
                                      1U << LIMIT_PROCESSES | 1U << LIMIT_DISK_IO;

static size_t slot_of(const struct cgroups *cgroups, enum controller controller)
{
    size_t slot = 0;
    while (cgroups->found.parents[slot] != cgroups->found.parents[controller])
        slot++;
    return slot;
}

int cgroups_directory(const struct cgroups *cgroups, enum controller controller)
{
    const struct owned *cgroup = &cgroups->made[slot_of(cgroups, controller)];
    return cgroup->path == NULL ? -1 : cgroup->directory;
}

static void locate(struct cgroups *cgroups, const struct launch *launch)
{
    identity_lend(launch);
    cgroups->found = hierarchies_find(launch->options.cgroup);
    if (launch->options.cgroup != NULL && eaccess(launch->options.cgroup, W_OK) < 0)
        fail("--cgroup %s: %m", launch->options.cgroup);
    identity_reclaim(launch);
    cgroups->located = true;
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
        owned_make(&cgroups->leaf, cgroups->found.parents[CONTROLLER_UNIFIED]) < 0)
        return -1;
    return write_text_at(cgroups->leaf.directory, "cgroup.procs", "0");
}

static int enable(struct cgroups *cgroups, enum controller controller)
{
    CLOSING const int parent = open(cgroups->found.parents[controller], O_PATH | O_CLOEXEC);
    FREEING char *const enabled = read_text_at(parent, "cgroup.subtree_control");
    FREEING char *const request = format_text("+%s", controller_names[controller]);
    if (has_word(enabled, controller_names[controller]))
        return 0;
    return vacate(cgroups, parent) < 0 ? -1
                                       : write_text_at(parent, "cgroup.subtree_control", request);
}

/* Returns -1 with errno set if the controller cannot be had. */
static int provide(struct cgroups *cgroups, enum controller controller)
{
    const char *parent = cgroups->found.parents[controller];
    errno = ENOENT;
    if (parent == NULL)
        return -1;
    if (controller != CONTROLLER_UNIFIED && is_unified(&cgroups->found, controller) &&
        enable(cgroups, controller) < 0)
        return -1;
    struct owned *cgroup = &cgroups->made[slot_of(cgroups, controller)];
    return cgroup->path != NULL ? 0 : owned_make(cgroup, parent);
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

static _Noreturn void refuse(const struct cgroups *cgroups, const struct policy *policy,
                             const struct limit *limit, int error)
{
    const char *parent = cgroups->found.parents[controller_of(limit)];
    const char *why = error == EBUSY ? "it holds other processes" : strerror(error);
    fail_rule(policy, limit->origin,
              "it needs a cgroup, and %s cannot give one: %s; launch in a delegated cgroup "
              "(`systemd-run --user --scope -p Delegate=yes`, or --cgroup DIR), or add "
              "`best-effort` to the rule",
              parent == NULL ? "this host" : parent,
              error == ENOENT ? "the controller is not available there" : why);
}

static void provide_limits(struct cgroups *cgroups, struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    int errors[LIMIT_KINDS] = {0};
    launch->approximated = provide_all(cgroups, policy, errors);
    const char *own = cgroups->found.parents[CONTROLLER_UNIFIED];
    if (launch->approximated != 0 && launch->options.cgroup == NULL && own != NULL &&
        is_unified(&cgroups->found, CONTROLLER_MEMORY) && cgroups->leaf.path == NULL &&
        systemd_delegate(launch, own)) {
        cgroups_remove(cgroups);
        locate(cgroups, launch);
        launch->approximated = provide_all(cgroups, policy, errors);
    }
    FOR_EACH(limit, policy->limits)
        if ((launch->approximated & (1U << limit->kind)) && !(limit->flags & RULE_BEST_EFFORT))
            refuse(cgroups, policy, limit, errors[limit->kind]);
}

void cgroups_make(struct cgroups *cgroups, struct launch *launch)
{
    uint32_t wanted = 0;
    FOR_EACH(limit, launch->bundle.policy.limits)
        wanted |= cgroup_limits & (1U << limit->kind);
    cgroups->out_of_memory = -1;
    launch->core_locks = wanted & (1U << LIMIT_CPU) ? open("/dev/zero", O_WRONLY | O_CLOEXEC) : -1;
    if (launch->in_place)
        launch->approximated = wanted;
    if (launch->in_place || (wanted == 0 && !launch->ebpf && launch->options.cgroup == NULL))
        return;

    locate(cgroups, launch);
    provide_limits(cgroups, launch);
    if ((launch->ebpf || launch->options.cgroup != NULL) &&
        provide(cgroups, CONTROLLER_UNIFIED) < 0 && launch->ebpf)
        fail("cannot make a version 2 cgroup for the eBPF filter: %m; mount cgroup2 writable, or "
             "pass --cgroup DIR");
    limits_write(cgroups, launch);
    for (size_t i = 0; i < CONTROLLER_KINDS; i++)
        launch->cgroups[i] = cgroups->made[slot_of(cgroups, i)].path;
}

/* A thread that moves itself through `tasks` takes no host-wide lock, which saves milliseconds. */
void cgroups_join(const struct cgroups *cgroups)
{
    for (size_t slot = CONTROLLER_UNIFIED + 1; slot < CONTROLLER_KINDS; slot++)
        if (cgroups->made[slot].path != NULL)
            must(write_text_at(cgroups->made[slot].directory, "tasks", "0"),
                 "join the run's cgroup");
}

void cgroups_sweep(struct cgroups *cgroups, const struct launch *launch)
{
    if (launch->in_place)
        return;
    if (!cgroups->located)
        locate(cgroups, launch);
    for (size_t slot = 0; slot < CONTROLLER_KINDS; slot++)
        if (cgroups->found.parents[slot] != NULL && slot_of(cgroups, slot) == slot)
            owned_sweep(cgroups->found.parents[slot]);
}

/* The parent could have had no controller enabled while it held this process. */
static void leave_leaf(struct cgroups *cgroups)
{
    CLOSING const int parent = openat(cgroups->leaf.directory, "..", O_PATH | O_CLOEXEC);
    for (size_t i = CONTROLLER_UNIFIED + 1; i < CONTROLLER_KINDS; i++) {
        FREEING char *const request = format_text("-%s", controller_names[i]);
        write_text_at(parent, "cgroup.subtree_control", request);
    }
    write_text_at(parent, "cgroup.procs", "0");
    owned_remove(&cgroups->leaf);
}

void cgroups_remove(struct cgroups *cgroups)
{
    for (size_t slot = 0; slot < CONTROLLER_KINDS; slot++)
        owned_remove(&cgroups->made[slot]);
    if (cgroups->leaf.path != NULL)
        leave_leaf(cgroups);
}
