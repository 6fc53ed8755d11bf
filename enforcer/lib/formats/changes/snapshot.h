/*
 * This module records a directory tree at one moment: each name with its status. No content is
 * read. The clean-up calls it with the caller's rights over files, and `ambit changes` and `ambit
 * apply` with their user's.
 */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "enforcer/lib/base/system.h"

enum {
    DEPTH_MAX = 200 /* directories; a walk holds two descriptors for each */
};

/* All of it lives on the heap. */
struct node {
    char *name;
    mode_t mode;
    ino_t inode;
    off_t size;
    struct timespec changed;
    LIST(struct node) children; /* in the order of their names */
    bool visited;               /* for the snapshot's user */
};

/* It follows no link, enters no mount, and takes a directory that it may not read for empty. */
struct node snapshot_take(int directory);
void snapshot_free(struct node *node);

/* Returns once a change to any file would get a later time than those in the snapshot. */
void snapshot_let_age(void);

/* `directory` may be NULL. Returns NULL if there is no such child. */
struct node *snapshot_child(const struct node *directory, const char *name);

/* Whether the file of that name is still the one that `node` describes, and untouched. */
bool snapshot_holds(const struct node *node, int directory, const char *name);

/* Opens a directory without following a link. Returns NULL with errno set. */
DIR *listing_open(int directory, const char *name);
/* The next name but `.` and `..`. NULL at the end, where errno is 0 unless reading failed. */
const char *listing_next(DIR *listing);
