#include "enforcer/helper/monitor/monitor.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "enforcer/base/channel.h"
#include "enforcer/base/fail.h"
#include "enforcer/helper/monitor/explain.h"
#include "enforcer/helper/monitor/relay.h"
#include "enforcer/helper/monitor/ring.h"

enum source {
    FROM_CONTROL,
    FROM_EVENTS,
    FROM_RING,
    FROM_RELAY,
    SOURCES = FROM_RELAY + RELAY_SOURCES
};

/* So that a flood from one source cannot starve the others. */
enum {
    EVENTS_A_TURN = 256
};

struct monitor {
    const struct monitor_ends *ends;
    struct relay relay;
    struct ring ring;
    struct explainer explainer;
};

static void take(struct monitor *monitor, const struct report *report)
{
    explain_event(&monitor->explainer, report);
}

/* The senders read hostile bytes, so nothing in a message is taken on trust. */
static bool receive_event(struct monitor *monitor)
{
    struct {
        struct event event;
        char text[EVENT_TEXT_MAX + 1];
    } message;
    const size_t room = sizeof(message.event) + EVENT_TEXT_MAX;
    const ssize_t size = recv(monitor->ends->events, &message, room, MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno == EAGAIN))
        return false;
    if ((size_t)must(size, "receive an event") < sizeof(message.event) ||
        message.event.kind >= EVENT_KINDS || message.event.cause >= CAUSE_KINDS ||
        message.event.origin >= monitor->explainer.launch->bundle.policy.origins.count)
        fail("a malformed event arrived");
    const struct report report = {message.event, message.text,
                                  (size_t)size - sizeof(message.event)};
    message.text[report.size] = '\0';
    take(monitor, &report);
    return true;
}

static bool receive_refusal(struct monitor *monitor)
{
    struct report report;
    const bool found = ring_next(&monitor->ring, &report);
    if (found)
        take(monitor, &report);
    return found;
}

static void drain(struct monitor *monitor, bool (*receive)(struct monitor *), size_t most)
{
    while (most-- > 0 && receive(monitor))
        continue;
}

static _Noreturn void finish(struct monitor *monitor)
{
    struct outcome outcome;
    const bool told = recv(monitor->ends->control, &outcome, sizeof(outcome), 0) == sizeof(outcome);
    const bool was_within_limit = !monitor->relay.overflowed;
    relay_finish(&monitor->relay);
    if (was_within_limit && monitor->relay.overflowed)
        channel_send(monitor->ends->control, MESSAGE_LIMIT, LIMIT_OUTPUT, -1);
    drain(monitor, receive_event, SIZE_MAX);
    drain(monitor, receive_refusal, SIZE_MAX);
    if (told)
        explain_outcome(&monitor->explainer, &outcome);
    _exit(0);
}

static void on_control(struct monitor *monitor)
{
    struct message message;
    if (!channel_receive(monitor->ends->control, &message, NULL)) {
        terminal_release(&monitor->relay.terminal);
        _exit(STATUS_FAILURE);
    }
    if (message.kind == MESSAGE_FINISH)
        finish(monitor);
    relay_suspend(&monitor->relay, message.kind == MESSAGE_SUSPEND);
    if (message.kind == MESSAGE_SUSPEND)
        channel_send(monitor->ends->control, MESSAGE_SUSPEND, 0, -1);
}

void monitor_serve(const struct launch *launch, const struct monitor_ends *ends)
{
    static struct monitor monitor;
    monitor.ends = ends;
    monitor.explainer.launch = launch;
    monitor.ring = ring_open(ends->refusals, ends->lost);
    relay_open(&monitor.relay, launch, ends->streams);
    channel_send(ends->control, MESSAGE_READY, 0, -1);

    struct pollfd sources[SOURCES] = {
        {ends->control, POLLIN, 0}, {ends->events, POLLIN, 0}, {ends->refusals, POLLIN, 0}};
    for (;;) {
        const int timeout = relay_prepare(&monitor.relay, sources + FROM_RELAY);
        must(poll(sources, SOURCES, timeout), "wait for events");
        if (relay_move(&monitor.relay, sources + FROM_RELAY))
            channel_send(ends->control, MESSAGE_LIMIT, LIMIT_OUTPUT, -1);
        if (sources[FROM_EVENTS].revents != 0)
            drain(&monitor, receive_event, EVENTS_A_TURN);
        if (sources[FROM_RING].revents != 0)
            drain(&monitor, receive_refusal, EVENTS_A_TURN);
        if (sources[FROM_CONTROL].revents != 0)
            on_control(&monitor);
    }
}
