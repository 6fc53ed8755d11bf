/*
 * This file accepts one joiner, checks its user, sets up the streams, and executes the command. It
 * runs inside the sandbox, with the workload's user and Landlock rules.
 */
#include "enforcer/services/init/held/join_child.h"

#include <errno.h>
#include <poll.h>
#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/common/withdrawn.h"
#include "enforcer/services/init/confine.h"
#include "enforcer/services/init/execute.h"
#include "enforcer/services/init/gvisor/proxy.h"
#include "enforcer/services/init/intercept/filter.h"
#include "enforcer/services/init/intercept/tracer.h"
#include "enforcer/services/init/process_limits.h"
#include "enforcer/services/init/streams.h"
#include "enforcer/services/init/workload.h"
#include "enforcer/services/plan/places.h"
#include "enforcer/services/vm/host/relay.h"

static void *area_allocate(struct exec_area *area, size_t size)
{
    void *memory = (char *)(area + 1) + area->used;
    if (size > EXEC_AREA_SIZE - sizeof(*area) - area->used)
        fail("the command is too long");
    area->used += (size + alignof(struct exec_area) - 1) & ~(alignof(struct exec_area) - 1);
    return memory;
}

/*
 * A command with a terminal needs a session of its own, and a parent in that session: the kernel
 * does not let Ctrl-Z stop a process group that has none. This returns in the child. The parent
 * tells the joiner of each stop, and exits with the status.
 */
static void fork_under_session_leader(int terminal, int connection)
{
    const pid_t command = must(fork(), "start the command");
    if (command == 0)
        return;
    keep_descriptors((int[]){terminal, connection}, 2);
    int status = 0;
    while (must(waitpid(command, &status, WUNTRACED), "wait for the command") > 0 &&
           WIFSTOPPED(status))
        join_message_send(connection, JOIN_STOPPED, 0, 0, -1);
    /* A leader's exit hangs up on the foreground group, where background servers may be. */
    (void)tcsetpgrp(terminal, getpid());
    _exit(workload_status(status));
}

static char *area_copy_text(struct exec_area *area, const char *text)
{
    return memcpy(area_allocate(area, strlen(text) + 1), text, strlen(text) + 1);
}

/* A signal that the workload sends to a spare child must not stay pending for the next command. */
static void reset_signals(const sigset_t *ignored)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(ignored, number) == 1)
            (void)sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    must(sigprocmask(SIG_SETMASK, &none, NULL), "unblock signals");
}

/* From here on, what `fail` says goes to the joiner. */
static int await_joiner(const struct join_child *child)
{
    int connection = -1;
    while (connection < 0) {
        must(poll(&(struct pollfd){child->sandbox->listener, POLLIN, 0}, 1, -1),
             "wait for a joiner");
        connection = accept4(child->sandbox->listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0 && errno != EAGAIN && errno != ECONNABORTED)
            fail("cannot accept a joiner: %m");
    }
    sigset_t all;
    sigfillset(&all);
    must(sigprocmask(SIG_SETMASK, &all, NULL), "block signals");
    join_message_send(child->slot_channel, JOIN_TAKEN, 0, 0, -1);
    must(dup2(connection, STDERR_FILENO), "answer a joiner");
    return connection;
}

/*
 * The socket's mode and the mount that hides it are the first defences. A process outside the pid
 * namespace shows as 0.
 */
static void check_peer(const struct launch *launch, int connection)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    must(getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify the joiner");
    if (peer.uid != launch->caller.uid)
        fail("only the holder's user can join this sandbox");
    if (peer.pid != 0 && !launch->in_place)
        fail("a sandbox cannot be joined from inside");
}

/* The policy may not let the workload open the terminal multiplexer, so init does. */
static int get_terminal_end(int slot_channel)
{
    const struct join_message message = join_message_receive(slot_channel, true);
    if (message.descriptor < 0)
        fail("cannot make a terminal for the command: %s",
             strerror(message.value != 0 ? message.value : EMFILE));
    return message.descriptor;
}

static struct streams open_streams(const struct join_child *child, struct stream_modes modes,
                                   const int given[3], bool relays_output)
{
    int terminal[2] = {-1, -1};
    if (stream_modes_have_terminal(&modes)) {
        join_message_send(child->slot_channel, JOIN_TERMINAL, 0, 0, -1);
        terminal[0] = get_terminal_end(child->slot_channel);
        terminal[1] = get_terminal_end(child->slot_channel);
        must(setsid(), "start a session");
    }
    for (int stream = STDOUT_FILENO; relays_output && stream < 3; stream++)
        if (modes.of[stream] == STREAM_DIRECT)
            modes.of[stream] = STREAM_PIPE;
    struct streams streams = streams_make(&modes, terminal);
    for (int stream = 0; stream < 3; stream++) {
        if (modes.of[stream] == STREAM_DIRECT)
            streams.ends[stream] = given[stream];
        else
            close_owned(&given[stream]);
    }
    return streams;
}

