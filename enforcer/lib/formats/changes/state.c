/*
 * This file reads and compares the type, mode and content of one path. The clean-up calls it with
 * the caller's rights over files, and `ambit changes` and `ambit apply` with their user's.
 */
#include "enforcer/lib/formats/changes/state.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/changes/content.h"

struct state state_of(mode_t mode, uint64_t size)
{
    if (S_ISREG(mode))
        return (struct state){.type = TYPE_FILE, .mode = mode & 07777, .size = size};
    if (S_ISDIR(mode))
        return (struct state){.type = TYPE_DIRECTORY, .mode = mode & (0777 | S_ISVTX)};
    if (S_ISLNK(mode))
        return (struct state){.type = TYPE_SYMLINK, .mode = 0777};
    return (struct state){.type = TYPE_SPECIAL, .mode = mode & 07777};
}

char *state_content(int directory, const char *name, enum file_type type)
{
    if (type == TYPE_SYMLINK) {
        char target[PATH_MAX];
        const ssize_t length = readlinkat(directory, name, target, sizeof(target));
        return length < 0 ? NULL : format_text("%.*s", (int)length, target);
    }
    CLOSING const int file = type == TYPE_FILE ? content_open(directory, name) : -1;
    return file < 0 ? NULL : content_digest(file, -1);
}

bool state_equal(const struct state *a, const struct state *b)
{
    if (a->type != b->type || a->mode != b->mode)
        return false;
    if (a->type != TYPE_FILE && a->type != TYPE_SYMLINK)
        return true;
    return a->content != NULL && b->content != NULL && strcmp(a->content, b->content) == 0;
}
