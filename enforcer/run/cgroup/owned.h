/*
 * Cgroup directories that Ambit made. Each is locked for as long as its supervisor lives, which is
 * how a later run tells the leftovers of a killed one from a run that is only starting.
 */
#pragma once

struct owned {
    char *path; /* NULL if there is none */
    int directory;
};

/* Returns -1 with errno set. */
int owned_make(struct owned *cgroup, const char *parent);
void owned_remove(struct owned *cgroup);

/* Removes the empty, unlocked ones in `parent`. It is a courtesy, so it never fails. */
void owned_sweep(const char *parent);
