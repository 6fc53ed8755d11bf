/*
 * This file asks the mounter for covers, tells the clean-up whose files lie under them, and tells
 * the user what the workload may have reached.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/transient_error.h"
#include "enforcer/services/covers/watcher.h"

enum {
    ASKS_NO_SERVER = 0x4000, /* AT_STATX_DONT_SYNC */
    MOST_WARNINGS = 20,
    MOST_REFUSALS = 8, /* EINVAL can mean that the host has just changed the type of the file */
    LAST_WORDS_MS = 200
};

bool cover_withholds(const struct cover_state *cover)
{
    return cover->rule.masks || cover->rule.stops_running;
}

/* No symlink is followed, since one in the sandbox would lead this process to the host's files. */
bool cover_is_in_place(const struct watcher *watcher, const struct entry *entry)
{
    FREEING char *const path = watched_path(entry);
    FREEING char *const place = roots_place(&watcher->plan->view.roots, path);
    char *rest = place + 1;
    int directory = must(dup(watcher->inside), "check a cover");
    while (directory >= 0 && strchr(rest, '/') != NULL) {
        CLOSING const int parent = directory;
        directory = openat(parent, strsep(&rest, "/"), O_PATH | O_DIRECTORY | O_NOFOLLOW);
    }
    CLOSING const int last = directory;
    const int flags = AT_SYMLINK_NOFOLLOW | ASKS_NO_SERVER;
    const int is_mounted = last < 0 ? -1 : file_is_mount_root(last, rest, flags);
    const bool masks = entry->cover->rule.masks;
    struct file_status status = {0};
    if (is_mounted < 0 || (masks && file_status_at(last, rest, &status, flags) < 0)) {
        if (is_transient_error(errno))
            fail("cannot check a cover: %m");
        return false;
    }
    /* A mount of the host's could lie there. A symlink that leads to a hidden file has no mask. */
    const bool needs_mask = masks && !S_ISLNK(status.mode);
    errno = 0;
    return is_mounted && (!needs_mask || (status.mode & 07777) == 0);
}

int mounter_ask(struct watcher *watcher, const char *path, uint32_t restrictions, const char *mask)
{
    struct pollfd sources[] = {{watcher->channel, POLLIN, 0},
                               {watcher->launch->descriptors[SLOT_INIT_PIDFD], POLLIN, 0}};
    if (watcher->has_ended)
        return 0;
    CLOSING const int source =
        mask == NULL ? -1 : must(openat(watcher->masks, mask, O_PATH | O_CLOEXEC), "open a mask");
    watcher->has_mounter = true;
    channel_send(watcher->channel, MESSAGE_COVER, (int32_t)restrictions, source);
    FREEING char *const place = roots_place(&watcher->plan->view.roots, path);
    channel_send_block(watcher->channel, place, strlen(place));
    must(poll(sources, COUNT_OF(sources), -1), "wait for a cover");
    struct message reply;
    if (sources[0].revents != 0 && channel_receive(watcher->channel, &reply, NULL))
        return reply.value;
    must(poll(&sources[1], 1, -1), "wait for the run to end"); /* the mounter's failure ends it */
    watcher->has_ended = true;
    return 0;
}

/*
 * The cover holds only if no change of its name is known afterwards. So a change that is heard of
 * while it holds came when it was in place, and the workload cannot have made it.
 */
bool cover_lay(struct watcher *watcher, const struct sighting *sighting)
{
    struct entry *entry = sighting->entry;
    struct cover_state *cover = entry->cover;
    const struct cover *rule = &cover->rule;
    FREEING char *const path = watched_path(entry);
    const char *mask = watcher->plan->layout.masks[IFTODT(sighting->status.mode)];
    const uint32_t restrictions = (rule->masks || rule->stops_writing ? MOUNT_ATTR_RDONLY : 0) |
                                  (rule->masks || rule->stops_running ? MOUNT_ATTR_NOEXEC : 0);
    const int error =
        mounter_ask(watcher, path, restrictions, rule->masks ? strrchr(mask, '/') + 1 : NULL);
    /* A draft may not show the host's new file yet, or may show the workload's own in its place. */
    if (error == ENOENT || error == ENOTDIR || error == ELOOP || error == EINVAL) {
        watched_mark_waiting(watcher, entry);
        if (error != EINVAL || ++cover->refusals < MOST_REFUSALS || entry->parent->is_draft)
            return false;
    }
    errno = error;
    if (error != 0)
        fail_rule(&watcher->launch->bundle.policy, rule->origin, "cannot mount a cover on %s: %m",
                  path);
    cover->is_laid_late = true;
    cover->refusals = 0;
    watcher_read_changes(watcher);
    cover->holds = !entry->is_due;
    return true;
}

