/*
 * This file starts `ambit-gate`: it reads the bundle and the settings, confines the process, and
 * runs the event loop. services/prepare/start_gate.c executes it, without privilege.
 */
#include <ev.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/gate_start.h"
#include "enforcer/lib/match/http_rules.h"
#include "enforcer/services/gate/ask.h"
#include "enforcer/services/gate/dial/inside.h"
#include "enforcer/services/gate/dial/lookup.h"
#include "enforcer/services/gate/listener.h"
#include "enforcer/services/gate/relay/accept.h"
#include "enforcer/services/gate/relay/bandwidth.h"
#include "enforcer/services/gate/relay/connection.h"
#include "enforcer/services/gate/resolver/resolver.h"
#include "enforcer/services/gate/send_events.h"
#include "enforcer/services/gate/start/start.h"

static const char help[] =
    "ambit-gate answers a sandbox's DNS queries, and carries the connections that rules allow.\n"
    "Only ambit-run starts it.\n"
    "\n"
    "Example: ambit-run agent.ambc -- COMMAND\n";

static const struct {
    const char *name;
    void (*serve)(struct gate *gate, int socket);
} roles[] = {
    {GATE_ROLE_DNS_UDP, resolver_serve_datagrams}, {GATE_ROLE_DNS_TCP, resolver_serve_streams},
    {GATE_ROLE_STEERED, accept_steered},           {GATE_ROLE_REDIRECTED, accept_redirected},
    {GATE_ROLE_INBOUND, accept_inbound},
};

static void serve(struct gate *gate, const char *role, int socket)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (strcmp(role, roles[i].name) == 0) {
            roles[i].serve(gate, socket);
            return;
        }
    }
    fail("`%s` is not the role of a socket; only ambit-run starts this program", role);
}

static void on_sandbox_gone(void)
{
    listeners_close();
    connections_drain();
    ask_no_more();
}

static void on_hurry(struct ev_loop *loop UNUSED, ev_signal *watcher UNUSED, int events UNUSED)
{
    connections_hurry();
}

int main(int argc, char **argv)
{
    static struct gate gate;
    fail_as("ambit-gate", STATUS_FAILURE);
    if (argc < 2)
        fail("only ambit-run starts this program");
    if (argv[1][0] == '-')
        return fputs(strcmp(argv[1], "--version") == 0 ? "ambit-gate " AMBIT_VERSION "\n" : help,
                     stdout) < 0;
    (void)signal(SIGPIPE, SIG_IGN);

    confine_process();
    const bool only_prepares = strcmp(argv[1], GATE_PREPARE) == 0;
    if (only_prepares)
        gate_confine_calls(false);
    start_read_bundle(&gate);
    start_read_settings(&gate);
    if (policy_inspects(&gate.bundle.policy))
        (only_prepares ? start_prepare_inspection : start_inspection)(&gate);
    close(GATE_FD_SETTINGS);
    if (only_prepares)
        return 0;
    start_raise_descriptor_limit(&gate, (size_t)argc);
    gate_confine_files();
    gate_confine_calls(true);

    if (ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV | EVFLAG_NOTIMERFD) == NULL)
        fail("cannot start the event loop: %m");
    ev_signal hurry;
    ev_signal_init(&hurry, on_hurry, GATE_SIGNAL_HURRY);
    ev_signal_start(EV_DEFAULT, &hurry);
    report_start(GATE_FD_EVENTS);
    lookups_start();
    bandwidth_start(policy_limit(&gate.bundle.policy, LIMIT_BANDWIDTH));
    inside_start(GATE_FD_INIT, on_sandbox_gone);
    for (int i = 1; i < argc; i++)
        serve(&gate, argv[i], GATE_FD_SOCKETS + i - 1);

    ev_run(EV_DEFAULT, 0);
    report_finish();
    return 0;
}
