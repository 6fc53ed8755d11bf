/*
 * These are the handlers of FUSE's requests. Each session's user data is its `struct served_tree`,
 * and an inode's number in the protocol is the address of its node.
 */
#pragma once

#define FUSE_USE_VERSION 31
#include <fuse3/fuse_lowlevel.h>

#include "enforcer/services/git/tree.h"

static inline struct served_tree *tree_of(fuse_req_t request)
{
    return fuse_req_userdata(request);
}

static inline struct node *node_of(fuse_req_t request, fuse_ino_t number)
{
    return number == FUSE_ROOT_ID ? &tree_of(request)->root : (struct node *)(uintptr_t)number;
}

/* entries.c: names and attributes. */

void entries_add_operations(struct fuse_lowlevel_ops *operations);
/* Describes the file that `status` is of, and takes a reference to its node for the kernel. */
struct fuse_entry_param entries_describe(fuse_req_t request, struct node *parent,
                                         const struct entry *entry, struct stat status);

/* files.c: open files and directories. */

void files_add_operations(struct fuse_lowlevel_ops *operations);
/* Returns 0 or an errno. */
int files_resize(const struct entry *entry, struct handle *handle, off_t size);

/* Stores what is staged for the node. Returns the errno of the last attempt to store it, or 0. */
int files_settle(fuse_req_t request, struct node *node);
