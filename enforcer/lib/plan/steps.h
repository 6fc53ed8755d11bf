/*
 * The flat operations that build the sandbox's files. The planner derives them from the bundle's
 * mount plan and this host, without privilege; init carries them out in order.
 *
 * Every path is absolute and free of symlinks, and init refuses to follow one, so a link planted
 * after planning stops the start instead of moving a mount.
 */
#pragma once

#include <sys/types.h>

#include "enforcer/lib/bundle/policy.h"

enum step_kind {
    STEP_NODE,   /* make a directory, a file holding `text`, a link to `text`, or a special file */
    STEP_BIND,   /* mount the host's `path` at the same path */
    STEP_REBIND, /* mount the sandbox's own `text` at `path` */
    STEP_TMPFS,
    STEP_DRAFT,
    STEP_PROC,
    STEP_TERMINALS,
    STEP_CGROUP, /* the version 1 hierarchy of the controllers in `text`; version 2 if it is "" */
    STEP_SEAL,   /* make the mount at `path` read-only */
    STEP_ALLOW,  /* nothing but the Landlock rights */
    STEP_KINDS
};

struct step {
    enum step_kind kind;
    origin_id origin;
    const char *path;
    const char *text;
    mode_t mode;         /* type and permissions: what to make, or the type that a bind expects */
    uint32_t attributes; /* MOUNT_ATTR_RDONLY, _NODEV and _NOEXEC; nosuid goes without saying */
    uint32_t access;     /* Landlock rights on `path` */
    bool owned;          /* a node that the workload may change, and so must own */
    bool mapped;         /* the workload acts as `owner` and `group` here */
    uid_t owner;
    gid_t group;
    uint64_t size; /* of a file system; or of a file's `text`, which with 0 ends at its NUL */
};

typedef TABLE(struct step) step_table;
