/*
 * This file carries changes between the two sides of a copy. Each file arrives by a rename, so a
 * reader never sees half of one. No setuid, setgid or sticky bit is carried, and no special file.
 */
#include "enforcer/services/keep/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/transient_error.h"

enum {
    /* A tmpfs of a given size holds a few more names than these two allow: see core/mounts.c. */
    BYTES_A_NAME = 2048,
    SPARE_NAMES = 4096,
    SETTLED_MS = 50,
    MOST_COMPLAINTS = 10
};

/* One pass from one side to the other. */
struct transfer {
    struct copy *copy;
    struct copy_side *from;
    struct copy_side *to;
    uint64_t bytes; /* that the state folder holds, if it is the destination */
    uint64_t names;
};

static bool is_saving(const struct transfer *transfer)
{
    return transfer->to == &transfer->copy->stored;
}

static const char *reason_for(const struct copy *copy, int error)
{
    if (error == EDQUOT)
        return "it does not fit in the rule's size";
    if (copy->inside.tree.is_file && error == EISDIR)
        return "it is a directory; add `directory` to the rule";
    return copy->inside.tree.is_file && error == EINVAL ? "it is not a regular file"
                                                        : strerror(error);
}

static void complain(const struct transfer *transfer, const char *path, int error)
{
    struct copy *copy = transfer->copy;
    char rule[512];
    policy_cite(&copy->launch->bundle.policy, copy->item->origin, rule, sizeof(rule));
    /* A workload that missed its file would start afresh, and save that over what was kept. */
    if (!copy->is_loaded && is_transient_error(error))
        fail("%s: cannot restore %s%s: %s", rule, copy->item->path, path, reason_for(copy, error));
    copy->has_lost |= is_saving(transfer);
    if (++copy->complaints <= MOST_COMPLAINTS)
        notice("%s: %s%s is not %s: %s%s", rule, copy->item->path, path,
               is_saving(transfer) ? "kept" : "restored", reason_for(copy, error),
               copy->complaints == MOST_COMPLAINTS ? "; no more such files will be named" : "");
}

/* Root makes the files inside, and they must be the workload's. */
static int give_away(const struct transfer *transfer, int file)
{
    const struct user *workload = &transfer->copy->launch->workload;
    return is_saving(transfer) || geteuid() != 0 ? 0 : fchown(file, workload->uid, workload->gid);
}

/* Opens the directory of a node on the receiving side, and points `name` into `whole`. */
static int open_parent(const struct transfer *transfer, char *whole, const char **name, bool make)
{
    int directory = fcntl(transfer->to->tree.root, F_DUPFD_CLOEXEC, 0);
    for (*name = strsep(&whole, "/"); whole != NULL && directory >= 0;
         *name = strsep(&whole, "/")) {
        CLOSING const int above = directory;
        const bool is_new = make && mkdirat(above, *name, 0755) == 0;
        directory = kept_open(above, *name, O_RDONLY | O_DIRECTORY);
        if (is_new && directory >= 0 && give_away(transfer, directory) < 0) {
            close_owned(&directory);
            return -1;
        }
    }
    return directory;
}

/* A tmpfs gives each file whole pages, which are larger on some aarch64 kernels. */
static uint64_t page_size(void)
{
    return (uint64_t)getpagesize();
}

/* A hole takes no room in a tmpfs, but is written out here, so the length is what counts. */
static uint64_t cost_of(const struct copy *copy, const struct stat *status)
{
    const uint64_t length = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    return copy->inside.tree.is_file ? length : roundup(length, page_size());
}

static int copy_bytes(int from, int to, off_t length)
{
    static char buffer[64 << 10];
    while (length > 0) {
        const ssize_t got = read(from, buffer, (size_t)MIN(length, (off_t)sizeof(buffer)));
        if (got <= 0)
            return (int)got;
        if (write_all(to, buffer, (size_t)got) < 0)
            return -1;
        length -= got;
    }
    return 0;
}

