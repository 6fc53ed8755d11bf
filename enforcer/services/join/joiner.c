/*
 * This file is the service that `ambit-run --join` becomes, with the caller's user; root becomes
 * nobody, with CAP_KILL. It does for its command what the supervisor and the monitor do in a plain
 * run: it relays the streams and the signals, and gives the status. libambit's client speaks to the
 * sandbox for it.
 */
#include <errno.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/fd_packet.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/common/stream_relay.h"
#include "enforcer/services/join/connect.h"
#include "sdk/c/join/client.h"

enum source {
    FROM_INIT,
    FROM_CONNECTION,
    FROM_SIGNALS,
    FROM_RELAY,
    SOURCES = FROM_RELAY + RELAY_SOURCES
};

static struct joiner {
    struct join_client client;
    int signals;
    bool asked_to_stop; /* by SIGTSTP */
    bool told;          /* a line has been shown */
    struct stream_relay relay;
} joiner;

static struct join_client *const client = &joiner.client;

static void show(struct join_client *unused, const struct join_message *message)
{
    (void)unused;
    static const char speaker[] = "ambit-run: ";
    const char *line = message->line;
    const bool spoken = strncmp(line, speaker, strlen(speaker)) == 0;
    line += spoken ? strlen(speaker) : 0;
    notice("%.*s", (int)(spoken ? strcspn(line, "\n") : strlen(line)), line);
    joiner.told = true;
}

static void check_client(void)
{
    errno = client->error;
    if (client->error != 0)
        fail("cannot follow the command: %m");
}

static bool tell_init(enum join_message_kind kind, int32_t value, int32_t extra, int descriptor)
{
    return fail_if_transient(join_client_tell_init(client, kind, value, extra, descriptor),
                             "send a message") == 0;
}

static uint64_t ask_for_output(size_t size)
{
    return join_client_ask_for_output(client, size);
}

/* A terminal's signals are meant for the whole job; anyone else's, for the command. */
static void pass_signal(void)
{
    struct signalfd_siginfo signal;
    must(read(joiner.signals, &signal, sizeof(signal)), "read a signal");
    joiner.asked_to_stop |= signal.ssi_signo == SIGTSTP;
    if (signal.ssi_signo != SIGCHLD)
        tell_init(JOIN_SIGNAL, (int32_t)signal.ssi_signo,
                  signal.ssi_code == SI_KERNEL || signal.ssi_signo == SIGTSTP, -1);
}

/* The command stopped, so the caller's shell must see this job stop. */
static void suspend(void)
{
    const bool whole_job = !joiner.asked_to_stop;
    client->stopped = joiner.asked_to_stop = false;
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
    tell_init(JOIN_SIGNAL, SIGCONT, true, -1);
}

static void take_turn(void)
{
    struct pollfd sources[SOURCES] = {{client->init_gone ? -1 : client->slot, POLLIN, 0},
                                      {client->connection, POLLIN, 0},
                                      {joiner.signals, POLLIN, 0}};
    const int timeout = relay_prepare(&joiner.relay, sources + FROM_RELAY);
    must(poll(sources, SOURCES, timeout), "wait for the command");
    /* One source a turn, since the relay reads from the connection too. */
    if (sources[FROM_INIT].revents != 0)
        join_client_hear_init(client);
    else if (sources[FROM_CONNECTION].revents != 0)
        join_client_hear_connection(client);
    else if (sources[FROM_SIGNALS].revents != 0)
        pass_signal();
    else
        relay_move(&joiner.relay, sources + FROM_RELAY);
    if (client->stopped && !client->exited)
        suspend();
}

/* Joiners wait here while the sandbox is being set up. */
static void await_start(const struct launch *launch)
{
    while (client->slot < 0 && !client->ended) {
        struct pollfd sources[] = {{client->connection, POLLIN, 0}, {joiner.signals, POLLIN, 0}};
        must(poll(sources, COUNT_OF(sources), -1), "wait for the command");
        if (sources[0].revents != 0)
            join_client_hear_connection(client);
        else
            join_interrupt(launch, joiner.signals);
    }
    check_client();
    if (client->slot < 0 && joiner.told)
        _exit(STATUS_FAILURE);
    if (client->slot < 0)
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
    relay_finish(&joiner.relay, JOIN_LAST_OUTPUT / PIPE_BUF);
}

static void leave_streams(void)
{
    for (size_t i = FLOW_TERMINAL; i < FLOWS; i++) {
        const struct stream_flow *flow = &joiner.relay.flows[i];
        struct stat status;
        if (flow->from >= 0 && tell_init(JOIN_ORPHAN_STREAM, 0, 0, flow->from) &&
            !client->counted && fstat(flow->to, &status) == 0 && S_ISREG(status.st_mode))
            tell_init(JOIN_FILE, 0, 0, flow->to);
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
    *client = join_client_open(join_connect(launch, joiner.signals));
    client->tell = show;
    service_confine(SERVICE_JOINER); /* before it hears anything from the sandbox */
    await_start(launch);
    relay_open(&joiner.relay, UINT64_MAX, client->ends);
    joiner.relay.ask = client->counted ? ask_for_output : NULL;
    fail_through(return_terminal);
    while (!client->exited && !client->ended)
        take_turn();
    pass_last_output(launch);

    if (client->exited && !joiner.relay.overflowed) {
        leave_streams();
        const bool asks_why = client->status != 0 || client->refused;
        if (asks_why)
            join_client_ask_why(client);
        while (asks_why && !client->explained && !client->ended)
            join_client_hear_connection(client);
        check_client();
        return client->status;
    }
    while (!client->ended)
        join_client_hear_connection(client);
    check_client();
    if (client->ended_with == STATUS_FAILURE)
        notice("the held sandbox was ended while the command ran");
    return client->ended_with;
}
