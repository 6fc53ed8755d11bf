/*
 * This file makes the audit records of what the workload did. The monitor calls it, without
 * privilege.
 */
#include <arpa/inet.h>

#include "enforcer/lib/host/errno_name.h"
#include "enforcer/lib/match/host.h"
#include "enforcer/services/monitor/audit/records.h"

static const char *const causes[CAUSE_KINDS] = {
    [CAUSE_NO_RULE] = "no-rule",
    [CAUSE_DENIED] = "denied",
    [CAUSE_GUARD] = "guard",
    [CAUSE_UNREADABLE] = "unreadable",
    [CAUSE_INTERPRETER] = "interpreter",
    [CAUSE_WRONG_NAME] = "wrong-name",
    [CAUSE_MALFORMED] = "malformed",
    [CAUSE_PRIVATE] = "private",
    [CAUSE_LINK_LOCAL] = "link-local",
    [CAUSE_BUDGET] = "budget",
    [CAUSE_EXHAUSTED] = "exhausted",
    [CAUSE_UNRESOLVED] = "unresolved",
    [CAUSE_UNREACHABLE] = "unreachable",
    [CAUSE_TIMEOUT] = "timeout",
    [CAUSE_UNSEEN] = "unreadable",
    [CAUSE_ARGUMENTS] = "arguments",
    [CAUSE_AMBIGUOUS] = "ambiguous",
    [CAUSE_UNTRUSTED] = "untrusted",
    [CAUSE_UNVERIFIED] = "unverified",
    [CAUSE_ECH] = "ech",
    [CAUSE_FOREIGN_ABI] = "foreign-abi",
    [CAUSE_SETID] = "setid",
    [CAUSE_RECORD_TYPE] = "record-type",
    [CAUSE_GIT] = "git",
    [CAUSE_DECLINED] = "declined",
    [CAUSE_UNANSWERED] = "unanswered",
};

static void set_text(json_t *record, const char *key, const char *text)
{
    if (text != NULL && *text != '\0')
        json_object_set_new(record, key, json_text(text));
}

static void set_number(json_t *record, const char *key, uint64_t number)
{
    json_object_set_new(record, key, json_integer((json_int_t)number));
}

json_t *record_words(const struct report *report, const char *first)
{
    json_t *words = json_array();
    for (const char *word = first; word < report->text + report->size;
         word = report_next(report, word))
        json_array_append_new(words, json_text(word));
    return words;
}

static void add_run(json_t *record, const struct report *report)
{
    const char *spelt = report_next(report, report->text);
    set_text(record, "file", report->text);
    json_object_set_new(record, "arguments", record_words(report, report_next(report, spelt)));
    if (report->event.count > 0)
        set_number(record, "omitted_bytes", report->event.count);
}

static void add_lookup(json_t *record, const struct report *report)
{
    set_text(record, "name", report->text);
    set_text(record, "detail", report_detail(report));
}

static void add_peer(json_t *record, const struct report *report)
{
    static const char *const protocols[] = {[PROTOCOL_TCP] = "tcp",
                                            [PROTOCOL_TLS] = "tls",
                                            [PROTOCOL_HTTP] = "http",
                                            [PROTOCOL_UDP] = "udp"};
    const struct event *event = &report->event;
    char address[INET6_ADDRSTRLEN];
    set_text(record, "name", report->text);
    if (memcmp(&event->address, &(struct address){0}, sizeof(event->address)) != 0)
        set_text(record, "address", address_format(&event->address, address, sizeof(address)));
    set_number(record, "port", event->port);
    if (event->protocol < COUNT_OF(protocols))
        set_text(record, "protocol", protocols[event->protocol]);
    set_text(record, "claimed", report_next(report, report->text));
    set_text(record, "detail", report_detail(report));
    if (event->unsent > 0)
        set_number(record, "unsent", event->unsent);
}

static void add_close(json_t *record, const struct report *report)
{
    add_peer(record, report);
    set_number(record, "sent", report->event.sent);
    set_number(record, "received", report->event.received);
}

static void add_request(json_t *record, const struct report *report)
{
    const char *method = report_next(report, report->text);
    const char *path = report_next(report, method);
    set_text(record, "name", report->text);
    set_number(record, "port", report->event.port);
    set_text(record, "method", method);
    set_text(record, "path", path);
    set_text(record, "detail", report_next(report, path));
    if (report->event.count > 0)
        set_number(record, "omitted_bytes", report->event.count);
}

static void add_status(json_t *record, const struct report *report)
{
    set_number(record, "status", report->event.protocol);
}

static void add_response(json_t *record, const struct report *report)
{
    add_request(record, report);
    add_status(record, report);
}

static void add_path(json_t *record, const struct report *report)
{
    set_text(record, "path", report->text);
}

static void add_syscall(json_t *record, const struct report *report)
{
    set_text(record, "name", report->text);
    set_number(record, "number", report->event.port);
    set_text(record, "error", errno_name((int)report->event.protocol));
}

static void add_budget(json_t *record, const struct report *report)
{
    set_text(record, "limit", "budget");
    set_text(record, "action", report->text);
}

static void add_count(json_t *record, const struct report *report)
{
    set_number(record, "count", report->event.count);
}

static const struct {
    const char *name;
    void (*add)(json_t *record, const struct report *report);
    bool is_decision;
} kinds[EVENT_KINDS] = {
    [EVENT_RUN] = {"run", add_run, true},
    [EVENT_LOOKUP] = {"lookup", add_lookup, true},
    [EVENT_CONNECT] = {"connect", add_peer, true},
    [EVENT_CLOSE] = {"close", add_close, false},
    [EVENT_INBOUND] = {"listen", add_peer, true},
    [EVENT_REQUEST] = {"request", add_request, true},
    [EVENT_RESPONSE] = {"response", add_response, false},
    [EVENT_JOINED] = {"joined", add_status, false},
    [EVENT_LIMIT] = {"limit", add_budget, false},
    [EVENT_LOST] = {"lost", add_count, false},
    [EVENT_READ] = {"read", add_path, true},
    [EVENT_WRITE] = {"write", add_path, true},
    [EVENT_SYSCALL] = {"syscall", add_syscall, true},
};

json_t *record_event(const struct bundle *bundle, const struct report *report)
{
    const struct event *event = &report->event;
    json_t *record = json_pack("{s:s}", "event", kinds[event->kind].name);
    if (kinds[event->kind].is_decision) {
        const char *decided = is_refusal(event) ? "deny" : "allow";
        set_text(record, "verdict", event->cause == CAUSE_ASKED ? "ask" : decided);
        set_text(record, "cause", causes[event->cause]);
    }
    kinds[event->kind].add(record, report);
    FOR_EACH(limit, bundle->policy.limits)
        if (event->kind == EVENT_LIMIT && report->text[0] != '\0' && limit->origin == event->origin)
            json_object_update_new(record, record_limit(&bundle->policy, limit->kind));
    /* A stand-in means nothing outside the run. */
    if (report->text[0] != '\0' && stand_in_at(bundle, &event->address) != NULL)
        json_object_del(record, "address");
    if (event->pid > 0)
        set_number(record, report->process != NULL ? "host_pid" : "pid", (uint64_t)event->pid);
    set_text(record, "process", report->process);
    set_text(record, "source", event->from_guest ? "guest" : NULL);
    if (event->kind != EVENT_LOST && event->kind != EVENT_JOINED)
        json_object_set_new(record, "rule", json_rule(&bundle->policy, event->origin));
    return record;
}
