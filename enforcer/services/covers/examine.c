/*
 * This file looks at what the host has at an entry's path now. It has a cover settled, follows a
 * symlink that stands on a rule's way, and watches a directory. A directory is watched before it is
 * listed, so that no change can fall between the two.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/transient_error.h"
#include "enforcer/services/covers/watcher.h"
#include "enforcer/services/plan/backing.h"

/* Whether the sandbox shows any of the host's files beneath a directory that it does not show. */
static bool leads_to_tree(const struct watcher *watcher, const char *path)
{
    FOR_EACH(step, watcher->plan->layout.steps)
        if ((step->kind == STEP_BIND || step->kind == STEP_DRAFT) &&
            path_within(step_source(step), path) && !walk_is_in_image(step_source(step)))
            return true;
    return false;
}

/* The rule for whose sake a directory must be watched; NULL if the quarantine can stand in. */
static const origin_id *rule_that_needs(const struct entry *directory)
{
    FOR_EACH(pattern, directory->patterns)
        if (pattern->wildcard->entry.kind != PATH_PROTECT)
            return &pattern->wildcard->entry.origin;
    const struct entry *entry = directory->first_child;
    while (entry != NULL && !(entry->leads_to_cover && entry->cover != NULL))
        entry = entry->leads_to_cover ? entry->first_child : entry->next;
    static const origin_id baseline = ORIGIN_BASELINE;
    if (entry != NULL)
        return &entry->cover->rule.origin;
    return directory->leads_to_cover ? &baseline : NULL;
}

/*
 * EMFILE stands both for too many instances and for too many open files. The instances of runs that
 * have just ended count for a moment longer: see release_later.h.
 */
static void open_inotify(struct watcher *watcher)
{
    enum {
        PAUSE_MS = 10,
        MOST_PAUSES = 20
    };
    for (int pauses = 0; (watcher->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) < 0 &&
                         errno == EMFILE && pauses < MOST_PAUSES;
         pauses++)
        (void)poll(NULL, 0, PAUSE_MS);
    if (watcher->inotify < 0 && errno == EMFILE) {
        CLOSING const int spare = dup(STDERR_FILENO);
        if (spare >= 0)
            fail("cannot watch hidden and protected paths: this user may have no more inotify "
                 "instances; raise the sysctl fs.inotify.max_user_instances, or "
                 "user.max_inotify_instances in a container");
    }
    must(watcher->inotify, "watch hidden and protected paths");
}

static void register_key(struct watcher *watcher, struct entry *directory, uint64_t *own,
                         uint64_t key)
{
    if (id_map_get(&watcher->directories, *own) == directory)
        id_map_remove(&watcher->directories, *own);
    *own = key;
    if (key != 0)
        id_map_put(&watcher->directories, key, directory);
}

/* Only a directory that holds a cover reports opens and writes, which are far more frequent. */
static void watch_uses(struct watcher *watcher, struct entry *directory, int descriptor,
                       const struct cover_state *cover)
{
    const uint32_t events = by_order_events(watcher, cover);
    if (directory->is_reported || directory->key == 0 || (directory->use_events & events) == events)
        return;
    directory->use_events |= events;
    if (queue_watch_inotify(watcher->inotify, descriptor, events) == 0 && is_transient_error(errno))
        fail("cannot watch %s for changes by the host: %m", watched_path(directory));
    if (watcher->uses < 0)
        watcher->uses = queue_open_fanotify();
    register_key(watcher, directory, &directory->uses_key,
                 queue_watch_fanotify(watcher->uses, descriptor, events | NAME_CHANGES));
}

/* The mounts in a directory move with it, and go on hiding and protecting under the new name. */
static void take_covers_along(struct watcher *watcher, struct entry *from, struct entry *to)
{
    for (struct entry *old = from->first_child; old != NULL; old = old->next) {
        const bool was_laid = old->cover != NULL && old->cover->was_laid;
        if (!was_laid && (!old->leads_to_cover || old->first_child == NULL))
            continue;
        struct entry *moved = watched_find(watcher, to, old->name);
        moved = moved != NULL ? moved : watched_make(watcher, to, old->name);
        watched_keep(moved);
        if (!was_laid)
            continue;
        watched_add_cover(moved, old->cover->rule);
        if (!moved->cover->was_laid) {
            moved->cover->was_laid = true;
            moved->cover->is_hosts = old->cover->is_hosts;
            moved->cover->file = old->cover->file;
            moved->cover->gap = old->cover->gap;
        }
    }
}