/* `made` gets the status of the new file. */
static int write_file(const struct transfer *transfer, const struct kept_node *node, int directory,
                      const char *name, struct stat *made)
{
    const struct kept_tree *from = &transfer->from->tree;
    FREEING char *const path = format_text("%s%s", from->top, node->path);
    CLOSING const int source = kept_open_unlocked(from->root, path, S_IFREG);
    CLOSING const int file =
        source < 0 ? -1 : openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const struct timespec times[] = {node->status.st_atim, node->status.st_mtim};
    if (file < 0 || copy_bytes(source, file, node->status.st_size) < 0 ||
        fchmod(file, (node->status.st_mode & 0777) | S_IRUSR) < 0 || futimens(file, times) < 0 ||
        give_away(transfer, file) < 0)
        return -1;
    return fstat(file, made);
}

static int write_link(const struct transfer *transfer, const struct kept_node *node, int directory,
                      const char *name)
{
    const struct kept_tree *from = &transfer->from->tree;
    char target[PATH_MAX] = "";
    FREEING char *const path = format_text("%s%s", from->top, node->path);
    CLOSING const int link = kept_open(from->root, path, O_PATH);
    if (link < 0 || readlinkat(link, "", target, sizeof(target) - 1) < 0)
        return -1;
    return symlinkat(target, directory, name);
}

static int put_directory(const struct transfer *transfer, const struct kept_node *node, int parent,
                         const char *name)
{
    if (mkdirat(parent, name, S_IRWXU) < 0 && errno != EEXIST)
        return -1;
    CLOSING const int directory = kept_open_unlocked(parent, name, S_IFDIR);
    if (directory < 0 || fchmod(directory, (node->status.st_mode & 0777) | S_IRWXU) < 0)
        return -1;
    return give_away(transfer, directory);
}

/*
 * A single kept file is copied in both directions, so the new one is noted as known, or it would be
 * copied back. Only the ctime, which the rename has changed, is read anew: the workload may have
 * written to the file already.
 */
static void remember_file(struct copy_side *side, int parent, const char *name, struct stat made)
{
    struct stat renamed;
    if (fstatat(parent, name, &renamed, AT_SYMLINK_NOFOLLOW) == 0)
        made.st_ctim = renamed.st_ctim;
    kept_free(&side->known);
    *PUSH(side->known) = (struct kept_node){format_text("%s", ""), made};
}

static int put_by_rename(const struct transfer *transfer, const struct kept_node *node, int parent,
                         const char *name)
{
    uint64_t random = 0;
    struct stat made;
    must(getentropy(&random, sizeof(random)), "draw random numbers");
    FREEING char *const temporary = format_text(".ambit-%jx", (uintmax_t)random);
    const int written = S_ISLNK(node->status.st_mode)
                            ? write_link(transfer, node, parent, temporary)
                            : write_file(transfer, node, parent, temporary, &made);
    if (written < 0 || renameat(parent, temporary, parent, name) < 0) {
        const int error = errno;
        (void)unlinkat(parent, temporary, 0);
        errno = error;
        return -1;
    }
    if (transfer->to->tree.is_file)
        remember_file(transfer->to, parent, name, made);
    return 0;
}

/* Returns -1 with errno set, to EDQUOT if the state folder would hold more than the size. */
static int put(struct transfer *transfer, const struct kept_node *node)
{
    const struct copy *copy = transfer->copy;
    const char *name = NULL;
    struct stat old = {0};
    FREEING char *const whole = format_text("%s%s", transfer->to->tree.top, node->path);
    const bool has_room = transfer->names < copy->item->size / BYTES_A_NAME + SPARE_NAMES;
    CLOSING const int parent = open_parent(transfer, whole, &name, has_room);
    if (parent < 0)
        return -1;
    const bool is_new = fstatat(parent, name, &old, AT_SYMLINK_NOFOLLOW) < 0;
    const uint64_t others = transfer->bytes - MIN(transfer->bytes, cost_of(copy, &old));
    const uint64_t bytes = others + cost_of(copy, &node->status);
    const uint64_t most =
        copy->inside.tree.is_file ? copy->item->size : roundup(copy->item->size, page_size());
    if (bytes > most || (is_new && !has_room)) {
        errno = EDQUOT;
        return -1;
    }
    if ((S_ISDIR(node->status.st_mode) ? put_directory : put_by_rename)(transfer, node, parent,
                                                                        name) < 0)
        return -1;
    transfer->bytes = bytes;
    transfer->names += is_new;
    return 0;
}

