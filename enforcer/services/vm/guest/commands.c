/*
 * This file starts the host's commands, and follows them to their end. In a plain run init has the
 * command ready, and the agent is its supervisor. In a held sandbox the agent is each one's joiner.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/common/join_request.h"
#include "enforcer/services/vm/guest/guest.h"

/* What the largest pipe holds, for each stream. A background process may go on writing for ever. */
enum {
    LAST_OUTPUT = 2 << 20
};

static bool is_held(const struct agent *agent)
{
    return agent->launch.options.hold != NULL;
}

/* A stream that is -1 is closed on the host too. */
static void open_streams(struct agent *agent, struct command *command,
                         const struct stream_modes *modes, const int ends[3])
{
    for (int stream = 0; stream < 3; stream++) {
        const bool is_terminal = modes->of[stream] == STREAM_TERMINAL;
        const unsigned direction = stream == STDIN_FILENO ? CHANNEL_OFFERS : CHANNEL_READS;
        if (!stream_has_channel(modes, stream))
            continue;
        if (is_terminal)
            command->terminal = command->id + (uint32_t)stream;
        (void)fcntl(ends[stream], F_SETFL, O_NONBLOCK);
        link_open(&agent->link, command->id + (uint32_t)stream, ends[stream],
                  is_terminal ? CHANNEL_TERMINAL : direction);
    }
}

/* The host may have changed files just before it joined. Returns NULL, or why it did not start. */
static char *join(struct agent *agent, struct command *command, const struct join_request *request,
                  int ends[3])
{
    const struct sockaddr_un address = {AF_UNIX, GUEST_HOLD_SOCKET};
    guest_forget_files();
    command->connection = must(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "join");
    must(connect(command->connection, (const struct sockaddr *)&address, sizeof(address)), "join");
    join_request_send(command->connection, request);
    while (command->channel < 0) {
        agent_await(agent, command->connection);
        const struct join_message message = join_message_receive(command->connection, true);
        if (message.kind == JOIN_STREAM)
            ends[message.value] = message.descriptor;
        else if (message.kind == JOIN_STARTED)
            command->channel = message.descriptor;
        else
            return format_text("%s", message.kind == JOIN_LINE ? message.line : "it did not start");
    }
    return NULL;
}

void commands_start(struct agent *agent, uint32_t id)
{
    struct command command = {id, .channel = -1, .connection = -1};
    if (!is_held(agent)) {
        open_streams(agent, &command, &agent->plan.streams, agent->streams);
        channel_send(agent->control, MESSAGE_GO, 0, -1);
        *PUSH(agent->commands) = command;
        return;
    }
    int ends[3] = {-1, -1, -1};
    struct join_request *request = (struct join_request *)agent->link.attachment.bytes;
    request->streams = stream_modes_in_guest(request->streams);
    FREEING char *const fault = join(agent, &command, request, ends);
    open_streams(agent, &command, &request->streams, ends);
    if (fault == NULL) {
        *PUSH(agent->commands) = command;
        return;
    }
    close(command.connection);
    agent_send_line(agent, (struct frame){FRAME_EXITED, id, .value = STATUS_FAILURE}, fault);
}

static void signal_command(struct agent *agent, const struct command *command, int number,
                           bool to_group)
{
    agent->hurries |= command->has_exited && !is_held(agent) && number != SIGCONT;
    if (is_held(agent))
        join_message_send(command->channel, JOIN_SIGNAL, number, to_group, -1);
    else if (!command->has_exited)
        channel_send(agent->control, to_group ? MESSAGE_SIGNAL_GROUP : MESSAGE_SIGNAL, number, -1);
}

static void resize(const struct agent *agent, const struct command *command,
                   const struct frame *frame)
{
    const struct link_channel *terminal = link_find(&agent->link, command->terminal);
    const struct winsize size = {(unsigned short)frame->value, (unsigned short)frame->extra, 0, 0};
    if (terminal != NULL)
        (void)ioctl(terminal->descriptor, TIOCSWINSZ, &size);
}

/* Init ends a command whose slot is closed before it has exited. */
static void forget(struct agent *agent, struct command *command)
{
    close_owned(&command->channel);
    close_owned(&command->connection);
    *command = agent->commands.items[--agent->commands.count];
}

