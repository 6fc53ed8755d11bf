/* This file decides recorded connections and requests as `ambit explain` does, with budgets. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "compiler/front/resolve/reach.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/review/replay/steps.h"

static bool address_in(const struct value *record, struct address *address)
{
    const char *text = text_in(record, "address");
    struct in_addr number;
    if (inet_pton(AF_INET, text, &number) != 1)
        return inet_pton(AF_INET6, text, address->bytes) == 1;
    *address = address_from_ipv4(ntohl(number.s_addr));
    return true;
}

static bool target_of(const struct step *step, struct target *target)
{
    const uint16_t port = (uint16_t)number_in(step->record, "port");
    *target = (struct target){.kind = HOST_NAME,
                              .name = text_in(step->record, "name"),
                              .prefix = ADDRESS_BITS,
                              .port_low = port,
                              .port_high = port,
                              .has_port = true,
                              .path = ""};
    if (*target->name != '\0')
        return true;
    if (!address_in(step->record, &target->address))
        return false;
    target->kind =
        address_classify(&target->address) == ADDRESS_LOOPBACK ? HOST_LOCALHOST : HOST_ADDRESS;
    return true;
}

static struct decision decide(const struct step *step, const struct request *request)
{
    struct host_view host_view = *step->replay->host_view;
    host_view.arena = step->arena;
    const struct answer answer = answer_request(&host_view, request);
    return (struct decision){answer.verdict, answer.has_rule ? answer.origin : ORIGIN_BASELINE,
                             answer.remedy};
}

static bool is_granted_by(const struct policy *policy, const struct target *target,
                          const struct host_rule *rule)
{
    if ((rule->flags & RULE_DENY) || target->port_low < rule->port_low ||
        target->port_low > rule->port_high)
        return false;
    return target->kind == HOST_NAME ? host_rule_covers_name(policy, rule, target->name)
                                     : host_rule_covers_address(rule, &target->address);
}

/* A rule with `ask` is charged only for what was asked about. */
static bool is_charged(uint32_t flags, const struct decision *decision)
{
    return decision->verdict != VERDICT_DENY &&
           (!(flags & RULE_ASK) || decision->verdict == VERDICT_ASK);
}

static bool is_request_rule(const struct policy *policy, origin_id origin)
{
    return has_prefix(origin_rule(policy, origin), "request ");
}

static void note_inspected(const struct step *step, const struct target *target, bool is_seen)
{
    if (target->kind != HOST_NAME ||
        !host_is_inspected(step->policy, target->name, (uint16_t)target->port_low))
        return;
    const char *key = arena_format(step->arena, "%u:%s", target->port_low, target->name);
    if (step->run->inspected == NULL)
        step->run->inspected = json_object();
    if (is_seen || json_object_get(step->run->inspected, key) == NULL)
        json_object_set_new(step->run->inspected, key, json_boolean(is_seen));
}

void replay_note_unseen_requests(struct replay *replay, const struct replayed_run *run)
{
    const char *key = NULL;
    json_t *is_seen = NULL;
    json_object_foreach(run->inspected, key, is_seen) {
        char *name = NULL;
        const uint32_t port = (uint32_t)strtoul(key, &name, 10);
        const request_rules rules = requests_on_host(replay->host_view->policy, name + 1, port);
        if (json_is_true(is_seen) || rules.count == 0)
            continue;
        FOR_EACH(rule, rules)
            replay->is_used[rule->origin] = true;
        findings_add(&replay->findings, FINDING_UNKNOWN,
                     (struct finding){"A run's requests were not inspected, so they could not be "
                                      "put to the `request` rules on their host",
                                      rules.items->origin, .count = 1});
    }
}

static uint32_t protocol_of(const struct value *record)
{
    if (has_text(record, "protocol", "tls"))
        return PROTOCOL_TLS;
    if (has_text(record, "protocol", "http"))
        return PROTOCOL_HTTP;
    return has_text(record, "protocol", "udp") ? PROTOCOL_UDP : 0;
}

