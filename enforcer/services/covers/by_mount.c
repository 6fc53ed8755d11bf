/*
 * This file judges a gap where the core has marked the sandbox's mounts. One queue then holds the
 * workload's opens and writes and nobody else's, and the other the changes of names and the host's
 * writes. Both give each file's id, so a file is followed under whatever name it gets, and also
 * through a descriptor that the workload keeps.
 *
 * An open of a covered path ends at the cover, and causes no event. So any use of a file that is
 * the host's, and has had a covered name, went past its cover.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/covers/watcher.h"

enum {
    MOST_RECORDS = 1 << 18,
    LAG_US = 20 * MILLISECOND, /* a use is read this much later at most, unless the watcher lags */
    CREATING_US =
        100 * MILLISECOND, /* from a file's creation to its creator's open or first write */
    RECENT_US = 2 * SECOND
};

/* What is known of one file. */
struct record {
    int64_t seen_at; /* the first time */
    int64_t used_at; /* by the workload, the last time; or 0 */
    int64_t host_wrote_at;
    pid_t creator;      /* if it was made in a watched directory */
    pid_t placer;       /* who last gave it a name there */
    pid_t first_opener; /* of the workload */
    bool is_written;    /* by the workload */
    bool is_workloads;
    bool replaced_cover; /* by a rename onto it, which only the host can do */
    bool filled_vacancy; /* it came to a name that had been removed */
    /* Set once the workload must not use it. */
    char *path;
    struct cover rule;
    int64_t guarded_from;
};

enum owner {
    OWNER_HOST,
    OWNER_WORKLOAD,
    OWNER_NOT_KNOWN_YET,
    OWNER_NOT_KNOWN
};

/* Records that no judgement rests on are dropped, so that a workload cannot fill the memory. */
static void forget(struct watcher *watcher, struct id_map *map)
{
    const struct id_map old = *map;
    *map = (struct id_map){0};
    for (size_t i = 0; i < old.size; i++) {
        struct record *record = old.slots[i].value;
        if (record != NULL &&
            (record->path != NULL || (record->is_workloads && map->count < MOST_RECORDS / 2)))
            id_map_put(map, old.slots[i].id, record);
        else
            free(record);
    }
    free(old.slots);
    watcher->lost_at = now_us();
}

/* It holds until the queue of uses is read again. A pid has a record too, for its `used_at`. */
static struct record *record_in(struct id_map *map, uint64_t id)
{
    struct record *record = id_map_get(map, id);
    if (record == NULL) {
        record = allocate(sizeof(*record));
        record->seen_at = now_us();
        id_map_put(map, id, record);
    }
    return record;
}

/* A process that changes names without having opened a file lately is taken for the host's. */
static bool is_workloads_process(const struct watcher *watcher, pid_t pid)
{
    const struct record *process = id_map_get(&watcher->pids, (uint64_t)pid);
    return pid != 0 && process != NULL && process->used_at > watcher->quiet_at - RECENT_US;
}

static _Noreturn void fail_for_use(struct watcher *watcher, uint64_t file, const struct cover *rule,
                                   const char *path, const char *text)
{
    if (rule->is_best_effort && rule->stops_writing) {
        cleanup_tell(watcher, (struct cover_note){NOTE_WORKLOADS_FILE, rule->origin, file}, "");
        cleanup_tell(watcher, (struct cover_note){NOTE_UNCOVERED, rule->origin, file}, path);
    }
    watcher_fail(watcher, rule->origin, path, text);
}

static void check(struct watcher *watcher, uint64_t file, const struct record *record)
{
    const struct cover *rule = &record->rule;
    if (record->path == NULL || record->used_at <= record->guarded_from)
        return;
    if (rule->masks || rule->stops_running)
        fail_for_use(
            watcher, file, rule, record->path,
            "is the host's file, and the workload opened it while a change had left it uncovered");
    if (record->is_written)
        fail_for_use(watcher, file, rule, record->path,
                     "was written by the workload while the host's change had uncovered it");
}

static bool ends_a_denial(const struct watcher *watcher, const char *name)
{
    FOR_EACH(denial, watcher->denials) {
        const char *slash = strrchr(denial->pattern, '/');
        const struct pattern last = pattern_at(denial, slash == NULL ? denial->pattern : slash + 1);
        if (denial->entry.kind != PATH_PROTECT && pattern_match(&last, name, DT_REG) != MATCH_NONE)
            return true;
    }
    return false;
}

