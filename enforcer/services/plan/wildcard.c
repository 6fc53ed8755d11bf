/*
 * This file scans directories for the matches of wildcards. The planner, the clean-up and `ambit`
 * call it, with the caller's rights over files.
 *
 * A workload chooses how deep a tree is. So the scan uses no recursion, opens each directory by its
 * name in its parent, and keeps only the deepest few of them open.
 */
#include "enforcer/services/plan/wildcard.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/directory_index.h"

enum {
    OPEN_LEVELS = 16
};

struct entry {
    char *name;
    unsigned char type;
    bool is_second_name; /* the directory lists the file in another letter case */
};

typedef LIST(struct entry) entry_list;

/* A directory on the way to the entry in hand. */
struct level {
    const char *name;
    size_t length; /* of its path */
    DIR *stream;   /* NULL once it has been closed to save a descriptor */
    int directory; /* -1 while it is closed */
    dev_t device;  /* these two are set when it is closed */
    ino_t inode;
    int locked; /* the permissions to restore, or -1 */
    pattern_list patterns;
    struct index_place indexed;
    entry_list entries;
    size_t next;
};

struct scan {
    const struct wildcard_search *search;
    LIST(struct level) levels;
    char *path; /* of the entry in hand; empty for the root directory */
    size_t room;
};

static const char *path_of(const struct scan *scan)
{
    return *scan->path != '\0' ? scan->path : "/";
}

static void set_name(struct scan *scan, size_t length, const char *name)
{
    const size_t size = length + strlen(name) + 2;
    if (size > scan->room) {
        scan->room = 2 * size;
        scan->path = realloc(scan->path, scan->room);
        if (scan->path == NULL)
            fail("out of memory");
    }
    scan->path[length] = '/';
    memcpy(scan->path + length + 1, name, size - length - 1);
}

static pattern_list patterns_beneath(const struct scan *scan, const struct level *level,
                                     const struct entry *entry)
{
    const struct wildcard_search *search = scan->search;
    const char *name = entry->name;
    pattern_list beneath = {0};
    bool is_match = false;
    FOR_EACH(pattern, level->patterns) {
        const bool matches = pattern_match(pattern, name, DT_DIR) != MATCH_NONE;
        const bool done = matches && pattern->rest == NULL && search->enters_match == NULL;
        is_match |= matches && pattern->rest == NULL;
        if (matches && pattern->rest != NULL)
            *PUSH(beneath) = pattern_at(pattern->wildcard, pattern->rest);
        if (pattern->any_depth && !done && !entry->is_second_name &&
            strcmp(scan->path, "/proc") != 0)
            *PUSH(beneath) = *pattern;
    }
    if (is_match && search->enters_match != NULL &&
        !search->enters_match(search->context, level->directory, name, scan->path))
        beneath.count = 0;
    return beneath;
}

/* Reports the level's next entry to each pattern that matches it, and moves on. */
static void report_entry(const struct scan *scan, struct level *level)
{
    const struct entry *entry = &level->entries.items[level->next++];
    FOR_EACH(pattern, level->patterns) {
        const enum match_kind kind = pattern_match(pattern, entry->name, entry->type);
        if (kind == MATCH_NONE || (entry->type == DT_DIR && pattern->rest != NULL))
            continue;
        const struct wildcard_match match = {.wildcard = pattern->wildcard,
                                             .directory = level->directory,
                                             .name = entry->name,
                                             .path = scan->path,
                                             .rest = pattern->rest,
                                             .kind = kind};
        scan->search->found(scan->search->context, &match);
    }
}

static unsigned char type_of(DIR *stream, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN ||
        fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return entry->d_type;
    return IFTODT(status.st_mode);
}

static bool is_of_use(const pattern_list *patterns, const char *name, unsigned char type)
{
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return false;
    FOR_EACH(pattern, *patterns)
        if ((pattern->any_depth && type == DT_DIR) ||
            pattern_match(pattern, name, type) != MATCH_NONE || pattern_resembles(pattern, name))
            return true;
    return false;
}

/*
 * A directory that ignores letter case opens `.VSCODE` for `.vscode`. Only the file system knows
 * which names it takes for the same, so it is asked wherever a listed name resembles the pattern's.
 */
static bool add_second_name(int directory, const struct pattern *pattern, entry_list *entries)
{
    bool resembles = false;
    FOR_EACH(entry, *entries)
        resembles |= pattern_resembles(pattern, entry->name);
    if (!resembles)
        return true;
    FREEING char *const name = pattern_opened_name(pattern);
    FOR_EACH(entry, *entries)
        if (strcmp(entry->name, name) == 0)
            return true;
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == EACCES;
    *PUSH(*entries) = (struct entry){format_text("%s", name), IFTODT(status.st_mode), true};
    return true;
}

static bool add_second_names(int directory, const pattern_list *patterns, entry_list *entries)
{
    FOR_EACH(pattern, *patterns)
        if (!add_second_name(directory, pattern, entries))
            return false;
    return true;
}

/* Entries are read before any is reported, since a match may be renamed. */
static bool list_entries(DIR *stream, const pattern_list *patterns, entry_list *entries)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (entry == NULL)
            return errno == 0 && add_second_names(dirfd(stream), patterns, entries);
        const unsigned char type = type_of(stream, entry);
        if (is_of_use(patterns, entry->d_name, type))
            *PUSH(*entries) = (struct entry){format_text("%s", entry->d_name), type, false};
    }
}