/* Returns false with errno set. */
static bool watch(struct watcher *watcher, struct entry *directory, int descriptor)
{
    const uint32_t events = NAME_CHANGES | IN_ATTRIB;
    uint64_t key =
        directory->is_reported
            ? queue_watch_fanotify(watcher->reported_changes, descriptor, events | IN_CLOSE_WRITE)
            : 0;
    directory->is_reported = key != 0;
    if (key == 0 && watcher->inotify < 0)
        open_inotify(watcher);
    if (key == 0 && (key = queue_watch_inotify(watcher->inotify, descriptor, events)) == 0)
        return false;
    struct entry *earlier = id_map_get(&watcher->directories, key);
    if (earlier != NULL && earlier != directory)
        take_covers_along(watcher, earlier, directory);
    if (key == directory->key && earlier == directory)
        return true;
    directory->is_listed = false;
    directory->use_events = 0;
    register_key(watcher, directory, &directory->key, key);
    directory->is_workloads = directory->is_reported && watcher->has_started &&
                              by_mount_is_workloads(watcher, directory, key);
    return true;
}

/* A directory that nobody can enter is safe until its mode changes, which its parent reports. */
static void report_unwatched(struct watcher *watcher, struct entry *directory, int descriptor,
                             const char *path)
{
    const int error = errno;
    const origin_id *rule = rule_that_needs(directory);
    directory->is_locked = error == EACCES;
    if (rule == NULL || error == ENOENT ||
        (error == EACCES && faccessat(descriptor, ".", X_OK, AT_EACCESS) < 0))
        return;
    if (error == EACCES && watcher->has_started) {
        watcher_warn(watcher, *rule, path,
                     "may not be listed, so what the host puts there is not covered");
        return;
    }
    errno = error;
    fail_rule(&watcher->launch->bundle.policy, *rule, "cannot watch %s for changes by the host: %m",
              path);
}

/* Fills in how the sandbox shows a directory. Returns false if nothing beneath it matters. */
static bool place(struct watcher *watcher, struct entry *directory, const char *path,
                  const struct file_status *status)
{
    const struct path_verdict verdict = match_path(&watcher->plan->view.grants, path);
    const struct cover_state *cover = directory->cover;
    const struct entry *parent = directory->parent;
    const bool is_top = shows_host(&verdict) && strcmp(verdict.tree->path, path) == 0;
    const bool is_covered = cover != NULL && cover->was_laid;
    directory->is_shown = shows_host(&verdict);
    directory->is_draft = backing_of(&verdict) == BACKING_DRAFT;
    directory->is_writable = verdict.writable && !directory->is_draft &&
                             (is_top || parent == NULL || parent->is_writable) &&
                             !(is_covered && cover->rule.stops_writing);
    /* Fanotify has no mark on a mount of the host's within a tree, nor on one of the mounter's. */
    directory->is_reported =
        backing_of(&verdict) == BACKING_HOST && watcher->reported_changes >= 0 &&
        !(is_covered && cover->is_laid_late) &&
        (is_top || (parent != NULL && parent->is_reported && parent->mount_id == status->mount_id));
    directory->mount_id = status->mount_id;
    /* The git service enforces the rules in a directory that it serves, until that is replaced. */
    const bool is_served = is_top && verdict.tree->served != SERVED_NOT;
    if (verdict.hide != NULL || walk_is_in_image(path) ||
        (is_served && !(is_covered && cover->is_laid_late)) || (is_covered && cover->rule.masks))
        return false;
    return directory->is_shown || directory->holds_written_file || leads_to_tree(watcher, path);
}

static void queue_for_listing(struct watcher *watcher, struct entry *directory, bool is_late)
{
    if (directory->is_unlisted)
        return;
    directory->is_unlisted = true;
    *(is_late ? PUSH(watcher->unlisted) : PUSH(watcher->unlisted_at_launch)) = directory;
}

