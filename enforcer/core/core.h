/*
 * The state of the core, and what each of its files offers the others, in the order in which a
 * launch meets them. main.c is the place to start reading.
 *
 * The core runs as three processes. The supervisor stays outside the sandbox with the launcher's
 * privilege. Its first child makes the namespaces, drops its privilege, and becomes init by exec.
 * That one's child, the builder, makes the mounts meanwhile. None reads anything that the workload
 * wrote. A fourth, the mounter, lays covers again while a run lasts.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/plan/check.h"

#define BIT(number) ((uint64_t)1 << (number))

/* The supervisor's children. All but the last two are services: see the table in services.c. */
enum child {
    CHILD_AUDIT,
    CHILD_VERIFY,
    CHILD_PREPARE,
    CHILD_CERTIFY,
    CHILD_HOLD,
    CHILD_PLANNER,
    CHILD_INIT,
    CHILD_CLEANUP,
    CHILD_GIT,
    CHILD_KEEPER,
    CHILD_MONITOR,
    CHILD_GATE,
    CHILD_REPORT,
    CHILD_JOIN,
    CHILD_HELP,
    CHILD_MOUNTER,
    CHILD_APPROVER,
    CHILDREN,
    SUPERVISOR /* where a function can also act for the supervisor itself */
};

/* A cgroup that this run made, and has locked. */
struct cgroup {
    char *path; /* NULL if there is none */
    int directory;
};

struct cgroups {
    bool located;
    /* Where the run's cgroups go, or NULL. Controllers of one hierarchy share the pointer. */
    const char *parents[CONTROLLER_KINDS];
    struct cgroup made[CONTROLLER_KINDS]; /* under the first controller of each hierarchy */
    struct cgroup leaf;                   /* the supervisor's own, if it had to leave its parent */
    int out_of_memory;                    /* an eventfd on version 1; else -1 */
};

struct run {
    struct launch launch;
    struct cgroups cgroups;
    struct {
        pid_t pid;   /* 0 before it has started, and once it is reaped */
        int channel; /* the supervisor's end; -1 before it has started */
    } children[CHILDREN];
    int own_program;      /* `ambit-run` itself, which carries a copy of the services */
    int services_program; /* the installed `ambit-services`, or -1 */
    LIST(struct gate_socket {
        enum socket_role role;
        int descriptor;
    })
    gate_sockets;             /* those that wait for the gate to start */
    struct rlimit open_files; /* the launcher's limit, if the supervisor has raised it; else zero */
    int steering_link;        /* keeps the eBPF program that steers connections attached; or -1 */
    int64_t deadline_ms;      /* of `limit time`: first for the set-up, and then for the command */
    int64_t warm_cpu_ms;      /* the CPU time that was used before the clocks started */
    bool is_warm;             /* the clocks wait for the owner's hand-out */
    bool over;                /* the run must end */
    bool asked_to_stop;       /* by SIGTSTP */
    struct outcome outcome;
};

/* identity.c: who launched the run, and every change of user or capabilities. */

/* Rootless, every role is the launcher's own user. */
enum role {
    AS_CALLER,       /* root, or the user who invoked sudo */
    AS_WORKLOAD,     /* the caller or `--user`, but nobody in root's place */
    AS_UNPRIVILEGED, /* the caller, but nobody in root's place */
    AS_NOBODY,
    AS_ROOT,
    ROLES
};

/* Fills in `privileged`, `through_sudo`, `caller`, `workload` and `home`. */
void identity_settle(struct launch *launch);
/* If root itself launches under `isolation vm`, adds the group of /dev/kvm to the workload's. */
void identity_lend_kvm(const struct launch *launch);
/*
 * Through sudo, AS_CALLER leaves the supervisor the invoking user's rights and no capability, until
 * AS_ROOT takes them back. For any other launch it changes nothing. It keeps errno.
 */
