/*
 * The flat operations that build the sandbox's files. The planner derives them from the bundle's
 * mount plan and this host, without privilege. The core checks them all, and then carries them out
 * in order.
 *
 * Every path is absolute and free of symlinks, and the core refuses to follow one, so a link that
 * is planted after planning stops the start instead of moving a mount.
 *
 * They travel as one block: a 64-bit count, that many steps, and then their texts. There a step
 * holds the offsets of its two texts within that last part, where 0 stands for no text.
 */
#pragma once

#include <sys/types.h>

#include "enforcer/lib/bundle/policy.h"

enum step_kind {
    STEP_NODE,   /* make a directory, a file holding `text`, a link to `text`, or a special file */
    STEP_BIND,   /* mount the host's `text` at `path`; without a text, the host's `path` */
    STEP_REBIND, /* mount the sandbox's own `text` at `path` */
    STEP_TMPFS,
    STEP_DRAFT, /* an overlay on what STEP_BIND would mount */
    STEP_PROC,
    STEP_TERMINALS,
    STEP_CGROUP, /* the version 1 hierarchy of the controllers in `text`; version 2 if it is "" */
    STEP_SEAL,   /* make the mount at `path` read-only */
    STEP_ALLOW,  /* nothing but the Landlock rights */
    STEP_FUSE,   /* a file system that the git service serves */
    STEP_KEEP,   /* mount the directory `text`, which lies in the state folder, at `path` */
    STEP_KINDS
};

enum step_flag {
    /* The host may have changed the path since. The planner checks it before the command starts. */
    STEP_MAY_FAIL = 1 << 0,
    /* With privilege, fanotify tells the planner what the workload opens through this mount. */
    STEP_REPORTS = 1 << 1,
    STEP_MUST_REPORT = 1 << 2, /* if this mount cannot, none does */
    /* On STEP_PROC: the planner stays to watch the covers, and gets what it needs for that. */
    STEP_HANDS_OVER = 1 << 3,
    STEP_FLAGS = (1 << 4) - 1
};

struct step {
    uint32_t kind;
    origin_id origin;
    union {
        const char *path;
        uint64_t path_offset;
    };
    union {
        const char *text;
        uint64_t text_offset;
    };
    mode_t mode;         /* type and permissions: what to make, or the type that a bind expects */
    uint32_t attributes; /* MOUNT_ATTR_RDONLY, _NODEV and _NOEXEC; every mount is also nosuid */
    uint32_t access;     /* Landlock rights on `path` */
    uint8_t owned;       /* 1 for a node that the workload may change, and so must own */
    uint8_t on_disk;     /* 1 for a draft that is too large to keep in memory */
    uint8_t mapped;      /* 1 if the workload acts as `owner` and `group` here */
    uint8_t flags;       /* of `enum step_flag` */
    uid_t owner;
    gid_t group;
    uint64_t size; /* of a file system; or of a file's `text`, which with 0 ends at its NUL */
};
_Static_assert(sizeof(struct step) == 56, "a step has no padding, so every byte of it is checked");

/* FAN_REPORT_DFID_NAME_TARGET, which older headers lack: events name a directory and a file. */
#define FAN_REPORT_BOTH_IDS 0x1e00U

typedef TABLE(struct step) step_table;

/* The host's path that a STEP_BIND, STEP_DRAFT or STEP_KEEP mounts. */
static inline const char *step_source(const struct step *step)
{
    return step->text != NULL ? step->text : step->path;
}
