/* This module puts paths on record, resolved at the moment of their use. */
#pragma once

#include "compiler/tools/learn/watch/calls.h"

/* An absolute path for what the thread means by `path`, on the heap; or NULL. */
char *uses_locate(pid_t thread, int directory, const char *path);

/* Follows symlinks. */
void uses_add(struct watcher *watcher, enum use_kind kind, const char *spelt);

enum entry_change {
    ENTRY_MADE,
    ENTRY_REMOVED
};

/* A change to a directory's entry, which is not followed if it is a symlink. */
void uses_add_entry(struct watcher *watcher, enum entry_change change, const char *spelt);
