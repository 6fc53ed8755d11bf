/*
 * This module makes init the ptrace tracer of every thread of the workload. Init calls it with the
 * workload's user and no capability.
 *
 * The kernel attaches each new thread and process, and kills them all if init dies. Init passes
 * signals and job control through, so that only the filter's stops reach the rest of init.
 */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/init/intercept/registers.h"

/* A system call that init has changed. Its thread gets the original registers back at its end. */
struct changed_call {
    pid_t thread;
    registers original;
    bool entered; /* the thread has entered the changed call */
    bool resumed; /* it continues a call that an ignored signal interrupted: see resume.h */
    struct seccomp_data made; /* then, the call as the thread made it */
    uint64_t mask;            /* the thread's own signal mask */
    uint64_t done;            /* the bytes that a read or a write has transferred so far */
    size_t piece;             /* and the size of the piece that it is transferring now */
};

struct tracer {
    LIST(struct changed_call) changed;
    LIST(pid_t) ran_handlers; /* on aarch64, the threads that have run a signal handler */
    bool in_gvisor; /* which tells of no call's arguments, and of no thread's signal handlers */
};

enum tracer_event {
    TRACER_HANDLED,
    TRACER_CALL,   /* the thread waits for an answer */
    TRACER_STATUS, /* it has ended or was suspended, as the wait status says */
};

/*
 * A process asks init to trace it over a socket. Init can attach only to a dumpable process, which
 * the workload can then read and change too, so a joined command asks only once it is confined.
 */
void tracer_ask(int channel);
/* These return false if the kernel refuses. The process waits for `tracer_release` anyway. */
bool tracer_attach(pid_t process, bool reports_each_exec);
bool tracer_attach_when_asked(int channel, pid_t process);
void tracer_release(int channel, const void *answer, size_t size);
void tracer_await(int channel, void *answer, size_t size);

/* Takes any wait status. For TRACER_CALL, it fills `call` in. */
enum tracer_event tracer_handle(struct tracer *tracer, pid_t thread, int status,
                                struct seccomp_notif *call);

/* The three answers to a call. An `error` of 0 in the second means success. */
void tracer_continue(const struct tracer *tracer, pid_t thread);
void tracer_skip(const struct tracer *tracer, pid_t thread, int error);
/* Makes another call in its place. The first argument stays, and the filter sees the new call. */
void tracer_replace(struct tracer *tracer, pid_t thread, const struct seccomp_data *call);