/* Init must first have told the clean-up that the sandbox is built, which it then says here. */
void cleanup_tell(const struct watcher *watcher, struct cover_note note, const char *path)
{
    const int *descriptors = watcher->launch->descriptors;
    const size_t size = sizeof(note) + strlen(path) + 1;
    if (descriptors[SLOT_TO_CLEANUP] < 0 || size > NOTE_MAX_SIZE)
        return;
    must(poll(&(struct pollfd){descriptors[SLOT_PLAN_TO_INIT], POLLIN, 0}, 1, -1), "wait for init");
    FREEING char *const packet = allocate(size);
    memcpy(mempcpy(packet, &note, sizeof(note)), path, size - sizeof(note));
    channel_send_bytes(descriptors[SLOT_TO_CLEANUP], packet, size, -1);
}

static void tell_of(const struct watcher *watcher, const struct entry *entry,
                    enum cover_note_kind kind)
{
    const struct cover_state *cover = entry->cover;
    FREEING char *const path = watched_path(entry);
    if (cover->rule.stops_writing && (cover->rule.is_best_effort || kind == NOTE_HOSTS_FILE))
        cleanup_tell(watcher, (struct cover_note){kind, cover->rule.origin, cover->file}, path);
}

/* The file may only have been moved, with its mount, to another name that a rule protects. */
void cover_release(struct watcher *watcher, struct entry *entry)
{
    struct cover_state *cover = entry->cover;
    cover->holds = false;
    if (!cover->was_laid || cover->vacant_from != 0)
        return;
    cover->vacant_from = watcher->quiet_at;
    if (cover->is_hosts)
        tell_of(watcher, entry, NOTE_HOSTS_FILE);
    if (cover->is_planned)
        tell_of(watcher, entry, NOTE_UNCOVERED);
}

void cover_adopt(struct watcher *watcher, const struct sighting *sighting, bool is_hosts)
{
    struct entry *entry = sighting->entry;
    struct cover_state *cover = entry->cover;
    const bool holds = cover->holds;
    if (!is_hosts)
        cover_release(watcher, entry);
    cover->holds = holds;
    const bool was_released = cover->vacant_from != 0;
    cover->file = sighting->file;
    cover->is_hosts = is_hosts;
    cover->was_laid = true;
    cover->vacant_from = 0;
    watched_keep(entry);
    if (is_hosts && !cover->is_planned)
        tell_of(watcher, entry, NOTE_HOSTS_FILE);
    else if (is_hosts && was_released)
        tell_of(watcher, entry, NOTE_COVERED);
}

/* A reader that stalls must not hold up the covers, nor the end of a run. */
void watcher_speak(struct watcher *watcher, int wait_ms)
{
    size_t said = 0;
    while (said < watcher->unsaid.count &&
           poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, wait_ms) > 0) {
        notice("%s", watcher->unsaid.items[said]);
        free(watcher->unsaid.items[said++]);
    }
    watcher->unsaid.count -= said;
    if (said > 0)
        memmove(watcher->unsaid.items, watcher->unsaid.items + said,
                watcher->unsaid.count * sizeof(char *));
}

static char *word(const struct watcher *watcher, origin_id origin, const char *path,
                  const char *text)
{
    char rule[512] = "the protection of the run's own files";
    FREEING char *const shown = abridged_path(path);
    if (origin != ORIGIN_BASELINE)
        policy_cite(&watcher->launch->bundle.policy, origin, rule, sizeof(rule));
    return format_text("%s: %s %s", rule, shown, text);
}

void watcher_warn(struct watcher *watcher, origin_id origin, const char *path, const char *text)
{
    if (++watcher->warnings <= MOST_WARNINGS)
        *PUSH(watcher->unsaid) = word(watcher, origin, path, text);
    else if (watcher->warnings == MOST_WARNINGS + 1)
        *PUSH(watcher->unsaid) = format_text(
            "%s", "more covered files have changed, and the workload may have reached them; they "
                  "are not listed");
}

void cover_warn(struct watcher *watcher, struct entry *entry, const char *text)
{
    FREEING char *const path = watched_path(entry);
    if (entry->cover->last_warning != text)
        watcher_warn(watcher, entry->cover->rule.origin, path, text);
    entry->cover->last_warning = text;
}

void watcher_fail(struct watcher *watcher, origin_id origin, const char *path, const char *text)
{
    FREEING char *const message = word(watcher, origin, path, text);
    *PUSH(watcher->unsaid) = format_text("%s, so the run was ended", message);
    watcher_speak(watcher, watcher->has_ended ? -1 : LAST_WORDS_MS);
    _exit(STATUS_FAILURE);
}
