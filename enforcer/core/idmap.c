/*
 * ID-mapped mounts, on which the workload acts as the owner of a tree although it runs as another
 * user. This lends that owner's rights, so mounts.c confirms each such step before it gets here.
 * The user namespaces serve only as mappings: no process ever runs a program in one.
 */
#include <sched.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "enforcer/core/core.h"

struct idmap {
    uid_t owner;
    gid_t group;
    int namespace;
};

static size_t add_range(char *text, size_t used, uint64_t from, uint64_t to, uint64_t count)
{
    enum {
        LINE_MAX_SIZE = 40
    };
    if (count == 0)
        return used;
    return used + (size_t)snprintf(text + used, LINE_MAX_SIZE, "%u %u %u\n", (unsigned)from,
                                   (unsigned)to, (unsigned)count);
}

/* Other ids stay as they are, so that a tree with several owners behaves as it does outside. */
static void write_map(int process, const char *file, uint32_t owner, uint32_t workload)
{
    const uint64_t low = owner < workload ? owner : workload;
    const uint64_t high = owner < workload ? workload : owner;
    char text[256];
    const size_t essential = add_range(text, 0, owner, workload, 1);
    size_t used = add_range(text, essential, 0, 0, low);
    used = add_range(text, used, workload, owner, low != high);
    used = add_range(text, used, low + 1, low + 1, low == high ? 0 : high - low - 1);
    add_range(text, used, high + 1, high + 1, UINT32_MAX - high - 1);
    if (write_text_at(process, file, text) == 0)
        return;
    text[essential] = '\0'; /* in a container, not every id exists */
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
    if (mount_setattr(tree, "", AT_EMPTY_PATH | depth, &change, sizeof(change)) < 0)
        fail_rule(&launch->bundle.policy, step->origin,
                  "cannot ID-map the file system of %s: %m; give the directory to a user other "
                  "than root, and name that user with --user",
                  step->path);
}