void identity_set_effective(const struct launch *launch, enum role role);
/* Opens and makes files as that user from here on, but keeps the capabilities to mount. */
void identity_use_files_as(const struct launch *launch, enum role role);
/* Takes on that user's ids for good, and reads them back. Root stays fully privileged. */
void identity_assume(const struct launch *launch, enum role role);
/* The same, keeping only the `kept` capabilities and no way to gain more, even by exec. */
void identity_drop(const struct launch *launch, enum role role, uint64_t kept);
/* Lets `identity_drop` keep these even after the bounding set has been emptied. */
void identity_make_inheritable(uint32_t capabilities);
/*
 * Runs one of the system's programs as that user, with no capability, and with `input` unless that
 * is -1. Returns what it printed, on the heap; or NULL if it failed.
 */
char *identity_run(const struct launch *launch, enum role role, const char *const *words,
                   int input);

/* programs.c: the files that services are started from. */

void programs_find(struct run *run);
void programs_find_gate(struct run *run);
/* Runs the copy of `ambit-services` that this program carries, in this process. */
_Noreturn void programs_enter_embedded(char **argv);

/* services.c: what each service is given, and how it is started. */

const char *child_name(enum child child);
void slot_close(struct run *run, enum slot slot);
/* Makes a channel, whose two ends go into this slot and the next. */
void slots_connect(struct run *run, enum slot first);
/* Makes the child's channel, and returns the child's end. */
int service_channel(struct run *run, enum child child);
/* In the child: closes every descriptor that the service does not get. */
void service_close_others(const struct run *run, enum child child, int channel);
/* In the child: drops privilege, and becomes the service. */
_Noreturn void service_exec(const struct run *run, enum child child, int channel, uint64_t kept);
/* In the supervisor: sends the launch, and gives up the descriptors that the service takes over. */
void service_send_launch(struct run *run, enum child child);
/* All of the above, around a fork. */
void service_start(struct run *run, enum child child);
/*
 * Starts the service if it has never been started, and takes what it hands in until it is ready.
 * Returns the value of MESSAGE_READY.
 */
int32_t service_await(struct run *run, enum child child, const char *awaited);
/* Starts a service that has one job, and waits until it has done it and gone. */
void service_run(struct run *run, enum child child, const char *awaited);
/* Turns the supervisor itself into the service. */
_Noreturn void service_become(struct run *run, enum child child);

/* children.c: waiting for children, and ending them when the run cannot go on. */

/* From here on, a failure in this process ends all that it started and removes the cgroups. */
void children_guard(struct run *run);
/* Records the result of a fork. Returns true in the child. */
bool child_begins(struct run *run, enum child child, pid_t pid);
/* Waits, unless `flags` has WNOHANG. Returns the wait status, or -1 if the child still runs. */
int child_reap(struct run *run, enum child child, int flags);
/* The same, but any status other than 0 fails the run. */
void child_expect_success(struct run *run, enum child child, int flags);
void child_kill(struct run *run, enum child child);
/* Fails the run because a child has closed its channel. */
_Noreturn void child_lost(struct run *run, enum child child);
/* Returns once `descriptor` is readable. A signal or the time limit ends the set-up instead. */
void children_await_setup(struct run *run, int descriptor, const char *awaited);
/* Returns once no process of the workload is left. */
void children_end_workload(struct run *run);

/* load.c: the bundle. */

/* Through sudo, checks and opens root's files in MACHINE_DIRECTORY: signers, revoked and audit. */
void load_machine_demands(struct launch *launch);
/* The file is read once, with the caller's rights; that copy is verified, parsed and used. */
void load_bundle(struct run *run);
/* Decides which layers the run has. The planner refuses a policy that demands others. */
void load_choose_layers(struct launch *launch);

/* cgroup_find.c, cgroups.c and cgroup_limits.c: the run's cgroups. */