static void on_use(void *context, const struct file_event *event)
{
    struct watcher *watcher = context;
    const int64_t now = now_us();
    if (event->mask & IN_Q_OVERFLOW) {
        watcher->lost_at = now;
        return;
    }
    struct record *record = record_in(&watcher->files, event->file);
    record_in(&watcher->pids, (uint64_t)event->pid)->used_at = now;
    record->used_at = now;
    record->first_opener = record->first_opener != 0 ? record->first_opener : event->pid;
    record->is_written |= (event->mask & (IN_MODIFY | IN_CLOSE_WRITE)) != 0;
    if (watcher->unlisted_at_launch.count > 0 && !watcher->saw_denied_name)
        watcher->saw_denied_name = ends_a_denial(watcher, event->name);
    check(watcher, event->file, record);
}

bool by_mount_read_uses(struct watcher *watcher)
{
    if (watcher->files.count > MOST_RECORDS)
        forget(watcher, &watcher->files);
    if (watcher->pids.count > MOST_RECORDS)
        forget(watcher, &watcher->pids);
    return queue_drain_fanotify(watcher->reported_uses, on_use, watcher);
}

void by_mount_hear(struct watcher *watcher, struct entry *entry, const struct file_event *event)
{
    struct cover_state *cover = entry == NULL ? NULL : entry->cover;
    if (cover == NULL && !(event->mask & (ARRIVALS | IN_CLOSE_WRITE)))
        return;
    struct record *record = record_in(&watcher->files, event->file);
    if ((event->mask & IN_CREATE) && record->placer == 0)
        record->creator = event->pid;
    if (event->mask & ARRIVALS)
        record->placer = event->pid;
    if (event->mask & IN_CLOSE_WRITE)
        record->host_wrote_at = watcher->quiet_at;
    if (cover == NULL)
        return;
    if (event->mask & ARRIVALS) {
        record->replaced_cover |= cover->holds;
        record->filled_vacancy = cover->is_vacant || (event->mask & IN_CREATE);
        *PUSH(cover->arrivals) = event->file;
    }
    if (event->mask & NAME_CHANGES)
        cover->is_vacant = (event->mask & DEPARTURES) != 0;
    if ((event->mask & IN_CLOSE_WRITE) && !cover->holds)
        watched_mark_due(watcher, entry);
}

bool by_mount_is_workloads(struct watcher *watcher, const struct entry *directory, uint64_t id)
{
    /* A search may have found the directory while the event that names its maker still waits. */
    watcher_read_changes(watcher);
    const struct record *known = id_map_get(&watcher->files, id);
    const pid_t creator = known == NULL ? 0 : known->creator;
    if (known == NULL || known->placer == 0)
        return directory->parent != NULL && directory->parent->is_workloads;
    by_mount_read_uses(watcher);
    return is_workloads_process(watcher, creator);
}

/* A file's birth has a coarse time of the real-time clock. */
static int64_t age_us(const struct file_status *status)
{
    struct timespec now;
    must(clock_gettime(CLOCK_REALTIME, &now), "read the clock");
    return (now.tv_sec - status->born.tv_sec) * SECOND +
           (now.tv_nsec - status->born.tv_nsec) / 1000;
}

/* Whether every write of the workload's to this file would be known. */
static bool is_fully_known(const struct watcher *watcher, const struct file_status *status)
{
    const int64_t born_at = now_us() - age_us(status);
    return born_at > watcher->lost_at && born_at > watcher->began_at - LAG_US;
}

/*
 * The workload may have read a file rightly before it got its name: under another name, or as its
 * own. But what has just been written is the host's save, whatever its temporary name was.
 */
static int64_t first_wrong_use(const struct watcher *watcher, const struct record *record,
                               const struct file_status *status)
{
    const bool is_new = record->creator != 0 ? watcher->quiet_at - record->seen_at < RECENT_US
                                             : status == NULL || is_fully_known(watcher, status);
    return is_new && !record->is_workloads ? 0 : watcher->quiet_at - LAG_US;
}

static void guard(struct watcher *watcher, const struct entry *entry, uint64_t file, int64_t from)
{
    struct record *record = record_in(&watcher->files, file);
    if (record->path == NULL) {
        record->path = watched_path(entry);
        record->rule = entry->cover->rule;
        record->guarded_from = from;
        record->is_workloads = false;
    }
    check(watcher, file, record);
}

static bool is_put_by_workload(const struct watcher *watcher, const struct entry *entry,
                               const struct record *record)
{
    if (record->placer == 0)
        return entry->parent->is_workloads;
    return (record->creator != 0 && record->creator == record->first_opener) ||
           is_workloads_process(watcher, record->placer);
}

/* A file is named before its creator has opened it, and has nothing to hide until then. */
static bool is_being_made(const struct watcher *watcher, const struct record *record,
                          const struct file_status *status)
{
    return !watcher->has_ended && status != NULL && S_ISREG(status->mode) &&
           record->host_wrote_at == 0 && now_us() - record->seen_at < CREATING_US &&
           (status->size == 0 || (record->placer == 0 && record->used_at != 0));
}

