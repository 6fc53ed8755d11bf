/*
 * The mounter covers paths after the sandbox has been built, since Linux drops a mount when the
 * host replaces the file beneath it. The planner watches for that, and asks.
 *
 * It works in the sandbox's mount namespace, where no mount is shared with the host, and stays out
 * of the pid namespace, so that the workload cannot see it. Whatever is asked can only restrict.
 *
 * A request is MESSAGE_COVER and then a block that holds a path. The value holds the restrictions
 * to add, as MOUNT_ATTR flags. With a descriptor, that file is mounted on
 * the path, and must be a mask: a file without any permission. Without one, the path is mounted on
 * itself, with all that is mounted beneath it; or if it is a mount already, that is restricted.
 * But only a new mount reaches gVisor's copies of the mounts, so there it is always a new one.
 */
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>

#include "enforcer/core/core.h"

#define RESTRICTIONS (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NODEV)
#define WHOLE_TREE (AT_EMPTY_PATH | AT_RECURSIVE)

/* Returns -1 with errno set. */
static int cover(int root, char *path, uint32_t asked, int mask, bool has_copies)
{
    struct mount_attr change = {.attr_set = mask >= 0 ? RESTRICTIONS : asked & RESTRICTIONS};
    char *name = strrchr(path, '/');
    struct stat status;
    if (name == NULL || (mask >= 0 && (fstat(mask, &status) < 0 || (status.st_mode & 07777) != 0)))
        fail("the planner asked for a cover that it may not ask for");
    *name++ = '\0';
    CLOSING const int parent = open_directory(root, *path == '\0' ? "/" : path);
    CLOSING const int target = parent < 0 ? -1 : openat(parent, name, O_PATH | O_NOFOLLOW);
    if (target < 0)
        return -1;
    if (mask < 0 && !(has_copies && asked != 0)) {
        const long result =
            syscall(SYS_mount_setattr, target, "", AT_EMPTY_PATH, &change, sizeof(change));
        if (result == 0 || errno != EINVAL) /* which says that it is no mount */
            return (int)result;
    }
    CLOSING const int tree =
        (int)syscall(SYS_open_tree, mask >= 0 ? mask : target, "", WHOLE_TREE | OPEN_TREE_CLONE);
    if (tree < 0 || syscall(SYS_mount_setattr, tree, "", WHOLE_TREE, &change, sizeof(change)) < 0)
        return -1;
    return (int)syscall(SYS_move_mount, tree, "", target, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* It ends when the planner does. */
void mounter_start(struct run *run)
{
    CLOSING const int channel = run->children[CHILD_PLANNER].channel;
    const int init = run->launch.descriptors[SLOT_INIT_PIDFD];
    run->children[CHILD_PLANNER].channel = -1;
    if (!child_begins(run, CHILD_MOUNTER, fork()))
        return;
    keep_descriptors((int[]){channel, init}, 2);
    if (setns(init, CLONE_NEWNS | (run->launch.privileged ? 0 : CLONE_NEWUSER)) < 0)
        _exit(must(errno == ESRCH ? 0 : -1, "enter the sandbox")); /* ESRCH: the run is over */
    identity_drop(&run->launch, AS_ROOT, BIT(CAP_SYS_ADMIN) | BIT(CAP_DAC_READ_SEARCH));
    const int root = must(open("/", O_PATH), "open the sandbox's root");
    const bool has_copies = policy_setting(&run->launch.bundle.policy, SETTING_GVISOR) != NULL;
    struct message request;
    for (int mask; channel_receive(channel, &request, &mask); close_owned(&mask)) {
        FREEING char *const path = channel_await_block(channel, &(size_t){0});
        const int result = cover(root, path, (uint32_t)request.value, mask, has_copies);
        channel_send(channel, MESSAGE_COVER, result < 0 ? errno : 0, -1);
    }
    _exit(0);
}
