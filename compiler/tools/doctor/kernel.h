/*
 * This module asks the kernel about the layers that every launch needs, and that no policy can
 * therefore try apart. Each returns NULL, or the cause and the remedy.
 */
#pragma once

#include "compiler/base/arena.h"

const char *kernel_landlock(struct arena *arena);
const char *kernel_seccomp(struct arena *arena);
const char *kernel_ptrace(struct arena *arena);
const char *kernel_notifications(struct arena *arena);

/* Negative where there is no Landlock. */
int kernel_landlock_abi(void);
