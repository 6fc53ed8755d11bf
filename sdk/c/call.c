/*
 * This file runs one command in a held sandbox, through the client in join/. Both outputs are pipes
 * that are read only in `ambit_read`, which counts them under `limit output`. Init keeps the
 * timeout, so that it holds however late the caller reads.
 *
 * A call runs until the command exits or the sandbox ends. It then passes on what the pipes still
 * hold, leaves them to init if a background process keeps them open, and is done when the monitor
 * has said what was refused.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sdk/c/absent.h"
#include "sdk/c/call_notes.h"
#include "sdk/c/common.h"
#include "sdk/c/join/client.h"
#include "sdk/c/join/request.h"

enum {
    COMMAND_UMASK = 022,
    STATUS_NOT_FOUND = 127,
    MOST_STARTS = 4,
    PIECE_SIZE = 64 << 10
};

/* The outputs stand at their streams' numbers. */
enum source {
    FROM_INIT,
    FROM_OUTPUT,
    FROM_ERRORS,
    FROM_CONNECTION,
    SOURCES
};

struct ambit_call {
    struct join_client client; /* first, so that its callback finds the call */
    pid_t owner;
    int input[2]; /* a pipe. Its reading end stays open here too, so no write raises SIGPIPE */
    int poller;   /* for `ambit_read_descriptor`, or -1 */
    int reminder; /* wakes that when there is work that no other descriptor shows */
    atomic_bool was_killed;
    size_t last_output[3]; /* what has been read from each since the command ended */
    int next_stream;       /* so that neither output starves the other */
    bool overflowed;       /* `limit output` is spent, and the sandbox is ending */
    bool has_asked_why;
    bool is_done;
    struct wanted_commands wanted;
    struct call_notes notes;
    struct ambit_outcome outcome;
    struct call_notes explained; /* those that `ambit_explain` has last returned */
    struct ambit_outcome explanation;
};

static int check_call(const struct ambit_call *call)
{
    if (call == NULL)
        return set_error(EINVAL, "the call is NULL");
    if (call->owner != getpid())
        return set_error(EPERM, "the call belongs to process %d, from which this one was forked",
                         call->owner);
    return 0;
}

static int check_command(const struct ambit_command *command)
{
    if (command == NULL || command->arguments == NULL || command->arguments[0] == NULL)
        return set_error(EINVAL, "the command has no arguments");
    if (command->flags & ~(unsigned)(AMBIT_INPUT | AMBIT_MERGE_OUTPUT))
        return set_error(EINVAL, "libambit " AMBIT_VERSION " does not know the flags %#x",
                         command->flags);
    for (size_t i = 0; command->variables != NULL && command->variables[i] != NULL; i++)
        if (*command->variables[i] == '=' || strchr(command->variables[i], '=') == NULL)
            return set_error(EINVAL, "variable %zu is not of the form NAME=VALUE", i + 1);
    return 0;
}

static void note(struct join_client *client, const struct join_message *message)
{
    call_notes_add(&((struct ambit_call *)client)->notes, message);
}

