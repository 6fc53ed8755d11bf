/* The Landlock back end. Rights only add up along a path, so denials have none. */
#include "compiler/backend/mounts/rights.h"

#include "enforcer/lib/bundle/landlock.h"

enum {
    LOOK = RIGHT_READ_FILE | RIGHT_READ_DIR,
    EDIT = RIGHT_WRITE_FILE | RIGHT_TRUNCATE,
    /* Without "refer", a rename between two directories of one tree fails with EXDEV. */
    REARRANGE = RIGHT_REMOVE_DIR | RIGHT_REMOVE_FILE | RIGHT_MAKE_DIR | RIGHT_MAKE_REG |
                RIGHT_MAKE_SOCK | RIGHT_MAKE_FIFO | RIGHT_MAKE_SYM | RIGHT_REFER,
};

static const uint32_t rights[MOUNT_KINDS] = {
    [PATH_READ] = LOOK,
    [PATH_WRITE] = LOOK | EDIT | REARRANGE,
    [PATH_DRAFT] = LOOK | EDIT | REARRANGE,
    [PATH_SCRATCH] = LOOK | EDIT | REARRANGE,
    [PATH_DEVICE] = RIGHT_READ_FILE | EDIT | RIGHT_IOCTL_DEV,
    [PATH_SOCKET] = RIGHT_RESOLVE_UNIX,
    [PATH_RUN] = LOOK | RIGHT_EXECUTE,
    [PATH_LOAD] = LOOK,
    [MOUNT_LOADER] = RIGHT_READ_FILE | RIGHT_EXECUTE,
    [MOUNT_PROC] = LOOK | EDIT,
    [MOUNT_TERMINALS] = LOOK | EDIT | RIGHT_IOCTL_DEV,
    [MOUNT_GENERATED] = RIGHT_READ_FILE,
};

uint32_t landlock_rights(const struct policy *policy, uint32_t kind)
{
    const bool holds_files = kind <= PATH_SCRATCH || kind == PATH_LOAD;
    if (holds_files && policy_setting(policy, SETTING_RUN_ANY) != NULL)
        return rights[kind] | RIGHT_EXECUTE;
    return rights[kind];
}
