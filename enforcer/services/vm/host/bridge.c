/*
 * This file is the bridge: it starts commands in the guest, and acts on what the guest sends once
 * guest_checks.c has checked it. It confines itself before it reads a byte from the guest.
 */
#include "enforcer/services/vm/host/bridge.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/sockets.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/lib/formats/question.h"
#include "enforcer/lib/match/address.h"
#include "enforcer/services/common/fd_packet.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/common/join_request.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/vm/host/guest_checks.h"
#include "enforcer/services/vm/link/dial.h"

enum {
    MOST_NOTICES = 16, /* so that they are no way around `limit output` */
    LONGEST_NOTICE = 500,
    BOOT_MS = 300000
};

enum source {
    FROM_CONSOLE,
    FROM_NEW_COMMANDS,
    FROM_RESOLVER,
    FIXED_SOURCES
};

struct command {
    uint32_t id;
    int relay; /* to the process that stands for it on the host; -1 once that has gone */
};

struct listener {
    int socket;
    uint32_t port;
};

struct bridge {
    const struct policy *policy;
    struct bridge_ends ends;
    struct link link;
    int resolver; /* connected to the gate's, or -1 */
    LIST(struct listener) listeners;
    LIST(struct command) commands;
    uint32_t last_id;
    bool is_ready;
    size_t notices;
    char console[LONGEST_NOTICE + 1]; /* its first bytes, which name the cause of a failure */
};

/* Returns the first of four ids, which is room for a command's streams. */
static uint32_t new_id(struct bridge *bridge)
{
    bridge->last_id = (bridge->last_id + 4) & ~ID_OF_GUEST;
    return bridge->last_id;
}

/* The relay has sent the streams first, so none of them is waited for. */
static void open_streams(struct bridge *bridge, const struct command *command,
                         const struct stream_modes *modes)
{
    for (int stream = 0; stream < 3; stream++) {
        const unsigned direction = stream == STDIN_FILENO ? CHANNEL_PEEKS : CHANNEL_WRITES;
        if (stream_has_channel(modes, stream))
            link_open(&bridge->link, command->id + (uint32_t)stream,
                      join_message_receive(command->relay, false).descriptor,
                      modes->of[stream] == STREAM_TERMINAL ? CHANNEL_TERMINAL : direction);
    }
}

static void start_command(struct bridge *bridge)
{
    struct fd_packet packet = {.bytes = &(char){0}, .size = 1};
    if (fd_packet_receive(bridge->ends.commands, &packet, 2, 0) != 1)
        _exit(STATUS_FAILURE); /* init has gone, and whoever ended it says why */
    if (packet.count != 2)
        fail("cannot take a command for the guest; are descriptors running out?");
    CLOSING const int file = packet.descriptors[1];
    size_t size = 0;
    FREEING struct join_request *const request =
        (struct join_request *)read_all(file, JOIN_REQUEST_MAX_SIZE, &size);
    if (request == NULL)
        fail("cannot read a command for the guest: %m");
    const struct command command = {new_id(bridge), packet.descriptors[0]};
    struct timespec time;
    must(clock_gettime(CLOCK_REALTIME, &time), "read the clock");
    link_send_attachment(&bridge->link, request, size);
    link_send(&bridge->link, (struct frame){FRAME_START, command.id, .size = sizeof(time)}, &time);
    open_streams(bridge, &command, &request->streams);
    *PUSH(bridge->commands) = command;
}

static void read_relay(struct bridge *bridge, struct command *command)
{
    const struct join_message message = join_message_receive(command->relay, false);
    struct frame frame = {FRAME_SIGNAL, command->id, message.value, message.extra, 0};
    if (message.kind == JOIN_NOTHING)
        return;
    if (message.kind == JOIN_TERMINAL) {
        frame.kind = FRAME_RESIZE;
    } else if (message.kind != JOIN_SIGNAL) {
        frame.kind = FRAME_ABANDON;
        close(command->relay);
        command->relay = -1;
    }
    link_send(&bridge->link, frame, NULL);
}

static void tell_relay(const struct bridge *bridge, const struct frame *frame, const char *text)
{
    FOR_EACH(command, bridge->commands) {
        if (command->id != frame->id || command->relay < 0)
            continue;
        if (frame->kind == FRAME_EXITED && *text != '\0') {
            FREEING char *const line = format_text("the guest says: %.*s", LONGEST_NOTICE, text);
            join_message_send_line(command->relay, line);
        }
        join_message_send(command->relay, frame->kind == FRAME_EXITED ? JOIN_EXITED : JOIN_STOPPED,
                          frame->value, frame->extra, -1);
    }
}

