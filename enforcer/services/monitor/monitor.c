/*
 * This file is the monitor, the service that handles the workload's text outside the sandbox. It
 * has no privilege. It relays the streams that cannot be handed over, turns events into
 * reports, holds the questions, and answers `ambit ps`, `approve` and `stop`.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/services/common/fd_packet.h"
#include "enforcer/services/common/packet.h"
#include "enforcer/services/common/poller.h"
#include "enforcer/services/common/report.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/common/stream_relay.h"
#include "enforcer/services/common/suggest.h"
#include "enforcer/services/monitor/audit/audit.h"
#include "enforcer/services/monitor/explainer.h"
#include "enforcer/services/monitor/join_reports.h"
#include "enforcer/services/monitor/memory_kills.h"
#include "enforcer/services/monitor/owner_link.h"
#include "enforcer/services/monitor/ring.h"
#include "enforcer/services/monitor/run_clients.h"

struct stand_in_names {
    json_t *by_address;
};

enum source {
    FROM_CONTROL,
    FROM_EVENTS,
    FROM_RING,
    FROM_JOINERS,
    FROM_ASKERS,
    FROM_CLIENTS,
    FROM_OWNER,
    FROM_RELAY,
    SOURCES = FROM_RELAY + RELAY_SOURCES
};

/* So that a flood from one source cannot starve the others. */
enum {
    EVENTS_A_TURN = 256,
    EVENTS_AT_THE_END = 1 << 20
};

/* Under `--audit` events are taken in batches, since waking for each costs more than its record. */
enum {
    GATHERING_MS = 25,
    FEW_EVENTS = 128
};

struct monitor_ends {
    int control;  /* to the supervisor */
    int events;   /* see formats/event.h */
    int refusals; /* the eBPF ring buffer, or -1 */
    int audit;    /* to the audit service, or -1 */
};

struct monitor {
    const struct launch *launch;
    const struct monitor_ends *ends;
    struct stream_relay relay;
    struct ring ring;
    struct stand_in_names names;
    struct explainer explainer;
    struct audit audit;
    struct join_reports join_reports;
    struct questions questions;
    struct run_status status;
    struct run_clients clients;
    struct owner_link owner;
    bool is_suspended; /* by the supervisor */
    int64_t next_announcement_ms;
    struct memory_kills kills;
};

static struct terminal *borrowed_terminal;

enum {
    MOST_NAMES = 4096
};

static void learn(struct stand_in_names *names, const char *address, const char *name)
{
    if (names->by_address == NULL)
        names->by_address = json_object();
    if (json_object_size(names->by_address) == MOST_NAMES)
        json_object_clear(names->by_address);
    json_object_set_new(names->by_address, address, json_string(name));
}

/*
 * Learns from a lookup. For a connection that has a stand-in address and no name, returns the name
 * (or the wildcard, if the lookup was not seen), for `free`. Else NULL.
 */
static char *name_of_stand_in(struct stand_in_names *names, const struct bundle *bundle,
                              const struct report *report)
{
    const struct stand_in *stand_in = stand_in_at(bundle, &report->event.address);
    if (stand_in == NULL)
        return NULL;
    char address[INET6_ADDRSTRLEN];
    address_format(&report->event.address, address, sizeof(address));
    if (report->event.kind == EVENT_LOOKUP && stand_in->kind == HOST_WILDCARD &&
        !report->event.from_guest)
        learn(names, address, report->text);
    if (report->event.kind != EVENT_CONNECT || report->text[0] != '\0')
        return NULL;

    const char *known = json_string_value(json_object_get(names->by_address, address));
    const char *suffix = policy_text(&bundle->policy, stand_in->name);
    return known != NULL
               ? format_text("%s", known)
               : format_text("%s%s", host_wildcard_prefix(stand_in->kind, suffix), suffix);
}

static void return_terminal(void)
{
    terminal_release(borrowed_terminal);
}

