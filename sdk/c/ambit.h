/*
 * libambit holds a sandbox, and runs commands in it from the caller's own process. See libambit(3).
 *
 * A function that can fail returns -1 or NULL and sets errno; `ambit_error` then has the words.
 * Any number of threads may use one sandbox at once. A call has one thread that reads and one that
 * writes, and any thread may signal or kill it. Nothing may be in use while it is being released.
 * A timeout is in milliseconds: 0 does not wait, and -1 waits for ever.
 *
 * The library never exits or prints, installs no signal handler and starts no thread. Its
 * descriptors close on exec. After a fork, the child can only release what it has inherited, which
 * leaves the parent's sandboxes and calls as they are.
 */
#ifndef AMBIT_H
#define AMBIT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct ambit_sandbox;
struct ambit_call;

/* The release, which must be that of `ambit-run`. */
const char *ambit_version(void);
/* Why this thread's last failed function failed. It is valid until the thread's next failure. */
const char *ambit_error(void);

/* Sandboxes */

enum ambit_hold_flag {
    AMBIT_WARM = 1,    /* it waits for `ambit_hand_out`, with its clocks stopped */
    AMBIT_ASK = 2,     /* its questions come to `ambit_question` */
    AMBIT_OWN_USER = 4 /* as root: its workload is a user that no other sandbox has */
};

/* Each list ends with NULL, and all but `file` may be NULL or 0. */
struct ambit_launch {
    const char *file;             /* a bundle, or a policy if its name ends in ".ambit" */
    const char *const *options;   /* of `ambit-run`, such as "--set", "workspace=/srv/job" */
    const char *const *variables; /* NAME=VALUE, for `ambit-run`; by default this process's */
    const char *programs;         /* the directory of `ambit` and `ambit-run`; by default PATH's */
    unsigned flags;
};

/*
 * Launches a sandbox, and returns when it can run commands. It ends when this process exits, is
 * killed or executes another program, whichever thread made it. With a timeout of 0 this returns at
 * once, and one thread must then call `ambit_ready` until that succeeds.
 */
struct ambit_sandbox *ambit_hold(const struct ambit_launch *launch, int timeout_ms);
/* Fails with EAGAIN while the launch goes on, and with ESRCH if it has failed. */
int ambit_ready(struct ambit_sandbox *sandbox, int timeout_ms);

/* Reaches the sandbox of an `ambit-run --hold SOCKET`, only to run commands in it. */
struct ambit_sandbox *ambit_attach(const char *socket);

/*
 * Starts a warm sandbox's clocks, and adds `labels` (KEY=VALUE, ending with NULL; or NULL) to each
 * later record of its audit log. ESTALE means that the policy's wildcards now match other files,
 * and ESRCH that it has ended: close it, and take another. After EINVAL it is still warm.
 */
int ambit_hand_out(struct ambit_sandbox *sandbox, const char *const *labels);

/* Returns the holder's status once the sandbox has ended and cleaned up; else fails with EAGAIN. */
int ambit_wait(struct ambit_sandbox *sandbox, int timeout_ms);
/* Ends the sandbox, without waiting. Calls that still run end with AMBIT_ENDED. */
int ambit_stop(struct ambit_sandbox *sandbox);
/* Stores the end of what the holder has printed, with a NUL, and returns its length. */
size_t ambit_messages(const struct ambit_sandbox *sandbox, char *text, size_t size);
/* The holder's process, as `ambit ps` lists it. */
pid_t ambit_holder(const struct ambit_sandbox *sandbox);
/* Stops it, waits and releases it, and returns as `ambit_wait` does. Its calls stay valid. */
int ambit_close(struct ambit_sandbox *sandbox);

/* Questions */

enum ambit_answer {
    AMBIT_NO,
    AMBIT_ONCE,
    AMBIT_FOR_RUN
};

/*
 * Returns the next question as the approver's JSON, for `ambit_free`, and stores its id. It fails
 * with EAGAIN if none came in time, and with ESRCH once the sandbox has been stopped or has ended.
 */
char *ambit_question(struct ambit_sandbox *sandbox, uint64_t *id, int timeout_ms);
/* For an event loop: readable when `ambit_question` would not wait. The sandbox owns it. */
int ambit_question_descriptor(const struct ambit_sandbox *sandbox);
/* An answer to a question that has been withdrawn meanwhile does nothing. */
int ambit_answer(struct ambit_sandbox *sandbox, uint64_t id, enum ambit_answer answer);
void ambit_free(void *memory);