static const char *pass_question(struct bridge *bridge, uint32_t id, struct packet *packet)
{
    json_t *request = guest_request(bridge->policy, &packet->event, &bridge->link.attachment);
    if (request == NULL)
        return "a malformed request for the approver";
    CLOSING const int file = json_as_file(request); /* `limit file-size` can refuse it */
    int ends[2];
    must(question_channel(ends), "make a channel for a question");
    CLOSING const int far_end = ends[1];
    const struct fd_packet message = {
        packet, sizeof(packet->event) + packet->size, {far_end, file}, file < 0 ? 1 : 2};
    (void)fd_packet_send(bridge->ends.events, &message, 0); /* a failure reads as no reply */
    link_open(&bridge->link, id, ends[0], CHANNEL_READS);
    return NULL;
}

/* The guest says only which limit was met. The text of the report is the host's. */
static void report_limit(struct bridge *bridge, enum limit_kind kind)
{
    const struct limit *limit = policy_limit(bridge->policy, kind);
    if (limit == NULL) {
        if (bridge->notices++ < MOST_NOTICES)
            notice("the guest ran out of memory, and killed a process; `limit memory` can give it "
                   "more");
        return;
    }
    if (kind == LIMIT_MEMORY && !policy_kills_largest(bridge->policy))
        _exit(BRIDGE_OUT_OF_MEMORY);
    const struct event event = {
        .kind = EVENT_LIMIT, .cause = CAUSE_BUDGET, .origin = limit->origin, .from_guest = true};
    packet_report(bridge->ends.events, event,
                  kind == LIMIT_MEMORY ? "memory ran out, so the largest process was killed"
                                       : "new processes were refused",
                  "");
}

static const char *on_guest_frame(void *context, const struct frame *frame, const char *payload)
{
    struct bridge *bridge = context;
    struct packet packet;
    const char *fault = guest_frame_check(bridge->policy, &bridge->link, frame, payload);
    if (fault != NULL)
        return fault;
    switch (frame->kind) {
    case FRAME_READY:
        if (!bridge->is_ready)
            channel_send(bridge->ends.commands, MESSAGE_READY, BOOT_DONE, -1);
        bridge->is_ready = true;
        return NULL;
    case FRAME_FAILED:
        fail("the sandbox in the guest has failed");
    case FRAME_NOTICE:
        if (bridge->notices++ < MOST_NOTICES)
            notice("the guest says: %.*s", LONGEST_NOTICE, payload);
        return NULL;
    case FRAME_LOOKUP: /* as with any datagram, one that is lost is asked again */
        (void)send(bridge->resolver, payload, frame->size, 0);
        return NULL;
    case FRAME_DIAL:
        link_open(&bridge->link, frame->id,
                  dial((const struct address *)payload, (uint16_t)frame->value), CHANNEL_SOCKET);
        return NULL;
    case FRAME_EVENT:
        guest_event(frame, payload, &packet);
        packet_send(&packet, bridge->ends.events);
        return NULL;
    case FRAME_QUESTION:
        guest_event(frame, payload, &packet);
        return pass_question(bridge, frame->id, &packet);
    case FRAME_LIMIT:
        report_limit(bridge, (enum limit_kind)frame->value);
        return NULL;
    default:
        tell_relay(bridge, frame, payload);
        return NULL;
    }
}

/* Returns whether there was anything to read. */
static bool read_console(struct bridge *bridge)
{
    char bytes[4096];
    const ssize_t size = read(bridge->ends.console, bytes, sizeof(bytes));
    size_t used = strlen(bridge->console);
    for (ssize_t i = 0; i < size && used < LONGEST_NOTICE; i++)
        if (bytes[i] != '\r' && bytes[i] != '\0')
            bridge->console[used++] = (char)(bytes[i] == '\n' ? ' ' : bytes[i]);
    if (size == 0)
        bridge->ends.console = -1;
    return size > 0;
}

static void pass_answer(struct bridge *bridge)
{
    uint8_t bytes[FRAME_MAX_SIZE];
    const ssize_t size = recv(bridge->resolver, bytes, sizeof(bytes), 0);
    if (size > 0)
        link_send(&bridge->link, (struct frame){FRAME_LOOKUP, .size = (uint32_t)size}, bytes);
}