/* Only the gate names a connection, or adds a detail that is then printed as Ambit's own words. */
static void keep_to_a_guests_words(struct report *report)
{
    if (report->event.kind == EVENT_CONNECT)
        report->text = "";
    if (report->event.kind == EVENT_CONNECT || report->event.kind == EVENT_LOOKUP)
        report->size = strlen(report->text);
}

static void take(struct monitor *monitor, struct report report)
{
    if (report.event.from_guest)
        keep_to_a_guests_words(&report);
    FREEING char *const name = name_of_stand_in(&monitor->names, &monitor->launch->bundle, &report);
    if (name != NULL) {
        report.text = name;
        report.size = strlen(name);
    }
    run_status_note(&monitor->status, &report);
    if (report.event.kind == EVENT_USAGE) {
        run_clients_measured(&monitor->clients);
        return;
    }
    audit_event(&monitor->audit, &report);
    explain_event(&monitor->explainer, &report);
    join_reports_explain(&monitor->join_reports, &report);
}

/* Says why the command seems to hang. Questions can come in a flood, and these lines must not. */
static void take_question(struct monitor *monitor, const struct report *report,
                          const struct fd_packet *packet)
{
    enum {
        ANNOUNCEMENT_PERIOD_MS = 10000
    };
    const struct question *question =
        questions_add(&monitor->questions, report, packet->count > 0 ? packet->descriptors[0] : -1,
                      packet->count > 1 ? packet->descriptors[1] : -1);
    if (question == NULL || owner_link_ask(&monitor->owner, question) ||
        monitor->launch->options.approver != NULL || now_ms() < monitor->next_announcement_ms)
        return;
    monitor->next_announcement_ms = now_ms() + ANNOUNCEMENT_PERIOD_MS;
    FREEING char *const request = suggest_request(&question->report);
    FREEING char *const line =
        format_text("%s waits for an answer; give it with `ambit approve %s` in another terminal",
                    request, monitor->launch->name);
    explain_at_once(&monitor->explainer, line);
    FOR_EACH(joiner, monitor->join_reports.joiners)
        explain_at_once(joiner, line);
}

/* The senders read hostile bytes, so nothing in a message is taken on trust. */
static bool receive_event(struct monitor *monitor)
{
    struct packet message;
    struct fd_packet packet = {.bytes = &message, .size = sizeof(message.event) + EVENT_TEXT_MAX};
    const ssize_t size = fd_packet_receive(monitor->ends->events, &packet, 2, MSG_DONTWAIT);
    if (size == 1 && monitor->join_reports.poller >= 0) {
        owner_link_start_clocks(&monitor->owner);
        join_reports_add(&monitor->join_reports, packet.count > 0 ? packet.descriptors[0] : -1,
                         *(const uint8_t *)&message);
        return true;
    }
    if (size == 0 || (size < 0 && errno == EAGAIN))
        return false;
    if ((size_t)must(size, "receive an event") < sizeof(message.event) ||
        message.event.kind >= EVENT_KINDS || message.event.cause >= CAUSE_KINDS ||
        message.event.origin >= monitor->launch->bundle.policy.origins.count ||
        (message.event.kind >= EVENT_USAGE && message.event.cause != CAUSE_NONE))
        fail("a malformed event arrived");
    const struct report report = {message.event, message.text, (size_t)size - sizeof(message.event),
                                  NULL};
    message.text[report.size] = '\0';
    if (report.event.cause == CAUSE_ASKED)
        take_question(monitor, &report, &packet);
    else
        take(monitor, report);
    return true;
}

static bool receive_refusal(struct monitor *monitor)
{
    struct report report;
    const bool found = ring_next(&monitor->ring, &report);
    if (found)
        take(monitor, report);
    return found;
}

static void look_for_kills(struct monitor *monitor)
{
    struct report report;
    if (memory_kills_next(&monitor->kills, &report))
        take(monitor, report);
}

/* Returns how many it took. */
static size_t drain(struct monitor *monitor, bool (*receive)(struct monitor *), size_t most)
{
    size_t taken = 0;
    while (taken < most && receive(monitor))
        taken++;
    return taken;
}

