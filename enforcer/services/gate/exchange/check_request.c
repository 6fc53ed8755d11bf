/*
 * This file decides on a request's head, charges its budgets, and reports it. It runs in the gate,
 * which has no privilege.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "enforcer/lib/match/http_rules.h"
#include "enforcer/services/gate/exchange/http_exchange.h"
#include "enforcer/services/gate/send_events.h"

enum {
    REPORTED_PATH_MAX = 2048
};

struct decision {
    struct ruling ruling;
    struct meter *spent;
};

static const char *const framing_headers[] = {"host", "content-length", "transfer-encoding"};

/* Frameworks and front ends take the method, the path or the site from these instead. */
static const char *const overriding_headers[] = {
    "x-http-method-override", "x-http-method",   "x-method-override",
    "x-original-method",      "x-original-url",  "x-original-uri",
    "x-rewrite-url",          "x-forwarded-uri", "x-forwarded-method",
    "x-forwarded-host",       "x-host",          "forwarded",
};

static const char *fault_in_header(const struct header *header)
{
    for (size_t i = 0; i < COUNT_OF(framing_headers); i++) {
        if (header_is(header, framing_headers[i]) && !span_is(header->name, framing_headers[i]))
            return "a header's name reads as one that frames the request";
        if (header_is(header, "connection") && header_lists(header, framing_headers[i]))
            return "`Connection` would remove a header that frames the request";
    }
    for (size_t i = 0; i < COUNT_OF(overriding_headers); i++)
        if (header_is(header, overriding_headers[i]))
            return "a header would override the method, the path or the host";
    return NULL;
}

static const char *fault_in_headers(struct span rest)
{
    size_t codings = 0;
    head_take_line(&rest);
    for (struct header header; head_take_header(&rest, &header);) {
        const char *fault = fault_in_header(&header);
        if (fault != NULL)
            return fault;
        codings += header_is(&header, "transfer-encoding");
    }
    return codings > 1 ? "the request has two `Transfer-Encoding` headers" : NULL;
}

static const char *fault_in_head(const struct http_exchange *exchange, struct span text)
{
    const struct request_head *head = &exchange->request.head;
    if (head->target.size == 0 || head->target.text[0] != '/')
        return "the target is not a path";
    if (request_method_is(head, METHOD_WEBSOCKET))
        return "WEBSOCKET is a rule's word for a GET that asks for an upgrade, and no method";
    if (head->upgrade_name.size > 0 && !exchange->asks_for_websocket)
        return "only a GET may ask for an upgrade, and only to a WebSocket";
    return fault_in_headers(text);
}

static bool names_site(const struct http_exchange *exchange)
{
    const struct span host = exchange->request.head.host;
    struct authority claim;
    return host.size > 0 && authority_read(host.text, host.size, &claim) &&
           site_is_called(exchange->site, &claim);
}

/* Its holder frees `items`. */
static struct meters meters_for(const struct gate *gate, const struct http_request *request,
                                bool is_asked_about)
{
    const struct policy *policy = &gate->bundle.policy;
    struct meters meters = {0};
    FOR_EACH(rule, policy->requests) {
        if (!request_rule_has_budget(rule) || ((rule->flags & RULE_ASK) && !is_asked_about) ||
            !request_rule_covers(policy, rule, request))
            continue;
        *PUSH(meters) = &gate->request_meters[rule - policy->requests.items];
    }
    return meters;
}

/* The person sees the whole path, but no query, as no rule does. */
static struct ruling ask(struct http_exchange *exchange, const struct http_request *request,
                         origin_id origin)
{
    if (exchange->has_answer)
        return exchange->answer;
    const struct event event = {.kind = EVENT_REQUEST, .origin = origin, .port = request->port};
    FREEING char *const path =
        format_text("%.*s", (int)strcspn(request->target, "?"), request->target);
    if (strlen(path) >= REQUEST_PATH_MAX)
        return (struct ruling){.cause = CAUSE_AMBIGUOUS, .detail = "the path is too long"};
    return ask_about(&exchange->waiter, event,
                     (const char *[]){request->name, request->method, path, NULL});
}

/* Nobody is asked about a request that a spent budget would refuse anyway. */
static struct decision ask_and_charge(struct http_exchange *exchange,
                                      const struct http_request *request,
                                      const struct request_verdict *verdict)
{
    const double now = (double)now_ms() / 1000;
    const struct meters meters = meters_for(exchange->gate, request, verdict->asks);
    struct decision decision = {.ruling = {.cause = CAUSE_NONE, .origin = verdict->origin}};
    if (verdict->asks && meters_spent(&meters, now) == NULL)
        decision.ruling = ask(exchange, request, verdict->origin);
    if (decision.ruling.cause == CAUSE_NONE)
        decision.spent = meters_use(&meters, now);
    if (decision.spent != NULL)
        decision.ruling = (struct ruling){.cause = CAUSE_BUDGET, .origin = decision.spent->origin};
    free(exchange->meters.items);
    exchange->meters = meters;
    return decision;
}

