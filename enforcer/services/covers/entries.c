/*
 * This file keeps the tree of names that the covers and the denials lead to. It has an entry for
 * each directory that is watched, and for each name that is covered or would be.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/covers/watcher.h"

static uint64_t id_of_child(const struct entry *parent, const char *name)
{
    return id_of_name((uintptr_t)parent, name, strlen(name));
}

struct entry *watched_find(const struct watcher *watcher, const struct entry *parent,
                           const char *name)
{
    return id_map_get(&watcher->children, id_of_child(parent, name));
}

void watched_add_cover(struct entry *entry, struct cover rule)
{
    if (entry->cover == NULL) {
        entry->cover = allocate(sizeof(*entry->cover));
        entry->cover->rule = rule;
    }
    struct cover *own = &entry->cover->rule;
    if (rule.masks && !own->masks) {
        own->masks = true;
        own->origin = rule.origin;
    }
    own->stops_writing |= rule.stops_writing;
    own->stops_running |= rule.stops_running;
}

static struct cover cover_of(const struct mount_entry *rule)
{
    return (struct cover){.origin = rule->origin,
                          .masks = rule->kind == PATH_HIDE,
                          .stops_writing = rule->kind == PATH_PROTECT,
                          .stops_running = rule->kind == PATH_DENY_RUN,
                          .is_best_effort = rule->kind == PATH_PROTECT};
}

/* Passes one of its parent's patterns on to an entry. */
static void inherit(struct watcher *watcher, struct entry *entry, const struct pattern *pattern)
{
    const bool matches = pattern_match(pattern, entry->name, DT_DIR) != MATCH_NONE;
    if (matches && pattern->rest == NULL) {
        watched_add_cover(entry, cover_of(&pattern->wildcard->entry));
        return;
    }
    if (matches)
        watched_add_pattern(watcher, entry, pattern_at(pattern->wildcard, pattern->rest));
    if (pattern->any_depth)
        watched_add_pattern(watcher, entry, *pattern);
}

/* Entries beneath may share the list, so a list that has been complete is copied and never freed.
 */
void watched_add_pattern(struct watcher *watcher, struct entry *directory, struct pattern pattern)
{
    FOR_EACH(known, directory->patterns)
        if (known->name == pattern.name && known->any_depth == pattern.any_depth)
            return;
    if (!directory->owns_patterns || directory->first_child != NULL) {
        const pattern_list old = directory->patterns;
        directory->patterns = (pattern_list){0};
        FOR_EACH(known, old)
            *PUSH(directory->patterns) = *known;
    }
    directory->owns_patterns = true;
    directory->is_listed = false;
    *PUSH(directory->patterns) = pattern;
    for (struct entry *child = directory->first_child; child != NULL; child = child->next)
        inherit(watcher, child, &pattern);
}

/* In most directories of a large tree the same patterns apply. */
static void share_patterns(struct entry *entry)
{
    const pattern_list *outer = &entry->parent->patterns;
    bool are_same = entry->patterns.count == outer->count;
    for (size_t i = 0; are_same && i < outer->count; i++)
        are_same = entry->patterns.items[i].name == outer->items[i].name;
    if (!are_same)
        return;
    free(entry->patterns.items);
    entry->patterns = *outer;
    entry->owns_patterns = false;
}

struct entry *watched_make(struct watcher *watcher, struct entry *parent, const char *name)
{
    struct entry *entry = allocate(sizeof(*entry));
    *entry = (struct entry){
        .parent = parent, .next = parent->first_child, .name = format_text("%s", name), .top = -1};
    if (entry->next != NULL)
        entry->next->previous = entry;
    parent->first_child = entry;
    id_map_put(&watcher->children, id_of_child(parent, name), entry);
    FOR_EACH(pattern, parent->patterns)
        inherit(watcher, entry, pattern);
    share_patterns(entry);
    return entry;
}

/*
 * A `**` of `protect` leads into no directory by itself. That would take a watch on each one, and
 * the quarantine finds what appears there.
 */
struct entry *watched_for(struct watcher *watcher, struct entry *parent, const char *name,
                          bool is_directory)
{
    struct entry *entry = watched_find(watcher, parent, name);
    FOR_EACH(pattern, parent->patterns)
        if (entry == NULL &&
            (pattern_match(pattern, name, DT_DIR) != MATCH_NONE ||
             (is_directory && pattern->any_depth && pattern->wildcard->entry.kind != PATH_PROTECT)))
            entry = watched_make(watcher, parent, name);
    return entry;
}

void watched_keep(struct entry *entry)
{
    for (; entry != NULL && !entry->leads_to_cover; entry = entry->parent)
        entry->leads_to_cover = true;
}

struct entry *watched_at(struct watcher *watcher, const char *path)
{
    FREEING char *const names = format_text("%s", path);
    struct entry *entry = watcher->root;
    for (char *rest = names, *name; (name = strsep(&rest, "/")) != NULL;) {
        struct entry *child = *name == '\0' ? entry : watched_find(watcher, entry, name);
        entry = child != NULL ? child : watched_make(watcher, entry, name);
    }
    watched_keep(entry);
    return entry;
}

