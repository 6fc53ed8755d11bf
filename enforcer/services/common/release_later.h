/*
 * The last close of an inotify or fanotify group waits for one of the kernel's grace periods, which
 * takes longer than the rest of a short run. This module leaves that wait to a kernel thread, so
 * that no process of the run has to stay for it.
 */
#pragma once

#include <stddef.h>

/* Closes the descriptors. Negative entries are ignored. If anything fails, the caller waits. */
void release_later(const int *descriptors, size_t count);
