/*
 * This file is the agent's loop. It passes init's events, questions and messages to the host, tells
 * the host of the limits that the guest keeps, and hands the host's frames to the other files.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/fd_packet.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/vm/guest/guest.h"

enum source {
    FROM_CONTROL,
    FROM_EVENTS,
    FROM_NOTICES,
    FROM_RESOLVER,
    FIXED_SOURCES
};

enum {
    TICK_MS = 100,
    EVENTS_IN_A_CHANNEL = 1024 /* and more than that, so the rest came after the exit */
};

uint32_t agent_new_id(struct agent *agent)
{
    return ++agent->last_id | ID_OF_GUEST;
}

void agent_send_line(struct agent *agent, struct frame frame, const char *line)
{
    static const char speaker[] = "ambit-run: ";
    line += strncmp(line, speaker, strlen(speaker)) == 0 ? strlen(speaker) : 0;
    frame.size = (uint32_t)strcspn(line, "\n");
    link_send(&agent->link, frame, line);
}

void guest_forget_files(void)
{
    must(write_text_at(AT_FDCWD, "/proc/sys/vm/drop_caches", "2"), "drop the guest's caches");
}

/* The file server holds a descriptor for each file that the guest's kernel remembers. */
static void spare_file_server(struct agent *agent)
{
    static const char counts[] = "/proc/sys/fs/inode-nr";
    const uint64_t room = agent->start.limits[RLIMIT_NOFILE].rlim_max / 4;
    const uint64_t files = read_number_at(AT_FDCWD, counts, "");
    if (files < agent->fewest_files)
        agent->fewest_files = files;
    if (files - agent->fewest_files <= room)
        return;
    must(write_text_at(AT_FDCWD, "/proc/sys/vm/drop_caches", "3"), "drop the guest's caches");
    agent->fewest_files = read_number_at(AT_FDCWD, counts, "");
}

static void report_limit(struct agent *agent, enum limit_kind kind, const char *file,
                         const char *key)
{
    const uint64_t count = read_number_at(AT_FDCWD, file, key);
    if (count > agent->limits_met[kind] && (kind == LIMIT_MEMORY || agent->limits_met[kind] == 0))
        link_send(&agent->link, (struct frame){FRAME_LIMIT, .value = kind}, NULL);
    agent->limits_met[kind] = count;
}

static void report_limits(struct agent *agent)
{
    report_limit(agent, LIMIT_MEMORY, GUEST_CGROUP "/memory.events", "oom_kill ");
    if (policy_limit(&agent->launch.bundle.policy, LIMIT_PROCESSES) != NULL)
        report_limit(agent, LIMIT_PROCESSES, GUEST_CGROUP "/pids.events", "max ");
}

/* A packet of one byte brings the agent's own connection, which the monitor would keep. */
static bool pass_event(struct agent *agent)
{
    struct packet event;
    struct fd_packet packet = {.bytes = &event, .size = sizeof(event.event) + EVENT_TEXT_MAX};
    const ssize_t size = fd_packet_receive(agent->events, &packet, 2, MSG_DONTWAIT);
    struct frame frame = {FRAME_EVENT, .size = (uint32_t)size};
    if (size == 0)
        agent->events = -1;
    if (size <= 1) {
        if (packet.count > 0)
            close(packet.descriptors[0]);
        return size == 1;
    }
    if (packet.count == 2) {
        CLOSING const int file = packet.descriptors[1];
        size_t length = 0;
        FREEING char *const request = read_all(file, ATTACHMENT_MAX_SIZE, &length);
        must(request == NULL ? -1 : 0, "read a question");
        link_send_attachment(&agent->link, request, length);
        frame.kind = FRAME_QUESTION;
        frame.id = agent_new_id(agent);
    }
    link_send(&agent->link, frame, &event);
    if (packet.count == 2)
        link_open(&agent->link, frame.id, packet.descriptors[0], CHANNEL_READS | CHANNEL_WRITES);
    return true;
}

static bool pass_notice(struct agent *agent)
{
    char line[4096] = "";
    const ssize_t size = recv(agent->notices, line, sizeof(line) - 1, MSG_DONTWAIT);
    if (size == 0)
        agent->notices = -1;
    if (size > 0)
        agent_send_line(agent, (struct frame){.kind = FRAME_NOTICE}, line);
    return size > 0;
}

