/*
 * What is known about a run before any of its processes starts. The supervisor fills it in; every
 * other process inherits a copy and only reads it.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "enforcer/lib/base/options.h"
#include "enforcer/lib/bundle/bundle.h"

struct user {
    uid_t uid;
    gid_t gid;
    const char *name;
    LIST(gid_t) groups;
};

struct launch {
    struct options options;
    struct bundle bundle;
    const uint8_t *bytes; /* what `bundle` points into */
    size_t size;

    bool privileged;      /* launched by root, or through sudo */
    struct user caller;   /* whose rights apply to paths: under sudo, the invoking user */
    struct user workload; /* never uid 0 */
    const char *home;
    const char *audit_path; /* the real path of `--audit` */
    int gate_settings;      /* see gate_start.h; -1 if there are none */
    const char *issued;     /* what the gate wrote under GATE_PREPARE, or NULL */

    bool in_place;
    bool direct; /* `network direct` */
    bool gated;  /* network rules, enforced through the gate */
    bool ebpf;
    int landlock_abi;
    uint32_t approximated; /* a bit for each `best-effort` limit that no cgroup holds */
    const char *cgroups[CONTROLLER_KINDS]; /* the directories of the run's own, or NULL */
    int core_locks;                        /* see helper/plan/cores.h; -1 without `limit cpu` */

    sigset_t signal_mask; /* as the launcher had it */
};

/* What the workload used. It is measured only for `--audit`; -1 stands for unknown. */
struct usage {
    int64_t cpu_ms;
    int64_t memory;          /* bytes at the peak, of the whole cgroup */
    int64_t largest_process; /* resident bytes at its peak */
    int64_t processes;       /* at the peak */
    int64_t disk_read;
    int64_t disk_written;
};

/* How a run ended. */
struct outcome {
    int32_t status;
    int32_t limit; /* the enum limit_kind that ended it, or -1 */
    uint32_t refused_forks;
    bool failed;    /* the status is Ambit's own */
    bool abandoned; /* so that no output is waited for */
    struct usage usage;
};
