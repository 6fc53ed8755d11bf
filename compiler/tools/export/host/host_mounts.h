/*
 * A host plan lists the files of a container that runs on this host. The launch's own planner lays
 * them out, and its steps are put in terms that a runtime has. Unlike a launch, this happens once,
 * at the export.
 */
#pragma once

#include "compiler/tools/export/export_job.h"
#include "enforcer/services/plan/layout.h"

enum host_mount_kind {
    HOST_BIND,
    HOST_PIN, /* a directory, bound on itself so that it cannot be renamed */
    HOST_DEVICE,
    HOST_MEMORY,
    HOST_DRAFT,
    HOST_REBIND, /* a part of a draft, with other attributes */
    HOST_FILE,   /* `source` in the export's directory: a mask, or a generated file */
    HOST_TERMINALS,
    HOST_PROC,
};

struct host_mount {
    enum host_mount_kind kind;
    origin_id origin;
    const char *path;
    const char *source; /* on the host, for all that shows the host's files */
    mode_t mode;
    uint32_t attributes; /* MOUNT_ATTR_RDONLY, _NODEV and _NOEXEC */
    uint64_t size;
};

/* What a target can do. */
struct host_abilities {
    bool image;  /* it has an image for the system's files, and no `noexec` for the host's */
    bool drafts; /* else they are read-only */
    bool copies; /* it can fill scratch space from the directory that the space covers */
};

struct host_plan {
    struct view view;                /* under the names inside */
    TABLE(struct host_mount) mounts; /* each after those that it lies in */
    step_table nodes;      /* what to make in an empty root; `mapped` ones go on to scratch space */
    const char *output;    /* the export's directory, absolute and free of symlinks */
    const char *directory; /* where the workload starts */
};

#define HOST_DIRECTORY_MASK "masks/directory"

/* Sets the job's user and roots, adds masks and generated files to it, and assesses path rules. */
struct host_plan host_plan_make(struct export_job *job, struct host_abilities abilities);
