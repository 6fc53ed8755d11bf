/*
 * This file makes checked changes on the host. Each step is one atomic call, and leaves its path in
 * a state that the check knows: the old one, the new one, or one of the few in between. A new file
 * is made under a temporary name and renamed. The changes directory keeps its content, so an apply
 * that is cut short can simply be run again.
 */
#include "compiler/tools/changes/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "compiler/base/order.h"
#include "compiler/tools/changes/git/apply_repository.h"
#include "compiler/tools/changes/host_files.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/content.h"

#define ACCESS_LIST "system.posix_acl_access"

struct job {
    const struct changes *changes;
    const char *temporary; /* a name that the workload never knew */
    void *placed;          /* a search tree: one item on the host for each set of hard links */
};

/* One item, with its directory open. */
struct site {
    struct job *job;
    const struct item *item;
    int parent;
    const char *name;
};

static void remove_temporary(const struct job *job, int directory)
{
    if (unlinkat(directory, job->temporary, 0) < 0 && errno == EISDIR)
        unlinkat(directory, job->temporary, AT_REMOVEDIR);
}

static int check(const struct site *site, long result, const char *action)
{
    if (result >= 0)
        return (int)result;
    const int error = errno;
    remove_temporary(site->job, site->parent);
    fail("cannot %s %s: %s; nothing is lost, and the same command goes on from here", action,
         site->item->path, strerror(error));
}

/* The check may have been a while ago. */
static void expect_unchanged(const struct site *site)
{
    const struct stat *seen = &site->item->seen;
    struct stat now;
    check(site, fstatat(site->parent, site->name, &now, AT_SYMLINK_NOFOLLOW), "examine");
    const bool same_content = now.st_size == seen->st_size && now.st_mode == seen->st_mode &&
                              memcmp(&now.st_mtim, &seen->st_mtim, sizeof(now.st_mtim)) == 0;
    if (now.st_ino == seen->st_ino && (S_ISDIR(now.st_mode) || same_content))
        return;
    remove_temporary(site->job, site->parent);
    fail("the host changed %s during the apply, which stopped there", site->item->path);
}

/* Gives a directory `mode`, and leaves it the bits of `kept` that it has. */
static void set_mode(const struct site *site, mode_t kept, mode_t mode)
{
    struct stat status;
    check(site, fstatat(site->parent, site->name, &status, AT_SYMLINK_NOFOLLOW), "examine");
    mode |= status.st_mode & kept;
    if (mode != (status.st_mode & 07777))
        check(site, fchmodat(site->parent, site->name, mode, AT_SYMLINK_NOFOLLOW),
              "set the mode of");
}

static void add_owner_rights(const struct site *site)
{
    if (geteuid() != 0 && site->item->seen.st_uid == geteuid())
        set_mode(site, 07777, S_IRWXU);
}

static void set_final_mode(const struct site *site)
{
    set_mode(site, S_ISUID | S_ISGID, site->item->change.after.mode);
}

static void remove_item(const struct site *site)
{
    expect_unchanged(site);
    const int flags = S_ISDIR(site->item->seen.st_mode) ? AT_REMOVEDIR : 0;
    check(site, unlinkat(site->parent, site->name, flags), "remove");
}

static bool is_replaced(const struct item *item)
{
    return item->seen.st_mode != 0 && !S_ISDIR(item->seen.st_mode) &&
           item->change.after.type != TYPE_DIRECTORY && item->change.after.type != TYPE_ABSENT;
}

/* Without its access list, a file's group would get the rights that the list only capped. */
static void keep_access_list(const struct site *site, int file)
{
    static char list[1 << 16];
    CLOSING const int old = content_open(site->parent, site->name);
    const ssize_t size = old < 0 ? -1 : fgetxattr(old, ACCESS_LIST, list, sizeof(list));
    if (size > 0)
        check(site, fsetxattr(file, ACCESS_LIST, list, (size_t)size, 0), "keep the access list of");
}

static void write_file(const struct site *site)
{
    const struct state *after = &site->item->change.after;
    CLOSING const int source =
        check(site, content_open(site->job->changes->content, after->content), "read the new");
    CLOSING const int file =
        check(site, openat(site->parent, site->job->temporary, O_WRONLY | O_CREAT | O_EXCL, 0600),
              "make");
    FREEING char *const digest = content_digest(source, file);
    errno = digest == NULL ? errno : EBADMSG;
    check(site, digest != NULL && strcmp(digest, after->content) == 0 ? 0 : -1, "write");
    if (is_replaced(site->item))
        keep_access_list(site, file);
    check(site, fchmod(file, after->mode), "set the mode of");
    if (is_replaced(site->item)) /* a power cut must leave one of the two contents */
        check(site, fsync(file), "write");
}

static int compare_links(const void *left, const void *right)
{
    const struct item *a = left;
    const struct item *b = right;
    return FIRST_ORDER(ORDER(a->change.inode, b->change.inode), strcmp(a->root, b->root),
                       ORDER(a->change.after.mode, b->change.after.mode),
                       strcmp(a->change.after.content, b->change.after.content));
}

static void leave_item(void *item)
{
    (void)item;
}

/* The first item of this one's hard links to reach the host, which may be this one. */
static const struct item *first_link(struct job *job, const struct item *item)
{
    if (item->change.inode == 0 || item->change.after.type != TYPE_FILE)
        return item;
    const struct item *const *first = tsearch(item, &job->placed, compare_links);
    if (first == NULL)
        fail("out of memory");
    return *first;
}