/* Finds what the patterns name outright. Returns whether they could match anything else. */
static bool look_up_names(struct watcher *watcher, struct entry *directory, int descriptor)
{
    bool needs_listing = false;
    for (size_t i = 0; i < directory->patterns.count; i++) {
        const struct pattern *pattern = &directory->patterns.items[i];
        FREEING char *const name = format_text("%.*s", (int)pattern->length, pattern->name);
        const bool is_named =
            pattern->star == NULL && watched_find(watcher, directory, name) == NULL;
        needs_listing |= pattern->star != NULL ||
                         (pattern->any_depth && pattern->wildcard->entry.kind != PATH_PROTECT);
        struct stat status;
        if (is_named && (fstatat(descriptor, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
                         is_transient_error(errno)))
            watched_make(watcher, directory, name);
    }
    return needs_listing;
}

/*
 * Most directories of a large tree hold neither a match nor another directory. Call this once the
 * watch is in place: if nothing has changed from the launch until then, there is nothing to find.
 */
static bool is_known_to_be_bare(const struct watcher *watcher, struct entry *directory,
                                int descriptor, const char *path)
{
    struct directory_indexes indexes = watcher->plan->view.indexes;
    const struct entry *parent = directory->parent;
    directory->indexed = parent != NULL && parent->indexed.directory != NULL
                             ? index_descend(parent->indexed, directory->name)
                             : indexes_find(&indexes, path, &directory->patterns);
    return directory->key != 0 && !directory->is_workloads &&
           index_rules_out(directory->indexed, &directory->patterns) &&
           directory->indexed.directory->children.count == 0 &&
           index_still_holds(directory->indexed, descriptor);
}

static void mark_children_due(struct watcher *watcher, struct entry *directory)
{
    for (struct entry *child = directory->first_child; child != NULL; child = child->next)
        watched_mark_due(watcher, child);
}

/* Returns false if the directory needs no listing. */
static bool attach(struct watcher *watcher, struct entry *directory,
                   const struct file_status *status)
{
    FREEING char *const path = watched_path(directory);
    if (!place(watcher, directory, path, status))
        return false;
    const int descriptor = watched_open(watcher, directory);
    if (descriptor < 0 && is_transient_error(errno))
        fail("cannot open %s: %m", path);
    if (descriptor < 0)
        return false; /* it has gone, and an event will say so */
    if (directory->is_shown && directory->top < 0 && !directory->parent->is_shown)
        directory->top = must(dup(descriptor), "keep a tree open");
    if ((directory->is_shown || directory->holds_written_file) &&
        !watch(watcher, directory, descriptor))
        report_unwatched(watcher, directory, descriptor, path);
    if (!directory->is_listed && is_known_to_be_bare(watcher, directory, descriptor, path))
        directory->is_listed = true;
    const bool needs_listing =
        !directory->is_listed && look_up_names(watcher, directory, descriptor);
    for (struct entry *child = directory->first_child; child != NULL; child = child->next)
        if (child->cover != NULL && (child->cover->was_laid || child->cover->is_planned))
            watch_uses(watcher, directory, descriptor, child->cover);
    mark_children_due(watcher, directory);
    return needs_listing;
}

/* An entry that leads to a cover keeps its key, by which a moved directory is known again. */
static void detach(struct watcher *watcher, struct entry *entry)
{
    if (!entry->leads_to_cover)
        register_key(watcher, entry, &entry->key, 0);
    entry->is_listed = entry->is_workloads = false;
    mark_children_due(watcher, entry);
}

/* Marks an entry and its parents, from the first one that has not been examined yet. */
static void reach(struct watcher *watcher, struct entry *entry)
{
    while (entry->parent != NULL && entry->parent->mount_id == 0)
        entry = entry->parent;
    watched_mark_due(watcher, entry);
}

/* As at launch, a rule also covers where a symlink on its way leads. */
static void follow_link(struct watcher *watcher, struct entry *link)
{
    FREEING char *const path = watched_path(link);
    FREEING char *const resolved = realpath(path, NULL);
    const struct cover_state *cover = link->cover;
    if (resolved == NULL || path_within(resolved, "/proc") || path_within(resolved, "/dev") ||
        path_within(path, resolved))
        return;
    /* A `**` follows no symlink, and those of `protect` are covered or quarantined themselves. */
    FOR_EACH(pattern, link->parent->patterns) {
        if (pattern->rest == NULL || pattern->wildcard->entry.kind == PATH_PROTECT ||
            pattern_match(pattern, link->name, DT_DIR) == MATCH_NONE)
            continue;
        struct entry *target = watched_at(watcher, resolved);
        const size_t before = target->patterns.count;
        watched_add_pattern(watcher, target, pattern_at(pattern->wildcard, pattern->rest));
        if (target->patterns.count != before)
            reach(watcher, target);
    }
    if (cover != NULL && cover->is_laid_late && (cover->rule.masks || cover->is_hosts)) {
        struct entry *target = watched_at(watcher, resolved);
        if (target->cover == NULL) {
            watched_add_cover(target, cover->rule);
            target->cover->is_behind_link = true;
            reach(watcher, target);
        }
    }
}

/* Returns false if permissions are in the way. */
static bool look(struct watcher *watcher, struct sighting *sighting)
{
    struct entry *entry = sighting->entry;
    const bool is_top = entry->top >= 0;
    const int directory = is_top ? entry->top : watched_open(watcher, entry->parent);
    const char *name = is_top ? "" : entry->name;
    const int flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
    if (directory >= 0 && file_status_at(directory, name, &sighting->status, flags) == 0)
        sighting->file = entry->cover != NULL ? file_id_at(directory, name) : 1;
    else if (errno == EACCES)
        return false;
    else if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ESTALE)
        fail("cannot examine %s: %m", watched_path(entry));
    return true;
}

bool sighting_is_current(struct watcher *watcher, const struct sighting *sighting)
{
    struct sighting now = {.entry = sighting->entry};
    return !look(watcher, &now) || now.file == sighting->file;
}

