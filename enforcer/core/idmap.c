/*
 * ID-mapped mounts, on which the workload acts as the owner of a tree although it runs as another
 * user. This lends that owner's rights, so mounts.c confirms each such step before it gets here.
 * The user namespaces serve only as mappings: no process ever runs a program in one.
 */
#include <sched.h>
#include <stdalign.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "enforcer/core/core.h"

struct idmap {
    uid_t owner;
    gid_t group;
    int namespace;
};

/* Other ids stay as they are, so that a tree with several owners behaves as it does outside. */
static void write_map(int process, const char *file, uint32_t owner, uint32_t workload)
{
    const uint32_t low = MIN(owner, workload);
    const uint32_t high = MAX(owner, workload);
    const uint32_t ranges[][3] = {{owner, workload, 1},
                                  {0, 0, low},
                                  {workload, owner, low != high},
                                  {low + 1, low + 1, low == high ? 0 : high - low - 1},
                                  {high + 1, high + 1, UINT32_MAX - high - 1}};
    char text[256] = "";
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (ranges[i][2] != 0)
            (void)snprintf(text + strlen(text), sizeof(text) - strlen(text), "%u %u %u\n",
                           ranges[i][0], ranges[i][1], ranges[i][2]);
    if (write_text_at(process, file, text) == 0)
        return;
    text[strcspn(text, "\n")] = '\0'; /* in a container, not every id exists */
    must(write_text_at(process, file, text), "write an ID mapping");
}

/* The host's /proc knows this child by another number, so it finds its own directory. */
static int open_own_directory(void *directory)
{
    *(int *)directory = open("/proc/self", O_PATH | O_CLOEXEC);
    return 0;
}

/* The child only has to have existed: until it is reaped, its namespace can be set up and opened.
 */
static int make_namespace(const struct launch *launch, uid_t owner, gid_t group)
{
    alignas(16) char stack[16 << 10];
    CLOSING int process = -1;
    identity_use_files_as(launch, AS_ROOT);
    const int child =
        clone(open_own_directory, stack + sizeof(stack),
              CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &process);
    if (child < 0)
        fail("cannot make a user namespace to map the files of user %u: %m; %srun the workload as "
             "their owner with --user",
             owner, errno == ENOSPC ? "raise the sysctl user.max_user_namespaces, or " : "");
    write_map(process, "uid_map", owner, launch->workload.uid);
    write_map(process, "gid_map", group, launch->workload.gid);
    const int namespace =
        must(openat(process, "ns/user", O_RDONLY | O_CLOEXEC), "open an ID mapping");
    must(waitpid(child, NULL, 0), "finish an ID mapping");
    identity_use_files_as(launch, AS_CALLER);
    return namespace;
}

/* The descriptor stays open, and is given again for the same owner and group. */
int idmap_for(const struct launch *launch, const struct step *step)
{
    static LIST(struct idmap) made;
    FOR_EACH(idmap, made)
        if (idmap->owner == step->owner && idmap->group == step->group)
            return idmap->namespace;
    const int namespace = make_namespace(launch, step->owner, step->group);
    *PUSH(made) = (struct idmap){step->owner, step->group, namespace};
    return namespace;
}

void idmap_apply(const struct launch *launch, const struct step *step, int tree, unsigned depth)
{
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP,
                                .userns_fd = (uint64_t)idmap_for(launch, step)};
    if (syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | depth, &change, sizeof(change)) < 0)
        fail_rule(&launch->bundle.policy, step->origin,
                  "cannot ID-map the file system of %s: %m; use another, or for a workspace give "
                  "the directory to a user other than root, and name that user with --user",
                  step_source(step));
}
