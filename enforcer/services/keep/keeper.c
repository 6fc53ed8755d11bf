/*
 * This file is the keeper, the service behind `keep` rules. It has the caller's rights over files,
 * lives outside the sandbox, and finishes its work even if the supervisor is killed.
 *
 *  1. The planner sends the plan. The keeper makes the run's entry in the state folder, with every
 *     directory that will be mounted and every mount point in those, and then lets the planner go
 *     on. It finds the state folder itself, and opens each path of the plan only beneath the entry.
 *  2. Init sends the tmpfs of each copy. Only now can Landlock name them, so only now does the
 *     keeper confine itself; it has not yet listed or read anything that a workload made. It loads
 *     the copies, and lets init go on.
 *  3. It keeps each copied file up to date during the run, and saves all copies when init is gone.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/keep/copy.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/transfer.h"

enum {
    REFRESH_MS = 200,
    RIGHTS_TO_COPY = RIGHTS_TO_READ | RIGHT_WRITE_FILE | RIGHT_TRUNCATE | RIGHT_MAKE_DIR |
                     RIGHT_MAKE_REG | RIGHT_MAKE_SYM | RIGHT_REMOVE_DIR | RIGHT_REMOVE_FILE
};

typedef LIST(struct copy) copy_list;

struct job {
    const struct policy *policy;
    const struct kept_item *item;
};

static int check(const struct job *job, long result)
{
    if (result < 0)
        fail_rule(job->policy, job->item->origin, "cannot prepare %s in the state folder: %m",
                  job->item->path);
    return (int)result;
}

/* An earlier workload may have left anything at a name that this run needs. Nothing is deleted. */
static void move_aside(const struct job *job, int directory, const char *name)
{
    struct stat status;
    for (unsigned number = 1;; number++) {
        FREEING char *const aside = format_text("%.200s.displaced-%u", name, number);
        if (fstatat(directory, aside, &status, AT_SYMLINK_NOFOLLOW) == 0)
            continue;
        check(job, renameat(directory, name, directory, aside));
        char rule[512];
        notice("%s: what was kept as %s is in the way of %s, and is now %s",
               policy_cite(job->policy, job->item->origin, rule, sizeof(rule)), name,
               job->item->path, aside);
        return;
    }
}

/* Returns whether something of this type is there now. */
static bool clear_way(const struct job *job, int directory, const char *name, mode_t type)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return check(job, errno == ENOENT ? 0 : -1);
    if ((status.st_mode & S_IFMT) == type)
        return true;
    move_aside(job, directory, name);
    return false;
}

static int make_directory(const struct job *job, int parent, const char *name)
{
    if (!clear_way(job, parent, name, S_IFDIR))
        check(job, mkdirat(parent, name, S_IRWXU) < 0 && errno != EEXIST ? -1 : 0);
    return check(job, kept_open_unlocked(parent, name, S_IFDIR));
}

static void make_link(const struct job *job, int directory, const char *name)
{
    char target[PATH_MAX] = "";
    if (clear_way(job, directory, name, S_IFLNK)) {
        check(job, readlinkat(directory, name, target, sizeof(target) - 1));
        if (strcmp(target, job->item->target) == 0)
            return;
        check(job, unlinkat(directory, name, 0));
    }
    check(job, symlinkat(job->item->target, directory, name));
}

/* A copied file is not made: that it is missing is a state like any other. */
static void make_item(const struct job *job, int entry)
{
    const struct kept_item *item = job->item;
    FREEING char *const path = format_text("%s", item->stored);
    CLOSING int directory = check(job, fcntl(entry, F_DUPFD_CLOEXEC, 0));
    char *rest = path;
    const char *name = strsep(&rest, "/");
    for (; rest != NULL; name = strsep(&rest, "/")) {
        CLOSING const int parent = directory;
        directory = make_directory(job, parent, name);
    }
    if (S_ISDIR(item->type))
        close(make_directory(job, directory, name));
    else if (S_ISLNK(item->type))
        make_link(job, directory, name);
    else if (!clear_way(job, directory, name, S_IFREG) && item->tmpfs == NULL)
        close(check(job, openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)));
}

