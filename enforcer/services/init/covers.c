/*
 * This file watches the directories above hidden and protected paths with inotify, and checks their
 * mounts after each change. Init calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/covers.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/file_status.h"
#include "enforcer/services/plan/backing.h"

enum {
    CHANGES = IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR | IN_DONT_FOLLOW
};

static void watch_directory(struct covers *covers, const struct cover *cover, const char *slash)
{
    const int length = slash == cover->path ? 1 : (int)(slash - cover->path);
    FREEING char *const directory = format_text("%.*s", length, cover->path);
    const struct path_verdict verdict = match_path(&covers->sandbox->plan->view.grants, directory);
    if (!shows_host(&verdict))
        return;
    const int watch = inotify_add_watch(covers->inotify, directory, CHANGES);
    const int error = errno;
    if (watch >= 0)
        *PUSH(covers->names) = (struct watched_name){watch, slash + 1, cover};
    else if (error != ENOENT && error != ENOTDIR && (error != EACCES || !is_shut(directory)))
        fail_rule(&covers->sandbox->launch->bundle.policy, cover->origin,
                  "cannot watch %s for changes by the host: %s", directory, strerror(error));
}

static bool is_in_place(const struct cover *cover)
{
    struct file_status status;
    if (file_status_at(AT_FDCWD, cover->path, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return status.is_mount_root;
    if (errno == EACCES) /* the workload could have locked it, to hide a change from this check */
        return is_shut(cover->path);
    return cover->may_be_absent && (errno == ENOENT || errno == ENOTDIR);
}

/* Watches come first, so that no change can fall between the check and the watch. */
static void check_all(struct covers *covers)
{
    const struct layout *layout = &covers->sandbox->plan->layout;
    covers->names.count = 0;
    FOR_EACH(cover, layout->covers)
        for (const char *slash = cover->path; *slash == '/'; slash = strchrnul(slash + 1, '/'))
            watch_directory(covers, cover, slash);

    FOR_EACH(cover, layout->covers) {
        if (is_in_place(cover))
            continue;
        if (getpid() == 1)
            kill(-1, SIGKILL); /* before the message, which may have to wait for its reader */
        fail_rule(&covers->sandbox->launch->bundle.policy, cover->origin,
                  "the host replaced %s, which uncovered it, so the run was ended", cover->path);
    }
}

/* EMFILE stands both for too many instances and for too many open files. */
static bool has_a_free_descriptor(void)
{
    CLOSING const int spare = dup(STDERR_FILENO);
    return spare >= 0;
}

void covers_open(struct covers *covers, const struct sandbox *sandbox)
{
    *covers = (struct covers){.sandbox = sandbox, .inotify = -1};
    if (sandbox->plan->layout.covers.count == 0)
        return;
    covers->inotify = inotify_init1(IN_CLOEXEC);
    if (covers->inotify < 0 && errno == EMFILE && has_a_free_descriptor())
        fail("cannot watch hidden and protected paths: this user may have no more inotify "
             "instances; raise the sysctl fs.inotify.max_user_instances, or "
             "user.max_inotify_instances in a container");
    must(covers->inotify, "watch hidden and protected paths");
    check_all(covers);
}

static bool concerns_a_cover(const struct covers *covers, const struct inotify_event *change)
{
    if (change->len == 0) /* the queue overflowed, or a watched directory is gone */
        return true;
    const size_t length = strlen(change->name);
    FOR_EACH(watched, covers->names)
        if (watched->watch == change->wd && strcspn(watched->name, "/") == length &&
            strncmp(watched->name, change->name, length) == 0)
            return true;
    return false;
}

void covers_notice(struct covers *covers)
{
    alignas(struct inotify_event) char changes[4096];
    const size_t size =
        (size_t)must(read(covers->inotify, changes, sizeof(changes)), "read changes");
    for (size_t at = 0; at < size;) {
        const struct inotify_event *change = (const struct inotify_event *)(changes + at);
        if (concerns_a_cover(covers, change)) {
            check_all(covers);
            return;
        }
        at += sizeof(*change) + change->len;
    }
}

/*
 * Closing an instance that still has watches often waits several milliseconds for the kernel to
 * free them. Given up now, they are mostly freed while init's mounts are.
 */
void covers_release(const struct covers *covers)
{
    FOR_EACH(watched, covers->names)
        (void)inotify_rm_watch(covers->inotify, watched->watch);
}
