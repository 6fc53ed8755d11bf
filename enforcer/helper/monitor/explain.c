#include "enforcer/helper/monitor/explain.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>

#include "enforcer/base/fail.h"
#include "enforcer/match/host.h"

static const char *const reasons[CAUSE_KINDS] = {
    [CAUSE_UNREADABLE] = "guards apply, and its arguments cannot be read",
    [CAUSE_WRONG_NAME] = "the client asked the server for another name",
    [CAUSE_MALFORMED] = "the client did not speak the rule's protocol; `tcp` carries any",
    [CAUSE_PRIVATE] = "it resolves to a private address; add `private` to the rule",
    [CAUSE_LINK_LOCAL] = "it resolves to an address that no name may reach",
    [CAUSE_EXHAUSTED] = "the gate has no room for it",
    [CAUSE_UNRESOLVED] = "it is allowed, but the host cannot resolve it",
    [CAUSE_UNREACHABLE] = "it is allowed, but nothing there accepts connections",
    [CAUSE_TIMEOUT] = "the peer stayed silent",
};

static char *cite(const struct policy *policy, origin_id origin)
{
    char rule[512];
    const char *reason = policy_text(policy, policy->origins.items[origin].reason);
    return format_text("%s%s%s", policy_cite(policy, origin, rule, sizeof(rule)),
                       *reason != '\0' ? ", because " : "", reason);
}

static char *target_of(const struct bundle *bundle, const struct report *report)
{
    const struct event *event = &report->event;
    const struct stand_in *stand_in = stand_in_at(bundle, &event->address);
    char address[INET6_ADDRSTRLEN];
    if (report->text[0] != '\0')
        return format_text("%s:%u", report->text, event->port);
    if (stand_in != NULL)
        return format_text("%s%s:%u", stand_in->kind == HOST_WILDCARD ? "*." : "",
                           policy_text(&bundle->policy, stand_in->name), event->port);
    address_format(&event->address, address, sizeof(address));
    return address_is_ipv4(&event->address) ? format_text("%s:%u", address, event->port)
                                            : format_text("[%s]:%u", address, event->port);
}

/* The request, spelt as the rule that would allow it. */
static char *request_of(const struct bundle *bundle, const struct report *report)
{
    const struct event *event = &report->event;
    if (event->kind == EVENT_RUN)
        return strpbrk(report->text, " ,#") != NULL ? format_text("run \"%s\"", report->text)
                                                    : format_text("run %s", report->text);
    if (event->kind == EVENT_LOOKUP)
        return format_text("connect %s", report->text);
    if (event->kind == EVENT_INBOUND)
        return format_text("listen %u", event->port);
    FREEING char *const target = target_of(bundle, report);
    return format_text("connect %s%s", target, event->protocol == PROTOCOL_UDP ? " udp" : "");
}

static char *line_for(const struct bundle *bundle, const struct report *report)
{
    const struct event *event = &report->event;
    FREEING char *const rule = cite(&bundle->policy, event->origin);
    if (event->kind == EVENT_LIMIT)
        return format_text("the limit of %s was reached", rule);
    FREEING char *const request = request_of(bundle, report);
    if (event->cause == CAUSE_NO_RULE || event->cause == CAUSE_INTERPRETER)
        return format_text("refused%s; the rule `%s` would allow it",
                           event->cause == CAUSE_INTERPRETER ? " a script's interpreter" : "",
                           request);
    if (reasons[event->cause] != NULL)
        return format_text("%s failed: %s", request, reasons[event->cause]);
    return format_text("%s was refused by %s", request, rule);
}

static bool holds(char *const *lines, size_t count, const char *line)
{
    while (count > 0 && strcmp(lines[count - 1], line) != 0)
        count--;
    return count > 0;
}

void explain_event(struct explainer *explainer, const struct report *report)
{
    const struct event *event = &report->event;
    const bool urgent =
        event->kind == EVENT_LIMIT ||
        (event->kind == EVENT_RUN && (event->cause == CAUSE_GUARD || event->cause == CAUSE_BUDGET));
    if ((event->cause == CAUSE_NONE && !urgent) || explainer->launch->options.quiet)
        return;
    char *line = line_for(&explainer->launch->bundle, report);
    if (holds(explainer->said.items, explainer->said.count, line) ||
        holds(explainer->pending.items, explainer->pending.count, line)) {
        free(line);
    } else if (urgent && explainer->said.count < MOST_EXPLAINED) {
        notice("%s", line);
        *PUSH(explainer->said) = line;
    } else if (explainer->pending.count < MOST_EXPLAINED) {
        *PUSH(explainer->pending) = line;
    } else {
        explainer->unlisted++;
        free(line);
    }
}

void explain_outcome(const struct explainer *explainer, const struct outcome *outcome)
{
    if (outcome->status == 0)
        return;
    FOR_EACH(line, explainer->pending)
        notice("%s", *line);
    if (explainer->unlisted > 0)
        notice("and %" PRIu64 " more refusals", explainer->unlisted);
}
