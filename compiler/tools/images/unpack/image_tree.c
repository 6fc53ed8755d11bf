/* This file makes an image's files, directories and links, and carries out its whiteouts. */
#include "compiler/tools/images/unpack/image_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/front/values/quantity.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

#define WHITEOUT ".wh."
#define OPAQUE_WHITEOUT ".wh..wh..opq"

enum {
    OPEN_DIRECTORY = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
    RESOLVE_ATTEMPTS = 1000,
    KEY_SIZE = 32 + NAME_MAX,
    /* These stand in errno for faults that are not the kernel's. */
    TOO_DEEP = -1,
    TOO_MANY_FILES = -2
};

/* A name within the image, without `.`, `..` or empty parts. For the root, `last` is "". */
struct entry_path {
    char whole[PATH_MAX];
    char parent[PATH_MAX];
    const char *last;
};

static const char *split_name(const char *name, struct entry_path *path)
{
    size_t length = 0;
    size_t parent_length = 0;
    if (strlen(name) >= PATH_MAX - 2)
        return "the name is too long";
    for (size_t part; *(name += strspn(name, "/")) != '\0'; name += part) {
        part = strcspn(name, "/");
        if (part == 2 && has_prefix(name, ".."))
            return "a name with `..` could lead out of the image";
        if (part == 1 && *name == '.')
            continue;
        parent_length = length;
        path->whole[length++] = '/';
        memcpy(path->whole + length, name, part);
        length += part;
    }
    path->whole[length] = '\0';
    memcpy(path->parent, path->whole, parent_length);
    path->parent[parent_length] = '\0';
    path->last = path->whole + parent_length + (length > 0);
    return NULL;
}

int set_modified(int directory, const char *name, struct timespec time)
{
    const struct timespec times[] = {time, time};
    return name == NULL ? futimens(directory, times)
                        : utimensat(directory, name, times, AT_SYMLINK_NOFOLLOW);
}

/* The kernel gives up on a `..` whenever anything on the host is renamed or mounted meanwhile. */
static int open_in_root(const struct image_tree *tree, const char *path)
{
    const struct open_how how = {.flags = OPEN_DIRECTORY,
                                 .resolve =
                                     RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_XDEV};
    for (int attempt = 1;; attempt++) {
        const long directory =
            syscall(SYS_openat2, tree->root, *path == '\0' ? "/" : path, &how, sizeof(how));
        if (directory >= 0 || errno != EAGAIN || attempt == RESOLVE_ATTEMPTS)
            return (int)directory;
    }
}

/* A directory is known by its inode, since symlinks give it many paths. */
static const char *key_of(ino_t directory, const char *name, char key[KEY_SIZE])
{
    (void)snprintf(key, KEY_SIZE, "%ju/%s", (uintmax_t)directory, name);
    return key;
}

static void set_add(json_t **set, const char *key)
{
    if (*set == NULL)
        *set = json_object();
    if (json_object_set_new_nocheck(*set, key, json_null()) < 0)
        fail("out of memory");
}

static int count_file(struct image_tree *tree)
{
    if (++tree->used.files <= tree->limits.files)
        return 0;
    errno = TOO_MANY_FILES;
    return -1;
}

/*
 * Opens a directory, and first makes it and its parents if the layer has left them out. A symlink
 * that leads nowhere gets its target made. `*steps` bounds the work for one entry.
 */
static int open_or_make(struct image_tree *tree, const char *path, int *steps)
{
    const int directory = open_in_root(tree, path);
    const char *slash = strrchr(path, '/');
    if (directory >= 0 || errno != ENOENT || slash == NULL)
        return directory;
    if (--*steps < 0) {
        errno = TOO_DEEP;
        return -1;
    }
    struct stat status;
    const char *name = slash + 1;
    FREEING char *const above = format_text("%.*s", (int)(slash - path), path);
    FREEING char *const target = allocate(PATH_MAX);
    CLOSING const int parent = open_or_make(tree, above, steps);
    if (parent < 0 || fstat(parent, &status) < 0)
        return -1;
    if (readlinkat(parent, name, target, PATH_MAX - 1) > 0) {
        FREEING char *const followed = format_text("%s/%s", *target == '/' ? "" : above, target);
        return open_or_make(tree, followed, steps);
    }
    /* A symlink's target may end in a slash, `.` or `..`, which exist once the parent does. */
    if (*name != '\0' && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
        (count_file(tree) < 0 || mkdirat(parent, name, IMAGE_MODE_EXECUTABLE) < 0 ||
         set_modified(parent, name, (struct timespec){0}) < 0 ||
         set_modified(parent, NULL, status.st_mtim) < 0))
        return -1;
    return open_in_root(tree, path);
}

