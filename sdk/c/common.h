/* What the files of libambit share. None of it is exported. */
#pragma once

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "sdk/c/ambit.h"

struct ambit_sandbox {
    pid_t owner;  /* the process that made it; in any other it is only a copy */
    char *path;   /* of the socket for joiners */
    char *search; /* the owner's PATH */
    /* The rest is unused, and each descriptor -1, in one that is only attached to. */
    unsigned flags;
    pid_t holder;
    int holder_pidfd;
    int node;     /* the socket's unlinked file, which `path` leads to */
    int channel;  /* to the monitor */
    int planner;  /* to the planner, while it is warm */
    int messages; /* a file in memory, which is the holder's standard output and error */
    atomic_bool is_launching; /* it has not yet said that it is ready */
    atomic_bool is_warm;
    pthread_mutex_t handing_out;
};

/* Sets errno to `error`, and the text of `ambit_error`, in which `%m` is that error. Returns -1. */
int set_error(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fails unless the sandbox is this process's own, is ready, and has been handed out. */
int check_usable(const struct ambit_sandbox *sandbox);
/* Fails with ESRCH, and with the holder's last words if it has any. */
int set_ended_error(const struct ambit_sandbox *sandbox);

/* Closes the descriptor unless it is -1, and makes it so. It keeps errno. */
void close_descriptor(int *descriptor);

/* A deadline is in milliseconds of a clock that never goes back. */
#define NEVER INT64_MAX
int64_t deadline_after(int timeout_ms);
/* A timeout for `poll`. */
int time_until(int64_t deadline);
/* As `poll`, but it goes on after a signal's handler. */
int poll_until(struct pollfd *sources, size_t count, int64_t deadline);

/* Starts `ambit-run` for `sandbox`, and fills in its holder and its descriptors. */
int launch_holder(struct ambit_sandbox *sandbox, const struct ambit_launch *launch);
