/*
 * This module describes what lies at one path, as far as a change may alter it. The clean-up calls
 * it with the caller's rights over files, and `ambit changes` and `ambit apply` with their user's.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum file_type {
    TYPE_ABSENT,
    TYPE_FILE,
    TYPE_DIRECTORY,
    TYPE_SYMLINK,
    TYPE_SPECIAL,
    FILE_TYPES
};

struct state {
    enum file_type type;
    mode_t mode;         /* a directory's setuid and setgid bits are left to the host */
    uint64_t size;       /* of a file */
    const char *content; /* a file's digest or a link's target; NULL if it is not known */
};

/* All but the content. */
struct state state_of(mode_t mode, uint64_t size);

/* The content of a file or a link, on the heap. NULL for other types, and with errno on failure. */
char *state_content(int directory, const char *name, enum file_type type);

/* Content that is not known equals nothing. */
bool state_equal(const struct state *a, const struct state *b);
