/* This file makes the calls of inotify and fanotify, with the caller's right to read files. */
#include "enforcer/services/covers/queues.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fanotify.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/file_id.h"
#include "enforcer/lib/plan/steps.h"

enum {
    BUFFER_SIZE = 16 << 10,
    MOST_READS = 256 /* more than a full queue takes, so a flood cannot hold the watcher here */
};

static size_t read_events(int queue, char *buffer)
{
    const ssize_t size = queue < 0 ? 0 : read(queue, buffer, BUFFER_SIZE);
    return size < 0 && errno == EAGAIN ? 0 : (size_t)must(size, "read the changes of files");
}

/* No id of a file has its two lowest bits clear. */
static uint64_t key_of_watch(int watch)
{
    return (uint64_t)watch << 2;
}

bool queue_drain_inotify(int queue, event_handler *handle, void *context)
{
    static alignas(struct inotify_event) char buffer[BUFFER_SIZE];
    size_t reads = 0;
    for (size_t size; reads < MOST_READS && (size = read_events(queue, buffer)) > 0; reads++) {
        for (size_t at = 0; at < size;) {
            const struct inotify_event *raw = (const struct inotify_event *)(buffer + at);
            handle(context, &(struct file_event){.mask = raw->mask,
                                                 .directory = key_of_watch(raw->wd),
                                                 .name = raw->len == 0 ? "" : raw->name});
            at += sizeof(*raw) + raw->len;
        }
    }
    return reads > 0;
}

/* A record holds its header, the file system's id, a handle, and for a directory then a name. */
static void take_record(const char *record, struct file_event *event)
{
    const struct fanotify_event_info_fid *info = (const struct fanotify_event_info_fid *)record;
    const struct file_handle *handle = (const struct file_handle *)info->handle;
    const size_t size = sizeof(info->fsid) + sizeof(*handle) + handle->handle_bytes;
    const uint64_t id = file_id_of_handle(&info->fsid, size);
    if (info->hdr.info_type == FAN_EVENT_INFO_TYPE_FID) {
        event->file = id;
    } else if (info->hdr.info_type == FAN_EVENT_INFO_TYPE_DFID_NAME) {
        event->directory = id;
        event->name = (const char *)&info->fsid + size;
    }
}

bool queue_drain_fanotify(int queue, event_handler *handle, void *context)
{
    alignas(struct fanotify_event_metadata) char buffer[BUFFER_SIZE];
    size_t reads = 0;
    for (size_t size; reads < MOST_READS && (size = read_events(queue, buffer)) > 0; reads++) {
        struct fanotify_event_metadata raw; /* an event is aligned to only 4 bytes */
        for (size_t at = 0; at < size; at += raw.event_len) {
            memcpy(&raw, buffer + at, sizeof(raw));
            struct file_event event = {.mask = (uint32_t)raw.mask, .name = "", .pid = raw.pid};
            for (size_t part = raw.metadata_len; part < raw.event_len;) {
                take_record(buffer + at + part, &event);
                part += ((const struct fanotify_event_info_header *)(buffer + at + part))->len;
            }
            handle(context, &event);
        }
    }
    return reads > 0;
}

uint64_t queue_watch_inotify(int queue, int directory, uint32_t mask)
{
    char path[32];
    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", directory);
    const int watch = inotify_add_watch(queue, path, mask | IN_MASK_ADD | IN_ONLYDIR);
    return watch < 0 ? 0 : key_of_watch(watch);
}

void queue_unwatch_inotify(int queue, uint64_t key)
{
    if (key != 0 && key % 4 == 0)
        (void)inotify_rm_watch(queue, (int)(key >> 2));
}

uint64_t queue_watch_fanotify(int queue, int directory, uint32_t mask)
{
    const uint64_t events = mask | FAN_ONDIR | FAN_EVENT_ON_CHILD;
    const uint64_t id = queue < 0 ? 0 : file_id_at(directory, "");
    if (!file_id_is_of_handle(id) ||
        syscall(SYS_fanotify_mark, queue, FAN_MARK_ADD, events, directory, ".") < 0)
        return 0;
    return id;
}

int queue_open_fanotify(void)
{
    return (int)syscall(SYS_fanotify_init, FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_BOTH_IDS, 0);
}

void queue_flush_fanotify(int queue)
{
    if (queue >= 0)
        (void)syscall(SYS_fanotify_mark, queue, FAN_MARK_FLUSH, (uint64_t)0, AT_FDCWD, NULL);
}
