/*
 * This module starts and awaits the two children of a pull: the unpacker and skopeo. When root
 * pulls, they run as `nobody`. They cannot reach the terminal, and end with their parent.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "compiler/base/arena.h"

enum {
    CHILD_ID = 65534 /* the user and group of root's children */
};

struct child {
    pid_t pid;    /* 0 in the child itself */
    int messages; /* its standard error: a file in memory, since the disk may be full */
};

/*
 * Forks. The child has no privilege, and no descriptors but `kept` and the standard three. Its
 * output goes to `output`, or with -1 nowhere.
 */
struct child child_start(int output, const int *kept, size_t count);

/* Waits for the end. Returns NULL after success, or else the child's last line or its signal. */
const char *child_finish(struct arena *arena, const struct child *child);

/* Kills and reaps every child that is left. */
void children_kill(void);

/* Lets a child write in this directory. */
void give_to_children(int directory);

/* From now on SIGINT, SIGTERM and SIGHUP take effect only in `await_input`, after `clean_up`. */
void interruptions_defer(void (*clean_up)(void));

/* Waits briefly, and returns whether the descriptor can be read. With -1 it only pauses. */
bool await_input(int descriptor);
/* Lets a deferred signal take effect, without a wait. */
void stop_if_interrupted(void);