void agent_await(struct agent *agent, int descriptor)
{
    for (;;) {
        struct pollfd sources[] = {{descriptor, POLLIN, 0}, {agent->events, POLLIN, 0}};
        must(poll(sources, COUNT_OF(sources), -1), "wait for init");
        if (sources[0].revents != 0)
            return;
        pass_event(agent);
    }
}

void agent_catch_up(struct agent *agent)
{
    for (size_t i = 0; i < EVENTS_IN_A_CHANNEL && pass_event(agent); i++)
        continue;
    while (pass_notice(agent))
        continue;
    FOR_EACH(listener, agent->listeners)
        guest_network_accept(agent, *listener);
    report_limits(agent);
}

static const char *on_host_frame(void *context, const struct frame *frame, const char *payload)
{
    struct agent *agent = context;
    if (frame->kind == FRAME_START) {
        must(clock_settime(CLOCK_REALTIME, (const struct timespec *)payload), "set the clock");
        commands_start(agent, frame->id);
    } else if (frame->kind == FRAME_LOOKUP) {
        guest_network_answer(agent, payload, frame->size);
    } else if (frame->kind == FRAME_INBOUND) {
        guest_network_inbound(agent, frame->id, (uint16_t)frame->value);
    } else {
        commands_steer(agent, frame);
    }
    return NULL;
}

static poll_list list_sources(struct agent *agent)
{
    const bool has_room = !link_is_congested(&agent->link);
    poll_list sources = {0};
    *PUSH(sources) = (struct pollfd){agent->control, POLLIN, 0};
    *PUSH(sources) = (struct pollfd){has_room ? agent->events : -1, POLLIN, 0};
    *PUSH(sources) = (struct pollfd){agent->notices, POLLIN, 0};
    *PUSH(sources) = (struct pollfd){has_room ? agent->resolver : -1, POLLIN, 0};
    FOR_EACH(listener, agent->listeners)
        *PUSH(sources) = (struct pollfd){has_room ? *listener : -1, POLLIN, 0};
    FOR_EACH(command, agent->commands) {
        *PUSH(sources) = (struct pollfd){command->channel, POLLIN, 0};
        *PUSH(sources) = (struct pollfd){command->connection, POLLIN, 0};
    }
    link_prepare(&agent->link, &sources);
    return sources;
}

static void take_turn(struct agent *agent)
{
    const poll_list sources = list_sources(agent);
    must(poll(sources.items, sources.count, TICK_MS), "wait for the host");
    const struct pollfd *source = sources.items + FIXED_SOURCES;
    FOR_EACH(listener, agent->listeners)
        if (source++->revents != 0)
            guest_network_accept(agent, *listener);
    FOR_EACH(command, agent->commands) {
        if (source++->revents != 0)
            commands_read_joined(agent, command, &command->channel);
        if (source++->revents != 0)
            commands_read_joined(agent, command, &command->connection);
    }
    if (sources.items[FROM_EVENTS].revents != 0)
        pass_event(agent);
    if (sources.items[FROM_NOTICES].revents != 0)
        pass_notice(agent);
    if (sources.items[FROM_RESOLVER].revents != 0)
        guest_network_ask(agent);
    if (sources.items[FROM_CONTROL].revents != 0)
        commands_read_init(agent);
    if (link_move(&agent->link, source) != NULL)
        fail("the link to the host is broken");
    free(sources.items);
    commands_conclude(agent);
}

/* The host ends the machine, once it has a plain run's status or is told that init has failed. */
void agent_serve(struct agent *agent)
{
    agent->link.handle = on_host_frame;
    agent->link.context = agent;
    if (agent->launch.gated)
        guest_network_open_resolver(agent);
    for (int64_t due = 0;;) {
        take_turn(agent);
        const bool awaits_status = agent->launch.options.hold == NULL && agent->commands.count > 0;
        if (agent->control < 0 && !awaits_status && !agent->is_over) {
            agent_catch_up(agent);
            link_send(&agent->link, (struct frame){.kind = FRAME_FAILED}, NULL);
            agent->is_over = true;
        }
        if (now_ms() < due)
            continue;
        report_limits(agent);
        spare_file_server(agent);
        due = now_ms() + TICK_MS;
    }
}
