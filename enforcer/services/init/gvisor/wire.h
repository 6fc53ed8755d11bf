/*
 * This module holds what travels into gVisor, and back. Under `isolation gvisor` a run has these
 * processes, all with the workload's user:
 *
 *   outside gVisor   init -+- runsc, with gVisor's kernel and file server      (runsc.h)
 *                          +- a proxy, where a plain run has the command       (proxy.h)
 *   inside gVisor    the inner init, which traces every process                (inner_init.c)
 *                          +- the command                                      (inner_command.h)
 *
 * Descriptors can be sent into gVisor, but never out of it.
 *
 * The inner init's standard input is the *entrance*. Init first sends the sandbox on it. After that
 * each proxy sends one MESSAGE_DESCRIPTOR, which brings its *connection*, and events come back.
 *
 * A command with a terminal needs a session that `runsc exec` has started. Its proxy gives its pid
 * as the value of that message, in place of 0, and waits for MESSAGE_READY on the connection.
 *
 * On a connection the proxy sends a request, three streams, and then MESSAGE_SIGNAL and
 * MESSAGE_SIGNAL_GROUP. It gets MESSAGE_STOPPED and MESSAGE_EXITED. Closing it kills the command.
 */
#pragma once

#include "enforcer/services/init/call_mark.h"
#include "enforcer/services/init/init.h"

/* The first arguments of `ambit-services` inside gVisor. */
#define INNER_INIT "gvisor-init"
#define INNER_SESSION "gvisor-session"

enum {
    /*
     * gVisor sees the workload's files as those of user 0, so the workload must be that user. The
     * inner init and the session leaders are this one, whom the workload cannot signal.
     */
    INNER_USER = 1,
    /* The inner init's status when a `best-effort` limit on memory is passed. */
    INNER_OUT_OF_MEMORY = 99
};

/* The capabilities that they have in gVisor's kernel. */
#define INNER_CAPABILITIES(X)                                                                      \
    X(CAP_CHOWN)                                                                                   \
    X(CAP_DAC_OVERRIDE)                                                                            \
    X(CAP_FOWNER) X(CAP_KILL) X(CAP_SETGID) X(CAP_SETUID) X(CAP_SYS_ADMIN) X(CAP_SYS_PTRACE)

/* The value of the MESSAGE_DESCRIPTOR for each standard stream. */
enum inner_stream {
    INNER_PIPE, /* the message brings it */
    INNER_TERMINAL,
    INNER_NULL,
    INNER_AS_OUTPUT /* as after `2>&1` */
};

/* What a command inherits. */
struct inheritance {
    sigset_t blocked;
    sigset_t ignored;
    struct rlimit open_files;
    struct rlimit file_size;
    call_mark mark;
    mode_t umask;
};

struct command_request {
    struct inheritance inheritance;
    const char *directory;
    char *const *command;
    const char *const *environment;
};

/* The receivers keep what they get for good, and exit if the sender is gone. */
void wire_send_sandbox(int channel, const struct sandbox *sandbox);
struct sandbox *wire_await_sandbox(int channel);
void wire_send_request(int connection, const struct command_request *request);
struct command_request wire_await_request(int connection);
