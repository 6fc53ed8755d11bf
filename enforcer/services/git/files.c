/*
 * This file answers the requests about open files and directories. A file of a checked class is
 * staged: the workload writes to a copy in memory, which is checked and stored when it is closed.
 */
#include "enforcer/services/git/operations.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/kernel_files.h"

#define SAFELY (O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

/* This process lies outside the run's cgroup, so it bounds its own memory. */
static size_t staged_bytes;

static struct handle *handle_of(const struct fuse_file_info *file)
{
    return (struct handle *)(uintptr_t)file->fh;
}

static int resize_staged(const struct entry *entry, struct handle *handle, size_t size)
{
    if (size > contents_limit(entry_name(entry, false).class))
        return entry_refuse(entry, EFBIG, "it is too large to be checked");
    const struct limit *memory =
        policy_limit(&entry->tree->context.view->roots.launch->bundle.policy, LIMIT_MEMORY);
    const size_t total = staged_bytes - handle->staged_size + size;
    if (total > contents_limit(GIT_INDEX) || (memory != NULL && total > memory->value / 2))
        return entry_refuse(entry, ENOSPC, "too many bytes are waiting to be checked");
    staged_bytes += size - handle->staged_size;
    handle->staged_size = size;
    handle->is_dirty = true;
    return 0;
}

int files_resize(const struct entry *entry, struct handle *handle, off_t size)
{
    if (handle != NULL) {
        const int error = handle->is_staged ? resize_staged(entry, handle, (size_t)size) : 0;
        return error == 0 && ftruncate(handle->file, size) < 0 ? errno : error;
    }
    if (git_class_is_checked(entry_name(entry, false).class))
        return entry_refuse(entry, EPERM, "it can be cut short only while it is open");
    CLOSING const int file = openat(entry->directory, entry->name, O_WRONLY | SAFELY);
    return file < 0 || ftruncate(file, size) < 0 ? errno : 0;
}

/* Puts a copy in memory in the place of the handle's real file. */
static int stage(const struct entry *entry, struct handle *handle, int flags, bool is_new)
{
    size_t size = 0;
    FREEING char *const text =
        flags & O_TRUNC || is_new
            ? allocate(1)
            : read_all(handle->file, contents_limit(entry_name(entry, false).class), &size);
    const int memory = text == NULL ? -1 : memfd_create("staged", MFD_CLOEXEC);
    if (memory < 0)
        return errno;
    close(handle->file);
    handle->file = memory;
    handle->is_staged = true;
    const int error = resize_staged(entry, handle, size);
    handle->is_dirty = (flags & O_TRUNC) && !is_new;
    return error == 0 && write_all(memory, text, size) < 0 ? errno : error;
}

/* Returns the descriptor, or a negated errno. A file to be staged is only read here, or made empty.
 */
static int open_real(const struct entry *entry, int flags, mode_t mode, bool is_staged)
{
    const int kept = O_ACCMODE | O_APPEND | O_TRUNC | O_CREAT | O_EXCL;
    const int real = is_staged ? O_RDONLY | (flags & (O_CREAT | O_EXCL)) : flags & kept;
    const int file = openat(entry->directory, entry->name, real | SAFELY,
                            (mode & 0777) | (is_staged ? S_IRUSR : 0));
    return file < 0 ? -errno : file;
}

static bool is_writing(int flags)
{
    return (flags & (O_WRONLY | O_RDWR | O_TRUNC | O_CREAT)) != 0;
}

/* A shell ignores an error from `close`, so the settings are refused at once unless git writes
 * them. */
static int may_open(const struct entry *entry, int flags)
{
    if (!is_writing(flags))
        return entry_may_read(entry);
    if (entry_name(entry, false).class == GIT_CONFIG && !entry_is_lock(entry))
        return entry_refuse(entry, EROFS,
                            "change settings with `git config`, which has them checked");
    return entry_may_write(entry, false);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static void close_handle(struct node *node, struct handle *handle)
{
    staged_bytes -= handle->staged_size;
    handle_close(node, handle);
}

/*
 * Takes over `real`. Only objects and the index keep their cached pages, since git never rewrites
 * those in place.
 */
static int finish_open(struct entry *entry, int real, const struct stat *status,
                       struct fuse_file_info *file, bool is_new)
{
    struct node *node = entry->node;
    const struct git_name name = entry_name(entry, false);
    struct handle *handle = handle_open(node, real);
    node->inode = status->st_ino;
    file->fh = (uintptr_t)handle;
    file->keep_cache =
        (strncmp(name.own, "objects/", strlen("objects/")) == 0 || name.class == GIT_INDEX) &&
        is_unchanged(&node->cached, status);
    node->cached = *status;
    file->direct_io = is_writing(file->flags) && git_class_is_checked(name.class);
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 11)
    file->noflush = !file->direct_io;
#endif
    const int error = file->direct_io ? stage(entry, handle, file->flags, is_new) : 0;
    if (error != 0)
        close_handle(node, handle);
    return error;
}

