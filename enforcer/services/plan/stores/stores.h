/*
 * This module generates the trust stores inside the sandbox. Clients must trust the run's authority
 * for inspected hosts, and what they would trust outside for all others. The planner generates the
 * files from the host's, with the caller's right to read files; the host's own are never written.
 */
#pragma once

#include "enforcer/services/plan/view.h"

/* /dev is the one directory that is the sandbox's own whatever the policy grants. */
#define STORE_DIRECTORY "/dev/ambit"

/* What is being added to a view. */
struct stores {
    const struct view *view;
    const char *authority; /* the run's in PEM, or NULL if no host is inspected */
    const char *additions; /* that, and the launcher's authorities that the system lacks */
    const char *bundle;    /* those, and the system's */
    grant_list grants;
};

/* Sets `view->trust`, and returns the grants to add, on the heap. The view must be sorted. */
grant_list stores_plan(struct view *view);

/*
 * Adds a generated file with a copy of `bytes`. `replaced` is the host's file that it is mounted
 * over, or NULL if the file is new at `path`.
 */
void stores_add_file(struct stores *stores, const char *path, const void *bytes, size_t size,
                     const struct resolved_path *replaced);

/* Whether the sandbox shows this file of the host, and it has not been replaced yet. */
bool stores_may_replace(const struct stores *stores, const struct resolved_path *resolved);

void stores_add_java(struct stores *stores);
void stores_add_chromium(struct stores *stores);
