/*
 * This file walks a tree to fill its index, and later to find what has changed. The planner, the
 * clean-up and `ambit` call it, with the caller's rights over files.
 *
 * No failure is reported here. A directory that cannot be read, lies too deep or is one too many is
 * marked as one that may hold any name, so the scan goes there and meets the failure itself.
 */
#include "enforcer/services/plan/index_walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/work_stack.h"

#define SECOND_NS INT64_C(1000000000)

enum {
    SETTLING_NS = 100000000, /* many ticks of the clock from which files get their times */
    DIRECTORIES_IN_A_JOB = 32,
    MOST_LOOKUPS = 4, /* more cost as much as a listing */
    LISTING_SIZE = 32 << 10
};

/* The indexes leave so much of the pool to the plan. They have room for half a million names. */
static const size_t spare_bytes = 96 << 20;

/*
 * Each of these gives a directory a new time of change whenever its entries change, from this
 * machine's clock. A network file system or FUSE need not, so those are not indexed.
 */
static const struct filesystem {
    uint32_t magic;
    bool counts_subdirectories; /* a directory with two links has none */
} filesystems[] = {
    {EXT4_SUPER_MAGIC, true}, {XFS_SUPER_MAGIC, true},    {F2FS_SUPER_MAGIC, true},
    {TMPFS_MAGIC, true},      {BTRFS_SUPER_MAGIC, false}, {OVERLAYFS_SUPER_MAGIC, false},
};

struct walk {
    bool compares;
    const word_list *names;
    struct wildcard wildcards[MOST_INDEXED_NAMES];
    struct pattern patterns[MOST_INDEXED_NAMES]; /* one for each name */
    uint32_t all_names;
    bool looks_names_up;
    uid_t user;
    int64_t settled_ns;
    pthread_mutex_t pool_lock;
};

/* A directory whose children are to be visited. */
struct parent {
    struct indexed_directory *directory;
    const struct filesystem *filesystem;
};

struct job {
    struct walk *walk;
    struct parent parent;
    size_t first_child;
    char *path;
};

int index_compare_names(const void *left, const void *right)
{
    return strcmp(((const struct indexed_directory *)left)->name,
                  ((const struct indexed_directory *)right)->name);
}

static void give_up(struct indexed_directory *directory)
{
    directory->holds = ANY_NAME;
    directory->children.count = 0;
    directory->stamp = (struct directory_stamp){0};
}

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec < INT64_MAX / SECOND_NS && time.tv_sec > 0
               ? time.tv_sec * SECOND_NS + time.tv_nsec
               : INT64_MAX;
}

/*
 * It must be taken before the directory is read. Two changes within one tick of the clock leave the
 * same time, so a recent time proves nothing. Nor does that of a disk which keeps whole seconds.
 */
static struct directory_stamp stamp_of(const struct walk *walk, const struct stat *status)
{
    const int64_t changed = nanoseconds(status->st_ctim);
    const bool is_proof = changed < walk->settled_ns && status->st_ctim.tv_nsec != 0;
    return (struct directory_stamp){status->st_dev, status->st_ino, is_proof ? changed : 0};
}

static bool is_same_directory(const struct indexed_directory *directory, const struct stat *status)
{
    return S_ISDIR(status->st_mode) && status->st_dev == directory->stamp.device &&
           status->st_ino == directory->stamp.inode;
}

bool index_is_unchanged(const struct indexed_directory *directory, const struct stat *status)
{
    return is_same_directory(directory, status) &&
           nanoseconds(status->st_ctim) == directory->stamp.changed_ns;
}