static uint64_t output_counted(const struct monitor *monitor)
{
    const struct limit *output = policy_limit(&monitor->launch->bundle.policy, LIMIT_OUTPUT);
    return output == NULL ? 0 : output->value - monitor->relay.output_left;
}

/* `outcome` is NULL if the supervisor ended without sending one. */
static void conclude(struct monitor *monitor, const struct outcome *outcome)
{
    drain(monitor, receive_event, EVENTS_AT_THE_END);
    drain(monitor, receive_refusal, EVENTS_AT_THE_END);
    look_for_kills(monitor);
    questions_close(&monitor->questions);
    audit_close(&monitor->audit, outcome, output_counted(monitor));
}

static _Noreturn void abandon(struct monitor *monitor, const struct outcome *outcome)
{
    terminal_release(&monitor->relay.terminal);
    monitor->explainer.silent = true;
    conclude(monitor, outcome);
    _exit(STATUS_FAILURE);
}

/* After a limit nobody waits for a stalled reader of the output, so the log is closed first. */
static _Noreturn void finish(struct monitor *monitor)
{
    struct outcome outcome;
    const ssize_t size = recv(monitor->ends->control, &outcome, sizeof(outcome), 0);
    if (size < 0 && errno != ECONNRESET)
        notice("cannot learn how the run ended: %m");
    if (size != sizeof(outcome))
        abandon(monitor, NULL);
    if (outcome.abandoned)
        abandon(monitor, &outcome);
    if (outcome.limit >= 0 && monitor->ends->audit >= 0)
        conclude(monitor, &outcome);
    relay_finish(&monitor->relay, SIZE_MAX);
    if (monitor->relay.overflowed && outcome.limit < 0) {
        channel_send(monitor->ends->control, MESSAGE_LIMIT, LIMIT_OUTPUT, -1);
        outcome.limit = LIMIT_OUTPUT;
        outcome.status = STATUS_SIGNAL + SIGKILL;
    }
    conclude(monitor, &outcome);
    join_reports_finish(&monitor->join_reports, &outcome, monitor->relay.output_left);
    explain_outcome(&monitor->explainer, &outcome);
    _exit(0);
}

static void on_control(struct monitor *monitor)
{
    struct message message;
    if (!channel_receive(monitor->ends->control, &message, NULL))
        abandon(monitor, NULL);
    if (message.kind == MESSAGE_FINISH)
        finish(monitor);
    if (message.kind == MESSAGE_ASK)
        questions_approver_ended(&monitor->questions, message.value == 1);
    else
        monitor->is_suspended = message.kind == MESSAGE_SUSPEND;
    relay_suspend(&monitor->relay, monitor->is_suspended || monitor->questions.with_approver != 0);
    if (message.kind == MESSAGE_SUSPEND)
        channel_send(monitor->ends->control, MESSAGE_SUSPEND, 0, -1);
}

/* Does what is due without an event. Returns how long `poll` may wait. */
static int catch_up(struct monitor *monitor)
{
    const int timeout = questions_expire(&monitor->questions);
    if (questions_need_approver(&monitor->questions)) {
        relay_suspend(&monitor->relay, true);
        questions_start_approver(&monitor->questions);
    }
    return sooner_timeout(
        sooner_timeout(timeout, run_clients_catch_up(&monitor->clients, output_counted(monitor))),
        audit_flush(&monitor->audit));
}

/* While `resting`, events do not wake it. Returns true if a few came: more would fill the channel.
 */
