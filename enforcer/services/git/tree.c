/*
 * This file holds the rules of a view. The host's git may read any file at any moment, so no file
 * of a checked class ever holds unchecked content on the host, and neither does its lock.
 */
#include "enforcer/services/git/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/plan/git/locate.h"
#include "enforcer/services/plan/pool.h"

enum {
    DEEPEST_MOVED = 64
};

static const char *relative_path(const struct entry *entry)
{
    const char *rest = entry->path + strlen(entry->tree->root.name);
    return rest + (*rest == '/');
}

int entry_find(struct entry *entry, const struct served_tree *tree, struct node *node,
               const char *name)
{
    const int error = node_path(node, name, entry->path);
    if (error != 0)
        return error;
    entry->tree = tree;
    entry->directory = tree->directory;
    entry->node = name == NULL ? node : node_find(node, name);
    const char *relative = relative_path(entry);
    char *slash = strrchr(relative, '/');
    entry->name = slash != NULL ? slash + 1 : *relative != '\0' ? relative : ".";
    if (slash == NULL)
        return 0;
    const struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                                 .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    *slash = '\0';
    entry->directory = (int)syscall(SYS_openat2, tree->directory, relative, &how, sizeof(how));
    *slash = '/';
    entry->owns_directory = entry->directory >= 0;
    return entry->owns_directory ? 0 : errno;
}

void entry_close(const struct entry *entry)
{
    if (entry->owns_directory)
        close(entry->directory);
}

struct git_name entry_name(const struct entry *entry, bool is_directory)
{
    return entry->tree->served == SERVED_WORK_TREE
               ? git_name_in_work_tree(relative_path(entry), is_directory)
               : git_name_on_host(entry->path, strlen(entry->tree->root.name), is_directory);
}

int entry_refuse(const struct entry *entry, int error, const char *reason)
{
    static struct packet packet;
    const char *const texts[] = {entry->path, "", "", reason};
    packet_begin(
        &packet,
        (struct event){.kind = EVENT_WRITE, .cause = CAUSE_GIT, .origin = entry->tree->origin});
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        packet_add(&packet, texts[i]);
    packet_send(&packet, entry->tree->events);
    return error;
}

