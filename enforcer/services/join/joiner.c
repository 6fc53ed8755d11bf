/*
 * This file is the service that `ambit-run --join` becomes, with the caller's user; root becomes
 * nobody, with CAP_KILL. It does for its command what the supervisor and the monitor do in a plain
 * run: it relays the streams and the signals, and gives the status.
 */
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/common/stream_relay.h"
#include "enforcer/services/join/connect.h"

enum source {
    FROM_INIT,
    FROM_CONNECTION,
    FROM_SIGNALS,
    FROM_RELAY,
    SOURCES = FROM_RELAY + RELAY_SOURCES
};

/* What the largest pipe holds. A background process may go on writing for ever. */
enum {
    LAST_READS = (1 << 20) / PIPE_BUF
};

static struct joiner {
    int connection; /* -1 once the sandbox has ended */
    int slot;       /* -1 before the command starts, and once init has gone */
    int signals;
    int ends[3];
    bool counted;
    bool stopped;       /* the command is, and this process is yet to follow */
    bool asked_to_stop; /* by SIGTSTP */
    bool exited;
    bool refused;
    bool told; /* a line has been shown */
    int status;
    int ended_with;
    uint64_t last_output; /* what may still pass once the sandbox has ended */
    struct stream_relay relay;
} joiner;

static void show(const char *line)
{
    static const char speaker[] = "ambit-run: ";
    const bool spoken = strncmp(line, speaker, strlen(speaker)) == 0;
    line += spoken ? strlen(speaker) : 0;
    notice("%.*s", (int)(spoken ? strcspn(line, "\n") : strlen(line)), line);
    joiner.told = true;
}

static struct join_message receive_from_connection(void)
{
    const struct join_message message = join_message_receive(joiner.connection, true);
    if (message.kind == JOIN_LINE) {
        show(message.line);
    } else if (message.kind == JOIN_STREAM && message.value >= 0 && message.value < 3) {
        joiner.ends[message.value] = must(message.descriptor, "receive a standard stream");
    } else if (message.kind == JOIN_STARTED) {
        joiner.slot = must(message.descriptor, "receive the command's channel");
        joiner.counted = message.value != 0;
    } else if (message.kind == JOIN_STOPPED) {
        joiner.stopped = true;
    } else if (message.kind == JOIN_ENDED || message.kind == JOIN_GONE) {
        joiner.ended_with = message.kind == JOIN_ENDED ? message.value : STATUS_FAILURE;
        joiner.last_output = (uint32_t)message.extra;
        joiner.connection = -1;
    }
    return message;
}

/* Returns the answer's value, or -1 if the sandbox ends first. */
static int32_t ask_monitor(enum join_message_kind kind, int32_t value)
{
    if (joiner.connection >= 0)
        join_message_send(joiner.connection, kind, value, 0, -1);
    while (joiner.connection >= 0) {
        const struct join_message message = receive_from_connection();
        if (message.kind == kind)
            return message.value;
    }
    return -1;
}

static uint64_t ask_for_output(size_t size)
{
    const int32_t granted = ask_monitor(JOIN_OUTPUT, (int32_t)size);
    if (granted >= 0)
        return (uint64_t)granted;
    const uint64_t left = joiner.last_output;
    joiner.last_output -= size < left ? size : left;
    return left;
}

static void receive_from_init(void)
{
    const struct join_message message = join_message_receive(joiner.slot, true);
    joiner.stopped |= message.kind == JOIN_STOPPED;
    if (message.kind == JOIN_EXITED) {
        joiner.exited = true;
        joiner.status = message.value;
        joiner.refused = message.extra != 0;
    } else if (message.kind == JOIN_GONE) {
        joiner.slot = -1;
    }
}

/* A terminal's signals are meant for the whole job; anyone else's, for the command. */
static void pass_signal(void)
{
    struct signalfd_siginfo signal;
    must(read(joiner.signals, &signal, sizeof(signal)), "read a signal");
    joiner.asked_to_stop |= signal.ssi_signo == SIGTSTP;
    if (signal.ssi_signo != SIGCHLD)
        join_message_send(joiner.slot, JOIN_SIGNAL, (int32_t)signal.ssi_signo,
                          signal.ssi_code == SI_KERNEL || signal.ssi_signo == SIGTSTP, -1);
}

