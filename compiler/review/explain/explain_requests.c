/* This file answers requests about HTTP, and about where a secret goes. */
#include <string.h>

#include "compiler/front/resolve/reach.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/identifier.h"
#include "compiler/review/explain/request_answer.h"

static void note_allowed(struct answer *answer, const struct http_request *request, bool asks)
{
    const struct policy *policy = answer->host_view->policy;
    FOR_EACH(rule, policy->requests)
        if (request_rule_has_budget(rule) && (asks || !(rule->flags & RULE_ASK)) &&
            request_rule_covers(policy, rule, request))
            answer_note(answer, "it counts against `%s`", origin_rule(policy, rule->origin));
    FOR_EACH(rule, policy->secrets)
        if (secret_rule_covers(policy, rule, request->name, request->port))
            answer_note(answer, "in its headers, the gate puts the secret %s for its stand-in",
                        policy_text(policy, rule->variable));
}

static void propose_request(struct answer *answer, const struct http_request *request)
{
    struct arena *arena = answer->host_view->arena;
    char path[REQUEST_PATH_MAX];
    if (request_path_normalise(request->target, path) == NULL)
        answer->remedy = arena_format(
            arena, "request %s %s", request->method,
            word_spelling(arena, url_format(arena, request->name, request->port, path)));
}

/* An `http` rule checks each request's host, which a tunnel would hide. */
static bool is_plain_tunnel(const struct answer *answer, const struct http_request *request)
{
    const struct target *target = &answer->request->target;
    const struct policy *policy = answer->host_view->policy;
    return target->kind == HOST_NAME && target->scheme == PROTOCOL_HTTP &&
           strcmp(request->method, "CONNECT") == 0 &&
           (match_name(policy, request->name, request->port).protocols &
            (PROTOCOL_HTTP | PROTOCOL_TCP)) == PROTOCOL_HTTP;
}

/* Replaces an answer that allowed the connection. */
static void refuse_at_gate(struct answer *answer, const char *fault)
{
    *answer = (struct answer){.host_view = answer->host_view,
                              .request = answer->request,
                              .beyond_probe = "the gate decides this from what is sent"};
    if (fault != NULL)
        answer_note(answer, "the gate refuses it: %s", fault);
}

void answer_http(struct answer *answer)
{
    const struct target *target = &answer->request->target;
    const struct http_request request = {target->name, (uint16_t)target->port_low,
                                         answer->request->subject, target->path};
    answer_connection(answer);
    /* A whole host is more than was asked for. */
    if (answer->remedy != NULL && !answer->has_rule && target->kind == HOST_NAME &&
        target->scheme == PROTOCOL_TLS && strcmp(request.method, "CONNECT") != 0)
        propose_request(answer, &request);
    const bool connects = answer->verdict == VERDICT_ALLOW || answer->verdict == VERDICT_ASK;
    if (connects && is_plain_tunnel(answer, &request)) {
        refuse_at_gate(answer, "CONNECT would open a tunnel that cannot be checked");
        answer->remedy = arena_format(answer->host_view->arena, "connect %s tcp",
                                      target_format(answer->host_view->arena, target));
        return;
    }
    if (!connects || !host_is_inspected(answer->host_view->policy, request.name, request.port))
        return;

    const struct request_verdict verdict = match_request(answer->host_view->policy, &request);
    if (verdict.allowed) {
        answer_by(answer, answer->verdict, verdict.origin);
        if (verdict.asks) {
            propose_request(answer, &request);
            answer_by_question(answer, verdict.origin, answer->remedy);
        }
        note_allowed(answer, &request, verdict.asks);
        return;
    }
    refuse_at_gate(answer, verdict.fault);
    if (verdict.fault == NULL)
        propose_request(answer, &request);
}

void answer_secret(struct answer *answer)
{
    const struct policy *policy = answer->host_view->policy;
    const char *variable = answer->request->subject;
    const struct target *target = &answer->request->target;
    const uint16_t port = (uint16_t)target->port_low;
    const struct variable *other = variable_named(policy, variable);
    const origin_id origin = secret_source(policy, variable, target->name, port);
    const bool reached = name_reach(policy, target->name, port).protocols & PROTOCOL_TLS;
    if (other != NULL && other->kind == VARIABLE_PASS) {
        answer_connection(answer);
        answer_note(answer, "the workload holds the value itself, by `%s`",
                    origin_rule(policy, other->origin));
        answer->remedy = NULL;
    } else if (origin != ORIGIN_BASELINE && reached) {
        answer_by(answer, VERDICT_ALLOW, origin);
    } else if (origin != ORIGIN_BASELINE) {
        answer_by(answer, VERDICT_DENY, origin);
        answer_note(answer, "a secret grants nothing, and no rule allows a request to its host");
    } else if (other == NULL && reached) {
        answer->remedy = arena_format(answer->host_view->arena, "secret %s for %s", variable,
                                      target_format(answer->host_view->arena, target));
    }
    answer->beyond_probe = "only the server would see it";
}