/*
 * The monitor gets the connection before the command can cause any event. The joiner gets its
 * slot's channel before that: until it has one, only the closing of the connection can tell it that
 * this process has died, so no other process may hold the connection yet.
 */
static void hand_over(const struct join_child *child, int connection, const struct streams *streams,
                      bool counted, uint8_t telling)
{
    bool sent = true;
    for (int stream = 0; stream < 3; stream++)
        if (streams->far[stream] >= 0)
            sent &= join_message_send(connection, JOIN_STREAM, stream, 0, streams->far[stream]);
    child->area->command = getpid();
    if (!sent || !join_message_send(connection, JOIN_STARTED, counted, 0, child->slot_channel))
        _exit(STATUS_FAILURE);
    if (!channel_send_bytes(child->sandbox->events, &telling, sizeof(telling), connection))
        fail("the monitor is gone");
    streams_adopt(streams);
}

static void report_stop(int connection, bool interactive)
{
    join_message_send(connection, JOIN_STOPPED, interactive, 0, -1);
}

static _Noreturn void become_relay(const struct join_child *child, int connection,
                                   const struct join_request *request)
{
    const int bridge = child->sandbox->machine.commands;
    keep_descriptors((int[]){bridge, connection}, 2);
    const struct relay_end end = relay_serve(bridge, request, report_stop, connection);
    child->area->was_refused = end.was_refused;
    _exit(end.status);
}

/* Returns the request's texts, and then NULL. */
static char **index_texts(struct exec_area *area, struct join_request *request)
{
    const char *end = (const char *)request + request->size;
    size_t count = 0;
    for (const char *text = request->text; text < end; text += strlen(text) + 1)
        count++;
    if (count < 3 + (size_t)request->variables)
        fail("the joiner's request has no command");
    char **texts = area_allocate(area, (count + 1) * sizeof(*texts));
    texts[0] = request->text;
    for (size_t i = 1; i < count; i++)
        texts[i] = texts[i - 1] + strlen(texts[i - 1]) + 1;
    return texts;
}

static bool passes_in(const struct policy *policy, const char *name)
{
    FOR_EACH(variable, policy->variables)
        if (strcmp(policy_text(policy, variable->name), name) == 0)
            return variable->kind == VARIABLE_PASS;
    return false;
}

/* `variables` ends with NULL, and has room for one more. */
static void set_variable(const char **variables, const char *entry)
{
    const size_t length = strcspn(entry, "=") + 1;
    while (*variables != NULL && strncmp(*variables, entry, length) != 0)
        variables++;
    *variables = entry;
}

/* It is the holder's, with TERM for the joiner's terminal, and with the joiner's additions. */
static const char *const *environment_for(const struct join_child *child, struct exec_area *space,
                                          const char *terminal, char *const *added, size_t more)
{
    const char *const *held = child->sandbox->plan->environment;
    const bool sets_terminal =
        *terminal != '\0' && passes_in(&child->sandbox->launch->bundle.policy, "TERM");
    if (!sets_terminal && more == 0)
        return held;
    size_t count = 0;
    while (held[count] != NULL)
        count++;
    const char **const variables = area_allocate(space, (count + more + 2) * sizeof(*variables));
    memcpy(variables, held, count * sizeof(*variables));
    FREEING char *const entry = format_text("TERM=%s", terminal);
    if (sets_terminal)
        set_variable(variables, area_copy_text(space, entry));
    for (size_t i = 0; i < more; i++)
        set_variable(variables, added[i]);
    return variables;
}

/* The directory is where the holder's own command would start, or one that libambit has named. */
static const char *enter_inside(const struct sandbox *sandbox, struct exec_area *space,
                                const char *directory)
{
    const char *usual = workload_enter(sandbox, sandbox->plan->directory);
    if (*directory == '\0')
        return usual;
    if (chdir(directory) < 0)
        fail("cannot enter %s: %m", directory);
    FREEING char *const below = format_text("%s/%s", usual, directory);
    return area_copy_text(space, *directory == '/' ? directory : below);
}

static const char *enter_like_joiner(const struct sandbox *sandbox, struct exec_area *space,
                                     const char *directory)
{
    FREEING char *const place =
        *directory == '/' ? places_find_directory(&sandbox->plan->view, directory) : NULL;
    return workload_enter(sandbox, place != NULL ? area_copy_text(space, place) : NULL);
}

