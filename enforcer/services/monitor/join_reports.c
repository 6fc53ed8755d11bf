/*
 * This file explains refusals to each joiner, and shares `limit output` among them. The monitor
 * calls it, without privilege.
 */
#include "enforcer/services/monitor/join_reports.h"

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/printable.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/common/poller.h"
#include "enforcer/services/common/suggest.h"
#include "enforcer/services/monitor/audit/records.h"

enum {
    MOST_SENT_AS_DATA =
        32 /* with a limit and the last message, they fit in the connection unread */
};

struct join_reports join_reports_open(const struct launch *launch)
{
    return (struct join_reports){.launch = launch,
                                 .poller = launch->options.hold != NULL ? poller_open() : -1};
}

static void tell(const struct explainer *explainer, const char *line)
{
    char safe[JOIN_PACKET_SIZE];
    join_message_send_line(explainer->channel,
                           explainer->as_data ? printable(line, safe, sizeof(safe)) : line);
}

static void send_data(const struct explainer *joiner, enum join_message_kind kind, const char *line,
                      const char *detail)
{
    char safe[JOIN_PACKET_SIZE];
    join_message_send_texts(joiner->channel, kind, printable(line, safe, sizeof(safe)), detail, -1);
}

void join_reports_add(struct join_reports *join_reports, int connection, enum join_telling telling)
{
    if (!poller_add(join_reports->poller, connection)) {
        close_owned(&connection);
        return;
    }
    *PUSH(join_reports->joiners) = (struct explainer){
        .launch = join_reports->launch,
        .silent = telling == TELL_NOTHING ||
                  (telling == TELL_IN_LINES && join_reports->launch->options.quiet),
        .as_data = telling == TELL_AS_DATA,
        .tell = tell,
        .channel = connection};
}

/* Returns NULL for a budget of a rule's, which is no `limit`. */
static const char *limit_reached(const struct policy *policy, const struct event *event)
{
    FOR_EACH(limit, policy->limits)
        if (event->kind == EVENT_LIMIT && limit->origin == event->origin)
            return limit_names[limit->kind];
    return NULL;
}

/* A denial wins over any grant, so then no rule would help. Returns text for `free`, or NULL. */
static char *allowing_rule(const struct launch *launch, const struct report *report)
{
    const struct event *event = &report->event;
    const char *obstacle = NULL;
    const bool lacks_rule = event->cause == CAUSE_NONE || event->cause == CAUSE_NO_RULE ||
                            event->cause == CAUSE_INTERPRETER || is_about_a_question(event);
    return lacks_rule && event->kind != EVENT_LIMIT ? suggest_rule(launch, report, &obstacle)
                                                    : NULL;
}

static void explain_as_data(struct explainer *joiner, const struct report *report)
{
    const struct event *event = &report->event;
    const char *limit = limit_reached(&joiner->launch->bundle.policy, event);
    const bool has_room = joiner->said.count < MOST_SENT_AS_DATA + (limit != NULL ? 2U : 0U);
    char *line = has_room ? explain_if_new(joiner, report) : NULL;
    if (line == NULL)
        return;
    *PUSH(joiner->said) = line;
    FREEING char *const rule = allowing_rule(joiner->launch, report);
    if (limit != NULL)
        send_data(joiner, JOIN_LIMIT, line, limit);
    else if (is_refusal(event) || event->cause == CAUSE_NONE) /* as a traced read has */
        send_data(joiner, JOIN_REFUSAL, line, rule);
    else
        tell(joiner, line);
}

void join_reports_explain(struct join_reports *join_reports, const struct report *report)
{
    for (size_t i = 0; i < join_reports->joiners.count; i++) {
        struct explainer *joiner = &join_reports->joiners.items[i];
        (joiner->as_data ? explain_as_data : explain_event)(joiner, report);
    }
}

static void explain_rest(const struct explainer *joiner, const struct outcome *outcome)
{
    if (!joiner->as_data)
        explain_outcome(joiner, outcome);
    else if (joiner->nameless_lookup && !joiner->named_lookup)
        send_data(joiner, JOIN_REFUSAL, NAMELESS_LOOKUP, NULL);
}

static void name_limit(const struct explainer *joiner, const char *what, enum limit_kind kind)
{
    const struct policy *policy = &joiner->launch->bundle.policy;
    const struct limit *limit = policy_limit(policy, kind);
    char rule[512];
    FREEING char *const line =
        format_text("the %s was ended by %s", what,
                    limit == NULL ? "the memory limit of its holder's cgroup"
                                  : policy_cite(policy, limit->origin, rule, sizeof(rule)));
    if (joiner->as_data)
        send_data(joiner, JOIN_LIMIT, line, limit_names[kind]);
    else
        tell(joiner, line);
}

static void explain_status(const struct explainer *joiner, int32_t status)
{
    explain_rest(joiner, &(struct outcome){.status = status});
    if (status == STATUS_SIGNAL + SIGXFSZ &&
        policy_limit(&joiner->launch->bundle.policy, LIMIT_FILE_SIZE) != NULL)
        name_limit(joiner, "command", LIMIT_FILE_SIZE);
    join_message_send(joiner->channel, JOIN_EXPLAIN, 0, 0, -1);
}

static bool grant_output(const struct explainer *joiner, uint32_t wanted, uint64_t *left)
{
    const uint32_t granted = wanted < *left ? wanted : (uint32_t)*left;
    *left -= granted;
    join_message_send(joiner->channel, JOIN_OUTPUT, (int32_t)granted, 0, -1);
    return granted < wanted;
}

bool join_reports_serve(struct join_reports *join_reports, uint64_t *output_left)
{
    const int ready = poller_next(join_reports->poller);
    for (size_t i = 0; i < join_reports->joiners.count; i++) {
        struct explainer *joiner = &join_reports->joiners.items[i];
        if (joiner->channel != ready)
            continue;
        const struct join_message message = join_message_receive(ready, false);
        close_owned(&message.descriptor);
        if (message.kind == JOIN_OUTPUT)
            return grant_output(joiner, (uint32_t)message.value, output_left);
        if (message.kind == JOIN_EXPLAIN) {
            explain_status(joiner, message.value);
            explainer_forget(joiner); /* libambit may ask again while its command runs */
        } else if (message.kind != JOIN_NOTHING) {
            poller_close(join_reports->poller, ready);
            explainer_forget(joiner);
            *joiner = join_reports->joiners.items[--join_reports->joiners.count];
        }
        break;
    }
    return false;
}

/* Each gets an equal share of the output that is left, for what is still in its pipes. */
void join_reports_finish(const struct join_reports *join_reports, const struct outcome *outcome,
                         uint64_t output_left)
{
    FOR_EACH(joiner, join_reports->joiners) {
        const uint64_t share = output_left / join_reports->joiners.count;
        int32_t status = STATUS_FAILURE;
        if (outcome->limit >= 0) {
            status = outcome->status;
            explain_rest(joiner, outcome);
            name_limit(joiner, "held sandbox", (enum limit_kind)outcome->limit);
        }
        join_message_send(joiner->channel, JOIN_ENDED, status,
                          share < INT32_MAX ? (int32_t)share : INT32_MAX, -1);
    }
}