static int open_entry(struct entry *entry, int flags, mode_t mode, struct stat *status)
{
    const int error = may_open(entry, flags);
    const bool is_staged =
        is_writing(flags) && git_class_is_checked(entry_name(entry, false).class);
    const int real = error != 0 ? -error : open_real(entry, flags, mode, is_staged);
    if (real < 0 || (fstat(real, status) == 0 && S_ISREG(status->st_mode)))
        return real;
    close(real);
    return -EPERM;
}

/*
 * gVisor makes a file with its final mode, and only then opens it for writing. So a read-only file
 * that this run has just made, and that is still open and empty, is writable for that moment.
 */
static int open_new_entry(struct entry *entry, int flags, struct stat *status)
{
    const struct node *node = entry->node;
    struct stat made;
    if (!runs_in_gvisor(entry->tree->context.view->roots.launch) || !node->made_here ||
        node->handles == NULL || fstat(node->handles->file, &made) < 0 || made.st_size != 0 ||
        fchmod(node->handles->file, (made.st_mode & 0777) | S_IWUSR) < 0)
        return -EACCES;
    const int real = open_entry(entry, flags, 0, status);
    (void)fchmod(node->handles->file, made.st_mode & 0777);
    return real;
}

/* With ESTALE the kernel looks the name up again, and then makes the file if it was asked to. */
static void on_open(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    struct node *node = node_of(request, number);
    struct stat status = {0};
    ENTRY(entry);
    int error = entry_find(&entry, tree_of(request), node, NULL);
    int real = error != 0 ? -error : open_entry(&entry, file->flags, 0, &status);
    if (real == -EACCES && error == 0 && is_writing(file->flags))
        real = open_new_entry(&entry, file->flags, &status);
    if (real < 0) {
        error = real == -ENOENT ? ESTALE : -real;
    } else if (node->handles != NULL && node->inode != status.st_ino) {
        close(real);
        error = ESTALE;
    } else {
        error = finish_open(&entry, real, &status, file, false);
    }
    if (error != 0)
        fuse_reply_err(request, error);
    else if (fuse_reply_open(request, file) != 0)
        close_handle(node, handle_of(file));
}

static void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *file)
{
    struct stat status = {0};
    ENTRY(entry);
    int error = entry_find(&entry, tree_of(request), node_of(request, parent), name);
    int real = error != 0 ? -error : open_entry(&entry, file->flags | O_EXCL, mode, &status);
    const bool is_new = real >= 0;
    if (real == -EEXIST && !(file->flags & O_EXCL)) /* the host has just made it */
        real = open_entry(&entry, file->flags, mode, &status);
    if (real < 0) {
        fuse_reply_err(request, -real);
        return;
    }
    const struct fuse_entry_param answer =
        entries_describe(request, node_of(request, parent), &entry, status);
    entry.node = (struct node *)(uintptr_t)answer.ino;
    entry.node->made_here |= is_new;
    error = finish_open(&entry, real, &status, file, is_new);
    if (error != 0)
        fuse_reply_err(request, error);
    else if (fuse_reply_create(request, &answer, file) == 0)
        return;
    else
        close_handle(entry.node, handle_of(file));
    node_forget(entry.node, 1);
}

