/*
 * The mounter covers paths after the sandbox has been built, since Linux drops a mount when the
 * host replaces the file beneath it. The planner watches for that, and asks.
 *
 * It works in the sandbox's mount namespace, where no mount is shared with the host, and stays out
 * of the pid namespace, so that the workload cannot see it. Whatever is asked can only restrict.
 *
 * A request is MESSAGE_COVER and then a block that holds a path. The value holds the restrictions
 * to add, of MOUNT_ATTR_RDONLY and MOUNT_ATTR_NOEXEC. With a descriptor, that file is mounted on
 * the path, and must be a mask: a file without any permission. Without one, the path is mounted on
 * itself, with all that is mounted beneath it; or if it is a mount already, that is restricted.
 */
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>

#include "enforcer/core/core.h"

/* Returns -1 with errno set. */
static int cover(int root, char *path, uint32_t restrictions, int mask)
{
    const uint32_t sealed = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC;
    const unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
    char *name = strrchr(path, '/');
    struct stat status;
    if (name == NULL || name == path + strlen(path) - 1 || (restrictions & ~sealed) ||
        (mask >= 0 &&
         (restrictions != sealed || fstat(mask, &status) < 0 || (status.st_mode & 07777) != 0)))
        fail("the planner asked for a cover that it may not ask for");
    *name++ = '\0';
    CLOSING const int parent = open_directory(root, *path == '\0' ? "/" : path);
    CLOSING const int target = parent < 0 ? -1 : openat(parent, name, O_PATH | O_NOFOLLOW);
    struct mount_attr change = {.attr_set = restrictions | (mask >= 0 ? MOUNT_ATTR_NODEV : 0)};
    if (target < 0)
        return -1;
    if (mask < 0) {
        const long result =
            syscall(SYS_mount_setattr, target, "", AT_EMPTY_PATH, &change, sizeof(change));
        if (result == 0 || errno != EINVAL) /* which says that it is no mount */
            return (int)result;
    }
    CLOSING const int tree =
        (int)syscall(SYS_open_tree, mask >= 0 ? mask : target, "", whole | OPEN_TREE_CLONE);
    if (tree < 0 || syscall(SYS_mount_setattr, tree, "", whole, &change, sizeof(change)) < 0)
        return -1;
    return (int)syscall(SYS_move_mount, tree, "", target, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* It ends when the planner goes, or sends anything but a request. */
void mounter_start(struct run *run)
{
    const int channel = run->children[CHILD_PLANNER].channel;
    const int init = run->launch.descriptors[SLOT_INIT_PIDFD];
    run->awaits_covers = false;
    if (!child_begins(run, CHILD_MOUNTER, fork()))
        return;
    keep_descriptors((int[]){channel, init}, 2);
    const int entered = setns(init, CLONE_NEWNS | (run->launch.privileged ? 0 : CLONE_NEWUSER));
    if (entered < 0 && errno == ESRCH) /* the run is over */
        _exit(0);
    must(entered, "enter the sandbox to cover a path");
    identity_drop(&run->launch, AS_ROOT, BIT(CAP_SYS_ADMIN) | BIT(CAP_DAC_READ_SEARCH));
    const int root = must(open("/", O_PATH), "open the sandbox's root");
    for (struct message request;;) {
        CLOSING int mask = -1;
        size_t size = 0;
        if (!channel_receive(channel, &request, &mask) || request.kind != MESSAGE_COVER)
            _exit(0);
        FREEING char *const path = channel_await_block(channel, &size);
        const int result = cover(root, path, (uint32_t)request.value, mask);
        channel_send(channel, MESSAGE_COVER, result < 0 ? errno : 0, -1);
    }
}

void mounter_await_planner(struct run *run)
{
    int32_t state = 0;
    while ((state = service_await(run, CHILD_PLANNER, "the covers to be checked")) ==
           PLANNER_NEEDS_MOUNTER) {
        mounter_start(run);
        child_expect_success(run, CHILD_MOUNTER, 0);
    }
    run->awaits_covers = state == PLANNER_WATCHES;
}