static void leave(struct image_tree *tree)
{
    if (tree->entered >= 0) {
        (void)set_modified(tree->entered, NULL, tree->entered_status.st_mtim);
        close(tree->entered);
    }
    free(tree->entered_path);
    tree->entered = -1;
    tree->entered_path = NULL;
}

static int enter(struct image_tree *tree, const char *path, bool make)
{
    int steps = IMAGE_DEPTH_MAX;
    if (tree->entered_path != NULL && strcmp(tree->entered_path, path) == 0)
        return 0;
    leave(tree);
    tree->entered = make ? open_or_make(tree, path, &steps) : open_in_root(tree, path);
    if (tree->entered < 0)
        return -1;
    must(fstat(tree->entered, &tree->entered_status), "examine a directory");
    tree->entered_path = format_text("%s", path);
    return 0;
}

enum removal {
    REMOVE_ALL,
    REMOVE_LOWER /* spares what this layer has made, with the directories that hold it */
};

static int remove_entry(struct image_tree *tree, int parent, ino_t inode, const char *name,
                        enum removal removal, int depth);

/* Once a directory holds nothing from below, it is marked, so that no layer has it walked twice. */
static int remove_children(struct image_tree *tree, int parent, const char *name,
                           enum removal removal, int depth)
{
    char key[KEY_SIZE];
    struct stat status;
    errno = TOO_DEEP;
    const int directory =
        depth > IMAGE_DEPTH_MAX ? -1 : openat(parent, name, OPEN_DIRECTORY | O_NOFOLLOW);
    if (directory < 0)
        return -1;
    DIR *stream = fdopendir(directory);
    if (stream == NULL || fstat(directory, &status) < 0)
        fail("cannot list a directory: %m");
    const bool is_done = removal == REMOVE_LOWER &&
                         json_object_get(tree->this_layer, key_of(status.st_ino, "", key)) != NULL;
    int error = 0;
    while (!is_done && error == 0) {
        errno = 0;
        const struct dirent *child = readdir(stream);
        if (child == NULL) {
            error = errno;
            break;
        }
        if (strcmp(child->d_name, ".") != 0 && strcmp(child->d_name, "..") != 0 &&
            remove_entry(tree, directory, status.st_ino, child->d_name, removal, depth + 1) < 0)
            error = errno;
    }
    set_add(&tree->this_layer, key_of(status.st_ino, "", key));
    (void)set_modified(directory, NULL, status.st_mtim);
    closedir(stream);
    errno = error;
    return error == 0 ? 0 : -1;
}

static int remove_entry(struct image_tree *tree, int parent, ino_t inode, const char *name,
                        enum removal removal, int depth)
{
    char key[KEY_SIZE];
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == ENAMETOOLONG ? 0 : -1;
    const bool is_directory = S_ISDIR(status.st_mode);
    if (is_directory && remove_children(tree, parent, name, removal, depth) < 0)
        return -1;
    if (removal == REMOVE_LOWER && json_object_get(tree->this_layer, key_of(inode, name, key)))
        return 0;
    const int result = unlinkat(parent, name, is_directory ? AT_REMOVEDIR : 0);
    return result < 0 && errno == ENOTEMPTY && removal == REMOVE_LOWER ? 0 : result;
}

/* What is removed may be a link on the way to this directory, so its path is resolved anew. */
static int remove_here(struct image_tree *tree, const char *name, enum removal removal)
{
    free(tree->entered_path);
    tree->entered_path = NULL;
    if (name == NULL)
        return remove_children(tree, tree->entered, ".", removal, 0);
    return remove_entry(tree, tree->entered, tree->entered_status.st_ino, name, removal, 0);
}

static const char *reason(const struct image_tree *tree)
{
    if (errno == TOO_DEEP)
        return arena_format(tree->arena, "directories lie more than %d deep", IMAGE_DEPTH_MAX);
    if (errno == TOO_MANY_FILES)
        return arena_format(tree->arena,
                            "the image has more than %ju files; --max-files allows more",
                            (uintmax_t)tree->limits.files);
    return strerror(errno);
}

static const char *apply_whiteout(struct image_tree *tree, const struct entry_path *path)
{
    const char *name = path->last + strlen(WHITEOUT);
    if (*name == '\0' || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return "the whiteout names no file";
    if (enter(tree, path->parent, false) < 0)
        return errno == ENOENT || errno == ENOTDIR ? NULL : reason(tree);
    const bool is_opaque = strcmp(path->last, OPAQUE_WHITEOUT) == 0;
    return remove_here(tree, is_opaque ? NULL : name, REMOVE_LOWER) < 0 ? reason(tree) : NULL;
}

/* What a hard link is made from. */
struct link_source {
    int directory;
    const char *name;
    ino_t inode;
};

/* Returns -1 with errno set, to EEXIST if the name is taken. For a file it is the descriptor. */
static int create(int parent, const char *name, const struct layer_entry *entry,
                  const struct link_source *source)
{
    switch (entry->kind) {
    case ENTRY_FILE:
        return openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      entry->is_executable ? IMAGE_MODE_EXECUTABLE : IMAGE_MODE_PLAIN);
    case ENTRY_DIRECTORY:
        return mkdirat(parent, name, IMAGE_MODE_EXECUTABLE);
    case ENTRY_SYMLINK:
        return symlinkat(entry->target, parent, name);
    case ENTRY_HARD_LINK:
        return linkat(source->directory, source->name, parent, name, 0);
    default:
        errno = EINVAL;
        return -1;
    }
}