static void on_read(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    FREEING char *const bytes = malloc(size + 1);
    const ssize_t got = bytes == NULL ? -1 : pread(handle_of(file)->file, bytes, size, offset);
    (void)number;
    if (got < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_buf(request, bytes, (size_t)got);
}

static int note_staged_write(fuse_req_t request, fuse_ino_t number, struct handle *handle,
                             size_t end)
{
    ENTRY(entry);
    const int error = entry_find(&entry, tree_of(request), node_of(request, number), NULL);
    return error != 0 ? error
                      : resize_staged(&entry, handle,
                                      end > handle->staged_size ? end : handle->staged_size);
}

static void on_write(fuse_req_t request, fuse_ino_t number, const char *bytes, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    struct handle *handle = handle_of(file);
    const int error =
        handle->is_staged ? note_staged_write(request, number, handle, (size_t)offset + size) : 0;
    const ssize_t written = error != 0 ? -1 : pwrite(handle->file, bytes, size, offset);
    if (written < 0) {
        fuse_reply_err(request, error != 0 ? error : errno);
        return;
    }
    if (!handle->is_staged)
        tree_throttle(tree_of(request), (size_t)written);
    fuse_reply_write(request, (size_t)written);
}

/* The file may have been renamed since it was opened, so the rules are those of its present name.
 */
static int store(fuse_req_t request, struct node *node, struct handle *handle, bool durably)
{
    if (!handle->is_staged || node->name == NULL)
        return 0;
    if (!handle->is_dirty)
        return handle->error;
    ENTRY(entry);
    int error = entry_find(&entry, tree_of(request), node, NULL);
    error = error != 0 ? error : entry_may_write(&entry, false);
    handle->is_dirty = false;
    handle->error = error != 0 ? error : entry_store(&entry, handle->file, durably);
    node->store_error = handle->error;
    return handle->error;
}

int files_settle(fuse_req_t request, struct node *node)
{
    for (struct handle *handle = node->handles; handle != NULL; handle = handle->next)
        (void)store(request, node, handle, false);
    return node->store_error;
}

/* A shell closes one copy of the descriptor before it writes, so an empty file waits for the last.
 */
static void on_flush(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    struct handle *handle = handle_of(file);
    fuse_reply_err(request, handle->staged_size == 0
                                ? 0
                                : store(request, node_of(request, number), handle, false));
}

static void on_fsync(fuse_req_t request, fuse_ino_t number, int only_data,
                     struct fuse_file_info *file)
{
    struct handle *handle = handle_of(file);
    (void)only_data;
    fuse_reply_err(request, handle->is_staged
                                ? store(request, node_of(request, number), handle, true)
                            : fsync(handle->file) < 0 ? errno
                                                      : 0);
}

static void on_release(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    (void)store(request, node_of(request, number), handle_of(file), false);
    close_handle(node_of(request, number), handle_of(file));
    fuse_reply_err(request, 0);
}

static void on_opendir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    ENTRY(entry);
    int error = entry_find(&entry, tree_of(request), node_of(request, number), NULL);
    error = error != 0 ? error : entry_may_read(&entry);
    const int directory =
        error != 0 ? -1 : openat(entry.directory, entry.name, O_RDONLY | O_DIRECTORY | SAFELY);
    DIR *stream = directory < 0 ? NULL : fdopendir(directory);
    file->fh = (uintptr_t)stream;
    if (stream == NULL) {
        fuse_reply_err(request, error != 0 ? error : errno);
        close_owned(&directory);
    } else if (fuse_reply_open(request, file) != 0) {
        closedir(stream);
    }
}

static void on_readdir(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    DIR *stream = (DIR *)(uintptr_t)file->fh;
    FREEING char *const bytes = allocate(size);
    size_t used = 0;
    (void)number;
    if (offset != telldir(stream))
        seekdir(stream, offset);
    errno = 0;
    for (const struct dirent *item; (item = readdir(stream)) != NULL;) {
        const struct stat status = {.st_ino = item->d_ino, .st_mode = DTTOIF(item->d_type)};
        const size_t needed = fuse_add_direntry(request, bytes + used, size - used, item->d_name,
                                                &status, item->d_off);
        if (needed > size - used)
            break;
        used += needed;
    }
    if (used == 0 && errno != 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_buf(request, bytes, used);
}

static void on_fsyncdir(fuse_req_t request, fuse_ino_t number, int only_data,
                        struct fuse_file_info *file)
{
    (void)number;
    (void)only_data;
    fuse_reply_err(request, fsync(dirfd((DIR *)(uintptr_t)file->fh)) < 0 ? errno : 0);
}

static void on_releasedir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    (void)number;
    closedir((DIR *)(uintptr_t)file->fh);
    fuse_reply_err(request, 0);
}

/* A file's pages are dropped when it is opened, which spares a request before each read. */
static void on_init(void *tree, struct fuse_conn_info *connection)
{
    (void)tree;
    connection->want &= ~(unsigned)FUSE_CAP_AUTO_INVAL_DATA;
}

void files_add_operations(struct fuse_lowlevel_ops *operations)
{
    operations->init = on_init;
    operations->open = on_open;
    operations->create = on_create;
    operations->read = on_read;
    operations->write = on_write;
    operations->flush = on_flush;
    operations->fsync = on_fsync;
    operations->release = on_release;
    operations->opendir = on_opendir;
    operations->readdir = on_readdir;
    operations->fsyncdir = on_fsyncdir;
    operations->releasedir = on_releasedir;
}
