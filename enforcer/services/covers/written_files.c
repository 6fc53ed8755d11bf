/*
 * `write FILE` mounts that one file. When the host replaces it, the sandbox keeps the old one, and
 * what is written there would be lost in silence. Showing the new file would be a new grant, so
 * this file has the old one made read-only instead.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/covers/watcher.h"
#include "enforcer/services/plan/kernel_files.h"

void written_files_open(struct watcher *watcher)
{
    FOR_EACH(rule, watcher->plan->layout.written_files) {
        FREEING char *const place = roots_place(&watcher->plan->view.roots, rule->path);
        const int file = openat(watcher->inside, place + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (file < 0 && errno == EACCES) /* it lies in scratch space of another user's */
            continue;
        watched_at(watcher, rule->path)->parent->holds_written_file = true;
        *PUSH(watcher->written_files) =
            (struct written_file){rule, must(file, "watch a writable file"), false, false};
    }
}

/* Returns whether it is still writable, although it has been replaced. */
static bool check(struct watcher *watcher, struct written_file *written)
{
    const struct cover *rule = written->rule;
    struct file_status inside;
    struct file_status outside;
    if (written->is_sealed || file_status_at(written->file, "", &inside, AT_EMPTY_PATH) < 0)
        return false;
    /* While the name is missing, the file may only be on its way to another, as a rotated log is.
     */
    const bool has_name = file_status_at(AT_FDCWD, rule->path, &outside, 0) == 0;
    if (inside.links > 0 && (!has_name || outside.inode == inside.inode))
        return false;
    /* gVisor's copy of the mount cannot be changed. So it stays watched, like one that is in use.
     */
    const bool can_seal = !runs_in_gvisor(watcher->launch);
    const int error = can_seal ? mounter_ask(watcher, rule->path, MOUNT_ATTR_RDONLY, NULL) : EBUSY;
    errno = error;
    if (error != 0 && error != EBUSY)
        fail_rule(&watcher->launch->bundle.policy, rule->origin, "cannot seal %s: %m", rule->path);
    /* Losing its last name changed the file, and only a write since then has modified it as late.
     */
    if (file_status_at(written->file, "", &inside, AT_EMPTY_PATH) == 0 && inside.links == 0 &&
        !time_is_before(inside.modified, inside.changed))
        watcher_fail(watcher, rule->origin, rule->path,
                     "was replaced or removed by the host, and what the workload wrote is lost");
    if (!written->is_replaced && !watcher->has_ended)
        watcher_warn(
            watcher, rule->origin, rule->path,
            can_seal
                ? "was replaced or removed by the host, so the workload keeps the old file and "
                  "can no longer write it; grant its directory to share it"
                : "was replaced or removed by the host, so the workload keeps the old file and "
                  "a write to it ends the run; grant its directory to share it");
    written->is_replaced = true;
    written->is_sealed = error == 0;
    return !written->is_sealed;
}

bool written_files_check(struct watcher *watcher)
{
    bool is_busy = false;
    FOR_EACH(written, watcher->written_files)
        is_busy |= check(watcher, written);
    return is_busy;
}
