/*
 * This module checks what a workload wrote into a file whose content tells git what to do. The git
 * service calls it before the host can see the file, and the clean-up for the repositories that
 * appeared during a run. Both have the caller's rights over files.
 */
#pragma once

#include "enforcer/lib/formats/git/config.h"
#include "enforcer/lib/formats/git/names.h"
#include "enforcer/services/git/checks/paths.h"

struct git_file {
    const char *path;     /* absolute */
    struct git_name name; /* it points into `path` */
    char *text; /* on the heap, with a NUL added; the check may replace it by what to store */
    size_t size;

    /* These are the check's own. */
    const char *git_directory; /* the innermost one; for a `.git` file, its work tree */
    const char *before;        /* what the host's git reads today; NULL if there is nothing */
    size_t size_before;
};

/* The most bytes that a file of this class may hold. */
size_t contents_limit(enum git_class class);

/* Returns NULL if the host's git may read the file; else the reason, on the heap. */
char *contents_check(const struct git_context *context, struct git_file *file);
