/*
 * This header describes the system calls that are watched, and the state that their handlers share.
 */
#pragma once

#include "compiler/tools/learn/job_record.h"
#include "enforcer/lib/host/file_calls.h"

struct watcher {
    struct record record;
    void *made;    /* a search tree of the paths that the job made */
    void *seen;    /* a search tree of the uses on record */
    void *sockets; /* a search tree of the sockets that are followed */
};

/* A system call in progress. */
struct call {
    const struct watched *watched;
    pid_t thread;
    struct seccomp_data data;
    int64_t result; /* or a negative errno */
    char *paths[2]; /* absolute; on the heap */
    bool existed;   /* the first path, before the call */
    bool is_directory;
    struct followed *socket;
};

enum {
    NO_ARGUMENT = -1
};

struct watched {
    const char *name;
    /* Before the call. Returns whether `leave` wants to see its result. */
    bool (*enter)(struct watcher *watcher, struct call *call);
    void (*leave)(struct watcher *watcher, const struct call *call);
    /* For calls on files: the arguments that hold each path and the directory that it starts in. */
    struct watched_path {
        int directory;
        int path;
    } paths[2];
    int detail; /* each pair of functions says what it means */
};

/* How a call that names files is watched. `enter` is NULL if it only looks at them. */
struct watched watched_file_call(const struct file_call *call);

/* Each ends with a NULL name. The first has the calls that start, list and map files. */
extern const struct watched watched_other_calls[];
extern const struct watched watched_socket_calls[];

/* After an exec: the program, its interpreters and its loader. */
void files_note_start(struct watcher *watcher, pid_t process, const char *spelt);
