/* This file opens, lists and removes the files of a hostile tree. */
#include "enforcer/lib/formats/state/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DEEPEST_DESCENT = 32
};

int kept_open(int root, const char *path, int flags)
{
    const struct open_how how = {.flags = (uint64_t)(flags | O_NOFOLLOW | O_CLOEXEC),
                                 .resolve =
                                     RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/*
 * The mode is changed through a descriptor whose type is known, since the name may have become a
 * link. No mode stops root, which therefore opens first, and never calls `chmod`.
 */
int kept_open_unlocked(int root, const char *path, mode_t type)
{
    const mode_t needed = S_ISDIR(type) ? S_IRWXU : S_IRUSR;
    struct stat status;
    CLOSING const int handle = kept_open(root, path, O_PATH);
    if (handle < 0 || fstat(handle, &status) < 0)
        return -1;
    if ((status.st_mode & S_IFMT) != type) {
        errno = S_ISDIR(type) ? ENOTDIR : EINVAL;
        return -1;
    }
    FREEING char *const name = format_text("/proc/self/fd/%d", handle);
    const bool is_locked = (status.st_mode & needed) != needed;
    const mode_t unlocked = (status.st_mode & 0777) | needed;
    if (is_locked && geteuid() != 0 && chmod(name, unlocked) < 0)
        return -1;
    const int file = open(name, O_RDONLY | O_CLOEXEC);
    if (is_locked && file >= 0)
        (void)fchmod(file, unlocked);
    return file;
}

/* Takes the descriptor over. The names are on the heap, and `*error` gets any reason to stop. */
static word_list names_in(int directory, int *error)
{
    word_list names = {0};
    DIR *stream = directory < 0 ? NULL : fdopendir(directory);
    for (const struct dirent *entry; stream != NULL;) {
        errno = 0;
        if ((entry = readdir(stream)) == NULL)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            *PUSH(names) = format_text("%s", entry->d_name);
    }
    *error = errno != 0 ? errno : *error;
    if (stream != NULL)
        closedir(stream);
    return names;
}

static void free_names(const word_list *names)
{
    FOR_EACH(name, *names)
        free((char *)*name);
    free(names->items);
}

static bool is_excluded(const struct kept_tree *tree, const char *path)
{
    FOR_EACH(excluded, tree->excluded)
        if (strcmp(*excluded, path) == 0)
            return true;
    return false;
}

static void add_children(const struct kept_tree *tree, const char *path, kept_nodes *nodes,
                         int *error)
{
    FREEING char *const whole = format_text("%s%s", tree->top, path);
    CLOSING const int directory = tree->unlocks
                                      ? kept_open_unlocked(tree->root, whole, S_IFDIR)
                                      : kept_open(tree->root, whole, O_RDONLY | O_DIRECTORY);
    const word_list names =
        names_in(directory < 0 ? -1 : fcntl(directory, F_DUPFD_CLOEXEC, 0), error);
    FOR_EACH(name, names) {
        struct kept_node node = {.path = format_text("%s/%s", path, *name)};
        if (!is_excluded(tree, node.path) &&
            fstatat(directory, *name, &node.status, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT)
            *error = errno;
        const mode_t mode = node.status.st_mode;
        if (S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode))
            *PUSH(*nodes) = node;
        else
            free(node.path);
    }
    free_names(&names);
}

static int compare_nodes(const void *left, const void *right)
{
    return strcmp(((const struct kept_node *)left)->path, ((const struct kept_node *)right)->path);
}

kept_nodes kept_list(const struct kept_tree *tree, int *error)
{
    kept_nodes nodes = {0};
    struct stat status;
    *error = 0;
    CLOSING const int top = kept_open(tree->root, tree->top, O_PATH);
    if (top < 0 || fstat(top, &status) < 0)
        *error = errno == ENOENT ? 0 : errno;
    else if ((status.st_mode & S_IFMT) != (tree->is_file ? S_IFREG : S_IFDIR))
        *error = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    else
        *PUSH(nodes) = (struct kept_node){format_text("%s", ""), status};
    for (size_t i = 0; i < nodes.count; i++)
        if (S_ISDIR(nodes.items[i].status.st_mode))
            add_children(tree, nodes.items[i].path, &nodes, error);
    if (nodes.count > 0)
        qsort(nodes.items, nodes.count, sizeof(*nodes.items), compare_nodes);
    return nodes;
}

const struct kept_node *kept_find(const kept_nodes *nodes, const char *path)
{
    const struct kept_node key = {.path = (char *)path};
    return nodes->count == 0
               ? NULL
               : bsearch(&key, nodes->items, nodes->count, sizeof(key), compare_nodes);
}

void kept_free(kept_nodes *nodes)
{
    FOR_EACH(node, *nodes)
        free(node->path);
    free(nodes->items);
    *nodes = (kept_nodes){0};
}

struct removal {
    int top;
    uint64_t lifted; /* how many directories have been moved to the top */
};

static int remove_children(struct removal *removal, int directory, unsigned depth);

/* A directory that lies very deep is moved to the top, so that no depth uses the descriptors up. */
static int remove_entry(struct removal *removal, int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, 0) == 0)
        return 0;
    CLOSING const int directory = errno == EISDIR ? kept_open_unlocked(parent, name, S_IFDIR) : -1;
    if (directory < 0)
        return -1;
    if (depth < DEEPEST_DESCENT)
        return remove_children(removal, directory, depth + 1) < 0
                   ? -1
                   : unlinkat(parent, name, AT_REMOVEDIR);
    for (;;) {
        FREEING char *const lifted = format_text("deep-%ju", (uintmax_t)removal->lifted++);
        if (renameat(parent, name, removal->top, lifted) == 0)
            return 0;
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            return -1;
    }
}

static int remove_children(struct removal *removal, int directory, unsigned depth)
{
    int error = 0;
    const word_list names = names_in(kept_open(directory, ".", O_RDONLY | O_DIRECTORY), &error);
    FOR_EACH(name, names)
        if (error == 0 && remove_entry(removal, directory, *name, depth) < 0)
            error = errno;
    free_names(&names);
    errno = error;
    return error == 0 ? 0 : -1;
}

int kept_empty(int directory)
{
    struct removal removal = {.top = directory};
    for (uint64_t before = UINT64_MAX; before != removal.lifted;) {
        before = removal.lifted;
        if (remove_children(&removal, directory, 0) < 0)
            return -1;
    }
    return 0;
}