/* A directory merges with one that is there. Anything else replaces what it finds. */
static int create_or_replace(struct image_tree *tree, const char *name,
                             const struct layer_entry *entry, const struct link_source *source)
{
    struct stat old;
    const int result = create(tree->entered, name, entry, source);
    if (result >= 0 || errno != EEXIST)
        return result;
    if (fstatat(tree->entered, name, &old, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if ((entry->kind == ENTRY_DIRECTORY && S_ISDIR(old.st_mode)) ||
        (entry->kind == ENTRY_HARD_LINK && old.st_ino == source->inode))
        return 0;
    return remove_here(tree, name, REMOVE_ALL) < 0 ? -1
                                                   : create(tree->entered, name, entry, source);
}

static const char *add_entry(struct image_tree *tree, const struct entry_path *path,
                             const struct layer_entry *entry, const struct link_source *source,
                             int *file)
{
    char key[KEY_SIZE];
    if (enter(tree, path->parent, true) < 0)
        return reason(tree);
    if (entry->kind == ENTRY_SPECIAL) {
        set_add(&tree->special, path->whole);
        return remove_here(tree, path->last, REMOVE_ALL) < 0 ? reason(tree) : NULL;
    }
    const int result = create_or_replace(tree, path->last, entry, source);
    if (result < 0)
        return reason(tree);
    set_add(&tree->this_layer, key_of(tree->entered_status.st_ino, path->last, key));
    if (entry->kind == ENTRY_FILE)
        *file = result;
    else if (entry->kind != ENTRY_HARD_LINK &&
             set_modified(tree->entered, path->last, entry->modified) < 0)
        return reason(tree);
    return NULL;
}

static const char *add_hard_link(struct image_tree *tree, const struct entry_path *path,
                                 const struct layer_entry *entry, int *file)
{
    struct entry_path target;
    struct stat status;
    const char *fault = split_name(entry->target, &target);
    if (fault != NULL)
        return fault;
    CLOSING const int directory = open_in_root(tree, target.parent);
    const bool exists =
        directory >= 0 && fstatat(directory, target.last, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (!exists && json_object_get(tree->special, target.whole) != NULL)
        return add_entry(tree, path, &(struct layer_entry){.kind = ENTRY_SPECIAL}, NULL, file);
    if (!exists || S_ISDIR(status.st_mode))
        return arena_format(tree->arena,
                            "it is a hard link to `%.300s`, which is no file of the image",
                            entry->target);
    return add_entry(tree, path, entry,
                     &(struct link_source){directory, target.last, status.st_ino}, file);
}

const char *image_tree_too_large(const struct image_tree *tree)
{
    return arena_format(tree->arena, "the image is larger than %s; --max-size allows more",
                        quantity_format(tree->arena, QUANTITY_BYTES, tree->limits.bytes));
}

const char *image_tree_add(struct image_tree *tree, const struct layer_entry *entry, int *file)
{
    struct entry_path path;
    *file = -1;
    const char *fault = split_name(entry->name, &path);
    if (fault != NULL)
        return fault;
    if (count_file(tree) < 0)
        return reason(tree);
    /* A sparse file counts in full, though the layer holds only a part of it. */
    if (entry->size > tree->limits.bytes - tree->used.bytes)
        return image_tree_too_large(tree);
    tree->used.bytes += entry->size;

    if (*path.last == '\0') {
        if (entry->kind != ENTRY_DIRECTORY)
            return "the image's root must be a directory";
        leave(tree);
        return set_modified(tree->root, NULL, entry->modified) < 0 ? reason(tree) : NULL;
    }
    /* Old layers carry the bookkeeping of aufs in directories with such names. */
    if (strstr(path.parent, "/" WHITEOUT) != NULL)
        return NULL;
    if (has_prefix(path.last, WHITEOUT))
        return apply_whiteout(tree, &path);
    if (entry->kind == ENTRY_HARD_LINK)
        return add_hard_link(tree, &path, entry, file);
    return add_entry(tree, &path, entry, NULL, file);
}

void image_tree_end_layer(struct image_tree *tree)
{
    leave(tree);
    json_decref(tree->this_layer);
    tree->this_layer = NULL;
}
