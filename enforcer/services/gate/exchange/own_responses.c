/*
 * This file writes the gate's own HTTP responses. They hold the policy's words, and never the
 * client's or the server's. It runs in the gate, which has no privilege.
 */
#include <stdlib.h>
#include <string.h>

#include "enforcer/services/gate/exchange/http_exchange.h"

enum {
    RULES_LISTED_MAX = 20,
    /* Clients need some number, though a spent `total` never comes back. */
    RETRY_NEVER_SECONDS = 24 * 60 * 60
};

static const struct {
    llhttp_status_t status;
    const char *phrase; /* for a ruling without a detail */
} failures[CAUSE_KINDS] = {
    [CAUSE_PRIVATE] = {HTTP_STATUS_FORBIDDEN,
                       "the name resolves to a private address; add `private` to the rule"},
    [CAUSE_LINK_LOCAL] = {HTTP_STATUS_FORBIDDEN,
                          "the name resolves to an address that no name may reach"},
    [CAUSE_EXHAUSTED] = {HTTP_STATUS_SERVICE_UNAVAILABLE, BUFFERS_FULL},
    [CAUSE_UNRESOLVED] = {HTTP_STATUS_BAD_GATEWAY, NULL},
    [CAUSE_UNREACHABLE] = {HTTP_STATUS_BAD_GATEWAY, NULL},
    [CAUSE_UNVERIFIED] = {HTTP_STATUS_BAD_GATEWAY, NULL},
    [CAUSE_TIMEOUT] = {HTTP_STATUS_GATEWAY_TIMEOUT, NULL},
};

void exchange_end(struct http_exchange *exchange, enum ending ending)
{
    if (exchange->stage == EXCHANGE_OVER)
        return;
    exchange->stage = EXCHANGE_OVER;
    exchange->ending = ending;
    ask_cancel(&exchange->waiter);
    buffer_free(&exchange->to_server);
}

static const char *status_phrase(llhttp_status_t status)
{
    switch (status) {
    case HTTP_STATUS_FORBIDDEN:
        return "Forbidden";
    case HTTP_STATUS_TOO_MANY_REQUESTS:
        return "Too Many Requests";
    case HTTP_STATUS_SERVICE_UNAVAILABLE:
        return "Service Unavailable";
    case HTTP_STATUS_GATEWAY_TIMEOUT:
        return "Gateway Timeout";
    default:
        return "Bad Gateway";
    }
}

static void respond(struct http_exchange *exchange, llhttp_status_t status, const char *headers,
                    const char *text)
{
    if (exchange->stage == EXCHANGE_OVER)
        return;
    FREEING char *const body = format_text("ambit: %s\n", text);
    FREEING char *const response =
        format_text("HTTP/1.1 %d %s\r\nServer: ambit-gate\r\n"
                    "Content-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\n"
                    "%sConnection: close\r\n\r\n%s",
                    status, status_phrase(status), strlen(body), headers,
                    exchange->response.answers_head ? "" : body);
    const bool answered = !exchange->is_answering &&
                          buffer_append_answer(&exchange->to_client, response, strlen(response));
    exchange_end(exchange, answered ? ENDING_CLEAN : ENDING_RESET);
}

static char *cite(const struct policy *policy, origin_id origin)
{
    char rule[1024];
    const char *reason = policy_text(policy, policy->origins.items[origin].reason);
    return format_text("%s%s%s", policy_cite(policy, origin, rule, sizeof(rule)),
                       *reason != '\0' ? ", because " : "", reason);
}

void exchange_answer_spent(struct http_exchange *exchange, const struct meter *spent)
{
    const uint32_t wait = meter_seconds_to_wait(spent, (double)now_ms() / 1000);
    FREEING char *const rule = cite(&exchange->gate->bundle.policy, spent->origin);
    FREEING char *const header =
        format_text("Retry-After: %u\r\n", wait != 0 ? wait : RETRY_NEVER_SECONDS);
    FREEING char *const text =
        format_text("the budget is spent for %s: %s", wait != 0 ? "now" : "this run", rule);
    respond(exchange, HTTP_STATUS_TOO_MANY_REQUESTS, header, text);
}

/* An agent that is told what it may do, and why, can stop trying. */
static char *list_rules(const struct policy *policy, const struct site *site)
{
    char *text =
        format_text("refused: no rule allows this request. The rules for %s are:", site->name);
    size_t count = 0;
    FOR_EACH(rule, policy->requests) {
        if (rule->port != site->port || strcmp(policy_text(policy, rule->name), site->name) != 0 ||
            count++ > RULES_LISTED_MAX)
            continue;
        FREEING char *const before = text;
        FREEING char *const line = cite(policy, rule->origin);
        text = format_text("%s\n  %s", before, count <= RULES_LISTED_MAX ? line : "and more");
    }
    return text;
}

static char *explain(const struct http_exchange *exchange, struct ruling ruling)
{
    const struct policy *policy = &exchange->gate->bundle.policy;
    if (ruling.cause == CAUSE_NO_RULE)
        return list_rules(policy, exchange->site);
    if (ruling.cause != CAUSE_DENIED)
        return format_text("%s%s", failures[ruling.cause].status == 0 ? "refused: " : "",
                           ruling.detail != NULL ? ruling.detail : failures[ruling.cause].phrase);
    FREEING char *const rule = cite(policy, ruling.origin);
    return format_text("refused by %s", rule);
}

void exchange_answer_ruling(struct http_exchange *exchange, struct ruling ruling)
{
    const llhttp_status_t status = failures[ruling.cause].status;
    FREEING char *const text = explain(exchange, ruling);
    respond(exchange, status != 0 ? status : HTTP_STATUS_FORBIDDEN, "", text);
}

void exchange_fail_on_server(struct http_exchange *exchange, const char *fault)
{
    if (exchange->stage != EXCHANGE_OVER)
        exchange->failure = (struct ruling){.cause = CAUSE_MALFORMED, .detail = fault};
    respond(exchange, HTTP_STATUS_BAD_GATEWAY, "", fault);
}

void exchange_run_out_of_room(struct http_exchange *exchange)
{
    if (exchange->stage == EXCHANGE_OVER)
        return;
    exchange->failure = (struct ruling){.cause = CAUSE_EXHAUSTED, .detail = BUFFERS_FULL};
    exchange_answer_ruling(exchange, exchange->failure);
}