/* As elsewhere, a file that the workload itself makes at a hidden name is its own. */
static bool is_hidden(const struct entry *entry)
{
    struct stat status;
    const struct view *view = entry->tree->context.view;
    return view_hides(view, entry->path) && !(entry->node != NULL && entry->node->made_here) &&
           (fstatat(entry->directory, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
            errno != ENOENT);
}

int entry_may_be_looked_up(const struct entry *entry)
{
    FREEING char *const parent =
        format_text("%.*s", (int)(entry->name - entry->path) - 1, entry->path);
    return view_hides(entry->tree->context.view, parent) ? EACCES : 0;
}

int entry_may_read(const struct entry *entry)
{
    return is_hidden(entry) ? EACCES : 0;
}

static int follow_policy(const struct entry *entry)
{
    const struct path_verdict verdict = match_path(&entry->tree->context.view->grants, entry->path);
    if (is_hidden(entry))
        return EACCES;
    return verdict.protect == NULL && kind_info(verdict.tree->entry.kind)->writable ? 0 : EROFS;
}

/* Git takes a directory for a repository by these three. Without them it would look further. */
static bool is_essential(const struct entry *entry)
{
    const char *path = relative_path(entry);
    return entry->tree->served == SERVED_GIT_DIRECTORY &&
           (strcasecmp(path, "HEAD") == 0 || strcasecmp(path, "objects") == 0 ||
            strcasecmp(path, "refs") == 0 || strcasecmp(path, "config") == 0);
}

bool entry_is_lock(const struct entry *entry)
{
    const char *suffix = strrchr(entry->name, '.');
    return suffix != NULL && strcasecmp(suffix, GIT_LOCK_SUFFIX) == 0;
}

/* The workload cannot see such a worktree, so its git takes it for abandoned. */
static bool belongs_to_hosts_worktree(const struct entry *entry, const struct git_name *name)
{
    if (!name->in_worktree || entry_is_lock(entry))
        return false;
    const int length = (int)(name->own - entry->path) - (*name->own != '\0');
    FREEING char *const git_directory = format_text("%.*s", length, entry->path);
    FREEING char *const link = git_read(git_directory, "gitdir", NULL);
    FREEING char *const work_tree = git_worktree_named(git_directory, link);
    pool_open();
    return work_tree != NULL && is_hosts_worktree(&entry->tree->context, work_tree);
}

static int refuse_hosts_worktree(const struct entry *entry)
{
    return entry_refuse(entry, EROFS,
                        "it belongs to a worktree that still exists on the host, out of this "
                        "sandbox's sight");
}

int entry_may_write(const struct entry *entry, bool is_directory)
{
    const struct git_name name = entry_name(entry, is_directory);
    if (*relative_path(entry) != '\0' && git_class_is_refused(name.class))
        return entry_refuse(entry, EROFS, git_class_reason(name.class));
    if (name.class == GIT_WORK_TREE_LINK && belongs_to_hosts_worktree(entry, &name))
        return refuse_hosts_worktree(entry);
    return follow_policy(entry);
}

static char *check(const struct entry *entry, struct git_file *file)
{
    file->path = entry->path;
    file->name = entry_name(entry, false);
    return contents_check(&entry->tree->context, file);
}

/*
 * If the workload could swap a lock of the host's for an empty one, the host's git would rename
 * that over the settings, or over HEAD.
 */
int entry_may_remove(const struct entry *entry, bool is_directory)
{
    const struct git_name name = entry_name(entry, is_directory);
    const int error = entry_may_write(entry, is_directory);
    if (error != 0)
        return error;
    if (is_essential(entry))
        return entry_refuse(entry, EROFS,
                            "without it, the host's git would look for another repository");
    if (belongs_to_hosts_worktree(entry, &name))
        return refuse_hosts_worktree(entry);
    if ((name.class == GIT_CONFIG || name.class == GIT_HEAD) && entry_is_lock(entry) &&
        !(entry->node != NULL && entry->node->made_here))
        return entry_refuse(entry, EROFS,
                            "it is another's lock; if it is stale, remove it on the host");
    if (name.class != GIT_CONFIG || entry_is_lock(entry))
        return 0;
    struct git_file nothing = {.text = allocate(1)};
    FREEING char *const fault = check(entry, &nothing);
    free(nothing.text);
    return fault == NULL ? 0 : entry_refuse(entry, EROFS, fault);
}

int entry_may_be_symlink(const struct entry *entry, const char *target)
{
    const enum git_class class = entry_name(entry, false).class;
    if (entry->tree->served == SERVED_WORK_TREE
            ? class == GIT_DATA && !leads_to_work_tree(&entry->tree->context, entry->path)
            : class == GIT_LINK_PROBE && strcmp(target, "testing") == 0)
        return follow_policy(entry);
    return entry_refuse(entry, EROFS, "the host's git would write wherever a symlink here leads");
}

/* Takes over `directory`. A rule or a `.git` file may mean something else under another name. */
static bool holds_only_data(struct entry *from, struct entry *to, int directory, int depth)
{
    DIR *stream = directory < 0 || depth > DEEPEST_MOVED ? NULL : fdopendir(directory);
    const size_t lengths[] = {strlen(from->path), strlen(to->path)};
    const struct view *view = from->tree->context.view;
    bool plain = stream != NULL;
    for (const struct dirent *item; plain && (errno = 0, item = readdir(stream)) != NULL;) {
        if (strcmp(item->d_name, ".") == 0 || strcmp(item->d_name, "..") == 0)
            continue;
        for (size_t side = 0; plain && side < 2; side++) {
            struct entry *entry = side == 0 ? from : to;
            const size_t room = PATH_MAX - lengths[side];
            plain =
                (size_t)snprintf(entry->path + lengths[side], room, "/%s", item->d_name) < room &&
                entry_name(entry, false).class == GIT_DATA && !view_hides(view, entry->path) &&
                match_path(&view->grants, entry->path).writable;
        }
        const int inner = !plain || (item->d_type != DT_DIR && item->d_type != DT_UNKNOWN)
                              ? -1
                              : openat(dirfd(stream), item->d_name,
                                       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (plain && (inner >= 0 || item->d_type == DT_DIR))
            plain = holds_only_data(from, to, inner, depth + 1);
    }
    plain = plain && errno == 0;
    from->path[lengths[0]] = to->path[lengths[1]] = '\0';
    if (stream != NULL)
        closedir(stream);
    else
        close_owned(&directory);
    return plain;
}

/* Where this says EXDEV, `mv` copies the files instead, and each is then checked by itself. */
int entry_may_move_directory(const struct entry *from, const struct entry *to)
{
    if (from->tree->served != SERVED_WORK_TREE || leads_to_work_tree(&to->tree->context, to->path))
        return EXDEV;
    struct entry source = *from;
    struct entry target = *to;
    const int directory =
        openat(from->directory, from->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return holds_only_data(&source, &target, directory, 0) ? 0 : EXDEV;
}

/* The service lies outside the run's cgroup. It may be ahead of the rate by one second's worth. */
void tree_throttle(const struct served_tree *tree, size_t written)
{
    static int64_t due_ms;
    static uint64_t remainder;
    const struct limit *limit =
        policy_limit(&tree->context.view->roots.launch->bundle.policy, LIMIT_DISK_IO);
    if (limit == NULL)
        return;
    const int64_t now = now_ms();
    remainder += written * 1000;
    due_ms = (due_ms > now ? due_ms : now) + (int64_t)(remainder / limit->value);
    remainder %= limit->value;
    const int64_t wait = due_ms - now - 1000;
    if (wait > 0)
        (void)nanosleep(&(struct timespec){wait / 1000, wait % 1000 * 1000000}, NULL);
}

static int replace(const struct entry *entry, const struct git_file *file, bool durably)
{
    uint64_t number = 0;
    struct stat status;
    must(getrandom(&number, sizeof(number), 0), "draw a random number");
    FREEING char *const temporary =
        format_text(GIT_TEMPORARY_PREFIX "%" PRIx64 GIT_LOCK_SUFFIX, number);
    const mode_t mode = fstatat(entry->directory, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                                S_ISREG(status.st_mode)
                            ? status.st_mode & 0777
                            : 0644;
    CLOSING const int stored =
        openat(entry->directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (stored < 0)
        return errno;
    if (write_all(stored, file->text, file->size) < 0 || (durably && fsync(stored) < 0) ||
        fstat(stored, &status) < 0 ||
        renameat(entry->directory, temporary, entry->directory, entry->name) < 0) {
        const int error = errno;
        (void)unlinkat(entry->directory, temporary, 0);
        return error;
    }
    if (entry->node != NULL)
        entry->node->inode = status.st_ino;
    tree_throttle(entry->tree, file->size);
    return 0;
}

/* No key is inside, so git was not told to sign. It is said when a branch first moves. */
static void note_unsigned_commit(const struct entry *entry)
{
    static bool is_said;
    if (is_said || !entry->tree->context.view->git.signs_commits ||
        strstr(entry->path, "/refs/heads/") == NULL)
        return;
    is_said = true;
    notice(
        "your git settings sign commits, but those made in the sandbox are not signed; sign them "
        "on the host with `git rebase --gpg-sign --force-rebase`");
}

int entry_store(const struct entry *entry, int source, bool durably)
{
    struct git_file file = {0};
    const enum git_class class = entry_name(entry, false).class;
    if (lseek(source, 0, SEEK_SET) < 0 ||
        (file.text = read_all(source, contents_limit(class), &file.size)) == NULL)
        return errno;
    FREEING char *const fault = git_class_is_checked(class) ? check(entry, &file) : NULL;
    note_unsigned_commit(entry);
    const int error =
        fault != NULL ? entry_refuse(entry, EPERM, fault) : replace(entry, &file, durably);
    free(file.text);
    return error;
}
