/*
 * This module finds what patterns match, reading each directory once for all the patterns of one
 * root. The planner, the clean-up and `ambit` call it, with the caller's rights over files.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "enforcer/lib/bundle/rules.h"

/*
 * `**` stands for any number of directories, none included, and `*` for any part of one name, a
 * leading dot included. After a `**`, a last name `@` stands for what can lead a host's tool
 * elsewhere, at any depth: every symlink, and every git index.
 */
struct wildcard {
    struct mount_entry entry; /* the rule */
    const char *root;
    const char *pattern; /* relative to `root` */
    size_t literal;      /* so many of its first bytes come from real names, and are no wildcards */
};

enum match_kind {
    MATCH_NONE,
    MATCH_NAME,
    MATCH_LINK,     /* by `@` */
    MATCH_GIT_INDEX /* by `@`; what it lists has not been looked at */
};

struct wildcard_match {
    const struct wildcard *wildcard;
    int directory; /* open on the match's parent */
    const char *name;
    const char *path;
    /*
     * NULL for a full match. Else the rest of the pattern, where a file or a symlink stands in
     * place of one of the pattern's named directories.
     */
    const char *rest;
    enum match_kind kind;
};

struct wildcard_search {
    /* What lies beneath a directory is reported before the directory itself. */
    void (*found)(void *context, const struct wildcard_match *match);
    /* Called with errno set for a directory that cannot be read. */
    void (*unreadable)(void *context, const struct wildcard *wildcard, const char *path);
    /* Whether to lend a directory its owner's permissions while it is searched. May be NULL. */
    bool (*may_unlock)(void *context, const char *path);
    void *context;
    /*
     * Whether to search beneath a directory that a pattern has matched, with that pattern too. If
     * this is NULL, only the other patterns go on there.
     */
    bool (*enters_match)(void *context, int directory, const char *name, const char *path);
    /* With these the search passes over the directories that hold no match. May be NULL. */
    struct directory_indexes *indexes;
};

/* For `enters_match`. */
bool wildcard_enters_all(void *context, int directory, const char *name, const char *path);

/* No symlink is followed. Neither the depth of a tree nor the length of a path is limited. */
void wildcard_find(const struct wildcard *wildcards, size_t count,
                   const struct wildcard_search *search);
