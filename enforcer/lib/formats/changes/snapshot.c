/*
 * This file walks a tree to record it, and later tells whether a file is still as it was recorded.
 * The clean-up calls it with the caller's rights over files, and `ambit changes` and `ambit apply`
 * with their user's.
 */
#include "enforcer/lib/formats/changes/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/file_status.h"
#include "enforcer/lib/host/transient_error.h"

DIR *listing_open(int directory, const char *name)
{
    const int opened = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = opened < 0 ? NULL : fdopendir(opened);
    if (listing == NULL)
        close_owned(&opened);
    return listing;
}

const char *listing_next(DIR *listing)
{
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

static int compare_nodes(const void *left, const void *right)
{
    return strcmp(((const struct node *)left)->name, ((const struct node *)right)->name);
}

/* The deletion of a file that the snapshot had missed would be lost. */
static void check_skipped(const char *name)
{
    if (is_transient_error(errno))
        fail("cannot examine %s, in a draft's tree: %m", name);
}

static void add_children(struct node *parent, int directory, const char *name, int depth)
{
    if (depth > DEPTH_MAX)
        return;
    DIR *listing = listing_open(directory, name);
    if (listing == NULL) {
        check_skipped(name);
        return;
    }
    for (const char *child; (child = listing_next(listing)) != NULL;) {
        struct file_status status;
        if (file_status_at(dirfd(listing), child, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) <
            0) {
            check_skipped(child);
            continue;
        }
        struct node *node = PUSH(parent->children);
        *node = (struct node){.name = format_text("%s", child),
                              .mode = status.mode,
                              .inode = status.inode,
                              .size = (off_t)status.size,
                              .changed = status.changed};
        if (S_ISDIR(node->mode) && !status.is_mount_root)
            add_children(node, dirfd(listing), child, depth + 1);
    }
    check_skipped(name);
    closedir(listing);
    if (parent->children.count > 0)
        qsort(parent->children.items, parent->children.count, sizeof(*parent), compare_nodes);
}

struct node snapshot_take(int directory)
{
    struct node root = {.mode = S_IFDIR};
    add_children(&root, directory, ".", 0);
    return root;
}

void snapshot_free(struct node *node)
{
    FOR_EACH(child, node->children)
        snapshot_free(child);
    free(node->children.items);
    free(node->name);
}

/* Files get their times from a clock that moves in ticks. */
void snapshot_let_age(void)
{
    struct timespec tick;
    if (clock_getres(CLOCK_REALTIME_COARSE, &tick) == 0)
        nanosleep(&tick, NULL);
}

struct node *snapshot_child(const struct node *directory, const char *name)
{
    if (directory == NULL || directory->children.count == 0)
        return NULL;
    const struct node key = {.name = (char *)name};
    return bsearch(&key, directory->children.items, directory->children.count, sizeof(key),
                   compare_nodes);
}

bool snapshot_holds(const struct node *node, int directory, const char *name)
{
    struct stat now;
    return fstatat(directory, name, &now, AT_SYMLINK_NOFOLLOW) == 0 && now.st_mode == node->mode &&
           now.st_ino == node->inode && now.st_size == node->size &&
           now.st_ctim.tv_sec == node->changed.tv_sec &&
           now.st_ctim.tv_nsec == node->changed.tv_nsec;
}
