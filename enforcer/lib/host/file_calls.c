/*
 * This file lists the calls that name files, by their numbers on the architecture of the build. It
 * is only data, and needs no rights.
 */
#include "enforcer/lib/host/file_calls.h"

#include <sys/syscall.h>

#include "enforcer/lib/bundle/rules.h"

const struct file_call file_calls[] = {
    {SYS_openat, true, {{FILE_OPEN, 1, 0}}},
    {SYS_openat2, true, {{FILE_OPEN_HOW, 1, 0}}},
    {SYS_newfstatat, true, {{FILE_LOOK, 1, 3}}},
    {SYS_statx, true, {{FILE_LOOK, 1, 2}}},
    {SYS_faccessat, true, {{FILE_LOOK, 1, 0}}},
    {SYS_faccessat2, true, {{FILE_LOOK, 1, 3}}},
    {SYS_readlinkat, true, {{FILE_LOOK_AT_LINK, 1, 0}}},
    {SYS_chdir, false, {{FILE_ENTER, 0, 0}}},
    {SYS_statfs, false, {{FILE_LOOK, 0, 0}}},
    {SYS_getxattr, false, {{FILE_LOOK, 0, 0}}},
    {SYS_lgetxattr, false, {{FILE_LOOK_AT_LINK, 0, 0}}},
    {SYS_listxattr, false, {{FILE_LOOK, 0, 0}}},
    {SYS_llistxattr, false, {{FILE_LOOK_AT_LINK, 0, 0}}},
    {SYS_inotify_add_watch, false, {{FILE_LOOK, 1, 0}}},
    {SYS_truncate, false, {{FILE_CHANGE, 0, 0}}},
    {SYS_fchmodat, true, {{FILE_CHANGE, 1, 0}}},
    {NUMBER_FCHMODAT2, true, {{FILE_SET_ATTRIBUTE, 1, 0}}},
    {SYS_fchownat, true, {{FILE_SET_ATTRIBUTE, 1, 0}}},
    {SYS_utimensat, true, {{FILE_SET_ATTRIBUTE, 1, 0}}},
    {SYS_setxattr, false, {{FILE_SET_ATTRIBUTE, 0, 0}}},
    {SYS_mkdirat, true, {{FILE_MAKE, 1, 0}}},
    {SYS_mknodat, true, {{FILE_MAKE, 1, 0}}},
    {SYS_symlinkat, true, {{FILE_MAKE, 2, 0}}},
    {SYS_linkat, true, {{FILE_MAKE, 3, 0}}},
    {SYS_unlinkat, true, {{FILE_REMOVE, 1, 0}}},
    {SYS_renameat, true, {{FILE_REMOVE, 1, 0}, {FILE_REPLACE, 3, 0}}},
    {SYS_renameat2, true, {{FILE_REMOVE, 1, 0}, {FILE_REPLACE, 3, 0}}},
#ifdef SYS_open /* aarch64 has none of these */
    {SYS_open, false, {{FILE_OPEN, 0, 0}}},
    {SYS_stat, false, {{FILE_LOOK, 0, 0}}},
    {SYS_lstat, false, {{FILE_LOOK_AT_LINK, 0, 0}}},
    {SYS_access, false, {{FILE_LOOK, 0, 0}}},
    {SYS_readlink, false, {{FILE_LOOK_AT_LINK, 0, 0}}},
    {SYS_creat, false, {{FILE_CHANGE, 0, 0}}},
    {SYS_chmod, false, {{FILE_CHANGE, 0, 0}}},
    {SYS_chown, false, {{FILE_SET_ATTRIBUTE, 0, 0}}},
    {SYS_mkdir, false, {{FILE_MAKE, 0, 0}}},
    {SYS_mknod, false, {{FILE_MAKE, 0, 0}}},
    {SYS_symlink, false, {{FILE_MAKE, 1, 0}}},
    {SYS_link, false, {{FILE_MAKE, 1, 0}}},
    {SYS_unlink, false, {{FILE_REMOVE, 0, 0}}},
    {SYS_rmdir, false, {{FILE_REMOVE, 0, 0}}},
    {SYS_rename, false, {{FILE_REMOVE, 0, 0}, {FILE_REPLACE, 1, 0}}},
#endif
};

const size_t file_call_count = COUNT_OF(file_calls);
