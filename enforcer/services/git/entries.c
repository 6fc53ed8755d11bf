/*
 * This file answers the requests about names and attributes. The host changes both behind the
 * kernel's back, so the kernel may remember only a few directories. Every change first asks tree.c.
 */
#include "enforcer/services/git/operations.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/services/plan/kernel_files.h"

/* Finds an entry for the request, or answers with the error and returns from the handler. */
#define FIND(entry, request, number, name)                                                         \
    ENTRY(entry);                                                                                  \
    if (refused(request, entry_find(&(entry), tree_of(request), node_of(request, number), name)))  \
    return

static bool refused(fuse_req_t request, int error)
{
    if (error != 0)
        fuse_reply_err(request, error);
    return error != 0;
}

static int error_of(long result)
{
    return result < 0 ? errno : 0;
}

static int examine(const struct entry *entry, struct stat *status)
{
    return error_of(fstatat(entry->directory, entry->name, status, AT_SYMLINK_NOFOLLOW));
}

/*
 * A guest's file server knows a file by its inode number, and holds on to its node. So for it the
 * number must be the node's, which stays the same when a checked copy takes the file's place.
 */
static bool numbers_nodes(const struct served_tree *tree)
{
    return runs_in_vm(tree->context.view->roots.launch);
}

static struct stat as_seen_inside(const struct served_tree *tree, const struct node *node,
                                  struct stat status)
{
    status.st_ino = numbers_nodes(tree) ? node->serial + 1 : status.st_ino;
    const struct user *workload = &tree->context.view->roots.launch->workload;
    status.st_uid = status.st_uid == tree->owner ? workload->uid : status.st_uid;
    status.st_gid = status.st_gid == tree->group ? workload->gid : status.st_gid;
    return status;
}

/*
 * Most paths lead through these, and git never puts a file in the place of one. If the host removes
 * one, each use of it still comes here and fails, and `mkdir` has the kernel look the name up anew.
 */
static bool is_always_directory(const struct entry *entry)
{
    static const char *const names[] = {"objects",   "refs", "refs/heads", "refs/remotes",
                                        "refs/tags", "logs", "logs/refs",  "logs/refs/heads"};
    if (entry->tree->served != SERVED_GIT_DIRECTORY)
        return false;
    const char *own = entry_name(entry, true).own;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(own, names[i]) == 0)
            return true;
    return strncmp(own, "objects/", strlen("objects/")) == 0;
}

struct fuse_entry_param entries_describe(fuse_req_t request, struct node *parent,
                                         const struct entry *entry, struct stat status)
{
    const struct node *node = node_take(parent, entry->name, &status);
    if (node->handles != NULL && node->handles->is_staged)
        status.st_size = (off_t)node->handles->staged_size;
    const double seconds = S_ISDIR(status.st_mode) && is_always_directory(entry) ? 1 : 0;
    return (struct fuse_entry_param){.ino = (uintptr_t)node,
                                     .entry_timeout = seconds,
                                     .attr = as_seen_inside(tree_of(request), node, status)};
}

/* Answers with the entry as it is now, unless `error` says that making it has failed. */
static void reply_entry(fuse_req_t request, fuse_ino_t parent, const struct entry *entry, int error)
{
    struct stat status;
    if (refused(request, error != 0 ? error : examine(entry, &status)))
        return;
    const struct fuse_entry_param answer =
        entries_describe(request, node_of(request, parent), entry, status);
    if (fuse_reply_entry(request, &answer) != 0) /* the caller was interrupted */
        node_forget((struct node *)(uintptr_t)answer.ino, 1);
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    FIND(entry, request, parent, name);
    reply_entry(request, parent, &entry, entry_may_be_looked_up(&entry));
}

static void on_forget(fuse_req_t request, fuse_ino_t number, uint64_t references)
{
    if (number != FUSE_ROOT_ID)
        node_forget(node_of(request, number), references);
    fuse_reply_none(request);
}

/* ESTALE has the kernel look the name up once more. An open file may have lost its name. */
static void on_getattr(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    struct node *node = node_of(request, number);
    const struct handle *handle = node->handles;
    struct stat status;
    int error = 0;
    (void)file;
    ENTRY(entry);
    if (handle == NULL || handle->is_staged) {
        error = entry_find(&entry, tree_of(request), node, NULL);
        error = error != 0 ? error : examine(&entry, &status);
    }
    if (handle != NULL && (!handle->is_staged || error != 0))
        error = error_of(fstat(handle->file, &status));
    if (refused(request, error == 0 && (status.st_mode & S_IFMT) != node->type ? ESTALE : error))
        return;
    if (handle != NULL && handle->is_staged)
        status.st_size = (off_t)handle->staged_size;
    status = as_seen_inside(tree_of(request), node, status);
    fuse_reply_attr(request, &status, 0);
}