/* The workload cannot have filled a file without opening it, whoever made the directory. */
static bool is_filled_unseen(const struct watcher *watcher, const struct record *record,
                             const struct file_status *status)
{
    return record->placer == 0 && record->used_at == 0 && status != NULL && S_ISREG(status->mode) &&
           status->size > 0 && is_fully_known(watcher, status) &&
           age_us(status) < now_us() - watcher->began_at;
}

static enum owner owner_of_withheld(struct watcher *watcher, struct entry *entry,
                                    const struct record *record, const struct file_status *status)
{
    if (record->replaced_cover || record->host_wrote_at != 0 || !entry->parent->is_writable ||
        entry->cover->is_behind_link || record->path != NULL ||
        is_filled_unseen(watcher, record, status))
        return OWNER_HOST;
    if (record->is_workloads || is_put_by_workload(watcher, entry, record))
        return OWNER_WORKLOAD;
    if (record->placer == 0 && record->is_written) {
        cover_warn(watcher, entry,
                   "appeared before its directory was watched, and is left uncovered since the "
                   "workload has written it");
        return OWNER_WORKLOAD;
    }
    return is_being_made(watcher, record, status) ? OWNER_NOT_KNOWN_YET : OWNER_HOST;
}

/* A file that the workload has not written could still be one that it has moved into place. */
static enum owner owner_of_protected(const struct watcher *watcher, const struct entry *entry,
                                     const struct record *record, const struct file_status *status)
{
    const struct cover_state *cover = entry->cover;
    if (record->replaced_cover || !entry->parent->is_writable || cover->is_behind_link)
        return OWNER_HOST;
    if (record->is_written || record->is_workloads || is_put_by_workload(watcher, entry, record))
        return OWNER_WORKLOAD;
    const bool is_by_creator = record->creator != 0 && record->creator == record->placer;
    if (is_by_creator && (record->host_wrote_at != 0 || (status != NULL && S_ISDIR(status->mode))))
        return OWNER_HOST;
    if (is_being_made(watcher, record, status))
        return OWNER_NOT_KNOWN_YET;
    const bool is_new = status != NULL && !S_ISLNK(status->mode) && age_us(status) < RECENT_US &&
                        is_fully_known(watcher, status);
    return cover->was_laid && is_new ? OWNER_HOST : OWNER_NOT_KNOWN;
}

/* `status` is NULL for a file that has lost the name again. */
static enum owner judge(struct watcher *watcher, struct entry *entry, uint64_t file,
                        const struct file_status *status)
{
    const struct cover_state *cover = entry->cover;
    struct record *record = record_in(&watcher->files, file);
    const enum owner owner = cover_withholds(cover)
                                 ? owner_of_withheld(watcher, entry, record, status)
                                 : owner_of_protected(watcher, entry, record, status);
    if (owner == OWNER_WORKLOAD && !cover_withholds(cover) && cover->was_laid &&
        !(cover->rule.is_best_effort && (record->filled_vacancy || record->placer == 0))) {
        FREEING char *const path = watched_path(entry);
        fail_for_use(watcher, file, &cover->rule, path,
                     "was written by the workload while the host's change had uncovered it");
    }
    if (owner == OWNER_WORKLOAD)
        record->is_workloads = true;
    if (owner == OWNER_HOST && status == NULL)
        guard(watcher, entry, file, first_wrong_use(watcher, record, NULL));
    return owner;
}

struct directory_check {
    struct watcher *watcher;
    struct entry *entry;
    bool is_hosts;
};

