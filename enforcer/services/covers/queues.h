/*
 * Reads the events of inotify and of fanotify in one form. Both use the same bits, so the masks
 * here are written with inotify's names.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/inotify.h>
#include <sys/types.h>

enum {
    ARRIVALS = IN_CREATE | IN_MOVED_TO,
    DEPARTURES = IN_DELETE | IN_MOVED_FROM,
    NAME_CHANGES = ARRIVALS | DEPARTURES
};

struct file_event {
    /* Fanotify merges the unread events that one process caused on one file under one name. */
    uint32_t mask;
    uint64_t directory; /* the key of its watch */
    const char *name;
    uint64_t file; /* its id; 0 from inotify */
    pid_t pid;     /* 0 without privilege */
};

typedef void event_handler(void *context, const struct file_event *event);

/* Each reads until the queue, which may be -1, is empty. They return whether there was an event. */
bool queue_drain_inotify(int queue, event_handler *handle, void *context);
bool queue_drain_fanotify(int queue, event_handler *handle, void *context);

/* Returns the directory's key for its events, or 0 with errno set. Its mask only ever grows. */
uint64_t queue_watch_inotify(int queue, int directory, uint32_t mask);
uint64_t queue_watch_fanotify(int queue, int directory, uint32_t mask);

/* Gives up the watch that has this key, if it is one of inotify's. */
void queue_unwatch_inotify(int queue, uint64_t key);

/* A group without privilege, or -1 where the kernel, a quota or a container refuses one. */
int queue_open_fanotify(void);
/* Gives up all marks. Closing a group waits until the kernel has freed them, which begins now. */
void queue_flush_fanotify(int queue);