static void compare(int parent, struct indexed_directory *directory)
{
    struct stat status;
    if (directory->stamp.inode == 0 ||
        fstatat(parent, directory->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !is_same_directory(directory, &status))
        give_up(directory);
    else if (!index_is_unchanged(directory, &status))
        directory->holds = ANY_NAME;
}

static uint32_t names_matching(const struct walk *walk, const char *name, unsigned char type)
{
    uint32_t names = 0;
    for (size_t i = 0; i < walk->names->count; i++)
        if (pattern_match(&walk->patterns[i], name, type) != MATCH_NONE ||
            pattern_resembles(&walk->patterns[i], name))
            names |= UINT32_C(1) << i;
    return names;
}

/* The scan reports a directory that it may not list, so the index must not pass over that one. */
static bool may_be_listed(const struct walk *walk, const struct stat *status)
{
    const mode_t everyone = S_IRUSR | S_IRGRP | S_IROTH;
    return status->st_uid == walk->user ? status->st_mode & S_IRUSR
                                        : (status->st_mode & everyone) == everyone;
}

/*
 * Most directories hold no others. To ask such a one for a few names takes less than half as long
 * as to list it, however many files it has. Returns false if it must be listed.
 */
static bool look_names_up(const struct walk *walk, int at, const struct parent *parent,
                          struct indexed_directory *directory)
{
    struct stat status;
    if (!walk->looks_names_up || !parent->filesystem->counts_subdirectories ||
        fstatat(at, directory->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISDIR(status.st_mode) || status.st_nlink != 2 ||
        status.st_dev != parent->directory->stamp.device || !may_be_listed(walk, &status))
        return false;
    directory->stamp = stamp_of(walk, &status);
    char path[2 * (NAME_MAX + 1)];
    char *const name = stpcpy(stpcpy(path, directory->name), "/");
    for (size_t i = 0; i < walk->names->count; i++) {
        stpcpy(name, walk->names->items[i]);
        if (fstatat(at, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
            directory->holds |= UINT32_C(1) << i;
        else if (errno != ENOENT)
            give_up(directory);
    }
    return true;
}

/* Returns false if the pool has no room for them. */
static bool adopt(struct walk *walk, struct indexed_directory *directory, const word_list *children)
{
    const size_t count = children->count;
    pthread_mutex_lock(&walk->pool_lock);
    const bool fits = pool_room() > spare_bytes + count * (sizeof(*directory) + NAME_MAX + 1);
    struct indexed_directory *items = fits ? pool_alloc(count * sizeof(*items)) : NULL;
    for (size_t i = 0; fits && i < count; i++)
        items[i] = (struct indexed_directory){.name = pool_text(children->items[i])};
    pthread_mutex_unlock(&walk->pool_lock);
    if (fits) {
        qsort(items, count, sizeof(*items), index_compare_names);
        directory->children.items = items;
        directory->children.count = count;
    }
    return fits;
}

/* A scan seldom goes on beneath a directory that every pattern has matched, so that is left out. */
static bool take_entry(const struct walk *walk, struct indexed_directory *directory,
                       const struct dirent *entry, word_list *children)
{
    const char *name = entry->d_name;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return true;
    const uint32_t names = names_matching(walk, name, entry->d_type);
    directory->holds |= names;
    if (entry->d_type != DT_DIR || names == walk->all_names)
        return entry->d_type != DT_UNKNOWN;
    char *copy = strdup(name);
    if (copy != NULL)
        *PUSH(*children) = copy;
    return copy != NULL;
}

/* `readdir` would add three calls and an allocation to each directory's four calls. */
static bool list(struct walk *walk, int descriptor, struct indexed_directory *directory)
{
    alignas(struct dirent) char buffer[LISTING_SIZE];
    word_list children = {0};
    bool is_whole = true;
    long size = 0;
    while (is_whole && (size = syscall(SYS_getdents64, descriptor, buffer, sizeof(buffer))) > 0) {
        for (long at = 0; is_whole && at < size;) {
            const struct dirent *entry = (const struct dirent *)(buffer + at);
            is_whole = take_entry(walk, directory, entry, &children);
            at += entry->d_reclen;
        }
    }
    is_whole = is_whole && size == 0 && (children.count == 0 || adopt(walk, directory, &children));
    FOR_EACH(name, children)
        free((void *)*name);
    free((void *)children.items);
    return is_whole;
}

static const struct filesystem *filesystem_of(int descriptor)
{
    struct statfs status;
    if (fstatfs(descriptor, &status) == 0)
        for (size_t i = 0; i < COUNT_OF(filesystems); i++)
            if ((uint32_t)status.f_type == filesystems[i].magic)
                return &filesystems[i];
    return NULL;
}

/* `parent` is NULL for the top. Returns the directory's file system if it has listed it. */
static const struct filesystem *fill(struct walk *walk, int at, const struct parent *parent,
                                     struct indexed_directory *directory)
{
    if (parent != NULL && look_names_up(walk, at, parent, directory))
        return NULL;
    CLOSING const int descriptor =
        openat(at, directory->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    const struct filesystem *filesystem = NULL;
    struct stat status;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0) {
        directory->stamp = stamp_of(walk, &status);
        filesystem = parent != NULL && status.st_dev == parent->directory->stamp.device
                         ? parent->filesystem
                         : filesystem_of(descriptor);
    }
    if (filesystem == NULL || !list(walk, descriptor, directory))
        give_up(directory);
    return filesystem;
}

/* `path` is that of the parent's parent, or NULL for the top. */
static struct job *make_job(struct walk *walk, struct parent parent, const char *path)
{
    const char *name = parent.directory->name;
    struct job *job = allocate(sizeof(*job));
    *job = (struct job){walk, parent, 0, allocate((path ? strlen(path) : 0) + strlen(name) + 2)};
    stpcpy(path == NULL ? job->path : stpcpy(stpcpy(job->path, path), "/"), name);
    return job;
}

/*
 * The parent is opened by its path, so that no descriptor waits with a job. That may lead through a
 * new symlink, and so it must be the inode that was seen there.
 */
static void visit_children(struct work_stack *stack, void *untyped)
{
    FREEING struct job *const job = untyped;
    FREEING char *const path = job->path;
    struct walk *walk = job->walk;
    const struct indexed_directory *own = job->parent.directory;
    const size_t end = MIN(job->first_child + DIRECTORIES_IN_A_JOB, own->children.count);
    if (end < own->children.count) {
        struct job *rest = allocate(sizeof(*rest));
        *rest = (struct job){walk, job->parent, end, format_text("%s", path)};
        work_stack_add(stack, rest);
    }
    CLOSING const int at = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    const bool is_reached = at >= 0 && fstat(at, &status) == 0 && is_same_directory(own, &status);
    for (size_t i = job->first_child; i < end; i++) {
        struct parent child = {.directory = &own->children.items[i]};
        if (!is_reached)
            give_up(child.directory);
        else if (walk->compares)
            compare(at, child.directory);
        else
            child.filesystem = fill(walk, at, &job->parent, child.directory);
        if (child.directory->children.count > 0)
            work_stack_add(stack, make_job(walk, child, path));
    }
}

/* The recursion is bounded, since no directory was opened whose path has PATH_MAX bytes. */
static uint32_t add_up(struct indexed_directory *directory)
{
    FOR_EACH(child, directory->children)
        directory->holds |= add_up(child);
    return directory->holds;
}

static void visit_tree(struct walk *walk, struct parent top)
{
    if (top.directory->children.count > 0)
        work_stack_run(visit_children, make_job(walk, top, NULL));
    add_up(top.directory);
}

void index_walk_fill(struct directory_index *index)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    struct walk walk = {.names = &index->names,
                        .looks_names_up = index->names.count <= MOST_LOOKUPS,
                        .user = geteuid(),
                        .settled_ns = now.tv_sec * SECOND_NS + now.tv_nsec - SETTLING_NS,
                        .pool_lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < index->names.count; i++) {
        const char *name = index->names.items[i];
        walk.wildcards[i].pattern = pool_join("**", name, strlen(name));
        walk.patterns[i] = pattern_at(&walk.wildcards[i], walk.wildcards[i].pattern);
        walk.all_names |= UINT32_C(1) << i;
        walk.looks_names_up &=
            walk.patterns[i].star == NULL && !walk.patterns[i].any_link && strlen(name) <= NAME_MAX;
    }
    index->top.holds = 0;
    visit_tree(&walk, (struct parent){&index->top, fill(&walk, AT_FDCWD, NULL, &index->top)});
}

void index_walk_compare(struct directory_index *index)
{
    compare(AT_FDCWD, &index->top);
    visit_tree(&(struct walk){.compares = true}, (struct parent){.directory = &index->top});
}