extern const char *const controller_names[CONTROLLER_KINDS];
/* Whether `word` is among the words of `list`, which spaces, commas or a newline divide. */
bool has_word(const char *list, const char *word);
/* Finds the caller's own cgroups; or that of `--cgroup`, and its path in other hierarchies. */
void cgroups_locate(struct cgroups *cgroups, const struct launch *launch);
/* Has systemd move this process to a scope that it may divide. Returns false if it declines. */
bool cgroups_ask_systemd(struct cgroups *cgroups, const struct launch *launch);
/* Makes the cgroups and writes the limits. No child may be running. */
void cgroups_make(struct cgroups *cgroups, struct launch *launch);
bool cgroups_are_unified(const struct cgroups *cgroups, enum controller controller);
/* The directory of the run's cgroup for this controller, or -1. */
int cgroups_directory(const struct cgroups *cgroups, enum controller controller);
/* Moves the calling process into the version 1 cgroups. It is cloned into the version 2 one. */
void cgroups_join(const struct cgroups *cgroups);
/* Removes the empty cgroups that killed runs have left. */
void cgroups_sweep(struct cgroups *cgroups, const struct launch *launch);
void cgroups_remove(struct cgroups *cgroups);
enum controller controller_of(const struct limit *limit);
void limits_write(struct cgroups *cgroups, const struct launch *launch);
int64_t limits_cpu_time_ms(const struct cgroups *cgroups);
bool limits_ran_out_of_memory(const struct cgroups *cgroups);

/* sandbox.c, network.c and ebpf.c: the namespaces, and the way out of them. */

/* Starts the process that becomes init. Its builder waits for the plan. */
void sandbox_start(struct run *run);
/* Waits for the namespaces, sends init the launch, and attaches eBPF. */
void sandbox_connect(struct run *run);
/* Returns when init is ready to start the command. The mounts may need every other service. */
void sandbox_complete(struct run *run);
/* Moves the caller to a new network namespace, and sends the gate's sockets on `channel`. */
void network_make(const struct launch *launch, int channel);
void ebpf_attach(struct run *run);
/* Steers the allowed connections of the listener's network namespace to that listener. */
void ebpf_steer(struct run *run, int listener);

/* mounts.c, idmap.c and draft.c: the builder's work on files. */

/* Checks the plan, carries it out and enters the new root. */
enum mounts_state mounts_build(const struct launch *launch);
/* Opens a directory beneath `root`, and follows no symlink on the way. */
int open_directory(int root, const char *path);
/* A mount that is not attached yet. `options` are names and values in turn, ending with NULL. */
int filesystem_make(const char *type, const char *const *options, uint32_t attributes);
/* A tmpfs that belongs to the workload, with the step's size, mode and attributes. */
int filesystem_in_memory(const struct launch *launch, const struct step *step);
/* A user namespace in which the step's owner and group change places with the workload's. */
int idmap_for(const struct launch *launch, const struct step *step);
/* Gives a mount that is not attached yet that mapping. `depth` is 0 or AT_RECURSIVE. */
void idmap_apply(const struct launch *launch, const struct step *step, int tree, unsigned depth);
/* An overlay on `lower` that is not attached yet. Its layers lie on `mount_point` meanwhile. */
int draft_make(const struct launch *launch, const struct step *step, int lower, int mount_point);

/* mounter.c: covers that are laid after the sandbox has been built. */

/* Starts the process that serves the planner's requests, and hands it the planner's channel. */
void mounter_start(struct run *run);

/* supervise.c and finish.c: the run itself, and its end. */

/* Lets the workload start, and returns when the run must end. */
void supervise(struct run *run);
/* Starts the gate and the monitor if anything waits for them: most runs never need either. */
void supervise_start_needed(struct run *run);
/* Lets the gate deliver what the workload had sent, until the time limit or a signal. */
void supervise_await_gate(struct run *run);
/* Ends the workload, lets the services finish, removes the cgroups, and returns the status. */
int finish(struct run *run);
/* The same after a failure of Ambit's own, when no output is waited for. */
void finish_after_failure(struct run *run);
