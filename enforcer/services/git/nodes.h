/*
 * This module keeps the names that the kernel knows in one FUSE view, and their open files. A node
 * stands for a name and holds no descriptor: every operation resolves its path anew, so the rules
 * and the operation always see the same name, whatever the host has renamed meanwhile.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "enforcer/lib/base/system.h"

struct handle {
    int file;
    bool is_staged; /* `file` is in memory, and reaches the host only after its check */
    bool is_dirty;
    int error; /* of the last attempt to store it */
    size_t staged_size;
    struct handle *next;
};

struct node {
    struct node *parent; /* NULL for the root, and once the name is gone */
    char *name;
    uint64_t references; /* the kernel's, and one for each child */
    uint64_t serial;     /* no other node of the view has had it */
    mode_t type;
    ino_t inode;        /* of the file that its handles have open */
    bool made_here;     /* by this run's workload */
    int store_error;    /* of the last attempt to store a staged copy of it */
    struct stat cached; /* what the file was when the kernel last filled its cache */
    struct handle *handles;
};

/* The node of this name, or NULL. */
struct node *node_find(struct node *parent, const char *name);

/*
 * The node for the file that now has this name, with one more reference. A file that has replaced
 * another gets a new node while the other is open, since the kernel caches pages by node.
 */
struct node *node_take(struct node *parent, const char *name, const struct stat *status);
void node_forget(struct node *node, uint64_t references);

/* Each accepts NULL for `node`. A move first detaches any node that has the new name. */
void node_detach(struct node *node);
void node_move(struct node *node, struct node *parent, const char *name);

/*
 * Writes the absolute path of `name` in `node`, or of the node itself if `name` is NULL. The root's
 * name is its whole path. Returns 0, or an errno.
 */
int node_path(const struct node *node, const char *name, char path[PATH_MAX]);

/* The handle takes over `file`. */
struct handle *handle_open(struct node *node, int file);
void handle_close(struct node *node, struct handle *handle);
