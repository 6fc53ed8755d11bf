/*
 * Whatever a guest sends, the host's end of the link keeps a bounded amount of it, and passes on
 * only events that are marked as the guest's and that the log can record.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

#include "enforcer/services/monitor/audit/records.h"
#include "enforcer/services/vm/host/guest_checks.h"
#include "tests/unit/support/policies.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct arena arena;
static const struct bundle *bundle;

static void open_channel(struct link *link, uint32_t id, unsigned use)
{
    link_open(link, id, open("/dev/null", O_RDWR | O_CLOEXEC), use);
}

static void record(const struct frame *frame, const char *payload, const struct link *link)
{
    struct packet packet;
    guest_event(frame, payload, &packet);
    json_t *written =
        record_event(bundle, &(struct report){packet.event, packet.text, packet.size, NULL});
    const bool passed_the_gate = packet.event.cause == CAUSE_NONE &&
                                 packet.event.kind >= EVENT_LOOKUP &&
                                 packet.event.kind < EVENT_READ;
    if (passed_the_gate ||
        strcmp(json_string_value(json_object_get(written, "source")), "guest") != 0)
        abort();
    json_decref(written);
    if (frame->kind == FRAME_QUESTION)
        json_decref(guest_request(&bundle->policy, &packet.event, &link->attachment));
}

static const char *hear(void *link, const struct frame *frame, const char *payload)
{
    const char *fault = guest_frame_check(&bundle->policy, link, frame, payload);
    if (fault == NULL && (frame->kind == FRAME_EVENT || frame->kind == FRAME_QUESTION))
        record(frame, payload, link);
    if (fault == NULL && frame->kind == FRAME_DIAL)
        open_channel(link, frame->id, CHANNEL_SOCKET);
    return fault;
}

static void move(struct link *link)
{
    poll_list sources = {0};
    link_prepare(link, &sources);
    for (size_t i = 1; i < sources.count; i++)
        sources.items[i].revents = sources.items[i].events;
    (void)link_move(link, sources.items);
    free(sources.items);
    FOR_EACH(channel, link->channels)
        if (channel->pending.size > LINK_WINDOW || channel->uncredited > LINK_WINDOW)
            abort();
}

/* The bytes arrive in pieces, whose size the first one chooses. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (bundle == NULL)
        bundle = compile_rules(&arena, ARCH_NATIVE,
                               "isolation vm\nrun echo\nguard echo ask no\nconnect a.test\n"
                               "limit processes 9");
    struct link link = {.descriptor = -1, .handle = hear, .context = &link};
    link_open(&link, 4, open("/proc/self/exe", O_RDONLY | O_CLOEXEC), CHANNEL_PEEKS);
    open_channel(&link, 5, CHANNEL_WRITES);
    open_channel(&link, 8, CHANNEL_TERMINAL);
    for (size_t next = 1; next < size; next += data[0] + 1U) {
        if (link_receive(&link, data + next, MIN(size - next, data[0] + 1U)) != NULL)
            break;
        move(&link);
    }
    link_free(&link);
    return 0;
}