/* A directory stays if another run has put something in it. */
static void take_away(const struct transfer *transfer, const struct kept_node *node)
{
    const char *name = NULL;
    FREEING char *const whole = format_text("%s%s", transfer->to->tree.top, node->path);
    CLOSING const int parent = open_parent(transfer, whole, &name, false);
    const int flags = S_ISDIR(node->status.st_mode) ? AT_REMOVEDIR : 0;
    if ((parent < 0 || unlinkat(parent, name, flags) < 0) && errno != ENOENT &&
        errno != ENOTEMPTY && errno != ENOTDIR && errno != EISDIR)
        complain(transfer, node->path, errno);
    if (transfer->to->tree.is_file)
        kept_free(&transfer->to->known);
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* The ctime shows a change after which the mtime was put back, as by `cp -p`. */
static bool has_changed(const struct copy_side *side, const struct kept_node *node)
{
    const struct kept_node *known = kept_find(&side->known, node->path);
    if (known == NULL || known->status.st_mode != node->status.st_mode)
        return true;
    const struct stat *a = &known->status;
    const struct stat *b = &node->status;
    return !S_ISDIR(b->st_mode) &&
           (a->st_ino != b->st_ino || a->st_size != b->st_size ||
            !same_time(a->st_mtim, b->st_mtim) || !same_time(a->st_ctim, b->st_ctim));
}

static void count_stored(struct transfer *transfer)
{
    int error = 0;
    kept_nodes nodes = kept_list(&transfer->to->tree, &error);
    FOR_EACH(node, nodes)
        transfer->bytes += cost_of(transfer->copy, &node->status);
    transfer->names = nodes.count;
    kept_free(&nodes);
}

/* What shrinks goes first, so that a tree which fits at the end also fits on the way. */
static void put_changes(struct transfer *transfer, const kept_nodes *now)
{
    for (int shrinking = 1; shrinking >= 0; shrinking--)
        FOR_EACH(node, *now) {
            const struct kept_node *known = kept_find(&transfer->from->known, node->path);
            const bool shrinks = known != NULL && S_ISREG(node->status.st_mode) &&
                                 node->status.st_size < known->status.st_size;
            if (shrinks == shrinking && has_changed(transfer->from, node) &&
                put(transfer, node) < 0)
                complain(transfer, node->path, errno);
        }
}

/* Returns false if there was no change. What cannot be listed is not taken for deleted. */
static bool carry(struct copy *copy, struct copy_side *from, struct copy_side *to, bool is_last)
{
    struct transfer transfer = {copy, from, to, 0, 0};
    int error = 0;
    kept_nodes now = kept_list(&from->tree, &error);
    bool changed = now.count != from->known.count;
    FOR_EACH(node, now)
        changed = changed || has_changed(from, node);
    if (changed && is_saving(&transfer))
        copy->has_lost = false;
    if (error != 0 && is_last)
        complain(&transfer, from->tree.is_file ? "" : "/...", error);
    if (!changed || (error != 0 && from->tree.is_file)) {
        kept_free(&now);
        return changed;
    }
    for (size_t i = from->known.count; error == 0 && i-- > 0;) {
        const struct kept_node *old = &from->known.items[i];
        const struct kept_node *new = kept_find(&now, old->path);
        if (new == NULL || (new->status.st_mode &S_IFMT) != (old->status.st_mode & S_IFMT))
            take_away(&transfer, old);
    }
    if (is_saving(&transfer))
        count_stored(&transfer);
    put_changes(&transfer, &now);
    kept_free(&from->known);
    from->known = now;
    return true;
}

/* The trees and links that other rules put beneath a kept directory are no part of it. */
static word_list paths_of_other_rules(const struct grants *grants, const char *directory)
{
    word_list paths = {0};
    const char *last = NULL;
    FOR_EACH(grant, *grants) {
        if (!path_within(grant->path, directory) ||
            (last != NULL && path_within(grant->path, last)))
            continue;
        const struct grant *tree = match_path(grants, grant->path).tree;
        const bool is_part = strcmp(tree->path, directory) == 0 || (tree->entry.flags & RULE_FILE);
        if (!is_part || grant->entry.kind == MOUNT_LINK) {
            last = grant->path;
            *PUSH(paths) = last + strlen(directory);
        }
    }
    return paths;
}

struct copy copy_open(const struct plan *plan, const struct kept_item *item, int entry, int tmpfs)
{
    const bool is_file = S_ISREG(item->type);
    const word_list excluded = paths_of_other_rules(&plan->view.grants, item->path);
    const char *below = item->path + strlen(item->tmpfs);
    return (struct copy){
        .launch = plan->view.roots.launch,
        .item = item,
        .inside.tree = {tmpfs, is_file ? below + (*below == '/') : ".", excluded, is_file, true},
        .stored.tree = {entry, item->stored, excluded, is_file, true},
        .lock = must(kept_open(entry, STATE_FILES, O_RDONLY | O_DIRECTORY), "open the kept files"),
    };
}

static void lock(const struct copy *copy, int operation)
{
    must(flock(copy->lock, operation), "lock the kept files");
}

void copy_load(struct copy *copy)
{
    int error = 0;
    struct transfer stored = {.copy = copy, .to = &copy->stored};
    lock(copy, LOCK_EX);
    count_stored(&stored);
    if (stored.bytes > roundup(copy->item->size, copy->inside.tree.is_file ? 1 : page_size()))
        fail_rule(&copy->launch->bundle.policy, copy->item->origin,
                  "the %ju bytes that are kept do not fit; raise the size, or delete them with "
                  "`ambit kept`",
                  (uintmax_t)stored.bytes);
    carry(copy, &copy->stored, &copy->inside, true);
    lock(copy, LOCK_UN);
    kept_free(&copy->inside.known);
    copy->inside.known = kept_list(&copy->inside.tree, &error);
    if (is_transient_error(error))
        complain(&(struct transfer){.copy = copy, .to = &copy->inside}, "", error);
    copy->is_loaded = true;
}

/* A file that is written in place is left alone until it has been quiet for a moment. */
static bool is_being_written(const struct copy *copy)
{
    struct stat status;
    struct timespec now;
    CLOSING const int file = kept_open(copy->inside.tree.root, copy->inside.tree.top, O_PATH);
    if (file < 0 || fstat(file, &status) < 0 || clock_gettime(CLOCK_REALTIME, &now) < 0)
        return false;
    const int64_t age_ms = (now.tv_sec - status.st_ctim.tv_sec) * 1000 +
                           (now.tv_nsec - status.st_ctim.tv_nsec) / 1000000;
    return llabs(age_ms) < SETTLED_MS;
}

void copy_refresh(struct copy *copy)
{
    if (is_being_written(copy) || flock(copy->lock, LOCK_EX | LOCK_NB) < 0)
        return;
    if (!carry(copy, &copy->inside, &copy->stored, false))
        carry(copy, &copy->stored, &copy->inside, false);
    lock(copy, LOCK_UN);
}

/* A file that could not be saved earlier, as on a disk that was full, is tried once more. */
bool copy_save(struct copy *copy)
{
    if (copy->has_lost)
        kept_free(&copy->inside.known);
    lock(copy, LOCK_EX);
    carry(copy, &copy->inside, &copy->stored, true);
    lock(copy, LOCK_UN);
    return !copy->has_lost;
}
