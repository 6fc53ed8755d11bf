/*
 * This module works out what an exec would start, and what the policy says to it. Init calls it
 * with the workload's user and no capability.
 *
 * Mounts and Landlock enforce the command allowlist; this names their refusals. It decides only
 * what they cannot see: guards, `run ... ask`, and programs handed to the loader.
 */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/lib/formats/event.h"
#include "enforcer/services/plan/guards.h"

/* A file that only a `run ... ask` rule covers. */
struct asked_file {
    char *path;
    origin_id origin;
};

/* Owns its texts and lists. */
struct exec_attempt {
    uint64_t id; /* of the notification */
    pid_t pid;
    bool abandoned; /* the caller no longer waits for an answer */
    char *file; /* what would run or, after a refusal, what was refused; NULL if nothing would */
    const char **arguments;
    char *directory; /* the caller's, where there is a question */
    enum cause cause;
    origin_id origin;
    int error; /* what to answer; 0 leaves the call to the kernel */
    struct guard_matches matches;
    LIST(struct asked_file) asked_files; /* the command, and then its interpreters */
    size_t approvals;                    /* for those files in order, and then for a guard */
    int reply;                           /* while it waits: see formats/question.h */
};

struct exec_attempt exec_attempt_examine(const struct guards *guards,
                                         const struct seccomp_notif *call);
void exec_attempt_free(struct exec_attempt *attempt);

/* Whether the kernel may not refuse this file as the policy does, so that init must. */
bool exec_is_left_to_init(const struct view *view, const char *path);
/* For a process that is stopped after an exec: whether the policy allows the file that it runs. */
bool exec_was_allowed(const struct guards *guards, pid_t process);
