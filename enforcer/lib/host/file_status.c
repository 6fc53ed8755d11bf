/* This file calls `statx`. It must not include <sys/stat.h>, for the reason in its header. */
#include "enforcer/lib/host/file_status.h"

#include <linux/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int file_status_at(int directory, const char *path, struct file_status *status, int flags)
{
    struct statx raw = {0};
    const unsigned wanted = STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID;
    if (syscall(SYS_statx, directory, path, flags, wanted, &raw) < 0)
        return -1;
    /* gVisor claims a time of birth, and gives 0. */
    const bool has_birth = (raw.stx_mask & STATX_BTIME) && raw.stx_btime.tv_sec != 0;
    const struct statx_timestamp born = has_birth ? raw.stx_btime : raw.stx_ctime;
    *status = (struct file_status){.mode = raw.stx_mode,
                                   .owner = raw.stx_uid,
                                   .links = raw.stx_nlink,
                                   .inode = raw.stx_ino,
                                   .size = raw.stx_size,
                                   .mount_id = raw.stx_mnt_id,
                                   .is_mount_root = raw.stx_attributes & STATX_ATTR_MOUNT_ROOT,
                                   .modified = {raw.stx_mtime.tv_sec, raw.stx_mtime.tv_nsec},
                                   .changed = {raw.stx_ctime.tv_sec, raw.stx_ctime.tv_nsec},
                                   .born = {born.tv_sec, born.tv_nsec}};
    return 0;
}

/* A FUSE mount refuses a process of another user namespace any field, so none is asked for. */
int file_is_mount_root(int directory, const char *path, int flags)
{
    struct statx raw = {0};
    if (syscall(SYS_statx, directory, path, flags, 0, &raw) < 0)
        return -1;
    return (raw.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}