/* The gate also judges the address to which a name has led. */
static void check_address(const struct step *step, const struct request *request,
                          struct decision *decision)
{
    const uint16_t port = (uint16_t)request->target.port_low;
    const struct host_verdict reach = name_reach(step->policy, request->target.name, port);
    struct address address;
    if (request->protocol == 0 && !(reach.protocols & PROTOCOL_TCP) && step->was_allowed)
        step_cannot_tell(step, "A connection was allowed as `tcp`, so its protocol is not known, "
                               "and the policy now demands one");
    if (!address_in(step->record, &address))
        return;
    const struct host_verdict verdict = match_address(step->policy, &address, port);
    if (verdict.protocols == 0 && verdict.origin != ORIGIN_BASELINE)
        *decision = (struct decision){VERDICT_DENY, verdict.origin, NULL};
    else if (address_classify(&address) != ADDRESS_PUBLIC && reach.private_protocols == 0 &&
             verdict.protocols == 0)
        decision->verdict = VERDICT_DENY;
}

static void report(const struct step *step, const struct decision *decision, const char *keyword,
                   const struct target *target)
{
    if (decision->verdict == VERDICT_UNKNOWN)
        step_cannot_tell(step, "`network direct` decides by address, and a record has a name");
    else if (step_differs(step, decision))
        step_report(
            step, decision,
            arena_format(step->arena, "%s %s", keyword, target_format(step->arena, target)));
}

void replay_connection(const struct step *step)
{
    struct request request = {
        .kind = REQUEST_CONNECT, .subject = "", .protocol = protocol_of(step->record)};
    if (!target_of(step, &request.target)) {
        step_cannot_tell(step, "A connection's host was not recorded");
        return;
    }
    struct decision decision = decide(step, &request);
    const bool connects = decision.verdict == VERDICT_ALLOW || decision.verdict == VERDICT_ASK;
    if (connects && request.target.kind == HOST_NAME)
        check_address(step, &request, &decision);
    FOR_EACH(rule, step->policy->hosts)
        if (rule->budget.total != 0 && is_charged(rule->flags, &decision) &&
            is_granted_by(step->policy, &request.target, rule) &&
            !step_charge(step, rule->origin, rule->budget.total))
            decision = (struct decision){VERDICT_DENY, rule->origin, NULL};
    if (connects && step->was_allowed)
        note_inspected(step, &request.target, has_prefix(step->recorded_rule, "request "));
    /* Only a request that it matches is a use of a `request` rule. */
    if (decision.verdict == VERDICT_DENY || !is_request_rule(step->policy, decision.origin))
        report(step, &decision, "connect", &request.target);
}

void replay_close(const struct step *step)
{
    struct target target;
    if (has_prefix(step->recorded_rule, "listen ") || !target_of(step, &target))
        return;
    FOR_EACH(rule, step->policy->hosts) {
        if (rule->budget.upload == 0 || !is_granted_by(step->policy, &target, rule))
            continue;
        uint64_t *sent = &step_budget(step, rule->origin)->sent;
        *sent += number_in(step->record, "sent");
        if (*sent > rule->budget.upload)
            step_report(
                step, &(struct decision){VERDICT_DENY, rule->origin, NULL},
                arena_format(step->arena, "send more to %s", target_format(step->arena, &target)));
    }
}

void replay_request(const struct step *step)
{
    struct request request = {.kind = REQUEST_HTTP, .subject = text_in(step->record, "method")};
    struct target *target = &request.target;
    const char *path = log_text_decoded(step->arena, text_in(step->record, "path"));
    if (!target_of(step, target) || *request.subject == '\0' || *path == '\0') {
        step_cannot_tell(step, "A request's host, method or path was not recorded");
        return;
    }
    note_inspected(step, target, true);
    target->scheme = PROTOCOL_TLS;
    target->path = path;
    const struct http_request http = {target->name, (uint16_t)target->port_low, request.subject,
                                      path};
    struct decision decision = decide(step, &request);
    FOR_EACH(rule, step->policy->requests)
        if (rule->budget.total != 0 && is_charged(rule->flags, &decision) &&
            request_rule_covers(step->policy, rule, &http) &&
            !step_charge(step, rule->origin, rule->budget.total))
            decision = (struct decision){VERDICT_DENY, rule->origin, NULL};
    if (decision.verdict != VERDICT_UNKNOWN && step_differs(step, &decision))
        step_report(step, &decision,
                    arena_format(step->arena, "request %s %s", request.subject,
                                 url_format(step->arena, http.name, http.port, path)));
}

void replay_listen(const struct step *step)
{
    const uint16_t port = (uint16_t)number_in(step->record, "port");
    const struct request request = {
        .kind = REQUEST_LISTEN, .subject = "", .target = {.name = "", .port_low = port}};
    const struct decision decision = decide(step, &request);
    if (!has_text(step->record, "protocol", "udp") && step_differs(step, &decision))
        step_report(step, &decision, arena_format(step->arena, "listen %u", port));
}