static void make_temporary(const struct site *site)
{
    const struct state *after = &site->item->change.after;
    const char *temporary = site->job->temporary;
    const struct item *first = first_link(site->job, site->item);
    if (first != site->item) {
        CLOSING const int parent = host_open_parent(first->path);
        check(site, linkat(parent, last_name(first->path), site->parent, temporary, 0), "link");
    } else if (after->type == TYPE_FILE) {
        write_file(site);
    } else if (after->type == TYPE_SYMLINK) {
        check(site, symlinkat(after->content, site->parent, temporary), "make");
    } else {
        check(site, mkdirat(site->parent, temporary, S_IRWXU), "make");
        /* A default access list would narrow the mode that `mkdirat` is given. */
        set_mode(&(struct site){site->job, site->item, site->parent, temporary}, S_ISGID,
                 after->mode | S_IRWXU);
    }
}

/* A file keeps its owner, and what root adds belongs to its directory's. Others keep the group. */
static void set_owner(const struct site *site)
{
    struct stat model = site->item->seen;
    if (geteuid() != 0 && !is_replaced(site->item))
        return;
    if (!is_replaced(site->item))
        check(site, fstat(site->parent, &model), "examine the directory of");
    const int result =
        fchownat(site->parent, site->job->temporary, geteuid() == 0 ? model.st_uid : (uid_t)-1,
                 model.st_gid, AT_SYMLINK_NOFOLLOW);
    check(site, geteuid() == 0 ? result : 0, "set the owner of");
}

static void put(const struct site *site)
{
    const char *temporary = site->job->temporary;
    make_temporary(site);
    set_owner(site);
    if (is_replaced(site->item))
        expect_unchanged(site);
    int result = (int)syscall(SYS_renameat2, site->parent, temporary, site->parent, site->name,
                              is_replaced(site->item) ? 0 : RENAME_NOREPLACE);
    if (result < 0 && errno == EINVAL) /* NFS knows no flags */
        result = renameat(site->parent, temporary, site->parent, site->name);
    check(site, result, "put in place");
}

static void at_site(struct job *job, const struct item *item, void (*action)(const struct site *))
{
    CLOSING const int parent = host_open_parent(item->path);
    const struct site site = {job, item, parent, last_name(item->path)};
    check(&site, parent, "reach");
    action(&site);
}

/* Content that is missing or damaged must be found before anything is touched. */
static void verify_content(const struct changes *changes)
{
    struct job job = {.changes = changes};
    FOR_EACH(item, changes->items) {
        const struct state *after = &item->change.after;
        if (item->excluded || item->done || after->type != TYPE_FILE ||
            first_link(&job, item) != item)
            continue;
        FREEING char *const digest = state_content(changes->content, after->content, TYPE_FILE);
        if (digest == NULL || strcmp(digest, after->content) != 0)
            fail("%s is damaged: the content of %s is %s; nothing was applied", changes->name,
                 item->path, digest == NULL ? "missing" : "not what the run left");
    }
    tdestroy(job.placed, leave_item);
}

/* The git that this program starts must not obey a file of the workload's, so those come last. */
static bool comes_after_git(const struct item *item)
{
    return item->warning != NULL && item->change.after.type != TYPE_DIRECTORY;
}

static void add_all(struct job *job, bool after_git)
{
    FOR_EACH(item, job->changes->items)
        if (!item->excluded && item->done)
            first_link(job, item);
    FOR_EACH(item, job->changes->items) {
        const enum file_type type = item->change.after.type;
        const bool exists = type == TYPE_DIRECTORY && S_ISDIR(item->seen.st_mode);
        if (item->excluded || item->done || type == TYPE_ABSENT || exists ||
            comes_after_git(item) != after_git)
            continue;
        if (item->follows_init)
            (void)host_examine(item->path, &item->seen);
        at_site(job, item, put);
    }
}

static bool must_go(const struct item *item)
{
    const bool stays = S_ISDIR(item->seen.st_mode) && item->change.after.type == TYPE_DIRECTORY;
    return !item->excluded && item->seen.st_mode != 0 && !stays && !is_replaced(item);
}

static void remove_temporaries(const struct job *job)
{
    FOR_EACH(item, job->changes->items) {
        CLOSING const int parent = host_open_parent(item->path);
        remove_temporary(job, parent);
    }
}

void changes_apply(const struct changes *changes)
{
    struct job job = {.changes = changes,
                      .temporary = arena_format(changes->arena, ".ambit-%s", changes->id)};
    const struct item *items = changes->items.items;
    verify_content(changes);
    const mode_t users_mask = umask(0);
    CLOSING const int marker = openat(changes->directory, CHANGES_MARKER,
                                      O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (marker < 0)
        fail("cannot write to %s: %m; nothing was applied", changes->name);

    FOR_EACH(item, changes->items)
        if (!item->excluded && S_ISDIR(item->seen.st_mode))
            at_site(&job, item, add_owner_rights);
    if (changes->interrupted)
        remove_temporaries(&job);
    for (size_t i = changes->items.count; i-- > 0;)
        if (must_go(&items[i]))
            at_site(&job, &items[i], remove_item);
    add_all(&job, false);
    umask(users_mask);
    repositories_apply(changes);
    umask(0);
    add_all(&job, true);
    for (size_t i = changes->items.count; i-- > 0;)
        if (!items[i].excluded && items[i].change.after.type == TYPE_DIRECTORY)
            at_site(&job, &items[i], set_final_mode);
    umask(users_mask);

    must(unlinkat(changes->directory, CHANGES_MARKER, 0), "mark the apply as finished");
    tdestroy(job.placed, leave_item);
}
