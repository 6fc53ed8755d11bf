#include "enforcer/helper/plan/wildcard.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/base/system.h"

struct scan {
    const struct wildcard_search *search;
    char path[PATH_MAX]; /* of the entry in hand; empty for the root directory */
};

struct entry {
    char *name;
    bool is_directory;
};

typedef LIST(struct entry) entry_list;

static void scan_directory(struct scan *scan, int parent, const char *name, const char *pattern);

static bool name_matches(const char *name, const char *pattern, size_t length)
{
    const char *star = memchr(pattern, '*', length);
    const size_t size = strlen(name);
    if (star == NULL)
        return size == length && memcmp(name, pattern, length) == 0;
    const size_t head = (size_t)(star - pattern);
    const size_t tail = length - head - 1;
    return size >= head + tail && memcmp(name, pattern, head) == 0 &&
           memcmp(name + size - tail, star + 1, tail) == 0;
}

/* What follows a leading `**`, or NULL if the pattern does not start with one. */
static const char *after_any_depth(const char *pattern)
{
    if (strcmp(pattern, "**") == 0)
        return "*";
    return strncmp(pattern, "**/", 3) == 0 ? pattern + 3 : NULL;
}

static void visit(struct scan *scan, int directory, const struct entry *entry, const char *pattern)
{
    const char *deep = after_any_depth(pattern);
    const char *first = deep != NULL ? deep : pattern;
    const size_t length = strcspn(first, "/");
    if (name_matches(entry->name, first, length)) {
        const char *rest = first[length] == '/' ? first + length + 1 : NULL;
        if (rest == NULL || !entry->is_directory) {
            const struct wildcard_match match = {directory, entry->name, scan->path, rest};
            scan->search->found(scan->search->context, &match);
            return;
        }
        scan_directory(scan, directory, entry->name, rest);
    }
    if (deep != NULL && entry->is_directory && strcmp(scan->path, "/proc") != 0)
        scan_directory(scan, directory, entry->name, pattern);
}

static bool is_directory(DIR *stream, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* The entries that the pattern can use. They are read first, since a match may be renamed. */
static bool list_entries(DIR *stream, const char *pattern, entry_list *entries)
{
    const char *deep = after_any_depth(pattern);
    const char *first = deep != NULL ? deep : pattern;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (entry == NULL)
            return errno == 0;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        const bool directory = is_directory(stream, entry);
        if ((deep != NULL && directory) || name_matches(entry->d_name, first, strcspn(first, "/")))
            *PUSH(*entries) = (struct entry){format_text("%s", entry->d_name), directory};
    }
}

static void report_unreadable(const struct scan *scan)
{
    if (errno != ENOENT && errno != ENOTDIR)
        scan->search->unreadable(scan->search->context, *scan->path != '\0' ? scan->path : "/");
}

static void visit_entries(struct scan *scan, DIR *stream, const char *pattern)
{
    entry_list entries = {0};
    if (!list_entries(stream, pattern, &entries))
        report_unreadable(scan);
    const size_t length = strlen(scan->path);
    const size_t room = sizeof(scan->path) - length;
    FOR_EACH(entry, entries) {
        const bool fits = (size_t)snprintf(scan->path + length, room, "/%s", entry->name) < room;
        if (fits)
            visit(scan, dirfd(stream), entry, pattern);
        scan->path[length] = '\0';
        errno = ENAMETOOLONG;
        if (!fits)
            report_unreadable(scan);
        free_owned(&entry->name);
    }
    free_owned(&entries.items);
}

static void scan_directory(struct scan *scan, int parent, const char *name, const char *pattern)
{
    struct stat status = {0};
    const bool unlocked =
        scan->search->unlock && fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (status.st_mode & S_IRWXU) != S_IRWXU &&
        fchmodat(parent, name, (status.st_mode & ALLPERMS) | S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0;

    const int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *stream = directory < 0 ? NULL : fdopendir(directory);
    if (stream == NULL) {
        report_unreadable(scan);
        close_owned(&directory);
    } else {
        visit_entries(scan, stream, pattern);
        closedir(stream);
    }
    if (unlocked && fchmodat(parent, name, status.st_mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) < 0)
        report_unreadable(scan);
}

void wildcard_find(const char *root, const char *pattern, const struct wildcard_search *search)
{
    struct scan scan = {.search = search};
    (void)snprintf(scan.path, sizeof(scan.path), "%s", strcmp(root, "/") == 0 ? "" : root);
    scan_directory(&scan, AT_FDCWD, root, pattern);
}