/* The workload may be another user, and open /dev/stdin anew. Nobody else can name these pipes. */
static int open_input(struct ambit_call *call, bool is_fed)
{
    if (!is_fed) {
        call->input[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
        return call->input[0];
    }
    if (pipe2(call->input, O_CLOEXEC) < 0 || fchmod(call->input[0], S_IRUSR | S_IROTH) < 0)
        return -1;
    return fcntl(call->input[1], F_SETFL, O_NONBLOCK);
}

/* The sandbox replaces these with pipes of its own where it must. */
static int open_outputs(struct ambit_call *call, bool are_one, int streams[3])
{
    for (int stream = FROM_OUTPUT; stream <= (are_one ? FROM_OUTPUT : FROM_ERRORS); stream++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return -1;
        call->client.ends[stream] = ends[0];
        streams[stream] = ends[1];
        if (fchmod(ends[1], S_IWUSR | S_IWOTH) < 0)
            return -1;
    }
    return 0;
}

/* A holder that refuses the request closes the connection, and has sent its reason. */
static int send_with_streams(struct ambit_call *call, const struct join_request *request,
                             bool is_fed)
{
    const bool are_one = request->streams.outputs_are_one;
    int own[3] = {-1, -1, -1};
    const bool sent =
        open_input(call, is_fed) >= 0 && open_outputs(call, are_one, own) == 0 &&
        join_request_write(call->client.connection, request,
                           (int[]){call->input[0], own[1], own[are_one ? 1 : 2]}) == 0;
    close_descriptor(&own[1]);
    close_descriptor(&own[2]);
    return sent || errno == EPIPE || errno == ECONNRESET
               ? 0
               : set_error(errno, "cannot start the command: %m");
}

/* Anyone could have made a socket in a shared directory, to be sent this user's commands. */
static int connect_call(struct ambit_call *call, const struct ambit_sandbox *sandbox)
{
    call->client.connection = join_dial(sandbox->path);
    if (call->client.connection < 0)
        return errno == ECONNREFUSED || (errno == ENOENT && sandbox->holder == 0)
                   ? set_ended_error(sandbox)
                   : set_error(errno, "cannot reach the sandbox: %m");
    if (sandbox->holder == 0 && join_holder_user(call->client.connection) != geteuid())
        return set_error(EACCES, "only the holder's user can join this sandbox");
    return 0;
}

static int send_request(struct ambit_call *call, const struct ambit_sandbox *sandbox,
                        const struct ambit_command *command)
{
    const struct join_request header = {
        .streams = {.of = {STREAM_DIRECT, STREAM_DIRECT, STREAM_DIRECT},
                    .outputs_are_one = (command->flags & AMBIT_MERGE_OUTPUT) != 0},
        .umask = COMMAND_UMASK,
        .telling = TELL_AS_DATA,
        .is_call = true};
    const struct join_texts texts = {command->directory == NULL ? "" : command->directory, "",
                                     command->variables, command->arguments};
    struct join_request *request = join_request_pack(&header, &texts);
    if (request == NULL)
        return set_error(errno, "cannot start the command: %m");
    /* The join child wakes while the pipes are made. */
    const int result = connect_call(call, sandbox) < 0
                           ? -1
                           : send_with_streams(call, request, command->flags & AMBIT_INPUT);
    free(request);
    return result;
}

static int await_start(struct ambit_call *call, const struct ambit_sandbox *sandbox,
                       int64_t deadline)
{
    struct join_client *client = &call->client;
    while (client->slot < 0 && !client->ended) {
        struct pollfd sources[] = {{client->connection, POLLIN, 0},
                                   {sandbox->holder_pidfd, POLLIN, 0}};
        const int ready = poll_until(sources, 2, deadline);
        if (ready <= 0)
            return set_error(ready == 0 ? ETIMEDOUT : errno, "the command did not start: %m");
        if (sources[0].revents == 0)
            return set_ended_error(sandbox);
        join_client_hear_connection(client);
    }
    if (client->error != 0)
        return set_error(client->error, "cannot start the command: %m");
    if (client->slot >= 0)
        return 0;
    if (call->notes.message != NULL)
        return set_error(ECANCELED, "%s", call->notes.message);
    return set_error(ECANCELED, "the process that was to become the command was killed inside");
}

/* A sandbox that has ended needs no telling, and the next read finds that out. */
static int tell_init(const struct ambit_call *call, enum join_message_kind kind, int32_t value,
                     const char *action)
{
    if (join_client_tell_init(&call->client, kind, value, true, -1) == 0 || errno == EPIPE ||
        errno == ECONNRESET)
        return 0;
    return set_error(errno, "cannot %s the command: %m", action);
}

static int start(struct ambit_call *call, const struct ambit_sandbox *sandbox,
                 const struct ambit_command *command, int64_t deadline)
{
    *call = (struct ambit_call){.client = join_client_open(-1),
                                .owner = sandbox->owner,
                                .input = {-1, -1},
                                .poller = -1,
                                .reminder = -1,
                                .next_stream = FROM_OUTPUT};
    call->client.tell = note;
    if (wanted_commands_keep(&call->wanted, command->arguments, sandbox->search) < 0)
        return set_error(ENOMEM, "out of memory");
    if (send_request(call, sandbox, command) < 0 || await_start(call, sandbox, deadline) < 0)
        return -1;
    return deadline == NEVER ? 0 : tell_init(call, JOIN_TIMEOUT, time_until(deadline), "time");
}

/*
 * A join child that goes without a word has run nothing, so the command is sent again. Either the
 * workload or `kill-largest` has killed that child, or the sandbox is ending and will refuse.
 */
struct ambit_call *ambit_start(struct ambit_sandbox *sandbox, const struct ambit_command *command)
{
    if (check_usable(sandbox) < 0 || check_command(command) < 0)
        return NULL;
    const int64_t deadline = command->timeout_ms > 0 ? deadline_after(command->timeout_ms) : NEVER;
    for (int starts = 1;; starts++) {
        struct ambit_call *call = malloc(sizeof(*call));
        if (call == NULL) {
            set_error(ENOMEM, "out of memory");
            return NULL;
        }
        if (start(call, sandbox, command, deadline) == 0)
            return call;
        const bool was_silent = call->client.was_cut && call->notes.message == NULL;
        ambit_release(call);
        if (!was_silent || starts == MOST_STARTS)
            return NULL;
    }
}

int ambit_kill(struct ambit_call *call)
{
    if (check_call(call) < 0)
        return -1;
    call->was_killed = true;
    return tell_init(call, JOIN_KILL, 0, "kill");
}

int ambit_signal(struct ambit_call *call, int number)
{
    if (check_call(call) < 0)
        return -1;
    if (number <= 0 || number >= NSIG)
        return set_error(EINVAL, "%d is not a signal", number);
    return tell_init(call, JOIN_SIGNAL, number, "signal");
}

/*
 * The connection is also cut if the join child is killed before it has handed that to the monitor.
 * Then the sandbox stands, and init still sends the status.
 */
static bool sandbox_has_ended(const struct join_client *client)
{
    return client->ended && (!client->was_cut || client->init_gone);
}

static bool is_over(const struct ambit_call *call)
{
    return call->client.exited || sandbox_has_ended(&call->client);
}

static bool has_output(const struct ambit_call *call)
{
    return call->client.ends[FROM_OUTPUT] >= 0 || call->client.ends[FROM_ERRORS] >= 0;
}

/* Another process may hold a copy, which would keep it in the poller after it is closed here. */
static void stop_watching(const struct ambit_call *call, int descriptor)
{
    if (call->poller >= 0)
        (void)epoll_ctl(call->poller, EPOLL_CTL_DEL, descriptor, NULL);
}

static void close_output(struct ambit_call *call, int stream)
{
    stop_watching(call, call->client.ends[stream]);
    close_descriptor(&call->client.ends[stream]);
}

/* Init drops what a background process still writes, which so gets no SIGPIPE. */
static void leave_output(struct ambit_call *call, int stream)
{
    (void)join_client_tell_init(&call->client, JOIN_ORPHAN_STREAM, 0, 0, call->client.ends[stream]);
    close_output(call, stream);
}

/* Returns how many bytes the caller gets, which may be none. */
static size_t read_output(struct ambit_call *call, int stream, short events, void *bytes,
                          size_t size)
{
    const ssize_t got =
        events & POLLIN ? read(call->client.ends[stream], bytes, MIN(size, PIECE_SIZE)) : 0;
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (got <= 0) {
        close_output(call, stream);
        return 0;
    }
    const uint64_t allowed = call->overflowed       ? 0
                             : call->client.counted ? join_client_ask_for_output(&call->client, got)
                                                    : (uint64_t)got;
    call->overflowed |= allowed < (uint64_t)got;
    call->last_output[stream] += is_over(call) ? (size_t)got : 0;
    if (call->last_output[stream] >= JOIN_LAST_OUTPUT)
        leave_output(call, stream);
    return MIN(allowed, (uint64_t)got);
}

/* `was_over` says that the command had ended before `sources` were polled. */
static size_t take_output(struct ambit_call *call, const struct pollfd *sources, bool was_over,
                          int *stream, void *bytes, size_t size)
{
    for (int turn = 0; turn < 2; turn++) {
        *stream = call->next_stream;
        call->next_stream = FROM_OUTPUT + FROM_ERRORS - *stream;
        const short events = sources[*stream].revents;
        const size_t got = events == 0 ? 0 : read_output(call, *stream, events, bytes, size);
        if (got > 0)
            return got;
        if (events == 0 && was_over && call->client.ends[*stream] >= 0)
            leave_output(call, *stream);
    }
    return 0;
}

static enum ambit_end end_of(const struct ambit_call *call, bool exited, int status)
{
    if (!exited)
        return call->notes.limit != NULL ? AMBIT_LIMIT : AMBIT_ENDED;
    if (status == 128 + SIGKILL && (call->client.timed_out || call->was_killed))
        return call->client.timed_out ? AMBIT_TIMED_OUT : AMBIT_KILLED;
    if (status != 0 && call->notes.limit != NULL)
        return AMBIT_LIMIT;
    return status != 0 && call->notes.refusal_count > 0 ? AMBIT_REFUSED : AMBIT_EXITED;
}

static struct ambit_outcome outcome_with(const struct ambit_call *call,
                                         const struct call_notes *notes)
{
    return (struct ambit_outcome){.sandbox_ended = sandbox_has_ended(&call->client),
                                  .limit = notes->limit,
                                  .message = notes->message == NULL ? "" : notes->message,
                                  .refusal_count = notes->refusal_count,
                                  .refusals = notes->refusals};
}

/* The channels stay open, since another thread may be about to use them, but free the slot. */
static void conclude(struct ambit_call *call)
{
    const struct join_client *client = &call->client;
    const bool exited = client->exited && !call->overflowed;
    call->outcome = outcome_with(call, &call->notes);
    call->outcome.status = exited ? client->status : client->ended_with;
    call->outcome.end = end_of(call, exited, call->outcome.status);
    shutdown(client->slot, SHUT_RDWR);
    shutdown(client->connection, SHUT_RDWR);
    call->is_done = true;
}

/* Does what is due without an event. */
static void advance(struct ambit_call *call)
{
    struct join_client *client = &call->client;
    if (client->exited && !call->has_asked_why) {
        call->has_asked_why = true;
        client->explained = client->status == 0 && client->no_events;
        if (!client->explained)
            join_client_ask_why(client);
        if (client->status == STATUS_NOT_FOUND)
            wanted_commands_ask(&call->wanted, client);
    }
    const bool is_explained = client->explained && (client->answers_due == 0 || client->init_gone);
    if (!call->is_done && !has_output(call) && is_over(call) &&
        (client->ended || (is_explained && !call->overflowed)))
        conclude(call);
}

/* Whether the call has work that no descriptor will announce. */
static bool has_work(const struct ambit_call *call)
{
    return is_over(call) && (has_output(call) || call->is_done);
}

static void set_reminder(const struct ambit_call *call)
{
    const int error = errno;
    if (call->reminder >= 0 && has_work(call))
        (void)eventfd_write(call->reminder, 1);
    else if (call->reminder >= 0)
        (void)eventfd_read(call->reminder, &(eventfd_t){0});
    errno = error;
}

static ssize_t take_turn(struct ambit_call *call, int *stream, void *bytes, size_t size,
                         int64_t deadline)
{
    struct join_client *client = &call->client;
    const bool was_over = is_over(call);
    struct pollfd sources[SOURCES] = {{client->init_gone ? -1 : client->slot, POLLIN, 0},
                                      {client->ends[FROM_OUTPUT], POLLIN, 0},
                                      {client->ends[FROM_ERRORS], POLLIN, 0},
                                      {client->ended ? -1 : client->connection, POLLIN, 0}};
    const bool is_due = has_work(call);
    const int ready = poll(sources, SOURCES, is_due ? 0 : time_until(deadline));
    if (ready < 0)
        return set_error(errno, "cannot wait for the command: %m");
    if (ready == 0 && !is_due)
        return set_error(EAGAIN, "the command still runs");
    if (sources[FROM_INIT].revents != 0)
        join_client_hear_init(client);
    if (sources[FROM_INIT].revents != 0 && client->init_gone)
        stop_watching(call, client->slot);
    if (sources[FROM_CONNECTION].revents != 0)
        join_client_hear_connection(client);
    if (client->ended)
        stop_watching(call, client->connection);
    const size_t got = take_output(call, sources, was_over, stream, bytes, size);
    advance(call);
    return (ssize_t)got;
}

ssize_t ambit_read(struct ambit_call *call, int *stream, void *bytes, size_t size, int timeout_ms)
{
    if (check_call(call) < 0)
        return -1;
    if (stream == NULL || bytes == NULL || size == 0)
        return set_error(EINVAL, "there is no room for the output");
    const int64_t deadline = deadline_after(timeout_ms);
    ssize_t got = 0;
    while (got == 0 && !call->is_done)
        got = take_turn(call, stream, bytes, size, deadline);
    set_reminder(call);
    if (got == 0 && (call->client.error != 0 || call->notes.is_incomplete))
        return set_error(call->client.error != 0 ? call->client.error : ENOMEM,
                         "cannot follow the command: %m");
    return got;
}

int ambit_read_descriptor(struct ambit_call *call)
{
    if (check_call(call) < 0)
        return -1;
    if (call->poller >= 0)
        return call->poller;
    call->poller = epoll_create1(EPOLL_CLOEXEC);
    call->reminder = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    const struct join_client *client = &call->client;
    const int watched[] = {call->reminder, client->ended ? -1 : client->connection,
                           client->init_gone ? -1 : client->slot, client->ends[FROM_OUTPUT],
                           client->ends[FROM_ERRORS]};
    bool is_open = call->poller >= 0 && call->reminder >= 0;
    for (size_t i = 0; is_open && i < sizeof(watched) / sizeof(*watched); i++)
        is_open = watched[i] < 0 || epoll_ctl(call->poller, EPOLL_CTL_ADD, watched[i],
                                              &(struct epoll_event){.events = EPOLLIN}) == 0;
    if (is_open) {
        set_reminder(call);
        return call->poller;
    }
    close_descriptor(&call->poller);
    close_descriptor(&call->reminder);
    return set_error(errno, "cannot watch the command: %m");
}

ssize_t ambit_write(struct ambit_call *call, const void *bytes, size_t size)
{
    if (check_call(call) < 0)
        return -1;
    if (call->input[1] < 0)
        return set_error(EPIPE, "the command's input has ended");
    const ssize_t written = write(call->input[1], bytes, size);
    return written >= 0 ? written : set_error(errno, "cannot write the command's input: %m");
}

int ambit_write_descriptor(const struct ambit_call *call)
{
    return call == NULL ? -1 : call->input[1];
}

void ambit_end_input(struct ambit_call *call)
{
    if (call == NULL)
        return;
    close_descriptor(&call->input[1]);
    close_descriptor(&call->input[0]);
}

/* Once the command is over, what is left to tell belongs to its outcome. */
const struct ambit_outcome *ambit_explain(struct ambit_call *call)
{
    if (check_call(call) < 0)
        return NULL;
    struct join_client *client = &call->client;
    call_notes_free(&call->explained);
    call->explained = (struct call_notes){0};
    if (!is_over(call)) {
        join_client_ask_why(client);
        while (!client->explained && !client->ended)
            join_client_hear_connection(client);
        client->explained = false;
    }
    if (!is_over(call)) {
        call->explained = call->notes;
        call->notes = (struct call_notes){.is_incomplete = call->explained.is_incomplete};
    }
    call->explanation = outcome_with(call, &call->explained);
    return &call->explanation;
}

const struct ambit_outcome *ambit_outcome(const struct ambit_call *call)
{
    return call != NULL && call->is_done ? &call->outcome : NULL;
}

/* Init kills a command whose slot's channel ends. A forked process may hold a copy of that. */
void ambit_release(struct ambit_call *call)
{
    if (call == NULL)
        return;
    const int error = errno;
    struct join_client *client = &call->client;
    if (!call->is_done && call->owner == getpid()) {
        shutdown(client->slot, SHUT_RDWR);
        shutdown(client->connection, SHUT_RDWR);
    }
    ambit_end_input(call);
    for (size_t i = 0; i < 3; i++)
        close_descriptor(&client->ends[i]);
    close_descriptor(&client->slot);
    close_descriptor(&client->connection);
    close_descriptor(&call->poller);
    close_descriptor(&call->reminder);
    wanted_commands_free(&call->wanted);
    call_notes_free(&call->notes);
    call_notes_free(&call->explained);
    free(call);
    errno = error;
}
