/*
 * This module turns a draft's upper layer, once the workload is gone, into records of changes. The
 * clean-up calls it with the caller's rights over files.
 */
#pragma once

#include "enforcer/lib/formats/changes/snapshot.h"
#include "enforcer/lib/plan/steps.h"
#include "enforcer/services/cleanup/changes/destination.h"
#include "enforcer/services/cleanup/changes/git_at_launch.h"
#include "enforcer/services/plan/protected_changes.h"

struct layers {
    const struct step *step;
    int host;
    struct node at_launch; /* the host's directory */
    launch_repositories repositories;
    int upper;
};

/* Records the host's directory. Call it before the workload starts. */
void export_prepare(struct layers *layers, const struct policy *policy);

/* Returns false if the host had no room for some of the changes, and has said so. */
bool export_draft(struct layers *layers, const struct protected_changes *protections,
                  struct destination *destination);
