/*
 * This module ends the run when the host removes a cover, which is a mount that hides or protects a
 * path. Replacing, moving or removing a file drops or moves the mount on it in every namespace, and
 * init has no privilege left to mount it again. Init calls it with the workload's user and no
 * capability.
 */
#pragma once

#include "enforcer/services/init/init.h"

/* A name in a watched directory, on the way to a cover. */
struct watched_name {
    int watch;
    const char *name; /* ends at a slash or at the end */
    const struct cover *cover;
};

struct covers {
    const struct sandbox *sandbox;
    int inotify; /* -1 if nothing is covered */
    LIST(struct watched_name) names;
};

void covers_open(struct covers *covers, const struct sandbox *sandbox);

/* Call when `inotify` is readable. */
void covers_notice(struct covers *covers);

/* Stops watching. Only for when the workload has been killed, so that init exits sooner. */
void covers_release(const struct covers *covers);
