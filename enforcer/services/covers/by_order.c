/*
 * This file judges a gap where the kernel does not say who used a file: rootless, in a draft, and
 * on a file system that fanotify cannot mark.
 *
 * Inotify gives the order of the events. Fanotify, even without privilege, merges the unread events
 * of one process, and so tells the process that saved a file from a stranger. A stranger may be the
 * workload, or the host's next command, which can follow a save within a tenth of a millisecond.
 * Reading a file that has just been saved is ordinary, so a stranger's open earns only a warning.
 * Writing to it is not, and ends the run.
 *
 * Linux reports a rename or an open a moment after it takes effect. A use of the new file can thus
 * be reported before the rename, and one of the old file after it. Fanotify says which file it was.
 */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/services/covers/watcher.h"
#include "enforcer/services/plan/kernel_files.h"

#define CANNOT_TELL "; here Ambit cannot tell the workload's doing from the host's"

enum {
    ONE_SAVE_US = 500 * MILLISECOND, /* an editor may remove a file and then write it anew */
    MOST_UNREAD_USES = 4096
};

/* gVisor keeps a file open long after the workload has closed it. */
static uint32_t writes_of(const struct watcher *watcher)
{
    return IN_CLOSE_WRITE | (runs_in_gvisor(watcher->launch) ? IN_MODIFY : 0);
}

static uint32_t uses_of(const struct watcher *watcher, const struct cover_state *cover)
{
    return cover_withholds(cover) ? IN_OPEN : writes_of(watcher) | IN_ATTRIB;
}

uint32_t by_order_events(const struct watcher *watcher, const struct cover_state *cover)
{
    return uses_of(watcher, cover) | IN_CLOSE_WRITE;
}

static uint64_t bit_of(const char *name)
{
    return UINT64_C(1) << id_of_name(0, name, strlen(name)) % 64;
}

static void hear_change(const struct watcher *watcher, const struct entry *entry, uint32_t mask)
{
    struct gap *gap = &entry->cover->gap;
    if (!gap->is_open) {
        gap->is_open = true;
        gap->began_at = watcher->quiet_at;
        gap->is_replacement = entry->cover->holds && (mask & IN_MOVED_TO);
        /* An open that came before the new file was complete also came before the rename. */
        if ((mask & IN_MOVED_TO) && (entry->parent->written_since & entry->parent->moved_from))
            gap->is_used_early = false;
    }
    gap->moved_on |= (mask & IN_MOVED_FROM) && gap->arrivals > 0;
    gap->arrivals += (mask & ARRIVALS) != 0;
}

static void hear_use(const struct watcher *watcher, const struct entry *entry)
{
    struct cover_state *cover = entry->cover;
    struct gap *gap = &cover->gap;
    if (gap->arrivals > 0) {
        gap->is_used = true;
    } else if (cover->holds &&
               (gap->is_used_early || (!cover_is_in_place(watcher, entry) && errno != EACCES))) {
        gap->is_used_early = true;
        entry->parent->written_since = 0;
    }
}

void by_order_hear(struct watcher *watcher, struct entry *directory, struct entry *entry,
                   const struct file_event *event)
{
    watcher->unread_uses += directory->uses_key != 0;
    if (directory->use_events != 0 && (event->mask & IN_CLOSE_WRITE))
        directory->written_since |= bit_of(event->name);
    if (directory->use_events != 0 && (event->mask & IN_MOVED_FROM))
        directory->moved_from = bit_of(event->name);
    if (entry == NULL || entry->cover == NULL)
        return;
    if (event->mask & NAME_CHANGES)
        hear_change(watcher, entry, event->mask);
    else if (event->mask & uses_of(watcher, entry->cover))
        hear_use(watcher, entry);
}

static void mark_split(struct watcher *watcher, struct entry *entry)
{
    (void)watcher;
    if (entry->cover != NULL)
        entry->cover->gap.is_split = true;
}

static void on_merged(void *context, const struct file_event *event)
{
    struct watcher *watcher = context;
    if (event->mask & IN_Q_OVERFLOW)
        entries_visit(watcher, mark_split);
    const struct entry *directory = id_map_get(&watcher->directories, event->directory);
    const struct entry *entry =
        directory == NULL ? NULL : watched_find(watcher, directory, event->name);
    if (entry == NULL || entry->cover == NULL)
        return;
    struct gap *gap = &entry->cover->gap;
    const bool is_use = event->mask & uses_of(watcher, entry->cover);
    /* One process of gVisor's acts for all of the workload's, so its removal excuses no use. */
    const bool is_excused = (event->mask & DEPARTURES) && !runs_in_gvisor(watcher->launch);
    if (event->mask & ARRIVALS) {
        gap->last_arrival = event->file;
    } else if (is_use && !is_excused) {
        const bool is_old = event->file == entry->cover->file;
        const bool is_late = gap->last_arrival != 0 && gap->last_arrival != event->file;
        const bool is_as_new = !is_old || (is_late && cover_withholds(entry->cover));
        *(is_as_new ? &gap->stranger_used : &gap->stranger_used_old) = true;
        /* If the file arrived before its directory was marked, the writer may be its saver. */
        gap->stranger_wrote |=
            !is_old && event->file == gap->last_arrival && (event->mask & writes_of(watcher));
    }
}