/* The workload may have locked a directory to keep the watcher from a file that has arrived. */
static void report_locked(struct watcher *watcher, struct entry *entry)
{
    const struct cover_state *cover = entry->cover;
    for (struct entry *part = entry; part->parent != NULL && part->top < 0; part = part->parent)
        part->is_locked = true;
    FREEING char *const path = watched_path(entry);
    if (cover == NULL || entry->parent == NULL || cover->holds || !watcher->has_started ||
        !entry->parent->is_shown || (!cover->was_laid && !cover_withholds(cover)) || is_shut(path))
        return;
    if (cover->was_laid)
        watcher_fail(watcher, cover->rule.origin, path,
                     "was replaced, and a locked directory keeps it from being covered again");
    cover_warn(watcher, entry,
               "has appeared in a locked directory, and is not covered while that lasts");
}

static void settle(struct watcher *watcher, const struct sighting *sighting)
{
    struct entry *entry = sighting->entry;
    struct cover_state *cover = entry->cover;
    /* A new match of `protect` is left to the quarantine, unless it can be known for the host's. */
    if (!cover->was_laid && !cover_withholds(cover) && !cover->is_planned &&
        !cover->is_behind_link && !(entry->parent->is_reported && entry->parent->is_writable))
        return;
    if (!watcher->has_started) {
        const bool is_wanted = cover->is_planned || cover_withholds(cover) || cover->is_behind_link;
        if (sighting->file != 0 && is_wanted) {
            cover->holds = cover_is_in_place(watcher, entry);
            if (cover->holds || cover_lay(watcher, sighting))
                cover_adopt(watcher, sighting, true);
        } else if (cover->is_planned && cover->rule.exists) {
            cover->was_laid = true;
            cover_release(watcher, entry);
        }
    }
    if (entry->parent->is_reported)
        by_mount_settle(watcher, sighting);
    else
        by_order_settle(watcher, sighting);
    const int directory = cover->was_laid ? watched_open(watcher, entry->parent) : -1;
    if (directory >= 0)
        watch_uses(watcher, entry->parent, directory, cover);
}

/* Returns whether the entry is a directory that needs a listing. */
static bool update(struct watcher *watcher, struct entry *entry)
{
    struct sighting sighting = {.entry = entry};
    entry->is_locked = false;
    if (!look(watcher, &sighting)) {
        report_locked(watcher, entry);
        return false;
    }
    if (entry->cover != NULL && entry->parent != NULL && entry->parent->is_shown)
        settle(watcher, &sighting);
    if (sighting.file != 0 && S_ISDIR(sighting.status.mode))
        return attach(watcher, entry, &sighting.status);
    detach(watcher, entry);
    if (sighting.file != 0 && S_ISLNK(sighting.status.mode) && entry->parent != NULL)
        follow_link(watcher, entry);
    return false;
}

void watched_examine(struct watcher *watcher, struct entry *entry)
{
    entry->is_due = false;
    if (update(watcher, entry))
        queue_for_listing(watcher, entry, watcher->has_started);
    else if (entry->first_child == NULL)
        entry->is_workloads = false;
    watched_prune(watcher, entry);
}

static bool is_directory(DIR *stream, const struct dirent *found)
{
    struct stat status;
    if (found->d_type != DT_UNKNOWN)
        return found->d_type == DT_DIR;
    return fstatat(dirfd(stream), found->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* What it finds is examined at once, while the directory's `is_workloads` still holds. */
void watched_list_directory(struct watcher *watcher, struct entry *directory, entry_list *unlisted)
{
    entry_list found = {0};
    const int parent = watched_open(watcher, directory);
    const int descriptor =
        parent < 0 ? -1 : openat(parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (stream == NULL && errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EACCES)
        fail("cannot list %s: %m", watched_path(directory));
    if (stream == NULL && errno == EACCES)
        report_locked(watcher, directory);
    directory->is_listed = stream != NULL;
    for (const struct dirent *next;
         stream != NULL && (errno = 0, next = readdir(stream)) != NULL;) {
        const char *name = next->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
            watched_find(watcher, directory, name) != NULL)
            continue;
        struct entry *entry = watched_for(watcher, directory, name, is_directory(stream, next));
        if (entry != NULL)
            *PUSH(found) = entry;
    }
    if (stream != NULL && errno != 0 && errno != ENOENT)
        fail("cannot list %s: %m", watched_path(directory));
    if (stream != NULL)
        closedir(stream);
    FOR_EACH(entry, found) {
        if (update(watcher, *entry))
            queue_for_listing(watcher, *entry, unlisted == &watcher->unlisted);
        watched_prune(watcher, *entry);
    }
    free(found.items);
    directory->is_unlisted = directory->is_workloads = false;
    watched_prune(watcher, directory);
}
