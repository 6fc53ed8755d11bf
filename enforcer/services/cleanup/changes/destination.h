/*
 * This module writes the directory that `--changes` names. No name or mode in it is the workload's
 * choice. The clean-up calls it with the caller's rights over files.
 */
#pragma once

#include <jansson.h>

#include "enforcer/services/plan/view.h"

struct destination {
    const char *path;
    bool made; /* by this run */
    int directory;
    int manifest;
    int content;
    uint64_t records; /* in the manifest, after its first line */
};

/*
 * Makes or claims the directory, for changes in the format `version`. Fails if it holds anything,
 * or if the workload could change it.
 */
struct destination destination_claim(const struct view *view, const char *path, int version);

/* Leaves things as they were before the claim. */
void destination_release(const struct destination *destination);

/* Takes over `record`, and returns the bytes that it took. */
size_t destination_add(struct destination *destination, json_t *record);

/*
 * Copies an open file into the directory, and returns its digest on the heap. A file with the
 * digest `unwanted`, which may be NULL, is not kept. Returns NULL with errno set.
 */
char *destination_store(const struct destination *destination, int file, const char *unwanted);

/* The same for bytes in memory. It fails instead of returning NULL. */
char *destination_store_bytes(const struct destination *destination, const char *bytes,
                              size_t size);

/* Marks the manifest as whole. */
void destination_finish(struct destination *destination);