static void report_unreadable(const struct scan *scan, const pattern_list *patterns)
{
    const int error = errno;
    if (error == ENOENT || error == ENOTDIR)
        return;
    FOR_EACH(pattern, *patterns) {
        errno = error;
        scan->search->unreadable(scan->search->context, pattern->wildcard, path_of(scan));
    }
}

/* Returns the permissions to restore, or -1 if they are unchanged. */
static int unlock(const struct scan *scan, int parent, const char *name)
{
    const struct wildcard_search *search = scan->search;
    struct stat status;
    if (search->may_unlock == NULL || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        (status.st_mode & S_IRWXU) == S_IRWXU ||
        !search->may_unlock(search->context, path_of(scan)))
        return -1;
    const mode_t permissions = status.st_mode & 07777;
    return fchmodat(parent, name, permissions | S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0
               ? -1
               : (int)permissions;
}

static void close_level(struct level *level)
{
    if (level->stream != NULL)
        closedir(level->stream);
    else
        close_owned(&level->directory);
    level->stream = NULL;
    level->directory = -1;
}

static void set_aside(struct level *level)
{
    struct stat status;
    if (level->directory < 0 || fstat(level->directory, &status) < 0)
        return;
    level->device = status.st_dev;
    level->inode = status.st_ino;
    close_level(level);
}

/* Fails with ESTALE if `child` has been moved to another parent meanwhile. */
static int reopen(struct level *level, int child)
{
    struct stat status;
    level->directory = openat(child, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (level->directory < 0 || fstat(level->directory, &status) < 0)
        return -1;
    errno = ESTALE;
    return status.st_dev == level->device && status.st_ino == level->inode ? 0 : -1;
}

/* Takes over `patterns`. The scan's path is that of the directory. */
static void enter(struct scan *scan, int parent, const char *name, pattern_list patterns,
                  struct index_place indexed)
{
    struct level level = {.name = name, .length = strlen(scan->path), .patterns = patterns};
    level.locked = unlock(scan, parent, name);
    level.indexed = indexed.directory != NULL
                        ? indexed
                        : indexes_find(scan->search->indexes, path_of(scan), &patterns);
    level.directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    level.stream = level.directory < 0 ? NULL : fdopendir(level.directory);
    if (level.stream == NULL || !list_entries(level.stream, &patterns, &level.entries))
        report_unreadable(scan, &patterns);
    *PUSH(scan->levels) = level;
    if (scan->levels.count > OPEN_LEVELS)
        set_aside(&scan->levels.items[scan->levels.count - OPEN_LEVELS - 1]);
}

/* Goes back to the parent, and reports the directory there. */
static void leave(struct scan *scan)
{
    struct level *level = &scan->levels.items[--scan->levels.count];
    struct level *parent = scan->levels.count > 0 ? level - 1 : NULL;
    scan->path[level->length] = '\0';
    if (parent != NULL && parent->directory < 0 && reopen(parent, level->directory) < 0) {
        report_unreadable(scan, &parent->patterns);
        close_level(parent);
        parent->next = parent->entries.count;
    } else {
        if (level->locked >= 0 &&
            fchmodat(parent == NULL ? AT_FDCWD : parent->directory, level->name,
                     (mode_t)level->locked, AT_SYMLINK_NOFOLLOW) < 0)
            report_unreadable(scan, &level->patterns);
        if (parent != NULL)
            report_entry(scan, parent);
    }
    close_level(level);
    FOR_EACH(entry, level->entries)
        free(entry->name);
    free(level->entries.items);
    free(level->patterns.items);
}

static void visit_next(struct scan *scan, struct level *level)
{
    const struct entry *entry = &level->entries.items[level->next];
    set_name(scan, level->length, entry->name);
    const pattern_list beneath =
        entry->type == DT_DIR ? patterns_beneath(scan, level, entry) : (pattern_list){0};
    const struct index_place indexed = index_descend(level->indexed, entry->name);
    if (beneath.count > 0 && !index_rules_out(indexed, &beneath)) {
        enter(scan, level->directory, entry->name, beneath, indexed);
    } else {
        free(beneath.items);
        report_entry(scan, level);
    }
}

/* Takes over `patterns`. */
static void scan_tree(const struct wildcard_search *search, const char *root, pattern_list patterns)
{
    struct scan scan = {.search = search,
                        .path = format_text("%s", strcmp(root, "/") == 0 ? "" : root)};
    enter(&scan, AT_FDCWD, root, patterns, (struct index_place){0});
    while (scan.levels.count > 0) {
        struct level *level = &scan.levels.items[scan.levels.count - 1];
        if (level->next < level->entries.count)
            visit_next(&scan, level);
        else
            leave(&scan);
    }
    free(scan.levels.items);
    free(scan.path);
}

static bool is_first_of_its_root(const struct wildcard *wildcards, size_t index)
{
    for (size_t i = index; i-- > 0;)
        if (strcmp(wildcards[i].root, wildcards[index].root) == 0)
            return false;
    return true;
}

bool wildcard_enters_all(void *context, int directory, const char *name, const char *path)
{
    (void)context;
    (void)directory;
    (void)name;
    (void)path;
    return true;
}

void wildcard_find(const struct wildcard *wildcards, size_t count,
                   const struct wildcard_search *search)
{
    for (size_t first = 0; first < count; first++) {
        if (!is_first_of_its_root(wildcards, first))
            continue;
        const char *root = wildcards[first].root;
        pattern_list patterns = {0};
        for (size_t i = first; i < count; i++)
            if (strcmp(wildcards[i].root, root) == 0)
                *PUSH(patterns) = pattern_at(&wildcards[i], wildcards[i].pattern);
        scan_tree(search, root, patterns);
    }
}
