#include "compiler/learn/propose/gather.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/learn/propose/places.h"

struct gathering {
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
static void visit(struct gathering *gathering, const char *const *first, const char *const *end,
                  size_t length)
{
    const struct proposal *proposal = gathering->proposal;
    const char *here = length == 0 ? "/" : arena_copy(proposal->arena, *first, length);
    const bool named = strcmp(*first, here) == 0;
    size_t entries = 0;
    for (const char *const *at = first; !named && at < end; at = entry_end(at, end, length))
        entries++;
    if (named || (entries >= gathering->enough && !place_is_shared(proposal, here) &&
                  !place_holds_secret(proposal, here))) {
        *APPEND(proposal->arena, gathering->chosen) = here;
        return;
    }
    for (const char *const *at = first; at < end; at = entry_end(at, end, length))
        visit(gathering, at, entry_end(at, end, length), entry_length(*at, length));
}

text_list gather(const struct proposal *proposal, text_list paths, size_t enough)
{
    struct gathering gathering = {proposal, enough, {0}};
    if (paths.count > 0) {
        qsort((void *)paths.items, paths.count, sizeof(*paths.items), compare_paths);
        visit(&gathering, paths.items, paths.items + paths.count, 0);
    }
    return gathering.chosen;
}
