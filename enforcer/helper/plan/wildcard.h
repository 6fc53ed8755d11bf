/* Finds what a pattern matches beneath a directory, reading each directory once. */
#pragma once

#include <stdbool.h>

struct wildcard_match {
    int directory; /* open on the match's parent */
    const char *name;
    const char *path;
    /*
     * NULL for a full match. Else the rest of the pattern, where a file or a symlink stands in
     * place of one of the pattern's named directories.
     */
    const char *rest;
};

struct wildcard_search {
    void (*found)(void *context, const struct wildcard_match *match);
    /* Called with errno set for a directory that cannot be read. */
    void (*unreadable)(void *context, const char *path);
    void *context;
    /* Lend the owner's permissions to directories that lack them while they are searched. */
    bool unlock;
};

/*
 * `pattern` is relative to `root`. `**` stands for any number of directories, none included, and
 * `*` for any part of one name, a leading dot included. No symlink is followed.
 */
void wildcard_find(const char *root, const char *pattern, const struct wildcard_search *search);