static int make_entry(const struct plan *plan, int entries)
{
    const struct state_key key = kept_key(&plan->view.roots);
    const int entry = state_entry_use(entries, &key);
    free(key.params.items);
    if (mkdirat(entry, STATE_FILES, S_IRWXU) < 0 && errno != EEXIST)
        fail("cannot write in the state folder: %m");
    CLOSING const int lock =
        must(kept_open(entry, STATE_FILES, O_RDONLY | O_DIRECTORY), "open the kept files");
    must(flock(lock, LOCK_EX), "lock the kept files");
    FOR_EACH(item, plan->kept)
        make_item(&(struct job){&plan->view.roots.launch->bundle.policy, item}, entry);
    return entry;
}

/* Returns -1 if the sandbox was never built. Root writes only to a tmpfs of the workload's. */
static int receive_tmpfs(const struct launch *launch, int input)
{
    struct message message;
    struct statfs system;
    struct stat status;
    int tmpfs = -1;
    if (!channel_receive(input, &message, &tmpfs))
        return -1;
    must(fstatfs(tmpfs, &system), "examine the sandbox's scratch space");
    must(fstat(tmpfs, &status), "examine the sandbox's scratch space");
    if (system.f_type != TMPFS_MAGIC || status.st_uid != launch->workload.uid)
        fail("init sent a directory that is not the sandbox's scratch space");
    return tmpfs;
}

static void confine_keeper(const copy_list *copies, int entry)
{
    const struct file_rules rules = service_files(SERVICE_KEEPER);
    file_rules_allow_open(&rules, entry, RIGHTS_TO_COPY);
    FOR_EACH(copy, *copies)
        file_rules_allow_open(&rules, copy->inside.tree.root, RIGHTS_TO_COPY);
    service_confine_files(SERVICE_KEEPER, &rules);
    service_confine_calls(SERVICE_KEEPER, geteuid() == 0 ? 0 : NEEDS_CHMOD);
}

static void refresh_until_the_end(const copy_list *copies, int init)
{
    int wait_ms = -1;
    FOR_EACH(copy, *copies)
        wait_ms = S_ISREG(copy->item->type) ? REFRESH_MS : wait_ms;
    while (must(poll(&(struct pollfd){init, POLLIN, 0}, 1, wait_ms), "wait for the run") == 0)
        FOR_EACH(copy, *copies)
            if (S_ISREG(copy->item->type))
                copy_refresh(copy);
}

static int open_entries(const struct launch *launch)
{
    FREEING char *const path = state_folder_path(launch);
    CLOSING const int folder = state_folder_open(path, true);
    return state_entries_open(folder, path);
}

int keep_serve(struct launch *launch, int channel)
{
    static struct plan plan;
    static copy_list copies;
    const int input = launch->descriptors[SLOT_KEEPER_INPUT];
    (void)channel;
    must(setsid(), "start a session"); /* a kill of the launcher's process group must miss it */
    umask(0);
    pool_open();
    const int entries = open_entries(launch);
    plan = transfer_await_plan(input, launch);
    const int entry = make_entry(&plan, entries);
    close(entries);
    channel_send(input, MESSAGE_READY, 0, -1);

    FOR_EACH(item, plan.kept) {
        if (item->tmpfs == NULL)
            continue;
        const int tmpfs = receive_tmpfs(launch, input);
        if (tmpfs < 0)
            return 0;
        *PUSH(copies) = copy_open(&plan, item, entry, tmpfs);
    }
    confine_keeper(&copies, entry);
    FOR_EACH(copy, copies)
        copy_load(copy);
    channel_send(input, MESSAGE_READY, 0, -1);

    refresh_until_the_end(&copies, launch->descriptors[SLOT_INIT_PIDFD]);
    bool is_complete = true;
    FOR_EACH(copy, copies)
        is_complete = copy_save(copy) && is_complete;
    return is_complete ? 0 : STATUS_FAILURE;
}
