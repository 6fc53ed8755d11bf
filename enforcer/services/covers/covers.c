/*
 * The watcher's loop. Covers come first in each turn, since the workload can reach a file for as
 * long as it lies uncovered. The directories that only a `**` leads to are listed and watched in
 * between, after the command has started, so that a large tree does not delay the launch.
 */
#include "enforcer/services/covers/covers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/release_later.h"
#include "enforcer/services/covers/rematch.h"
#include "enforcer/services/covers/watcher.h"

enum {
    SETTLING_MS =
        10, /* a run that is over sooner needs neither the mounter nor the other watches */
    RETRY_MS = 25,
    SHORTEST_TURN_NS = 100000,
    USES_MS = 5 /* the workload's opens are read in batches, so that they do not each wake this */
};

int64_t now_us(void)
{
    struct timespec now;
    must(clock_gettime(CLOCK_MONOTONIC, &now), "read the clock");
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

static void forget_listing(struct watcher *watcher, struct entry *entry)
{
    entry->is_listed = entry->is_workloads = false;
    watched_mark_due(watcher, entry);
}

static void retry_if_locked(struct watcher *watcher, struct entry *entry)
{
    if (entry != NULL && entry->is_locked)
        watched_mark_due(watcher, entry);
}

static void on_change(void *context, const struct file_event *event)
{
    struct watcher *watcher = context;
    struct entry *directory = id_map_get(&watcher->directories, event->directory);
    if (event->mask & IN_Q_OVERFLOW) {
        watcher->lost_at = now_us();
        entries_visit(watcher, forget_listing);
    }
    if (directory == NULL)
        return;
    if (*event->name == '\0' || strcmp(event->name, ".") == 0) {
        if (event->mask & IN_ATTRIB)
            for (struct entry *child = directory->first_child; child != NULL; child = child->next)
                retry_if_locked(watcher, child);
        return;
    }
    struct entry *entry = watched_find(watcher, directory, event->name);
    /* A directory that is renamed may bring covers along, whatever its new name is. */
    if (entry == NULL && (event->mask & IN_MOVED_TO) && (event->mask & IN_ISDIR))
        entry = watched_make(watcher, directory, event->name);
    else if (entry == NULL &&
             (event->mask & (event->file != 0 ? ARRIVALS | IN_CLOSE_WRITE : ARRIVALS)))
        entry = watched_for(watcher, directory, event->name, (event->mask & IN_ISDIR) != 0);
    if (event->file != 0)
        by_mount_hear(watcher, entry, event);
    else
        by_order_hear(watcher, directory, entry, event);
    if (event->mask & IN_ATTRIB)
        retry_if_locked(watcher, entry);
    if (entry != NULL && (event->mask & NAME_CHANGES)) {
        watcher->opened = NULL;
        if (entry->cover != NULL)
            entry->cover->holds = false;
        watched_mark_due(watcher, entry);
    }
}

void watcher_read_changes(struct watcher *watcher)
{
    queue_drain_fanotify(watcher->reported_changes, on_change, watcher);
    queue_drain_inotify(watcher->inotify, on_change, watcher);
}

/* In the order of their marking, so that a directory is covered before what lies in it. */
static void examine_due(struct watcher *watcher)
{
    while (watcher->due.count > 0) {
        const entry_list turn = watcher->due;
        watcher->due = (entry_list){0};
        FOR_EACH(entry, turn)
            watched_examine(watcher, *entry);
        free(turn.items);
    }
    watcher->opened = NULL;
}

static void wake_waiting(struct watcher *watcher)
{
    FOR_EACH(entry, watcher->waiting) {
        (*entry)->is_waiting = false;
        watched_mark_due(watcher, *entry);
    }
    watcher->waiting.count = 0;
}

/* Returns false if there is none. */
static bool list_one(struct watcher *watcher, entry_list *unlisted)
{
    if (unlisted->count == 0)
        return false;
    watched_list_directory(watcher, unlisted->items[--unlisted->count], unlisted);
    return true;
}

struct loop {
    int64_t settled_at;
    int64_t retry_at;
    int64_t uses_at;
};

static int64_t next_task_at(const struct watcher *watcher, const struct loop *loop, bool retries)
{
    int64_t soonest = INT64_MAX;
    if (watcher->due.count + watcher->unlisted.count > 0)
        return 0;
    if (watcher->unlisted_at_launch.count > 0 || !watcher->has_mounter)
        soonest = loop->settled_at;
    if (retries && loop->retry_at < soonest)
        soonest = loop->retry_at;
    return loop->uses_at != 0 && loop->uses_at < soonest ? loop->uses_at : soonest;
}

static void await_events(struct watcher *watcher, const struct loop *loop, int64_t until)
{
    struct pollfd sources[] = {{watcher->launch->descriptors[SLOT_INIT_PIDFD], POLLIN, 0},
                               {watcher->inotify, POLLIN, 0},
                               {watcher->reported_changes, POLLIN, 0},
                               {loop->uses_at == 0 ? watcher->reported_uses : -1, POLLIN, 0},
                               {rematch_channel(), POLLIN, 0}};
    const int64_t before = now_us();
    if (must(poll(sources, COUNT_OF(sources), 0), "wait for changes") == 0) {
        const int wait_ms = until == INT64_MAX ? -1 : (int)((until - before) / MILLISECOND) + 1;
        if (until > before)
            must(poll(sources, COUNT_OF(sources), wait_ms), "wait for changes");
        watcher->quiet_at = now_us();
    }
    watcher->has_ended |= sources[0].revents != 0;
    if (sources[4].revents != 0)
        rematch_answer(watcher->launch);
}

static void serve(struct watcher *watcher)
{
    struct loop loop = {.settled_at = now_us() + SETTLING_MS * MILLISECOND};
    bool retries = watcher->waiting.count > 0;
    while (!watcher->has_ended) {
        await_events(watcher, &loop, next_task_at(watcher, &loop, retries));
        const int64_t now = now_us();
        watcher_read_changes(watcher);
        if (now >= loop.retry_at) {
            wake_waiting(watcher);
            loop.retry_at = now + RETRY_MS * MILLISECOND;
        }
        examine_due(watcher);
        by_order_rest(watcher);
        if (now >= loop.uses_at)
            loop.uses_at = by_mount_read_uses(watcher) ? now + USES_MS * MILLISECOND : 0;
        retries = written_files_check(watcher);
        if (now >= loop.settled_at && !watcher->has_mounter)
            mounter_ask(watcher, "/proc", 0, NULL); /* which starts it, and changes nothing */
        if (!list_one(watcher, &watcher->unlisted) && now >= loop.settled_at)
            list_one(watcher, &watcher->unlisted_at_launch);
        watcher_speak(watcher, 0);
        retries |= watcher->waiting.count + watcher->unsaid.count > 0;
    }
}

static void release_watch(struct watcher *watcher, struct entry *entry)
{
    queue_unwatch_inotify(watcher->inotify, entry->key);
}

/* What the workload did last must be judged too, although nothing needs a cover any more. */
static void finish(struct watcher *watcher)
{
    watcher_read_changes(watcher);
    by_mount_read_uses(watcher);
    wake_waiting(watcher);
    do
        examine_due(watcher);
    while (list_one(watcher, &watcher->unlisted) ||
           (watcher->saw_denied_name && list_one(watcher, &watcher->unlisted_at_launch)));
    written_files_check(watcher);
    entries_visit(watcher, by_mount_finish);
    /* The clean-up can begin while the kernel frees the watches. */
    close_owned(&watcher->launch->descriptors[SLOT_TO_CLEANUP]);
    queue_flush_fanotify(watcher->uses);
    queue_flush_fanotify(watcher->reported_changes);
    entries_visit(watcher, release_watch);
    const int queues[] = {watcher->inotify, watcher->uses, watcher->reported_uses,
                          watcher->reported_changes};
    release_later(queues, COUNT_OF(queues));
    watcher_speak(watcher, -1);
}

/* The builder sends these just before it mounts /proc. If it fails first, it has said why. */
static void receive_from_builder(struct watcher *watcher)
{
    int *const wanted[] = {&watcher->masks, &watcher->inside, &watcher->reported_uses,
                           &watcher->reported_changes};
    struct message message;
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (!channel_receive(watcher->launch->descriptors[SLOT_PLAN_TO_INIT], &message, wanted[i]))
            _exit(0);
}

/* Since Linux 6.12, a process that asks for short turns gets a busy processor sooner. */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } scheduling = {0};
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof(scheduling), 0) < 0)
        return;
    scheduling.runtime_ns = SHORTEST_TURN_NS;
    (void)syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

int covers_watch(const struct plan *plan, int channel)
{
    static struct watcher watcher;
    watcher = (struct watcher){.plan = plan,
                               .launch = plan->view.roots.launch,
                               .channel = channel,
                               .inotify = -1,
                               .uses = -1,
                               .opened_directory = -1,
                               .opened_parent = -1,
                               .began_at = now_us(),
                               .quiet_at = now_us(),
                               .denials = denials_list(&plan->view)};
    entries_open(&watcher);
    receive_from_builder(&watcher);
    written_files_open(&watcher);
    examine_due(&watcher);
    watcher.has_started = true;
    channel_send(watcher.launch->descriptors[SLOT_PLAN_TO_INIT], MESSAGE_GO, 0, -1);
    ask_for_short_turns();
    serve(&watcher);
    finish(&watcher);
    return 0;
}