char *watched_path(const struct entry *entry)
{
    size_t length = 0;
    for (const struct entry *part = entry; part->parent != NULL; part = part->parent)
        length += 1 + strlen(part->name);
    char *path = allocate(length + 2);
    path[0] = '/';
    for (const struct entry *part = entry; part->parent != NULL; part = part->parent) {
        length -= strlen(part->name);
        memcpy(path + length, part->name, strlen(part->name));
        path[--length] = '/';
    }
    return path;
}

/* The descriptor that is open on a directory already, or -1. */
static int descriptor_of(const struct watcher *watcher, const struct entry *directory)
{
    if (directory->top >= 0)
        return directory->top;
    if (directory == watcher->opened)
        return watcher->opened_directory;
    return watcher->opened != NULL && directory == watcher->opened->parent ? watcher->opened_parent
                                                                           : -1;
}

/* The parent stays open, since its other children are likely to come next. */
static int open_child(struct watcher *watcher, struct entry *child)
{
    const int parent = descriptor_of(watcher, child->parent);
    const int opened = openat(parent, child->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (watcher->opened_directory != parent)
        close_owned(&watcher->opened_directory);
    if (watcher->opened_parent != parent)
        close_owned(&watcher->opened_parent);
    watcher->opened = opened < 0 ? NULL : child;
    watcher->opened_directory = opened;
    watcher->opened_parent = parent == child->parent->top ? -1 : parent;
    return opened;
}

/* The sandbox keeps showing a tree that the host has moved, so the way starts at the tree's top. */
int watched_open(struct watcher *watcher, struct entry *directory)
{
    entry_list way = {0};
    int at = -1;
    for (struct entry *start = directory; (at = descriptor_of(watcher, start)) < 0;
         start = start->parent)
        *PUSH(way) = start;
    while (at >= 0 && way.count > 0)
        at = open_child(watcher, way.items[--way.count]);
    const int error = errno;
    free(way.items);
    errno = error;
    return at;
}

void watched_mark_due(struct watcher *watcher, struct entry *entry)
{
    if (!entry->is_due)
        *PUSH(watcher->due) = entry;
    entry->is_due = true;
}

void watched_mark_waiting(struct watcher *watcher, struct entry *entry)
{
    if (!entry->is_waiting)
        *PUSH(watcher->waiting) = entry;
    entry->is_waiting = true;
}

static void watched_free(struct watcher *watcher, struct entry *entry)
{
    const uint64_t keys[] = {entry->key, entry->uses_key};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (id_map_get(&watcher->directories, keys[i]) == entry)
            id_map_remove(&watcher->directories, keys[i]);
    id_map_remove(&watcher->children, id_of_child(entry->parent, entry->name));
    *(entry->previous != NULL ? &entry->previous->next : &entry->parent->first_child) = entry->next;
    if (entry->next != NULL)
        entry->next->previous = entry->previous;
    if (watcher->opened == entry)
        watcher->opened = NULL;
    if (entry->owns_patterns)
        free(entry->patterns.items);
    if (entry->cover != NULL)
        free(entry->cover->arrivals.items);
    close_owned(&entry->top);
    free(entry->cover);
    free(entry->name);
    free(entry);
}

void watched_prune(struct watcher *watcher, struct entry *entry)
{
    while (entry->first_child == NULL && !entry->leads_to_cover && !entry->is_due &&
           !entry->is_waiting && !entry->is_unlisted && !entry->is_locked && entry->key == 0) {
        struct entry *parent = entry->parent;
        watched_free(watcher, entry);
        entry = parent;
    }
}

void entries_visit(struct watcher *watcher, void (*visit)(struct watcher *, struct entry *))
{
    for (struct entry *entry = watcher->root; entry != NULL;) {
        visit(watcher, entry);
        if (entry->first_child != NULL) {
            entry = entry->first_child;
            continue;
        }
        while (entry != NULL && entry->next == NULL)
            entry = entry->parent;
        entry = entry == NULL ? NULL : entry->next;
    }
}

void entries_open(struct watcher *watcher)
{
    watcher->root = allocate(sizeof(*watcher->root));
    *watcher->root = (struct entry){.name = format_text("%s", ""), .leads_to_cover = true};
    watcher->root->top = must(open("/", O_PATH | O_CLOEXEC), "open the host's root");
    FOR_EACH(cover, watcher->plan->layout.covers) {
        struct entry *entry = watched_at(watcher, cover->path);
        watched_add_cover(entry, *cover);
        entry->cover->is_planned = true;
    }
    FOR_EACH(denial, watcher->denials)
        watched_add_pattern(watcher, watched_at(watcher, denial->root),
                            pattern_at(denial, denial->pattern));
    watched_mark_due(watcher, watcher->root);
}