static void read_merged(struct watcher *watcher)
{
    watcher->unread_uses = 0;
    queue_drain_fanotify(watcher->uses, on_merged, watcher);
}

void by_order_rest(struct watcher *watcher)
{
    if (watcher->unread_uses > MOST_UNREAD_USES)
        read_merged(watcher);
}

/* Returns the gap as it is now, and begins a new one. */
static struct gap close_gap(struct watcher *watcher, const struct sighting *sighting)
{
    struct gap *gap = &sighting->entry->cover->gap;
    const bool is_split = gap->is_split || gap->last_arrival != 0;
    read_merged(watcher);
    struct gap closed = *gap;
    closed.is_split |= is_split || sighting->entry->parent->uses_key == 0;
    *gap = (struct gap){.is_split = gap->last_arrival != 0 && gap->last_arrival != sighting->file};
    return closed;
}

static void judge_uses(struct watcher *watcher, struct entry *entry, const struct gap *gap)
{
    const struct cover_state *cover = entry->cover;
    const bool reached_new = (gap->is_used && (gap->stranger_used || gap->is_split)) ||
                             (gap->is_used_early && gap->stranger_used);
    const bool reached_old =
        cover_withholds(cover) && gap->is_used_early && (gap->stranger_used_old || gap->is_split);
    if (reached_new && gap->stranger_wrote && !gap->is_split && !cover_withholds(cover)) {
        FREEING char *const path = watched_path(entry);
        cover_release(watcher, entry);
        watcher_fail(watcher, cover->rule.origin, path,
                     "was written while the host's change had uncovered it, by another program "
                     "than the one that saved it and so perhaps by the workload");
    }
    if (reached_new || reached_old || (gap->moved_on && cover_withholds(cover)))
        cover_warn(watcher, entry,
                   cover_withholds(cover)
                       ? "was opened or moved before it was covered again" CANNOT_TELL
                       : "was changed before it was covered again, so check it" CANNOT_TELL);
}

/* Returns whether the file counts as the host's. */
static bool judge_arrival(struct watcher *watcher, const struct sighting *sighting,
                          const struct gap *gap)
{
    struct entry *entry = sighting->entry;
    const struct cover_state *cover = entry->cover;
    const bool is_unseen = gap->arrivals == 0 || S_ISDIR(sighting->status.mode);
    if (!cover->was_laid && cover->rule.masks)
        cover_warn(watcher, entry,
                   entry->parent->is_writable
                       ? "has appeared and is hidden now, whoever made it; the workload could read "
                         "it for a moment"
                       : "has appeared and is hidden now; the workload could read it for a moment");
    else if (!cover->was_laid || (cover_withholds(cover) && is_unseen))
        cover_warn(watcher, entry,
                   "has appeared and is covered now; the workload could reach it for a moment");
    else if (cover_withholds(cover) && sighting->status.links > 1)
        cover_warn(watcher, entry, "is covered again, but has another hard link, which is not");
    else if (!cover_withholds(cover) && entry->parent->is_writable &&
             (is_unseen || gap->arrivals > 1 || !gap->is_replacement))
        cover_warn(watcher, entry,
                   "was changed in several steps and is covered again, so check it" CANNOT_TELL);
    return cover->is_behind_link || !entry->parent->is_writable ||
           (cover->is_hosts && !is_unseen &&
            (cover->vacant_from == 0 || gap->began_at - cover->vacant_from < ONE_SAVE_US));
}

void by_order_settle(struct watcher *watcher, const struct sighting *sighting)
{
    struct entry *entry = sighting->entry;
    struct cover_state *cover = entry->cover;
    if (!watcher->has_started) {
        cover->gap = (struct gap){0};
        return;
    }
    if (sighting->file == 0) {
        const struct gap gap = cover->gap.is_open ? close_gap(watcher, sighting) : (struct gap){0};
        cover_release(watcher, entry);
        if (cover->was_laid)
            judge_uses(watcher, entry, &gap);
        else if (gap.arrivals > 0)
            cover_warn(watcher, entry, "came and went before it could be covered");
        return;
    }
    /* The mount may have come along with a renamed file, and a draft keeps its own. */
    const bool is_same = sighting->file == cover->file;
    const bool is_in_place = watcher->has_ended ? is_same : cover_is_in_place(watcher, entry);
    if (is_in_place && !cover->gap.is_open) {
        cover->holds = true;
        cover_adopt(watcher, sighting, cover->is_hosts);
        return;
    }
    if (is_in_place) {
        watcher_read_changes(watcher);
        cover->holds = !entry->is_due;
    } else if (!cover_lay(watcher, sighting)) {
        return;
    }
    cover->gap.was_uncovered |= !is_in_place;
    /* Linux reports a rename a moment after it shows, so the cover may lie on a later file. */
    if (cover->holds && !watcher->has_ended && !sighting_is_current(watcher, sighting)) {
        cover->holds = false;
        watched_mark_waiting(watcher, entry);
    }
    if (!cover->holds)
        return; /* the gap goes on */
    const struct gap gap = close_gap(watcher, sighting);
    if (cover->was_laid && gap.was_uncovered)
        judge_uses(watcher, entry, &gap);
    cover_adopt(watcher, sighting,
                gap.was_uncovered && !is_same ? judge_arrival(watcher, sighting, &gap)
                                              : cover->is_hosts && is_same);
}
