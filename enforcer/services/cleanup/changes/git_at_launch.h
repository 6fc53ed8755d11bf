/*
 * This module remembers the refs and indexes of a draft's repositories as they were at launch. The
 * host's git rewrites those files all the time, so later they cannot tell what the workload
 * changed. The clean-up calls it with the caller's rights over files.
 */
#pragma once

#include "enforcer/lib/formats/changes/snapshot.h"
#include "enforcer/services/cleanup/changes/destination.h"

/* All of it lives on the heap. */
struct launch_file {
    char *name; /* relative to the git directory */
    char *bytes;
    size_t size;
};

struct launch_repository {
    char *path; /* of the git directory, relative to the draft; "." for the draft itself */
    LIST(struct launch_file) files;
};

typedef LIST(struct launch_repository) launch_repositories;

/* Reads the repositories that `snapshot` shows in the directory `host`. */
launch_repositories git_at_launch_read(int host, const struct node *snapshot);

/* Adds a record for each repository that the workload has written to. */
void git_at_launch_export(const launch_repositories *repositories, int upper,
                          struct destination *destination);