/* A git directory that its owner cannot read would be no repository to the host's git. */
static int change_mode(const struct entry *entry, mode_t type, mode_t mode)
{
    const mode_t needed = entry->tree->served != SERVED_GIT_DIRECTORY ? 0
                          : S_ISDIR(type)                             ? S_IRWXU
                                                                      : S_IRUSR;
    if ((mode & needed) != needed)
        return entry_refuse(entry, EPERM, "the host's git must still be able to read it");
    if (!S_ISDIR(type) && (mode & (S_ISUID | S_ISGID)))
        return entry_refuse(entry, EPERM, "no file in a git directory may be setuid or setgid");
    return error_of(fchmodat(entry->directory, entry->name, mode & 07777, AT_SYMLINK_NOFOLLOW));
}

static struct timespec time_for(int wanted, int set, int now, struct timespec given)
{
    return wanted & now   ? (struct timespec){.tv_nsec = UTIME_NOW}
           : wanted & set ? given
                          : (struct timespec){.tv_nsec = UTIME_OMIT};
}

static int change_attributes(const struct entry *entry, const struct stat *given, int wanted,
                             struct handle *handle)
{
    const struct user *workload = &entry->tree->context.view->roots.launch->workload;
    const struct timespec times[] = {
        time_for(wanted, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, given->st_atim),
        time_for(wanted, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, given->st_mtim)};
    int error = entry_may_write(entry, S_ISDIR(entry->node->type));
    if (((wanted & FUSE_SET_ATTR_UID) && given->st_uid != workload->uid) ||
        ((wanted & FUSE_SET_ATTR_GID) && given->st_gid != workload->gid))
        error = EPERM;
    if (error == 0 && (wanted & FUSE_SET_ATTR_MODE))
        error = change_mode(entry, entry->node->type, given->st_mode);
    if (error == 0 && (wanted & FUSE_SET_ATTR_SIZE))
        error = files_resize(entry, handle, given->st_size);
    if (error == 0 && (wanted & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)))
        error = error_of(utimensat(entry->directory, entry->name, times, AT_SYMLINK_NOFOLLOW));
    return error;
}

/* The host may have given the file another name, so only a descriptor for writing changes it. */
static int change_unnamed(const struct handle *handle, const struct stat *given, int wanted)
{
    struct stat status;
    if (wanted & FUSE_SET_ATTR_SIZE)
        return error_of(ftruncate(handle->file, given->st_size));
    if (fstat(handle->file, &status) < 0 || status.st_nlink > 0)
        return ESTALE;
    return wanted & FUSE_SET_ATTR_MODE ? error_of(fchmod(handle->file, given->st_mode & 0777)) : 0;
}

static void on_setattr(fuse_req_t request, fuse_ino_t number, struct stat *given, int wanted,
                       struct fuse_file_info *file)
{
    struct handle *handle = file != NULL ? (struct handle *)(uintptr_t)file->fh : NULL;
    struct node *node = node_of(request, number);
    ENTRY(entry);
    int error = entry_find(&entry, tree_of(request), node, NULL);
    if (error == 0)
        error = change_attributes(&entry, given, wanted, handle);
    else if (node->name == NULL && node->handles != NULL && !node->handles->is_staged)
        error = change_unnamed(handle != NULL ? handle : node->handles, given, wanted);
    if (!refused(request, error))
        on_getattr(request, number, file);
}

static void on_access(fuse_req_t request, fuse_ino_t number, int mask)
{
    FIND(entry, request, number, NULL);
    const int error = mask == F_OK ? 0 : entry_may_read(&entry);
    fuse_reply_err(request,
                   error != 0 ? error : error_of(faccessat(entry.directory, entry.name, mask, 0)));
}

static void on_readlink(fuse_req_t request, fuse_ino_t number)
{
    char target[PATH_MAX] = "";
    FIND(entry, request, number, NULL);
    if (!refused(request, error_of(readlinkat(entry.directory, entry.name, target, PATH_MAX - 1))))
        fuse_reply_readlink(request, target);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    FIND(entry, request, parent, name);
    const int error = entry_may_write(&entry, true);
    reply_entry(request, parent, &entry,
                error != 0 ? error : error_of(mkdirat(entry.directory, name, mode & 01777)));
}

static void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                     dev_t device)
{
    FIND(entry, request, parent, name);
    (void)mode;
    (void)device;
    fuse_reply_err(request,
                   entry_refuse(&entry, EPERM, "a pipe or a socket could stall the host's git"));
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
    FIND(entry, request, parent, name);
    const int error = entry_may_be_symlink(&entry, target);
    reply_entry(request, parent, &entry,
                error != 0 ? error : error_of(symlinkat(target, entry.directory, name)));
}

