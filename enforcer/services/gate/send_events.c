/*
 * This file queues the gate's events, and sends them to the monitor. It runs in the gate, which has
 * no privilege.
 */
#include "enforcer/services/gate/send_events.h"

#include <errno.h>
#include <ev.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/gate/gate.h"

enum {
    QUEUE_MAX = 2 << 20,
    FINISH_MS = 2000,
};

struct queued {
    STAILQ_ENTRY(queued) link;
    int descriptor; /* or -1 */
    size_t size;
    char bytes[];
};

static STAILQ_HEAD(, queued) queue = STAILQ_HEAD_INITIALIZER(queue);
static size_t queue_size;
static uint64_t lost;
static ev_io writable;
static ev_prepare before_sleep;

/* Returns false if the monitor is behind. If it is gone, the run is ending anyway. */
static bool offer(const void *bytes, size_t size, int descriptor)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {.space = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof(descriptor));
    struct iovec part = {(void *)bytes, size};
    const struct msghdr message = {.msg_iov = &part,
                                   .msg_iovlen = 1,
                                   .msg_control = descriptor >= 0 ? &control : NULL,
                                   .msg_controllen = descriptor >= 0 ? sizeof(control) : 0};
    /* A descriptor that the kernel will not carry is dropped, which its asker sees as no reply. */
    return sendmsg(writable.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 || errno == EPIPE ||
           errno == ECONNRESET || errno == ETOOMANYREFS;
}

static bool flush(void)
{
    while (!STAILQ_EMPTY(&queue)) {
        struct queued *first = STAILQ_FIRST(&queue);
        if (!offer(first->bytes, first->size, first->descriptor))
            return false;
        close_owned(&first->descriptor);
        STAILQ_REMOVE_HEAD(&queue, link);
        queue_size -= first->size;
        free(first);
    }
    const struct event event = {.kind = EVENT_LOST, .count = lost};
    if (lost != 0 && offer(&event, sizeof(event), -1))
        lost = 0;
    return lost == 0;
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
    ev_io_stop(loop, watcher);
}

static void on_before_sleep(struct ev_loop *loop, ev_prepare *watcher UNUSED, int events UNUSED)
{
    if (!ev_is_active(&writable) && !flush())
        ev_io_start(loop, &writable);
}

void report_start(int channel)
{
    ev_io_init(&writable, on_writable, channel, EV_WRITE);
    ev_prepare_init(&before_sleep, on_before_sleep);
    ev_prepare_start(EV_DEFAULT, &before_sleep);
}

void report_with_descriptor(const struct event *event, const char *const *strings, int descriptor)
{
    size_t size = sizeof(*event);
    for (const char *const *text = strings; *text != NULL; text++)
        size += strlen(*text) + 1;
    /* Each limit is reported only once, so a flood need not push those events out. */
    if (queue_size + size > QUEUE_MAX && event->kind != EVENT_LIMIT) {
        close_owned(&descriptor);
        lost++;
        return;
    }
    struct queued *queued = allocate(sizeof(*queued) + size);
    queued->descriptor = descriptor;
    queued->size = size;
    char *out = mempcpy(queued->bytes, event, sizeof(*event));
    for (const char *const *text = strings; *text != NULL; text++)
        out = mempcpy(out, *text, strlen(*text) + 1);
    STAILQ_INSERT_TAIL(&queue, queued, link);
    queue_size += size;
    /* The monitor must hear of a refusal before the workload does, which may then end at once. */
    if (event->cause != CAUSE_NONE && !ev_is_active(&writable))
        (void)flush();
}

void report_strings(const struct event *event, const char *const *strings)
{
    report_with_descriptor(event, strings, -1);
}

void report(const struct event *event, const char *name, const char *claimed)
{
    report_strings(event, (const char *[]){name, claimed, NULL});
}

void report_limit_once(origin_id origin, bool *reported)
{
    const struct event event = {.kind = EVENT_LIMIT, .cause = CAUSE_BUDGET, .origin = origin};
    if (!*reported)
        report(&event, NULL, NULL);
    *reported = true;
}

void report_finish(void)
{
    const int64_t deadline = now_ms() + FINISH_MS;
    struct pollfd channel = {.fd = writable.fd, .events = POLLOUT};
    while (!flush() && now_ms() < deadline)
        (void)poll(&channel, 1, FINISH_MS / 10);
}