/* Calls */

enum ambit_command_flag {
    AMBIT_INPUT = 1,        /* standard input comes from `ambit_write`; else it is empty */
    AMBIT_MERGE_OUTPUT = 2, /* standard error is standard output */
};

struct ambit_command {
    const char *const *arguments; /* ending with NULL; the first is looked up inside */
    const char *const *variables; /* NAME=VALUE, ending with NULL; or NULL. They add and replace */
    const char *directory;        /* inside, relative to the default; or NULL. It must be there */
    unsigned flags;
    int timeout_ms; /* after which the call is killed; here 0 too means never */
};

enum ambit_end {
    AMBIT_EXITED,    /* by itself or by a signal: see `status` */
    AMBIT_TIMED_OUT, /* it was killed after `timeout_ms` */
    AMBIT_KILLED,    /* by `ambit_kill` */
    AMBIT_LIMIT,     /* `limit` ended the sandbox, or was hit while a command that failed ran */
    AMBIT_REFUSED,   /* it failed, and the policy had refused something: see `refusals` */
    AMBIT_ENDED,     /* the sandbox was stopped or failed while it ran */
};

struct ambit_refusal {
    const char *text; /* as `ambit-run` words it, and safe to print */
    const char *rule; /* the rule that would allow it, or NULL; two rules take a line each */
};

struct ambit_outcome {
    enum ambit_end end;
    int status;           /* as `ambit-run --join` would exit */
    int sandbox_ended;    /* 1 if the sandbox ended under the call */
    const char *limit;    /* "time", "memory" and so on, as in the policy; or NULL */
    const char *message;  /* Ambit's other lines about the call, or "" */
    size_t refusal_count; /* refusals are listed whatever `end` is */
    const struct ambit_refusal *refusals;
};

/*
 * Returns once the command has started. It fails with ESRCH if the sandbox has ended, and with
 * ECANCELED if the sandbox turns the command down, as when its directory is missing.
 */
struct ambit_call *ambit_start(struct ambit_sandbox *sandbox, const struct ambit_command *command);

/*
 * Stores the next output, and in `stream` 1 or 2, and returns its size. Returns 0 when the command
 * has ended and all its output is read. It fails with EAGAIN if nothing came in time, and with
 * EINTR after a signal's handler; try again after either.
 */
ssize_t ambit_read(struct ambit_call *call, int *stream, void *bytes, size_t size, int timeout_ms);
/* For an event loop: readable when `ambit_read` has something to do. The call owns it. */
int ambit_read_descriptor(struct ambit_call *call);

/* Writes what fits, and never waits or raises SIGPIPE. It fails with EAGAIN if nothing fits. */
ssize_t ambit_write(struct ambit_call *call, const void *bytes, size_t size);
/* For an event loop: writable when something fits. It is -1 once the input has ended. */
int ambit_write_descriptor(const struct ambit_call *call);
void ambit_end_input(struct ambit_call *call);

/* Signals the command's process group. */
int ambit_signal(struct ambit_call *call, int number);
/* Kills the command and all that it has started, but no other call. Then read on. */
int ambit_kill(struct ambit_call *call);

/*
 * For a command that runs long, such as an interpreter: the refusals, limit and lines since the
 * last time, which no later outcome repeats. `end` and `status` mean nothing. Only the reading
 * thread may call it, and the result is valid until it does so again.
 */
const struct ambit_outcome *ambit_explain(struct ambit_call *call);
/* NULL until `ambit_read` has returned 0. The call owns it. */
const struct ambit_outcome *ambit_outcome(const struct ambit_call *call);
/* Releases the call, and kills it if it still runs. */
void ambit_release(struct ambit_call *call);

/* Up to `capacity` bytes are kept. `size` counts all that came, and so may be larger. */
struct ambit_buffer {
    char *bytes;
    size_t capacity;
    size_t size;
};

/*
 * Starts the command, feeds it `input`, collects its output and waits for its end. `input` and
 * either buffer may be NULL. Returns the call, for `ambit_outcome` and `ambit_release`.
 */
struct ambit_call *ambit_run(struct ambit_sandbox *sandbox, const struct ambit_command *command,
                             const void *input, size_t input_size, struct ambit_buffer *output,
                             struct ambit_buffer *errors);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