static bool take_turn(struct monitor *monitor, bool resting)
{
    const struct monitor_ends *ends = monitor->ends;
    struct pollfd sources[SOURCES] = {{ends->control, POLLIN, 0},
                                      {resting ? -1 : ends->events, POLLIN, 0},
                                      {ends->refusals, POLLIN, 0},
                                      {monitor->join_reports.poller, POLLIN, 0},
                                      {monitor->questions.poller, POLLIN, 0},
                                      {monitor->clients.poller, POLLIN, 0},
                                      {monitor->owner.channel, POLLIN, 0}};
    const int due = sooner_timeout(catch_up(monitor), memory_kills_wait_ms(&monitor->kills));
    const int timeout = sooner_timeout(due, relay_prepare(&monitor->relay, sources + FROM_RELAY));
    must(poll(sources, SOURCES, resting ? sooner_timeout(timeout, GATHERING_MS) : timeout),
         "wait for events");
    if (relay_move(&monitor->relay, sources + FROM_RELAY))
        channel_send(ends->control, MESSAGE_LIMIT, LIMIT_OUTPUT, -1);

    /* A lookup is taken before the refusal that it gives a name to. */
    const bool asked = sources[FROM_JOINERS].revents != 0;
    const bool heard =
        resting || asked || sources[FROM_EVENTS].revents != 0 || sources[FROM_RING].revents != 0;
    const size_t taken = heard ? drain(monitor, receive_event, EVENTS_A_TURN) : 0;
    if (asked || sources[FROM_RING].revents != 0)
        drain(monitor, receive_refusal, EVENTS_A_TURN);
    if (asked || memory_kills_wait_ms(&monitor->kills) == 0)
        look_for_kills(monitor);
    if (asked && join_reports_serve(&monitor->join_reports, &monitor->relay.output_left))
        channel_send(ends->control, MESSAGE_LIMIT, LIMIT_OUTPUT, -1);
    if (sources[FROM_ASKERS].revents != 0)
        questions_drop_withdrawn(&monitor->questions);
    if (sources[FROM_CLIENTS].revents != 0)
        run_clients_serve(&monitor->clients);
    if (sources[FROM_OWNER].revents != 0)
        owner_link_serve(&monitor->owner);
    if (sources[FROM_CONTROL].revents != 0)
        on_control(monitor);
    return taken > 0 && taken < FEW_EVENTS;
}

/* The only files that it opens are the counters of the run's cgroups. */
static void confine_monitor(const struct launch *launch)
{
    json_object_seed(0); /* which reads /dev/urandom */
    const struct file_rules rules = service_files(SERVICE_MONITOR);
    for (size_t i = 0; i < CONTROLLER_KINDS; i++)
        if (launch->cgroups[i] != NULL)
            file_rules_allow(&rules, launch->cgroups[i], RIGHT_READ_FILE);
    service_confine_files(SERVICE_MONITOR, &rules);
    service_confine_calls(SERVICE_MONITOR, 0);
}

int monitor_serve(struct launch *launch, int channel)
{
    static struct monitor monitor;
    static struct monitor_ends given;
    const int *descriptors = launch->descriptors;
    const struct monitor_ends *ends = &given;
    given = (struct monitor_ends){channel, descriptors[SLOT_EVENTS], descriptors[SLOT_REFUSALS],
                                  descriptors[SLOT_AUDIT_LOG]};
    confine_monitor(launch);
    monitor.ends = ends;
    monitor.launch = launch;
    monitor.explainer = (struct explainer){.launch = launch, .silent = launch->options.quiet};
    audit_begin(&monitor.audit, launch, ends->audit);
    monitor.ring = ring_open(ends->refusals, descriptors[SLOT_LOST_REFUSALS]);
    monitor.join_reports = join_reports_open(launch);
    const int listener = descriptors[SLOT_RUN_SOCKET];
    monitor.questions = questions_open(launch, &monitor.audit, channel, listener >= 0);
    monitor.status = run_status_open(launch);
    monitor.clients = run_clients_open(&monitor.status, &monitor.questions, channel, listener);
    monitor.kills = memory_kills_open(launch);
    const struct limit *output = policy_limit(&launch->bundle.policy, LIMIT_OUTPUT);
    relay_open(&monitor.relay, output == NULL ? UINT64_MAX : output->value,
               descriptors + SLOT_STREAM_0);
    borrowed_terminal = &monitor.relay.terminal;
    fail_through(return_terminal);
    channel_send(ends->control, MESSAGE_READY, 0, -1);
    monitor.owner = owner_link_open(&monitor.questions, &monitor.status, channel);

    const bool gathers = ends->audit >= 0 && !launch->options.trace && launch->options.hold == NULL;
    for (bool resting = false;;)
        resting = take_turn(&monitor, resting) && gathers;
}