/* A second name would let a checked file be changed unchecked. Git then renames or copies. */
static void on_link(fuse_req_t request, fuse_ino_t number, fuse_ino_t parent, const char *name)
{
    FIND(from, request, number, NULL);
    FIND(to, request, parent, name);
    int error = !numbers_nodes(from.tree) && S_ISREG(from.node->type) &&
                        entry_name(&from, false).class == GIT_DATA &&
                        !git_class_is_checked(entry_name(&to, false).class)
                    ? entry_may_write(&from, false)
                    : EXDEV;
    error = error != 0 ? error : entry_may_write(&to, false);
    reply_entry(request, parent, &to,
                error != 0 ? error
                           : error_of(linkat(from.directory, from.name, to.directory, name, 0)));
}

static void remove_entry(fuse_req_t request, fuse_ino_t parent, const char *name, bool is_directory)
{
    FIND(entry, request, parent, name);
    int error = entry_may_remove(&entry, is_directory);
    if (error == 0)
        error = error_of(unlinkat(entry.directory, name, is_directory ? AT_REMOVEDIR : 0));
    if (error == 0)
        node_detach(entry.node);
    fuse_reply_err(request, error);
}

static void on_unlink(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    remove_entry(request, parent, name, false);
}

static void on_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    remove_entry(request, parent, name, true);
}

static bool is_lock_of(const struct entry *lock, const struct entry *file)
{
    const size_t length = strlen(file->path);
    return strncmp(lock->path, file->path, length) == 0 &&
           strcmp(lock->path + length, GIT_LOCK_SUFFIX) == 0;
}

/* The workload may still have the old file open for writing, so the host gets a checked copy. */
static int move_by_copy(const struct entry *from, const struct entry *to)
{
    CLOSING const int source =
        openat(from->directory, from->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    const int error = source < 0 ? errno : entry_store(to, source, false);
    return error != 0 ? error : error_of(unlinkat(from->directory, from->name, 0));
}

static int move_entry(const struct entry *from, const struct entry *to, unsigned flags)
{
    struct stat status;
    char target[PATH_MAX] = "";
    int error = examine(from, &status);
    if (error != 0 || (flags & ~(unsigned)RENAME_NOREPLACE))
        return error != 0 ? error : EINVAL;
    const bool is_directory = S_ISDIR(status.st_mode);
    if ((error = entry_may_remove(from, is_directory)) != 0 ||
        (error = entry_may_write(to, is_directory)) != 0)
        return error;
    if (is_directory)
        error = entry_may_move_directory(from, to);
    else if (S_ISLNK(status.st_mode))
        error = readlinkat(from->directory, from->name, target, PATH_MAX - 1) < 0
                    ? errno
                    : entry_may_be_symlink(to, target);
    else if (!S_ISREG(status.st_mode))
        error = EXDEV;
    /* A lock was checked when it was written, unless it never was. */
    else if (git_class_is_checked(entry_name(to, false).class) &&
             (!is_lock_of(from, to) || status.st_size == 0))
        return flags != 0 && examine(to, &status) == 0 ? EEXIST : move_by_copy(from, to);
    return error != 0 ? error
                      : error_of(syscall(SYS_renameat2, from->directory, from->name, to->directory,
                                         to->name, flags));
}

static void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
    FIND(from, request, parent, name);
    FIND(to, request, new_parent, new_name);
    /* gVisor may close late, and drops the error. Git would then put an empty file in place. */
    const bool may_be_unstored =
        from.node != NULL && runs_in_gvisor(from.tree->context.view->roots.launch);
    int error = may_be_unstored ? files_settle(request, from.node) : 0;
    error = error != 0 ? error : move_entry(&from, &to, flags);
    if (error == 0)
        node_move(from.node, node_of(request, new_parent), new_name);
    if (error == 0 && from.node != NULL && entry_is_lock(&to))
        from.node->made_here = false;
    fuse_reply_err(request, error);
}

static void on_statfs(fuse_req_t request, fuse_ino_t number)
{
    struct statvfs status;
    (void)number;
    if (!refused(request, error_of(fstatvfs(tree_of(request)->directory, &status))))
        fuse_reply_statfs(request, &status);
}

void entries_add_operations(struct fuse_lowlevel_ops *operations)
{
    operations->lookup = on_lookup;
    operations->forget = on_forget;
    operations->getattr = on_getattr;
    operations->setattr = on_setattr;
    operations->access = on_access;
    operations->readlink = on_readlink;
    operations->mkdir = on_mkdir;
    operations->mknod = on_mknod;
    operations->symlink = on_symlink;
    operations->link = on_link;
    operations->unlink = on_unlink;
    operations->rmdir = on_rmdir;
    operations->rename = on_rename;
    operations->statfs = on_statfs;
}