static struct decision refusal(enum cause cause, const char *detail)
{
    return (struct decision){.ruling = {.cause = cause, .detail = detail}};
}

static struct decision decide(struct http_exchange *exchange, const struct http_request *request,
                              struct span head)
{
    if (!names_site(exchange))
        return refusal(CAUSE_WRONG_NAME, "`Host` is not the name that was connected to");
    const char *fault = fault_in_head(exchange, head);
    if (fault != NULL)
        return refusal(CAUSE_AMBIGUOUS, fault);
    const struct request_verdict verdict = match_request(&exchange->gate->bundle.policy, request);
    if (verdict.fault != NULL)
        return refusal(CAUSE_AMBIGUOUS, verdict.fault);
    if (!verdict.allowed)
        return (struct decision){.ruling = ruling_refused_by(verdict.origin)};
    return ask_and_charge(exchange, request, &verdict);
}

/* The query is left out: no rule reads it, and it often holds what a log should not. */
static void report_request(struct http_exchange *exchange, const struct decision *decision,
                           const char *method, const char *target)
{
    if (decision->ruling.cause == CAUSE_NONE && exchange->gate->is_unrecorded)
        return;
    const size_t size = strcspn(target, "?");
    const struct event event = {.kind = EVENT_REQUEST,
                                .cause = decision->ruling.cause,
                                .origin = decision->ruling.origin,
                                .port = exchange->site->port,
                                .count = size - MIN(size, REPORTED_PATH_MAX)};
    char *const path = format_text("%.*s", (int)(size - event.count), target);
    free_owned(&exchange->reported.method);
    free_owned(&exchange->reported.path);
    exchange->reported.event = event;
    exchange->reported.method = format_text("%s", method);
    exchange->reported.path = path;
    report_strings(&event, (const char *[]){exchange->site->name, method, path,
                                            decision->ruling.detail, NULL});
}

void exchange_report_response(const struct http_exchange *exchange, int status)
{
    struct event event = exchange->reported.event;
    event.kind = EVENT_RESPONSE;
    event.protocol = (uint32_t)status;
    if (exchange->reported.path != NULL && event.cause == CAUSE_NONE)
        report_strings(&event, (const char *[]){exchange->site->name, exchange->reported.method,
                                                exchange->reported.path, NULL});
}

bool exchange_check_request(struct http_exchange *exchange, struct span head)
{
    const struct request_head *read = &exchange->request.head;
    exchange->asks_for_websocket = request_method_is(read, "GET") && read->upgrade_name.size > 0 &&
                                   span_is(read->upgrade, "websocket");
    FREEING char *const target = allocate(read->target.size + 1);
    if (read->target.size > 0)
        memcpy(target, read->target.text, read->target.size);
    const struct http_request request = {
        .name = exchange->site->name,
        .port = exchange->site->port,
        .method = exchange->asks_for_websocket ? METHOD_WEBSOCKET : read->method,
        .target = target,
    };
    const struct decision decision = decide(exchange, &request, head);
    exchange->has_answer = false;
    if (decision.ruling.cause == CAUSE_ASKED)
        return false;
    report_request(exchange, &decision, request.method, target);
    if (decision.spent != NULL) {
        report_limit_once(decision.spent->origin, &decision.spent->reported);
        exchange_answer_spent(exchange, decision.spent);
    } else if (decision.ruling.cause != CAUSE_NONE) {
        exchange_answer_ruling(exchange, decision.ruling);
    }
    return decision.ruling.cause == CAUSE_NONE;
}

/* A budget that a request overruns is spent, as it would be by a connection. */
void exchange_charge_upload(struct http_exchange *exchange, size_t size)
{
    const struct meters *meters = &exchange->meters;
    for (size_t i = 0; i < meters->count; i++) {
        struct meter *meter = meters->items[i];
        if (meter->budget->upload == 0 || size <= meter->budget->upload - meter->uploaded)
            continue;
        meter->uploaded = meter->budget->upload;
        report_limit_once(meter->origin, &meter->reported);
        exchange->failure = (struct ruling){.cause = CAUSE_BUDGET, .origin = meter->origin};
        exchange_answer_spent(exchange, meter);
        return;
    }
    meters_count_upload(meters, size);
}

void exchange_refuse_malformed(struct http_exchange *exchange)
{
    const struct decision decision = refusal(CAUSE_MALFORMED, exchange->request.fault);
    report_request(exchange, &decision, "", "");
    exchange_answer_ruling(exchange, decision.ruling);
}
