/*
 * This file walks a sorted list of paths, and replaces many entries of one directory with that
 * directory.
 */
#include "compiler/tools/learn/propose/cover_paths.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/tools/learn/propose/known_paths.h"

struct path_cover {
    const struct proposal *proposal;
    size_t enough;
    text_list chosen;
};

static int compare_paths(const void *left, const void *right)
{
    const struct grant a = {.path = *(const char *const *)left};
    const struct grant b = {.path = *(const char *const *)right};
    return grant_compare(&a, &b);
}

/* The length of the path's entry in the directory that its first `length` bytes name. */
static size_t entry_length(const char *path, size_t length)
{
    return length + 1 + strcspn(path + length + 1, "/");
}

/* The end of the run of paths that lie in the same entry as the first. */
static const char *const *entry_end(const char *const *first, const char *const *end, size_t length)
{
    const size_t entry = entry_length(*first, length);
    const char *const *next = first;
    while (next < end && strncmp(*next, *first, entry) == 0 && strchr("/", (*next)[entry]) != NULL)
        next++;
    return next;
}

/* The paths are sorted, and all lie in the directory that their first `length` bytes name. */
static void visit(struct path_cover *cover, const char *const *first, const char *const *end,
                  size_t length)
{
    const struct proposal *proposal = cover->proposal;
    const char *here = length == 0 ? "/" : arena_copy(proposal->arena, *first, length);
    const bool named = strcmp(*first, here) == 0;
    size_t entries = 0;
    for (const char *const *at = first; !named && at < end; at = entry_end(at, end, length))
        entries++;
    if (named || (entries >= cover->enough && !path_is_shared(proposal, here) &&
                  !path_holds_secret(proposal, here))) {
        *APPEND(proposal->arena, cover->chosen) = here;
        return;
    }
    for (const char *const *at = first; at < end; at = entry_end(at, end, length))
        visit(cover, at, entry_end(at, end, length), entry_length(*at, length));
}

text_list cover_paths(const struct proposal *proposal, text_list paths, size_t enough)
{
    struct path_cover cover = {proposal, enough, {0}};
    if (paths.count > 0) {
        qsort((void *)paths.items, paths.count, sizeof(*paths.items), compare_paths);
        visit(&cover, paths.items, paths.items + paths.count, 0);
    }
    return cover.chosen;
}
