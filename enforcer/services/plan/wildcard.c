/*
 * This file scans directories for the matches of wildcards. The planner, the clean-up and `ambit`
 * call it, with the caller's rights over files.
 */
#include "enforcer/services/plan/wildcard.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/plan/pattern.h"

struct scan {
    const struct wildcard_search *search;
    char path[PATH_MAX]; /* of the entry in hand; empty for the root directory */
};

struct entry {
    char *name;
    unsigned char type;
};

typedef LIST(struct entry) entry_list;
typedef LIST(struct pattern) pattern_list;

static void scan_directory(struct scan *scan, int parent, const char *name,
                           const pattern_list *patterns);

static const char *path_of(const struct scan *scan)
{
    return *scan->path != '\0' ? scan->path : "/";
}

static void descend(struct scan *scan, int parent, const char *name, const pattern_list *patterns)
{
    pattern_list beneath = {0};
    FOR_EACH(pattern, *patterns) {
        const bool matches = pattern_match(pattern, name, DT_DIR) != MATCH_NONE;
        const bool done = matches && pattern->rest == NULL && !scan->search->within_matches;
        if (matches && pattern->rest != NULL)
            *PUSH(beneath) = pattern_at(pattern->wildcard, pattern->rest);
        if (pattern->any_depth && !done && strcmp(scan->path, "/proc") != 0)
            *PUSH(beneath) = *pattern;
    }
    if (beneath.count > 0)
        scan_directory(scan, parent, name, &beneath);
    free(beneath.items);
}

static void visit(struct scan *scan, int directory, const struct entry *entry,
                  const pattern_list *patterns)
{
    if (entry->type == DT_DIR)
        descend(scan, directory, entry->name, patterns);
    FOR_EACH(pattern, *patterns) {
        const enum match_kind kind = pattern_match(pattern, entry->name, entry->type);
        if (kind == MATCH_NONE || (entry->type == DT_DIR && pattern->rest != NULL))
            continue;
        const struct wildcard_match match = {.wildcard = pattern->wildcard,
                                             .directory = directory,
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
            pattern_match(pattern, name, type) != MATCH_NONE)
            return true;
    return false;
}

/* Entries are read before any is reported, since a match may be renamed. */
static bool list_entries(DIR *stream, const pattern_list *patterns, entry_list *entries)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (entry == NULL)
            return errno == 0;
        const unsigned char type = type_of(stream, entry);
        if (is_of_use(patterns, entry->d_name, type))
            *PUSH(*entries) = (struct entry){format_text("%s", entry->d_name), type};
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

static void visit_entries(struct scan *scan, DIR *stream, const pattern_list *patterns)
{
    entry_list entries = {0};
    if (!list_entries(stream, patterns, &entries))
        report_unreadable(scan, patterns);
    const size_t length = strlen(scan->path);
    const size_t room = sizeof(scan->path) - length;
    FOR_EACH(entry, entries) {
        const bool fits = (size_t)snprintf(scan->path + length, room, "/%s", entry->name) < room;
        if (fits)
            visit(scan, dirfd(stream), entry, patterns);
        scan->path[length] = '\0';
        errno = ENAMETOOLONG;
        if (!fits)
            report_unreadable(scan, patterns);
        free(entry->name);
    }
    free(entries.items);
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

static void scan_directory(struct scan *scan, int parent, const char *name,
                           const pattern_list *patterns)
{
    const int locked = unlock(scan, parent, name);
    const int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *stream = directory < 0 ? NULL : fdopendir(directory);
    if (stream == NULL) {
        report_unreadable(scan, patterns);
        close_owned(&directory);
    } else {
        visit_entries(scan, stream, patterns);
        closedir(stream);
    }
    if (locked >= 0 && fchmodat(parent, name, (mode_t)locked, AT_SYMLINK_NOFOLLOW) < 0)
        report_unreadable(scan, patterns);
}

static bool is_first_of_its_root(const struct wildcard *wildcards, size_t index)
{
    for (size_t i = index; i-- > 0;)
        if (strcmp(wildcards[i].root, wildcards[index].root) == 0)
            return false;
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

        struct scan scan = {.search = search};
        (void)snprintf(scan.path, sizeof(scan.path), "%s", strcmp(root, "/") == 0 ? "" : root);
        scan_directory(&scan, AT_FDCWD, root, &patterns);
        free(patterns.items);
    }
}