/* The command stopped, so the caller's shell must see this job stop. */
static void suspend(void)
{
    const bool whole_job = !joiner.asked_to_stop;
    joiner.stopped = joiner.asked_to_stop = false;
    if (whole_job && (!joiner.relay.terminal.interactive || tcgetpgrp(STDIN_FILENO) != getpgrp()))
        return;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    relay_suspend(&joiner.relay, true);
    kill(whole_job ? 0 : getpid(), SIGTSTP);
    must(sigprocmask(SIG_UNBLOCK, &signals, NULL), "stop");
    must(sigprocmask(SIG_BLOCK, &signals, NULL), "go on");
    relay_suspend(&joiner.relay, false);
    join_message_send(joiner.slot, JOIN_SIGNAL, SIGCONT, true, -1);
}

static void take_turn(void)
{
    struct pollfd sources[SOURCES] = {
        {joiner.slot, POLLIN, 0}, {joiner.connection, POLLIN, 0}, {joiner.signals, POLLIN, 0}};
    const int timeout = relay_prepare(&joiner.relay, sources + FROM_RELAY);
    must(poll(sources, SOURCES, timeout), "wait for the command");
    /* One source a turn, since the relay reads from the connection too. */
    if (sources[FROM_INIT].revents != 0)
        receive_from_init();
    else if (sources[FROM_CONNECTION].revents != 0)
        receive_from_connection();
    else if (sources[FROM_SIGNALS].revents != 0)
        pass_signal();
    else
        relay_move(&joiner.relay, sources + FROM_RELAY);
    if (joiner.stopped && !joiner.exited)
        suspend();
}

/* Joiners wait here while the sandbox is being set up. */
static void await_start(const struct launch *launch)
{
    while (joiner.slot < 0 && joiner.connection >= 0) {
        struct pollfd sources[] = {{joiner.connection, POLLIN, 0}, {joiner.signals, POLLIN, 0}};
        must(poll(sources, COUNT_OF(sources), -1), "wait for the command");
        if (sources[0].revents != 0)
            receive_from_connection();
        else
            join_interrupt(launch, joiner.signals);
    }
    if (joiner.slot < 0 && joiner.told)
        _exit(STATUS_FAILURE);
    if (joiner.slot < 0)
        fail("the held sandbox did not start the command; its holder may have said why");
}

/* While the last output waits for its reader, signals act as on any program; but not on a raw
 * terminal. */
static void pass_last_output(const struct launch *launch)
{
    sigset_t signals = launch->signal_mask;
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGTTOU);
    if (!joiner.relay.terminal.raw)
        must(sigprocmask(SIG_SETMASK, &signals, NULL), "restore the signal mask");
    relay_finish(&joiner.relay, LAST_READS);
}

static void leave_streams(void)
{
    for (size_t i = FLOW_TERMINAL; i < FLOWS; i++) {
        const struct stream_flow *flow = &joiner.relay.flows[i];
        struct stat status;
        if (flow->from >= 0 &&
            join_message_send(joiner.slot, JOIN_ORPHAN_STREAM, 0, 0, flow->from) &&
            !joiner.counted && fstat(flow->to, &status) == 0 && S_ISREG(status.st_mode))
            join_message_send(joiner.slot, JOIN_FILE, 0, 0, flow->to);
    }
}

static void return_terminal(void)
{
    terminal_release(&joiner.relay.terminal);
}

int join_serve(struct launch *launch, int channel)
{
    close(channel);
    joiner.signals = launch->descriptors[SLOT_SIGNALS];
    joiner.connection = launch->descriptors[SLOT_HOLD_SOCKET];
    if (joiner.connection < 0)
        joiner.connection = join_connect(launch, joiner.signals);
    service_confine(SERVICE_JOINER); /* before it hears anything from the sandbox */
    joiner.slot = joiner.ends[0] = joiner.ends[1] = joiner.ends[2] = -1;
    await_start(launch);
    relay_open(&joiner.relay, UINT64_MAX, joiner.ends);
    joiner.relay.ask = joiner.counted ? ask_for_output : NULL;
    fail_through(return_terminal);
    while (!joiner.exited && joiner.connection >= 0)
        take_turn();
    pass_last_output(launch);

    if (joiner.exited && !joiner.relay.overflowed) {
        leave_streams();
        if (joiner.status != 0 || joiner.refused)
            ask_monitor(JOIN_EXPLAIN, joiner.status);
        return joiner.status;
    }
    while (joiner.connection >= 0)
        receive_from_connection();
    if (joiner.ended_with == STATUS_FAILURE)
        notice("the held sandbox was ended while the command ran");
    return joiner.ended_with;
}
