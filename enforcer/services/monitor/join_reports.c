/*
 * This file explains refusals to each joiner, and shares `limit output` among them. The monitor
 * calls it, without privilege.
 */
#include "enforcer/services/monitor/join_reports.h"

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/common/poller.h"

struct join_reports join_reports_open(const struct launch *launch)
{
    return (struct join_reports){.launch = launch,
                                 .poller = launch->options.hold != NULL ? poller_open() : -1};
}

static void tell(const struct explainer *explainer, const char *line)
{
    join_message_send_line(explainer->channel, line);
}

void join_reports_add(struct join_reports *join_reports, int connection, bool quiet)
{
    if (!poller_add(join_reports->poller, connection)) {
        close_owned(&connection);
        return;
    }
    *PUSH(join_reports->joiners) =
        (struct explainer){.launch = join_reports->launch,
                           .silent = quiet || join_reports->launch->options.quiet,
                           .tell = tell,
                           .channel = connection};
}

void join_reports_explain(struct join_reports *join_reports, const struct report *report)
{
    for (size_t i = 0; i < join_reports->joiners.count; i++)
        explain_event(&join_reports->joiners.items[i], report);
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
    tell(joiner, line);
}

static void explain_status(const struct explainer *joiner, int32_t status)
{
    explain_outcome(joiner, &(struct outcome){.status = status});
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
        } else if (message.kind != JOIN_NOTHING) {
            poller_close(join_reports->poller, ready);
            explainer_free(joiner);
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
            explain_outcome(joiner, outcome);
            name_limit(joiner, "held sandbox", (enum limit_kind)outcome->limit);
        }
        join_message_send(joiner->channel, JOIN_ENDED, status,
                          share < INT32_MAX ? (int32_t)share : INT32_MAX, -1);
    }
}