void commands_steer(struct agent *agent, const struct frame *frame)
{
    FOR_EACH(command, agent->commands) {
        if (command->id != frame->id)
            continue;
        if (frame->kind == FRAME_SIGNAL)
            signal_command(agent, command, frame->value, frame->extra != 0);
        else if (frame->kind == FRAME_RESIZE)
            resize(agent, command, frame);
        else
            forget(agent, command);
        return;
    }
}

static uint64_t output_sent(const struct agent *agent, const struct command *command)
{
    uint64_t sent = 0;
    FOR_EACH(channel, agent->link.channels)
        sent += channel->id - command->id < 3 ? channel->sent : 0;
    return sent;
}

static void note_exit(const struct agent *agent, struct command *command, int status)
{
    command->has_exited = true;
    command->status = status;
    command->sent_at_exit = output_sent(agent, command);
}

/* Init says nothing more after a plain run's status. Without one, it has printed why it failed. */
void commands_read_init(struct agent *agent)
{
    struct message message;
    int descriptor = -1;
    struct command *command =
        is_held(agent) || agent->commands.count == 0 ? NULL : agent->commands.items;
    if (!channel_receive(agent->control, &message, &descriptor))
        message = (struct message){MESSAGE_EXITED, STATUS_FAILURE};
    if (message.kind == MESSAGE_SOCKET) {
        *PUSH(agent->listeners) = descriptor;
    } else if (message.kind == MESSAGE_DESCRIPTOR) {
        agent->streams[message.value - SLOT_STREAM_0] = descriptor;
    } else if (message.kind == MESSAGE_READY) {
        link_send(&agent->link, (struct frame){.kind = FRAME_READY}, NULL);
        if (is_held(agent))
            channel_send(agent->control, MESSAGE_GO, 0, -1);
    } else if (message.kind ==
               MESSAGE_CHECK) { /* the agent looks at the limits before any status */
        channel_send(agent->control, MESSAGE_CHECK, message.value, -1);
    } else if (message.kind == MESSAGE_STOPPED && command != NULL) {
        link_send(&agent->link, (struct frame){FRAME_STOPPED, command->id, .size = 0}, NULL);
    } else if (message.kind == MESSAGE_EXITED) {
        close(agent->control);
        agent->control = -1;
        if (command != NULL)
            note_exit(agent, command, message.value);
    }
}

void commands_read_joined(struct agent *agent, struct command *command, int *channel)
{
    const struct join_message message = join_message_receive(*channel, false);
    if (message.kind == JOIN_STOPPED)
        link_send(&agent->link, (struct frame){FRAME_STOPPED, command->id, .size = 0}, NULL);
    if (message.kind == JOIN_EXITED) {
        note_exit(agent, command, message.value);
        command->was_refused = (message.extra & JOIN_WAS_REFUSED) != 0;
    }
    if (message.kind == JOIN_GONE) {
        close(*channel);
        *channel = -1;
    }
}

static bool has_more(const struct link_channel *channel)
{
    struct pollfd source = {channel->descriptor, POLLIN, 0};
    return (channel->use & CHANNEL_READS) && poll(&source, 1, 0) > 0;
}

/* After a plain run no process is left, so each stream and connection is read to its end. */
static bool is_delivered(const struct agent *agent, const struct command *command)
{
    if (output_sent(agent, command) > command->sent_at_exit + LAST_OUTPUT && is_held(agent))
        return true;
    FOR_EACH(channel, agent->link.channels) {
        const bool is_stream = channel->id - command->id < 3;
        const bool counts = is_stream || !(is_held(agent) || agent->hurries);
        const bool goes_on = is_held(agent) ? has_more(channel) : channel->use & CHANNEL_READS;
        if (counts && (channel->uncredited > 0 || goes_on))
            return false;
    }
    return true;
}

void commands_conclude(struct agent *agent)
{
    for (size_t i = agent->commands.count; i-- > 0;) {
        struct command *command = &agent->commands.items[i];
        if (!command->has_exited || !is_delivered(agent, command))
            continue;
        agent_catch_up(agent);
        if (!is_delivered(agent, command)) /* a last connection has come */
            continue;
        link_credit_input(&agent->link, command->id);
        link_send(
            &agent->link,
            (struct frame){FRAME_EXITED, command->id, command->status, command->was_refused, 0},
            NULL);
        agent->is_over = !is_held(agent);
        forget(agent, command);
    }
}