static void inherit_from(const struct join_request *request)
{
    umask(request->umask & 0777);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&request->ignored, number) == 1)
            (void)sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

/* This leaves the process dumpable. */
static void become_traced(int tracing)
{
    bool traced = false;
    tracer_ask(tracing);
    tracer_await(tracing, &traced, sizeof(traced));
    if (!traced)
        fail("init cannot trace the command; is a debugger attached to it?");
}

static _Noreturn void execute_request(const struct join_child *child, struct exec_area *space,
                                      const struct join_request *request, char *const *texts,
                                      int connection)
{
    const struct sandbox *sandbox = child->sandbox;
    const char *const *environment =
        environment_for(child, space, texts[1], texts + 2, request->variables);
    char *const *command = texts + 2 + request->variables;
    if (!request->is_call)
        child->area->directory = enter_like_joiner(sandbox, space, texts[0]);
    inherit_from(request);
    if (sandbox->entrance >= 0)
        proxy_run(sandbox, command, environment, &request->blocked, connection,
                  request->is_call ? child->mark : 0);
    must(sigprocmask(SIG_SETMASK, &request->blocked, NULL), "restore the signal mask");
    const char *file = area_copy_text(space, command_find(sandbox, command[0]));
    if (space != child->area)
        must(munmap(child->area, EXEC_AREA_SIZE), "give up the memory shared with init");
    process_limits_apply(sandbox);
    if (!child->filtered && sandbox->interception.method == INTERCEPT_BY_NOTIFICATION)
        confine_allowlist(sandbox->launch);
    else if (!child->filtered)
        filter_install(sandbox, true);
    if (child->tracing >= 0)
        become_traced(child->tracing);
    command_execute(sandbox, file, command, environment);
}

/* Init reads a traced command's arguments from the command itself, so they need not be shared. */
static struct exec_area *space_for_arguments(const struct join_child *child)
{
    if (child->tracing < 0)
        return child->area;
    struct exec_area *space = mmap(NULL, EXEC_AREA_SIZE, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED)
        fail("cannot prepare for a joiner: %m");
    return space;
}

/* Does what need not wait for a joiner. */
static void prepare(const struct join_child *child, struct join_request *request)
{
    reset_signals(&child->ignored);
    must(setrlimit(RLIMIT_NOFILE, &child->open_files), "restore the limit on open files");
    /* These writes fault both pages in now, so that a joiner does not wait for that. */
    request->size = 0;
    child->area->command = 0;
}

void join_child_serve(const struct join_child *child)
{
    const struct sandbox *sandbox = child->sandbox;
    const bool counted = policy_limit(&sandbox->launch->bundle.policy, LIMIT_OUTPUT) != NULL;
    const bool is_proxy = sandbox->entrance >= 0;
    const int checks = sandbox->launch->descriptors[SLOT_HOLD_CHECKS];
    fail_through(NULL);
    keep_descriptors((int[]){child->slot_channel, sandbox->listener, sandbox->events,
                             child->tracing, checks, sandbox->machine.commands, sandbox->entrance},
                     7);
    struct exec_area *space = space_for_arguments(child);
    struct join_request *request = area_allocate(space, 0);
    prepare(child, request);

    const int connection = await_joiner(child);
    int given[3];
    check_peer(sandbox->launch, connection);
    join_request_receive(connection, request, given);
    /*
     * Expiry and revocation are checked once the request has come. Otherwise a joiner could connect
     * while the bundle is valid, and send its request later.
     */
    if (checks >= 0)
        withdrawn_ask(checks);
    area_allocate(space, request->size);
    char *const *texts = index_texts(space, request);
    if (request->is_call)
        call_mark_take(child->mark, false);
    if (request->is_call && !has_machine(sandbox)) /* while the joiner still hears a failure */
        child->area->directory = enter_inside(sandbox, space, texts[0]);
    const struct streams streams =
        open_streams(child, streams_of(sandbox, request->streams), given, counted || is_proxy);
    if (streams.terminal >= 0)
        fork_under_session_leader(streams.terminal, connection);
    workload_lead_group(streams.terminal);
    hand_over(child, connection, &streams, counted, request->telling);
    if (has_machine(sandbox))
        become_relay(child, connection, request);
    /* The first closes on exec, and only a proxy keeps the others. */
    keep_descriptors((int[]){child->tracing, sandbox->entrance, is_proxy ? connection : -1}, 3);
    execute_request(child, space, request, texts, connection);
}