static void pass_inbound(struct bridge *bridge, const struct listener *listener)
{
    const int connection = accept_connection(listener->socket);
    if (connection < 0)
        return;
    const uint32_t id = new_id(bridge);
    link_send(&bridge->link, (struct frame){FRAME_INBOUND, id, .value = (int32_t)listener->port},
              NULL);
    link_open(&bridge->link, id, connection, CHANNEL_SOCKET);
}

static _Noreturn void give_up(struct bridge *bridge, const char *what)
{
    while (strlen(bridge->console) < LONGEST_NOTICE && read_console(bridge))
        continue;
    fail("the virtual machine %s%s%s", what,
         *bridge->console == '\0' ? "" : "; it printed: ", bridge->console);
}

static poll_list list_sources(struct bridge *bridge)
{
    const bool has_room = !link_is_congested(&bridge->link);
    poll_list sources = {0};
    *PUSH(sources) = (struct pollfd){bridge->ends.console, POLLIN, 0};
    *PUSH(sources) = (struct pollfd){bridge->ends.commands, POLLIN, 0};
    *PUSH(sources) = (struct pollfd){has_room ? bridge->resolver : -1, POLLIN, 0};
    FOR_EACH(listener, bridge->listeners)
        *PUSH(sources) = (struct pollfd){has_room ? listener->socket : -1, POLLIN, 0};
    FOR_EACH(command, bridge->commands)
        *PUSH(sources) = (struct pollfd){command->relay, POLLIN, 0};
    link_prepare(&bridge->link, &sources);
    return sources;
}

static void take_turn(struct bridge *bridge)
{
    const poll_list sources = list_sources(bridge);
    if (must(poll(sources.items, sources.count, bridge->is_ready ? -1 : BOOT_MS),
             "wait for the guest") == 0)
        give_up(bridge, "has not booted in five minutes");
    const struct pollfd *source = sources.items + FIXED_SOURCES;
    FOR_EACH(listener, bridge->listeners)
        if (source++->revents != 0)
            pass_inbound(bridge, listener);
    size_t kept = 0;
    FOR_EACH(command, bridge->commands) {
        if (source++->revents != 0)
            read_relay(bridge, command);
        if (command->relay >= 0)
            bridge->commands.items[kept++] = *command;
    }
    bridge->commands.count = kept;
    if (sources.items[FROM_CONSOLE].revents != 0)
        read_console(bridge);
    if (!bridge->is_ready && strstr(bridge->console, GUEST_HAS_NO_TIMER) != NULL) {
        channel_send(bridge->ends.commands, MESSAGE_READY, BOOT_AGAIN, -1);
        _exit(0);
    }
    if (sources.items[FROM_NEW_COMMANDS].revents != 0)
        start_command(bridge);
    if (sources.items[FROM_RESOLVER].revents != 0)
        pass_answer(bridge);
    const char *fault = link_move(&bridge->link, source);
    if (fault != NULL && *fault == '\0')
        give_up(bridge, bridge->is_ready ? "has stopped" : "did not boot");
    if (fault != NULL)
        fail("the guest sent %s, so its kernel may have been taken over", fault);
    free(sources.items);
}

/* The gate finds the workload's servers, and the workload the gate's resolver, on the loopback. */
static void open_network(struct bridge *bridge)
{
    const struct sockaddr_in gate = {AF_INET, htons(RESOLVER_PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    bridge->resolver = must(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                            "make a socket for the guest's lookups");
    must(connect(bridge->resolver, (const struct sockaddr *)&gate, sizeof(gate)),
         "reach the gate's resolver");
    FOR_EACH(rule, bridge->policy->listens) {
        const int listener = socket_serving(AF_INET, SOCK_STREAM, false, (uint16_t)rule->port);
        if (listener < 0 && errno != EADDRINUSE) /* two rules may name one port */
            fail_rule(bridge->policy, rule->origin, "cannot listen for the guest: %m");
        if (listener >= 0)
            *PUSH(bridge->listeners) = (struct listener){listener, rule->port};
    }
}

void bridge_serve(const struct launch *launch, struct bridge_ends ends)
{
    static struct bridge bridge;
    bridge = (struct bridge){
        &launch->bundle.policy, ends,
        .link = {.descriptor = ends.link, .handle = on_guest_frame, .context = &bridge},
        .resolver = -1};
    if (launch->gated)
        open_network(&bridge);
    json_object_seed(0); /* which reads /dev/urandom */
    service_confine(SERVICE_BRIDGE);
    for (;;)
        take_turn(&bridge);
}