static void on_content(void *context, const struct wildcard_match *match)
{
    struct directory_check *contents = context;
    struct watcher *watcher = contents->watcher;
    struct file_status status;
    const uint64_t file = file_id_at(match->directory, match->name);
    if (file_status_at(match->directory, match->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    const struct record *record = id_map_get(&watcher->files, file);
    const bool is_known = is_fully_known(watcher, &status);
    if (cover_withholds(contents->entry->cover) && record != NULL && S_ISREG(status.mode))
        guard(watcher, contents->entry, file,
              is_known ? 0 : contents->entry->cover->laid_at - LAG_US);
    contents->is_hosts &=
        is_known && !S_ISLNK(status.mode) && (record == NULL || !record->is_written);
}

static void on_unreadable(void *context, const struct wildcard *wildcard, const char *path)
{
    (void)wildcard;
    (void)path;
    ((struct directory_check *)context)->is_hosts = false;
}

/* Checks what a directory holds. Returns whether the workload has put none of it there. */
static bool check_directory(struct watcher *watcher, struct entry *entry)
{
    FREEING char *const path = watched_path(entry);
    struct directory_check contents = {watcher, entry, true};
    by_mount_read_uses(watcher);
    wildcard_find(&(struct wildcard){.root = path, .pattern = "**/*"}, 1,
                  &(struct wildcard_search){on_content, on_unreadable, NULL, &contents,
                                            wildcard_enters_all, NULL});
    return contents.is_hosts;
}

/* The workload may be in a directory that was covered late, so that is judged again at the end. */
void by_mount_finish(struct watcher *watcher, struct entry *entry)
{
    struct cover_state *cover = entry->cover;
    if (cover == NULL || !cover->holds || !cover->needs_final_check)
        return;
    const bool is_hosts = check_directory(watcher, entry);
    if (is_hosts)
        cover_adopt(watcher, &(struct sighting){.entry = entry, .file = cover->file}, true);
    else if (!cover_withholds(cover) && !cover->rule.is_best_effort && entry->parent->is_writable)
        cover_warn(
            watcher, entry,
            "was made anew during the run, and may hold files of the workload's, so check it");
}

static void cover_file(struct watcher *watcher, const struct sighting *sighting, enum owner owner)
{
    struct entry *entry = sighting->entry;
    struct cover_state *cover = entry->cover;
    const bool is_directory = S_ISDIR(sighting->status.mode);
    if (!cover->holds && !cover_lay(watcher, sighting)) {
        *PUSH(cover->arrivals) = sighting->file;
        return;
    }
    by_mount_read_uses(watcher);
    cover->laid_at = watcher->quiet_at;
    guard(watcher, entry, sighting->file,
          first_wrong_use(watcher, record_in(&watcher->files, sighting->file), &sighting->status));
    if (is_directory && cover_withholds(cover))
        check_directory(watcher, entry);
    if (owner == OWNER_NOT_KNOWN)
        cover_warn(watcher, entry,
                   "was moved or linked into place while it was uncovered, perhaps by the "
                   "workload, so check it");
    else if (watcher->lost_at > watcher->quiet_at - RECENT_US)
        cover_warn(watcher, entry,
                   "is covered again, but too much happened meanwhile to tell whether the workload "
                   "reached it");
    cover->needs_final_check = is_directory && owner == OWNER_HOST;
    cover_adopt(watcher, sighting, owner == OWNER_HOST && !is_directory);
}

static void keep_covered(struct watcher *watcher, const struct sighting *sighting)
{
    struct cover_state *cover = sighting->entry->cover;
    cover->holds = !sighting->entry->is_due;
    cover_adopt(watcher, sighting, cover->is_hosts);
    cover->has_one_name = S_ISREG(sighting->status.mode) && sighting->status.links == 1;
}

void by_mount_settle(struct watcher *watcher, const struct sighting *sighting)
{
    struct entry *entry = sighting->entry;
    struct cover_state *cover = entry->cover;
    const bool is_same = sighting->file != 0 && sighting->file == cover->file;
    if (!watcher->has_started) {
        if (is_same)
            keep_covered(watcher, sighting);
        return;
    }
    const struct record *known = id_map_get(&watcher->files, sighting->file);
    if (sighting->file != 0 && known != NULL && known->replaced_cover && !is_same)
        cover_lay(watcher, sighting); /* first of all, since it is certain to be needed */
    else
        watcher_read_changes(watcher);
    by_mount_read_uses(watcher);
    /* The mount on a file goes a moment before its name does, so the old file needs a guard too. */
    if (cover->has_one_name && !is_same && cover_withholds(cover))
        guard(watcher, entry, cover->file, watcher->quiet_at - RECENT_US);
    /* If the name has changed again, the last arrival may be what lies there now. */
    const size_t passed = cover->arrivals.count - (entry->is_due && cover->arrivals.count > 0);
    for (size_t i = 0; i < passed; i++)
        if (cover->arrivals.items[i] != sighting->file)
            judge(watcher, entry, cover->arrivals.items[i], NULL);
    if (passed < cover->arrivals.count)
        cover->arrivals.items[0] = cover->arrivals.items[passed];
    cover->arrivals.count -= passed;

    if (is_same && (watcher->has_ended || cover_is_in_place(watcher, entry))) {
        keep_covered(watcher, sighting);
        return;
    }
    const enum owner owner = sighting->file == 0
                                 ? OWNER_WORKLOAD
                                 : judge(watcher, entry, sighting->file, &sighting->status);
    if (owner == OWNER_NOT_KNOWN_YET) {
        *PUSH(cover->arrivals) = sighting->file;
        watched_mark_waiting(watcher, entry);
    } else if (owner == OWNER_HOST || (owner == OWNER_NOT_KNOWN && cover->was_laid)) {
        cover->holds = cover->holds && (watcher->has_ended || cover_is_in_place(watcher, entry));
        cover_file(watcher, sighting, owner);
    } else {
        cover_release(watcher, entry);
    }
}
