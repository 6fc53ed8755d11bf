/*
 * A tree is one directory of the host's that the git service shows through FUSE. This module finds
 * an entry in it, and decides what the workload may do with that entry.
 *
 * Each function that can fail returns 0 or an errno. One that refuses has said why.
 */
#pragma once

#include "enforcer/services/git/checks/contents.h"
#include "enforcer/services/git/nodes.h"

struct served_tree {
    struct node root; /* its name is the tree's path */
    int directory;
    enum served served;
    origin_id origin;
    int events;  /* to the monitor */
    uid_t owner; /* the service's user and group, which the workload sees as its own */
    gid_t group;
    struct git_context context;
};

/* A name in a tree, which may be missing. No symlink leads to it. */
struct entry {
    const struct served_tree *tree;
    char path[PATH_MAX];
    int directory; /* its parent */
    bool owns_directory;
    const char *name;
    struct node *node; /* if the kernel knows it; else NULL */
};

#define ENTRY(variable)                                                                            \
    __attribute__((cleanup(entry_close))) struct entry variable;                                   \
    (variable).owns_directory = false

/* Finds `name` in `node`, or the node itself if `name` is NULL. */
int entry_find(struct entry *entry, const struct served_tree *tree, struct node *node,
               const char *name);
void entry_close(const struct entry *entry);
struct git_name entry_name(const struct entry *entry, bool is_directory);

bool entry_is_lock(const struct entry *entry);

int entry_may_be_looked_up(const struct entry *entry);
int entry_may_read(const struct entry *entry);
/* Whether it may be made or changed. The content of a checked class needs `entry_store` too. */
int entry_may_write(const struct entry *entry, bool is_directory);
int entry_may_remove(const struct entry *entry, bool is_directory);
int entry_may_be_symlink(const struct entry *entry, const char *target);
int entry_may_move_directory(const struct entry *from, const struct entry *to);

/* Checks the content of the open `source`, and puts a file with it in the entry's place at once. */
int entry_store(const struct entry *entry, int source, bool durably);

/* Waits as long as `limit disk-io` asks, after so many bytes were written. */
void tree_throttle(const struct served_tree *tree, size_t written);

/* Has the monitor say why the entry cannot be changed. Returns `error`. */
int entry_refuse(const struct entry *entry, int error, const char *reason);
