/*
 * What the core knows about a run, and tells each service that it starts.
 *
 * A service is started as `ambit-services NAME CHANNEL ARGUMENT...`, where CHANNEL is the number of
 * its socket to the supervisor and the arguments are those of `ambit-run`. The first thing on that
 * socket is a block (see channel.h): the fields of `struct launch` that come before `home`, with no
 * pointer among them, and the texts of LAUNCH_TEXTS with a NUL after each. A second is the bundle.
 */
#pragma once

#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "enforcer/lib/base/options.h"
#include "enforcer/lib/bundle/bundle.h"

#define SERVICES_PROGRAM "ambit-services"
#define GATE_PROGRAM "ambit-gate"
#define STATE_FOLDER ".local/state/ambit" /* in the home directory */
#define MACHINE_DIRECTORY "/etc/ambit"
#define MACHINE_SIGNERS MACHINE_DIRECTORY "/trusted-signers"
#define MACHINE_REVOKED MACHINE_DIRECTORY "/revoked"
#define MACHINE_AUDIT MACHINE_DIRECTORY "/audit"

/* A run listens on the abstract socket `ambit/UID/NAME`: see formats/run_socket.h. */
#define RUN_SOCKET_PREFIX "ambit/"
#define RUN_NAME_MAX 64

/* Cuts the gate's last delivery short. Until it is ready the signal is ignored, so repeat it. */
#define GATE_SIGNAL_HURRY SIGURG

/* The descriptors that pass between processes. The table in core/services.c says who gets which. */
enum slot {
    SLOT_SIGNERS,
    SLOT_SIGNATURE,
    SLOT_SIGNER,    /* a file that holds the name under which the signature was accepted */
    SLOT_AUDIT_LOG, /* from the monitor to the audit service */
    SLOT_FAILURES,  /* from every process to the same, for the reason why a launch was refused */
    SLOT_GATE_PROGRAM,
    SLOT_GATE_SETTINGS, /* a file that holds the secrets: see formats/gate_start.h */
    SLOT_ISSUED,        /* a file that holds the run's certificate and the secrets' stand-ins */
    SLOT_OWNER,         /* this and the next three are inherited under `--owner` */
    SLOT_OWNER_PIDFD,
    SLOT_OWNER_PLANNER,
    SLOT_HOLD_SOCKET, /* on which a held sandbox listens */
    SLOT_HOLD_CHECKS, /* where a join child asks whether the bundle has been withdrawn */
    SLOT_SIGNALS,     /* a signalfd for the signals that are passed on to the command */
    SLOT_RUN_SOCKET,  /* on which `ambit ps`, `approve` and `stop` reach the monitor */
    SLOT_CORE_LOCKS,  /* see services/plan/cores.h */
    SLOT_RULESET,     /* the workload's Landlock rules */
    SLOT_SYSCTL,      /* /proc/sys, for the settings of the sandbox's own network namespace */
    SLOT_INIT_PIDFD,
    SLOT_MOUNTS,        /* the sandbox's mount namespace, which only the supervisor holds */
    SLOT_REFUSALS,      /* the eBPF ring buffer */
    SLOT_LOST_REFUSALS, /* the count of those that found it full */
    SLOT_STREAM_0,      /* the far ends of the standard streams that the monitor relays */
    SLOT_STREAM_1,
    SLOT_STREAM_2,
    /* The two ends of a channel are neighbours. */
    SLOT_PLAN_TO_INIT,
    SLOT_PLAN_FROM_PLANNER,
    SLOT_TO_CLEANUP,
    SLOT_CLEANUP_INPUT,
    SLOT_TO_GIT,
    SLOT_GIT_INPUT,
    SLOT_TO_KEEPER,
    SLOT_KEEPER_INPUT,
    SLOT_TO_MONITOR,
    SLOT_EVENTS,
    SLOT_INIT_TO_GATE,
    SLOT_GATE_TO_INIT,
    SLOTS
};

/*
 * How the mounts stand. The core tells the supervisor in its MESSAGE_READY, and the builder tells
 * init in its exit status. No program gives one of these statuses by accident.
 */
enum mounts_state {
    MOUNTS_AWAIT_BUILDER = 100,
    MOUNTS_MADE,
    MOUNTS_WRITE_AS_ANOTHER /* they are made, and a writable one is ID-mapped */
};

struct user {
    uid_t uid;
    gid_t gid;
    const char *name;
};

struct launch {
    int descriptors[SLOTS]; /* -1 for one that does not exist, or that this process does not get */
    bool privileged;        /* launched by root, or through sudo */
    struct user caller;     /* whose rights apply to paths: under sudo, the invoking user */
    struct user workload;   /* never uid 0 */
    bool through_sudo;
    bool machine_revokes; /* through sudo, MACHINE_REVOKED exists */
    bool in_place;
    bool direct; /* `network direct` */
    bool gated;  /* network rules, enforced through the gate */
    bool ebpf;
    enum mounts_state mounts; /* known only to init and to later services */
    bool writes_as_another;   /* through an ID-mapped mount; init sets it when they are made */
    int landlock_abi;
    int fuse_error;        /* under a `checkout` rule, why /dev/fuse cannot be opened; else 0 */
    uint32_t approximated; /* a bit for each `best-effort` limit that no cgroup holds */
    sigset_t signal_mask;  /* as the launcher had it */
    size_t size;           /* of the bundle */
    int64_t began_ms;
    char name[RUN_NAME_MAX + 1];

    const char *home;
    const char *program;       /* the real path of `ambit-run` */
    const char *machine_audit; /* through sudo, the text of MACHINE_AUDIT, never empty; or NULL */
    const char *cgroups[CONTROLLER_KINDS]; /* the directories of the run's own, or NULL */

    const uint8_t *bytes; /* what `bundle` points into */
    struct bundle bundle;
    struct options options;
    const char *issued; /* for the planner: the content of SLOT_ISSUED, or NULL */
};

/* The texts that follow those fields, in order. An empty one stands for NULL. */
#define LAUNCH_TEXTS(launch)                                                                       \
    {                                                                                              \
        &(launch)->workload.name, &(launch)->home, &(launch)->program, &(launch)->cgroups[0],      \
            &(launch)->cgroups[1], &(launch)->cgroups[2], &(launch)->cgroups[3],                   \
            &(launch)->cgroups[4], &(launch)->machine_audit                                        \
    }
_Static_assert(CONTROLLER_KINDS == 5, "LAUNCH_TEXTS must list the cgroup of each controller");

/* How a run ended. */
struct outcome {
    int32_t status;
    int32_t limit; /* the enum limit_kind that ended it, or -1 */
    uint32_t refused_forks;
    bool failed;       /* the status is Ambit's own */
    bool abandoned;    /* so that no output is waited for */
    struct rusage use; /* of init, and under `--audit` of the workload too; zero if unknown */
};
